import math
import re
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pytest

from app.widgets.layout import plain
from geoviz.data import planar
from geoviz.jobs.worker import serve
from geoviz.sweeps.claims import listed_claims
from tests.pages.test_pages import button

LESSON = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
EXTREMES = [
    {"mu_norm": "10", "sigma": "0.1", "eps": "0", "n0": "200", "dim": "2", "lambda1": "1", "distance": "0"},
    {"mu_norm": "0.1", "sigma": "5", "eps": "3", "n0": "1", "dim": "500", "lambda1": "0", "width0": "0.1"},
]


@pytest.mark.parametrize("link", sorted(set(re.findall(r"\(http://127.0.0.1:8501/(\w*)\??([^)]*)\)", LESSON))), ids=str)
def test_every_link_of_the_lesson_is_understood(open_page, link):
    app = open_page(link[0] or "start", **dict(parse_qsl(link[1])))
    assert not app.toast and not app.error


@pytest.mark.parametrize("topic", ["Transport", "Errors", "Helps or hurts", "Worst case", "Regulariser"])
@pytest.mark.parametrize("values", EXTREMES)
def test_extreme_settings_give_finite_pictures(open_page, figures, topic, values):
    app = open_page("theory", topic=topic, error="ℓ∞-robust", printed="true", **values)
    for figure in figures(app):
        numbers = [value for trace in figure.data for value in trace.y if value is not None]
        assert numbers and all(map(math.isfinite, numbers))
        assert figure.layout.yaxis.type != "log" or all(min(t.y) > 0 for t in figure.data if t.mode == "lines")
    assert figures(app) and app.warning and not app.error


@pytest.mark.parametrize(
    ("page", "query"),
    [
        ("theory", {"topic": "Errors", "t": "7"}),
        ("theory", {"topic": "Errors", "n0": "many"}),
        ("theory", {"topic": "Errors", "t": "nan"}),
        ("theory", {"topic": "Eror"}),
        ("playground", {"left": "ermm"}),
        ("playground", {"sigam": "1"}),
        ("playground", {"data": "draw your own", "points": "%%%"}),
        ("geodesics", {"models": "nobody"}),
        ("certify", {"sigma": "nan"}),
    ],
)
def test_a_mangled_link_falls_back_with_a_notice(open_page, page, query):
    app = open_page(page, **query)
    assert plain(list(query)[-1]) in app.toast[0].value and not app.error


def test_the_playground_takes_a_csv_and_explains_a_wrong_one(open_page):
    app = open_page("playground", data="your CSV")
    rows = "".join(f"{100 + i},{5 * (i % 2)},{'cat' if i % 2 else 'dog'}\n" for i in range(40))
    app.file_uploader(key="csv").upload("pets.csv", f"x,y,label\n{rows}".encode()).run()
    assert app.session_state.csv_classes == ["cat", "dog"] and app.code
    points = app.query_params["csv_points"]
    app.file_uploader(key="csv").upload("wide.csv", b"a,b,c,label\n1,2,3,0\n4,5,6,1\n").run()
    assert "two coordinates" in app.error[0].value and app.query_params["csv_points"] == points


def test_a_playground_link_of_the_first_release_still_holds_its_points(open_page):
    points = planar.encoded(planar.generated("circles", 0.1, 0).limited(21))
    for source in ("draw your own", "your CSV"):
        app = open_page("playground", data=source, points=points)
        assert app.code and not app.toast


@pytest.mark.parametrize("n0", [5, 6])
def test_the_theory_says_that_its_curves_coincide_only_where_they_do(open_page, figures, n0):
    app = open_page("theory", topic="Errors", source="training-set", n0=str(n0))
    without, _, augmented, *_ = figures(app)[0].data
    assert ("coincide" in app.markdown[0].value) == (augmented.y == pytest.approx(without.y)) == (n0 == 6)
    assert all(new >= old - 1e-12 for new, old in zip(augmented.y, without.y, strict=True))


@pytest.mark.parametrize("model", ["mnist-wdc", "solids-wdc"])
@pytest.mark.parametrize("view", ["Severity", "Diffusion", "Training", "Margin"])
def test_the_distributional_page_s_views(open_page, figures, model, view):
    app = open_page("distributional", model=model, view=view)
    assert len(figures(app)) == 4 and app.selectbox(key="baseline").value == model.replace("wdc", "softmax")
    if view == "Severity":
        curves = [trace.y for trace in figures(app)[3].data if not trace.fill]
        assert len(curves) == 2 and all(curve[-1] < curve[0] for curve in curves)


def test_each_answer_is_on_its_own_chart_when_not_all_classes_fit(open_page, figures, monkeypatch):
    monkeypatch.setattr("geoviz.views.distributional.MOST_CLASSES", 3)
    app = open_page("distributional", image_degrees="120")
    for example in range(1, 9):
        app.number_input(key="example").set_value(example).run()
        said = [match[1] for each in app.markdown if (match := re.fullmatch(r"\*\*\w+ says (\d)\*\*", each.value))]
        _, distances, shares, _ = figures(app)
        names = shares.layout.yaxis.ticktext
        assert said == [names[np.argmin(distances.data[0].x)], names[np.argmax(shares.data[0].x)]]


def test_a_sweep_is_started_and_its_run_renamed_and_deleted_on_the_page(open_page, figures, store):
    app = open_page("experiments", view="Start a sweep", recipe="your own")
    text = "seeds = 0\n[train]\narch = 'mlp-small'\ntrain_limit = 200\n[grid]\nepochs = [1, 3]"
    app.text_area(key="toml").set_value(text).run()
    button(app, "Start").click().run()
    serve(store, idle_seconds=0.1)
    (trace,) = figures(app.run())[0].data
    assert trace.x == ("1", "3") and trace.y[0] < trace.y[1]
    app = open_page("experiments", view="Runs", runs=store.jobs("runs")[0].id)
    app.text_input(key="new-name").set_value("best")
    button(app, "Rename it").click().run()
    assert app.multiselect(key="runs").value == ["best"]
    button(app, "Delete for good").click().run()
    assert len(store.jobs("runs")) == 1 and not store.job("runs", "best")


def test_a_study_s_picture_comes_with_its_verdict_and_its_number_of_seeds(open_page):
    app = open_page("experiments", sweep="cifar-best")
    captions = " ".join(each.value for each in app.caption)
    assert any("not reproduced" in each.value for each in app.markdown)
    assert "for Consistency" in captions and "from one seed" in captions and "intervals over seeds" not in captions


def test_certify_overlays_published_rows_and_logs(open_page, figures):
    app = open_page("certify", published="MNIST Gaussian σ=1")
    app.file_uploader(key="log-files-0").upload("theirs.tsv", b"idx\tradius\tcorrect\n0\t1.5\t1\n1\t2\t0\n").run()
    *_, published, log = figures(app)[0].data
    assert "published" in published.name and published.y[8] == 0.325 and (log.y[0], log.x[-1]) == (0.5, 1.5)


def test_a_base_brings_its_own_defaults_to_the_form(open_page):
    app = open_page("train")
    for base, copies in (("macer", 16), ("consistency", 2)):
        assert app.selectbox(key="base").select(base).run().number_input(key="copies").value == copies


@pytest.mark.parametrize("sweep", ["mnist-smoothmix", "transport-features", "mnist-smoothness"])
def test_a_study_opens_on_what_its_claim_rests_on(open_page, sweep):
    (claim,) = (each for each in listed_claims() if each.sweep == sweep)
    assert open_page("experiments", sweep=sweep).selectbox(key="plot").value == claim.evidence[0].measure


def test_a_curve_of_one_seed_claims_no_bands(open_page):
    app = open_page("experiments", sweep="mnist-best-radius")
    captions = " ".join(each.value for each in app.caption)
    assert app.selectbox(key="plot").value == "The whole curve" and "Bands" not in captions


def test_a_study_of_geodesics_says_what_variation_is(open_page):
    assert any("Variation adds up" in each.value for each in open_page("experiments", sweep="mnist-smoothness").caption)
