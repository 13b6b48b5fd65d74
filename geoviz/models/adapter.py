"""One calling convention for ordinary modules: float32 inputs in, a row of two or more logits out."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from geoviz.data.dataset import as_float
from geoviz.errors import UserError
from geoviz.models.analysis.ranges import LOG_PROBABILITY, PROBABILITY
from geoviz.models.analysis.tracing import trace
from geoviz.models.calling import checked_inputs, device_of, evaluating, spec_for

Meaning = Literal["logits", "logit", "sigmoid", "probability", "log probability"]  # of a model's output
_SIGMOIDS = {"sigmoid", "special_expit"}
_TINY = 1e-7  # A probability is kept this far from 0 and 1, so that its logit is finite.


def adapted(model: nn.Module, inputs: Any) -> "tuple[Adapter, Tensor]":
    """The model behind an adapter, and the inputs as a tensor of bytes or float32, once they are known to fit."""
    given = torch.as_tensor(inputs)
    checked = checked_inputs(model, given)
    return Adapter(model, as_float(checked[[0, -1]]).to(device_of(model)), given.dtype), checked


class Adapter(nn.Module):
    """Runs the model in its own precision, and changes nothing in it. One output z becomes the logits (0, z)."""

    def __init__(self, model: nn.Module, pair: Tensor, given_dtype: torch.dtype) -> None:
        super().__init__()
        self.model = model
        self.spec = spec_for(model, pair)
        self.dtype = _commonest_dtype(model)
        # A module in half precision may do its own casting, so the inputs as they were given come first.
        dtypes = [self.dtype, torch.float32] if given_dtype == self.dtype else [torch.float32, self.dtype]
        with evaluating(model), torch.no_grad():
            output = self._first_output(pair, list(dict.fromkeys(dtypes)))
            self.classes = max(2, output.shape[1])
            self._meaning = self._meaning_of_one_output(pair, output) if output.shape[1] == 1 else "logits"

    def forward(self, inputs: Tensor) -> Tensor:
        match self._meaning:
            case "logits":
                return self._output(inputs)
            case "logit":
                logit = self._output(inputs)
            case "sigmoid":
                logit = self._logit_before_sigmoid(inputs)
            case "probability":
                logit = self._output(inputs).logit(eps=_TINY)
            case "log probability":
                logit = self._output(inputs).exp().logit(eps=_TINY)
        return F.pad(logit, (1, 0))

    def _output(self, inputs: Tensor) -> Tensor:
        """The model's own numbers, a row an input, in float32 or better."""
        output = _scores_in(self.model(inputs if self.input_dtype == inputs.dtype else inputs.to(self.input_dtype)))
        if output.dim() < 2:  # One output for each input, or a batch of one that the model squeezed.
            output = output.reshape(len(inputs), -1)
        return output if output.dtype in (torch.float32, torch.float64) else output.float()

    def _first_output(self, pair: Tensor, dtypes: list[torch.dtype]) -> Tensor:
        """Sets `input_dtype` to the first of these that the model takes."""
        for dtype in dtypes:
            try:
                returned = self.model(pair.to(dtype, copy=True))
                break
            except (RuntimeError, ValueError) as error:
                if dtype == dtypes[-1]:
                    raise UserError(
                        f"The model can't take {dtype_name(dtype)} inputs of shape {tuple(pair.shape[1:])} "
                        f"(images are NCHW): {error}"
                    ) from error
        self.input_dtype = dtype
        output = _scores_in(returned)
        if output.dim() not in (1, 2) or len(output) != len(pair) or output.numel() == 0:
            raise UserError(
                f"The model must return logits, a row an input, but for 2 inputs its output has shape "
                f"{tuple(output.shape)}. Return shape (N, classes), or (N,) for two classes."
            )
        if output.dim() == 1 and not output.is_floating_point():
            raise UserError("The model returns a class for each input. Return its logits instead.")
        return output.reshape(len(pair), -1)

    def _meaning_of_one_output(self, pair: Tensor, output: Tensor) -> Meaning:
        """Read from the operations that compute it, since a few logits may well lie between 0 and 1."""
        possible = trace(self._output, pair).output_range
        if possible and possible.matches(PROBABILITY):
            probability, logit = self._with_sigmoid_input(pair.clone())
            ends_in_sigmoid = logit is not None and (logit.sigmoid() - probability).abs().max() < 0.01
            return "sigmoid" if ends_in_sigmoid else "probability"
        if possible and possible.matches(LOG_PROBABILITY):
            return "log probability"
        if (possible is None or possible.low >= 0) and ((output >= 0) & (output <= 1)).all():
            raise UserError(
                "The model has one output, and its operations don't show whether that is a logit or a probability. "
                "Return two columns instead: (0, logit) or (1 - p, p)."
            )
        return "logit"

    def _logit_before_sigmoid(self, inputs: Tensor) -> Tensor:
        """The sigmoid's input keeps the gradient that saturation would lose; the probability decides the class."""
        probability, logit = self._with_sigmoid_input(inputs)
        if logit is None:
            return probability.logit(eps=_TINY)
        return torch.where((logit > 0) == (probability > 0.5), logit, probability - 0.5)

    def _with_sigmoid_input(self, inputs: Tensor) -> tuple[Tensor, Tensor | None]:
        with _LastSigmoid() as last:
            output = self._output(inputs)
        if last.input is None or last.input.numel() != output.numel():
            return output, None
        return output, last.input.reshape(-1, 1).to(output.dtype)


class _LastSigmoid(TorchFunctionMode):
    input: Tensor | None = None

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name = getattr(function, "__name__", "")
        if args and name.removesuffix("_") in _SIGMOIDS:
            self.input = args[0].clone() if name.endswith("_") else args[0]
        return function(*args, **(kwargs or {}))


def _scores_in(output: Any) -> Tensor:
    if isinstance(output, Tensor):
        return output
    if isinstance(output, Mapping):
        tensors = [value for value in output.values() if isinstance(value, Tensor)]
        if "logits" not in output and len(tensors) != 1:
            raise UserError(
                f"The model returns a dict with the keys {', '.join(map(str, output))}. Put its logits under 'logits'."
            )
        return _scores_in(output["logits"]) if "logits" in output else tensors[0]
    if hasattr(output, "logits"):
        return _scores_in(output.logits)
    if isinstance(output, tuple | list) and output:
        return _scores_in(output[0])
    raise UserError(
        f"The model returns {type(output).__name__}. It must return logits: a tensor, a dict or object that holds "
        "them as 'logits', or a tuple that starts with them."
    )


def _commonest_dtype(model: nn.Module) -> torch.dtype:
    sizes = Counter[torch.dtype]()
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        if tensor.is_floating_point():
            sizes[tensor.dtype] += tensor.numel()
    return sizes.most_common(1)[0][0] if sizes else torch.float32


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
