import numpy as np
import pytest
import torch

import geoviz
from geoviz.memory import BatchLimit
from geoviz.models.calling import logits_of


@pytest.fixture
def digits(sample):
    few = sample.test.limited(40)
    return few.inputs(), few.labels


@pytest.fixture
def little_memory(monkeypatch):
    """Call it, and a dense layer can no longer take more than 16 rows. It gives the sizes that were refused."""
    refused = []
    linear = torch.nn.functional.linear

    def limited(inputs, *args):
        if len(inputs) > 16:
            refused.append(len(inputs))
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return linear(inputs, *args)

    def begin():
        monkeypatch.setattr("torch.nn.functional.linear", limited)
        return refused

    return begin


def test_logits_are_the_same_in_little_memory(lenet, digits, little_memory):
    expected = lenet(digits[0])
    refused = little_memory()
    torch.testing.assert_close(logits_of(lenet, digits[0]), expected)
    assert refused == [40, 20]


def test_an_attack_is_the_same_in_little_memory(lenet, digits, little_memory):
    expected = geoviz.attack(lenet, *digits, eps=1.5, steps=5, restarts=1)
    refused = little_memory()
    result = geoviz.attack(lenet, *digits, eps=1.5, steps=5, restarts=1)
    assert refused and torch.equal(result.hits, expected.hits)
    assert (result.adversarial - expected.adversarial).abs().mean() < 1e-3


def test_a_certificate_is_the_same_in_little_memory(lenet, digits, little_memory, monkeypatch):
    expected = geoviz.certify(lenet, *digits, 0.5, n=200).tally
    choose = geoviz.smoothing.certification.Certification._choose
    refused = []

    def once_set_up(*args):
        refused.append(little_memory())
        choose(*args)

    monkeypatch.setattr("geoviz.smoothing.certification.Certification._choose", once_set_up)
    tally = geoviz.certify(lenet, *digits, 0.5, n=200).tally
    assert refused[0] and np.array_equal(tally.votes, expected.votes)


@pytest.mark.parametrize(("error", "attempts"), [(MemoryError(), 4), (RuntimeError("wrong shape"), 1)])
def test_what_halving_cannot_mend_is_raised(error, attempts):
    sizes = []
    limit = BatchLimit(7)

    def work():
        sizes.append(limit.rows)
        raise error

    with pytest.raises(type(error)):
        limit.run(work)
    assert sizes == [7, 4, 2, 1][:attempts]
