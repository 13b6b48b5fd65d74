"""ONNX files as exporters write them."""

import copy
import os
import zipfile

import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torchvision.models import VisionTransformer

import geoviz
from geoviz.checkpoints.contents import EXPORT_TO_ONNX
from geoviz.checkpoints.reader.__main__ import explained
from geoviz.checkpoints.reading import external_weights
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.graph.counting import count_multiplications
from geoviz.graph.ops import Conv, Dense
from geoviz.graph.recording import record
from geoviz.models.library_networks import CoreSpec, OnnxNetwork, build_core
from tests.checkpoints.test_onnx_operators import floats, graph_of, ints, one
from tests.graph.test_graph import unsettled

pytestmark = pytest.mark.filterwarnings("ignore")


def network_in(path):
    contents, tensors = explained(path)
    return OnnxNetwork(torch.from_numpy(tensors["onnx"]), contents.onnx.fixed_batch)


def vit():
    model = VisionTransformer(8, 4, num_layers=1, num_heads=2, hidden_dim=8, mlp_dim=8, num_classes=5)
    nn.init.normal_(model.heads.head.weight)
    return model


def upsampling():
    return nn.Sequential(
        nn.Upsample(scale_factor=2),
        nn.Conv2d(3, 4, 3, padding=1, padding_mode="reflect"),
        nn.Upsample((9, 9), mode="bilinear"),
        nn.GroupNorm(2, 4),
        nn.Flatten(),
        nn.Linear(324, 5),
    )


def cnn():
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 5)
    return unsettled(nn.Sequential(*layers))


def assert_same_function(network, model):
    for count in (1, 2, 11):
        x = torch.rand(count, 3, 8, 8, requires_grad=True)
        ours, theirs = network(x), model(x)
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
        gradients = (torch.autograd.grad(logits[:, 0].sum(), x) for logits in (ours, theirs))
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("build", "batch"), [(vit, 3), (vit, 1), (upsampling, 3)])
def test_the_export_line_that_we_print_works(tmp_path, monkeypatch, build, batch):
    monkeypatch.chdir(tmp_path)
    model = build()
    exec(EXPORT_TO_ONNX, {"torch": torch, "model": model, "example_batch": torch.rand(batch, 3, 8, 8)})
    assert_same_function(network_in(tmp_path / "model.onnx"), model)
    assert "onnxscript" in EXPORT_TO_ONNX


@pytest.mark.parametrize("build", [vit, upsampling, cnn])
@pytest.mark.parametrize("dynamic_axes", [None, {"x": {0: "batch"}}])
def test_torch_s_older_exporter_is_read(tmp_path, build, dynamic_axes):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this torch has only the newer exporter")
    model = build().eval()
    options = {"dynamo": False, "input_names": ["x"], "dynamic_axes": dynamic_axes}
    torch.onnx.export(model, (torch.rand(2, 3, 8, 8),), tmp_path / "m.onnx", **options)
    assert_same_function(network_in(tmp_path / "m.onnx"), model)


def test_the_default_export_is_read_and_the_fast_engine_can_record_it(tmp_path):
    model = cnn()
    torch.onnx.export(model, (torch.rand(1, 3, 8, 8),), tmp_path / "m.onnx")
    assert external_weights(tmp_path / "m.onnx").stat().st_size > 0
    network = network_in(tmp_path / "m.onnx")
    assert_same_function(copy.deepcopy(network), model)
    graph = record(network, torch.rand(2, 3, 8, 8)).graph
    assert {Conv, Dense} <= {type(node.op) for node in graph.nodes}


@pytest.mark.parametrize("count", [1, 3, 20])
def test_a_graph_tied_to_its_batch_size_takes_any_and_its_work_is_counted(count):
    nodes = [
        onnx.helper.make_node("Reshape", ["x", "shape"], ["r"]),
        onnx.helper.make_node("MatMul", ["r", "w"], ["y"]),
    ]
    model = graph_of(nodes, {"shape": ints(2, 4), "w": floats(4, 5)}, shape=(2, 4))
    network = OnnxNetwork(torch.frombuffer(bytearray(model.SerializeToString()), dtype=torch.uint8), fixed_batch=2)
    x = torch.rand(count, 4)
    with torch.inference_mode():
        torch.testing.assert_close(network(x), x @ torch.tensor(floats(4, 5)))
    recording = record(network, torch.rand(2, 4))
    assert recording.graph is None and count_multiplications(network, torch.rand(2, 4)) == 20


@pytest.fixture
def split_model(tmp_path):
    model = one("MatMul", floats(30, 20), shape=(1, 30))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.onnx.data")
    return tmp_path / "m.onnx"


def test_external_weights_are_read_from_a_zip(split_model, tmp_path):
    with zipfile.ZipFile(tmp_path / "both.zip", "w") as archive:
        archive.write(split_model, "export/m.onnx")
        archive.write(external_weights(split_model), "export/m.onnx.data")
        archive.writestr("__MACOSX/export/._m.onnx", b"")
    torch.testing.assert_close(network_in(tmp_path / "both.zip")(torch.eye(30)), torch.tensor(floats(30, 20)))


@pytest.mark.parametrize("link", [os.symlink, os.link, lambda source, name: None])
def test_external_weights_must_be_a_regular_file(split_model, tmp_path, link):
    link(external_weights(split_model).rename(tmp_path / "elsewhere"), tmp_path / "m.onnx.data")
    assert external_weights(split_model) is None
    with pytest.raises(UserError, match=r"m\.onnx\.data, which must lie beside it"):
        explained(split_model)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [("offset", "4", "truncated"), ("offset", "-4", "truncated"), ("location", "sub/m.onnx.data", "another file")],
)
def test_external_weights_must_lie_in_the_sibling(split_model, key, value, message):
    model = onnx.load(split_model, load_external_data=False)
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == key).value = value
    split_model.write_bytes(model.SerializeToString())
    with pytest.raises(UserError, match=message):
        explained(split_model)


@pytest.mark.parametrize("options", [None, {"one_at_a_time": True}])
def test_a_graph_stored_by_version_0_1_opens(options):
    model = one("MatMul", floats(4, 4), "x", shape=(1, 4, 3))
    graph = torch.frombuffer(bytearray(model.SerializeToString()), dtype=torch.uint8)
    x = torch.rand(5, 4, 3)
    got = build_core(CoreSpec(library="onnx", options=options), {"onnx": graph})(x)
    torch.testing.assert_close(got, (torch.tensor(floats(4, 4)) @ x).flatten(1))


@pytest.mark.parametrize("shape", [(1, 784, 1), (1, 1, 1, 784), ("batch", 28, 28), ("batch", 1, "height", "width")])
def test_images_are_given_the_input_s_shape(tmp_path, sample, shape):
    pixels = sample.train.inputs().flatten(1)
    weight = 10 * torch.linalg.solve(
        pixels.T @ pixels + torch.eye(784), pixels.T @ F.one_hot(sample.train.labels).float()
    )
    model = one("MatMul", weight.numpy(), shape=shape)
    model.graph.node[0].input[0] = "flat"
    model.graph.node.insert(0, onnx.helper.make_node("Flatten", ["x"], ["flat"]))
    onnx.save(model, tmp_path / "m.onnx")
    images = sample.test.inputs(slice(5))
    loaded = geoviz.load_model(tmp_path / "m.onnx", data=sample, mean=(0,), std=(1,))
    torch.testing.assert_close(loaded(images), images.flatten(1) @ weight, atol=1e-4, rtol=0)


def test_a_vnncomp_network_has_its_published_accuracy(larger_data):
    data = load_dataset(larger_data("mnist"))
    model = geoviz.load_model(larger_data("vnncomp") / "mnist-net_256x2.onnx", data=data)
    assert (model(data.test.inputs()).argmax(1) == data.test.labels).sum() == 9808
