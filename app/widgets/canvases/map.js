// Images on a grid, over the model's decision. A click picks a point, and a drag between two images picks a path.
const THUMBNAIL = 0.64; // of the way from one image to the next
const SNAP = 0.2; // A click this near to an image's centre means the image itself.
const KEY_STEP = 0.25;

const decoded = async (source) => {
  const image = Object.assign(new Image(), { src: source });
  await image.decode();
  return image;
};

export default function ({ parentElement, data, setTriggerValue }) {
  const canvas = parentElement.querySelector("canvas");
  const pen = canvas.getContext("2d");
  const { rows, columns } = data;
  const view = (canvas.view ??= {});
  Object.assign(view, { data, point: data.point, ends: data.ends });
  canvas.style.aspectRatio = `${columns} / ${rows}`;
  canvas.style.setProperty("--aspect", columns / rows);

  function outlined(trace, dashes = []) {
    for (const [colour, width] of [["black", 0.085], ["white", 0.045]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width * view.weight });
      pen.setLineDash(dashes);
      pen.beginPath();
      trace();
      pen.stroke();
    }
  }

  function badge(x, y, text, ground, ink, size = 0.15) {
    const radius = size * view.weight;
    pen.fillStyle = ground;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 7);
    pen.fill();
    pen.save();
    pen.translate(x, y);
    pen.scale(radius / 10, radius / 10); // A font of under a pixel isn't drawn.
    Object.assign(pen, { fillStyle: ink, font: "bold 15px sans-serif", textAlign: "center", textBaseline: "middle" });
    pen.fillText(text, 0, 1);
    pen.restore();
  }

  function drawImage(image, left, top, width, height, x, y) {
    const scale = THUMBNAIL / Math.max(width, height);
    pen.drawImage(image, left, top, width, height, x - (scale * width) / 2, y - (scale * height) / 2, scale * width, scale * height);
  }

  function draw() {
    if (view.data !== data || !view.pictures || !canvas.clientWidth) return;
    const [field, sheet, ...own] = view.pictures;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round((canvas.width * rows) / columns);
    const cell = canvas.width / columns;
    view.weight = Math.min(1.3, (52 * columns) / canvas.clientWidth); // so that marks have one size on any grid
    pen.setTransform(cell, 0, 0, cell, cell / 2, cell / 2);
    pen.imageSmoothingQuality = "high";
    pen.drawImage(field, -0.5, -0.5, columns, rows);
    const [width, height] = [sheet.width / columns, sheet.height / rows];
    data.mistaken.forEach((mistaken, number) => {
      const [x, y] = [number % columns, Math.floor(number / columns)];
      pen.globalCompositeOperation = data.glows ? "screen" : "source-over";
      drawImage(sheet, x * width, y * height, width, height, x, y);
      pen.globalCompositeOperation = "source-over";
      if (mistaken) badge(x + THUMBNAIL / 2, y + THUMBNAIL / 2, "×", "black", "white", 0.12);
    });
    const [from, to] = view.ends.map((end) => end.at);
    const length = Math.hypot(to[0] - from[0], to[1] - from[1]);
    const gap = THUMBNAIL / 2 / (Math.max(Math.abs(to[0] - from[0]), Math.abs(to[1] - from[1])) || 1);
    const along = (share) => from.map((start, axis) => start + share * (to[axis] - start));
    if (length && gap < 0.5) outlined(() => (pen.moveTo(...along(gap)), pen.lineTo(...along(1 - gap))), [0.12, 0.1]);
    view.ends.forEach(({ at: [x, y], picture }, side) => {
      if (picture && own[side]) drawImage(own[side], 0, 0, own[side].width, own[side].height, x, y);
      outlined(() => pen.rect(x - THUMBNAIL / 2, y - THUMBNAIL / 2, THUMBNAIL, THUMBNAIL));
      badge(x - THUMBNAIL / 2, y - THUMBNAIL / 2, "AB"[side], "white", "black");
    });
    outlined(() => pen.arc(...view.point, 0.16 * view.weight, 0, 7));
  }

  const clamped = ([x, y]) => [Math.max(0, Math.min(columns - 1, x)), Math.max(0, Math.min(rows - 1, y))];
  const placeOf = (event) => [event.offsetX, event.offsetY].map((offset) => (offset * columns) / canvas.clientWidth - 0.5);
  const nearest = (place) => clamped(place.map(Math.round));
  const cellOf = (place) => nearest(place)[1] * columns + nearest(place)[0];
  const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);

  function pick(place) {
    view.point = clamped(place);
    draw();
    setTriggerValue("picked", view.point);
  }

  canvas.onpointerdown = (event) => {
    view.pressed = placeOf(event);
    canvas.setPointerCapture(event.pointerId);
  };
  const isDrag = (place) => view.pressed && distance(place, view.pressed) > 0.5 && cellOf(place) !== cellOf(view.pressed);
  canvas.onpointermove = (event) => {
    const place = placeOf(event);
    canvas.title = distance(place, nearest(place)) < THUMBNAIL / 2 ? data.titles[cellOf(place)] : "";
    if (!isDrag(place)) return;
    view.ends = [{ at: nearest(view.pressed) }, { at: nearest(place) }];
    draw();
  };
  // A finger that scrolls the page cancels its press.
  canvas.onpointercancel = () => {
    Object.assign(view, { pressed: null, ends: data.ends });
    draw();
  };
  canvas.onpointerup = (event) => {
    const place = placeOf(event);
    if (isDrag(place)) {
      setTriggerValue("dragged", [cellOf(view.pressed), cellOf(place)]);
    } else if (view.pressed) {
      view.ends = data.ends;
      pick(distance(place, nearest(place)) < SNAP ? nearest(place) : place);
    }
    view.pressed = null;
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    pick(view.point.map((value, axis) => (Math.round(value / KEY_STEP) + step[axis]) * KEY_STEP));
  };

  const entries = data.legend.map(([name, colour]) => {
    const entry = Object.assign(document.createElement("span"), { textContent: name });
    entry.style.setProperty("--colour", colour);
    return entry;
  });
  parentElement.querySelector(".key").replaceChildren(...entries);

  const sources = [data.field, data.sheet, ...data.ends.map((end) => end.picture)];
  Promise.all(sources.map((source) => source && decoded(source))).then((pictures) => {
    if (view.data === data) view.pictures = pictures;
    draw();
  });
  view.resizing?.disconnect();
  view.resizing = new ResizeObserver(() => requestAnimationFrame(draw));
  view.resizing.observe(canvas);
}
