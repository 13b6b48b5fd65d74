"""The result of a certification."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from geoviz.errors import UserError
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.smoothing.tally import Tally


@dataclass(frozen=True, eq=False)
class Certificate:
    """Promises about the smoothed classifier. Tensors have a row an image, and are on the CPU."""

    settings: CertifySettings
    tally: Tally

    @classmethod
    def of(cls, settings: CertifySettings, tally: Tally) -> "Certificate":
        return cls(settings, copy.deepcopy(tally))

    @property
    def predictions(self) -> Tensor:
        """-1 for an abstention."""
        return torch.tensor(np.where(self.tally.proved >= 0, self.tally.chosen, -1))

    @property
    def radii(self) -> Tensor:
        """In ℓ2 and pixel units; 0 for an abstention."""
        return torch.tensor(self.tally.proved.clip(min=0))

    @property
    def labels(self) -> Tensor:
        return torch.tensor(self.tally.labels)

    @property
    def samples_used(self) -> Tensor:
        """Forward passes, those that chose the class included."""
        return torch.tensor(self.tally.choosing_draws + self.tally.draws)

    @property
    def finished(self) -> bool:
        return not self.tally.open.any()

    @property
    def has_full_radii(self) -> bool:
        """False if sampling stopped early, so that the radii are cut short."""
        return self.finished and self.settings.radii is None

    def proved_at(self, radius: float) -> NDArray[np.bool_]:
        """Whether each image is right and proved to stay so within this radius."""
        return np.asarray((self.tally.chosen == self.tally.labels) & (self.tally.proved >= max(radius, 0)))

    def accuracy_at(self, radius: float) -> float:
        return float(self.proved_at(radius).mean())

    def open_at(self, radius: float) -> float:
        """The share that isn't proved at this radius yet, but may be."""
        tally = self.tally
        hopeful = tally.open & ((tally.chosen == tally.labels) | (tally.chosen < 0))
        return float(np.mean(hopeful & (tally.proved < radius) & (tally.ceiling >= radius)))

    @property
    def abstention_rate(self) -> float | None:
        """None with `radii`, where an image may be left before its class is proved."""
        return None if self.settings.radii else float(np.mean(self.tally.proved < 0))

    @property
    def average_radius(self) -> float | None:
        """The average certified radius, with 0 for a wrong answer; None if the radii are cut short."""
        if not self.has_full_radii:
            return None
        return float((self.radii * (self.predictions == self.labels)).mean())

    def summary(self) -> dict[str, Any]:
        radii = self.settings.table_radii()
        return self.settings.model_dump() | {
            "stops_early": self.settings.radii is not None,
            "finished": self.finished,
            "images": len(self.labels),
            "radii": list(radii),
            "certified_accuracy": [self.accuracy_at(radius) for radius in radii],
            "abstention_rate": self.abstention_rate,
            "average_radius": self.average_radius,
            "largest_radius": self.settings.largest_radius,
            "samples_used": int(self.samples_used.sum()),
            "precision": self.tally.precision or self.settings.precision,
            "engine": self.tally.engine,
            "backend": self.tally.backend,
            "audited_votes": int(self.tally.audited.sum()),
            "audit_failed": self.tally.audit_failed,
        }

    def tsv(self, indices: list[int] | None = None) -> str:
        """The log format of Cohen et al. `indices` are the images' places in their test set."""
        if not self.has_full_radii:
            raise UserError("A TSV needs every image's full radius. Certify without radii, and let it finish.")
        columns = (self.labels.tolist(), self.predictions.tolist(), self.radii.tolist(), self.tally.seconds.tolist())
        rows = zip(indices or range(len(self.labels)), *columns, strict=True)
        lines = (f"{i}\t{y}\t{seen}\t{round_down(r):g}\t{int(seen == y)}\t{time:.3f}\n" for i, y, seen, r, time in rows)
        return "idx\tlabel\tpredict\tradius\tcorrect\ttime\n" + "".join(lines)
