// What a pointer or the keyboard does on a plane: it picks a point, or draws or erases with a brush.
const PICK = "pick";
const ERASE = "erase";
const BRUSH_SPACING = 0.22;
const BRUSH_WIDTH = 0.5;
const KEY_STEP = 0.2;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

const clamped = (value, extent) => Math.max(-extent, Math.min(extent, value));
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

// The points after one touch of the brush. A full plane takes no more.
function brushed(data, view, place, count) {
  if (view.tool === ERASE) return view.points.filter((point) => distance(point, place) > BRUSH_WIDTH);
  const scattered = (value) => clamped(value + (Math.random() - 0.5) * BRUSH_WIDTH, data.extent);
  const room = Math.min(count, data.most - view.points.length);
  return [...view.points, ...Array.from({ length: room }, () => [...place.map(scattered), view.tool])];
}

function listenToPointer(canvas, data, view, { set, pick, sendPoints }) {
  const placeOf = (event) => {
    const fromBottomLeft = [event.offsetX, canvas.clientWidth - event.offsetY];
    return fromBottomLeft.map((pixels) => ((2 * pixels) / canvas.clientWidth - 1) * data.extent);
  };
  const paint = (event) => {
    const place = placeOf(event);
    const isOutside = place.some((value) => Math.abs(value) > data.extent);
    if (isOutside || (view.last && distance(place, view.last) < BRUSH_SPACING)) return;
    set({ last: place, points: brushed(data, view, place, 2) });
  };
  canvas.onpointerdown = (event) => {
    if (view.tool === PICK) return;
    canvas.setPointerCapture(event.pointerId);
    Object.assign(view, { stroking: true, last: null });
    paint(event);
  };
  canvas.onpointermove = (event) => {
    if (view.stroking) paint(event);
  };
  canvas.onpointerup = canvas.onpointercancel = () => {
    if (view.stroking) sendPoints();
    view.stroking = false;
  };
  canvas.onclick = (event) => {
    if (view.tool === PICK) pick(placeOf(event));
  };
}

function listenToKeys(canvas, data, view, { set, pick, sendPoints }) {
  canvas.onfocus = canvas.onblur = () => set({});
  canvas.onkeydown = (event) => {
    const direction = ARROWS[event.key];
    if (event.altKey || (!direction && event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    if (direction) {
      const step = event.shiftKey ? 5 * KEY_STEP : KEY_STEP;
      set({ cursor: view.cursor.map((value, axis) => clamped(value + step * direction[axis], data.extent)) });
    } else if (view.tool === PICK) {
      pick(view.cursor);
    } else {
      set({ points: brushed(data, view, view.cursor, data.fewest) });
      sendPoints();
    }
  };
}

// While drawing, each class of the legend is the button for its brush.
function fillLegend(legend, data) {
  const entries = data.classes.map(([index, name]) => {
    const entry = document.createElement(data.drawing ? "button" : "span");
    entry.dataset.tool = index;
    entry.title = name;
    entry.append(classSwatch(index, data.colours[index]), Object.assign(document.createElement("span"), { textContent: name }));
    return entry;
  });
  legend.replaceChildren(...entries);
}

function toolOf(button) {
  const name = button.dataset.tool;
  return name === PICK || name === ERASE ? name : Number(name);
}

function hint(data, view, byKeyboard) {
  const count = `${view.points.length} of ${data.most} points.`;
  const isBrush = view.tool !== PICK && view.tool !== ERASE;
  if (isBrush && view.points.length >= data.most) return `${count} The plane is full: erase some to draw more.`;
  if (byKeyboard) return "The arrow keys move the cross, faster with Shift. Enter acts as a click there.";
  if (!data.drawing) return data.hint;
  return `${count} ${data.hint || (view.tool === PICK ? "Choose a class to draw more." : "Choose Pick a point to certify one.")}`;
}
