"""The one description of a training run."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from geoviz.data.catalog import SAMPLE
from geoviz.data.names import canonical
from geoviz.errors import UserError, unknown
from geoviz.evaluation.settings import SuiteName
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.registry import not_registered
from geoviz.settings import Seed, Settings, command_line, optional_field
from geoviz.training.methods.catalog import FOR_GIVEN_WEIGHTS, METHOD_OPTIONS, PART_OPTIONS, method_names
from geoviz.transport.settings import EmbeddingSettings

METHOD_FIELDS = {name: field for options in PART_OPTIONS.values() for name, field in options.model_fields.items()}


class TrainConfig(Settings):
    """The common settings, and beside them those of the chosen methods, with every default filled in.

    A setting of a method that isn't chosen is dropped, so that one grid of settings can serve several methods.
    """

    model_config = ConfigDict(extra="allow")

    data: str = Field(SAMPLE, title="Data", description="A data set's name, or an .npz, CSV, folder or zip.")
    init: str | None = optional_field(None, title="Start from", description="A model to fine-tune, by id or file.")
    arch: str = Field("lenet5", title="Network", description=f"The network: {', '.join(ARCHITECTURES)}.")
    method: str = Field(
        "erm", title="Method", description=f"A base and add-ons, joined by +: {', '.join(METHOD_OPTIONS)}."
    )
    head: Literal["linear", "wdc"] = Field(
        "linear", title="Head", description="A softmax layer, or DeepWDC's nearest Gaussian."
    )
    epochs: int = Field(5, ge=1, le=10_000, title="Epochs", description="Passes over the training set.")
    minutes: float | None = optional_field(
        None, gt=0, le=10_080, title="Minutes", description="Train this long. The epochs are then slices of that time."
    )
    batch_size: int = Field(128, ge=1, le=65_536, title="Batch size", description="Real examples in a step.")
    optimizer: Literal["adamw", "scaled-adamw", "sgd", "soap"] = Field(
        "adamw",
        title="Optimiser",
        description="Scaled AdamW moves large weights further. SGD has momentum 0.9. SOAP learns more from an epoch.",
    )
    lr: float = Field(0.004, gt=0, le=1e6, title="Learning rate", description="The largest learning rate.")
    schedule: Literal["one-cycle", "linear", "steps"] = Field(
        "one-cycle",
        title="Schedule",
        description="Warm up and anneal along a cosine or a line, or divide by 10 after each third.",
    )
    weight_decay: float = Field(1e-4, ge=0, le=10, title="Weight decay", description="Weight decay.")
    shift: int | None = Field(
        None, ge=0, le=64, title="Random shift", description="Pixels each way; by default 4 on photographs, else 0."
    )
    flip: bool | None = optional_field(
        None, title="Mirror", description="Mirror half of the images; by default those of CIFAR and Tiny ImageNet."
    )
    halve: bool = optional_field(
        False,
        title="Halve",
        description="Before given weights, average the image down to half its side.",
    )
    perturb: SuiteName = Field(
        "none", title="Perturbation", description="One of DeepWDC's suites, drawn anew for each example."
    )
    train_limit: int | None = Field(
        None, ge=2, le=10**9, title="Training examples", description="Train on only this many, evenly spaced."
    )
    precision: Literal["float32", "bfloat16"] = Field(
        "float32", title="Precision", description="Of the passes in training. The weights stay float32."
    )
    compile: bool = Field(False, title="Compile", description="Use torch.compile, with CUDA graphs on a GPU.")
    validation: float = Field(
        0.05, ge=0, le=0.5, title="Validation share", description="Share of the training set held out and watched."
    )
    seed: Seed = 0

    @model_validator(mode="before")
    @classmethod
    def _with_method_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        names = method_names(str(given.get("method", "erm")))  # First, since its settings come with it.
        unknown_names = given.keys() - cls.model_fields.keys() - METHOD_FIELDS.keys()
        if unknown_names:
            raise unknown("setting", unknown_names.pop(), [*cls.model_fields, *METHOD_FIELDS])
        values = {name: value for name, value in given.items() if name in cls.model_fields}
        for name in reversed(_with_head(names, given.get("head"))):
            values |= _options(name, given).model_dump()
        if given.get("init"):
            values.setdefault("arch", "")
        return values | {"method": "+".join(names)}

    @model_validator(mode="after")
    def _can_compile(self) -> Self:
        if self.compile and "manifoldmixup" in self.method.split("+"):
            raise UserError(
                "manifoldmixup changes the network at each step, so it can't be compiled. Switch that off (--compile)."
            )
        return self

    @model_validator(mode="after")
    def _has_the_weights_it_needs(self) -> Self:
        if self.halve and not self.init:
            raise UserError("Halving (--halve) is for given weights. Name a model to start from (--init).")
        if (base := self.method.partition("+")[0]) in FOR_GIVEN_WEIGHTS and not self.init:
            raise UserError(f"{base} learns from given weights. Name a model to start from (--init).")
        of_methods = self.model_extra or {}
        if of_methods.get("distill_weight") and not (self.init and of_methods.get("gaussian_share")):
            raise UserError(
                "Distillation (--distill-weight) follows given weights in the run's Gaussian start. "
                "Name a model to start from (--init), and that start's share (--gaussian-share)."
            )
        if of_methods.get("distill_weight") and "manifoldmixup" in self.method.split("+"):
            raise UserError(
                "manifoldmixup changes the states that are distilled (--distill-weight). Use mixup instead."
            )
        if base == "distill" and self.head == "wdc":
            raise UserError("distill never reaches the head, which wdc must train. Use gaussian with it.")
        return self

    @field_validator("data", mode="before")
    @classmethod
    def _from_any_folder(cls, data: object) -> str:
        return canonical(str(data))

    @field_validator("arch")
    @classmethod
    def _known_arch(cls, arch: str, info: ValidationInfo) -> str:
        if info.data.get("init"):  # It then describes that file, if anything.
            return arch
        if arch.lower() not in ARCHITECTURES:
            raise not_registered("architecture", arch, ARCHITECTURES)
        return arch.lower()

    def method_options(self) -> dict[str, Settings]:
        """Each chosen method's own settings, the base's first."""
        names = _with_head(self.method.split("+"), self.head)
        return {name: _options(name, self.model_dump()) for name in names}

    @property
    def stem(self) -> str:
        """For a run's name."""
        return "-".join(_with_head(self.method.split("+"), self.head))

    def embedding_settings(self) -> EmbeddingSettings:
        return EmbeddingSettings(**self.model_dump(include=set(EmbeddingSettings.model_fields)))

    def command(self) -> str:
        defaults = TrainConfig(method=self.method, head=self.head, init=self.init).model_dump() | {"head": "linear"}
        always = ("data", "init", "arch", "method", "sigma", "epochs", "seed")
        settings = self.model_dump(exclude=None if self.arch else {"arch"})
        shown = {name: value for name, value in settings.items() if name in always or value != defaults.get(name)}
        return command_line("train", **shown)


def _with_head(methods: list[str], head: object) -> list[str]:
    """The head wdc has settings and loss terms of its own, like a method."""
    return [*methods, "wdc"] if head == "wdc" else methods


def _options(method: str, values: dict[str, Any]) -> Settings:
    options = PART_OPTIONS[method]
    return options(**{name: value for name, value in values.items() if name in options.model_fields})
