"""Hardening a model: plan the run, train it, give its owner the weights, and measure before against after."""

import re
from dataclasses import replace
from pathlib import Path

from geoviz.errors import UserError
from geoviz.jobs.protocol import StoredJob
from geoviz.jobs.running import run_job
from geoviz.library.housekeeping import current_run_name
from geoviz.library.imports import id_stem
from geoviz.library.model_files import MODEL_FILE, RUNS, find_by_digest, find_model
from geoviz.library.opening import Subject
from geoviz.library.original_keys import WEIGHTS_FILE, original_file, under_original_keys, weights_file
from geoviz.library.run_training import RunTraining
from geoviz.library.runs import Run
from geoviz.measures.requests import NAMES, SubjectRequest
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier
from geoviz.models.library_networks import OnnxNetwork
from geoviz.reports.before_and_after import before_and_after
from geoviz.reports.hardening import Hardening
from geoviz.reports.hardening_recipes import learns_from_labels, recipe, training_limit, with_sizes
from geoviz.reports.settings import HardenSettings
from geoviz.settings import command_line
from geoviz.steps import Progress, Steps
from geoviz.store import Status, Store
from geoviz.store.files import content_key, write_atomically
from geoviz.training.trainer import Trainer

VERSION = 5  # Raise it when a recipe changes.
ONNX_FILE = "weights.onnx"
EXAMPLE_FILE = "hardening-example.json"  # among the gallery's results


def planned(subject: Subject, settings: HardenSettings) -> Hardening:
    settings = with_sizes(settings, subject)
    return Hardening(settings=settings, config=recipe(subject, settings), notes=notes_on_training(subject, settings))


def notes_on_training(subject: Subject, settings: HardenSettings) -> tuple[str, ...]:
    """What the user should know before the minutes are spent."""
    data = subject.data
    train = data.divided().train
    limit = training_limit(train, settings.minutes)
    notes = []
    if data.undivided:
        notes.append(f"{data.title} has no test part, so a fifth of it is kept aside to measure on.")
        if subject.model.is_imported:
            notes.append("If the original was trained on these images, both models' figures are too good.")
    if limit:
        notes.append(f"In this time it trains on {limit:,} of the {len(train):,} images, evenly spaced.")
    present = len(train.limited(limit).labels.unique())
    if present < (outputs := len(data.class_names)) and learns_from_labels(subject, settings):
        notes.append(f"Only {present:,} of its {outputs:,} classes have training examples. It will forget the others.")
    return tuple(notes)


def harden_in_memory(store: Store, subject: Subject, settings: HardenSettings) -> Steps[tuple[Classifier, Hardening]]:
    """For a module that no file of ours can hold. Nothing is stored, so it can't be resumed."""
    hardening = planned(subject, settings)
    data = subject.data.to(device_of(subject.model))
    trainer = Trainer(hardening.config, data, store, watching=False, given=subject.model)
    yield from trainer.train_unsaved()
    model = trainer.model.eval()
    model.zero_grad()
    before = replace(subject, digest=None)
    after = replace(before, name=f"{subject.name}, hardened", model=model)
    return model, (yield from before_and_after(store, before, after, hardening, trainer.history))


class HardenRequest(SubjectRequest):
    settings: HardenSettings
    training_fingerprint: str

    @classmethod
    def of(cls, subject: Subject, settings: HardenSettings) -> "HardenRequest":
        fields = cls.fields_for(subject)
        return cls(
            **fields, settings=with_sizes(settings, subject), training_fingerprint=subject.data.train.fingerprint
        )

    def command(self) -> str:
        options = self.settings.model_dump(include={"against", "minutes"})
        options |= self.settings.model_dump(exclude_defaults=True)
        return command_line("harden", self.model, data=self.data, **options, out="hardened.safetensors")


def hardened_name(store: Store, request: HardenRequest) -> str:
    """Its run's. That is the same for any number of test images, so measuring on more doesn't train again."""
    stem = id_stem(re.sub(r"-[0-9a-f]{6,}$", "", Path(request.model).stem))
    settings = request.settings.model_dump(exclude={"limit"})
    key = content_key(request.model_digest, request.training_fingerprint, settings, VERSION)
    return current_run_name(store, f"{stem}-{request.settings.against}-{key[:6]}")


class StoredHardening(StoredJob[HardenRequest, Hardening]):
    kind = "hardenings"
    request_type = HardenRequest
    result_type = Hardening
    result_name = "hardening"

    @classmethod
    def id_for(cls, request: HardenRequest) -> str:
        return content_key(request.model_dump(mode="json", exclude=NAMES), VERSION)

    @property
    def run_name(self) -> str:
        return hardened_name(Store(self.job.folder.parents[1]), self.request)

    @property
    def model_path(self) -> Path:
        return self.job.folder.parents[1] / RUNS / self.run_name / MODEL_FILE

    @property
    def weights_path(self) -> Path | None:
        return self.model_path.with_name(self.result.weights_file) if self.result and self.result.weights_file else None

    def is_complete(self, result: Hardening) -> bool:
        return result.finished and all(path.is_file() for path in (self.model_path, self.weights_path) if path)

    def work(self, store: Store, device: str) -> Steps[Status]:
        yield Progress(stage="Opening the model", fraction=0)
        subject = yield from self.request.open(store, device)
        return (yield from self.harden(store, subject))

    def harden(self, store: Store, subject: Subject) -> Steps[Status]:
        """For a caller that has opened the model and its data already."""
        if subject.data.train.fingerprint != self.request.training_fingerprint:
            raise UserError(f"{subject.data.title} changed after this was asked for. Ask again.")
        hardening = planned(subject, self.request.settings).model_copy(update={"run": self.run_name})
        self._keep(hardening)
        job = Run.create(store, hardening.config, hardening.run)
        status = yield from run_job(
            store, job, work=lambda: RunTraining(store, Run.read(job)).from_model(subject), wait=True
        )
        if not status.done:
            return Status(state="cancelled")
        file = find_model(store, job.id)
        after = Subject(file.name, file.digest(), file.load().to(device_of(subject.model)), subject.data)
        yield Progress(stage="Writing the weights under their original keys", fraction=1)
        hardening = self._with_weights(store, hardening, subject, after.model)
        history = Run.read(job).history
        self._keep((yield from before_and_after(store, subject, after, hardening, history, self._keep)))
        return Status(state="finished", message=status.message)

    def _keep(self, hardening: Hardening) -> None:
        self.job.write(self.result_name, hardening)

    def _with_weights(self, store: Store, hardening: Hardening, before: Subject, after: Classifier) -> Hardening:
        if not after.is_imported:
            return hardening
        core = after.core
        if isinstance(core, OnnxNetwork):
            write_atomically(self.model_path.with_name(ONNX_FILE), core.graph.numpy().tobytes())
            return hardening.model_copy(update={"weights_file": ONNX_FILE})
        try:
            original = original_file(store, find_by_digest(store, before.name, self.request.model_digest))
            tensors = under_original_keys(original, before.model, after)
        except UserError as error:
            note = f"There are no weights under the original keys. {error}"
            return hardening.model_copy(update={"notes": (*hardening.notes, note)})
        write_atomically(self.model_path.with_name(WEIGHTS_FILE), weights_file(tensors))
        return hardening.model_copy(update={"weights_file": WEIGHTS_FILE})
