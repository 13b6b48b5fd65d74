"""A trained model's figures. Each is kept under what decides it, so no sweep measures anything twice."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from geoviz.data import cifar10c
from geoviz.data.dataset import Dataset
from geoviz.evaluation.attacks.evaluation import attack_steps
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.evaluation.geodesic import measure_path
from geoviz.evaluation.perturbations import suite_for
from geoviz.evaluation.perturbed import cifar10c_accuracies, perturbed_hits
from geoviz.experiments.certifications import tallied
from geoviz.experiments.geodesics import path_between
from geoviz.experiments.library import ModelFile
from geoviz.experiments.sweeps.plan import AttackStep, GeodesicStep, PerturbStep, Trial
from geoviz.experiments.sweeps.results import Measure
from geoviz.models.borrowing import logits_of, top_class
from geoviz.models.classifier import Classifier
from geoviz.paths import data_folder
from geoviz.settings import Record
from geoviz.smoothing.settings import CertifySettings
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.store.files import read_json, write_json
from geoviz.store.store import content_key
from geoviz.transport.fitting import stored_embedding

Found = dict[str, Measure]
CLEAN, AVERAGE_RADIUS, RADIUS = "Clean", "ACR", "ℓ2 radius"


def measure(store: Store, trial: Trial, file: ModelFile, data: Dataset) -> Steps[Found]:
    """Where two steps give a figure of one name, the first stands."""
    asked, data = trial.measures, data.divided()
    if asked.split == "validation":
        data = replace(data, test=data.train.hold_out(trial.config.validation)[1])
    subject = _Subject(store, file.load().to(data.test.labels.device), data, (file.digest(), data.test.fingerprint))
    parts: list[tuple[Record, Callable[[], Steps[Found]]]] = [(s, partial(subject.attacked, s)) for s in asked.attack]
    for step in asked.certify:
        settings = step.settings_for(trial.config)
        parts.append((step, partial(subject.certified, settings, step.limit)))
    if asked.geodesic:
        parts.append((asked.geodesic, partial(subject.geodesic, asked.geodesic)))
    if asked.perturbed:
        parts.append((asked.perturbed, partial(subject.perturbed, asked.perturbed, trial.config.perturb)))
    hits = top_class(logits_of(subject.model, data.test.stored)) == data.test.labels
    found = {CLEAN: Measure.of_hits(hits.cpu().numpy())}
    for request, work in parts:
        path = subject.path("measures", request.model_dump(mode="json"))
        if not path.is_file():
            write_json(path, {name: each.model_dump() for name, each in (yield from work()).items()})
        found |= {name: Measure(**each) for name, each in read_json(path).items() if name not in found}
    return found


@dataclass(frozen=True)
class _Subject:
    store: Store
    model: Classifier
    data: Dataset
    identity: tuple[str, str]

    def path(self, kind: str, *request: object) -> Path:
        return self.store.root / "results" / f"{kind}-{content_key(self.identity, request)}.json"

    def attacked(self, step: AttackStep) -> Steps[Found]:
        test, settings = (
            self.data.test.limited(step.limit),
            AttackSettings(**step.model_dump(exclude={"name", "limit"})),
        )
        result = yield from attack_steps(self.model, test.stored, test.labels, settings)
        return {step.title: Measure.of_hits((result.predictions == result.labels).cpu().numpy())}

    def certified(self, settings: CertifySettings, limit: int) -> Steps[Found]:
        path = self.path("tally", settings.model_dump(mode="json"), limit)
        certificate = yield from tallied(self.model, self.data.test.limited(limit), settings, path)
        radii = [radius for radius in settings.table_radii() if radius <= settings.largest_radius]
        found = {f"r = {r:g}": Measure.of_hits(certificate.proved_at(r), RADIUS, r) for r in radii}
        if (average := certificate.average_radius) is not None:
            found[AVERAGE_RADIUS] = Measure(value=average, examples=len(certificate.labels), is_share=False)
        return found

    def geodesic(self, step: GeodesicStep) -> Steps[Found]:
        near, far = map(self.data.class_index, step.classes)
        path = path_between(self.data, (near, far), (yield from stored_embedding(self.store, self.data, step)), step)
        curve = measure_path(self.model, path, (near, far), step.points, step.labels, step.seed)
        loss = partial(Measure, examples=curve.pairs, is_share=False)
        points = zip(curve.t.tolist(), curve.loss.tolist(), strict=True)
        found = {f"Loss at t = {t:.3g}": loss(value=value, curve="Position t", x=t) for t, value in points}
        return {
            "Peak loss": loss(value=float(curve.loss.max())),
            "Variation": loss(value=curve.total_variation),
        } | found

    def perturbed(self, step: PerturbStep, own_suite: str) -> Steps[Found]:
        found, test = Found(), self.data.test.limited(step.limit)
        for title, name in ({str(name): str(name) for name in step.suites} or {"Perturbed": own_suite}).items():
            if suite := suite_for(name, self.data.spec):
                found[title] = Measure.of_hits(perturbed_hits(self.model, test, suite).numpy())
            yield Progress(stage="Perturbing", fraction=len(found) / max(1, len(step.suites)))
        if step.cifar10c:
            each = yield from cifar10c_accuracies(self.model, data_folder() / cifar10c.FOLDER, step.limit)
            found[cifar10c.FOLDER] = Measure(value=cifar10c.benchmark_mean(each), examples=len(test))
        return found
