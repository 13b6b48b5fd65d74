"""Certifying a set of images, in rounds over all of them."""

import time
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from geoviz.models.calling import checked_labels, placed
from geoviz.models.class_matching import labels_as_outputs
from geoviz.smoothing.audit import audited_draws
from geoviz.smoothing.bounds import Counts
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.noise import Noise
from geoviz.smoothing.protocols import rule_for
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import CertifySettings
from geoviz.smoothing.tally import Tally
from geoviz.steps import Progress, Steps, finish

_STEP_SECONDS = 0.25
_QUICK_CHOICE = 24  # With `radii`, this many draws choose the class if three quarters of them agree.
_NAMING_DRAWS = 100  # With `radii`, an image that adds nothing more to the table gets this long to prove its class.


def certify(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    sigma: float,
    *,
    batch_size: int | None = None,
    device: str | torch.device | None = None,
    **settings: Any,
) -> Certificate:
    """Certify the model, smoothed with Gaussian noise of this σ, on each image.

    `settings` are the fields of `CertifySettings`: n, alpha, n0, radii, live, precision and seed.
    """
    checked = CertifySettings(sigma=sigma, **settings)
    if explanation := checked.out_of_reach():
        warnings.warn(explanation, stacklevel=2)
    model = placed(model, device)
    labels = labels_as_outputs(model, images, labels)
    return finish(Certification(model, images, labels, checked, batch_size).steps())


class Certification:
    """Between any two steps `tally` gives a valid certificate, and another process can resume from it."""

    def __init__(
        self,
        model: nn.Module,
        images: Tensor,
        labels: Tensor | None,
        settings: CertifySettings,
        batch_size: int | None = None,
        tally: Tally | None = None,
        noise: type[Noise] = Noise,
    ) -> None:
        """Without labels, whichever class is chosen for an image stands in for its label."""
        self.settings = settings
        self.rule = rule_for(settings)
        self.sampler = Sampler(model, images, settings, batch_size, noise)
        self._has_labels = labels is not None
        if labels is None:
            labels = torch.full((len(images),), -1, device="cpu")
        else:
            labels = checked_labels(labels, len(images), self.sampler.classes)
        self.tally = tally or Tally.blank(labels.cpu().numpy(), settings.largest_radius)
        if self.sampler.engine == "fast" and self.tally.engine not in (None, "fast"):
            self.sampler.give_up_fast_engine(model_repeats=self.tally.engine != "row_by_row")
        if not self._can_resume():
            self._discard_votes()
        self.tally.engine = self.sampler.engine
        self.tally.precision = self.sampler.precision
        self._samples = 0
        self._seconds = 0.0

    def _can_resume(self) -> bool:
        """Whether the votes so far were cast in the way that the rest will be."""
        if self.sampler.engine == "row_by_row":
            # Draws that no seed controls may come from a generator that has started again.
            return self.tally.engine == "row_by_row" and self.sampler.behaviour.is_seedable
        return self.tally.engine in (None, self.sampler.engine)

    def _discard_votes(self) -> None:
        blank = Tally.blank(self.tally.labels, self.settings.largest_radius)
        self.tally = replace(
            blank, engine=self.sampler.engine, precision=self.sampler.precision, audit_failed=self.tally.audit_failed
        )

    def steps(self) -> Steps[Certificate]:
        for progress in self._rounds():
            if self.tally.engine != self.sampler.engine:
                break
            yield progress
        if self.tally.engine != self.sampler.engine:
            # The fast engine failed its audit. The model counts the same draws, and each look is judged again.
            self.tally.audit_failed = True
            self._discard_votes()
            self._samples = 0
            self._seconds = 0.0
            yield from self._rounds()
        return Certificate.of(self.settings, self.tally)

    def _rounds(self) -> Steps[None]:
        tally = self.tally
        for look, target in enumerate(self.rule.looks):
            for group, members in enumerate(self.sampler.groups):
                if tally.chosen[members[0]] < 0:
                    self._choose(group, members)
                rows = members[tally.open[members] & (tally.draws[members] < target)]
                # A group's open images always have the same number of draws.
                while len(rows) and tally.draws[rows[0]] < target:
                    start = int(tally.draws[rows[0]])
                    stop = min(target, start + self._draws_in_a_step(len(rows)))
                    counts = self._count(group, rows, start, stop)
                    tally.votes[rows] += counts[np.arange(len(rows)), tally.chosen[rows]]
                    tally.draws[rows] = stop
                    if stop == target:
                        self._judge(look, rows)
                    yield self._progress()

    def _choose(self, group: int, rows: Counts) -> None:
        """Draws with negative numbers choose the class, so none of them is ever counted for it."""
        n0 = self.settings.n0
        first = min(n0, _QUICK_CHOICE) if self.settings.radii else n0
        counts = self._count(group, rows, -first, 0)[:, :-1]
        unclear = (counts.max(axis=1) < 0.75 * first) & (first < n0)
        if unclear.any():
            counts[unclear] += self._count(group, rows[unclear], -n0, -first)[:, :-1]
        self.tally.chosen[rows] = counts.argmax(axis=1)
        if not self._has_labels:
            self.tally.labels[rows] = self.tally.chosen[rows]
        self.tally.choosing_draws[rows] = np.where(unclear, n0, first)

    def _count(self, group: int, rows: Counts, start: int, stop: int) -> Counts:
        self.sampler.compile_if_due()
        started = time.perf_counter()
        counts = self.sampler.count_votes(group, torch.from_numpy(rows), start, stop).numpy()
        seconds = time.perf_counter() - started
        self.tally.seconds[rows] += seconds / len(rows)
        self.tally.backend = self.sampler.network.backend
        if self.sampler.is_audited:
            self.tally.audited[rows] += len(audited_draws(start, stop))
        self._samples += len(rows) * (stop - start)
        self._seconds += seconds
        return counts

    def _judge(self, look: int, rows: Counts) -> None:
        tally = self.tally
        draws = self.rule.looks[look]
        proved, ceiling = self.rule.judge(look, tally.votes[rows], tally.proved[rows], tally.ceiling[rows])
        tally.proved[rows] = proved
        tally.ceiling[rows] = ceiling
        if self.settings.radii:
            undecided = (proved < ceiling) & (tally.chosen[rows] == tally.labels[rows])
            tally.open[rows] = undecided | ((proved < 0) & (draws < min(_NAMING_DRAWS, self.settings.n)))
        else:
            tally.open[rows] = draws < self.settings.n

    def _draws_in_a_step(self, images: int) -> int:
        """Only the pace of progress reports depends on the clock; the noise and the tests never do."""
        samples = _STEP_SECONDS * self._samples / self._seconds if self._seconds else 1
        block = self.sampler.noise.block
        return block * max(1, round(samples / images / block))

    def _progress(self) -> Progress:
        """With `radii` the time left is the most that it can take."""
        tally = self.tally
        left = int((self.settings.n - tally.draws[tally.open]).sum())
        done = int(tally.draws.sum())
        seconds_left = left * self._seconds / self._samples
        return Progress(stage="Certifying", fraction=done / (done + left), seconds_left=seconds_left)
