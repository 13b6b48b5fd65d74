// A matrix of classes whose cells are buttons or, without `classes`, a list of those cells. Names are set as text.
export default function ({ parentElement, data, setTriggerValue }) {
  const LONGEST_UPRIGHT_NAME = 3;
  const longestText = Math.max(1, ...data.cells.map((cell) => cell.text.length));
  const box = parentElement.querySelector(".class-matrix");
  const focused = parentElement.activeElement?.dataset.cell;

  function cellButton({ row, column, text, shade }) {
    const button = document.createElement("button");
    const meaning = `${data.names[row]} → ${data.names[column]}: ${text}`;
    button.textContent = data.classes ? text : meaning;
    button.title = meaning;
    button.dataset.cell = `${row} ${column}`;
    button.setAttribute("aria-label", meaning);
    button.setAttribute("aria-pressed", row === data.chosen[0] && column === data.chosen[1]);
    if (shade) button.style.background = `rgb(213 94 0 / ${100 * shade}%)`;
    button.onclick = () => {
      setTriggerValue("clicked", { row, column });
      if (data.result) document.querySelector(`.st-key-${data.result}`)?.scrollIntoView({ block: "center", behavior: "smooth" });
    };
    return button;
  }

  function head(number, className) {
    const name = data.names[number];
    return Object.assign(document.createElement("span"), { textContent: name, title: name, className });
  }

  function matrix() {
    const cells = new Map(data.cells.map((cell) => [`${cell.row} ${cell.column}`, cellButton(cell)]));
    const isLong = data.classes.some((number) => data.names[number].length > LONGEST_UPRIGHT_NAME);
    const columnClass = isLong && data.classes.length > 3 ? "column turned" : "column";
    const rows = data.classes.flatMap((row) => [
      head(row, "row"),
      ...data.classes.map((column) => cells.get(`${row} ${column}`) ?? document.createElement("i")),
    ]);
    return [document.createElement("span"), ...data.classes.map((column) => head(column, columnClass)), ...rows];
  }

  box.ariaLabel = data.title;
  box.style.maxWidth = `${data.width}px`;
  box.classList.toggle("list", !data.classes);
  box.style.gridTemplateColumns = data.classes ? `max-content repeat(${data.classes.length}, minmax(calc(${longestText}ch + 4px), 1fr))` : "";
  box.replaceChildren(...(data.classes ? matrix() : data.cells.map(cellButton)));
  box.querySelector(`[data-cell="${focused}"]`)?.focus({ preventScroll: true });
}
