"""The training loop."""

import math
import time
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from geoviz.data.augment import shift_and_flip
from geoviz.data.catalog import CATALOG
from geoviz.data.dataset import Dataset
from geoviz.data.example_hashes import hashes_of, rows_among
from geoviz.devices import mixed_seed, seeded_globally
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.evaluation.deepwdc_suites import SUITES, suite_for
from geoviz.models.classifier import Classifier
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.models.networks.backbones import build_backbone, build_feature_map
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.training.methods.classes import PARTS
from geoviz.training.methods.method import Base, Batch, Context
from geoviz.training.monitor import Monitor, beats_guessing, commonest_share
from geoviz.training.optimizer import (
    build_optimizer,
    learning_rate,
    optimizer_tensors,
    restore_optimizer,
    set_learning_rate,
)
from geoviz.training.pace import Step, steps_of_epoch
from geoviz.training.records import DIVERGED, Epoch, History, Samples
from geoviz.training.starting_model import copy_to_train, new_model
from geoviz.transport.embeddings import Pixels

_REMEDY = "Lower the learning rate (lr) or, if the method has one, its penalty's weight (reg-weight, robust-weight)."


def check_fit(config: TrainConfig, data: Dataset) -> None:
    """Raises if the run can't be trained on this data."""
    if len(data.class_names) < 2:
        raise UserError(f"{data.title} has only one class, and training needs two. Add a folder of another class.")
    suite_for(config.perturb, data.spec)
    if not config.init:
        _check_network(config, data)
    for name in config.method_options():
        if PARTS[name].needs_images and not (data.spec.kind == "image" and data.spec.shape[0] in (1, 3)):
            raise UserError(f"{name} is for grey or RGB images, and {data.title} has none. Use mixup instead.")


def _check_network(config: TrainConfig, data: Dataset) -> None:
    if config.perturb != "none" and data.spec.kind == "cloud" and ARCHITECTURES[config.arch].takes != "cloud":
        raise UserError("A perturbation resamples a cloud's points. Use a network for clouds, such as pointnet-small.")
    if config.batch_size < (least := ARCHITECTURES[config.arch].least_batch):
        raise UserError(f"{config.arch} needs batches of at least {least}. Raise the batch size (--batch-size).")
    with seeded_globally(0), torch.device("meta"):
        if config.head == "wdc":
            build_feature_map(config.arch, data.spec)
        else:
            build_backbone(config.arch, data.spec)


def data_has_changed(data: Dataset) -> UserError:
    return UserError(f"{data.title} has changed since this run began. Put it back, or start a new run.")


class Trainer:
    """Call `prepare`, then `train_epoch` until `done`, then `conclude`. `data` is on the device to train on."""

    def __init__(
        self, config: TrainConfig, data: Dataset, store: Store, watching: bool = True, given: Classifier | None = None
    ) -> None:
        """Without `watching`, epochs record no geodesic and no samples.

        `given` is the model that `config.init` names, and `data` is then matched to it. It is not changed.
        """
        if given is None:
            data = data.for_training()
            data.require_labels()
        split_from = data.test.fingerprint if data.undivided else None
        data = data.divided()
        check_fit(config, data)
        self.config = config
        self.data = data
        self.store = store
        self.watching = watching
        self.given = given
        self.train, self.validation = data.train.hold_out(config.validation)
        if config.train_limit:
            self.train = self.train.limited(config.train_limit)
        if len(self.train.labels.unique()) < 2:
            raise UserError(f"{data.title} has training examples of fewer than two classes. Add another class.")
        device = self.train.labels.device
        self.model = copy_to_train(given, config, data) if given else new_model(config, data, split_from)
        self.model.to(device)
        self.generator = torch.Generator(device)
        options = config.method_options()
        base_options = next(iter(options.values()))
        context = Context(
            model=self.model,
            data=data,
            train=self.train,
            store=store,
            generator=self.generator,
            config=config.model_dump(),
            copies=getattr(base_options, "copies", 1),
            distort=self._distorted,
            train_another=self._train_teacher,
        )
        self.methods = {name: PARTS[name](each, context) for name, each in options.items()}
        if config.compile:
            self.model.backbone.compile(mode="reduce-overhead")
        self.optimizer = build_optimizer(self.model, config)
        self.history = History()

    @property
    def done(self) -> bool:
        is_out_of_time = self.history.seconds >= 60 * (self.config.minutes or math.inf)
        return bool(self.history.diverged) or is_out_of_time or len(self.history.epochs) >= self.config.epochs

    def prepare(self) -> Steps[None]:
        yield from self.train.preload()
        if self.data.name not in CATALOG:  # The user's own files may be gone or changed by the time that it is tested.
            self.model.training_hashes += hashes_of(self.train if self.given else self.data.train)
        for method in self.methods.values():
            yield from method.prepare()
        embedding = next((m.embedding for m in self.methods.values() if m.embedding), Pixels(self.data.spec))
        held_out = len(self.validation) > 0
        suite = SUITES.get(self.config.perturb)
        self.monitor = Monitor(self.validation if held_out else self.train, embedding, suite)
        watched = "validation" if held_out else "training"
        self.history = History(
            class_names=self.data.class_names,
            trained_on=self.data.train.fingerprint if self.model.training_hashes else "",
            training_size=len(self.train),
            watched=watched,
            embedding=embedding.name,
            notes=self.data.notes,
        )

    def train_unsaved(self) -> Steps[None]:
        """Prepares, and trains every epoch, for a caller that stores nothing on the way."""
        yield from self.prepare()
        while not self.done:
            yield from self.train_epoch()

    def train_epoch(self) -> Steps[None]:
        """One pass. If it diverges, the weights go back to what they were before it."""
        epoch = len(self.history.epochs)
        started = time.monotonic()
        good_weights = {name: value.clone() for name, value in self.model.state_dict().items()}
        self.generator.manual_seed(mixed_seed(self.config.seed, epoch, 2))
        stage = f"Epoch {epoch + 1} of {self.config.epochs}"
        for method in self.methods.values():
            for _ in method.start_epoch(epoch):
                yield self._progress(stage, 0, started)
        self.model.train()
        losses: list[Tensor] = []
        recorded = 0
        for step in steps_of_epoch(self.config, self.history, len(self.train), self.generator):
            losses.append(self._step(step))
            # Reading a loss makes a GPU wait, so do it only now and then.
            if step.ends_window:
                recent = float(torch.stack(losses[recorded:]).mean())
                recorded = len(losses)
                if not math.isfinite(recent):
                    break
                self._record(losses=[*self.history.losses, (epoch + step.of_epoch, recent)])
            yield self._progress(stage, step.of_epoch, started)
        for method in self.methods.values():
            method.end_epoch()
        problem = self._close_epoch(losses, started)
        if problem:
            self.model.load_state_dict(good_weights)
            kept = f"the weights of epoch {epoch}" if epoch else "its starting weights"
            self._record(diverged=f"{DIVERGED} in epoch {epoch + 1}: {problem}. It keeps {kept}. {_REMEDY}")

    def _step(self, step: Step) -> Tensor:
        if self.given is None:
            return self._descend(step)
        with seeded_globally(self.config.seed, step.number, device=step.rows.device):  # for its dropout
            return self._descend(step)

    def _descend(self, step: Step) -> Tensor:
        rows = step.rows
        inputs = self._distorted(self.train.inputs(rows))
        methods = list(self.methods.values())
        batch = Batch(
            inputs=inputs,
            targets=self.train.labels[rows],
            rows=rows,
            step=step.number,
            done=step.done,
            classes=len(self.data.class_names),
        )
        set_learning_rate(self.optimizer, learning_rate(self.config, step.done))
        self.optimizer.zero_grad()
        if self.config.compile:
            torch.compiler.cudagraph_mark_step_begin()
        for method in methods:
            batch = method.augment(batch)
        objective = partial(cast(Base, methods[0]).loss, batch)
        for method in methods[1:]:
            objective = partial(method.around, batch, objective)
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.config.precision == "bfloat16"):
            loss = objective()
        total = loss
        for method in methods:
            total = total + method.penalty(batch)
        total.backward()
        self.optimizer.step()
        return loss.detach()

    def _distorted(self, inputs: Tensor) -> Tensor:
        shift = self.config.shift
        if shift is None:
            shift = 4 if self.data.flips else 0
        flips = self.data.flips if self.config.flip is None else self.config.flip
        if inputs.dim() == 4 and (shift or flips):
            inputs = shift_and_flip(inputs, shift, flips, self.generator)
        suite = SUITES.get(self.config.perturb)
        return suite(inputs, self.generator) if suite else inputs

    def _train_teacher(self, settings: dict[str, Any]) -> Steps[Classifier]:
        other = Trainer(TrainConfig(**settings), self.data, self.store, watching=False, given=self.given)
        for progress in other.train_unsaved():
            yield progress.model_copy(update={"stage": f"The teacher: {progress.stage.lower()}"})
        return other.model.eval()

    def _close_epoch(self, losses: list[Tensor], started: float) -> str | None:
        """Record the epoch, or say what went wrong in it."""
        loss = float(torch.stack(losses).mean())
        curve, samples = self.monitor.geodesic(self.model) if self.watching else ([], None)
        weights_are_finite = all(value.isfinite().all() for value in self.model.state_dict().values())
        if not (weights_are_finite and math.isfinite(loss + sum(curve))):
            return "the loss is no longer a finite number"
        rate = self.monitor.accuracy(self.model)
        before = self.history.epochs
        if (
            before
            and beats_guessing(before[-1].accuracy, self.monitor.watched, by=0.2)
            and rate < commonest_share(self.monitor.watched) + 0.05
        ):
            return f"its accuracy fell from {before[-1].accuracy:.0%} to {rate:.0%}, no better than guessing"
        seconds = time.monotonic() - started
        terms = {name: value for method in self.methods.values() for name, value in method.terms().items()}
        epoch = Epoch(
            number=len(before) + 1,
            loss=loss,
            accuracy=rate,
            geodesic=curve,
            seconds=seconds,
            steps=len(losses),
            terms=terms,
        )
        self._record(epochs=[*before, epoch], samples=self.training_samples() or samples)
        return None

    def training_samples(self) -> Samples | None:
        return next(filter(None, (method.samples() for method in self.methods.values())), None)

    def conclude(self) -> str:
        """Measure the test accuracy, and return what the user should know about the run."""
        # A timed run must end soon after its time, however many photographs there are.
        split = self.data.test.limited(self.data.spec.scaled_count(10_000) if self.config.minutes else None)
        self._record(clean_accuracy=accuracy(self.model.eval(), split), test_size=len(split))
        self._note_repeated_examples()
        rate = self.history.clean_accuracy or 0
        if self.config.perturb != "none" and self.history.epochs:  # Unperturbed inputs are out of its distribution.
            rate = self.history.epochs[-1].accuracy
            split = self.monitor.watched
        if self.history.diverged or beats_guessing(rate, split):
            return self.history.diverged
        return f"The model does no better than guessing: it collapsed, or needs more epochs. {_REMEDY}"

    def _note_repeated_examples(self) -> None:
        if not self.model.training_hashes:
            return
        if count := int(rows_among(self.data.test, self.model.training_hashes).sum()):
            note = f"{count:,} of the {len(self.data.test):,} test examples are also in the training set."
            self._record(notes=(*self.data.notes, note))

    def _progress(self, stage: str, within_epoch: float, started: float) -> Progress:
        done = len(self.history.epochs) + within_epoch
        seconds = time.monotonic() - started
        pace = (seconds + self.history.seconds) / done if done > 0.2 else None
        left = None if pace is None else pace * (self.config.epochs - done)
        return Progress(stage=stage, fraction=done / self.config.epochs, seconds_left=left)

    def _record(self, **changes: Any) -> None:
        self.history = self.history.model_copy(update=changes)

    def checkpoint(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Everything that the next epoch depends on."""
        parts = {"model": self.model.state_dict(), "optimizer": optimizer_tensors(self.optimizer)}
        parts |= {name: method.state() for name, method in self.methods.items()}
        tensors = {f"{part}/{name}": value for part, entries in parts.items() for name, value in entries.items()}
        return tensors, {"history": self.history.model_dump(mode="json"), "data": self.data.train.fingerprint}

    def resume(self, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
        def part(prefix: str) -> dict[str, Tensor]:
            return {key.split("/")[1]: value for key, value in tensors.items() if key.startswith(f"{prefix}/")}

        if header["data"] != self.data.train.fingerprint:
            raise data_has_changed(self.data)
        self.model.load_state_dict(part("model"))
        restore_optimizer(self.optimizer, part("optimizer"))
        for name, method in self.methods.items():
            for key, value in method.state().items():
                value.copy_(part(name)[key])
        self.history = History(**header["history"])
