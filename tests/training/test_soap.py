import torch

from geoviz.training.soap import Soap


def descend(build, loss, start, steps):
    weight = start.clone().requires_grad_()
    optimizer = build([weight])
    for _ in range(steps):
        optimizer.zero_grad()
        loss(weight).backward()
        optimizer.step()
    return weight.detach()


def soap(weights):
    return Soap(weights, 0.02, 0.1)


def adamw(weights):
    return torch.optim.AdamW(weights, 0.02, (0.95, 0.99), weight_decay=0.1)


def test_on_a_vector_it_is_adamw_after_its_first_step():
    start = torch.randn(7)
    found = descend(soap, lambda w: w.pow(4).sum(), start, 31)
    torch.testing.assert_close(found, descend(adamw, lambda w: w.pow(4).sum(), start * (1 - 0.02 * 0.1), 30))


def test_it_solves_a_badly_conditioned_regression_that_adamw_does_not():
    inputs = torch.randn(200, 12) * torch.logspace(0, -3, 12) @ torch.linalg.qr(torch.randn(12, 12)).Q
    targets = inputs @ torch.randn(12, 12)

    def loss(weight):
        return (inputs @ weight - targets).square().mean()

    ours = descend(lambda weights: Soap(weights, 0.03, 0), loss, torch.zeros(12, 12), 300)
    theirs = descend(lambda weights: torch.optim.Adam(weights, 0.03), loss, torch.zeros(12, 12), 300)
    assert loss(ours) < loss(theirs) / 10


def test_a_gradient_that_is_not_finite_shows_in_the_weights():
    assert descend(soap, lambda w: (w * torch.nan).sum(), torch.ones(3, 4), 12).isnan().all()


def test_no_step_is_huge_when_most_units_are_dead():
    weight = torch.zeros(32, 32, requires_grad=True)
    optimizer = Soap([weight], lr=1, weight_decay=0)
    generator = torch.Generator().manual_seed(0)
    for _ in range(12):
        alive = torch.rand(32, generator=generator) < 0.2
        weight.grad = torch.randn(32, 32, generator=generator) * alive[:, None] * alive
        before = weight.detach().clone()
        optimizer.step()
        assert (weight - before).square().mean().sqrt() < 2
