import copy

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import geoviz
from geoviz.errors import UserError
from geoviz.library.in_memory import subject_of
from tests.helpers import Function, half_space


def test_a_module_in_training_is_inspected_and_left_as_it_was(store, lenet, sample):
    model = nn.Sequential(lenet, nn.BatchNorm1d(10), nn.Dropout()).train()
    lenet.eval()
    before = copy.deepcopy(model.state_dict())
    test = sample.test.limited(6)
    result = geoviz.inspect(model, DataLoader(TensorDataset(test.inputs(), test.labels), 4), name="<b>mine</b>")
    assert model.training and model[1].training and not lenet.training
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert all(parameter.grad is None for parameter in model.parameters()) and not list(store.root.glob("*/*"))
    confidence, answers = model.eval()(test.inputs()).softmax(dim=1).max(dim=1)
    assert [row["answer"] for row in result.per_image] == [str(answer) for answer in answers.tolist()]
    assert [row["confidence"] for row in result.per_image] == pytest.approx(confidence.tolist(), abs=1e-4)
    assert result.clean_accuracy == result.summary()["clean_accuracy"] == int((answers == test.labels).sum()) / 6
    shown = result._repr_html_()
    assert "&lt;b&gt;mine" in shown and "<b>mine" not in shown and "<script" not in shown and "Plotly.newPlot" in shown


def test_the_rows_have_a_half_space_s_true_distances_and_a_softmax_s_own_confidence():
    inputs = torch.randn(12, 2)
    model = Function(lambda x, plane: plane(x).softmax(dim=1), half_space([0.6, 0.8]))
    distances = inputs @ torch.tensor([0.6, 0.8])
    rows = geoviz.inspect(model, (inputs, (distances > 0).tolist())).per_image
    for row, distance in zip(rows, distances.abs().tolist(), strict=True):
        assert row["confidence"] == pytest.approx(torch.tensor(distance).sigmoid().item(), abs=1e-4)
        assert distance - 1e-4 <= row["smallest_attack_l2"] <= 1.05 * distance + 0.01
        assert row["certified_radius"] <= distance and row["first_damage"] is None


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_way_to_give_the_data_gives_the_same_examples(lenet, sample):
    loaded = geoviz.load_dataset("mnist-sample")
    images, labels = sample.test.inputs(), sample.test.labels
    ways = ["mnist-sample", loaded, loaded.test, (images.numpy(), labels.numpy()), TensorDataset(images, labels)]
    for model in (lenet, "mnist-erm"):
        for way in ways:
            test = subject_of(model, way).data.test
            assert torch.equal(test.inputs(), images) and torch.equal(test.labels, labels)


def test_a_declared_mean_and_std_are_applied(lenet, sample):
    images = sample.test.inputs(slice(3))
    wrapped = subject_of(lenet, (images, [7, 2, 1]), mean=0.1, std=0.3).model
    torch.testing.assert_close(wrapped(images), lenet((images - 0.1) / 0.3))


@pytest.mark.parametrize(
    ("data", "settings", "remedy"),
    [
        (None, {}, "Pass some data"),
        ({"x": 1}, {}, "can't be dict"),
        ((torch.randn(4, 1, 28, 28), [0] * 4), {}, "raw pixels"),
        ((torch.rand(4, 1, 28, 28), [0] * 3), {}, "4 whole-number labels"),
        ((torch.rand(4, 1, 28, 28), [10] * 4), {}, "from 0 to 9"),
        ((torch.rand(4, 3, 28, 28), [0] * 4), {}, "can't take"),
        ("mnist-sample", {"limt": 3}, "Unknown setting 'limt'"),
    ],
)
def test_a_mistake_names_its_remedy(lenet, data, settings, remedy):
    with pytest.raises(UserError, match=remedy):
        geoviz.inspect(lenet, data, **settings)
