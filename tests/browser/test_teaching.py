import json
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser import driving
from tests.browser.driving import choose, go_to, scrub, settle, traces, wait_for_plot

expect.set_options(timeout=60_000)


@contextmanager
def no_round_trip(page):
    settle(page)
    page.evaluate(
        "() => { const send = WebSocket.prototype.send; window.sent = 0;"
        "WebSocket.prototype.send = function (data) { sent++; send.call(this, data) } }"
    )
    yield
    assert page.evaluate("sent") == 0


def pixels(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_a_teacher_s_lesson(page):
    """One server for all three parts, since starting one takes longer than any of them."""
    for part in (the_tour_and_the_theory_lab, the_playground, latent_distributional_and_experiments):
        part(page)


def the_tour_and_the_theory_lab(page):
    wait_for_plot(page, "tour-attack", "data[0].y[3] < 0.1")
    with no_round_trip(page):
        scrub(page, "tour-attack")
        wait_for_plot(page, "tour-attack", "data[0].y[3] > 0.9")
        page.get_by_role("button", name="Next").press("Tab")
        page.keyboard.press("End")
        wait_for_plot(page, "tour-attack", "data[0].y[3] < 0.1")
    for step in ("transport", "geodesic", "worst", "retrained", "certificate"):
        page.get_by_role("button", name="Next").click()
        wait_for_plot(page, f"tour-{step}")

    go_to(page, "Gaussian theory")
    wait_for_plot(page, "transport")
    with no_round_trip(page):
        scrub(page, "transport")
        wait_for_plot(page, "transport", "Math.abs(data[3].x[0] - data[1].x[0]) < 0.01")
    page.get_by_role("link", name="Errors").click()
    wait_for_plot(page, "errors")
    before = traces(page, "errors")[0]["y"][0]
    page.locator(".st-key-n0").get_by_role("slider").press("ArrowRight")
    wait_for_plot(page, "errors", f"data[0].y[0] < {json.dumps(before)}")
    page.wait_for_url("**n0=7*")
    shown = traces(page, "errors")
    page.goto(page.url + "&t=banana")
    page.get_by_text("was not understood (t)").wait_for()
    wait_for_plot(page, "errors")
    assert [trace["y"] for trace in traces(page, "errors")] == [trace["y"] for trace in shown]

    # Both topics have an ε and a number of trials, with other defaults.
    page.get_by_role("link", name="Worst case").click()
    wait_for_plot(page, "ball")
    expect(page.locator(".st-key-eps")).to_contain_text("0.70")
    page.get_by_role("link", name="Errors").click()
    wait_for_plot(page, "errors")
    choose(page, "against", "Dimension d")
    wait_for_plot(page, "errors", "data[0].x.at(-1) == 500")


def the_playground(page):
    go_to(page, "Playground")
    plane, words, epoch = page.locator("canvas.plane").first, page.locator(".panels p").first, page.locator(".epoch")
    expect(words).to_contain_text("vote for class 0")
    with no_round_trip(page):
        trained = pixels(plane)
        page.get_by_role("button", name="Reset").click()
        page.get_by_role("button", name="Step").click()
        assert epoch.input_value() == "1" and pixels(plane) != trained
        assert page.url.endswith("#epoch=1")
        page.get_by_role("button", name="Play", exact=True).click()
        expect(epoch).not_to_have_value("1")
        page.get_by_role("button", name="Pause").click()
        assert 1 < int(epoch.input_value()) < 40
    side = plane.bounding_box()["width"]
    plane.click(position={"x": side * 0.625, "y": side * 0.7})
    expect(words).to_contain_text("vote for class 1")
    page.wait_for_url(re.compile(r"y=-1\.[56]"))

    choose(page, "data", "draw your own")
    page.get_by_text("Drag on a plane").wait_for()
    for brush, x in (("Class 0", 0.25), ("Class 1", 0.75)):
        page.get_by_role("button", name=brush).click()
        before, box = page.url, plane.bounding_box()
        page.mouse.move(box["x"] + x * side, box["y"] + 0.2 * side)
        page.mouse.down()
        page.mouse.move(box["x"] + x * side, box["y"] + 0.8 * side, steps=15)
        page.mouse.up()
        page.wait_for_url(lambda url, before=before: url != before)
        settle(page)
    expect(words).to_contain_text("vote for class")
    said = page.locator(".panels p").all_text_contents()
    page.reload()
    expect(page.locator(".panels p")).to_have_text(said)


def latent_distributional_and_experiments(page):
    go_to(page, "Latent space")
    page.get_by_role("radio", name="Two classes").click()
    wait_for_plot(page, "triangle")
    choose(page, "third", "9")
    page.get_by_text("% of 9").wait_for()

    go_to(page, "Distributional")
    wait_for_plot(page, "distances")
    before = min(traces(page, "distances")[0]["x"])
    page.locator(".st-key-image_impulse").get_by_role("slider").press("ArrowRight")
    wait_for_plot(page, "distances", f"Math.min(...data[0].x) != {before}")
    choose(page, "model", "solids-wdc")
    (solid := page.locator("canvas.solid")).wait_for()
    wait_for_plot(page, "distances", "data[0].x.length == 6")
    with no_round_trip(page):
        before = pixels(solid)
        solid.drag_to(solid, source_position={"x": 20, "y": 50}, target_position={"x": 90, "y": 60})
        assert pixels(solid) != before

    go_to(page, "Experiments")
    wait_for_plot(page, "sweep-plot")
    page.get_by_role("link", name="The papers' claims").click()
    page.get_by_text("not reproduced").first.wait_for()


@pytest.mark.usefixtures("chromium")
def test_two_visitors_to_a_classroom(tmp_path):
    flags = ("--classroom", "--host=127.0.0.1", "--token=chalk")
    with driving.server(tmp_path, *flags) as address, driving.browser_page(expected="401", base_url=address) as first:
        first.goto("/train?preset=Plain&arch=mlp-small&epochs=1")
        first.get_by_label("token").fill("Chalk")
        first.get_by_role("button", name="Enter").click()
        first.get_by_role("button", name="Start training").click()
        first.wait_for_url("**run=erm-*")
        first.reload()
        first.get_by_text("on 2,000 examples").wait_for()
        assert "chalk" not in first.url.lower()
        second = first.context.browser.new_page()
        second.goto(first.url + "&token=chalk")
        second.get_by_text("was not understood (run)").wait_for()
