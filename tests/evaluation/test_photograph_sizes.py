import pytest
import torch
import torchvision
from torch import nn

from geoviz.evaluation.attacks.attacker import Attacker
from geoviz.evaluation.attacks.curves import BRIEF, smallest_attacks
from geoviz.graph.fast_logits import fast_logits
from geoviz.library.in_memory import subject_of
from geoviz.models.calling import logits_of, top_class
from geoviz.steps import finish
from tests.helpers import Function

SHAPE = (3, 72, 72)


def classifier(network):
    return subject_of(network.eval(), (torch.rand(4, *SHAPE), torch.arange(4) % 2)).model


def test_fast_answers_are_the_model_s_and_spare_it_most_passes():
    network = torchvision.models.resnet18(num_classes=5)
    images = torch.rand(40, 3, 1, 1) * torch.rand(40, *SHAPE)
    with torch.no_grad():
        network.fc.bias -= network.eval()(images).mean(dim=0)  # so that the answers differ
    model = classifier(network)
    truth = logits_of(model, images).argmax(dim=1)
    logits_for = fast_logits(model, images[:3])
    rows = []
    model.register_forward_hook(lambda module, inputs, output: rows.append(len(output)))
    assert len(truth.unique()) > 1 and torch.equal(top_class(logits_for(images)), truth) and sum(rows) < 4
    images[7] = torch.nan
    assert top_class(logits_for(images))[7] == -1


def test_a_model_that_branches_answers_for_itself():
    model = classifier(Function(lambda x: x.mean(dim=(2, 3)) * (1 if x.max() > 0.5 else -1)))
    dark = 0.3 * torch.rand(5, *SHAPE)
    torch.testing.assert_close(fast_logits(model, torch.rand(3, *SHAPE))(dark), -dark.mean(dim=(2, 3)))


@pytest.mark.parametrize("norm, dual", [("l2", 2), ("linf", 1)])
def test_the_brief_search_finds_a_linear_model_s_boundary(norm, dual):
    torch.manual_seed(0)
    layer = nn.Linear(300, 2)
    images = 0.4 + 0.2 * torch.rand(12, 3, 10, 10)
    with torch.no_grad():
        logits = layer(images.flatten(1))
        truth = logits.diff().abs().flatten() / layer.weight.diff(dim=0).norm(dual)
    attacker = Attacker(nn.Sequential(nn.Flatten(), layer), images, logits.argmax(dim=1))
    found = finish(smallest_attacks(attacker, norm, float(truth.median()) * 1.01, BRIEF))
    assert (found.distances >= 0.999 * truth).all() and (found.distances <= 1.1 * truth + 2e-4).all()
    assert torch.equal(found.first_broken["PGD"], torch.searchsorted(torch.tensor(found.eps), truth))
