"""Hub names, against a stand-in for the hub's client that fills a cache of the test's own."""

import shutil

import pytest
import torch

import geoviz
from geoviz.errors import UserError
from geoviz.library.hub import fetch_model, name_from
from geoviz.library.model_files import find_model
from geoviz.steps import finish
from tests.library_models import library_logits, our_logits, photographs, save_transformers

NAME = "hf:someone/tiny-vit"


def test_only_asking_downloads_and_only_configs_and_weights(fake_hub, reader_in_process, store):
    save_transformers(fake_hub.folder, max_shard_size="20KB")
    (fake_hub.folder / "modeling.py").write_text("")
    (fake_hub.folder / "pytorch_model.bin").write_text("")
    with pytest.raises(UserError, match="not on this machine"):
        find_model(store, NAME)
    assert fake_hub.fetched == []
    fractions = [step.fraction for step in fetch_model(NAME)]
    assert fractions == sorted(fractions) and any(0 < each < 1 for each in fractions) and fractions[-1] == 1
    assert {name.rpartition(".")[2] for name in fake_hub.fetched} == {"json", "safetensors"}
    wanted = library_logits(fake_hub.folder, photographs())
    shutil.rmtree(fake_hub.folder)  # From now on the hub can't be reached.
    torch.testing.assert_close(our_logits(geoviz.load_model(NAME), photographs()), wanted, atol=1e-4, rtol=0)


def test_a_model_over_the_limit_or_of_another_kind_is_refused_before_its_weights(fake_hub, monkeypatch):
    save_transformers(fake_hub.folder)
    monkeypatch.setattr("geoviz.library.hub.MAX_BYTES", 10_000)
    with pytest.raises(UserError, match="the limit is"):
        finish(fetch_model(NAME))
    (fake_hub.folder / "config.json").write_text("{}")
    with pytest.raises(UserError, match="of timm or transformers with weights"):
        finish(fetch_model(NAME))
    assert "model.safetensors" not in fake_hub.fetched


def test_a_failed_connection_is_explained(fake_hub):
    with pytest.raises(UserError, match=r"could not be downloaded .* give a folder"):
        geoviz.load_model(NAME)


@pytest.mark.parametrize("name", ["hf:", "hf:vit", "hf:../a/b", "hf:a/..", "hf:a/b/c", "hf:a/b@../c", "hf:a/b?c=d"])
def test_a_name_is_an_organisation_and_a_model(fake_hub, name):
    with pytest.raises(UserError, match="is no hub model"):
        geoviz.load_model(name)


def test_a_name_as_people_copy_it(store):
    assert {name_from(each) for each in (" a/b ", "hf:a/b", "https://huggingface.co/a/b/tree/main")} == {"hf:a/b"}
    with pytest.raises(UserError, match="write hf:timm/resnet18"):
        find_model(store, "timm/resnet18.a1_in1k")
