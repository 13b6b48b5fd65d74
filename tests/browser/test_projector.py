"""What a lecturer shows fits a projector of 1280 × 720."""

import re
from pathlib import Path

import pytest

from tests.browser import driving

LESSON = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
LINKS = list(dict.fromkeys(re.findall(r"\(http://127.0.0.1:8501(/[^)]*)\)", LESSON)))
PROJECTOR = {"width": 1280, "height": 720}
# For each page, the parts of the picture that it opens on. A plot includes its axes, legend and slider.
PLOTS = ".js-plotly-plot:has(.main-svg)"
PICTURES = {
    "": [PLOTS, "[data-testid=stButtonGroup]"],
    "theory": [PLOTS],
    "latent": [f".st-key-latent {PLOTS}, canvas.map", ".filmstrip"],
    "playground": [".bar", ".panels", ".plane", ".curve"],
    "certify": [PLOTS],
    "experiments": [".claim-board"],
}
MEASURE = """(elements) => elements.map((element) => element.getBoundingClientRect()).filter(
    (box) => box.top < 0 || box.left < 0 || box.bottom > innerHeight || box.right > innerWidth || box.height < 20)"""


def out_of_view(page, selectors):
    driving.settle(page)
    for selector in selectors:
        page.locator(selector).first.wait_for()
    page.wait_for_function("!document.querySelector('[data-testid=stSkeleton]') && document.fonts.status == 'loaded'")
    return [box for selector in selectors for box in page.locator(selector).evaluate_all(MEASURE)]


@pytest.mark.usefixtures("chromium")
def test_every_link_of_the_lesson_and_every_step_of_the_tour_shows_its_whole_picture(tmp_path):
    with driving.server(tmp_path) as address, driving.browser_page(base_url=address, viewport=PROJECTOR) as page:
        assert len(LINKS) > 10
        for link in LINKS:
            page.goto(link)
            name = link[1:].partition("?")[0]
            if link == "/playground":  # Its training is stored. The others keep the same room for their captions.
                page.locator(".panels figure:nth-of-type(2) p", has_text="noisy copies").wait_for()
            misprint = ["[data-testid=stAlert]"] if "printed" in link else []
            assert not out_of_view(page, PICTURES[name] + misprint), link

        page.goto("/")
        for step in ("attack", "transport", "geodesic", "worst", "retrained"):
            assert not out_of_view(page, [f".st-key-tour-{step} {PLOTS}", ".st-key-next"]), step
            page.get_by_role("button", name="Next").click()
        assert not out_of_view(page, [f".st-key-tour-certificate {PLOTS}"])
