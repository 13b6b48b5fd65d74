"""See, train and prove the robustness of image classifiers."""

import os
from importlib import import_module
from typing import Any

# By default OpenMP's idle threads spin so long that two torch processes slow each other down several times over.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# Imported on first use, because torch takes seconds to load.
_HOMES = {
    "UserError": "errors",
    "load_dataset": "library.matching:load_dataset_for",
    "ImageTransform": "data.image_transform",
    "load_model": "library.opening",
    "harden": "notebook.hardened",
    "train": "library.run_training",
    "inspect": "notebook.inspecting",
    "compare": "notebook.comparing",
    "attack": "measures.attack",
    "performance_geodesic": "evaluation.geodesic",
    "certify": "smoothing.certification",
    "predict": "smoothing.prediction",
    "Smoothed": "library.smoothed",
    "GeodesicAugmenter": "training.augmenter",
    "GeodesicRegularizer": "training.regularizer",
    "TransportMap": "transport.maps",
    "sweep": "sweeps.running",
    "register_method": "training.methods.registering",
    "register_architecture": "models.networks.registering",
    "Method": "training.methods.method",
    "Base": "training.methods.method",
    "Batch": "training.methods.method",
    "Settings": "settings",
    "gaussian_errors": "theory.curves",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'geoviz' has no attribute '{name}'")
    import_module("geoviz.plugins").load_plugins()
    module, _, own_name = _HOMES[name].partition(":")
    return getattr(import_module(f"geoviz.{module}"), own_name or name)


def __dir__() -> list[str]:
    return __all__
