"""Ready-made training settings."""

import math
import tomllib
from typing import Any, NamedTuple

from geoviz.data.dataset import Dataset
from geoviz.paths import ASSETS
from geoviz.training.config import TrainConfig

_FEWEST_STEPS, _FEWEST_STEPS_ON_LARGE_IMAGES = 400, 80
_SMALLEST_BATCH = 16
_BATCHES_AN_EPOCH = 8


class Preset(NamedTuple):
    summary: str
    settings: dict[str, Any]


def _recipe_of_mnist_best() -> dict[str, Any]:
    """Without its data, which the user chooses."""
    protocol = tomllib.loads((ASSETS / "recipes" / "protocols" / "largest-radii.toml").read_text("utf-8"))
    settings = protocol["train"] | {"method": protocol["variants"][0]["method"], "sigma": protocol["grid"]["sigma"][0]}
    return {name: value for name, value in settings.items() if name != "data"}


_PAPER_WDC = {"head": "wdc", "feature_size": 128, "epochs": 10, "batch_size": 64}
PRESETS = {
    "Quick": Preset(
        "Light noise, and in-between images from the VAE.",
        {"method": "gaussian+geodesic", "sigma": 0.25, "embedding": "vae", "labels": "mixed", "t_max": 0.4}
        | {"synthetic_ratio": 0.5, "reg_weight": 0.01, "epochs": 9, "batch_size": 96, "lr": 0.007, "shift": 1},
    ),
    "Certifiable": Preset(
        "Strong noise, and samples moved in pixels towards random partners: on digits, transport does no better.",
        {"method": "gaussian+geodesic", "coupling": "random", "sigma": 1.0, "epochs": 20},
    ),
    "Largest radii": Preset(
        "The recipe of mnist-best, when run on full MNIST. It gives up some accuracy at small radii.",
        _recipe_of_mnist_best(),
    ),
    "Adversarial": Preset("PGD training against ℓ2 attacks of size 2.", {"method": "pgd", "epochs": 10}),
    "Plain": Preset("Ordinary training, to compare the others with.", {"method": "erm", "epochs": 10}),
    "DeepWDC": Preset(
        "A small distributional classifier.", {"arch": "convnet", "head": "wdc", "epochs": 6, "batch_size": 64}
    ),
    "DeepWDC, the paper's sizes for images": Preset(
        "128 features and rank 32, under its severe affine perturbations.",
        _PAPER_WDC | {"arch": "convnet", "rank": 32, "perturb": "affine2"},
    ),
    "DeepWDC, the paper's sizes for clouds": Preset(
        "128 features and rank 3, under jitter and rotation. Choose modelnet10 for real objects.",
        _PAPER_WDC | {"data": "solids", "arch": "pointnet-small", "rank": 3, "perturb": "rotate"},
    ),
}


def suited_to(preset: str, data: Dataset) -> dict[str, Any]:
    """The network, batch size and epochs for somebody's own data. A preset's are for thousands of digits.

    On a hundred photographs, those would give a LeNet a handful of steps, and it would learn nothing.
    """
    config = TrainConfig(**PRESETS[preset].settings)
    spec = data.spec
    examples = max(1, len(data.train))
    batch_size = min(config.batch_size, max(_SMALLEST_BATCH, examples // _BATCHES_AN_EPOCH))
    steps = _FEWEST_STEPS_ON_LARGE_IMAGES if spec.is_large else _FEWEST_STEPS
    epochs = max(config.epochs, math.ceil(steps / math.ceil(examples / batch_size)))
    are_photographs = spec.kind == "image" and min(spec.shape[1:]) >= 8 and (spec.shape[0] == 3 or spec.is_large)
    arch = "convnet" if are_photographs and config.arch.startswith("lenet") else config.arch
    return {"arch": arch, "batch_size": batch_size, "epochs": epochs}
