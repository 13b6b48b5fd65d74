"""What comes of a hardening."""

from geoviz.reports.comparison import Comparison
from geoviz.reports.settings import HardenSettings
from geoviz.store.files import Result
from geoviz.training.config import TrainConfig

HALVING_LINE = "images = torch.nn.functional.avg_pool2d(images, 2)"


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
