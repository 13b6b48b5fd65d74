"""What a sweep asks for, and the trials that this makes."""

import itertools
import math
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from geoviz.errors import UserError
from geoviz.evaluation.attacks.settings import AttackSettings
from geoviz.evaluation.perturbations import SuiteName
from geoviz.experiments.geodesics import GeodesicSettings
from geoviz.settings import Record, Seed, Settings
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.store.store import content_key
from geoviz.training.config import TrainConfig

MAX_TRIALS = 2000
VARIANT = "variant"
Value = str | bool | int | float


class AttackStep(AttackSettings):
    name: str = ""
    limit: int = Field(1000, ge=1)

    @property
    def title(self) -> str:
        return self.name or f"{self.attack} {self.norm} {self.radius:.3g}, {self.step_count} steps"


class CertifyStep(CertifySettings):
    sigma: float = Field(0, ge=0, le=1e6)  # 0: as trained
    limit: int = Field(500, ge=1)

    @model_validator(mode="after")
    def _can_certify(self) -> Self:
        """`settings_for` checks that, once σ is known."""
        return self

    def settings_for(self, config: TrainConfig) -> CertifySettings:
        if not (sigma := self.sigma or getattr(config, "sigma", 0)):
            raise UserError(f"{config.method} trains without noise, so [certify] needs a sigma of its own.")
        return CertifySettings(**self.model_dump(exclude={"limit"}) | {"sigma": sigma})


class GeodesicStep(GeodesicSettings):
    classes: tuple[str | int, str | int] = (0, 1)


class PerturbStep(Settings):
    suites: tuple[SuiteName, ...] = ()  # by default the one that a run was trained under
    cifar10c: bool = False
    limit: int = Field(10_000, ge=1)


class Measures(Settings):
    split: Literal["test", "validation"] = "test"
    attack: tuple[AttackStep, ...] = ()
    certify: tuple[CertifyStep, ...] = ()
    geodesic: GeodesicStep | None = None
    perturbed: PerturbStep | None = None


class Trial(Record):
    row: dict[str, Value]  # its variant's name and its place in the grid; the seeds of a row share it
    config: TrainConfig
    measures: Measures

    @property
    def key(self) -> str:
        return content_key(self.row, self.config.seed)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, [row_title(self.row), f"seed {self.config.seed}"]))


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

    def names(self) -> list[str]:
        return [str(variant.get("name") or variant.get("method", "")) for variant in self.variants]

    def controls(self) -> dict[str, list[str]]:
        wanted = (variant.get("controls", []) for variant in self.variants)
        return {name: [*c] if isinstance(c, list) else [c] for name, c in zip(self.names(), wanted, strict=True)}

    def trials(self) -> list[Trial]:
        """One seed of every row before the next, so that a sweep cut short still compares them all."""
        self._check()
        measures = Measures(**self.model_dump(include=set(Measures.model_fields)))
        variants = list(zip(self.names(), self.variants, strict=True)) or [("", {})]
        trials, asked, used = [], set[str](), set[str]()
        for seed, values, (name, variant) in itertools.product(
            dict.fromkeys(self.seeds), itertools.product(*map(dict.fromkeys, self.grid.values())), variants
        ):
            place = dict(zip(self.grid, values, strict=True))
            given = self.train | place | {key: v for key, v in variant.items() if key not in ("name", "controls")}
            config = TrainConfig(**{key: _at_sigma(key, v, given) for key, v in given.items()}, seed=seed)
            for step in self.certify:
                step.settings_for(config)
            if self.split == "validation" and not config.validation:
                raise UserError("The sweep measures on the validation split, but holds none out. Raise `validation`.")
            asked, used = asked | given.keys(), used | config.model_dump().keys()
            trials.append(Trial(row=({VARIANT: name} if name else {}) | place, config=config, measures=measures))
        if idle := sorted(asked - used):
            raise UserError(f"No method of this sweep has the setting {idle[0]}. Remove it, or choose one that has.")
        return trials

    def out_of_reach(self) -> str:
        """Why some of the radii that were asked for have no column."""
        reasons: dict[str, None] = {}
        for settings in (step.settings_for(trial.config) for trial in self.trials() for step in self.certify):
            if settings.out_of_reach():
                reasons[f"{round_down(settings.largest_radius):g} at σ = {settings.sigma:g}"] = None
        return f"Radii that this n can't prove are left out: those above {' and '.join(reasons)}." * bool(reasons)

    def _check(self) -> None:
        count = len(self.seeds) * max(1, len(self.variants)) * math.prod(map(len, self.grid.values()))
        if not 0 < count <= MAX_TRIALS:
            raise UserError(f"The sweep has {count:,} trials, and may have 1 to {MAX_TRIALS:,}. Change its grid.")
        if any("seed" in table for table in (self.train, self.grid, *self.variants)):
            raise UserError("Give the seeds at the top of the file, as in seeds = [0, 1, 2].")
        if twice := sorted(key for variant in self.variants for key in variant if key in self.grid):
            raise UserError(f"{twice[0]} is set both in [grid] and in a variant. Keep one.")
        if len({step.title for step in self.attack}) < len(self.attack):
            raise UserError("Two [[attack]] steps would share a column. Give each a name.")
        if len({step.sigma for step in self.certify}) > 1:
            raise UserError("The [[certify]] steps differ in sigma, so they make no one curve. Use a sweep for each.")
        names = self.names()
        if "" in names or len(set(names)) < len(names):
            raise UserError("Give each of the [[variants]] a name of its own.")
        if strangers := [control for each in self.controls().values() for control in each if control not in names]:
            raise UserError(f"The control '{strangers[0]}' is no variant. The variants are {', '.join(names)}.")


def _at_sigma(key: str, value: Any, given: dict[str, Any]) -> Any:
    """A table in place of a value gives one for each σ."""
    if not isinstance(value, dict):
        return value
    sigma = given.get("sigma")
    for written, chosen in value.items():
        if isinstance(sigma, int | float) and written in (f"{sigma:g}", str(float(sigma))):
            return chosen
    raise UserError(f'{key} has no value for sigma = {sigma}. Give one value, or one for each, as in {{ "0.5" = 5 }}.')
