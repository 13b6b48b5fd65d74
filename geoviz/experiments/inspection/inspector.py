"""Computing a report, the cheapest and most telling parts first."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from geoviz.data.dataset import Dataset
from geoviz.devices import seeded_generator
from geoviz.evaluation.accuracy import share
from geoviz.evaluation.attacks.attacker import Attacker, pgd_searches
from geoviz.evaluation.attacks.curves import QUICK, THOROUGH, attack_curve, reference_eps
from geoviz.evaluation.attacks.threat import Norm, Threat
from geoviz.evaluation.corruptions import CORRUPTIONS, corrupted
from geoviz.evaluation.geodesic import score_pairs
from geoviz.experiments.inspection.choosing_sigma import suitable_sigma
from geoviz.experiments.inspection.report import Clean, Corruptions, InspectSettings, Peer, Report, Smoothed
from geoviz.experiments.library import find_model
from geoviz.models.borrowing import device_of, logits_of, top_class
from geoviz.models.classifier import Classifier
from geoviz.models.graph.recording import record
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.settings import CertifySettings
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.transport.embeddings import Pixels

PEERS = ("mnist-erm", "mnist-pgd", "mnist-gaussian")
NORMS: tuple[Norm, ...] = ("linf", "l2")
_WORK = {"small": 6e8, "large": 3.5e9}  # multiplications of one pass over all attacked images, by their size
_MOST_PAIRS = 45


class Inspector:
    """`report` is whole between any two steps. Parts that it already has are not computed again."""

    def __init__(
        self,
        name: str,
        model: Classifier,
        data: Dataset,
        settings: InspectSettings,
        store: Store,
        report: Report | None = None,
    ) -> None:
        self.model, self.data, self.settings, self.store = model, data, settings, store
        self.report = report or Report(
            model=name, card=model.card, data=data.name, data_title=data.title, settings=settings
        )
        self.test = data.test.limited(settings.limit).to(device_of(model))
        # A dearer network is tested on fewer images. The count doesn't depend on the machine, so reports repeat.
        self.work = record(model, self.test.inputs(slice(2))).multiplications + 1e6
        affordable = _WORK["small" if self.test.stored[0].numel() <= 1024 else "large"] / self.work
        self.affordable = 1000 if settings.thorough else int(min(200, max(30, round(affordable, -1))))
        self.few = self.test.limited(self.affordable)

    def steps(self) -> Steps[Report]:
        report = self.report
        parts: list[tuple[str, float, object, Callable[[], Steps[None]]]] = [
            ("Classifying the test images", 1, report.clean, self._clean),
            ("Attacking in ℓ∞", 5, report.attacks, lambda: self._attack("linf")),
            ("Attacking in ℓ2", 5, report.attacks[1:], lambda: self._attack("l2")),
            ("Comparing with the gallery", 1, report.peers, self._peers),
            ("Damaging the images", 2, report.corruptions, self._corruptions),
            ("Walking between the classes", 1, report.pairs, self._pairs),
            ("Certifying", 3, report.smoothed, self._smoothed),
        ]
        done, total = 0.0, sum(part[1] for part in parts)
        for stage, weight, present, compute in parts:
            yield (progress := Progress(stage=stage, fraction=done / total))
            yield from () if present else (progress for _ in compute())
            done += weight
        self._add(finished=True)
        return self.report

    def _add(self, **parts: Any) -> None:
        self.report = self.report.model_copy(update=parts)

    def _clean(self) -> Steps[None]:
        test, answers = (
            self.test.limited(
                None if self.settings.thorough or self.settings.limit else max(2000, int(round(1e10 / self.work, -3)))
            ),
            [],
        )
        for images in test.stored.split(500):
            answers.append(top_class(logits_of(self.model, images)))
            yield Progress(stage="", fraction=0)
        cells, counts = torch.stack([test.labels, torch.cat(answers)], dim=1).cpu().unique(dim=0, return_counts=True)
        confusion = torch.cat([cells, counts[:, None]], dim=1).tolist()
        self._add(clean=Clean(accuracy=share(torch.cat(answers) == test.labels), images=len(test), confusion=confusion))

    def _attack(self, norm: Norm) -> Steps[None]:
        attacker = Attacker(self.model, self.few.stored, self.few.labels, self.settings.seed)
        curve = yield from attack_curve(attacker, norm, THOROUGH if self.settings.thorough else QUICK)
        self._add(attacks=[*self.report.attacks, curve], has_softmax=attacker.surrogate.has_softmax)

    def _peers(self) -> Steps[None]:
        """Gallery models that know this data, under one and the same attack as the model."""
        peers = {name: find_model(self.store, name).load() for name in PEERS if name != self.report.model}
        rows = []
        for name, model in peers.items():
            same_task = (model.card.spec, model.card.class_names) == (self.data.spec, self.data.class_names)
            if same_task and (row := (yield from self._peer(name, model.to(device_of(self.model))))).clean > 0.5:
                rows.append(row)
        self._add(peers=[(yield from self._peer(self.report.model, self.model)), *rows] if rows else [])

    def _peer(self, name: str, model: nn.Module) -> Steps[Peer]:
        attacker, robust = Attacker(model, self.few.stored, self.few.labels, self.settings.seed), {}
        for norm in NORMS:
            threat = Threat(norm, reference_eps(norm, attacker.spec), attacker.spec)
            rows = torch.arange(len(self.few), device=self.few.labels.device)
            _, answers = yield from attacker.break_all(pgd_searches(20), rows, threat)
            robust[str(norm)] = share(answers == attacker.labels)
        return Peer(name=name, clean=share(attacker.clean == attacker.labels), **robust)

    def _corruptions(self) -> Steps[None]:
        if self.data.spec.kind != "image":
            return
        images, generator = self.few.inputs(), seeded_generator("cpu", self.settings.seed)
        accuracy: dict[str, list[float]] = {}
        for name in CORRUPTIONS:
            damaged = (corrupted(images, name, severity, generator) if severity else images for severity in range(6))
            accuracy[name] = [share(top_class(logits_of(self.model, each)) == self.few.labels) for each in damaged]
            yield Progress(stage="", fraction=0)
        self._add(corruptions=Corruptions(images=len(images), accuracy=accuracy))

    def _pairs(self) -> Steps[None]:
        """Every pair of up to ten classes; of more, the pairs that are confused most."""
        assert self.report.clean
        present = self.test.labels.unique().tolist()
        confused = [
            (a, b)
            for a, b, _ in sorted(self.report.clean.confusion, key=lambda cell: -cell[2])
            if a != b and b in present
        ]
        first_ten = [(a, b) for a in present[:10] for b in present[:10] if a < b]
        pairs = list(dict.fromkeys((min(pair), max(pair)) for pair in confused + first_ten))[:_MOST_PAIRS]
        space, size = Pixels(self.data.spec), max(4, self.affordable // 10)
        self._add(pairs=(yield from score_pairs(self.model, self.test, pairs, space, size, 7, "mixed")))

    def _smoothed(self) -> Steps[None]:
        sigma = self.model.card.sigma or suitable_sigma(self.model, self.data.train.limited(32))
        few = self.few.limited(None if self.settings.thorough else 100)
        n = 10_000 if self.settings.thorough else max(200, min(1000, 100 * (self.affordable // 25)))
        settings = CertifySettings(sigma=sigma, n=n, n0=50, seed=self.settings.seed)
        found = yield from Certification(self.model, few.stored, few.labels, settings).steps()
        radii = [settings.largest_radius * step / 40 for step in range(40)]
        results = {"certified_accuracy": [found.accuracy_at(r) for r in radii], "average_radius": found.average_radius}
        fixed = {"sigma": sigma, "n": n, "alpha": settings.alpha, "largest_radius": settings.largest_radius}
        self._add(smoothed=Smoothed(images=len(few), radii=radii, **results, **fixed))
