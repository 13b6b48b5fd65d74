"""Whether a rewritten model may stand in for the original."""

from collections.abc import Callable

import torch
from torch import Tensor


def rounding_limit(logits: Tensor) -> float:
    """A difference in logits that rounding may explain: tiny beside the usual gap between classes."""
    return 5e-5 * float((logits.amax(dim=-1) - logits.amin(dim=-1)).mean())


def close_call_margin(logits: Tensor) -> float:
    """Top two logits that are this near go to the model itself."""
    return 4 * rounding_limit(logits)


def close_calls(logits: Tensor, margin: float) -> Tensor:
    """Where the top two logits are near enough for rounding to matter, or one isn't finite."""
    rivals = logits > logits.amax(dim=-1, keepdim=True) - margin
    return rivals.sum(dim=-1, dtype=torch.int32) != 1


def agrees(candidate: Callable[[], Tensor], logits: Tensor) -> bool:
    """Whether the candidate runs, and gives these logits up to rounding."""
    try:
        got = candidate()
    except Exception:  # A rewritten graph may fail in any way, such as on a batch size fixed while recording.
        return False
    limit = rounding_limit(logits)
    return got.shape == logits.shape and bool(logits.isfinite().all() and ((got - logits).abs() <= limit).all())
