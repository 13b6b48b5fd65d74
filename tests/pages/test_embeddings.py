import json

import numpy as np
import pytest
from click.testing import CliRunner

import geoviz
from geoviz.cli import main
from geoviz.data.loading import load_dataset
from geoviz.jobs.running import run_job
from geoviz.paths import data_folder
from geoviz.steps import finish


@pytest.fixture
def own_data():
    """Sixty photographs in one part."""
    split = load_dataset("cifar10-sample").train
    rows = (split.labels < 3).nonzero().flatten()[:60]
    data_folder().mkdir(parents=True, exist_ok=True)
    np.savez(data_folder() / "own.npz", x=split.stored[rows].permute(0, 2, 3, 1).numpy(), y=split.labels[rows].numpy())
    return "own.npz"


def captions(app):
    return " ".join(caption.value for caption in app.caption)


@pytest.mark.parametrize(("decoding", "shown"), [("fade", "move"), ("plain", "plain")])
def test_a_run_is_shown_in_its_own_embedding(own_data, store, open_page, decoding, shown):
    space = {"embedding": "vae", "latent_size": 5, "vae_epochs": 2, "decoding": decoding}
    run = geoviz.train(data=own_data, method="geodesic", epochs=1, device="cpu", **space)
    app = open_page("geodesics", models=run.id, pairs="3")
    command = f"--embedding vae --decoding {shown} --latent-size 5 --vae-epochs 2"
    assert not app.error and command in app.code[0].value and "Each keeps 5 numbers" in captions(app)
    assert command in json.loads(CliRunner().invoke(main, ["geodesic", run.id, "--json"]).stdout)["command"]
    assert len(list(store.root.glob("embeddings/*.safetensors"))) == 1


def test_a_button_fits_a_vae_for_a_model_with_none(own_data, store, open_page):
    run = geoviz.train(data=own_data, epochs=1, device="cpu")
    assert "--embedding pixels" in open_page("geodesics", models=run.id).code[0].value
    app = open_page("geodesics", models=run.id, vae_epochs="1", pairs="3")
    app.button(key="job-fit").click().run()
    (job,) = store.queue().values()
    assert finish(run_job(store, job)).state == "finished"
    app.run()
    assert not app.error and "--embedding vae" in app.code[0].value and "held-out" in captions(app)
    assert any("Embedding: own" in each.value for each in open_page("jobs").markdown)


def test_a_vae_that_loses_to_pca_is_said_to(store, open_page, sample):
    data_folder().mkdir(parents=True, exist_ok=True)
    np.savez(data_folder() / "ink.npz", x=sample.train.stored[:100, 0].numpy(), y=sample.train.labels[:100].numpy() % 2)
    run = geoviz.train(data="ink.npz", method="geodesic", embedding="vae", vae_epochs=1, epochs=1, device="cpu")
    about_the_vae, about_the_model = open_page("geodesics", models=run.id).warning
    assert "no better than guessing" in about_the_model.value and "little more than a blend" in about_the_vae.value


def test_clouds_get_frames_and_no_talk_of_a_vae(open_page, figures):
    app = open_page("geodesics", models="solids-softmax", pairs="4", points="3")
    assert len(figures(app)[0].layout.images) == 11
    assert not app.error and not app.info and "VAE" not in captions(app)


@pytest.mark.parametrize("page", ["start", "geodesics", "certify", "distributional"])
def test_a_page_switches_to_photographs_and_computes_nothing_to_store(page, store, open_page, figures):
    app = open_page(page)
    digits = figures(app)[0]
    app.segmented_control(key="gallery").set_value("Photographs").run()
    assert not (app.exception or app.error or app.warning or app.toast or list(store.root.glob("*/*")))
    assert figures(app)[0] != digits and app.segmented_control(key="gallery").value == "Photographs"
    app.segmented_control(key="gallery").set_value("Digits").run()
    assert not app.error and figures(app)[0] == digits
