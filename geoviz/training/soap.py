"""The SOAP optimiser (Vyas et al., 2024): AdamW along the principal axes of each weight matrix's gradients."""

from collections.abc import Iterable

import torch
from torch import Tensor

_LARGEST_SIDE = 1024  # A longer side is not preconditioned: rotating it would cost more than a step.
# The decay rates of the running means.
_MOMENTUM = 0.95
_SQUARES = 0.99
_COVARIANCE = 0.97
# AdamW's own steps stay under this. But new axes can carry momentum to where a dead unit left no squares to divide by.
_LARGEST_STEP = 2.0
# In steps.
_COVARIANCE_EVERY = 4
_AXES_EVERY = 40
_EARLY_AXES_UPDATES = (5, 10, 20)
State = dict[str, Tensor]


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                as_matrix = weight.grad.reshape(len(torch.atleast_1d(weight)), -1)
                direction = _direction(as_matrix, self.state[weight])
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(direction.view_as(weight), alpha=group["lr"])


def _direction(gradient: Tensor, state: State) -> Tensor:
    sides = [side for side in (0, 1) if gradient.shape[1] > 1 and gradient.shape[side] <= _LARGEST_SIDE]
    if not state:  # The first gradient only sets the axes.
        state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), squares=torch.zeros_like(gradient))
        for side in sides:
            state[f"covariance{side}"] = covariance = _covariance(gradient, side)
            axes = torch.linalg.eigh(covariance.nan_to_num(0, 0, 0).cpu().double()).eigenvectors
            state[f"axes{side}"] = axes.flip(1).float().to(gradient).contiguous()
        return torch.zeros_like(gradient)
    step = int(state["step"].add_(1))
    for side in sides:
        if step % _COVARIANCE_EVERY == 0:
            state[f"covariance{side}"].mul_(_COVARIANCE).add_(_covariance(gradient, side))
        if step % _AXES_EVERY == 0 or step in _EARLY_AXES_UPDATES:
            _update_axes(state, side)
    for side in sides:
        gradient = _multiply_side(state[f"axes{side}"].T, gradient, side)
    mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM) / (1 - _MOMENTUM**step)
    squares = state["squares"].lerp_(gradient.square(), 1 - _SQUARES) / (1 - _SQUARES**step)
    direction = mean.div_(squares.sqrt_().add_(1e-8)).clamp_(-_LARGEST_STEP, _LARGEST_STEP)
    for side in sides:
        direction = _multiply_side(state[f"axes{side}"], direction, side)
    return direction


def _update_axes(state: State, side: int) -> None:
    """One step of power iteration, with the running means carried over to the new axes."""
    old = state[f"axes{side}"]
    stretched = state[f"covariance{side}"] @ old
    order = (stretched * old).sum(dim=0).argsort(descending=True, stable=True)
    new = state[f"axes{side}"] = torch.linalg.qr(stretched[:, order].cpu()).Q.to(old).contiguous()  # MPS has no QR.
    state["mean"] = _multiply_side(new.T @ old, state["mean"], side)
    state["squares"] = state["squares"].index_select(side, order)


def _covariance(gradient: Tensor, side: int) -> Tensor:
    return gradient.T @ gradient if side else gradient @ gradient.T


def _multiply_side(matrix: Tensor, values: Tensor, side: int) -> Tensor:
    return values @ matrix.T if side else matrix @ values
