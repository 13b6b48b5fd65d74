import argparse
import os
import pickle
import random
import sys
import zipfile
from contextlib import nullcontext

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from safetensors.torch import save_file
from torch import nn

import geoviz
from geoviz.checkpoints import reading
from geoviz.checkpoints.contents import MAX_BYTES
from geoviz.checkpoints.reader.__main__ import explained
from geoviz.checkpoints.reading import read_checkpoint
from geoviz.errors import UserError

WEIGHTS = {"a.weight": torch.randn(4, 6).T, "a.bias": torch.randn(20)[3:15:2], "b.weight": torch.randn(2, 6)}


def save(content, path, layout):
    if layout == "pickle":
        path.write_bytes(pickle.dumps(content))
    elif layout == "safetensors":
        save_file({key: value.contiguous() for key, value in content.items()}, path)
    else:
        torch.save(content, path, _use_new_zipfile_serialization=layout == "zip")
    return path


def first_set(path):
    contents, tensors = explained(path)
    return {key: torch.from_numpy(tensors[f"0.{index}"]) for index, key in enumerate(contents.sets[0].keys)}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("layout", ["zip", "legacy", "pickle", "safetensors"])
def test_values_are_those_that_were_saved(tmp_path, layout, dtype):
    weights = {key: value.to(dtype) for key, value in WEIGHTS.items()}
    got = first_set(save(weights, tmp_path / "w", layout))
    torch.testing.assert_close(got, {key: value.float() for key, value in weights.items()}, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2, torch.uint16, torch.uint32])
@pytest.mark.parametrize("layout", ["zip", "legacy", "safetensors"])
def test_rarer_number_types_are_read(tmp_path, layout, dtype):
    weight = torch.tensor([[0, 1.5, 3], [20, 100, 440]]).to(dtype)
    got = first_set(save({"a.weight": weight}, tmp_path / "w", layout))
    assert torch.equal(got["a.weight"], weight.float())


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fnuz, torch.float8_e5m2fnuz, torch.float8_e8m0fnu])
def test_the_other_float8_types_are_read_from_safetensors(tmp_path, dtype):
    weight = torch.tensor([[0.25, 1, 2], [4, 16, 64]])
    got = first_set(save({"a.weight": weight.to(dtype)}, tmp_path / "w", "safetensors"))
    assert torch.equal(got["a.weight"], weight)


@pytest.mark.parametrize("layout", ["zip", "legacy", "safetensors"])
def test_a_complex_tensor_is_refused_only_in_a_layer(tmp_path, layout):
    spectrum = torch.ones(2, 2, dtype=torch.complex64)
    path = save({"spectrum": spectrum, **WEIGHTS}, tmp_path / "w", layout)
    torch.testing.assert_close(first_set(path), WEIGHTS)
    assert explained(path)[0].sets[0].unread == ["spectrum"]
    with pytest.raises(UserError, match=r"'c\.weight' is a complex64 tensor"):
        explained(save({"c.weight": spectrum, **WEIGHTS}, tmp_path / "w", layout))


@pytest.mark.parametrize("kind", ["sparse", "meta"])
def test_a_weight_without_plain_values_is_called_that(tmp_path, kind):
    weight = torch.eye(3).to_sparse() if kind == "sparse" else torch.eye(3, device="meta")
    with pytest.raises(UserError, match=f"is a {kind} tensor"):
        explained(save({"a.weight": weight}, tmp_path / "w", "zip"))


@pytest.mark.parametrize("through", ["numpy", "cpu_tensor"])
def test_tensors_saved_from_xla_are_read(tmp_path, through):
    class OnXla:
        def __init__(self, tensor):
            self.values = tensor.numpy() if through == "numpy" else tensor

        def __reduce__(self):
            rebuild = getattr(torch._utils, f"_rebuild_device_tensor_from_{through}")
            return rebuild, (self.values, torch.float32, "xla:0", False)

    path = save({key: OnXla(value) for key, value in WEIGHTS.items()}, tmp_path / "w", "zip")
    torch.testing.assert_close(first_set(path), WEIGHTS, rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="signals and /dev/full")
class TestFailuresOfTheMachine:
    @pytest.mark.parametrize(
        ("program", "cause"),
        [
            ("import no_such_library", "No module named 'no_such_library'"),
            ("import signal; signal.raise_signal(signal.SIGKILL)", "killed.*memory"),
            ("import signal; signal.raise_signal(signal.SIGTERM)", "signal 15"),
            (
                "from geoviz.checkpoints.reader import limits\n"
                "limits.CPU_SECONDS = 1; limits.limit_resources(2**30)\nwhile True: pass",
                "processor time",
            ),
        ],
    )
    def test_a_crash_has_its_own_cause(self, tmp_path, monkeypatch, program, cause):
        monkeypatch.setattr(reading, "_READER", [sys.executable, "-c", program])
        with pytest.raises(UserError, match=cause):
            read_checkpoint(save(WEIGHTS, tmp_path / "w", "zip"))

    def test_a_time_out_is_called_that(self, tmp_path, monkeypatch):
        monkeypatch.setattr(reading, "_SECONDS", 0)
        with pytest.raises(UserError, match="not read within"):
            read_checkpoint(save(WEIGHTS, tmp_path / "w", "zip"))

    def test_the_memory_cap_is_called_that(self, tmp_path):
        path = save({"a.weight": torch.zeros(1, 1).expand(2**15, 2**15 - 1)}, tmp_path / "w", "zip")
        with pytest.raises(UserError, match="more memory"):
            read_checkpoint(path)

    def test_a_full_disk_is_named_with_its_path(self, tmp_path, monkeypatch):
        (tmp_path / "contents").symlink_to("/dev/full")
        monkeypatch.setattr("tempfile.TemporaryDirectory", lambda: nullcontext(str(tmp_path)))
        with pytest.raises(UserError, match=f"{tmp_path}: No space left"):
            read_checkpoint(save(WEIGHTS, tmp_path / "w", "zip"))

    def test_a_file_that_can_t_be_opened_is_called_that(self, tmp_path):
        with pytest.raises(UserError, match=r"Can't read .*: Is a directory"):
            read_checkpoint(tmp_path)
        with pytest.raises(UserError, match=r"Can't read .*: No such file"):
            read_checkpoint(tmp_path / "gone")


@pytest.mark.parametrize("layout", ["zip", "legacy"])
def test_weights_are_found_among_a_trainer_s_other_things(tmp_path, layout):
    moments = {"state": {i: {"exp_avg": torch.ones(3, 3), "exp_avg_sq": torch.ones(3, 3)} for i in range(9)}}
    extras = {
        "acc": np.float64(0.9),
        "args": argparse.Namespace(lr=1, path=tmp_path),
        "seen": {1, 2},
        "log": np.ones(3),
    }
    path = save({"optimizer": moments, "deep": [{"net": WEIGHTS}], **extras}, tmp_path / "w", layout)
    checkpoint = read_checkpoint(path)
    assert [each.name for each in checkpoint.contents.sets] == ["deep.0.net"]
    torch.testing.assert_close(checkpoint.weights(checkpoint.contents.sets[0]), WEIGHTS)


@pytest.mark.parametrize("layout", ["zip", "legacy"])
def test_a_pickled_module_gives_its_weights_and_its_layers_settings(tmp_path, layout):
    module = nn.Sequential(nn.Conv2d(1, 2, 3, stride=2, padding=1), nn.Tanh())
    path = save(module, tmp_path / "w", layout)
    modules = read_checkpoint(path).contents.sets[0].modules
    assert (modules["0"]["stride"], modules["1"]["class"]) == ([2, 2], "Tanh")
    torch.testing.assert_close(first_set(path), dict(module.state_dict()))


@pytest.mark.parametrize("layout", ["zip", "legacy", "pickle"])
def test_a_file_runs_no_code(tmp_path, layout):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    checkpoint = read_checkpoint(save({"trap": Trap(), "model": WEIGHTS}, tmp_path / "w", layout))
    assert checkpoint.contents.sets[0].keys == list(WEIGHTS) and not (tmp_path / "ran").exists()


def test_a_tensor_can_t_reach_past_its_data_or_blow_up(tmp_path):
    class Reaching:
        def __reduce__(self):
            return torch._utils._rebuild_tensor_v2, (torch.zeros(4)._typed_storage(), 0, (50, 50), (50, 1), False, {})

    with pytest.raises(UserError, match="past its data"):
        explained(save({"a.weight": Reaching()}, tmp_path / "w", "zip"))
    with pytest.raises(UserError, match="far more data"):
        read_checkpoint(save({"a.weight": torch.zeros(1, 1).expand(10**5, 10**5)}, tmp_path / "w", "zip"))


@pytest.mark.parametrize("layout", ["zip", "legacy", "safetensors"])
def test_a_truncated_file_is_called_that(tmp_path, layout):
    content = save(WEIGHTS, tmp_path / "w", layout).read_bytes()
    for share in (0.3, 0.7, 0.98):
        (tmp_path / "w").write_bytes(content[: int(share * len(content))])
        with pytest.raises(UserError, match="truncated"):
            explained(tmp_path / "w")


@pytest.mark.parametrize("layout", ["zip", "safetensors"])
def test_mutated_files_give_an_error_or_tensors(tmp_path, layout):
    content, chance, refused = save(WEIGHTS, tmp_path / "w", layout).read_bytes(), random.Random(0), 0
    for _ in range(200):
        mutant = bytearray(content)
        mutant[chance.randrange(len(mutant))] = chance.randrange(256)
        (tmp_path / "w").write_bytes(mutant)
        try:
            assert all(value.dtype == np.float32 for value in explained(tmp_path / "w")[1].values())
        except UserError:
            refused += 1
    assert 0 < refused < 200


def zipped(path, *names):
    with zipfile.ZipFile(path, "w") as archive:
        for name in names:
            archive.writestr(name, b"")


def oversized(path):
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "git lfs pull"),
        (lambda path: path.write_text("\n\n<!DOCTYPE html><html>"), "HTML page"),
        (lambda path: path.write_text(""), "empty"),
        (lambda path: zipped(path, "m/data.pkl", "m/constants.pkl"), "TorchScript.*torch.jit.load"),
        (lambda path: zipped(path, "m/archive_format"), "pt2.*torch.export.load"),
        (lambda path: torch.save({"epoch": 3, "x": torch.ones(3)}, path), "not a classifier"),
        (lambda path: torch.save({"images": torch.ones(3, 3)}, path), "not a classifier"),
        (lambda path: torch.save({"a.weight": torch.full((10, 784), torch.nan)}, path), "NaN"),
        (oversized, "limit is 2 GB"),
    ],
)
def test_each_wrong_file_has_its_own_message(tmp_path, write, message):
    write(tmp_path / "model.pt")
    with pytest.raises(UserError, match=message):
        geoviz.load_model(tmp_path / "model.pt")


def onnx_model(weight, bias, last="Softmax"):
    """A linear classifier on NHWC images, whose batch size is fixed at 1."""
    nodes = [
        helper.make_node("Reshape", ["x", "shape"], ["flat"]),
        helper.make_node("Gemm", ["flat", "w", "b"], ["logits"], transB=1),
        helper.make_node(last, ["logits"], ["y"]),
    ]
    values = [numpy_helper.from_array(v, n) for n, v in (("shape", np.array([1, 784])), ("w", weight), ("b", bias))]
    ends = [
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)]
        for n, s in (("x", [1, 28, 28, 1]), ("y", [1, 10]))
    ]
    return helper.make_model(
        helper.make_graph(nodes, "net", *ends, values), opset_imports=[helper.make_opsetid("", 13)]
    )


def test_onnx_runs_in_batches_with_gradients_and_is_stored(tmp_path, sample):
    x = torch.cat([sample.train.inputs().flatten(1), torch.ones(10_000, 1)], 1)
    fit = 10 * torch.linalg.solve(x.T @ x + torch.eye(785), x.T @ torch.eye(10)[sample.train.labels])
    onnx.save(onnx_model(fit[:-1].T.contiguous().numpy(), fit[-1].numpy()), tmp_path / "m.onnx")
    model, images = geoviz.load_model(tmp_path / "m.onnx"), sample.test.inputs(slice(7)).requires_grad_()
    again = type(model).restored(*model.saved())
    torch.testing.assert_close(again(images), images.flatten(1) @ fit[:-1] + fit[-1], atol=1e-4, rtol=0)
    model(images)[:, 3].sum().backward()
    torch.testing.assert_close(images.grad[0].flatten(), fit[:-1, 3])
    assert not model.backbone.core.fixed_batch


def test_onnx_reads_no_other_file_and_calls_no_strange_operator(tmp_path):
    weight, bias = np.ones((10, 784), np.float32), np.ones(10, np.float32)
    onnx.save(onnx_model(weight, bias), tmp_path / "m.onnx", save_as_external_data=True, location="secret")
    with pytest.raises(UserError, match="another file"):
        read_checkpoint(tmp_path / "m.onnx")
    onnx.save(onnx_model(weight, bias, "Save"), tmp_path / "m.onnx")
    with pytest.raises(UserError, match="uses Save"):
        read_checkpoint(tmp_path / "m.onnx")
