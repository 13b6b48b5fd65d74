// Plays the recorded frames of two networks. Only picking a point and drawing points go back to the server.
const FRAME_MILLISECONDS = 90;
const BRUSH_SPACING = 0.22;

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
  const size = Math.max(2.2, width / 150);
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
  if (!probe) return;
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
  const at = (t, loss) => [26 + t * (width - 36), height - 22 - (loss / top) * (height - 32)];
  Object.assign(pen, { font: `12px ${font}`, fillStyle: ink, textAlign: "center", globalAlpha: 0.7 });
  for (const t of [0, 0.5, 1]) pen.fillText(t, at(t, 0)[0], height - 5);
  for (const loss of [0, top / 2, top]) pen.fillText(loss, 11, at(0, loss)[1] + 4);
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

// What only the browser knows is kept after the # of the link.
function linked(data) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const within = (name, most) => (asked.get(name) && +asked.get(name) >= 0 && +asked.get(name) <= most ? +asked.get(name) : null);
  const epoch = Math.round(within("epoch", data.epochs) ?? data.epochs);
  return { epoch, stopAt: epoch, t: within("t", 1), transport: !asked.has("plain") };
}

function link(data, view) {
  const parts = [view.epoch < data.epochs && `epoch=${view.epoch}`, view.t !== null && `t=${view.t.toFixed(2)}`, !view.transport && "plain"];
  const hash = parts.some(Boolean) ? `#${parts.filter(Boolean).join("&")}` : "";
  if (hash !== location.hash) history.replaceState(history.state, "", location.pathname + location.search + hash);
}

export default function ({ parentElement, data, setTriggerValue }) {
  const one = (selector) => parentElement.querySelector(selector);
  const [root, planes] = [one(".panels"), [...parentElement.querySelectorAll(".plane")]];
  const view = (root.view ??= { ...linked(data), playing: false, brush: 0, pictures: {} });
  const recorded = () => Math.max(0, Math.min(...data.sides.map((s) => (s.finished ? data.epochs : s.frames.length - 1))));
  if (view.game !== data.game) {
    // The page opens on the finished picture. After a change, the new training plays from its start.
    if (view.game) view.stopAt = data.epochs;
    if (view.game || recorded() < view.epoch) Object.assign(view, { epoch: 0, playing: view.stopAt > 0 });
    Object.assign(view, { game: data.game, pictures: {}, points: view.stroking ? view.points : data.points });
    planes.forEach((canvas) => (canvas.latest = null));
  }

  function draw() {
    const frames = data.sides.map((side) => side.frames[Math.min(view.epoch, side.frames.length - 1)]);
    data.sides.forEach((side, index) => {
      const [canvas, frame] = [planes[index], frames[index]];
      const probe = view.epoch === data.epochs ? side.probe : null;
      drawPlane(canvas, data, view, frame, probe, () => view.draw());
      const name = Object.assign(document.createElement("b"), { textContent: side.title });
      name.style.color = side.colour;
      canvas.previousElementSibling.replaceChildren(name, frame ? ` · ${Math.round(100 * frame.accuracy)}% right` : "");
      canvas.nextElementSibling.textContent = probe ? side.caption : frame ? "Certificates are for the trained network. Click a plane to skip to the end and see one." : "";
      canvas.ariaLabel = `The boundary of ${side.title}`;
      canvas.style.touchAction = data.drawing && view.brush >= 0 ? "none" : "auto";
    });
    drawCurves(one(".curve"), data, view, frames);
    Object.assign(one(".epoch"), { max: data.epochs, value: view.epoch }).nextElementSibling.value = view.epoch;
    const t = view.t ?? frames[0]?.worst_t ?? 0;
    Object.assign(one(".t"), { value: t }).nextElementSibling.value = t.toFixed(2);
    one(".worst").ariaPressed = view.t === null;
    if (!view.playing && !view.sliding) link(data, view);
    one(".play").textContent = view.playing ? "Pause" : "Play";
    [...one(".brushes").children].forEach((button) => (button.ariaPressed = button.brush === view.brush));
  }
  view.draw = draw;

  const set = (changes) => (Object.assign(view, changes), draw());
  one(".play").onclick = () => set({ playing: !view.playing, stopAt: data.epochs, epoch: view.epoch === data.epochs ? 0 : view.epoch });
  one(".step").onclick = () => set({ playing: false, epoch: Math.min(recorded(), view.epoch + 1) });
  one(".reset").onclick = () => set({ playing: false, epoch: 0 });
  one(".epoch").oninput = (event) => set({ playing: false, epoch: Math.min(recorded(), +event.target.value) });
  one(".t").oninput = (event) => set({ t: +event.target.value, sliding: false });
  one(".transport").onchange = (event) => set({ transport: event.target.checked });
  one(".worst").onclick = () => set({ t: 0, sliding: true });
  const clock = setInterval(() => {
    if (view.playing && view.epoch < recorded()) set({ epoch: view.epoch + 1, playing: view.epoch + 1 < view.stopAt });
    if (!view.sliding) return;
    const worst = Math.min(...data.sides.map((side) => side.frames[view.epoch]?.worst_t ?? 0));
    set(view.t < worst ? { t: view.t + 0.025 } : { t: null, sliding: false });
  }, FRAME_MILLISECONDS);

  one(".brushes").hidden = !data.drawing;
  if (!one(".brushes").children.length) {
    for (const [label, brush] of [["Class 0", 0], ["Class 1", 1], ["Class 2", 2], ["Pick a point", -1], ["Clear"]]) {
      const button = Object.assign(document.createElement("button"), { textContent: label, brush });
      button.style.color = data.colours[brush] ?? "";
      one(".brushes").append(button);
    }
  }
  for (const button of one(".brushes").children) {
    button.onclick = () => (button.brush === undefined ? setTriggerValue("drawn", { points: [] }) : set({ brush: button.brush }));
  }
  for (const canvas of planes) {
    const place = (event) => [event.offsetX, canvas.clientWidth - event.offsetY].map((v) => ((2 * v) / canvas.clientWidth - 1) * data.extent);
    const painting = () => data.drawing && view.brush >= 0;
    const paint = (event) => {
      const [x, y] = place(event);
      const near = view.last && Math.hypot(x - view.last[0], y - view.last[1]) < BRUSH_SPACING;
      if (near || Math.max(Math.abs(x), Math.abs(y)) > data.extent) return;
      const spray = [0, 1].map(() => [x + (Math.random() - 0.5) * 0.5, y + (Math.random() - 0.5) * 0.5, view.brush]);
      set({ last: [x, y], points: [...view.points, ...spray].slice(-data.most) });
    };
    canvas.onpointerdown = (event) => {
      if (!painting()) return;
      canvas.setPointerCapture(event.pointerId);
      Object.assign(view, { stroking: true, last: null });
      paint(event);
    };
    canvas.onpointermove = (event) => view.stroking && paint(event);
    canvas.onpointerup = () => {
      if (view.stroking) setTriggerValue("drawn", { points: view.points });
      view.stroking = false;
    };
    canvas.onclick = (event) => painting() || (setTriggerValue("picked", place(event)), set({ epoch: recorded() }));
  }

  view.stop?.();
  const sizes = new ResizeObserver(draw);
  sizes.observe(root);
  draw();
  return (view.stop = () => (clearInterval(clock), sizes.disconnect()));
}
