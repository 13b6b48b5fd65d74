"""Each base objective against its formula, written out again for one tiny batch with the same random draws."""

import pytest
import torch
from scipy.stats import norm
from torch.nn import functional as F

from geoviz.data.dataset import Dataset, Split
from geoviz.training.config import TrainConfig
from geoviz.training.methods.method import Batch
from geoviz.training.trainer import Trainer

SIGMA, M = 0.5, 3


class Case:
    def __init__(self, store, method, done=0.5, **options):
        self.x, self.y = torch.randn(12, 5), torch.arange(12) % 3
        data = Dataset("points", "Points", ("a", "b", "c"), Split(self.x, self.y), Split(self.x, self.y))
        config = TrainConfig(method=method, arch="mlp-small", sigma=SIGMA, validation=0, **{"copies": M} | options)
        trainer = Trainer(config, data, store)
        self.f, self.method, self.generator = trainer.model, trainer.methods[method], trainer.generator
        optimizer = torch.optim.Adam(self.f.parameters(), 0.02)
        for _ in range(4):  # So that some answers are right and some are wrong.
            optimizer.zero_grad()
            F.cross_entropy(self.f(self.x), self.y).backward()
            optimizer.step()
        self.batch = Batch(self.x, self.y, torch.arange(12), 0, done, 3)
        self.draws = torch.Generator().manual_seed(5)

    def noise(self, copies=M):
        return SIGMA * torch.randn(copies, *self.x.shape, generator=self.draws)

    def ce(self, x):
        return F.cross_entropy(self.f(x), self.y, reduction="none")

    def mean_prediction(self, x, noise):
        return sum(self.f(x + each).softmax(1) for each in noise) / len(noise)

    def uphill(self, x, noise):
        x = x.detach().requires_grad_()
        loss = F.nll_loss(self.mean_prediction(x, noise).log(), self.y)
        return F.normalize(torch.autograd.grad(loss, x)[0], dim=1, eps=1e-30)

    def check(self, expected):
        self.generator.manual_seed(5)
        loss, weights = self.method.loss(self.batch), list(self.f.parameters())
        assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
        for own, truth in zip(*(torch.autograd.grad(each, weights) for each in (loss, expected)), strict=True):
            torch.testing.assert_close(own, truth, atol=2e-4, rtol=1e-3)


def kl(p, q):
    return (p * (p / q).log()).sum(1)


def test_gaussian(store):
    case = Case(store, "gaussian")
    case.check(sum(case.ce(case.x + each).mean() for each in case.noise()) / M)


def test_stability(store):
    case = Case(store, "stability", robust_weight=3)
    clean, noisy = case.f(case.x).softmax(1), case.f(case.x + case.noise(1)[0]).softmax(1)
    case.check((case.ce(case.x) - 3 * (clean * noisy.log()).sum(1)).mean())


@pytest.mark.parametrize(("done", "eps"), [(0.5, 0.8), (1 / 18, 0.4)])
def test_smoothadv_and_its_warm_up(store, done, eps):
    case = Case(store, "smoothadv", done, eps=0.8, steps=3)
    noise, worst = case.noise(), case.x
    for _ in range(3):
        worst = case.x + (worst + 2 * eps / 3 * case.uphill(worst, noise) - case.x).renorm(2, 0, eps)
    case.check(sum(case.ce(worst + each).mean() for each in noise) / M)


@pytest.mark.parametrize(("done", "weight"), [(0.5, 6), (0.3, 0)])
def test_macer_and_its_delay(store, done, weight):
    case = Case(store, "macer", done, robust_weight=6, sharpness=2)
    noise = case.noise()
    shares, classes = (sum((2 * case.f(case.x + each)).softmax(1) for each in noise) / M).sort(1, descending=True)
    quantiles = torch.distributions.Normal(0, 1).icdf(shares)
    assert quantiles[0, 0].item() == pytest.approx(norm.ppf(shares[0, 0].item()), abs=1e-4)
    hinge = (8 - quantiles[:, 0] + quantiles[:, 1]).clamp(min=0)[classes[:, 0] == case.y]
    assert 0 < len(hinge) < 12
    case.check(F.nll_loss(case.mean_prediction(case.x, noise).log(), case.y) + weight * SIGMA / 2 * hinge.sum() / 12)


def test_macer_s_gradient_is_finite_when_every_vote_agrees(store):
    case = Case(store, "macer", sharpness=1000)
    assert all(g.isfinite().all() for g in torch.autograd.grad(case.method.loss(case.batch), list(case.f.parameters())))


@pytest.mark.parametrize("antithetic", [False, True])
def test_consistency(store, antithetic):
    case = Case(store, "consistency", robust_weight=4, antithetic=antithetic)
    noise = case.noise()
    if antithetic:
        noise[1] = -noise[0]
    mean = case.mean_prediction(case.x, noise)
    each = sum(case.ce(case.x + d) + 4 * kl(mean, case.f(case.x + d).softmax(1)) for d in noise) / M
    case.check((each - 0.5 * (mean * mean.log()).sum(1)).mean())


@pytest.mark.parametrize("one_step", [False, True])
def test_smoothmix(store, one_step):
    case = Case(store, "smoothmix", steps=3, step_size=0.7, one_step=one_step)
    noise, walk = case.noise(), [case.x]
    for _ in range(3):
        walk.append(walk[-1] + 0.7 * case.uphill(walk[-1], noise))
    x, u = walk[one_step], torch.rand(12, 1, generator=case.draws) / 2
    mean = case.mean_prediction(x, noise)
    mix, target, right = (1 - u) * x + u * walk[-1], (1 - u) * mean + u / 3, mean.argmax(1) == case.y
    case.check(sum(case.ce(x + d) + 5 * right * kl(target, case.f(mix + d).softmax(1)) for d in noise).mean() / M)


def test_cat_rs(store):
    case = Case(store, "catrs", eps=0.3, steps=2, robust_weight=2)
    teacher = case.method.soft_labels = torch.rand(12, 3).softmax(1)
    noise, coins, total, easy = case.noise(), torch.rand(M, 12, generator=case.draws), 0, 0
    for row, (x, y) in enumerate(zip(case.x, case.y, strict=True)):
        logits = case.f(x + noise[:, row])
        kept = max(1, int((coins[:, row] < (logits.argmax(1) == y).float().mean()).sum()))
        total += F.cross_entropy(logits, y.expand(M), reduction="none").sort().values[:kept].sum() / M
        if kept == M:
            drawn = worst = noise[:, row]
            for _ in range(2):
                worst = worst.detach().requires_grad_()
                slope = torch.autograd.grad(kl(teacher[row], case.f(x + worst).softmax(1)).sum(), worst)[0]
                worst = drawn + (worst + 0.3 * F.normalize(slope) - drawn).renorm(2, 0, 0.3)
                worst = (worst - worst.mean(1, True)) / worst.std(1, keepdim=True)
                worst = worst * drawn.std(1, keepdim=True) + drawn.mean(1, True)
            total, easy = total + 2 * kl(teacher[row], case.f(x + worst.detach()).softmax(1)).max(), easy + 1
    assert 0 < easy < 12
    case.check(total / 12)


def test_reach(store):
    case = Case(store, "reach", reach=2, robust_weight=3, selectivity=1.5)
    noise = case.noise()
    sure = case.mean_prediction(case.x, noise)[range(12), case.y].detach()
    plain = sum(case.ce(case.x + each) for each in noise)
    pushed = sum(case.ce(case.x + each + 2 * SIGMA * case.uphill(case.x, each[None])) for each in noise)
    case.check((plain + 3 * sure**1.5 * pushed).mean() / M)


def test_a_neighbour_stands_in_for_the_last_copy(store):
    case, neighbours = Case(store, "gaussian", copies=2), torch.randn(12, 5)
    case.batch = Batch(case.x, case.y, torch.arange(12), 0, 0.5, 3, neighbours)
    first, second = case.noise(2)
    case.check((case.ce(case.x + first) + case.ce(neighbours + second)).mean() / 2)
