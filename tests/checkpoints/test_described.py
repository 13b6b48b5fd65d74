"""Models with a config of timm or transformers, against their libraries' own pipelines."""

import copy
import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import geoviz
from geoviz.errors import UserError
from geoviz.library.model_files import IMPORTS, MODEL_FILE, find_model
from geoviz.models.transformers_networks import import_transformers
from tests.helpers import subject
from tests.library_models import (
    CLASSES,
    edit_json,
    library_logits,
    our_logits,
    photographs,
    save_photographs,
    save_timm,
    save_transformers,
    zipped,
)

ALL_READ = dict.fromkeys(["network", "resize", "normalization", "class_names"], "read")
IMAGES = photographs()


@pytest.fixture(params=[save_timm, save_transformers])
def folder(request, tmp_path):
    return request.param(tmp_path / "my model")


def assert_same_logits(model, source):
    torch.testing.assert_close(our_logits(model, IMAGES), library_logits(source, IMAGES), atol=1e-4, rtol=0)


def test_a_folder_gives_its_librarys_logits_with_every_fact_read(folder):
    model = geoviz.load_model(folder, strict=True)
    assert_same_logits(model, folder)
    assert (model.card.sources, model.card.class_names) == (ALL_READ, tuple(CLASSES))
    assert model.card.mean == (0.4, 0.5, 0.6)


@pytest.mark.usefixtures("reader_in_process")
class TestForms:
    def test_a_zip_as_macos_makes_it(self, folder, tmp_path):
        litter = {"__MACOSX/my model/._config.json": b"\0\5", "my model/.DS_Store": b""}
        assert_same_logits(geoviz.load_model(zipped(folder, tmp_path / "m.zip", "my model/", **litter)), folder)

    @pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
    def test_a_file_of_the_folder_stands_for_it(self, folder, store, name):
        assert find_model(store, folder / name).path == folder

    @pytest.mark.parametrize(("name", "prefix"), [("pytorch_model.bin", ""), ("best (1).pth", "_orig_mod.")])
    def test_pickled_weights(self, folder, tmp_path, name, prefix):
        other = shutil.copytree(folder, tmp_path / "other", ignore=shutil.ignore_patterns("*.safetensors", "*.bin"))
        torch.save({prefix + key: value for key, value in load_file(folder / MODEL_FILE).items()}, other / name)
        torch.save({"lr": 0.1}, other / "training_args.bin")
        assert_same_logits(geoviz.load_model(other), folder)

    def test_somebodys_own_config_beside_the_weights_is_left_alone(self, lenet, store, tmp_path):
        save_file(lenet.state_dict(), tmp_path / MODEL_FILE)
        (tmp_path / "config.json").write_text(json.dumps({"architecture": "lenet", "model_type": "cnn", "lr": 0.1}))
        assert (
            find_model(store, tmp_path).path == find_model(store, tmp_path / MODEL_FILE).path == tmp_path / MODEL_FILE
        )

    def test_a_refused_config_leaves_the_weights_to_the_users_own_class(self, lenet, tmp_path):
        save_file(lenet.state_dict(), tmp_path / MODEL_FILE)
        (tmp_path / "config.json").write_text(json.dumps({"model_type": "lenet", "auto_map": {"AutoModel": "a.B"}}))
        model = geoviz.load_model(tmp_path, "mnist-sample", model=copy.deepcopy(lenet), mean=0, std=1)
        torch.testing.assert_close(model(images := torch.rand(2, 1, 28, 28)), lenet(images))

    def test_shards(self, tmp_path):
        folder = save_transformers(tmp_path / "sharded", max_shard_size="2KB")
        assert len(list(folder.glob("*.safetensors"))) > 3
        for source in (folder, zipped(folder, tmp_path / "m.zip")):
            assert_same_logits(geoviz.load_model(source), folder)

    def test_a_trainers_output_gives_its_best_checkpoint_or_else_its_latest(self, tmp_path):
        first, last = (save_transformers(tmp_path / "out" / f"checkpoint-{step}") for step in (90, 100))
        with pytest.warns(match="checkpoint-100, the latest"):
            assert_same_logits(geoviz.load_model(tmp_path / "out"), last)
        (last / "trainer_state.json").write_text(json.dumps({"best_model_checkpoint": "/elsewhere/checkpoint-90"}))
        with pytest.warns(match="checkpoint-90, the Trainer's best"):
            assert_same_logits(geoviz.load_model(tmp_path / "out"), first)
        save_transformers(tmp_path / "out")
        assert_same_logits(geoviz.load_model(tmp_path / "out"), tmp_path / "out")

    def test_a_timm_model_that_transformers_saved(self, tmp_path):
        original = save_timm(tmp_path / "timm")
        wrapped = import_transformers().AutoModelForImageClassification.from_pretrained(original)
        wrapped.save_pretrained(tmp_path / "wrapped")
        model = geoviz.load_model(tmp_path / "wrapped")
        assert_same_logits(model, original)
        assert (model.card.sources, model.card.class_names) == (ALL_READ, tuple(CLASSES))

    def test_half_precision_and_the_attention_that_it_was_trained_with(self, tmp_path):
        folder = save_transformers(tmp_path / "vit")
        rounded = {name: tensor.bfloat16() for name, tensor in load_file(folder / MODEL_FILE).items()}
        save_file(rounded, folder / MODEL_FILE)
        wanted = library_logits(folder, IMAGES)
        origin = {"_name_or_path": "google/vit-base-patch16-224", "_attn_implementation": "flash_attention_2"}
        edit_json(folder / "config.json", dtype="bfloat16", **origin)
        torch.testing.assert_close(our_logits(geoviz.load_model(folder), IMAGES), wanted, atol=1e-4, rtol=0)


@pytest.mark.usefixtures("reader_in_process")
class TestFacts:
    def test_without_a_processors_config_the_preprocessing_is_a_guess_until_declared(self, tmp_path):
        folder = save_transformers(tmp_path / "vit")
        wanted = library_logits(folder, IMAGES)
        (folder / "preprocessor_config.json").unlink()
        with pytest.warns(match="no preprocessor_config.json"):
            assert geoviz.load_model(folder).card.guessed == ["resize", "normalization"]
        with pytest.raises(UserError, match="--strict"):
            geoviz.load_model(folder, strict=True)
        model = geoviz.load_model(folder, mean=(0.4, 0.5, 0.6), std=0.5, input_size=32, fit="stretch", strict=True)
        torch.testing.assert_close(our_logits(model, IMAGES), wanted, atol=1e-4, rtol=0)

    def test_declared_facts_stand_above_read_ones(self, folder):
        card = geoviz.load_model(folder, mean=0.1, resize=40, class_names=["x", "y", "z"]).card
        assert (card.mean, card.transform.resize, card.class_names) == ((0.1,) * 3, 40, ("x", "y", "z"))
        assert card.sources == dict.fromkeys(ALL_READ, "declared") | {"network": "read"}
        with pytest.raises(UserError, match="can't take images of 64×64"):
            geoviz.load_model(folder, input_size=64)

    @pytest.mark.parametrize(
        ("labels", "names"),
        [
            (["LABEL_0", "LABEL_1", "LABEL_2"], ("0", "1", "2")),
            (["crane", "n/a", "crane"], ("crane (0)", "n/a", "crane (2)")),
        ],
    )
    def test_placeholders_are_no_names_and_repeated_names_stay_apart(self, tmp_path, labels, names):
        edit_json(save_transformers(tmp_path) / "config.json", id2label=dict(reversed(list(enumerate(labels)))))
        assert geoviz.load_model(tmp_path).card.class_names == names

    def test_a_grey_model(self, tmp_path):
        config = json.loads((save_timm(tmp_path) / "config.json").read_text())
        tensors = load_file(tmp_path / MODEL_FILE)
        tensors["patch_embed.proj.weight"] = tensors["patch_embed.proj.weight"].sum(dim=1, keepdim=True)
        save_file(tensors, tmp_path / MODEL_FILE)
        edit_json(tmp_path / "config.json", model_args=config["model_args"] | {"in_chans": 1})
        with pytest.warns(match="doesn't say all about its input"):
            model = geoviz.load_model(tmp_path)
        assert (model.spec.shape, model.card.guessed) == ((1, 32, 32), ["normalization"])

    def test_it_is_stored_once_and_its_stored_file_keeps_every_fact(self, folder, store, tmp_path):
        first = subject(store, folder, str(save_photographs(tmp_path / "nine")))
        second = subject(store, folder, str(save_photographs(tmp_path / "six", 6)))
        assert [job.id for job in store.jobs(IMPORTS)] == [first.name] == [second.name]
        exported = shutil.copy(find_model(store, first.name).path, tmp_path / "exported.safetensors")
        model = geoviz.load_model(exported)
        assert (model.card.transform, model.card.sources) == (first.model.card.transform, ALL_READ)
        assert_same_logits(model, folder)

    def test_data_of_one_fixed_size_keeps_the_resize_inside(self, folder):
        model = geoviz.load_model(folder, "mnist-sample")
        assert (model.spec.shape, model.card.transform) == ((1, 28, 28), None)
        images = [image.convert("L").resize((28, 28)) for image in IMAGES]
        pixels = torch.stack([torch.tensor(list(image.tobytes())).view(1, 28, 28) for image in images]) / 255
        wanted = library_logits(folder, images)
        assert (model(pixels) - wanted).abs().max() < 0.02 * wanted.abs().max()
