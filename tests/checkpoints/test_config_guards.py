"""A config, a zip and an index of shards come from a stranger. Every file here is harmless."""

import json
import socket
import stat
import zipfile

import pytest
import torch
from safetensors.torch import load_file, save_file

import geoviz
from geoviz.errors import UserError
from geoviz.library.model_files import MODEL_FILE
from geoviz.models.transformers_networks import import_transformers
from geoviz.store.files import write_tensors
from tests.library_models import edit_json, save_timm, save_transformers, zipped

INDEX = "model.safetensors.index.json"
A_PLACE = "names a path or a repository"


@pytest.fixture(autouse=True)
def no_connection(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it opened a connection"))


def assert_refused(source, message):
    with pytest.raises(UserError, match=message):
        geoviz.load_model(source)


@pytest.mark.usefixtures("reader_in_process")
class TestConfigs:
    @pytest.mark.parametrize(
        ("changes", "message"),
        [
            ({"auto_map": {"AutoModelForImageClassification": "marker.Network"}}, "asks for code"),
            ({"trust_remote_code": True}, "asks for code"),
            ({"vision_config": {"trust_remote_code": True}}, "asks for code"),
            ({"_attn_implementation_internal": "nobody/no-kernel"}, A_PLACE),
            ({"attn_implementation": {"": "nobody/no-kernel"}}, A_PLACE),
            ({"hidden_act": "../marker.py"}, A_PLACE),
            ({"hidden_act": "marker.gelu"}, "neither a number nor a single word"),
            ({"transformers_weights": "/elsewhere/model.safetensors"}, A_PLACE),
            ({"model_type": "marker"}, "not among transformers' image classifiers"),
            ({"architectures": ["AutoModel"]}, "not an image classifier"),
            ({"model_type": "dinat", "architectures": []}, "own kernels"),
            ({"quantization_config": {"quant_method": "bitsandbytes"}}, "quantised"),
            ({"hidden_size": 2**20}, r"has shape \(.*\), not"),
            ({"num_hidden_layers": 3}, "they lack"),
            ({"num_hidden_layers": 1}, "no place for"),
            ({"hidden_size": "large"}, "can't be built from this config"),
            ({"id2label": {"1": "a", "2": "b", "3": "c"}}, "numbered from 0"),
            ({"x": json.loads("[" * 50 + "]" * 50)}, "nested far deeper"),
        ],
    )
    def test_transformers(self, tmp_path, changes, message):
        folder = save_transformers(tmp_path / "vit")
        (folder / "marker.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        edit_json(folder / "config.json", **changes)
        assert_refused(folder, message)
        assert not (tmp_path / "ran").exists()

    @pytest.mark.parametrize(
        ("changes", "message"),
        [
            ({"auto_map": {"AutoImageProcessor": "marker.Processor"}}, "asks for code"),
            ({"image_processor_type": "AutoModel"}, "not an image processor"),
            ({"processor_class": "nobody/nothing"}, A_PLACE),
            ({"size": {"height": 5000, "width": 32}}, "larger than 2,048"),
            ({"image_std": [0, 0, 0]}, "no mean and std"),
        ],
    )
    def test_a_processors(self, tmp_path, changes, message):
        edit_json(save_transformers(tmp_path) / "preprocessor_config.json", **changes)
        assert_refused(tmp_path, message)

    @pytest.mark.parametrize("wrapper", [{}, {"model_type": "timm_wrapper"}])
    @pytest.mark.parametrize(
        ("changes", "message"),
        [
            ({"architecture": "hf-hub:nobody/nothing"}, A_PLACE),
            ({"architecture": "local-dir:."}, A_PLACE),
            ({"architecture": "nothing"}, "Unknown timm architecture"),
            ({"model_args": {"checkpoint_path": "weights"}}, "no part of a network"),
            ({"model_args": {"pretrained": True}}, "no part of a network"),
            ({"model_args": {"pretrained_cfg_overlay": {"file": "weights"}}}, "no part of a network"),
            ({"model_args": {"device": "cpu"}}, "no part of a network"),
            ({"model_args": {"act_layer": "/elsewhere/marker"}}, A_PLACE),
            ({"model_args": {"labels": "/elsewhere/marker"}}, "neither a number nor a single word"),
            ({"num_classes": 0}, "no classification head"),
            ({"num_classes": 10**9}, "geoviz takes 1 to"),
        ],
    )
    def test_timm(self, tmp_path, wrapper, changes, message):
        edit_json(save_timm(tmp_path) / "config.json", **changes, **wrapper)
        assert_refused(tmp_path, message)

    def test_timms_pointers_to_weights_are_never_followed(self, tmp_path):
        folder = save_timm(tmp_path / "timm")
        wanted = geoviz.load_model(folder)(images := torch.rand(1, 3, 32, 32))
        save_file({key: 2 * value for key, value in load_file(folder / MODEL_FILE).items()}, tmp_path / "other")
        stated = json.loads((folder / "config.json").read_text())["pretrained_cfg"]
        pointers = {"file": str(tmp_path / "other"), "hf_hub_id": "nobody/nothing"}
        edit_json(folder / "config.json", pretrained_cfg=stated | pointers)
        assert torch.equal(geoviz.load_model(folder)(images), wanted)

    def test_the_librarys_loaders_are_not_used_and_the_attention_is_ours(self, tmp_path, monkeypatch):
        edit_json(save_transformers(tmp_path) / "config.json", _attn_implementation_internal="flex_attention")
        transformers = import_transformers()
        for each in (transformers.PreTrainedModel, transformers.PreTrainedConfig, transformers.ImageProcessingMixin):
            monkeypatch.setattr(each, "from_pretrained", lambda *_, **__: pytest.fail("from_pretrained was called"))
        assert geoviz.load_model(tmp_path).backbone.core.network.config._attn_implementation == "sdpa"

    def test_pickled_weights_run_no_code(self, tmp_path):
        class Marker:
            def __reduce__(self):
                return open, (str(tmp_path / "ran"), "w")

        folder = save_transformers(tmp_path / "vit")
        torch.save(load_file(folder / MODEL_FILE) | {"extra": Marker()}, folder / "pytorch_model.bin")
        (folder / MODEL_FILE).unlink()
        assert geoviz.load_model(folder).card.sources["network"] == "read"
        assert not (tmp_path / "ran").exists()

    @pytest.mark.parametrize(
        ("save", "core"),
        [
            (save_timm, {"name": "local-dir:."}),
            (save_timm, {"options": {"checkpoint_path": "weights"}}),
            (save_transformers, {"name": "AutoModel"}),
            (save_transformers, {"options": {"_attn_implementation_internal": "nobody/no-kernel"}}),
            (save_transformers, {"library": "marker"}),
        ],
    )
    def test_a_stored_header_names_no_code(self, tmp_path, save, core):
        tensors, header = geoviz.load_model(save(tmp_path / "model")).saved()
        write_tensors(tmp_path / "ours.safetensors", tensors, header | {"core": header["core"] | core})
        assert_refused(tmp_path / "ours.safetensors", "no whole geoviz model")


def test_a_network_is_first_built_under_the_readers_caps(tmp_path, monkeypatch):
    """Here the reader is a stand-in that refuses, so anything that was built was built outside it."""
    folder = save_transformers(tmp_path / "vit")
    core = {"library": "transformers", "name": "ViTForImageClassification", "options": {"num_hidden_layers": 10**9}}
    write_tensors(tmp_path / "ours.safetensors", {}, {"model": {}, "layers": [], "core": core})
    monkeypatch.setattr("geoviz.checkpoints.reading._READER", ["sh", "-c", "echo over the cap; exit 3"])
    monkeypatch.setattr("geoviz.models.library_networks._constructed", lambda spec: pytest.fail("it was built"))
    for source in (folder, tmp_path / "ours.safetensors"):
        assert_refused(source, "over the cap")


class TestFiles:
    @pytest.fixture
    def sharded(self, tmp_path):
        return save_transformers(tmp_path / "sharded", max_shard_size="20KB")

    @pytest.mark.parametrize("name", ["../outside", "/outside", "a/../../outside", "..\\outside", "C:outside"])
    def test_no_member_or_shard_leads_out(self, sharded, tmp_path, name):
        assert_refused(zipped(sharded, tmp_path / "m.zip", **{name: b""}), "leads out of the zip")
        edit_json(sharded / INDEX, weight_map={"classifier.bias": name})
        for source in (sharded, zipped(sharded, tmp_path / "m.zip")):
            assert_refused(source, "not a file beside it")

    def test_no_link_leads_out(self, sharded, tmp_path):
        link = zipfile.ZipInfo("link")
        link.external_attr = stat.S_IFLNK << 16
        with zipfile.ZipFile(zipped(sharded, tmp_path / "m.zip"), "a") as archive:
            archive.writestr(link, "../outside")
        assert_refused(tmp_path / "m.zip", "leads out of the zip")
        shard = min(sharded.glob("*.safetensors"))
        shard.symlink_to(shard.rename(tmp_path / "outside"))
        assert_refused(sharded, "a link out of the folder")

    def test_the_unpacked_size_has_a_limit(self, sharded, tmp_path, monkeypatch):
        min(sharded.glob("*.safetensors")).write_bytes(bytes(2**22))
        archive = zipped(sharded, tmp_path / "m.zip")
        monkeypatch.setattr("geoviz.checkpoints.reading.MAX_BYTES", 2**21)
        assert archive.stat().st_size < 2**21
        assert_refused(archive, "the limit is")
        (sharded / "config.json").write_bytes(b" " * 2**25)
        assert_refused(zipped(sharded, tmp_path / "m.zip"), "it is no config")

    def test_a_zip_holds_each_name_once(self, sharded, tmp_path):
        assert_refused(zipped(sharded, tmp_path / "m.zip", **{"./config.json": b"{}"}), "twice")

    def test_each_incomplete_folder_has_its_own_message(self, sharded, tmp_path):
        save_timm(tmp_path / "another")
        assert_refused(tmp_path, "several models .*another.*sharded")
        min(sharded.glob("*.safetensors")).unlink()
        assert_refused(sharded, "The shard model-00001-.* is missing")
        (sharded / INDEX).unlink()
        for shard in sharded.glob("*.safetensors"):
            shard.unlink()
        assert_refused(sharded, "but no weights")
        (sharded / "config.json").write_text("{")
        assert_refused(sharded, "not valid JSON")
        (sharded / "config.json").rename(sharded / "adapter_config.json")
        assert_refused(sharded, "PEFT adapter")
