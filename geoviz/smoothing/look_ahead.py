"""Casting votes before they are asked for. Early stopping asks for a few at a time, which would leave a GPU idle."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class _Cast(NamedTuple):
    rows: Tensor  # ascending
    draws: range
    votes: Tensor  # of shape (rows, draws)

    def holds(self, rows: Tensor, start: int, stop: int) -> bool:
        return self.draws.start <= start and stop <= self.draws.stop and bool(torch.isin(rows, self.rows).all())


class LookAhead:
    """A draw's vote doesn't depend on when it is cast, and no test sees it early, so certificates are unchanged."""

    def __init__(self, cast: Callable[[int, Tensor, int, int], Tensor]) -> None:
        """`cast(group, rows, start, stop)` gives each row's vote on each of those draws."""
        self._cast = cast
        self._latest: dict[int, _Cast] = {}

    def votes(self, group: int, rows: Tensor, start: int, stop: int, horizon: int) -> Tensor:
        """If these draws aren't cast yet, all those up to `horizon` are."""
        latest = self._latest.get(group)
        if latest is None or not latest.holds(rows, start, stop):
            ascending = rows.sort().values
            draws = range(start, max(stop, horizon))
            latest = self._latest[group] = _Cast(ascending, draws, self._cast(group, ascending, start, draws.stop))
        first = latest.draws.start
        return latest.votes[torch.searchsorted(latest.rows, rows), start - first : stop - first]

    def forget(self) -> None:
        self._latest.clear()
