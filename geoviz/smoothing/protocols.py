"""When to test the votes, and what each test proves.

A look is an interim analysis, after a fixed number of draws. Every protocol spends at most α on an image, in all.
"""

import math
from typing import Protocol

import numpy as np
from scipy.special import betainc, ndtr

from geoviz.smoothing import bounds
from geoviz.smoothing.bounds import NO_RADIUS, Counts, Floats
from geoviz.smoothing.settings import CertifySettings

# Chosen on validation digits: it loses about a tenth of a point at the worst radius of a table.
_GIVE_UP = 0.06


class Rule(Protocol):
    looks: list[int]  # numbers of draws, rising to n

    def judge(self, look: int, votes: Counts, proved: Floats, ceiling: Floats) -> tuple[Floats, Floats]:
        """Each image's radius now, and the most that it may still reach. It is decided once the two meet."""
        ...


def rule_for(settings: CertifySettings) -> Rule:
    return StopWhenDecided(settings) if settings.radii else FullSample(settings)


def _geometric(first: int, last: int, ratio: float) -> list[int]:
    count = math.ceil(math.log(last / first, ratio) - 0.5) if last > first else 0
    return [*(round(first * ratio**i) for i in range(count)), last]


class FullSample:
    """All n draws. With one look this is Cohen et al.'s CERTIFY; a live run shares a tenth of α among earlier ones."""

    def __init__(self, settings: CertifySettings) -> None:
        self.settings = settings
        self.looks = _geometric(100, settings.n, 1.6) if settings.live else [settings.n]
        self.early_alpha = (settings.alpha - settings.last_alpha) / max(1, len(self.looks) - 1)

    def judge(self, look: int, votes: Counts, proved: Floats, ceiling: Floats) -> tuple[Floats, Floats]:
        settings = self.settings
        draws = self.looks[look]
        alpha = settings.last_alpha if draws == settings.n else self.early_alpha
        proved = np.maximum(proved, bounds.radius_for(bounds.lower_bound(votes, draws, alpha), settings.sigma))
        if draws == settings.n:
            return proved, proved
        hoped = bounds.radius_for(bounds.upper_bound(votes, draws, self.early_alpha), settings.sigma)
        return proved, np.maximum(proved, np.minimum(ceiling, hoped))


class StopWhenDecided:
    """A sequential test for each radius, and no more draws once each is passed or given up.

    A radius counts only when all smaller ones have passed. A false certificate therefore needs the smallest false
    radius to pass its own test, so each test may spend the whole of α. Within a test, the exact chances of passing
    at each look add up to at most α. Giving up can lose a certificate but never forge one.
    """

    def __init__(self, settings: CertifySettings) -> None:
        n = settings.n
        alpha = settings.alpha
        self.looks = _geometric(16, n, 1.2)
        self.radii = np.array(sorted({0.0, *(r for r in settings.radii or () if r <= settings.largest_radius)}))
        self.wanted = np.isin(self.radii, settings.radii or ())
        rate = ndtr(-self.radii / settings.sigma)
        # The last look stays within half a percent of the fixed-n test; the early looks share what that leaves of α.
        fixed = bounds.allowed_errors(n, rate, alpha)
        last = np.maximum(fixed - np.maximum(fixed, 0) // 200, bounds.allowed_errors(n, rate, alpha / 2))
        spare = alpha - bounds.chance_of_at_most(last, n, rate)
        spent = np.zeros_like(spare)
        self.allowed = []
        for number, draws in enumerate(self.looks[:-1], start=1):
            # What earlier looks could not use carries over, which matters at radii that few draws can't reach.
            unspent = spare * number / (len(self.looks) - 1) - spent
            self.allowed.append(bounds.allowed_errors(draws, rate, unspent / 2))
            spent += bounds.chance_of_at_most(self.allowed[-1], draws, rate)
        self.allowed.append(last)

    def judge(self, look: int, votes: Counts, proved: Floats, ceiling: Floats) -> tuple[Floats, Floats]:
        errors = (self.looks[look] - votes)[:, None]
        proved = self._largest((self.radii <= proved[:, None]) | (errors <= self.allowed[look]))
        if look == len(self.looks) - 1:
            return proved, proved
        hopeful = (self.radii <= proved[:, None]) | ((self.radii <= ceiling[:, None]) & ~self._hopeless(look, errors))
        return proved, np.maximum(proved, self._largest(hopeful, among=self.wanted))

    def _largest(self, passes: np.ndarray, among: np.ndarray | bool = True) -> Floats:
        return np.where(np.logical_and.accumulate(passes, axis=1) & among, self.radii, NO_RADIUS).max(axis=1)

    def _hopeless(self, look: int, errors: Counts) -> np.ndarray:
        """Whether so many errors so early would be rare, were the image only just to pass at n."""
        share = self.looks[look] / self.looks[-1]
        budget = np.maximum(self.allowed[-1], 0)
        # That count is hypergeometric; this binomial has its mean and variance.
        rate = 1 - (1 - share) * (1 - budget / self.looks[-1])
        room = budget * share / rate - errors + 1
        chance = np.where(room > 0, betainc(np.maximum(errors, 1), np.maximum(room, 1e-9), rate), 0.0)
        # Late looks are costly and concern few images, so they may give up more readily.
        return np.asarray((errors > 0) & (chance < _GIVE_UP * share))
