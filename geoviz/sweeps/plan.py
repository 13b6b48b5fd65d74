"""What a sweep asks for, and the trials that this makes."""

import itertools
import math
from pathlib import PurePath
from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from geoviz.data.names import canonical
from geoviz.errors import UserError, unknown
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack import Attack
from geoviz.measures.certificate import Certify
from geoviz.measures.deepwdc_suites import Perturbed
from geoviz.measures.kinds import KINDS
from geoviz.measures.measure import Measure
from geoviz.settings import Record, Seed, Settings, optional_field
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.store.files import content_key
from geoviz.sweeps.given_models import GivenModel
from geoviz.training.config import TrainConfig

MAX_TRIALS = 2000
VARIANT = "variant"
Value = str | bool | int | float


class Measures(Settings):
    """Beside `split`, a table or a list of tables for each kind of measurement that is asked for."""

    model_config = ConfigDict(extra="allow")

    split: Literal["test", "validation"] = "test"

    @model_validator(mode="before")
    @classmethod
    def _with_checked_tables(cls, given: dict[str, Any]) -> dict[str, Any]:
        kinds = {kind.kind: kind for kind in KINDS}
        values = {}
        for name, value in given.items():
            if name in cls.model_fields:
                values[name] = value
            elif name not in kinds:
                raise unknown("setting", name, [*cls.model_fields, *kinds])
            elif value not in (None, [], ()):
                values[name] = _checked_tables(kinds[name], value)
        return values

    def steps[M: Measure](self, kind: type[M]) -> tuple[M, ...]:
        asked = (self.model_extra or {}).get(kind.kind, ())
        return asked if isinstance(asked, tuple) else (asked,)

    def all_steps(self) -> list[Measure]:
        return [step for kind in KINDS for step in self.steps(kind)]


def _checked_tables(kind: type[Measure], value: Any) -> Measure | tuple[Measure, ...]:
    tables = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise UserError(f"{kind.kind} is a table. Write [{kind.kind}] on a line, and its settings under it.")
    if len(tables) > 1 and not kind.repeatable:
        raise UserError(f"A sweep can have only one [{kind.kind}], since two would share their columns. Keep one.")
    steps = tuple(kind(**table) for table in tables)
    return steps if kind.repeatable else steps[0]


class Trial(Record):
    row: dict[str, Value]  # its variant's name and its place in the grid; the seeds of a row share it
    config: TrainConfig
    measures: Measures
    given: GivenModel | None = None  # If so, nothing is trained, and `config` only names the data.
    beside_training: bool = False  # whether a given model is compared with rows that train
    start: GivenModel | None = None  # what `config.init` names

    @property
    def key(self) -> str:
        return content_key(self.row, self.config.seed)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [row_title(self.row), f"seed {self.config.seed}"]))

    def to_measure(self) -> list[Measure]:
        """Clean accuracy, and then what the sweep asks for."""
        steps = self.measures.all_steps()
        for number, step in enumerate(steps):
            if isinstance(step, Perturbed) and not step.suites:
                steps[number] = step.model_copy(update={"suites": (self.config.perturb,), "name": "Perturbed"})
        return steps if self.measures.steps(Accuracy) else [Accuracy(), *steps]

    def certify_settings(self) -> list[CertifySettings]:
        """Raises if they can't certify anything."""
        found = []
        for step in self.measures.steps(Certify):
            sigma = step.sigma or getattr(self.config, "sigma", 0)
            if self.given and not step.sigma:
                raise UserError("With models, [certify] needs a sigma, so that all are certified alike. Give one.")
            if not sigma:
                raise UserError(f"{self.config.method} trains without noise, so [certify] needs a sigma of its own.")
            found.append(step.at_sigma(sigma))
        return found


def row_title(row: dict[str, Value]) -> str:
    return ", ".join(str(value) if name == VARIANT else f"{name} {value}" for name, value in row.items())


class Sweep(Measures):
    title: str = Field("Sweep", max_length=200)
    summary: str = ""
    published: str = ""  # the table in assets/published that it is set beside
    differences: str = ""  # from that table's protocol
    seeds: tuple[Seed, ...] = Field((0, 1, 2), min_length=1)
    train: dict[str, Any] = Field(default_factory=dict)
    grid: dict[str, tuple[Value, ...]] = Field(default_factory=dict)
    variants: tuple[dict[str, Any], ...] = ()  # each has a `name`, and may name its `controls`
    # Rows that are not trained. They are left out of a dump if empty, since stored sweeps are named after dumps.
    models: tuple[GivenModel, ...] = Field((), exclude_if=lambda models: not models)
    data: str = Field("", exclude_if=lambda data: not data)
    correlate: str = optional_field("")  # the measure that every other is ranked against

    @property
    def trains(self) -> bool:
        return bool(self.train or self.grid or self.variants or not self.models)

    def model_names(self) -> list[str]:
        return [model.name or model.source for model in self.models]

    def names(self) -> list[str]:
        """Of its given models, and then of its variants."""
        return self.model_names() + [str(each.get("name") or each.get("method", "")) for each in self.variants]

    def controls(self) -> dict[str, list[str]]:
        wanted = [list(model.controls) for model in self.models] + [each.get("controls", []) for each in self.variants]
        return {name: [*c] if isinstance(c, list) else [c] for name, c in zip(self.names(), wanted, strict=True)}

    def trial_count(self) -> int:
        places = math.prod(len(set(values)) for values in self.grid.values())
        trained = len(set(self.seeds)) * max(1, len(self.variants)) * places
        return len(self.models) + (trained if self.trains else 0)

    def trials(self) -> list[Trial]:
        """Its given models; then one seed of every row before the next, so that a sweep cut short compares them all."""
        self._check()
        measures = Measures(**self.model_dump(include={"split", *(self.model_extra or {})}))
        trained = self._trials_that_train(measures) if self.trains else []
        return [*self._trials_of_models(measures, trained), *trained] if self.models else trained

    def sources(self) -> list[tuple[GivenModel, str]]:
        """Each model that it measures or starts from, with the data that it is opened on."""
        found = []
        for trial in self.trials():
            model = trial.given or trial.start
            if model and (model, trial.config.data) not in found:
                found.append((model, trial.config.data))
        return found

    def _trials_that_train(self, measures: Measures) -> list[Trial]:
        variants = list(zip(self.names()[len(self.models) :], self.variants, strict=True)) or [("", {})]
        grid = list(itertools.product(*map(dict.fromkeys, self.grid.values())))
        common = {"data": self.data} | self.train if self.data else self.train
        trials = []
        asked: set[str] = set()
        used: set[str] = set()
        for seed, values, (name, variant) in itertools.product(dict.fromkeys(self.seeds), grid, variants):
            place = dict(zip(self.grid, values, strict=True))
            given = common | place | {key: v for key, v in variant.items() if key not in ("name", "controls")}
            settings = {key: _at_sigma(key, v, given) for key, v in given.items()}
            start = self._start(settings)
            config = TrainConfig(**settings | ({"arch": ""} if start else {"init": None}), seed=seed)
            if self.split == "validation" and not config.validation:
                raise UserError("The sweep measures on the validation split, but holds none out. Raise `validation`.")
            row = ({VARIANT: name} if name else {}) | self._as_shown(place)
            trial = Trial(row=row, config=config, measures=measures, start=start)
            trial.certify_settings()
            trials.append(trial)
            asked.update(given)
            used.update(_settings_used(trial))
        bare = any(not (step.suites or step.cifar10c) for step in self.steps(Perturbed))
        if bare and all(trial.config.perturb == "none" for trial in trials):
            raise UserError("No run trains under a perturbation, so [perturbed] needs its own suites. Name some.")
        if "arch" in asked - used:
            raise UserError(
                "A run with init keeps that model's network. Remove arch, or write timm:NAME to describe it."
            )
        if idle := sorted(asked - used):
            raise UserError(f"No method of this sweep has the setting {idle[0]}. Remove it, or choose one that has.")
        return trials

    def _start(self, settings: dict[str, Any]) -> GivenModel | None:
        """`init` may name one of the given models, and then has its declared facts."""
        init = settings.get("init")
        if not init:
            return None
        for model in (*(each for each in self.models if each.name == init), *self.models):
            if init in (model.name, model.source):
                return model
        arch = str(settings.get("arch", ""))  # One of our own is for the rows that start from nothing.
        return GivenModel(source=init, arch=arch if ":" in arch else None)

    def _as_shown(self, place: dict[str, Value]) -> dict[str, Value]:
        """A row names the file that it starts from without its folder, unless two have one name."""
        paths = {PurePath(str(init)) for init in self.grid.get("init", ())}
        if "init" in place and len({path.name for path in paths}) == len(paths):
            path = PurePath(str(place["init"]))
            return place | {"init": path.name if path.is_absolute() else place["init"] or "none"}
        return place

    def _trials_of_models(self, measures: Measures, trained: list[Trial]) -> list[Trial]:
        if not trained and (len(set(self.seeds)) > 1 or self.split != "test"):
            raise UserError("A sweep of models alone trains nothing. Remove its seeds and split.")
        if not (self.data or any("data" in table for table in (self.train, self.grid, *self.variants))):
            raise UserError('The sweep has models. Name their test data at the top of the file, as in data = "photos".')
        if any(not (step.suites or step.cifar10c) for step in self.steps(Perturbed)):
            raise UserError("With models, [perturbed] needs its own suites. Name some.")
        deciding = {"data", "validation"} if self.split == "validation" else {"data"}
        tests = [trial.config.model_dump(include=deciding) for trial in trained] or [{"data": self.data}]
        if any(test != tests[0] for test in tests) or (
            self.data and canonical(self.data) != canonical(tests[0]["data"])
        ):
            raise UserError(
                f"Beside models, all rows are tested alike. Give them the same {' and '.join(sorted(deciding))}."
            )
        config = TrainConfig(**tests[0], seed=self.seeds[0])
        trials = [
            Trial(row={VARIANT: name}, config=config, measures=measures, given=model, beside_training=bool(trained))
            for name, model in zip(self.model_names(), self.models, strict=True)
        ]
        trials[0].certify_settings()
        return trials

    def out_of_reach(self) -> str:
        """Why some of the radii that were asked for have no column."""
        reasons: dict[str, None] = {}
        for settings in (each for trial in self.trials() for each in trial.certify_settings()):
            if settings.out_of_reach():
                reasons[f"{round_down(settings.largest_radius):g} at σ = {settings.sigma:g}"] = None
        if not reasons:
            return ""
        return f"Radii that this n can't prove are left out: those above {' and '.join(reasons)}."

    def _check(self) -> None:
        count = self.trial_count()
        if not 0 < count <= MAX_TRIALS:
            raise UserError(f"The sweep has {count:,} trials, and may have 1 to {MAX_TRIALS:,}. Change its grid.")
        if self.data and not self.models:
            raise UserError("Without models, data belongs under [train]. Move it there.")
        if any("seed" in table for table in (self.train, self.grid, *self.variants)):
            raise UserError("Give the seeds at the top of the file, as in seeds = [0, 1, 2].")
        if twice := sorted(key for variant in self.variants for key in variant if key in self.grid):
            raise UserError(f"{twice[0]} is set both in [grid] and in a variant. Keep one.")
        if len({step.title for step in self.steps(Attack)}) < len(self.steps(Attack)):
            raise UserError("Two [[attack]] steps would share a column. Give each a name.")
        if len({step.sigma for step in self.steps(Certify)}) > 1:
            raise UserError("The [[certify]] steps differ in sigma, so they make no one curve. Use a sweep for each.")
        names = self.names()
        if "" in names or len(set(names)) < len(names):
            tables = [f"[[{kind}]]" for kind in ("models", "variants") if getattr(self, kind)]
            raise UserError(f"Give each of the {' and '.join(tables)} a name of its own.")
        if any(control not in self.model_names() and control in names for m in self.models for control in m.controls):
            raise UserError("A variant has a row for each seed, so it can't be a model's control. Turn that round.")
        if strangers := [control for each in self.controls().values() for control in each if control not in names]:
            raise UserError(f"The control '{strangers[0]}' is no variant. The variants are {', '.join(names)}.")


def _settings_used(trial: Trial) -> set[str]:
    names = {*TrainConfig.model_fields}
    for options in trial.config.method_options().values():
        names.update(type(options).model_fields)
    return names - {"arch"} if trial.start and not trial.start.arch else names


def _at_sigma(key: str, value: Any, given: dict[str, Any]) -> Any:
    """A table in place of a value gives one for each σ."""
    if not isinstance(value, dict):
        return value
    sigma = given.get("sigma")
    for written, chosen in value.items():
        if isinstance(sigma, int | float) and written in (f"{sigma:g}", str(float(sigma))):
            return chosen
    raise UserError(f'{key} has no value for sigma = {sigma}. Give one value, or one for each, as in {{ "0.5" = 5 }}.')
