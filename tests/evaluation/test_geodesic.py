import pytest
import torch
from scipy.stats import binomtest

import geoviz
from geoviz.data.dataset import InputSpec, Split
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.geodesic import class_geodesics
from geoviz.transport.embeddings import Pixels
from geoviz.transport.settings import PairingSettings
from tests.helpers import Function, assert_close, half_space


def test_the_soft_label_curve_and_its_floor(oracle):
    given, expected = oracle("soft_label_curve")
    ends = (torch.tensor([[float(given[end])]]) for end in ("x0", "x1"))
    curve = geoviz.performance_geodesic(half_space([given["w"]]), *ends, classes=(0, 1), points=11)
    assert_close(curve.t, given["t_grid"])
    for got, name in ((curve.loss, "cross_entropy"), (curve.floor, "entropy_floor"), (curve.excess, "excess")):
        assert_close(got, expected[name], 1e-5)
    assert curve.total_variation == pytest.approx(expected["tv_cross_entropy"], abs=1e-5)
    assert curve.worst_t in (0.3, 0.7)
    assert curve.accuracy.tolist() == [1] * 5 + [0.5] + [1] * 5


def test_the_ends_are_each_class_s_own_loss(sample):
    model, threes, eights = geoviz.load_model("mnist-erm"), sample.test.of_class(3, 40), sample.test.of_class(8, 40)
    curve = geoviz.performance_geodesic(model.train(), threes, eights, classes=(3, 8))
    assert model.training
    for index, images, label in ((0, threes, 3), (-1, eights, 8)):
        losses = -model(images).log_softmax(1)[:, label].detach()
        assert_close(curve.loss[index], float(losses.mean()), 1e-5)
        assert_close(curve.loss_se[index], float(losses.std()) / 40**0.5, 1e-5)
    assert 0.3 <= curve.worst_t <= 0.7


@pytest.mark.parametrize(
    ("model", "classes", "cause"),
    [
        (half_space([1.0]), (1, 1), "two different"),
        (half_space([1.0]), (0, 2), "has 2 classes"),
        (half_space([1.0, 1.0]), (0, 1), "can't take"),
        (Function(lambda x: x.expand(-1, 2) * torch.nan), (0, 1), "NaN"),
    ],
)
def test_refusals_name_the_cause(model, classes, cause):
    with pytest.raises(UserError, match=cause):
        geoviz.performance_geodesic(model, torch.zeros(3, 1), torch.ones(2, 1), classes)


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (7, 10), (200, 200), (1, 1)])
def test_wilson_s_interval_is_scipy_s(hits, count):
    assert wilson_interval(hits / count, count) == pytest.approx(
        tuple(binomtest(hits, count).proportion_ci(method="wilson"))
    )


@pytest.mark.parametrize("classes", [(0, 1), (1, 0)])
def test_classes_of_unequal_size_are_both_represented_in_full(classes):
    points = torch.rand(108, 2)
    split = Split(points, (torch.arange(108) >= 94).long())
    ((_, path),) = class_geodesics(split, [classes], Pixels(InputSpec.of(points)), 100, PairingSettings())
    for label, ends in zip(classes, (path.start, path.end), strict=True):
        used, uses = ends.unique(dim=0, return_counts=True)
        assert torch.equal(used, split.of_class(label).unique(dim=0)) and uses.max() - uses.min() <= 1
