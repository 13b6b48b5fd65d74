// The playground's planes, its curves and the marks of its legend.
function surface(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height, ink: getComputedStyle(canvas).color, font: getComputedStyle(canvas).fontFamily };
}

function stroke(pen, points, colour, width, dash = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.setLineDash(dash);
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  pen.stroke();
  pen.setLineDash([]);
}

// A class has a shape as well as a colour: a circle, a triangle, a square and so on.
function mark(pen, [x, y], size, corners, fill, outline) {
  pen.beginPath();
  if (corners < 3) pen.arc(x, y, size, 0, 7);
  for (let i = 0; corners > 2 && i < corners; i++) {
    const angle = (2 * Math.PI * i) / corners;
    pen.lineTo(x + 1.3 * size * Math.sin(angle), y - 1.3 * size * Math.cos(angle));
  }
  pen.closePath();
  Object.assign(pen, { fillStyle: fill, strokeStyle: outline, lineWidth: 1 });
  if (fill) pen.fill();
  if (outline) pen.stroke();
}

function drawPlane(canvas, data, view, frame, probe, redraw) {
  const { pen, width, ink } = surface(canvas);
  const unit = width / (2 * data.extent);
  const at = ([x, y]) => [width / 2 + x * unit, width / 2 - y * unit];
  const size = Math.max(2.4, width / 150);
  if (frame) {
    const picture = (view.pictures[frame.field] ??= Object.assign(new Image(), { src: frame.field, onload: redraw }));
    if (picture.complete) canvas.latest = picture;
    if (canvas.latest) pen.drawImage(canvas.latest, 0, 0, width, width);
  }
  const pairs = view.transport && frame ? data.pairs : [];
  pen.globalAlpha = 0.22;
  for (const pair of pairs) stroke(pen, pair.map(at), ink, 1);
  pen.globalAlpha = 1;
  for (const point of view.points) mark(pen, at(point), size, point[2] + 2, data.colours[point[2]], "#fff9");
  const t = view.t ?? frame?.worst_t;
  for (const [from, to] of pairs) mark(pen, at(from.map((v, i) => v + t * (to[i] - v))), size * 0.9, 0, null, ink);
  if (probe) drawProbe(pen, at, data, probe, { size, unit, ink });
  if (canvas.matches(":focus-visible")) drawCursor(pen, at(view.cursor), ink);
}

function drawCursor(pen, [x, y], ink) {
  stroke(pen, [[x - 10, y], [x + 10, y]], ink, 2);
  stroke(pen, [[x, y - 10], [x, y + 10]], ink, 2);
}

function drawProbe(pen, at, data, probe, { size, unit, ink }) {
  const centre = at(data.picked);
  for (const point of probe.cloud) mark(pen, at(point), size * 0.55, 0, data.colours[point[2]], null);
  if (probe.radius !== null) {
    pen.globalAlpha = 0.14;
    mark(pen, centre, probe.radius * unit, 0, ink, null);
    pen.globalAlpha = 1;
    Object.assign(pen, { strokeStyle: ink, lineWidth: 2 });
    pen.stroke();
  }
  if (probe.attack) {
    const [x, y] = at(probe.attack);
    stroke(pen, [centre, [x, y]], ink, 1, [3, 3]);
    for (const lean of [-6, 6]) stroke(pen, [[x - 6, y - lean], [x + 6, y + lean]], "#E5383B", 3);
  }
  mark(pen, centre, size * 1.5, 0, ink, "#8888");
}

function drawCurves(canvas, data, view, frames) {
  const { pen, width, height, ink, font } = surface(canvas);
  const top = Math.ceil(Math.max(1, ...data.sides.flatMap((side) => side.frames.flatMap((frame) => frame.loss))));
  const at = (t, loss) => [32 + t * (width - 42), height - 22 - (loss / top) * (height - 32)];
  Object.assign(pen, { font: `12px ${font}`, fillStyle: ink, textAlign: "center", globalAlpha: 0.7 });
  for (const t of [0, 0.5, 1]) pen.fillText(t === 0.5 ? "t = 0.5" : t, at(t, 0)[0], height - 5);
  for (const loss of [0, top / 2, top]) pen.fillText(loss, 14, at(0, loss)[1] + 4);
  pen.globalAlpha = 0.2;
  for (const loss of [0, top / 2, top]) stroke(pen, [at(0, loss), at(1, loss)], ink, 1);
  pen.globalAlpha = 1;
  frames.forEach((frame, index) => {
    if (!frame) return;
    const [last, t, colour] = [frame.loss.length - 1, view.t ?? frame.worst_t, data.sides[index].colour];
    stroke(pen, frame.loss.map((loss, i) => at(i / last, loss)), colour, 2.5);
    mark(pen, at(t, frame.loss[Math.round(t * last)]), 5, 0, colour, null);
  });
}

function classSwatch(index, colour) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 32, height: 32, className: "swatch" });
  mark(canvas.getContext("2d"), [16, 17], 11, index + 2, colour, null);
  return canvas;
}
