import json
import tomllib

import numpy as np
import pytest

import geoviz
from app.widgets.layout import plain
from geoviz.jobs.worker import serve
from geoviz.library.runs import Run
from geoviz.paths import UI_ROOT, data_folder
from tests.library_models import save_photographs


def button(app, label):
    return next(each for each in app.button if each.label.startswith(label))


@pytest.mark.parametrize("name", sorted(path.stem for path in (UI_ROOT / "pages").glob("*.py") if path.stem != "jobs"))
def test_every_page_opens_on_a_picture_with_no_click_and_no_stored_work(open_page, figures, store, name):
    app = open_page(name)
    if name == "playground":
        sides = json.loads(app.get("bidi_component")[0].proto.json)["sides"]
        assert all(side["finished"] and side["probe"]["radius"] for side in sides)
    elif name == "latent":
        drawing = json.loads(app.get("bidi_component")[0].proto.json)
        assert drawing["field"] and drawing["sheet"] and len(drawing["legend"]) == 10
    else:
        assert figures(app) and all(figure.data for figure in figures(app))
    assert not app.toast and not app.error and not app.warning and not list(store.root.glob("*/*"))


def test_the_geodesic_on_the_page_is_the_library_s(open_page, figures, sample):
    app = open_page("geodesics", models="mnist-pgd", embedding="pixels", pairs="20", to="5")
    ends = (sample.test.of_class(label, 20) for label in (3, 5))
    truth = geoviz.performance_geodesic(geoviz.load_model("mnist-pgd"), *ends, (3, 5))
    assert figures(app)[0].data[1].y == pytest.approx(truth.loss.tolist(), abs=1e-4)
    assert (
        app.code[0].value
        == "geoviz geodesic mnist-pgd --classes 3 5 --data mnist-sample --embedding pixels --decoding fade --pairs 20"
    )


@pytest.mark.parametrize(
    ("name", "query", "message"),
    [
        ("geodesics", {"to": "3"}, "two different classes"),
        ("latent", {"view": "Two classes", "to": "3"}, "two different classes"),
        ("certify", {"n": "5"}, "too small"),
        ("train", {"lr": "0"}, "greater than 0"),
    ],
)
def test_a_mistake_is_explained_on_the_page(open_page, name, query, message):
    assert plain(message) in open_page(name, **query).error[0].value


@pytest.mark.parametrize("name", ["train", "geodesics", "latent", "certify"])
def test_missing_data_offers_its_download_and_shows_no_other(open_page, name):
    app = open_page(name, data="fashion-mnist")
    assert button(app, "Download Fashion") and (name == "train" or not app.get("plotly_chart"))


def test_a_preset_fills_the_form_and_a_run_is_queued_stopped_and_resumed(open_page, store):
    app = open_page("train")
    app.selectbox(key="preset").select("Plain").run()
    app.selectbox(key="arch").select("mlp")
    app.number_input(key="epochs").set_value(1).run()
    button(app, "Start training").click().run()
    (job,) = store.jobs("runs")
    assert (Run.read(job).config.method, Run.read(job).config.epochs, app.selectbox(key="run").value) == (
        "erm",
        1,
        job.id,
    )
    assert open_page("train").selectbox(key="run").value == job.id
    button(app, "Stop").click().run()
    assert job.status().state == "cancelled"
    button(app, "Resume").click().run()
    serve(store, idle_seconds=0.1)
    assert any(f"{Run.read(job).clean_accuracy:.1%}" in text.value for text in app.run().markdown)


@pytest.mark.parametrize(("protocol", "has_tsv"), [("live", True), ("table only", False), ("fixed n", True)])
def test_each_protocol_certifies(open_page, figures, store, protocol, has_tsv):
    app = open_page("certify", models="mnist-gaussian", n="300", images="20", protocol=protocol)
    assert not figures(app) and any("largest provable radius" in text.value for text in app.caption)
    button(app, "Certify").click().run()
    serve(store, idle_seconds=0.1)
    assert figures(app.run())[0].data[1].y[0] >= 0.9
    assert any("TSV of" in each.proto.body for each in app.get("html")) == has_tsv


def test_user_text_is_not_markdown():
    assert plain("![x](http://a/b) $c$") == r"\!\[x\]\(http\:\/\/a\/b\) \$c\$"


def test_the_server_is_private_by_default():
    config = tomllib.loads((UI_ROOT / "app" / ".streamlit" / "config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1" and config["browser"]["gatherUsageStats"] is False


def test_large_images_are_shown_with_fewer_pairs_and_a_long_map_waits_to_be_asked_for(
    open_page, figures, tmp_path, monkeypatch
):
    monkeypatch.setattr("geoviz.measures.pair_map._MULTIPLICATIONS_A_SECOND", 1e9)
    pixels = np.random.default_rng(0).integers(0, 256, (24, 224, 224, 3), np.uint8)
    labels = np.arange(24) % 3
    np.savez(tmp_path / "large.npz", x_train=pixels[:6], y_train=labels[:6], x_test=pixels, y_test=labels)
    run = geoviz.train(data=tmp_path / "large.npz", arch="convnet", epochs=1, validation=0).id
    app = open_page("geodesics", models=run)
    assert not app.error and any("takes 5 images" in each.value for each in app.caption) and len(figures(app)) == 1
    assert not app.get("bidi_component") and button(app, "Measure them").click().run().get("bidi_component")
    assert len(figures(open_page("latent", model=run, view="Two classes"))) == 2


def test_a_preset_follows_a_few_photographs_but_not_over_a_choice(open_page):
    save_photographs(data_folder() / "photos", 24)
    app = open_page("train")

    def shown():
        return app.selectbox(key="arch").value, *(app.number_input(key=key).value for key in ("batch_size", "epochs"))

    assert shown() == ("lenet5", 96, 9)
    app.selectbox(key="data").select("photos").run()
    arch, batch_size, epochs = shown()
    assert (arch, batch_size) == ("convnet", 16) and epochs * 2 >= 80
    app.selectbox(key="arch").select("resnet20").run()
    app.selectbox(key="data").select("mnist-sample").run()
    assert shown() == ("resnet20", 96, 9)
