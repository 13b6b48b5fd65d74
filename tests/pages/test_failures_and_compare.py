import json

import geoviz
from geoviz.jobs.worker import serve
from tests.cli.test_cli import answer
from tests.pages.test_pages import button


def tiles(app):
    return json.loads(app.get("bidi_component")[0].proto.json)["tiles"]


def test_the_grid_opens_on_the_surest_mistakes_and_its_filters_narrow_it(open_page, sample):
    logits = geoviz.load_model("mnist-erm")(sample.test.inputs()).detach()
    labels = sample.test.labels
    margins = logits[range(len(labels)), labels] - logits.scatter(1, labels[:, None], -1e9).amax(dim=1)
    app = open_page("inspection")
    assert [tile["position"] for tile in tiles(app)] == margins.argsort()[:24].tolist()
    weakest = int(margins.argmin())
    label, mistake = int(labels[weakest]), int(logits[weakest].argmax())
    app = open_page("inspection", **{"class": str(label), "answer": str(mistake)})
    expected = ((labels == label) & (logits.argmax(dim=1) == mistake)).nonzero().flatten().tolist()
    assert sorted(tile["position"] for tile in tiles(app)) == expected and not app.toast
    severities = [tile["caption"][1] for tile in tiles(open_page("inspection", damage="rotation"))]
    assert severities == sorted(severities) and severities[0].startswith("breaks at severity")


def test_filters_that_the_next_report_lacks_are_dropped(open_page):
    answer("inspect mnist-erm --data mnist-sample --limit 2")
    app = open_page("inspection", page="3", **{"class": "8"})
    app.number_input(key="limit").set_value(2).run()
    assert not app.exception and not app.error and len(tiles(app)) == 2


def test_a_comparison_waits_for_its_button(open_page, figures, store):
    app = open_page("compare", models=["mnist-pgd", "mnist-gaussian"], limit="4", attack="false", damage="false")
    assert not store.jobs("comparisons")  # A copied link shows what its page did, and starts nothing.
    app.button(key="job-start").click().run()
    serve(store, idle_seconds=0.1)
    app.run()
    assert any("can\\'t tell mnist\\-gaussian from mnist\\-pgd" in each.value for each in app.markdown)
    assert len(figures(app)) == 2 and not app.toast
    app.number_input(key="limit").set_value(5).run()
    assert len(store.jobs("comparisons")) == 1
    button(app, "Compare").click().run()
    assert len(store.jobs("comparisons")) == 2
    assert sum('href="compare?models=mnist-pgd' in each.proto.body for each in open_page("jobs").get("html")) == 2
