// A confusion matrix whose cells are buttons or, without `classes`, a list of mistakes. Names are set as text.
export default function ({ parentElement, data, setTriggerValue }) {
  const LONGEST_UPRIGHT_NAME = 3;
  const box = parentElement.querySelector(".confusion");
  const focused = parentElement.activeElement?.dataset.cell;
  const worst = Math.max(1, ...data.cells.filter((cell) => cell.label !== cell.answer).map((cell) => cell.count));

  function cellButton({ label, answer, count }) {
    const button = document.createElement("button");
    const meaning = `${data.names[label]} → ${data.names[answer]}: ${count}`;
    button.textContent = data.classes ? count : meaning;
    button.title = meaning;
    button.dataset.cell = `${label} ${answer}`;
    button.setAttribute("aria-label", meaning);
    button.setAttribute("aria-pressed", label === data.chosen[0] && answer === data.chosen[1]);
    if (label !== answer) button.style.background = `rgb(213 94 0 / ${12 + (38 * count) / worst}%)`;
    button.onclick = () => setTriggerValue("clicked", { label, answer });
    return button;
  }

  function head(number, className) {
    const name = data.names[number];
    return Object.assign(document.createElement("span"), { textContent: name, title: name, className });
  }

  function matrix() {
    const cells = new Map(data.cells.map((cell) => [`${cell.label} ${cell.answer}`, cellButton(cell)]));
    const isLong = data.classes.some((number) => data.names[number].length > LONGEST_UPRIGHT_NAME);
    const columnClass = isLong && data.classes.length > 3 ? "column turned" : "column";
    const rows = data.classes.flatMap((label) => [
      head(label, "row"),
      ...data.classes.map((answer) => cells.get(`${label} ${answer}`) ?? document.createElement("i")),
    ]);
    return [document.createElement("span"), ...data.classes.map((answer) => head(answer, columnClass)), ...rows];
  }

  box.classList.toggle("list", !data.classes);
  box.style.gridTemplateColumns = data.classes ? `fit-content(28%) repeat(${data.classes.length}, minmax(0, 1fr))` : "";
  box.replaceChildren(...(data.classes ? matrix() : data.cells.map(cellButton)));
  box.querySelector(`[data-cell="${focused}"]`)?.focus({ preventScroll: true });
}
