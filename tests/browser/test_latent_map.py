import io

from PIL import Image, ImageDraw

from tests.browser.controls import Tab
from tests.browser.driving import open_expanders


def place(page, x, y):
    """Of a point of the digits' map, which has 12 columns, in the window."""
    box = page.locator("canvas.map").bounding_box()
    cell = box["width"] / 12
    return box["x"] + (x + 0.5) * cell, box["y"] + (y + 0.5) * cell


def frames(page):
    return page.locator(".filmstrip img").evaluate_all("images => images.map(image => image.src)")


def test_a_click_decodes_a_drag_joins_an_upload_is_an_end_and_the_path_downloads(page):
    tab = Tab(page)
    tab.do(lambda: page.goto("/latent"))
    point = page.locator(".map-point img")
    before = point.get_attribute("src")
    tab.do(lambda: page.mouse.click(*place(page, 2.5, 1.5)))
    assert "x=2.5" in page.url and "y=1.5" in page.url and point.get_attribute("src") != before
    tab.do(lambda: page.mouse.click(*place(page, 9.05, 6)))
    clicked = point.get_attribute("src")

    page.mouse.move(*place(page, 9, 6))
    page.mouse.down()
    page.mouse.move(*place(page, 1, 1), steps=3)
    tab.do(page.mouse.up)
    dragged = frames(page)
    assert dragged[0] == clicked and "a=" in page.url and "b=" in page.url

    drawing = Image.new("L", (200, 200), "white")
    ImageDraw.Draw(drawing).ellipse((60, 30, 140, 170), outline="black", width=8)
    drawing.save(buffer := io.BytesIO(), "PNG")
    open_expanders(page, ".st-key-own_picture")
    upload = {"name": "my zero.png", "mimeType": "image/png", "buffer": buffer.getvalue()}
    page.locator(".st-key-own_picture input[type=file]").set_input_files(upload)
    tab.until(lambda: "a_picture=my-zero" in page.url and tab.is_drawn())
    uploaded = frames(page)
    assert uploaded[0] != dragged[0] and uploaded[-1] == dragged[-1]
    assert page.locator(".filmstrip div[title='0']").count()

    tab.do(page.reload)
    assert frames(page) == uploaded and point.get_attribute("src") == clicked
    with page.expect_download() as arrival:
        page.locator("button.download", has_text="Animation").click()
    assert Image.open(arrival.value.path()).n_frames > 30
