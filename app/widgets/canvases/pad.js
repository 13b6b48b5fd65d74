// White strokes on black. After each stroke, the picture goes to Python as a PNG.
export default function ({ parentElement, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const pen = canvas.getContext("2d");
  Object.assign(pen, { lineWidth: 17, lineCap: "round", lineJoin: "round", strokeStyle: "white" });

  function reach(event) {
    const scale = canvas.width / canvas.clientWidth;
    pen.lineTo(event.offsetX * scale, event.offsetY * scale);
    pen.stroke();
  }
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pen.beginPath();
    reach(event);
    reach(event);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && reach(event);
  canvas.onpointerup = () => setStateValue("picture", canvas.toDataURL());
  parentElement.querySelector("button").onclick = () => {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    setStateValue("picture", null);
  };
}
