import json
import re

import pytest
from playwright.sync_api import expect
from streamlit.proto.BackMsg_pb2 import BackMsg

from tests.browser.driving import download, go_to, settle, wait_for_plot


@pytest.fixture
def checkpoint(larger_data):
    return larger_data("checkpoints") / "hanssen_examples_net.pt"


def lag_behind(socket):
    """As a busy browser does: its timers send the model that was chosen before the upload."""
    server = socket.connect_to_server()

    def pass_on(frame):
        request = (message := BackMsg.FromString(frame)).rerun_script
        for widget in request.widget_states.widgets:
            if request.is_auto_rerun and widget.id.endswith("-model"):
                widget.string_value = "mnist-erm"
        server.send(message.SerializeToString())

    socket.on_message(pass_on)


def test_upload_a_stranger_s_checkpoint_and_download_its_report(checkpoint, page, tmp_path):
    page.route_web_socket("**/stream", lag_behind)
    page.reload()
    go_to(page, "Inspect")
    upload = page.locator(".st-key-checkpoint input[type=file]")
    upload.set_input_files({"name": "![x](y).pt", "mimeType": "text/html", "buffer": b"<!DOCTYPE html>"})
    page.get_by_text("This is an HTML page").wait_for()

    upload.set_input_files(checkpoint)
    page.get_by_text("Read as CNN (2 conv and 2 linear layers), on MNIST").wait_for()
    assert not page.get_by_text(checkpoint.name, exact=True).count()
    page.get_by_role("button", name="Report as HTML").wait_for(timeout=300_000)
    page.get_by_text("The model sees 7").wait_for()
    settle(page)
    wait_for_plot(page, "figure-linf")
    report = json.loads(download(page, "JSON"))
    assert report["normalization"] == {"mean": [0.1307], "std": [0.3081]} and report["clean_accuracy"] > 0.98
    (tmp_path / "report.html").write_text(download(page, "Report as HTML"))

    page.get_by_text("Draw", exact=True).click()
    (pad := page.locator("canvas[aria-label='Drawing pad']")).scroll_into_view_if_needed()
    pad.drag_to(pad, source_position={"x": 100, "y": 30}, target_position={"x": 96, "y": 165})
    page.get_by_text("The model sees 1").wait_for()
    page.reload()
    page.get_by_text("The model sees 1").wait_for()

    page.route("**/report.html", lambda route: route.fulfill(path=tmp_path / "report.html"))
    page.goto("/report.html")
    page.get_by_text(report["verdict"][1]).wait_for()
    page.wait_for_function("() => document.querySelectorAll('.js-plotly-plot .main-svg').length >= 6")


def test_a_link_keeps_a_value_that_both_pages_have_a_control_for(page):
    page.goto("/inspection?data=mnist-sample")
    page.get_by_role("link", name="Certify it in full").click()
    page.wait_for_url(re.compile(r"/certify\?(.*&)?data=mnist-sample"))
    settle(page)
    expect(page.locator(".st-key-data input")).to_have_value("mnist-sample")
    page.go_back()
    page.wait_for_url("**/inspection?data=mnist-sample")


def test_on_a_phone_the_scorecard_is_on_the_first_screen(page):
    page.set_viewport_size({"width": 390, "height": 660})
    page.goto("/inspection")
    page.get_by_role("button", name="Report as HTML").wait_for(timeout=300_000)
    box = page.locator(".scorecard").bounding_box()
    assert box["y"] + box["height"] < 660 and box["x"] + box["width"] <= 390
