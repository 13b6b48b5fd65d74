"""Models that weren't trained here."""

import pytest
import torch
import torchvision
from safetensors.torch import save_file

import geoviz
from geoviz.graph.host_traffic import HostTraffic
from geoviz.models.blueprint import Layer, Rebuilt
from geoviz.models.onnx_runner.program import Program
from tests.checkpoints.test_onnx_operators import GRAPHS
from tests.library_models import save_photographs, save_timm, save_transformers


def assert_same_as_on_the_cpu_with_no_traffic(model, shape, device):
    inputs = torch.rand(shape)
    expected = model(inputs)
    model, inputs = model.to(device), inputs.to(device)
    model(inputs)
    with HostTraffic() as traffic:
        output = model(inputs)
    torch.testing.assert_close(output.cpu(), expected, atol=1e-2, rtol=1e-2)
    assert not traffic.syncs and not traffic.uploads


@pytest.mark.parametrize("graph", GRAPHS, ids=lambda graph: graph.graph.node[0].op_type)
def test_an_onnx_graph_uploads_its_constants_once(graph, device):
    shape = [side.dim_value for side in graph.graph.input[0].type.tensor_type.shape.dim]
    assert_same_as_on_the_cpu_with_no_traffic(Program(graph), shape, device)


def test_a_rebuilt_network_uploads_its_mean_and_std_once(device):
    layers = (Layer("normalize", ((0.4, 0.5, 0.6), (0.2, 0.3, 0.4))), Layer("flatten"), Layer("linear", name="fc"))
    model = Rebuilt(layers, {"fc.weight": torch.randn(3, 192)}, None)
    assert_same_as_on_the_cpu_with_no_traffic(model, (2, 3, 8, 8), device)


@pytest.mark.parametrize("save", [save_timm, save_transformers])
def test_a_hub_model_is_measured_on_photographs_as_on_the_cpu(save, tmp_path, command):
    subject = f"'{save(tmp_path / 'model')}' --data '{save_photographs(tmp_path / 'photos')}'"
    on_gpu, on_cpu = (command(f"attack {subject} --steps 2 --eps 0.05 {flag}") for flag in ("", "--device cpu"))
    assert (on_gpu["clean_accuracy"], on_gpu["robust_accuracy"]) == (
        on_cpu["clean_accuracy"],
        on_cpu["robust_accuracy"],
    )
    assert command(f"certify {subject} --n 30 --n0 4 --limit 3")["engine"] != "row_by_row"


def test_photographs_are_trained_on_and_paired_by_a_resnet(tmp_path):
    save_file(torchvision.models.resnet18().state_dict(), tmp_path / "model.safetensors")
    photos = str(save_photographs(tmp_path / "photos", 18))
    pairing = {"embedding": "resnet", "resnet_weights": str(tmp_path)}
    run = geoviz.train(data=photos, arch="convnet", method="geodesic", epochs=1, **pairing)
    assert run.status.state == "finished" and run.history.embedding == "resnet"
