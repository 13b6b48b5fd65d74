import pytest
import torch

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.evaluation.attacks.apgd import apgd
from geoviz.evaluation.attacks.attacker import Attacker, auto_searches
from geoviz.evaluation.attacks.batch import AttackBatch
from geoviz.evaluation.attacks.losses import margin
from geoviz.evaluation.attacks.pgd import pgd
from geoviz.evaluation.attacks.square import square
from geoviz.evaluation.attacks.threat import Threat
from geoviz.graph.host_traffic import HostTraffic
from geoviz.steps import finish
from tests.helpers import Function, half_space


def batch_of(model, images, labels, threat, device):
    generator = torch.Generator(device).manual_seed(0)
    return AttackBatch(model.to(device), images.to(device), labels.to(device), threat, generator)


@pytest.mark.parametrize(("norm", "eps"), [("l2", 1.5), ("linf", 0.08)])
def test_pgd_finds_what_it_finds_on_the_cpu(lenet, digits, device, norm, eps):
    on_cpu, on_gpu = (geoviz.attack(lenet, *digits, norm=norm, eps=eps, device=each) for each in ("cpu", device))
    assert 0 < on_gpu.robust_accuracy < 1 and torch.equal(on_gpu.hits, on_cpu.hits)
    assert Threat(norm, eps, InputSpec.of(digits[0])).size(on_gpu.adversarial - digits[0]).max() <= eps + 1e-5


def test_an_input_is_kept_where_it_first_broke(device):
    """Each breaks at another step, most of them between two syncs."""
    points = torch.stack([torch.linspace(0.01, 0.99, 50), torch.zeros(50)], dim=1)
    labels = torch.ones(50, dtype=torch.long)
    model = half_space([1, 0])
    found = pgd(batch_of(model, points, labels, Threat("l2", 1.0, InputSpec.of(points)), device), steps=100)
    overshoot = margin(model(found), labels.to(device)).cpu()
    assert (overshoot > 0).all() and (overshoot < 0.025 + 1e-3).all()


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize(
    "search",
    [lambda batch: pgd(batch, 48), lambda batch: apgd(batch, 48, [None]), lambda batch: square(batch, 48)],
    ids=["pgd", "apgd", "square"],
)
def test_steps_share_a_sync_and_upload_nothing(lenet, digits, device, norm, search):
    batch = batch_of(lenet, *digits, Threat(norm, 0.01, InputSpec.of(digits[0])), device)
    with HostTraffic() as traffic:
        search(batch)
    assert traffic.syncs.total() <= 9 and not traffic.uploads


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_each_search_breaks_exactly_the_points_near_a_plane(device, norm):
    points = torch.stack([torch.linspace(0.05, 0.95, 10), torch.zeros(10)], dim=1)
    attacker = Attacker(half_space([1, 0]).to(device), points, torch.ones(10))
    searches = auto_searches(steps=10, rivals=1, queries=40)
    for search in searches:
        rows = torch.arange(10, device=device)
        _, answers = finish(attacker.break_all([search], rows, Threat(norm, 0.54, attacker.spec)))
        assert answers.tolist() == [0] * 5 + [1] * 5


def test_a_model_that_draws_is_attacked_on_average(device):
    model = Function(lambda x, layer: layer(x + 0.05 * torch.randn_like(x)), half_space([1, 0]))
    points = torch.tensor([[0.2, 0.0], [2.0, 0.0]])
    assert geoviz.attack(model, points, torch.ones(2), eps=0.5, steps=5, device=device).hits.tolist() == [0, 1]
