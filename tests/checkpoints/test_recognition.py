import json
import warnings

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import prune

import geoviz
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.models.classifier import Classifier

pytestmark = pytest.mark.filterwarnings("ignore:.*equally well")
PUBLIC = """akamaster_resnet20.th distiller_resnet20_dense.pth.tar phlippe_resnet.ckpt convex_fashion_mnist.pth
advertorch_lenet5_clean.pt advertorch_lenet5_adv.pt khushbujpatel_lenet5.pt nanasin120_lenet5.pth johnykiyo_cnn.pth
hanssen_examples_net.pt winml_mnist.onnx"""


@pytest.fixture
def impatient(monkeypatch):
    """For a file that must be refused, which otherwise takes every explanation's time."""
    return lambda: monkeypatch.setattr("geoviz.checkpoints.recognition._RACES", ((False, False),))


def assert_same_logits(model, truth, sample):
    images = sample.test.inputs(slice(20))
    torch.testing.assert_close(model(images), truth(images), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", PUBLIC.split())
def test_other_people_s_files(larger_data, name):
    folder = larger_data("checkpoints")
    truth = json.loads((folder / "expected.json").read_text())[name]
    data = geoviz.load_dataset(larger_data(truth["dataset"]))
    if not truth.get("rebuildable", True):
        with pytest.raises(UserError, match="can't be worked out"):
            geoviz.load_model(folder / name, data)
        return
    model = geoviz.load_model(folder / name, data)
    assert accuracy(model, data.test.subset(torch.arange(2000))) == pytest.approx(
        truth["accuracy_first_2000"], abs=0.003
    )
    assert model.card.mean == pytest.approx(truth["mean"], abs=0.01)
    # The ONNX file's app feeds it 0 to 255, but nothing in it says so: it does as well on 0 to 1.
    assert name.endswith("onnx") or model.card.std == pytest.approx(truth["std"], rel=0.02)


def test_the_data_set_is_suggested(larger_data):
    larger_data("fashion-mnist")
    assert geoviz.load_model(larger_data("checkpoints") / "convex_fashion_mnist.pth").card.data == "fashion-mnist"


def test_a_bare_state_dict_is_rebuilt_and_can_be_stored(lenet, sample, tmp_path):
    torch.save({"net": {f"_orig_mod.1.{key}": value for key, value in lenet.state_dict().items()}}, tmp_path / "m")
    model = geoviz.load_model(tmp_path / "m", data="mnist")
    tensors, header = model.saved()
    assert_same_logits(Classifier.restored(tensors, json.loads(json.dumps(header))), lenet, sample)


def test_safetensors_whose_names_sort_out_of_order(lenet, sample, tmp_path):
    names = {"0": "zebra", "3": "apple", "7": "pear", "9": "fig", "11": "cherry"}
    save_file({f"{names[k.split('.')[0]]}.{k.split('.')[1]}": v for k, v in lenet.state_dict().items()}, tmp_path / "m")
    assert_same_logits(geoviz.load_model(tmp_path / "m"), lenet, sample)


def test_of_several_weights_the_better_or_the_named_are_used(lenet, sample, tmp_path, impatient):
    good = lenet.state_dict()
    torch.save({"model": {key: torch.randn_like(value) for key, value in good.items()}, "ema": good}, tmp_path / "m")
    assert_same_logits(geoviz.load_model(tmp_path / "m"), lenet, sample)
    impatient()
    with pytest.raises(UserError, match="can't be worked out"):
        geoviz.load_model(tmp_path / "m", weights="model")


def test_pruned_and_weight_normed_layers(lenet, sample, tmp_path):
    prune.l1_unstructured(lenet[7], "weight", 0.3)
    nn.utils.parametrizations.weight_norm(lenet[9])
    torch.save(lenet.state_dict(), tmp_path / "m")
    assert_same_logits(geoviz.load_model(tmp_path / "m"), lenet, sample)


def test_hints_are_obeyed(lenet, sample, tmp_path):
    torch.save(lenet.state_dict(), tmp_path / "m")
    model = geoviz.load_model(tmp_path / "m", mean=0.01, std=0.9)
    assert_same_logits(model, lambda x: lenet((x - 0.01) / 0.9), sample)
    with pytest.raises(UserError, match="channels: 1"):
        geoviz.load_model(tmp_path / "m", mean=(0.5, 0.5, 0.5))
    assert geoviz.load_model(tmp_path / "m", mean=9.0, trust=True, choices={"activation": "relu"}).card.mean == (9.0,)
    with pytest.raises(UserError, match=r"Choose from: .*Tanh"):
        geoviz.load_model(tmp_path / "m", choices={"activation": "tan"})


def test_a_tie_gives_the_likelier_with_a_warning(sample, tmp_path):
    """Rows that sum to 0 ignore any shift. These logits are as much too small on 0 to 1 as too large on -1 to 1."""
    x, weight = sample.train.inputs().flatten(1), torch.zeros(10, 784, requires_grad=True)
    optimizer = torch.optim.Adam([weight], 0.01)
    for _ in range(150):
        optimizer.zero_grad()
        nn.functional.cross_entropy(x @ (weight - weight.mean(1, keepdim=True)).T, sample.train.labels).backward()
        optimizer.step()
    weight = (weight - weight.mean(1, keepdim=True)).detach()
    best = min(
        torch.linspace(0.5, 4, 36), key=lambda t: nn.functional.cross_entropy(t * x @ weight.T, sample.train.labels)
    )
    torch.save({"fc.weight": 0.75 * best * weight}, tmp_path / "m")
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = geoviz.load_model(tmp_path / "m")
    assert model.card.std == (1.0,) and any("equally well" in str(each.message) for each in caught)


@pytest.mark.parametrize(
    "build", [lambda: nn.Sequential(nn.Linear(784, 9), nn.Linear(9, 10)), lambda: nn.LSTM(5, 7).eval()]
)
def test_nothing_is_guessed(tmp_path, build):
    torch.save(build().state_dict(), tmp_path / "m")
    with pytest.raises(UserError, match=r"can't be worked out.*onnx.export|not a classifier"):
        geoviz.load_model(tmp_path / "m")
