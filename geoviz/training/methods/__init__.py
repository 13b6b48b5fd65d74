"""The registry of training methods. A run is one base objective and any add-ons, joined by `+`."""

import re

from geoviz.errors import UserError
from geoviz.registry import not_registered
from geoviz.training.methods.augmix import AugMix
from geoviz.training.methods.barycenter import WorstBarycenter
from geoviz.training.methods.catrs import CatRs
from geoviz.training.methods.consistency import Consistency
from geoviz.training.methods.cutmix import CutMix
from geoviz.training.methods.damage import EverydayDamage
from geoviz.training.methods.erm import ERM
from geoviz.training.methods.gaussian import Gaussian
from geoviz.training.methods.geodesic import GeodesicAddOn
from geoviz.training.methods.kmixup import KMixup
from geoviz.training.methods.macer import Macer
from geoviz.training.methods.manifold_mixup import ManifoldMixup
from geoviz.training.methods.method import Base, Method
from geoviz.training.methods.mixup import Mixup
from geoviz.training.methods.pgd import PGD
from geoviz.training.methods.puzzlemix import PuzzleMix
from geoviz.training.methods.reach import Reach
from geoviz.training.methods.smoothadv import SmoothAdv
from geoviz.training.methods.smoothmix import SmoothMix
from geoviz.training.methods.stability import Stability
from geoviz.training.methods.wdc import WdcObjective

# Add-ons act in this order: first those that add examples, and then those that mix them.
METHODS: dict[str, type[Method]] = {
    "erm": ERM,
    "gaussian": Gaussian,
    "pgd": PGD,
    "stability": Stability,
    "smoothadv": SmoothAdv,
    "macer": Macer,
    "consistency": Consistency,
    "smoothmix": SmoothMix,
    "catrs": CatRs,
    "reach": Reach,
    "geodesic": GeodesicAddOn,
    "barycenter": WorstBarycenter,
    "mixup": Mixup,
    "kmixup": KMixup,
    "cutmix": CutMix,
    "puzzlemix": PuzzleMix,
    "manifoldmixup": ManifoldMixup,
    "augmix": AugMix,
    "damage": EverydayDamage,
}
# The head is a setting of its own, and brings its own terms.
PARTS: dict[str, type[Method]] = {**METHODS, "wdc": WdcObjective}
BASES = [name for name, method in METHODS.items() if issubclass(method, Base)]
ADD_ONS = [name for name in METHODS if name not in BASES]


def plain_name(spelling: str) -> str:
    return re.sub(r"[-_\s]", "", spelling.lower())


def method_names(spelling: str) -> list[str]:
    """The parts of a method, its base first. An add-on alone implies `erm`, and CAT-RS is `catrs`."""
    names = set(map(plain_name, spelling.split("+")))
    unknown_names = names - METHODS.keys()
    if unknown_names:
        raise not_registered("method", min(unknown_names), METHODS)
    bases = [name for name in BASES if name in names] or ["erm"]
    if len(bases) > 1:
        raise UserError(f"A method has one base objective, but '{spelling}' has {' and '.join(bases)}. Keep one.")
    clashing = names & {"catrs", "augmix"}
    if clashing and "manifoldmixup" in names:
        raise UserError(f"{min(clashing)} makes passes of its own, which manifoldmixup can't mix. Use mixup with it.")
    return [*bases, *(name for name in ADD_ONS if name in names)]
