"""Optimal couplings between batches of point sets, under the squared Euclidean cost and uniform weights."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

_THREADED_FROM = 128  # points in a problem; smaller ones solve faster on one thread
_SCALING_STEPS = 50
# Entries under the floor would be slow subnormal numbers, and scalings within the limit can't make them matter.
_LOG_FLOOR = 50
_MOST_SCALING = 1e6


@dataclass(frozen=True)
class Coupling:
    plan: Tensor  # (problems, n, m); each sums to 1
    marginal_error: float  # L1, in the worst problem
    converged: bool
    potential: Tensor | None = None  # (problems, m): the logarithm of Sinkhorn's scaling of the targets

    def barycentric_map(self, targets: Tensor) -> Tensor:
        """Where each source goes on average. Averaging shrinks the target set."""
        return (self.plan / self.plan.sum(dim=2, keepdim=True)).to(targets) @ targets

    def draw_partners(self, generator: torch.Generator) -> Tensor:
        """A target for each source, drawn from its row of the plan; shape (problems, n)."""
        mass = self.plan.to(generator.device).cumsum(dim=2)
        # 1 - U lies in (0, 1], so an entry with no mass is never drawn.
        uniform = 1 - torch.rand(*mass.shape[:2], 1, generator=generator, device=generator.device)
        return torch.searchsorted(mass, uniform * mass[:, :, -1:]).squeeze(2).to(self.plan.device)


def squared_distances(sources: Tensor, targets: Tensor) -> Tensor:
    """(problems, n, d) and (problems, m, d) give (problems, n, m)."""
    norms = sources.square().sum(dim=2)[:, :, None] + targets.square().sum(dim=2)[:, None, :]
    return norms.baddbmm_(sources, targets.mT, alpha=-2).clamp_(min=0)


def assignment(sources: Tensor, targets: Tensor) -> Tensor:
    """The optimal partner of each source among as many targets; shape (problems, n)."""
    # Neither the points' norms nor moving a set changes an optimal plan, and centred sets solve several times faster.
    mirrored = sources.mean(dim=1, keepdim=True) - sources
    centred = targets - targets.mean(dim=1, keepdim=True)
    return cheapest_assignment(mirrored @ centred.mT)


def cheapest_assignment(costs: Tensor) -> Tensor:
    """The column for each row of (problems, n, n) costs."""
    from scipy.optimize import linear_sum_assignment

    problems = costs.detach().nan_to_num().cpu().numpy()
    if costs.shape[1] < _THREADED_FROM:
        solved = list(map(linear_sum_assignment, problems))
    else:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            solved = list(pool.map(linear_sum_assignment, problems))
    return torch.from_numpy(np.stack([columns for _, columns in solved])).to(costs.device)


def exact_coupling(sources: Tensor, targets: Tensor) -> Coupling:
    n, m = sources.shape[1], targets.shape[1]
    if n == m:
        plan = sources.new_zeros(len(sources), n, m).scatter_(2, assignment(sources, targets)[:, :, None], 1 / n)
    else:
        import ot

        costs = squared_distances(sources, targets).cpu().double().numpy()
        plan = torch.from_numpy(np.stack([ot.emd([], [], cost, numItermax=10**8) for cost in costs])).to(sources)
    return _checked(plan, 1e-4)


def entropic_coupling(sources: Tensor, targets: Tensor, eps: float, tolerance: float = 1e-3) -> Coupling:
    """`eps` is relative to each problem's largest cost, so one value suits any embedding."""
    costs = squared_distances(sources, targets)
    return sinkhorn(costs / costs.amax(dim=(1, 2), keepdim=True).clamp(min=1e-30), eps, tolerance)


def sinkhorn(costs: Tensor, eps: float, tolerance: float = 1e-3, max_iterations: int = 2000) -> Coupling:
    """Sinkhorn's iteration on all problems at once.

    The potentials stay in the log domain, where nothing underflows. Between their updates come a few of the far
    cheaper steps that only scale the current plan.
    """
    _, n, m = costs.shape
    log_kernel = -costs / eps
    row_potential = -math.log(n) - log_kernel.logsumexp(dim=2, keepdim=True)
    for _ in range(math.ceil(max_iterations / _SCALING_STEPS)):
        plan = log_kernel + row_potential
        column_potential = -plan.amax(dim=1, keepdim=True)
        plan = plan.add_(column_potential).clamp_(min=-_LOG_FLOOR).exp_()
        row_scaling = torch.ones_like(row_potential).mT
        error = math.inf
        for _ in range(min(_SCALING_STEPS, max_iterations)):
            column_scaling = 1 / (m * (row_scaling @ plan))
            sums = (plan @ column_scaling.mT).mT
            error = float((row_scaling * sums - 1 / n).abs().sum(dim=2).max())
            if error <= tolerance / 2:
                break
            row_scaling = (1 / (n * sums)).clamp_(1 / _MOST_SCALING, _MOST_SCALING)
        row_potential = row_potential + row_scaling.mT.log()
        if error <= tolerance / 2:
            break
    coupling = _checked(plan.mul_(row_scaling.mT).mul_(column_scaling), tolerance)
    return replace(coupling, potential=(column_potential + column_scaling.log())[:, 0])


def _checked(plan: Tensor, tolerance: float) -> Coupling:
    _, n, m = plan.shape
    errors = (plan.sum(dim=2) - 1 / n).abs().sum(dim=1) + (plan.sum(dim=1) - 1 / m).abs().sum(dim=1)
    return Coupling(plan, float(errors.max()), bool(errors.max() <= tolerance))
