import numpy as np
import pytest
import torch

import geoviz
from app.inspection.report_view import certify_link
from geoviz.checkpoints.findings import Hints
from geoviz.errors import UserError
from geoviz.jobs.worker import serve
from geoviz.library.imports import Import
from geoviz.paths import data_folder
from geoviz.reports.report_job import StoredReport
from tests.cli.test_cli import answer
from tests.pages.test_pages import button
from tests.reports.photographs import photo_folder, photo_model

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def newest_import(store):
    """Runs only the import, and leaves the reports that the page asked for."""
    for job in store.jobs("inspections"):
        store.cancel(job)
    serve(store, idle_seconds=0.1)
    return Import.read(store.jobs("imports")[0])


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def test_corrections_add_up_and_a_std_alone_keeps_the_mean(open_page, store, lenet, tmp_path):
    torch.save(lenet.state_dict(), tmp_path / "net.pt")
    name = answer(f"inspect {tmp_path / 'net.pt'} --mean 0.02 --std 1 --limit 2")["model"]
    app = open_page("inspection", model=name)
    labelled(app.selectbox, "Activation").select("GELU")
    button(app, "Rebuild").click().run()
    app = open_page("inspection", model=newest_import(store).job.id)
    labelled(app.text_input, "Another std").input("0.9")
    button(app, "Rebuild").click().run()
    findings = newest_import(store).result
    assert findings.best.picks["activation"] == "GELU" and findings.scale() == ((0.02,), (0.9,))


def test_a_later_correction_of_the_same_thing_stands():
    picked = Hints(choices={"normalization": "0 to 255", "activation": "ELU"})
    typed = picked.corrected({}, mean=(0.5,), std=(0.2,))
    assert typed == Hints(mean=0.5, std=0.2, choices={"activation": "ELU"})
    assert typed.corrected({"normalization": "0 to 255"}) == picked


def test_class_names_mend_a_refusal(open_page, store, sample):
    data_folder().mkdir()
    test = sample.test.limited(60)
    np.savez(data_folder() / "words.npz", x=test.stored, y=np.array(WORDS)[test.labels])
    app = open_page("inspection", data="words.npz", limit="3", example="true")
    assert "None of the data" in app.error[0].value and app.text_area[0].value == ",".join(WORDS)
    button(app, "Use these names").click().run()
    app = open_page("inspection", model=newest_import(store).job.id, data="words.npz", limit="3")
    serve(store, idle_seconds=0.1)
    assert not app.error and StoredReport.read(store.jobs("inspections")[0]).report.clean.accuracy == 1


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_certify_it_in_full_keeps_the_report_s_sigma_and_data(open_page, store, sample):
    data_folder().mkdir()
    np.savez(data_folder() / "faint.npz", x=sample.test.stored[:40] // 3, y=sample.test.labels[:40])
    answer("inspect mnist-erm --data faint.npz --limit 4")
    report = StoredReport.read(store.jobs("inspections")[0]).report
    command = open_page("certify", **certify_link(report)).code[0].value
    assert report.smoothed.sigma != 0.25 and f"--sigma {report.smoothed.sigma}" in command and "faint.npz" in command


def test_a_link_to_a_run_without_weights_shows_no_other_model(open_page):
    trained = geoviz.train(arch="mlp-small", epochs=1, train_limit=200)
    trained.model_path.unlink()
    for app in (open_page("inspection", model=trained.id), open_page("certify", models=trained.id)):
        assert "has lost its" in app.error[0].value and not app.code


def test_a_decimal_comma_is_named():
    with pytest.raises(UserError, match="decimal point"):
        Hints(std=(0, 5))


def test_the_close_up_of_a_photograph_waits_for_its_button_and_an_upload_is_cropped_for_the_model(
    open_page, figures, tmp_path
):
    photo_model(tmp_path / "model.safetensors")
    (tmp_path / "names.txt").write_text("\n".join(f"animal {number}" for number in range(30)))
    folder = photo_folder(data_folder() / "photos")
    flags = f"--data {folder} --class-names {tmp_path / 'names.txt'} --limit 2"
    name = answer(f"inspect {tmp_path / 'model.safetensors'} {flags}")["model"]
    app = open_page("inspection", model=name, data="photos", limit="2")
    assert not app.error and len(figures(app)) >= 5
    picked = [each.proto.body for each in app.get("html") if "the image" in each.proto.body]
    assert len(picked) == 1 and not any("smallest attack found" in each.value for each in app.caption)

    app = open_page("inspection", model=name, data="photos", limit="2", source="Upload")
    labelled(app.file_uploader, "An image").upload("0.jpg", (folder / "0.jpg").read_bytes()).run()
    assert [each.proto.body for each in app.get("html") if "the image" in each.proto.body] == picked
    button(app, "Attack and certify this image").click().run()
    assert any("smallest attack found has ℓ2 size" in each.value for each in app.caption)


def test_a_report_on_photographs_goes_on_to_more_images_until_it_is_stopped(open_page, store, tmp_path, monkeypatch):
    monkeypatch.setattr("geoviz.reports.inspection._FEWEST_EXAMPLES", 2)
    monkeypatch.setattr("geoviz.reports.inspection._LARGE_IMAGE_WORK", 0)
    photo_model(tmp_path / "model.safetensors")
    (tmp_path / "names.txt").write_text("\n".join(f"animal {number}" for number in range(30)))
    flags = f"--data {photo_folder(data_folder() / 'photos', 5)} --class-names {tmp_path / 'names.txt'}"
    name = answer(f"inspect {tmp_path / 'model.safetensors'} {flags}")["model"]
    app = open_page("inspection", model=name, data="photos")
    assert any("again on 4 images" in each.value for each in app.caption)
    serve(store, idle_seconds=0.1)
    assert any("again on 5 images" in each.value for each in app.run().caption)
    assert any("--sample 4" in each.value for each in app.code)
    assert any("of 4 images" in each.proto.body for each in app.get("html"))
    button(app, "Stop").click().run()
    serve(store, idle_seconds=0.1)
    assert button(app.run(), "Resume") and any("--sample 4" in each.value for each in app.code)
