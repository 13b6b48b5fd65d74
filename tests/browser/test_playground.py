from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from geoviz.data import planar
from tests.browser.driving import choose, settle
from tests.browser.test_projector import PROJECTOR

expect.set_options(timeout=90_000)
PETS = "x,y,label\n" + "".join(f"{i},{5 * (i % 2)},{'cat & <kitten>' if i % 2 else 'dog'}\n" for i in range(20))


def drawn(url):
    """The number of points of each class in a link."""
    text = parse_qs(urlsplit(url).query).get("drawn_points", [""])[0]
    return planar.decoded(text).labels.bincount(minlength=2).tolist()


def test_the_playground_keeps_what_was_brought_to_it(page):
    page.set_viewport_size(PROJECTOR)
    page.goto("/playground?data=draw+your+own&right=erm&right_with=")
    for part in (drawing_with_the_keyboard, sharing_the_drawing, bringing_a_csv, filling_the_plane):
        part(page, page.locator("canvas.plane").first, page.locator(".panels p").first)


def drawing_with_the_keyboard(page, plane, words):
    page.get_by_text("Drag on a plane").wait_for()
    settle(page)
    place = plane.bounding_box()
    for key in ("Enter", "ArrowDown", "Enter"):  # The second stroke doesn't wait for the server to have the first.
        plane.press(key)
    page.get_by_role("button", name="Class 1").press("Enter")
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "Space"):
        plane.press(key)
    page.wait_for_url(lambda url: drawn(url) == [10, 5])
    expect(words).to_contain_text("vote for class 0")
    page.get_by_role("button", name="Pick a point").press("Enter")
    plane.press("Enter")
    expect(words).to_contain_text("vote for class 1")
    assert plane.bounding_box() == place


def sharing_the_drawing(page, plane, words):
    page.wait_for_url("**x=2*")
    page.goto(page.url.partition("#")[0])
    expect(words).to_contain_text("vote for class 1")
    entries = page.evaluate("history.length")
    plane.click(position={"x": 30, "y": 90})
    expect(words).to_contain_text("vote for class 0")
    settle(page)
    assert drawn(page.url) == [10, 5] and page.evaluate("history.length") <= entries + 1


def bringing_a_csv(page, plane, words):
    choose(page, "data", "your CSV")
    page.locator("input[type=file]").set_input_files(
        {"name": "pets.csv", "mimeType": "text/csv", "buffer": PETS.encode()}
    )
    legend = page.locator(".classes > *")
    expect(legend).to_have_text(["cat & <kitten>", "dog"])
    choose(page, "data", "moons")
    expect(legend).to_have_text(["class 0", "class 1"])
    page.reload()
    choose(page, "data", "your CSV")
    expect(legend).to_have_text(["cat & <kitten>", "dog"])
    expect(words).to_contain_text("vote for cat & <kitten>")
    choose(page, "data", "draw your own")
    page.get_by_text("15 of 500 points").wait_for()


def filling_the_plane(page, plane, words):
    page.get_by_role("button", name="Class 1").click()
    box = plane.bounding_box()
    page.mouse.move(box["x"] + 10, box["y"] + box["height"] - 10)
    page.mouse.down()
    for turn in range(10):
        page.mouse.move(box["x"] + (10 if turn % 2 else 330), box["y"] + box["height"] - 10 - 5 * turn, steps=28)
    page.mouse.up()
    page.get_by_text("The plane is full").wait_for()
    page.wait_for_url(lambda url: drawn(url) == [10, 490])
    page.get_by_role("button", name="Erase").click()
    plane.click(position={"x": 170, "y": box["height"] - 30})
    page.wait_for_url(lambda url: drawn(url)[0] == 10 and drawn(url)[1] < 490)
