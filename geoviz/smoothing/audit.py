"""Checking a share of the fast engine's votes against the model itself."""

from collections.abc import Callable

import torch
from torch import Tensor

from geoviz.graph.checking import close_calls
from geoviz.models.calling import top_class

# The model takes up to 30 times as long for a vote, so this costs up to 3%. A prime visits every place in a batch.
AUDIT_EVERY = 997
_GROSS_ERROR = 10  # times the close-call margin


class AuditFailed(Exception):
    def __init__(self, model_repeats: bool) -> None:
        self.model_repeats = model_repeats  # If not, the model disagrees with itself too.


def audited_draws(start: int, stop: int) -> range:
    """Draw 0 is among them, and every image takes that one."""
    return range(start + -start % AUDIT_EVERY, stop, AUDIT_EVERY)


class Audit:
    """Collects the engine's logits on audited draws, so that the model can check them in whole batches."""

    def __init__(self, model_logits: Callable[[Tensor], Tensor], margin: float, batch_size: int) -> None:
        self.model_logits = model_logits
        self.margin = margin
        self.batch_size = batch_size
        self._inputs: list[Tensor] = []
        self._logits: list[Tensor] = []

    def add(self, inputs: Tensor, logits: Tensor) -> None:
        self._inputs.append(inputs)
        self._logits.append(logits.clone())
        if sum(map(len, self._inputs)) >= self.batch_size:
            self.settle()

    def settle(self) -> None:
        if not self._inputs:
            return
        inputs = torch.cat(self._inputs)
        logits = torch.cat(self._logits)
        self._inputs = []
        self._logits = []
        truth = self.model_logits(inputs)
        if self._differ(logits, truth):
            raise AuditFailed(model_repeats=not self._differ(self.model_logits(inputs), truth))

    def _differ(self, logits: Tensor, truth: Tensor) -> bool:
        """A gross error in a logit fails too: it may have changed a vote that wasn't audited."""
        other_vote = top_class(logits) != top_class(truth)
        allowed = _GROSS_ERROR * self.margin + 1e-3 * (truth.amax(dim=1) - truth.amin(dim=1))
        gross_error = (logits - truth).abs().amax(dim=1) > allowed
        # The model itself casts the vote in a close call.
        return bool(((other_vote | gross_error) & ~close_calls(logits, self.margin)).any())
