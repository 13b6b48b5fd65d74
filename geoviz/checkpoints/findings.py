"""What was worked out about a checkpoint, and what the user can tell us about it."""

import shlex
from typing import Annotated, Any

from pydantic import Field, field_validator

from geoviz.data.classes import class_names_text
from geoviz.settings import Record, Settings, command_line
from geoviz.store.files import Result

SCALE, SIZE = "normalization", "input size"  # two of the choices


class Hints(Settings):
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
    weights: str | None = Field(None, description="Which weights to use if the file has several, such as ema.")
    trust: bool | None = Field(None, description="Go on with the best candidate even if it is not convincing.")
    choices: dict[str, str] = Field(default_factory=dict)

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

    def corrected(self, choices: dict[str, str], **changes: Any) -> "Hints":
        """These hints with further corrections. Where two say the same thing in two ways, the later stands."""
        values = self.model_dump() | {"choices": self.choices | choices}
        for choice, fields in ((SCALE, ("mean", "std")), (SIZE, ("input_size",))):
            if any(changes.get(name) not in (None, values[name]) for name in fields):
                values["choices"].pop(choice, None)
            elif choice in choices:
                values |= dict.fromkeys(fields)
                changes = {name: value for name, value in changes.items() if name not in fields}
        return Hints(**values | changes)


class Reading(Record):
    """One way to rebuild the network, with the evidence for it."""

    architecture: str
    picks: dict[str, str]
    accuracy: float  # on the labelled images that the search used
    loss: float
    norm_mismatch: float | None
    images: int


class Findings(Result):
    file_format: str
    tensors: list[tuple[str, tuple[int, ...]]]
    weights: list[str]  # the file's state dicts, the one used first
    data: str = ""
    best: Reading | None = None
    runner_up: Reading | None = None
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
        if self.best and self.runner_up and self.best.accuracy != self.runner_up.accuracy:
            accuracies = f"{self.best.accuracy:.1%} and {self.runner_up.accuracy:.1%}"
            text += f" With the classes in the order that fits, they get {accuracies} of the images tried right."
        return text

    def differences(self) -> dict[str, tuple[str, str]]:
        """The choices in which the runner-up differs: the best's option and its own."""
        if not (self.best and self.runner_up):
            return {}
        own = self.best.picks
        other = self.runner_up.picks
        return {name: (own[name], other[name]) for name in own if other.get(name, own[name]) != own[name]}
