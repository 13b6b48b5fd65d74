"""Extra passes of a training step, on inputs that batch norm should not remember."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn

from geoviz.models.calling import evaluating


@contextmanager
def untracked_statistics(model: nn.Module) -> Iterator[None]:
    """Batch norm still normalises by the batch, but its running statistics stay as they are."""
    norms = _training_norms(model)
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True


@contextmanager
def evaluating_with_batch_statistics(model: nn.Module) -> Iterator[None]:
    """No dropout, as in evaluation, for a pass whose gradient trains the weights.

    With running statistics, that gradient would keep shifting and scaling a batch norm's input. The main loss, which
    normalises by the batch, can't see that drift, so nothing would stop it.
    """
    norms = _training_norms(model)
    with untracked_statistics(model), evaluating(model):
        for norm in norms:
            norm.training = True
        yield


def _training_norms(model: nn.Module) -> list[Any]:
    return [module for module in model.modules() if module.training and getattr(module, "track_running_stats", False)]
