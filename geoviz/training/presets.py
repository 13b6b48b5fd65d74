"""Ready-made training settings."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    summary: str
    settings: dict[str, Any]


_PAPER_WDC = {"head": "wdc", "feature_size": 128, "epochs": 10, "batch_size": 64}
PRESETS = {
    "Quick": Preset(
        "Light noise, and in-between images from the VAE.",
        {"method": "gaussian+geodesic", "sigma": 0.25, "embedding": "vae", "labels": "mixed", "t_max": 0.4}
        | {"synthetic_ratio": 0.5, "reg_weight": 0.01, "epochs": 9, "batch_size": 96, "lr": 0.007, "shift": 1},
    ),
    "Certifiable": Preset(
        "Strong noise, and samples moved in pixels: the geodesic settings that did best for certificates.",
        {"method": "gaussian+geodesic", "sigma": 1.0, "epochs": 20},
    ),
    "Largest radii": Preset(
        "The recipe of mnist-best, when run on full MNIST. It gives up some accuracy at small radii.",
        {"arch": "lenet", "method": "reach", "sigma": 1.0, "epochs": 75, "batch_size": 256, "optimizer": "soap"}
        | {"lr": 0.003, "weight_decay": 0.05},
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
