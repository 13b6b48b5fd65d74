from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.evaluation.attacks.pgd import ascend
from geoviz.evaluation.attacks.threat import Threat
from tests.helpers import Function, assert_close, half_space


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_pgd_finds_the_dual_norm_s_optimum(oracle, norm):
    given, expected = oracle("pgd_linear")
    x, loss = torch.tensor([given["x"]]), partial(F.cross_entropy, target=torch.tensor([1]), reduction="none")
    found = ascend(half_space(given["w"], given["b"]), loss, x, x, Threat(norm, given["eps"], InputSpec.of(x)), 4)
    assert_close(found[0], expected[f"x_adv_{norm}"], 1e-6)


@pytest.mark.parametrize("attack", ["fgsm", "pgd"])
@pytest.mark.parametrize(("norm", "dual"), [("l2", 2), ("linf", 1)])
def test_a_half_space_s_robust_accuracy_is_exact(attack, norm, dual):
    w, x = torch.tensor([3.0, -4.0, 1.0]), 2 * torch.randn(300, 3)
    result = geoviz.attack(half_space(w), x, (x @ w > 0).long(), attack=attack, norm=norm, eps=0.7)
    assert torch.equal(result.predictions == result.labels, (x @ w).abs() > 0.7 * w.norm(dual))


@pytest.mark.filterwarnings("ignore:In pixel units")
@given(st.sampled_from(["fgsm", "pgd"]), st.sampled_from(["l2", "linf"]), st.floats(0, 5))
def test_examples_stay_in_the_ball_and_the_box(attack, norm, eps):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Flatten(), nn.Linear(16, 5), nn.Tanh(), nn.Linear(5, 3)), torch.rand(12, 1, 4, 4)
    result = geoviz.attack(model, x, model(x).argmax(1), attack=attack, norm=norm, eps=eps, steps=5, restarts=1)
    change = (result.adversarial - x).flatten(1).norm(2 if norm == "l2" else torch.inf, dim=1)
    assert change.max() <= eps + 1e-5 and result.adversarial.min() >= 0 and result.adversarial.max() <= 1
    assert torch.equal(model(result.adversarial).argmax(1), result.predictions)


def test_the_model_is_left_as_it_was():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    model[2].eval()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    with torch.inference_mode():
        result = geoviz.attack(model, torch.randn(20, 3), torch.zeros(20), eps=50.0)
    assert result.robust_accuracy < result.clean_accuracy
    assert [layer.training for layer in model] == [True, True, False, True]
    assert all(parameter.grad is None and parameter.requires_grad for parameter in model.parameters())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@pytest.mark.usefixtures("two_threads")
def test_adversarial_training_shows_and_scaled_logits_don_t(sample):
    test = sample.test.limited(100)
    plain, hardened = geoviz.load_model("mnist-erm"), geoviz.load_model("mnist-pgd")
    scaled = Function(lambda x, model: 1000 * model(x), plain)
    weak, strong, masked = (
        geoviz.attack(m, test.stored, test.labels, steps=20).robust_accuracy for m in (plain, hardened, scaled)
    )
    assert strong > weak + 0.3 and masked < weak + 0.05


def test_normalised_images_are_refused(sample):
    test = sample.test.limited(4)
    with pytest.raises(UserError, match="normalisation into the model"):
        geoviz.attack(geoviz.load_model("mnist-erm"), (test.inputs() - 0.13) / 0.3, test.labels)
