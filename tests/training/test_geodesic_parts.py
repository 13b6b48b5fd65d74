import pytest
import torch
from torch import nn
from torch.nn import functional as F

import geoviz
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import t_grid, total_variation
from geoviz.training.regularizer import variation
from tests.helpers import Function, assert_close, half_space, tensor

LINE = torch.tensor([[-1.0], [-1.0], [1.0], [1.0]]), torch.tensor([0, 0, 1, 1])


def test_total_variation_and_its_gradient_in_the_linear_case(oracle):
    given, expected = oracle("regulariser_linear")
    theta, t = tensor(given["theta"]).requires_grad_(), tensor(given["t_grid"])
    frames = tensor(given["x0"]).lerp(tensor(given["x1"]), t[:, None, None])
    total = total_variation((-(2 * t - 1)[:, None] * (frames @ theta)).mean(1))
    total.backward()
    assert total.item() == expected["total_variation"]
    assert_close(theta.grad, expected["gradient"])


@pytest.mark.parametrize(("form", "name"), [("loss", "tv_cross_entropy"), ("excess", "tv_excess")])
def test_the_regulariser_is_the_weighted_variation_on_average(oracle, form, name):
    given, expected = oracle("soft_label_curve")
    regularizer = geoviz.GeodesicRegularizer(
        geoviz.GeodesicAugmenter(*LINE), reg_weight=0.5, reg_every=3, reg_form=form
    )
    mean = sum(regularizer(half_space([given["w"]])).item() for _ in range(6)) / 6
    assert mean == pytest.approx(0.5 * expected[name], abs=1e-5)


def test_the_regulariser_s_gradient_matches_finite_differences():
    frames = (2 * t_grid(11) - 1).view(11, 1, 1)

    def of_weight(w):
        return variation(Function(lambda x: torch.cat([0 * x, w * x], 1)), frames, 0, 1, False)

    assert torch.autograd.gradcheck(of_weight, tensor(6.0).requires_grad_())


def test_each_class_pair_goes_to_its_own_worst_t():
    def bumps(x):
        """Sure of the right class on the whole line, but for a bump near each end."""
        return torch.cat([0 * x, 9 * x.sign() + 20 * ((x + 0.6).abs() < 0.05) - 20 * ((x - 0.2).abs() < 0.05)], 1)

    inputs, targets = geoviz.GeodesicAugmenter(*LINE, t_max=0.4)(Function(bumps), 4)
    assert_close(inputs[targets == 0], [[-0.6]] * 2, 1e-6)
    assert_close(inputs[targets == 1], [[0.2]] * 2, 1e-6)


def test_labels_match_positions():
    inputs, mixed = geoviz.GeodesicAugmenter(*LINE, fixed_t=0.25, labels="mixed")(half_space([1.0]), 10)
    assert len(inputs) == 10 and set(inputs.flatten().tolist()) == {-0.5, 0.5}
    assert torch.equal(mixed[:, 1], (inputs[:, 0] + 1) / 2)
    inputs, nearest = geoviz.GeodesicAugmenter(*LINE, fixed_t=0.75)(half_space([1.0]), 4)
    assert torch.equal(nearest, (inputs[:, 0] > 0).long())


def test_the_barycentric_map_heads_for_the_partners_average():
    x, y = torch.tensor([[0.0], [4.0], [8.0]]), torch.tensor([0, 1, 1])
    augmenter = geoviz.GeodesicAugmenter(
        x.repeat(2, 1),
        y.repeat(2),
        fixed_t=1.0,
        coupling="entropic",
        sinkhorn_eps=10,
        barycentric_map=True,
        transport_batch=4,
    )
    inputs, targets = augmenter(half_space([1.0]), 6)
    assert inputs[targets == 0].eq(0).all() and inputs[targets == 1].std() < 1e-4


def test_both_drop_into_a_user_s_own_loop(sample):
    images, labels = sample.train.inputs(slice(1500)), sample.train.labels[:1500]
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 32), nn.ReLU(), nn.Linear(32, 10))
    optimizer = torch.optim.Adam(model.parameters(), 0.005)
    augment = geoviz.GeodesicAugmenter(images, labels)
    regularize = geoviz.GeodesicRegularizer(augment)
    for rows in torch.randperm(4500).remainder(1500).split(50):
        x_t, y_t = augment(model, len(rows))
        loss = F.cross_entropy(model(torch.cat([images[rows], x_t])), torch.cat([labels[rows], y_t])) + regularize(
            model
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert model.training and (model(sample.test.inputs()).argmax(1) == sample.test.labels).float().mean() > 0.75


def test_one_class_is_refused():
    with pytest.raises(UserError, match="from 2"):
        geoviz.GeodesicAugmenter(torch.rand(4, 2), torch.zeros(4))
