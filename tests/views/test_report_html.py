import geoviz
from geoviz.reports.report import Report
from geoviz.reports.settings import InspectSettings
from geoviz.views.report_html import html_report


def test_a_users_text_is_escaped_and_notes_are_not_headlines():
    report = Report(
        model="<i>net</i>",
        card=geoviz.load_model("mnist-gaussian").card,
        data="digits",
        data_title="Digits",
        settings=InspectSettings(),
        notes=("Skipped <img src=x>.",),
    )
    html = html_report(report, None, "geoviz inspect a&b")
    assert html.startswith("<!doctype html>")
    assert "<h1>Robustness of &lt;i&gt;net&lt;/i&gt;</h1>" in html
    assert '<p class="note">Skipped &lt;img src=x&gt;.</p>' in html
    assert "<code>geoviz inspect a&amp;b</code>" in html
