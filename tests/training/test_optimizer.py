import pytest
from torch import nn

from geoviz.training.config import TrainConfig
from geoviz.training.optimizer import build_optimizer, set_learning_rate


def network_of_sizes(matrices, vector):
    network = nn.Sequential(*(nn.Linear(3, 3, bias=False) for _ in matrices), nn.LayerNorm(3, bias=False))
    for layer, size in zip(network, [*matrices, vector], strict=True):
        nn.init.constant_(layer.weight, size)
    return network


def first_steps(network, optimizer_name):
    """Adam's first step is the learning rate, whatever the gradient."""
    optimizer = build_optimizer(network, TrainConfig(optimizer=optimizer_name, weight_decay=0))
    set_learning_rate(optimizer, 0.01)
    before = [weights.detach().clone() for weights in network.parameters()]
    sum(weights.sum() for weights in network.parameters()).backward()
    optimizer.step()
    return [float((old - new.detach()).mean()) for old, new in zip(before, network.parameters(), strict=True)]


@pytest.mark.parametrize(
    "matrices, vector, steps",
    [
        ([0.01, 0.1, -0.4], 0.9, [0.01, 0.01, 0.04, 0.08]),
        ([0.01, 0.01, 0.01], 1, [0.01, 0.01, 0.01, 0.16]),
        ([0.1, 0.1, 0.1], 0, [0.01] * 4),
        ([0, 0, 0.1], 1, [0.01] * 4),
    ],
)
def test_scaled_adamw_moves_larger_weights_further_up_to_a_limit(matrices, vector, steps):
    assert first_steps(network_of_sizes(matrices, vector), "scaled-adamw") == pytest.approx(steps, rel=1e-3)


def test_plain_adamw_moves_all_alike():
    assert first_steps(network_of_sizes([0.01, 0.1, 0.4], 0.9), "adamw") == pytest.approx([0.01] * 4, rel=1e-3)
