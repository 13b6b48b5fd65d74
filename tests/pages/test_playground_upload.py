import pytest

from geoviz.data import planar

PEOPLE = [(20 + 2 * row, 21_000 + 1700 * (7 * row % 24), row % 3) for row in range(24)]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("x,y,label\n" + "".join(f"{age},{income},{group}\n" for age, income, group in PEOPLE), "24 of 24"),
        (
            "\ufeffSurvey\r\nGroup;Y;X\r\n"
            + "".join(f"{group};{income // 1000}.{income % 1000:03};{age},0\r\n" for age, income, group in PEOPLE),
            "thousands mark",
        ),
    ],
    ids=["plain", "German spreadsheet"],
)
def test_both_axes_fill_the_plane_and_the_caption_says_how(open_page, text, note):
    app = open_page("playground", data="your CSV")
    app.file_uploader(key="csv").upload("people.csv", text.encode()).run()
    points = planar.decoded(app.session_state.csv_points)
    by_age = points.stored[points.stored[:, 0].argsort()]
    assert by_age[:, 0].tolist() == pytest.approx([6.8 * (age - 43) / 46 for age, _, _ in PEOPLE], abs=0.02)
    assert by_age[:, 1].tolist() == pytest.approx([6.8 * (pay - 40_550) / 39_100 for _, pay, _ in PEOPLE], abs=0.02)
    captions = " ".join(each.value for each in app.caption).replace("\\", "")
    assert "x runs from 20 to 66, and y from 21,000 to 60,100" in captions and note in captions
