from PIL import Image

from tests.data.test_ink import photographed


def test_a_dark_digit_on_paper_is_matched_to_the_data_unless_that_is_declined(open_page, sample):
    seven = Image.fromarray((255 * sample.test.of_class(7, 1)[0, 0]).byte().numpy()).resize((224, 224))
    app = open_page("inspection", source="Upload")
    app.file_uploader(key="picture").upload("seven.jpg", photographed(seven)).run()
    assert "**The model sees 7**" in [each.value for each in app.markdown]
    assert any("have a black background, and yours has not" in each.value for each in app.caption)
    app.toggle(key="match").set_value(False).run()
    assert "**The model sees 7**" not in [each.value for each in app.markdown]
    assert "wrong answer" in app.warning[-1].value
