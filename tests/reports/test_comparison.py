import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import geoviz
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError
from geoviz.library.in_memory import subject_of
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack import Attack
from geoviz.measures.certificate import Certify
from geoviz.measures.damage import Damage
from geoviz.reports.comparing import compare
from geoviz.reports.comparison import Comparison
from geoviz.steps import finish
from geoviz.views.comparison_outputs import html_comparison
from geoviz.views.comparison_words import conclusion
from tests.helpers import half_space, subject
from tests.reports.photographs import photo_folder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def points():
    inputs = torch.randn(120, 2)
    return inputs, (inputs[:, 0] > 0).long()


def test_the_differences_are_those_of_two_half_spaces(store, points):
    """A half-space is robust exactly where a point is further than ε from its boundary."""
    inputs, labels = points
    normals = torch.tensor([[0.6, 0.8], [1.0, 0.0]])
    subjects = [subject_of(half_space(normal), points, name=name) for name, normal in zip("ab", normals, strict=True)]
    result = finish(compare(store, subjects, [Accuracy(), Attack(norm="l2", eps=0.5, steps=10)]))
    margins = (inputs @ normals.T) * (2 * labels[:, None] - 1)
    for metric, eps in ((result.metric("clean_accuracy"), 0), (result.metric("robust_accuracy", "l2"), 0.5)):
        first, second = (margins > eps).T
        (gap,) = metric.differences
        assert (gap.better_on, gap.worse_on) == (int((second & ~first).sum()), int((first & ~second).sum()))
        assert gap.value == pytest.approx(float(second.double().mean() - first.double().mean()))
    assert {int(image.name) for image in result.differing[0].images} == set(np.flatnonzero(margins[:, 0] < 0))
    assert "against a, b is better on clean images" in conclusion(result)
    assert Comparison(**result.model_dump(mode="json")) == result


def test_a_model_and_its_copy_meet_the_same_damage_and_noise(store, lenet):
    subjects = [subject_of(model, "mnist-sample").limited(8) for model in (lenet, copy.deepcopy(lenet))]
    measures = [Damage(), Certify(sigma=0.4, n=100)]
    result = finish(compare(store, subjects, measures, damage_groups={"soft": ["blur", "defocus"]}))
    assert all(gap.better_on == gap.worse_on == 0 for metric in result.metrics for gap in metric.differences)
    assert conclusion(result).startswith("The data can't tell Sequential (2) from Sequential (1)")
    blur, defocus, both = (result.metric("damage_accuracy", pick).estimates[0] for pick in ("blur", "defocus", "soft"))
    assert both.value == pytest.approx((blur.value + defocus.value) / 2)


def test_examples_that_one_model_trained_on_are_left_out_for_all(store, sample, tmp_path):
    test = sample.test.limited(200)
    np.savez(path := tmp_path / "digits.npz", x=test.stored, y=test.labels)
    trained = subject(store, geoviz.train(data=str(path), arch="mlp-small", epochs=1).id)
    result = finish(compare(store, [subject(store, "mnist-erm", str(path)), trained], [Accuracy()]))
    assert result.metric("clean_accuracy").images == len(trained.data.test) == 40
    assert "160 examples that another model was trained on" in result.models[0].notes[-1]


def test_without_labels_the_reference_is_each_model_s_own_answer_or_the_teacher_s(store, points):
    inputs, _ = points
    subjects = [subject_of(half_space(normal), inputs) for normal in ([1.0, 0.0], [0.0, 1.0])]
    disagree = int(((inputs[:, 0] > 0) != (inputs[:, 1] > 0)).sum())
    own = finish(compare(store, subjects, [Accuracy(), Attack(eps=0)]))
    assert [metric.name for metric in own.metrics] == ["robust_agreement"] and own.metrics[0].estimates[1].value == 1
    assert own.differing[0].differing == disagree
    taught = finish(compare(store, subjects, [Accuracy()], teacher=True))
    assert taught.metric("clean_agreement").differences[0].worse_on == disagree


def test_each_module_sees_photographs_through_its_own_transform(tmp_path):
    models = {f"<i>{side}</i>": nn.Sequential(nn.Flatten(), nn.Linear(3 * side**2, 2)) for side in (8, 12)}
    transforms = [ImageTransform(height=side, width=side) for side in (8, 12)]
    folder = photo_folder(tmp_path / "photos")
    result = geoviz.compare(models, folder, transform=transforms, norm="l2", certify=False)
    assert [model.card.spec.shape for model in result.comparison.models] == [(3, 8, 8), (3, 12, 12)]
    assert "different sizes" in result.comparison.notes[0] and result.difference("robust_agreement@l2").interval
    for page in (result._repr_html_(), html_comparison(result.comparison, "")):
        assert "<i>8" not in page and "&lt;i&gt;8" in page
    with pytest.raises(UserError, match="<i>8</i> can't take"):
        geoviz.compare(models, folder, transform=transforms[1])


def test_models_without_a_shared_example_are_refused(store, points):
    whole = subject_of(half_space([1.0, 0.0]), points)
    halves = [replace(whole, data=replace(whole.data, test=part)) for part in whole.data.test.hold_out(0.5)]
    with pytest.raises(UserError, match="Give new data"):
        finish(compare(store, halves, [Accuracy()]))
