"""Reading or changing a hidden state of anybody's network, which need not have a module where we want one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from geoviz.models.calling import evaluating, logits_of

Change = Callable[[int, Tensor], Tensor]  # of a state, which comes with its number
# What ends a layer or a block, and is called as often in training as in evaluation.
_ENDINGS = {
    *("relu", "relu6", "leaky_relu", "elu", "gelu", "silu", "hardswish", "tanh", "sigmoid"),
    *("max_pool2d", "add"),
}


class _States(TorchFunctionMode):
    def __init__(self, change: Change, batch_size: int) -> None:
        super().__init__()
        self.change = change
        self.batch_size = batch_size
        self.count = 0

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        is_state = isinstance(result, Tensor) and result.dim() > 1 and len(result) == self.batch_size
        if not is_state or getattr(func, "__name__", "").strip("_") not in _ENDINGS:
            return result
        self.count += 1
        return self.change(self.count - 1, result)


@contextmanager
def changing_states(model: nn.Module, change: Change) -> Iterator[None]:
    """In every pass of the model."""
    active: list[_States] = []

    def enter(_model: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        active.append(_States(change, len(inputs[0])).__enter__())

    def leave(*_: object) -> None:
        active.pop().__exit__(None, None, None)

    with model.register_forward_pre_hook(enter), model.register_forward_hook(leave, always_call=True):
        yield


class _AllRead(Exception):
    """Ends a pass early."""


@contextmanager
def keeping_states(model: nn.Module, numbers: list[int], stop: bool = False) -> Iterator[list[Tensor]]:
    """The list fills as the model runs. With `stop`, the pass ends at the last of them."""
    states: list[Tensor] = []

    def keep(number: int, state: Tensor) -> Tensor:
        if number in numbers:
            states.append(state.to(torch.float32, copy=True))  # The next layer may overwrite it.
        if stop and number in numbers[-1:]:
            raise _AllRead
        return state

    with suppress(_AllRead), changing_states(model, keep):
        yield states


def read_states(model: nn.Module, inputs: Tensor, numbers: list[int]) -> list[Tensor]:
    """From a pass in eval mode, which goes no further than the last of them. With no numbers, the logits."""
    with evaluating(model), keeping_states(model, numbers, stop=True) as states:
        return [model(inputs.clone()).float()]
    return states


def whole_states(model: nn.Module, inputs: Tensor, count: int, depth: float = 0.5) -> list[int]:
    """The numbers of up to `count` states that no skip connection passes by, spread over a first share of the network.

    Such a state alone decides the output: taken from other inputs, it gives their logits.
    """
    states: list[Tensor] = []

    def keep(_number: int, state: Tensor) -> Tensor:
        states.append(state.clone())
        return state

    with changing_states(model, keep):
        logits = logits_of(model, inputs)

    def decides(number: int) -> bool:
        with changing_states(model, lambda each, state: states[each].clone() if each == number else state):
            return torch.allclose(logits_of(model, inputs.roll(1, 0)), logits, rtol=1e-4, atol=1e-5)

    found: list[int] = []
    for part in range(1, count + 1):
        first = max(int(len(states) * depth * part / count) - 1, found[-1] + 1 if found else 0)
        if (number := next(filter(decides, range(first, len(states))), None)) is not None:
            found.append(number + 1 if decides(number + 1) else number)  # A block's sum, after its activation.
    return found
