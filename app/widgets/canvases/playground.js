// Plays the recorded frames of two networks. Only picking a point and drawing points go back to the server.
const FRAME_MILLISECONDS = 90;

// What only the browser knows is kept after the # of the link.
function linked(data) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const within = (name, most) => {
    const value = Number.parseFloat(asked.get(name));
    return value >= 0 && value <= most ? value : null;
  };
  const epoch = Math.round(within("epoch", data.epochs) ?? data.epochs);
  return { epoch, stopAt: epoch, t: within("t", 1), transport: !asked.has("plain") };
}

function link(data, view) {
  if (!location.pathname.endsWith("/playground")) return; // The next page is on its way.
  const parts = [];
  if (data.trainable && view.epoch < data.epochs) parts.push(`epoch=${view.epoch}`);
  if (view.t !== null) parts.push(`t=${view.t.toFixed(2)}`);
  if (!view.transport) parts.push("plain");
  const hash = parts.length ? `#${parts.join("&")}` : "";
  if (hash !== location.hash) history.replaceState(history.state, "", location.pathname + location.search + hash);
}

function recordedEpochs(data) {
  return Math.max(0, Math.min(...data.sides.map((side) => (side.finished ? data.epochs : side.frames.length - 1))));
}

function takeNews(view, data) {
  if (view.source !== data.source) {
    // A drawing that is there already opens with the brush off, so that a click certifies, as it does elsewhere.
    Object.assign(view, { source: data.source, tool: data.drawing && !data.trainable ? 0 : PICK, sent: null });
  }
  // Until the server has the last stroke, its points are older than ours.
  if (view.sent === data.received) view.sent = null;
  if (!view.stroking && view.sent === null) view.points = data.points;
  if (view.game !== data.game) {
    // The page opens on the finished picture. After a change, the new training plays from its start.
    if (view.game) view.stopAt = data.epochs;
    if (view.game || recordedEpochs(data) < view.epoch) Object.assign(view, { epoch: 0, playing: data.trainable && view.stopAt > 0 });
    Object.assign(view, { game: data.game, pictures: {} });
  }
}

function showSide(canvas, data, view, side, frame) {
  const probe = view.epoch === data.epochs ? side.probe : null;
  drawPlane(canvas, data, view, frame, probe, () => view.draw());
  const name = Object.assign(document.createElement("b"), { textContent: side.title });
  name.style.color = side.colour;
  canvas.previousElementSibling.replaceChildren(name, frame ? ` · ${Math.round(100 * frame.accuracy)}% right` : "");
  const unfinished = frame ? "Certificates are for the trained network. Pick a point to skip to the end and see one." : "";
  say(canvas.nextElementSibling, probe ? side.caption : unfinished);
  canvas.ariaLabel = `The plane of ${side.title}`;
  canvas.style.touchAction = view.tool === PICK ? "auto" : "none";
}

// A screen reader repeats a live region whenever it is written to.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export default function ({ parentElement, data, setTriggerValue }) {
  const one = (selector) => parentElement.querySelector(selector);
  const all = (selector) => [...parentElement.querySelectorAll(selector)];
  const root = one(".panels");
  const planes = all(".plane");
  const view = (root.view ??= { ...linked(data), playing: false, cursor: data.picked });
  const recorded = recordedEpochs(data);
  if (view.game !== data.game) planes.forEach((canvas) => (canvas.latest = null));
  takeNews(view, data);

  const legend = JSON.stringify([data.classes, data.drawing]);
  if (view.legend !== legend) fillLegend(one(".classes"), data); // Not every time, which would take the focus away.
  view.legend = legend;
  one(".tools").hidden = !data.drawing;
  for (const control of all(".bar :is(button, input)")) control.disabled = !data.trainable;

  view.draw = () => {
    const frames = data.sides.map((side) => side.frames[Math.min(view.epoch, side.frames.length - 1)]);
    data.sides.forEach((side, index) => showSide(planes[index], data, view, side, frames[index]));
    drawCurves(one(".curve"), data, view, frames);
    const t = view.t ?? frames[0]?.worst_t ?? 0;
    Object.assign(one(".epoch"), { max: data.epochs, value: view.epoch }).nextElementSibling.value = view.epoch;
    Object.assign(one(".t"), { value: t }).nextElementSibling.value = t.toFixed(2);
    one(".transport").checked = view.transport;
    one(".worst").ariaPressed = view.t === null;
    one(".play").textContent = view.playing ? "Pause" : "Play";
    one(".marks").hidden = data.drawing || !data.trainable;
    for (const button of all("button[data-tool]")) button.ariaPressed = toolOf(button) === view.tool;
    say(one(".hint"), hint(data, view, planes.some((canvas) => canvas.matches(":focus-visible"))));
    if (!view.playing && !view.sliding) link(data, view);
  };

  function set(changes) {
    Object.assign(view, changes);
    view.draw();
  }
  function pick(place) {
    setTriggerValue("picked", place);
    set({ epoch: recorded, playing: data.trainable && recorded < data.epochs, stopAt: data.epochs, cursor: place });
  }
  function sendPoints() {
    view.sent = Date.now();
    setTriggerValue("drawn", { points: view.points, sent: view.sent });
  }

  one(".play").onclick = () => set({ playing: !view.playing, stopAt: data.epochs, epoch: view.epoch === data.epochs ? 0 : view.epoch });
  one(".step").onclick = () => set({ playing: false, epoch: Math.min(recorded, view.epoch + 1) });
  one(".reset").onclick = () => set({ playing: false, epoch: 0 });
  one(".epoch").oninput = (event) => set({ playing: false, epoch: Math.min(recorded, event.target.valueAsNumber) });
  one(".t").oninput = (event) => set({ t: event.target.valueAsNumber, sliding: false });
  one(".transport").onchange = (event) => set({ transport: event.target.checked });
  one(".worst").onclick = () => set({ t: 0, sliding: true });
  one(".clear").onclick = () => {
    set({ points: [], tool: 0 });
    sendPoints();
  };
  for (const button of all("button[data-tool]")) button.onclick = () => set({ tool: toolOf(button) });
  for (const canvas of planes) {
    listenToPointer(canvas, data, view, { set, pick, sendPoints });
    listenToKeys(canvas, data, view, { set, pick, sendPoints });
  }

  view.stop?.();
  const clock = setInterval(() => {
    if (view.playing && view.epoch < recorded) set({ epoch: view.epoch + 1, playing: view.epoch + 1 < view.stopAt });
    if (!view.sliding) return;
    const worst = Math.min(...data.sides.map((side) => side.frames[view.epoch]?.worst_t ?? 0));
    set(view.t < worst ? { t: view.t + 0.025 } : { t: null, sliding: false });
  }, FRAME_MILLISECONDS);
  const sizes = new ResizeObserver(view.draw);
  sizes.observe(root);
  view.draw();
  view.stop = () => {
    clearInterval(clock);
    sizes.disconnect();
  };
  return view.stop;
}
