"""The training methods by name, with their settings. A run is one base objective and any add-ons, joined by `+`."""

import re

from geoviz.errors import UserError
from geoviz.registry import not_registered
from geoviz.settings import Settings
from geoviz.training.methods import options

_BASE_OPTIONS: dict[str, type[Settings]] = {
    "erm": Settings,
    "gaussian": options.GaussianOptions,
    "pgd": options.PGDOptions,
    "stability": options.StabilityOptions,
    "smoothadv": options.SmoothAdvOptions,
    "macer": options.MacerOptions,
    "consistency": options.ConsistencyOptions,
    "smoothmix": options.SmoothMixOptions,
    "catrs": options.CatRsOptions,
    "reach": options.ReachOptions,
    "distill": options.DistillOptions,
}
# Add-ons act in this order: first those that add examples, and then those that mix them.
_ADD_ON_OPTIONS: dict[str, type[Settings]] = {
    "geodesic": options.GeodesicOptions,
    "barycenter": options.BarycenterOptions,
    "mixup": options.MixOptions,
    "kmixup": options.KMixupOptions,
    "cutmix": options.CutMixOptions,
    "puzzlemix": options.MixOptions,
    "manifoldmixup": options.ManifoldOptions,
    "augmix": options.AugMixOptions,
    "damage": options.DamageOptions,
}
BASES = list(_BASE_OPTIONS)
FOR_GIVEN_WEIGHTS = ("distill",)  # bases that can't train a new network
ADD_ONS = list(_ADD_ON_OPTIONS)
METHOD_OPTIONS = _BASE_OPTIONS | _ADD_ON_OPTIONS
# The head is a setting of its own, and brings its own terms.
PART_OPTIONS: dict[str, type[Settings]] = {**METHOD_OPTIONS, "wdc": options.WdcOptions}


def plain_name(spelling: str) -> str:
    return re.sub(r"[-_\s]", "", spelling.lower())


def method_names(spelling: str) -> list[str]:
    """The parts of a method, its base first. An add-on alone implies `erm`, and CAT-RS is `catrs`."""
    names = set(map(plain_name, spelling.split("+")))
    unknown_names = names - METHOD_OPTIONS.keys()
    if unknown_names:
        raise not_registered("method", min(unknown_names), METHOD_OPTIONS)
    bases = [name for name in BASES if name in names] or ["erm"]
    if len(bases) > 1:
        raise UserError(f"A method has one base objective, but '{spelling}' has {' and '.join(bases)}. Keep one.")
    clashing = names & {"catrs", "augmix", "distill"}
    if clashing and "manifoldmixup" in names:
        raise UserError(f"{min(clashing)} makes passes of its own, which manifoldmixup can't mix. Use mixup with it.")
    if {"distill", "augmix"} <= names:
        raise UserError("augmix needs the logits, which distill never reaches. Use the add-on damage with it.")
    return [*bases, *(name for name in ADD_ONS if name in names)]
