import itertools
import json
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn.utils import prune

import geoviz
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.models.classifier import Classifier
from tests.cli.test_cli import answer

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


def test_the_search_s_budget_is_work_and_not_time(lenet, sample, tmp_path, monkeypatch):
    """These classes are in another order, which is the last thing that is tried."""
    weights = lenet.state_dict()
    torch.save(weights | {key: weights[key].roll(1, 0) for key in ("11.weight", "11.bias")}, tmp_path / "m")
    hours = itertools.count(step=3600)
    monkeypatch.setattr("time.monotonic", lambda: next(hours))
    monkeypatch.setattr("geoviz.checkpoints.reading._SECONDS", None)
    assert_same_logits(geoviz.load_model(tmp_path / "m"), lambda x: lenet(x).roll(1, 1), sample)
    monkeypatch.setattr("geoviz.checkpoints.recognition._WORK_BUDGET", 1)
    with pytest.raises(UserError, match="can't be worked out"):
        geoviz.load_model(tmp_path / "m")


def test_a_std_alone_leaves_the_mean_open(sample, tmp_path):
    model = trained_on_digits(
        nn.Sequential(nn.Flatten(), nn.Linear(784, 40), nn.ReLU(), nn.Linear(40, 10)), sample, 0.5
    )
    torch.save(model.state_dict(), tmp_path / "m")
    assert geoviz.load_model(tmp_path / "m", std=0.5).card.mean == (0.5,)


@pytest.mark.parametrize("pool", [nn.MaxPool2d, nn.AvgPool2d])
def test_an_input_that_is_pooled_before_the_first_layer(sample, tmp_path, pool):
    layers = [pool(2), nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(392, 10)]
    model = trained_on_digits(nn.Sequential(*layers), sample)
    torch.save(model.state_dict(), tmp_path / "m")
    assert_same_logits(geoviz.load_model(tmp_path / "m", sample, mean=0, std=1), model, sample)


def test_a_tie_shows_both_readings_and_the_authors_wins(larger_data):
    line = f"attack {larger_data('vnncomp') / 'cifar_base_kw.onnx'} --data cifar10 --attack fgsm --limit 200"
    found = answer(line)
    card = geoviz.load_model(found["model"]).card
    assert card.mean == (0.485, 0.456, 0.406) and card.std == pytest.approx([0.225] * 3, abs=0.005)
    assert found["guessed"] == ["normalization", "class_names"]
    other = found["other_reading"]
    declared = answer(f"{line} {other['flags']}")
    assert other["robust_accuracy"] == declared["robust_accuracy"]


def test_one_logit_on_few_images_of_two_classes(sample, tmp_path):
    """So few images may not tell two normalisations apart. The result then gives both figures."""

    def threes_and_eights(split):
        return split.subset(((split.labels == 3) | (split.labels == 8)).nonzero().flatten())

    layers = [nn.Conv2d(1, 6, 5, 2), nn.ReLU(), nn.Conv2d(6, 12, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(300, 1)]
    two = replace(sample, train=threes_and_eights(sample.train))
    model = trained_on_digits(nn.Sequential(*layers), two)
    torch.save(model.state_dict(), tmp_path / "m")
    test = threes_and_eights(sample.test.limited(600))
    np.savez(tmp_path / "d.npz", x=test.stored, y=test.labels)
    found = answer(f"attack {tmp_path / 'm'} --data {tmp_path / 'd.npz'} --eps 0")
    truth = int(((model(test.inputs())[:, 0] > 0) == (test.labels == 8)).sum()) / len(test)
    notes = " ".join(found["notes"])
    assert "was guessed from" in notes and (found["clean_accuracy"] == truth or f"and {truth:.1%} right on" in notes)
    declared = answer(f"attack {tmp_path / 'm'} --data {tmp_path / 'd.npz'} --mean 0 --std 1 --eps 0")
    assert declared["clean_accuracy"] == truth


def trained_on_digits(model, data, mean=0.0):
    """With a mean, the std is the same number. One output is for telling 8 from the rest."""
    optimizer = torch.optim.Adam(model.parameters(), 4e-3)
    for rows in torch.randint(len(data.train), (400, 64)):
        logits, labels = model((data.train.inputs(rows) - mean) / (mean or 1)), data.train.labels[rows]
        if logits.shape[1] == 1:
            logits, labels = nn.functional.pad(logits, (1, 0)), labels // 8
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()
    return model
