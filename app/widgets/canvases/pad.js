// White strokes on black. After each stroke, the picture goes to Python as a PNG.
const KEPT = "pad"; // The tab keeps the picture, which is too long for the page's address.

export default function ({ parentElement, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const pen = canvas.getContext("2d");
  Object.assign(pen, { lineWidth: 17, lineCap: "round", lineJoin: "round", strokeStyle: "white" });

  function reach(event) {
    const scale = canvas.width / canvas.clientWidth;
    pen.lineTo(event.offsetX * scale, event.offsetY * scale);
    pen.stroke();
  }
  function send(picture) {
    sessionStorage.setItem(KEPT, picture ?? "");
    setStateValue("picture", picture);
  }
  function restore(picture) {
    const image = Object.assign(new Image(), { src: picture });
    image.onload = () => {
      pen.drawImage(image, 0, 0);
      send(picture);
    };
  }

  const isNew = !canvas.onpointerdown;
  if (isNew && sessionStorage.getItem(KEPT)) restore(sessionStorage.getItem(KEPT));
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    pen.beginPath();
    reach(event);
    reach(event);
  };
  canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && reach(event);
  canvas.onpointerup = () => send(canvas.toDataURL());
  parentElement.querySelector("button").onclick = () => {
    pen.clearRect(0, 0, canvas.width, canvas.height);
    send(null);
  };
}
