"""Finding a page's controls and changing them, whatever they are, and telling what a page shows."""

import re
import time
from dataclasses import dataclass

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from tests.browser.driving import open_expanders, settle

KINDS = ["Slider", "NumberInput", "Selectbox", "MultiSelect", "Checkbox", "Radio", "TextInput", "TextArea"]
_ANY_CONTROL = ", ".join(f"[data-testid=st{kind}]" for kind in [*KINDS, "ButtonGroup"])

# A form's fields are a request that is yet to be sent, and no part of the picture.
_FIND = """selector => [...document.querySelectorAll(selector)]
    .filter(control => !control.closest("[data-testid=stForm]") && !control.querySelector("input:disabled"))
    .flatMap(control => {
        const key = control.closest(".stElementContainer").className.match(/st-key-(\\S+)/)?.[1] ?? null;
        const kind = control.dataset.testid.slice(2);
        if (kind != "ButtonGroup") return [{kind, key}];
        return [...control.querySelectorAll("[role=radio]")].map((_, option) => ({kind, key, option}));
    })"""

_IS_DRAWN = """() => {
    const main = document.querySelector("[data-test-script-state=notRunning] [data-testid=stMainBlockContainer]");
    const unfinished = "[data-testid=stSkeleton], [data-testid=stSpinner], [data-stale=true]";
    return Boolean(main?.querySelector("h1")) && !main.querySelector(unfinished);
}"""

_PICTURE = """() => {
    const main = document.querySelector("[data-testid=stMainBlockContainer]");
    const all = (selector, root = main) => [
        ...root.querySelectorAll(selector),
        ...[...root.querySelectorAll(".stBidiComponent, .stBidiComponent *")]
            .flatMap(each => each.shadowRoot ? all(selector, each.shadowRoot) : []),
    ];
    const digest = text => [...text].reduce((sum, char) => (sum * 31 + char.charCodeAt(0)) | 0, 0);
    const value = input => ["checkbox", "radio"].includes(input.type) ? input.checked : input.value;
    const texts = "h1, h3, p, code, td:not(canvas *), [data-tag], [aria-current], [role=radio][aria-checked=true]";
    return [
        ...all(texts).map(each => each.textContent),
        ...all("input:not([type=file]), textarea").map(each => `${each.ariaLabel}: ${value(each)}`),
        ...all(".js-plotly-plot").map(plot => `plot ${digest(JSON.stringify(plot.data ?? ""))}`),
        ...all("img").map(image => `image ${digest(image.src)}`),
        ...[...document.querySelectorAll("[data-testid=stToast]")].map(toast => toast.textContent),
    ];
}"""


@dataclass(frozen=True)
class Control:
    kind: str
    key: str
    option: int | None = None  # Each of a row of tabs counts as a control, since it may reveal others.


class Tab:
    """A browser tab that knows whether the server has answered its last request."""

    def __init__(self, page):
        self.page = page
        self.answers = 0
        self._waiting = False
        page.on("websocket", self._listen)

    def _listen(self, socket):
        socket.on("framesent", self._sent)
        socket.on("framereceived", self._received)

    def _sent(self, frame):
        request = BackMsg.FromString(frame)
        self._waiting |= request.HasField("rerun_script") and not request.rerun_script.is_auto_rerun

    def _received(self, frame):
        answer = ForwardMsg.FromString(frame)
        if answer.HasField("script_finished") and answer.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
            self.answers += self._waiting
            self._waiting = False

    def until(self, condition, explain=lambda: "timed out"):
        deadline = time.monotonic() + 90
        while not (result := condition()):
            assert time.monotonic() < deadline, explain()
            self.page.wait_for_timeout(50)
        return result

    def do(self, action):
        """Waits until the page that answers the action is drawn."""
        before = self.answers
        action()
        self.until(lambda: self.answers > before and self.is_drawn(), lambda: f"no answer at {self.page.url}")

    def is_drawn(self):
        return not self._waiting and self.page.evaluate(_IS_DRAWN)

    def picture(self):
        """Its words, values, plots and images; None while it is being drawn. Estimates of time differ by the run."""
        lines = self.page.evaluate(_PICTURE) if self.is_drawn() else None
        return lines and [re.sub(r"(?i)(about|roughly) [\d.,]+ ?(s|min|h|days)\b", "a while", line) for line in lines]

    def controls(self):
        """Tabs come last."""
        found = [Control(**each) for each in self.page.evaluate(_FIND, _ANY_CONTROL)]
        assert all(control.key for control in found), f"a control of {self.page.url} has no key"
        return sorted(found, key=lambda control: control.option is not None)

    def change(self, control):
        """False if it has no other value."""
        open_expanders(self.page, f".st-key-{control.key}")
        box = self.page.locator(f".stElementContainer.st-key-{control.key}")
        commit = _prepare(self.page, box, control)
        if commit:
            self.do(commit)
        if control.kind == "MultiSelect":  # Its list stays open.
            self.page.keyboard.press("Escape")
        return bool(commit)


def _prepare(page, box, control):
    """Does all but the last step of a change, and returns that step."""
    field = box.locator("input, textarea").first
    match control.kind:
        case "Slider":
            is_at_end = field.evaluate("input => Number(input.value) >= Number(input.max)")
            return lambda: field.press("ArrowLeft" if is_at_end else "ArrowRight")
        case "NumberInput":
            field.fill(field.evaluate(_NEXT_NUMBER))
            return lambda: field.press("Enter")
        case "TextInput" | "TextArea":
            return lambda: (field.fill(field.input_value() + " "), field.blur())
        case "Checkbox":
            return box.locator("label").first.click
        case "Radio":
            return box.locator("label:has(input:not(:checked))").first.click
        case "ButtonGroup":
            option = box.get_by_role("radio").nth(control.option)
            return None if option.get_attribute("aria-checked") == "true" else option.click
    return _prepare_option(page, field)


_NEXT_NUMBER = """({value, min, max, step}) => {
    if (value === "") return String(Number(min) + Number(step));
    const higher = Number(value) + Number(step);
    return String(Number((higher > Number(max) ? value - step : higher).toPrecision(10)));
}"""


def _prepare_option(page, field):
    """Tried again, since a redraw or a scroll closes the list."""
    options = page.get_by_role("option")
    for _ in range(20):
        settle(page)
        field.focus()
        field.press("ArrowDown")
        page.wait_for_timeout(50)
        if options.count():
            other = page.get_by_role("option", selected=False).filter(has_not_text="Select all").first
            if other.count():
                return lambda: other.dispatch_event("click")
            field.press("Escape")
            return None
    raise AssertionError(f"{field} doesn't open")
