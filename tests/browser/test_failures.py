import io
import re
import zipfile

from tests.browser.driving import download, settle


def test_from_the_confusion_matrix_to_one_image_and_the_downloads(page):
    page.goto("/inspection")
    mistake = page.locator(".class-matrix button[style*=background]").first
    label, answer, count = re.findall(r"\d+", mistake.get_attribute("aria-label"))
    mistake.click()
    page.wait_for_url(re.compile(f"answer={answer}"))
    page.get_by_text(f"1 to {count} of {count}.").wait_for()
    tile = page.locator(".image-grid button").last
    position = int(tile.get_attribute("data-position"))
    tile.click()
    page.wait_for_url(re.compile(f"image={position + 1}"))
    page.reload()
    page.get_by_text(f"The model sees {answer}").wait_for()
    tile.wait_for()
    settle(page)
    assert page.locator(".image-grid button").count() == int(count)
    assert f"\n{position},{label},{answer},0," in download(page, "Per-image CSV")

    page.get_by_role("button", name="Make adversarial PNGs").click()
    with page.expect_download() as arrival:
        page.locator("button.download", has_text="Adversarial PNGs").click()
    names = zipfile.ZipFile(io.BytesIO(arrival.value.path().read_bytes())).namelist()
    assert "examples.csv" in names and len(names) > 150
