import io

import pytest
import torch

import geoviz
from app.server import visitor
from geoviz.jobs.worker import serve
from geoviz.paths import CLASSROOM_VARIABLE
from geoviz.store.files import write_tensors
from tests.library_models import photographs, save_timm, save_transformers, zipped
from tests.pages.test_inspect_page import labelled, newest_import
from tests.pages.test_pages import button

pytestmark = pytest.mark.usefixtures("reader_in_process")


def drop(app, *files):
    uploader = next(each for each in app.file_uploader if each.key.startswith("upload-"))
    for name, content in files:
        uploader.upload(name, content)
    return app.run()


def named(*paths):
    return [(path.name, path.read_bytes()) for path in paths]


def listed_imports(app, store):
    return [name for name in app.selectbox(key="model").options if store.job("imports", name)]


def test_several_files_wait_for_the_rest_and_loose_images_become_the_data(open_page, store, tmp_path):
    folder = save_transformers(tmp_path / "vit")
    app = drop(open_page("inspection", limit="2"), *named(*folder.glob("*.json")))
    assert "but no weights" in app.info[0].value and store.jobs("imports") == []
    drop(app, *named(*folder.iterdir()))
    assert newest_import(store).job.id.startswith("vit-")
    assert "is ready" in app.run().info[0].value

    files = []
    for number, image in enumerate(photographs()):
        image.save(buffer := io.BytesIO(), "JPEG")
        files.append((f"IMG_{number}.JPG", buffer.getvalue()))
    drop(app, *files)
    assert app.selectbox(key="data").value.startswith("images-")
    assert [each.value for each in (*app.error, *app.exception)] == []
    serve(store, idle_seconds=0.1)
    assert store.jobs("inspections")[0].status().state == "finished"


def test_the_same_file_again_is_one_entry_and_keeps_its_corrections(open_page, store, lenet):
    torch.save(lenet.state_dict(), buffer := io.BytesIO())
    app = drop(open_page("inspection", limit="2"), ("net.pt", buffer.getvalue()))
    first = newest_import(store).job.id
    labelled(app.run().selectbox, "Activation").select("GELU")
    button(app, "Rebuild").click().run()
    corrected = newest_import(store).job.id
    app = drop(open_page("inspection", limit="2"), ("net (1).pt", buffer.getvalue()))
    assert app.selectbox(key="model").value == corrected != first
    assert listed_imports(app, store) == listed_imports(open_page("inspection"), store) == [corrected]
    assert listed_imports(open_page("inspection", model=first), store) == [first]


def test_a_zip_and_files_that_are_no_model(open_page, store, tmp_path):
    app = drop(open_page("inspection"), ("a.pt", b"1"), ("b.pt", b"2"))
    assert "are not one model" in app.error[0].value
    drop(app.run(), *named(zipped(save_timm(tmp_path / "timm"), tmp_path / "mine.zip", "timm/")))
    assert newest_import(store).status.state == "finished"


def test_a_hub_name_downloads_only_when_asked(open_page, fake_hub, store):
    save_timm(fake_hub.folder)
    assert open_page("inspection", model="hf:someone/tiny").selectbox(key="model").value == "mnist-erm"
    app = open_page("inspection")
    labelled(app.text_input, "A timm or transformers model").input("someone/tiny").run()
    assert fake_hub.fetched == []
    labelled(app.text_input, "A timm or transformers model").input("someone/tiny")
    button(app, "Download and inspect").click().run()
    imported = newest_import(store)
    assert imported.job.id.startswith("tiny-") and imported.status.state == "finished"


def test_a_typed_sweep_measures_stored_models(open_page, store):
    app = open_page("experiments", view="Start a sweep", recipe="your own")
    app.text_area(key="toml").set_value("data = 'mnist-sample'\nmodels = ['mnist-erm', 'mnist-geodesic']").run()
    button(app, "Start").click().run()
    serve(store, idle_seconds=0.1)
    assert store.jobs("sweeps")[0].status().state == "finished" and not app.run().exception


class TestClassroom:
    @pytest.fixture(autouse=True)
    def classroom(self, monkeypatch):
        monkeypatch.setenv(CLASSROOM_VARIABLE, "token")
        monkeypatch.setattr(visitor, "_name", lambda: "visitor")

    def test_no_control_or_link_takes_a_hub_name_or_a_path(self, open_page, fake_hub, tmp_path):
        for name in ("hf:someone/tiny", str(save_timm(fake_hub.folder))):
            app = open_page("inspection", model=name)
            assert app.selectbox(key="model").value == "mnist-erm"
            assert "Download and inspect" not in [each.label for each in app.button]
        assert fake_hub.fetched == visitor.store().jobs("imports") == []

    @pytest.mark.parametrize(
        "text",
        [
            "data = 'mnist-sample'\nmodels = ['hf:someone/tiny']",
            "data = 'mnist-sample'\nmodels = ['{folder}']",
            "data = 'mnist-sample'\n[[models]]\nname = 'mnist-erm'\nsource = '{folder}'",
            "data = '{folder}'\nmodels = ['mnist-erm']",
        ],
    )
    def test_nor_does_a_sweep(self, open_page, fake_hub, text):
        app = open_page("experiments", view="Start a sweep", recipe="your own")
        app.text_area(key="toml").set_value(text.format(folder=save_timm(fake_hub.folder))).run()
        assert "is one of" in app.error[0].value
        assert fake_hub.fetched == visitor.store().jobs("imports") == []

    def test_nor_does_an_uploaded_header(self, open_page, store, tmp_path):
        tensors, header = geoviz.load_model("mnist-erm").saved()
        header["model"]["data"] = str(tmp_path / "private.npz")
        write_tensors(tmp_path / "ours.safetensors", tensors, header)
        app = drop(open_page("inspection"), *named(tmp_path / "ours.safetensors"))
        serve(store, idle_seconds=0.1)
        assert "comes with no images" in app.run().error[0].value
