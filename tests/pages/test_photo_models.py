import json

import pytest
from click.testing import CliRunner

import geoviz
from geoviz.checkpoints.findings import Hints
from geoviz.cli import main
from geoviz.data import imagenet
from geoviz.data.image_transform import ImageTransform
from geoviz.library.opening import open_subject
from geoviz.measures.class_pairs import ClassPairs
from geoviz.measures.measure import measured
from geoviz.paths import data_folder
from geoviz.steps import finish
from geoviz.store.files import write_tensors
from tests.data.photographs import in_classes, photo_model, write_photographs
from tests.helpers import subject
from tests.library_models import save_timm

LARGE = ImageTransform(height=72, width=72, resize=80)


def stored_model(tmp_path, transform, stem="photo"):
    """With ImageNet's classes."""
    write_tensors(path := tmp_path / f"{stem}.safetensors", *photo_model(imagenet.distinct_names(), transform).saved())
    return path


@pytest.fixture
def photos():
    return write_photographs(data_folder() / "photos", in_classes(imagenet.distinct_names()[::80], 5))


def listed(store, path, data):
    """Declaring anything stores a copy, which the pages list."""

    return finish(open_subject(store, path, data, hints=Hints(class_names=imagenet.distinct_names()))).name


def test_models_with_different_crops_share_a_plot_and_map_only_classes_at_hand(
    store, tmp_path, photos, open_page, figures
):
    stretch = ImageTransform(height=66, width=66, fit="stretch")
    names = [listed(store, stored_model(tmp_path, each, each.fit), "photos") for each in (LARGE, stretch)]
    app = open_page("geodesics", models=names, data="photos")
    assert not app.error and not any("VAE" in info.value for info in app.info)
    for button in app.button:
        if button.label.startswith("Measure them"):
            button.click().run()
    (curves,) = figures(app)
    pair_map = json.loads(app.get("bidi_component")[0].proto.json)
    assert set(names) <= {trace.name for trace in curves.data}
    assert (
        len(pair_map["cells"]) == 8 * 7
        and pair_map["names"][str(pair_map["classes"][1])] == imagenet.distinct_names()[80]
    )
    app = open_page("latent", model=names[0], data="photos", view="Two classes")
    assert not app.error and len(figures(app)) == 2


def test_a_report_walks_few_pairs_of_large_images(store, tmp_path, photos):
    opened = subject(store, stored_model(tmp_path, LARGE), "photos")
    assert len(finish(measured(store, opened, ClassPairs(per_class=2, confusion_limit=10)))) == 8


def test_a_library_s_model_asks_for_data_and_takes_any_size(store, tmp_path, reader_in_process, open_page, figures):
    write_photographs(data_folder() / "small", in_classes(["ant", "bee", "wasp"], 3), (20, 20))
    name = subject(store, save_timm(tmp_path / "vit"), "small").name
    app = open_page("geodesics", models=name)
    assert not app.error and app.selectbox(key="data").value is None and not figures(app)
    for page, query in (("geodesics", {"models": name}), ("latent", {"model": name, "view": "Two classes"})):
        app = open_page(page, data="small", **query)
        assert not app.error and figures(app)


def test_with_no_labels_a_geodesic_joins_the_commonest_answers(tmp_path, decoded, open_page, figures, monkeypatch):
    root = write_photographs(tmp_path / "colours", in_classes(["red", "green"], 20))
    run = geoviz.train(data=root, arch="mlp", epochs=5, batch_size=8, device="cpu")
    flat = write_photographs(data_folder() / "flat", in_classes("ab", 15), first_seed=100)
    for path in list(flat.glob("*/*")):
        path.rename(flat / f"{path.parent.name}{path.name}")
    monkeypatch.setattr("geoviz.measures.geodesic._MOST_UNLABELLED", 10)
    decoded.clear()
    answer = json.loads(CliRunner().invoke(main, ["geodesic", run.id, "--data", "flat", "--json"]).stdout)
    assert answer["accuracy"] is None and answer["agreement"]["along_t"][0] == 1 and len(decoded) == 10
    app = open_page("geodesics", models=run.id, data="flat")
    assert not app.error and "Keeps its answer" in app.pills(key="show").options and figures(app)


def test_the_train_page_takes_a_folder_and_explains_what_it_can_t_do(open_page):
    write_photographs(data_folder() / "pets", in_classes(["cat", "dog"], 3), (128, 128))
    write_photographs(data_folder() / "flat", ["0.jpg", "1.jpg"])
    app = open_page("train", data="pets", arch="resnet20", batch_size="96")
    assert not app.error and "Lower *Batch size*" in app.warning[0].value
    assert "no labels to train on" in open_page("train", data="flat").error[0].value
