"""The main journeys with no pointer: only keys are pressed."""

import torch

from tests.browser.controls import Tab
from tests.browser.driving import wait_for_plot
from tests.helpers import wait_for

_MOST_STOPS = 250


def reach(target, key="Tab"):
    """Fails if the element is skipped, or something on the way traps the focus."""
    target.wait_for(state="attached")
    for _ in range(_MOST_STOPS):
        if target.evaluate("element => element === element.getRootNode().activeElement"):
            return
        target.page.keyboard.press(key)
    raise AssertionError(f"Tab doesn't reach {target}")


def press(target, key="Enter"):
    reach(target)
    target.page.keyboard.press(key)


def enter(target, text):
    press(target, "ControlOrMeta+a")
    target.page.keyboard.type(text)


def test_learn_inspect_train_certify_and_sweep(page, store, lenet, tmp_path):
    tab = Tab(page)
    tab.do(page.reload)
    keys = page.keyboard

    def button(name):
        return page.get_by_role("button", name=name).first

    def field(key):
        return page.locator(f".st-key-{key} :is(input, textarea)")

    def follow(name):
        tab.do(lambda: press(page.get_by_role("link", name=name).first))

    def set_to(key, text):
        enter(field(key), text)
        tab.do(lambda: keys.press("Enter"))

    def download(name):
        reach(button(name))
        with page.expect_download() as arrival:
            keys.press("Space")
        return arrival.value.path().read_text()

    press(button("Next"))
    wait_for_plot(page, "tour-transport")
    follow("Gaussian theory")
    follow("Worst case")
    tab.do(lambda: press(field("eps"), "ArrowRight"))
    assert "eps=0.75" in page.url

    follow("Train")
    set_to("preset", "Plain")
    set_to("arch", "mlp-small")
    set_to("epochs", "1")
    press(button("Start training"))
    (run,) = wait_for(lambda: store.jobs("runs"))
    page.locator(f"a[href^='certify?models={run.id}']").wait_for()
    follow("Certify it")
    set_to("n", "300")
    set_to("images", "20")
    press(button("Certify"))
    button(f"TSV of {run.id}").wait_for()
    assert run.id in download("CSV")

    follow("Experiments")
    follow("Start a sweep")
    set_to("recipe", "your own")
    enter(field("toml"), "seeds = [0]\n[train]\nepochs = 9000")
    page.get_by_text("1 trial,").wait_for()
    press(page.locator(".st-key-job-start button"))
    page.wait_for_url("**sweep=*")

    follow("Jobs")
    sweep = page.locator("[class*=st-key-row-sweeps]")
    press(sweep.get_by_role("button", name="Stop"))
    sweep.get_by_role("button", name="Resume").wait_for()
    tab.do(lambda: press(page.locator("[class*=st-key-row-certifications]", has_text=run.id).get_by_role("link")))
    wait_for_plot(page, "certified", f"data.some(trace => trace.name == '{run.id}')")

    follow("Inspect")
    assert "mnist-erm" in download("Report as HTML")
    torch.save(lenet.state_dict(), tmp_path / "mine.pt")
    page.on("filechooser", lambda chooser: chooser.set_files(tmp_path / "mine.pt"))
    press(page.locator(".st-key-checkpoint [data-testid=stFileUploaderDropzone] button"))
    page.wait_for_url("**model=mine-*")
