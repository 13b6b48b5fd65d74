"""Ready-made training settings."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    summary: str
    settings: dict[str, Any]


PRESETS = {
    "Quick": Preset(
        "Light noise, and handwritten in-between digits from the VAE.",
        {"method": "gaussian+geodesic", "sigma": 0.25, "embedding": "vae", "labels": "mixed", "t_max": 0.4}
        | {"synthetic_ratio": 0.5, "reg_weight": 0.01, "epochs": 9, "batch_size": 96, "lr": 0.007, "shift": 1},
    ),
    "Certifiable": Preset(
        "Strong noise, and samples moved in pixels: the recipe that helps certificates at large radii.",
        {"method": "gaussian+geodesic", "sigma": 1.0, "epochs": 20},
    ),
    "Adversarial": Preset("PGD training against ℓ2 attacks of size 2.", {"method": "pgd", "epochs": 10}),
    "Plain": Preset("Ordinary training, to compare the others with.", {"method": "erm", "epochs": 10}),
}
