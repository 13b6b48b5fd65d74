"""Without labels, the model's own clean answers are the reference."""

from dataclasses import replace

import pytest
import torch

from geoviz.data.dataset import Split
from geoviz.measures.attack import Attack
from geoviz.measures.attack_curve import AttackCurves
from geoviz.measures.certificate import Certify
from geoviz.measures.damage import Damage
from geoviz.measures.deepwdc_suites import Perturbed
from geoviz.measures.measure import measured
from geoviz.steps import finish
from tests.helpers import subject


def with_test_labels(opened, images, labels, labelled):
    split = Split(images, labels)
    return replace(opened, data=replace(opened.data, train=split, test=split, labelled=labelled))


@pytest.mark.parametrize(
    "measure",
    [Attack(steps=3), AttackCurves(), Damage(), Certify(sigma=0.25, n=50), Perturbed(suites=("impulse",))],
    ids=lambda measure: measure.kind,
)
def test_every_measure_gives_what_it_would_if_the_labels_were_the_model_s_answers(store, sample, measure):
    opened = subject(store, "mnist-erm", sample)
    images = sample.test.stored[:8]
    answers = opened.model(images / 255).argmax(1)
    placeholders = torch.zeros_like(answers)
    all_zeros = finish(measured(store, with_test_labels(opened, images, placeholders, labelled=True), measure))
    unlabelled = finish(measured(store, with_test_labels(opened, images, placeholders, labelled=False), measure))
    expected = finish(measured(store, with_test_labels(opened, images, answers, labelled=True), measure))
    assert unlabelled.columns == expected.columns != all_zeros.columns
