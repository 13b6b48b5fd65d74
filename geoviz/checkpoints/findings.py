"""What was worked out about a checkpoint, and what the user can tell us about it."""

import re
import shlex
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from geoviz.data.classes import class_names_text
from geoviz.data.image_fit import Fit
from geoviz.settings import Record, Settings, command_line
from geoviz.store.files import Result

SCALE, SIZE = "normalization", "input size"  # two of the choices
NETWORK = "network"
VIEW = "trained on"
Filter = Literal["nearest", "bilinear", "bicubic", "lanczos"]
# The hints that say the same as one of the choices.
_FIELDS_OF = {SCALE: ("mean", "std"), SIZE: ("input_size", "resize", "fit", "interpolation")}
_ARCH = re.compile(r"(timm|torchvision|transformers):\w[\w.-]{0,99}", re.ASCII)


class Hints(Settings):
    """What the user declares about a model. Pages and stored files hold these, so none may ever name code."""

    arch: str | None = Field(None, description="Its network: timm:NAME or torchvision:NAME.")
    class_names: tuple[str, ...] | None = Field(
        None, min_length=2, max_length=100_000, description="The names of the model's outputs, in order."
    )
    mean: tuple[float, ...] | None = Field(
        None, min_length=1, max_length=4, description="The inputs' mean, by channel."
    )
    std: tuple[Annotated[float, Field(gt=0)], ...] | None = Field(
        None, min_length=1, max_length=4, description="Their standard deviation, by channel."
    )
    input_size: int | None = Field(None, ge=4, le=1024, description="The side, in pixels, that the network takes.")
    resize: int | None = Field(None, ge=4, le=2048, description="An image's shorter side before the centre crop.")
    fit: Fit | None = Field(None, description="How an image becomes square.")
    interpolation: Filter | None = Field(
        None, description="The filter of a declared resize; by default a config's own, or else bilinear."
    )
    strict: bool | None = Field(None, description="Refuse to guess anything about the model.")
    weights: str | None = Field(None, description="Which weights to use if the file has several, such as ema.")
    trust: bool | None = Field(None, description="Go on with the best candidate even if it is not convincing.")
    choices: dict[str, str] = Field(default_factory=dict)

    @field_validator("arch")
    @classmethod
    def _names_a_library(cls, value: str | None) -> str | None:
        if value is not None and not _ARCH.fullmatch(value):
            raise ValueError(
                f"'{value}' is not a library's architecture (--arch). Write timm:NAME or torchvision:NAME, "
                "as in timm:resnet18."
            )
        return value

    @model_validator(mode="after")
    def _resize_goes_with_a_crop(self) -> Self:
        if self.resize and self.fit not in (None, "crop"):
            raise ValueError(
                f"A resize (--resize) comes before a crop, so it can't go with '{self.fit}' (--fit). Leave out one."
            )
        return self

    @property
    def says_how_to_fit(self) -> bool:
        return bool(self.fit or self.resize)

    @property
    def about_size(self) -> bool:
        return any(getattr(self, name) for name in _FIELDS_OF[SIZE])

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _one_for_all_channels(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            return (value,)
        if isinstance(value, tuple) and len(value) in (2, 6) and all(zero == 0 for zero in value[::2]):
            raise ValueError("commas separate the channels, so write a decimal point: 0.5, not 0,5")
        return value

    @field_validator("class_names", mode="before")
    @classmethod
    def _numbers_as_names(cls, value: Any) -> Any:
        if isinstance(value, list | tuple | range):
            return tuple(str(name) if isinstance(name, int) else name for name in value)
        return value

    def flags(self) -> list[str]:
        """As the CLI takes them."""
        names = class_names_text(self.class_names) if self.class_names else None
        words = shlex.split(command_line(**self.model_dump(exclude={"choices"}) | {"class_names": names}))[1:]
        for name, label in self.choices.items():
            words += ["--set", f"{name}={label}"]
        return words

    def without_conclusions(self) -> "Hints":
        """For other data, since the choices and the trust were about the data that it was tried on."""
        return self.model_copy(update={"choices": {}, "trust": None})

    def corrected(self, choices: dict[str, str], **changes: Any) -> "Hints":
        """These hints with further corrections. Where two say the same thing in two ways, the later stands."""
        values = self.model_dump() | {"choices": self.choices | choices}
        for choice, fields in _FIELDS_OF.items():
            if any(changes.get(name) not in (None, values[name]) for name in fields):
                values["choices"].pop(choice, None)
            elif choice in choices:
                values |= dict.fromkeys(fields)
                changes = {name: value for name, value in changes.items() if name not in fields}
        if changes.get("arch") not in (None, self.arch):
            values["choices"] = choices  # The earlier ones were about another network.
        return Hints(**values | changes)


class Reading(Record):
    """One way to rebuild the network, with the evidence for it."""

    architecture: str
    picks: dict[str, str]
    accuracy: float  # on the labelled images that the search used
    loss: float
    norm_mismatch: float | None
    images: int
    test_accuracy: float | None = None  # if it is one of two that fit equally
    test_images: int = 0


class Findings(Result):
    file_format: str
    tensors: list[tuple[str, tuple[int, ...]]]
    weights: list[str]  # the file's state dicts, the one used first
    data: str = ""
    best: Reading | None = None
    runner_up: Reading | None = None
    picks: dict[str, str] = Field(default_factory=dict)  # of the reading in use, also where no images could judge it
    same_shapes: list[str] = Field(default_factory=list)  # the libraries' architectures that the weights fit
    options: dict[str, list[str]] = Field(default_factory=dict)  # for each choice
    layers: list[Any] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    tie: bool = False
    question: str = ""  # set if the runner-up fits as well and differs in robustness
    caution: str = ""  # set if the evidence is too thin to be sure; every result repeats it
    doubt: str = ""  # set if no candidate is convincing

    def scale(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """The mean and the std of the best reading."""
        mean, std = next((args for kind, args, *_ in self.layers if kind == "normalize"), ((0.0,), (1.0,)))
        return tuple(mean), tuple(std)

    def tie_text(self) -> str:
        ways = " and ".join(f"the {name} may be '{a}' or '{b}'" for name, (a, b) in self.differences().items())
        text = f"Two readings fit about equally well: {ways or 'they differ in their weights or layers'}."
        best, other = self.best, self.runner_up
        if best and other and best.test_accuracy != other.test_accuracy:
            accuracies = f"{best.test_accuracy:.1%} and {other.test_accuracy:.1%}"
            text += (
                f" With the classes in the order that fits, they get {accuracies} right on {best.test_images:,} test "
                f"images of {PurePath(self.data).name}."
            )
        return text

    def differences(self) -> dict[str, tuple[str, str]]:
        """The choices in which the runner-up differs: the best's option and its own."""
        if not (self.best and self.runner_up):
            return {}
        own = self.best.picks
        other = self.runner_up.picks
        differences = {name: (own[name], other[name]) for name in own if other.get(name, own[name]) != own[name]}
        networks = (self.best.architecture.replace(" ", ":"), self.runner_up.architecture.replace(" ", ":"))
        if networks[0] != networks[1] and set(networks) <= set(self.same_shapes):
            differences[NETWORK] = networks
        return differences

    def hints_for(self, side: int, earlier: Hints) -> Hints:
        """Those that settle a tie for the best reading (0) or for the runner-up (1)."""
        choices = {name: both[side] for name, both in self.differences().items()}
        arch = choices.pop(NETWORK, earlier.arch)
        return earlier.corrected(choices, arch=arch)
