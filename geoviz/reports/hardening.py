"""What is asked of a hardening, and what comes of it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from geoviz.reports.comparison import Comparison
from geoviz.settings import Seed, Settings
from geoviz.store.files import Result
from geoviz.training.config import TrainConfig

Against = Literal["noise", "linf", "l2", "damage"]
HALVING_LINE = "images = torch.nn.functional.avg_pool2d(images, 2)"


class HardenSettings(Settings):
    against: Against = Field(
        "noise", title="Against", description="Noise, for certificates; linf or l2 attacks; or everyday damage."
    )
    sigma: float | None = Field(
        None, gt=0, le=100, title="Noise σ", description="In pixel units; by default 0.5, or 0.25 at CIFAR's size."
    )
    eps: float | None = Field(
        None, gt=0, le=1000, title="Attack ε", description="In pixel units; by default the size that a report uses."
    )
    minutes: float = Field(
        5.0, ge=0.01, le=10_080, title="Minutes", description="Of training. The closing measurements come on top."
    )
    halve: bool = Field(
        True, title="Halve photographs", description="Against noise: average large images down to half their side."
    )
    limit: int | None = Field(
        None, ge=1, le=10**6, title="Test images", description="For the closing measurements; by default a quick few."
    )
    seed: Seed = 0

    @model_validator(mode="after")
    def _sizes_fit_the_threat(self) -> Self:
        if self.sigma and self.against != "noise":
            raise ValueError("σ (--sigma) is the size of noise. Harden against noise (--against), or leave σ out.")
        if self.eps and self.against not in ("linf", "l2"):
            raise ValueError("ε (--eps) is the size of an attack. Harden against linf or l2 (--against).")
        return self


class Hardening(Result):
    settings: HardenSettings  # with σ or ε filled in
    config: TrainConfig  # the recipe
    run: str = ""  # the stored model; empty for the user's own class, which can't be stored
    training_examples: int = 0
    steps: int = 0
    seconds: float = 0
    notes: tuple[str, ...] = ()
    weights_file: str = ""  # in the run's folder, if there are weights for the owner's own code
    halved: bool = False  # whether those need `HALVING_LINE`
    unhalved_accuracy: float | None = None  # theirs without that line, on the comparison's clean images
    comparison: Comparison | None = None

    @property
    def finished(self) -> bool:
        return self.comparison is not None and self.comparison.finished
