// Captioned pictures, each a button. Names are set as text, never as HTML.
export default function ({ parentElement, data, setTriggerValue }) {
  const grid = parentElement.querySelector(".image-grid");
  const focused = parentElement.activeElement?.dataset.position;
  grid.classList.toggle("crisp", data.crisp);

  function line(text, className) {
    return Object.assign(document.createElement("span"), { textContent: text, className });
  }

  function tileButton({ picture, title, caption, flagged, position }) {
    const button = document.createElement("button");
    button.title = [title, ...caption].join(", ");
    button.dataset.position = position;
    button.setAttribute("aria-pressed", position === data.picked);
    const image = Object.assign(document.createElement("img"), { src: picture, alt: "" });
    button.append(image, line(title, "name"), ...caption.map((text) => line(text, flagged ? "flagged" : "")));
    button.onclick = () => {
      setTriggerValue("clicked", { position });
      document.querySelector(".st-key-close-up")?.scrollIntoView({ behavior: "smooth", block: "center" });
    };
    return button;
  }

  grid.replaceChildren(...data.tiles.map(tileButton));
  grid.querySelector(`[data-position="${focused}"]`)?.focus({ preventScroll: true });
}
