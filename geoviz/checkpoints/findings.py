"""What was worked out about a checkpoint, and what the user can tell us about it."""

import shlex
from typing import Annotated, Any

from pydantic import Field, field_validator

from geoviz.settings import Record, Settings, command_line


class Hints(Settings):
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
        return (value,) if isinstance(value, int | float) else value

    def flags(self) -> list[str]:
        """As the CLI takes them."""
        words = shlex.split(command_line(**self.model_dump(exclude={"choices"})))[1:]
        return words + [word for name, label in self.choices.items() for word in ("--set", f"{name}={label}")]


class Reading(Record):
    """One way to rebuild the network, with the evidence for it."""

    architecture: str
    picks: dict[str, str]
    accuracy: float  # on the labelled images that the search used
    loss: float
    norm_mismatch: float | None
    images: int


class Findings(Record):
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
    doubt: str = ""  # set if no candidate is convincing

    def tie_text(self) -> str:
        ways = " and ".join(f"the {name} may be '{a}' or '{b}'" for name, (a, b) in self.differences().items())
        return f"Two readings fit about equally well: {ways or 'they differ in their weights or layers'}."

    def differences(self) -> dict[str, tuple[str, str]]:
        """The choices in which the runner-up differs: the best's option and its own."""
        if not (self.best and self.runner_up):
            return {}
        own, other = self.best.picks, self.runner_up.picks
        return {name: (own[name], other[name]) for name in own if other.get(name, own[name]) != own[name]}
