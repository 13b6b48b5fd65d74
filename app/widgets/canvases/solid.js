// A point cloud that the pointer or the arrow keys turn. Nearer points are larger and stronger.
export default function ({ parentElement, data }) {
  const canvas = parentElement.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const view = (canvas.view ??= { turn: 0.6, tilt: 0.35 });

  function draw() {
    const [cos, sin, up, over] = [Math.cos(view.turn), Math.sin(view.turn), Math.cos(view.tilt), Math.sin(view.tilt)];
    const scale = canvas.width / 2.7;
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.fillStyle = data.colour;
    for (const [x, y, z] of data.points) {
      const away = x * sin + y * cos;
      const near = Math.max(-1, Math.min(1, z * over - away * up));
      pen.globalAlpha = 0.62 + 0.38 * near;
      pen.beginPath();
      pen.arc(canvas.width / 2 + scale * (x * cos - y * sin), canvas.height / 2 - scale * (z * up + away * over), 6 + 2.5 * near, 0, 7);
      pen.fill();
    }
  }
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    view.turn += event.movementX / 80;
    view.tilt += event.movementY / 80;
    draw();
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    view.turn += step[0] / 6;
    view.tilt += step[1] / 6;
    draw();
  };
  draw();
}
