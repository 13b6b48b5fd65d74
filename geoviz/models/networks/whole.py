"""A registered network, which brings its own head."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from geoviz.errors import UserError, is_out_of_memory
from geoviz.registry import Registration


class WholeNetwork(nn.Module):
    """Without `classes` it is built only to be sized or timed, and may have any number of outputs."""

    def __init__(self, registration: Registration, shape: tuple[int, ...], classes: int | None) -> None:
        super().__init__()
        name = registration.name
        arguments = (shape, classes or 2) if registration.details["takes_arguments"] else ()
        try:
            logits = self._build(partial(registration.code, *arguments), shape)
        except Exception as error:  # The user's code can fail in any way.
            if is_out_of_memory(error):
                raise
            raise UserError(
                f"The network {name} fails for inputs of shape {shape} ({type(error).__name__}: {error}). "
                "Mend its factory, or choose another network (--arch)."
            ) from error
        if not isinstance(logits, Tensor) or logits.shape != (2, classes or logits.shape[-1]):
            found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise UserError(
                f"For 2 inputs the network {name} gives {found}. It must give one tensor of logits, of shape "
                f"(2, {classes or 'classes'})."
            )

    def _build(self, factory: Callable[[], nn.Module], shape: tuple[int, ...]) -> object:
        """Gives the output of a first pass."""
        try:
            self.network = factory()
            return self._first_pass(torch.zeros(2, *shape))
        except (RuntimeError, TypeError) as error:
            # Networks are sized on the meta device, where code that reads a tensor's values can't run.
            if torch.get_default_device().type != "meta" or "meta" not in str(error).lower():
                raise
        with torch.device("cpu"):
            return self._build(factory, shape)

    @torch.no_grad()
    def _first_pass(self, inputs: Tensor) -> object:
        """It also gives lazy layers their sizes."""
        if not isinstance(self.network, nn.Module):
            raise TypeError(f"its factory gives {type(self.network).__name__}, not an nn.Module")
        logits = self.eval()(inputs)
        self.train()
        return logits

    def forward(self, inputs: Tensor) -> Tensor:
        # A `view` in somebody's code fails in any other layout.
        return self.network(inputs.clone(memory_format=torch.contiguous_format))
