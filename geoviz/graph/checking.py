"""Whether a rewritten model may stand in for the original."""

from collections.abc import Callable

from torch import Tensor


def rounding_limit(logits: Tensor) -> float:
    """A difference in logits that rounding may explain: tiny beside the usual gap between classes."""
    return 5e-5 * float((logits.amax(dim=-1) - logits.amin(dim=-1)).mean())


def agrees(candidate: Callable[[], Tensor], logits: Tensor) -> bool:
    """Whether the candidate runs, and gives these logits up to rounding."""
    try:
        got = candidate()
    except Exception:  # A rewritten graph may fail in any way, such as on a batch size fixed while recording.
        return False
    limit = rounding_limit(logits)
    return got.shape == logits.shape and bool(logits.isfinite().all() and ((got - logits).abs() <= limit).all())
