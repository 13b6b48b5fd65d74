"""A model with randomness of its own gets independent draws for each row, or no certificate."""

import itertools
import os
import random
from secrets import randbelow

import numpy as np
import pytest
import torch
from scipy.stats import binom
from torch import nn
from torchvision.transforms import v2

import geoviz
from geoviz.errors import UserError
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.settings import CertifySettings
from geoviz.smoothing.tally import Tally
from geoviz.steps import finish
from tests.helpers import Function, half_space

pytestmark = pytest.mark.filterwarnings("ignore:.*one input at a time")
FAR = torch.tensor([[50.0]])  # No noise carries it across the boundary.
GLOBAL_GENERATOR = np.random.default_rng(5)


class Negating(nn.Module):
    """Draws once for its whole batch, and with this chance gives the other class."""

    def __init__(self, uniform, chance):
        super().__init__()
        self.uniform, self.chance, self.inner = uniform, chance, half_space([1.0])

    def forward(self, x):
        return self.inner(-x if self.uniform() < self.chance else x)


def own_torch_generator():
    generator = torch.Generator().manual_seed(0)
    return lambda: torch.rand((), generator=generator)


SEEDABLE = {
    "torch": lambda: lambda: torch.rand(()),
    "python": lambda: random.random,
    "numpy": lambda: np.random.rand,
    "own torch": own_torch_generator,
    "own python": lambda: random.Random(0).random,
    "own numpy": lambda: np.random.default_rng(0).random,
    "own legacy numpy": lambda: np.random.RandomState(0).rand,
    "a global of its module": lambda: lambda: GLOBAL_GENERATOR.random(),
}
UNSEEDABLE = {
    "the system's": lambda: lambda: int.from_bytes(os.urandom(4)) / 2**32,
    "under another name": lambda: lambda: randbelow(1000) / 1000,
    "a new generator each time": lambda: lambda: np.random.default_rng().random(),
}


def assert_binomial(count, draws, chance):
    assert binom.ppf(1e-7, draws, chance) <= count <= binom.isf(1e-7, draws, chance)


def test_a_flip_for_the_whole_batch_gets_no_radius():
    def left_minus_right(x):
        gap = (x[..., :2] - x[..., 2:]).sum((1, 2, 3))
        return torch.stack([gap, -gap], 1)

    model, image = nn.Sequential(v2.RandomHorizontalFlip(), Function(left_minus_right)), torch.zeros(1, 1, 4, 4)
    image[..., :2] = 1
    for seed in range(6):
        with pytest.warns(UserWarning, match="draws random numbers"):
            result = geoviz.certify(model, image, [0], 0.5, n=200, n0=10, seed=seed)
        assert result.predictions.tolist() == [-1] and result.summary()["engine"] == "row_by_row"
        assert geoviz.predict(model, image, 0.5, n=100, seed=seed).tolist() == [-1]


@pytest.mark.parametrize("source", [*SEEDABLE, *UNSEEDABLE])
def test_a_rare_draw_from_any_source_gets_its_true_share(source):
    model = Negating((SEEDABLE | UNSEEDABLE)[source](), chance=0.02)
    result = geoviz.certify(model, FAR, [1], 1.0, n=1000, n0=10)
    assert result.tally.engine == "row_by_row"
    assert_binomial(1000 - result.tally.votes[0], 1000, 0.02)


def test_random_apply_with_a_small_chance():
    model = nn.Sequential(v2.RandomApply([Function(torch.neg)], p=0.02), half_space([1.0]))
    assert_binomial(1000 - geoviz.certify(model, FAR, [1], 1.0, n=1000).tally.votes[0], 1000, 0.02)


@pytest.mark.parametrize(
    "is_odd",
    [
        lambda x: (x > 500).any(),
        lambda x: x.numpy().max() > 500,
        lambda x: max(x.flatten().tolist()) > 500,
        lambda x: len(x[x > 500]),
    ],
)
def test_a_draw_on_only_one_of_the_images(is_odd):
    model = Function(lambda x, inner: inner(-x if is_odd(x) and random.random() < 0.5 else x), half_space([1.0]))
    points = FAR.repeat(9, 1)
    points[1] = 1000
    result = geoviz.certify(model, points, torch.ones(9), 1.0, n=100, n0=5)
    assert result.predictions.tolist() == [1, -1, 1, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("source", SEEDABLE)
def test_the_seed_decides_the_votes_and_no_generator_moves(source):
    uniform, settings = SEEDABLE[source](), CertifySettings(sigma=1, n=150, n0=10, live=True)
    model, points = Negating(uniform, chance=0.2), FAR.repeat(3, 1)
    torch_state, python_state, numpy_state = torch.get_rng_state(), random.getstate(), np.random.get_state()
    whole = finish(Certification(model, points, torch.ones(3), settings).steps())
    assert torch.equal(torch_state, torch.get_rng_state()) and python_state == random.getstate()
    np.testing.assert_equal(np.random.get_state(), numpy_state)
    if source.startswith("own"):
        assert uniform() == SEEDABLE[source]()()

    uniform()
    first = Certification(model, points, torch.ones(3), settings, batch_size=7)
    list(itertools.islice(first.steps(), 2))
    second = Certification(model, points, torch.ones(3), settings, tally=Tally.from_json(first.tally.to_json()))
    assert second.tally.draws.any()
    assert finish(second.steps()).tally.votes.tolist() == whole.tally.votes.tolist()
    other_seed = geoviz.certify(model, points, torch.ones(3), 1.0, n=150, n0=10, live=True, seed=1)
    assert other_seed.tally.votes.tolist() != whole.tally.votes.tolist()


def test_two_generators_of_one_model_stay_independent():
    one, other = random.Random(1), random.Random(2)
    model = Negating(lambda: max(one.random(), other.random()), chance=0.5)
    assert_binomial(1000 - geoviz.certify(model, FAR, [1], 1.0, n=1000).tally.votes[0], 1000, 0.25)


def test_votes_that_were_cast_in_batches_are_not_resumed():
    settings = CertifySettings(sigma=1, n=200)
    stored = geoviz.certify(half_space([1.0]), FAR, [1], 1.0, n=200).tally
    stored.engine = None
    resumed = Certification(Negating(random.random, 0.5), FAR, torch.ones(1), settings, tally=stored)
    assert finish(resumed.steps()).predictions.tolist() == [-1]


class Counting(nn.Module):
    def __init__(self, is_wrong):
        super().__init__()
        self.is_wrong, self.calls, self.inner = is_wrong, 0, half_space([1.0])

    def forward(self, x):
        self.calls += 1
        return self.inner(-x if self.is_wrong(self.calls) else x)


class Remembering(nn.Module):
    def __init__(self, weight):
        super().__init__()
        self.weight, self.last, self.inner = weight, torch.zeros(()), half_space([1.0])

    def forward(self, x):
        before, self.last = self.last, x.mean()
        return self.inner(x + self.weight * before) if self.weight else self.inner(x)


@pytest.mark.parametrize(
    "model", [Counting(lambda calls: calls % 2), Counting(lambda calls: calls > 150), Remembering(1)]
)
def test_a_model_whose_output_depends_on_earlier_calls_is_refused(model):
    with pytest.raises(UserError, match="earlier calls"):
        geoviz.certify(model, FAR, [1], 1.0, n=300)


@pytest.mark.parametrize(("model", "engine"), [(Counting(lambda calls: False), "row_by_row"), (Remembering(0), "fast")])
def test_harmless_state_changes_no_vote(model, engine):
    point = torch.tensor([[0.5]])
    result, truth = (geoviz.certify(each, point, [1], 1.0, n=300) for each in (model, half_space([1.0])))
    assert result.tally.engine == engine and result.tally.votes == truth.tally.votes


def test_a_branch_on_the_whole_batch_is_taken_row_by_row():
    """In a batch some value nearly always passes 3, and then every vote would go to class 1."""
    model = Function(lambda x, inner: inner(x.abs() if x.max() > 3 else x), half_space([1.0]))
    assert geoviz.certify(model, torch.zeros(1, 1), [1], 2.0, n=1000).predictions.tolist() == [-1]


def test_layers_that_draw_only_in_training_keep_their_batches():
    layers = (nn.Linear(4, 8), nn.RReLU(), nn.Dropout(), nn.Unflatten(1, (2, 4)))
    attention = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    model = nn.Sequential(*layers, attention, nn.Flatten(), nn.Linear(8, 2))
    assert geoviz.certify(model, torch.randn(2, 4), [0, 1], 1.0, n=50).tally.engine != "row_by_row"
