"""What the attacks differentiate: the model's logits from before any softmax, computed by a faster copy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from geoviz.evaluation.attacks.losses import Forward, input_gradient, log_odds
from geoviz.graph.checking import agrees
from geoviz.graph.compiling import fold_strided_stem, use_winograd
from geoviz.graph.counting import count_multiplications
from geoviz.graph.program import Program
from geoviz.graph.recording import record
from geoviz.graph.rewriting import simplified

_SQUASHING = {"softmax", "log_softmax", "sigmoid", "exp", "special_softmax", "special_log_softmax"}
_ROUNDING = {"round", "floor", "ceil", "trunc"}
_WORTH_COMPILING = 10_000_000  # multiplications; not by the clock, so that an attack repeats exactly


class _Unmasking(TorchFunctionMode):
    """Undoes gradient masking: notes what goes into each softmax, and passes gradients straight through rounding."""

    def __init__(self) -> None:
        super().__init__()
        self.squashed: list[Tensor] = []

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        result = function(*args, **(kwargs or {}))
        if name in _SQUASHING and args and args[0].dim() == 2:
            self.squashed.append(args[0])
        if name in _ROUNDING and args and args[0].is_floating_point():
            return result.detach() + (args[0] - args[0].detach())
        return result


class _Unmasked(nn.Module):
    def __init__(self, model: nn.Module, squashed: int | None) -> None:
        super().__init__()
        self.model = model
        self.squashed = squashed

    def forward(self, inputs: Tensor) -> Tensor:
        with _Unmasking() as mode:
            output = self.model(inputs.clone())
        logits = output if self.squashed is None else mode.squashed[self.squashed]
        return logits if logits.dtype == torch.float32 else logits.float()


class Surrogate:
    """The model must be in eval mode, now and whenever this is called."""

    def __init__(self, model: nn.Module, examples: Tensor, rewrite: bool) -> None:
        """Only a model that is a fixed function may be rewritten."""
        with torch.no_grad(), _Unmasking() as mode:
            output = model(examples.clone())
        labels = output.argmax(dim=1)
        same = [i for i, x in enumerate(mode.squashed) if x.shape == output.shape and _same_order(x, output)]
        self.has_softmax = bool(same)
        unmasked = _Unmasked(model, same[0] if same else None)
        logits, _, gradient = input_gradient(unmasked, examples, partial(log_odds, labels=labels))
        recording = record(unmasked, examples[[0, -1]])
        self.widest_row = recording.widest_row
        self.whole_row = recording.whole_row
        self.multiplications = count_multiplications(unmasked, examples[[0, -1]])
        self._forward: Forward = unmasked
        self.rewritten = False  # A rewritten model has no state, so threads may share it.
        if rewrite and recording.graph:
            graph = simplified(recording.graph)
            programs = [Program(graph)]
            if self.multiplications > _WORTH_COMPILING:
                use_winograd(graph)
                fold_strided_stem(graph)
                programs.insert(0, Program(graph))
            for program in programs:
                # One example too, since a recording may hold its batch size, as of a ViT's class tokens.
                fits = agrees(partial(program, examples), logits) and agrees(partial(program, examples[:1]), logits[:1])
                if fits and _same_gradient(program, examples, labels, gradient):
                    self._forward = program
                    self.rewritten = True
                    break
        # Far from the usual scale, the cross-entropy sees only one rival class, or all alike.
        spread = float((logits.amax(dim=1) - logits.amin(dim=1)).nan_to_num(0, 0).median())
        self._factor = 20 / spread if spread > 0 and not 1 < spread < 200 else None

    def __call__(self, inputs: Tensor) -> Tensor:
        return self._forward(inputs) * self._factor if self._factor else self._forward(inputs)

    def averaged(self, inputs: Tensor, draws: int) -> Tensor:
        """The log of the class probabilities, summed over a noisy model's draws (expectation over transformation)."""
        # A pass for each draw, since a model may draw once for its whole batch.
        return torch.stack([self(inputs).log_softmax(dim=1) for _ in range(draws)]).logsumexp(dim=0)


def _same_order(logits: Tensor, output: Tensor) -> bool:
    """A saturated softmax may tie classes that its logits tell apart, but never reverses them."""
    return bool((output.gather(1, logits.argsort(dim=1)).diff(dim=1).nan_to_num(0) >= 0).all())


def _same_gradient(program: Program, examples: Tensor, labels: Tensor, gradient: Tensor) -> bool:
    """A recording loses a custom backward pass, but also any `no_grad` that hid the gradient."""
    try:
        own = input_gradient(program, examples, partial(log_odds, labels=labels))[2]
    except RuntimeError:
        return False
    # Ties in max pooling may be broken either way, so equal is too much to ask.
    return not gradient.any() or bool((own * gradient).sum() > 0.7 * own.norm() * gradient.norm())
