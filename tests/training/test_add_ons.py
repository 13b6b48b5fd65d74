import itertools

import numpy as np
import ot
import pytest
import torch
from scipy.spatial.distance import jensenshannon
from scipy.stats import beta, kstest
from torch.nn import functional as F

from geoviz.data.dataset import Dataset, Split
from geoviz.errors import UserError
from geoviz.evaluation.barycenters import barycenter_losses
from geoviz.steps import finish
from geoviz.training import puzzle
from geoviz.training.config import TrainConfig
from geoviz.training.methods.catalog import ADD_ONS, BASES, FOR_GIVEN_WEIGHTS
from geoviz.training.methods.method import Batch
from geoviz.training.trainer import Trainer
from tests.helpers import small
from tests.training.test_trainer import prepared, trained

COUNT = 8


def add_on(store, name, **options):
    """Every image is its own class, so a label says what a mix is made of."""
    split = Split(torch.rand(COUNT, 1, 16, 16), torch.arange(COUNT))
    data = Dataset("noise", "Noise", tuple("abcdefgh"), split, split)
    trainer = prepared(data, store, method=name, validation=0, **options)
    trainer.generator.manual_seed(1)
    return trainer.methods[name], Batch(split.stored, split.labels, split.labels, 0, 0.5, COUNT)


def blend_of_labels(mixed, batch):
    return torch.tensordot(mixed.targets, batch.inputs, dims=1)


def test_mixup_blends_inputs_as_it_blends_labels_with_beta_shares(store):
    method, batch = add_on(store, "mixup", mix_alpha=0.4)
    mixed = method.augment(batch)
    torch.testing.assert_close(mixed.inputs, blend_of_labels(mixed, batch))
    assert not torch.equal(mixed.inputs, batch.inputs)
    assert kstest([float(method.shares()) for _ in range(300)], beta(0.4, 0.4).cdf).pvalue > 0.01


def test_k_mixup_pairs_its_groups_optimally(store):
    method, batch = add_on(store, "kmixup", group_size=4)
    order = method.partners(batch)
    method.context.generator.manual_seed(1)
    mixed, points = method.augment(batch), batch.inputs.flatten(1).double().numpy()
    torch.testing.assert_close(mixed.inputs, blend_of_labels(mixed, batch))
    partners = mixed.targets.fill_diagonal_(0).argmax(1)
    plan = ot.emd([], [], ot.dist(points[order[:4]], points[order[4:]]))
    assert partners[order[:4]].tolist() == order[4:][plan.argmax(1)].tolist()


def test_cutmix_pastes_one_box_and_shares_the_label_by_its_area(store):
    method, batch = add_on(store, "cutmix", cut_chance=1)
    for _ in range(20):
        mixed = method.augment(batch)
        sources = (mixed.inputs[:, None] == batch.inputs).flatten(2).float().mean(2)
        torch.testing.assert_close(sources, mixed.targets)
        box = (mixed.inputs != batch.inputs).any(0)[0]
        assert torch.equal(box, box.any(1)[:, None] & box.any(0))
    method, batch = add_on(store, "cutmix")
    assert 70 < sum(method.augment(batch) is batch for _ in range(200)) < 130


def test_manifold_mixup_mixes_at_each_of_three_depths(store):
    method, batch = add_on(store, "manifoldmixup")
    model, depths = method.context.model, set()
    for _ in range(12):
        mixed = method.augment(batch)
        logits = method.around(mixed, lambda mixed=mixed: model(mixed.inputs))
        for depth in range(3):
            hidden = torch.tensordot(mixed.targets, model.backbone[:depth](batch.inputs), dims=1)
            if torch.allclose(model.head(model.backbone[depth:](hidden)), logits, atol=1e-6):
                depths.add(depth)
                break
        else:
            pytest.fail("the logits are those of no depth")
    assert depths == {0, 1, 2}


def test_augmix_adds_twelve_times_the_jensen_shannon_divergence(store):
    method, batch = add_on(store, "augmix")
    model = method.context.model
    model.head.weight.data *= 300
    views = method.views(batch.inputs)
    method.context.generator.manual_seed(1)
    fit = F.cross_entropy(model(batch.inputs), batch.targets)
    total = method.around(batch, lambda: F.cross_entropy(model(batch.inputs), batch.targets))
    p = model(torch.cat([batch.inputs, views])).softmax(1).view(3, COUNT, -1).detach().double()
    entropy = torch.special.entr
    assert (total - fit).item() == pytest.approx(
        12 * (entropy(p.mean(0)) - entropy(p).mean(0)).sum(1).mean().item(), rel=1e-2
    )
    assert jensenshannon(p[1], p[2], axis=1).max() > 0.01


def puzzle_energy(z, saliency, other_saliency, own, other, share):
    """Of one 2x2 mask, from the paper's eq. 3 and the authors' scaling."""
    prior = {0: share**2, 0.5: 2 * share * (1 - share), 1: (1 - share) ** 2}
    total = sum(
        -(1 - z[at]) * saliency[at] - z[at] * other_saliency[at] - 0.2 * np.log(prior[z[at]]) / 4
        for at in np.ndindex(2, 2)
    )
    for a, b, axis in (((0, 0), (1, 0), 1), ((0, 1), (1, 1), 1), ((0, 0), (0, 1), 2), ((1, 0), (1, 1), 2)):
        seam = sum(
            first * second * (x[a].select(axis, -1) - y[b].select(axis, 0)).abs().mean()
            for first, x in ((1 - z[a], own), (z[a], other))
            for second, y in ((1 - z[b], own), (z[b], other))
        )
        total += 1.2 * ((z[a] - z[b]) ** 2 + 0.5 * seam) / 32
    return float(total)


def test_puzzlemix_s_mask_is_a_local_minimum_and_usually_the_best_of_all():
    saliencies = torch.rand(2, 12, 4).softmax(2).pow(3).view(2, 12, 2, 2)
    saliencies /= saliencies.sum((2, 3), keepdim=True)
    blocks = [puzzle.to_blocks(torch.rand(12, 3, 6, 6), 2) for _ in range(2)]
    masks, best = puzzle.block_mask(*saliencies, *blocks, 0.4).double().numpy(), 0
    for row, mask in enumerate(masks):
        given = (*saliencies[:, row], blocks[0][row], blocks[1][row], 0.4)
        energies = {z: puzzle_energy(np.reshape(z, (2, 2)), *given) for z in itertools.product((0, 0.5, 1), repeat=4)}
        own = energies[tuple(mask.flat)]
        assert all(own <= energy + 1e-6 for z, energy in energies.items() if (mask.flatten() != z).sum() == 1)
        best += own <= min(energies.values()) + 1e-6
    assert best >= 9


def test_puzzlemix_moves_a_salient_block_to_where_it_will_be_seen(store):
    saliency, shown = torch.zeros(1, 4, 4), torch.zeros(1, 4, 4)
    saliency[0, 1, 1], shown[0, 1, 2] = 1, 1
    moves = puzzle.block_moves(saliency, shown)[0]
    assert moves[6] == 5 and (moves != torch.arange(16)).sum() == 2
    method, batch = add_on(store, "puzzlemix")
    flat = torch.linspace(0, 1, COUNT).view(-1, 1, 1, 1).expand_as(batch.inputs)
    mixed = method.augment(Batch(flat, batch.targets, batch.rows, 0, 0.5, COUNT))
    torch.testing.assert_close(mixed.inputs.mean((1, 2, 3)), mixed.targets @ flat[:, 0, 0, 0])


def test_the_barycenter_add_on_trains_on_the_worst_of_its_candidates(store, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "geoviz.training.methods.barycenter.barycenter_losses",
        lambda *given: seen.append((given[-1], losses := barycenter_losses(*given))) or losses,
    )
    method, batch = add_on(store, "barycenter", corners=4)
    mixed = method.augment(batch)
    torch.testing.assert_close(mixed.inputs, blend_of_labels(mixed, batch))
    (candidates, losses), added = seen[0], mixed.targets[COUNT:]
    assert len(added) == COUNT and torch.equal(added[0].topk(4).values, candidates[losses.argmax()].topk(4).values)
    model, x = method.context.model, mixed.inputs[COUNT:]
    assert F.cross_entropy(model(x), added).item() == pytest.approx(losses.max().item(), rel=1e-4)


@pytest.mark.parametrize("base", [name for name in BASES if name not in FOR_GIVEN_WEIGHTS])
def test_every_base_takes_every_add_on_and_either_head(store, sample, base):
    data, brief = small(sample, 24, 8), {"steps": 2, "copies": 2, "teacher_draws": 2, "epochs": 1, "validation": 0}
    for index, name in enumerate(ADD_ONS):
        if (base, name) != ("catrs", "manifoldmixup"):
            head = ("linear", "wdc")[(index + BASES.index(base)) % 2]
            config = TrainConfig(method=f"{base}+{name}", head=head, **brief)
            finish((trainer := Trainer(config, data, store, watching=False)).prepare())
            finish(trainer.train_epoch())
            assert trainer.history.epochs[0].loss > 0 and not trainer.history.diverged, name


@pytest.mark.parametrize(
    "config",
    [
        *({"method": base, "sigma": 0.25} for base in ("stability", "consistency", "reach", "macer")),
        {"method": "smoothadv+geodesic", "sigma": 0.25, "steps": 1, "copies": 2, "eps": 0.5},
        {"method": "smoothmix+geodesic", "sigma": 0.25, "steps": 1, "copies": 2, "stored_map": True},
        {"method": "CAT-RS", "sigma": 0.25, "steps": 1, "teacher_draws": 8},
        {"method": "k-mixup+cutmix", "precision": "bfloat16"},
        *({"method": name} for name in ("barycenter", "puzzlemix", "manifold_mixup", "augmix")),
    ],
    ids=lambda config: config["method"],
)
def test_the_baselines_learn(sample, store, config):
    trainer = prepared(small(sample, 700), store, arch="mlp-small", epochs=4, lr=0.01, batch_size=32, **config)
    assert trained(trainer) == "" and trainer.history.clean_accuracy > 0.6


def test_an_image_method_is_refused_for_points(store):
    points = Split(torch.randn(20, 2), torch.arange(20) % 2)
    with pytest.raises(UserError, match="cutmix is for"):
        prepared(Dataset("p", "P", ("a", "b"), points, points), store, arch="mlp", method="cutmix")
