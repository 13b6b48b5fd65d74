"""The class of each method that `catalog.py` lists."""

from geoviz.training.methods.augmix import AugMix
from geoviz.training.methods.barycenter import WorstBarycenter
from geoviz.training.methods.catrs import CatRs
from geoviz.training.methods.consistency import Consistency
from geoviz.training.methods.cutmix import CutMix
from geoviz.training.methods.damage import EverydayDamage
from geoviz.training.methods.distill import Distill
from geoviz.training.methods.erm import ERM
from geoviz.training.methods.gaussian import Gaussian
from geoviz.training.methods.geodesic import GeodesicAddOn
from geoviz.training.methods.kmixup import KMixup
from geoviz.training.methods.macer import Macer
from geoviz.training.methods.manifold_mixup import ManifoldMixup
from geoviz.training.methods.method import Method
from geoviz.training.methods.mixup import Mixup
from geoviz.training.methods.pgd import PGD
from geoviz.training.methods.puzzlemix import PuzzleMix
from geoviz.training.methods.reach import Reach
from geoviz.training.methods.smoothadv import SmoothAdv
from geoviz.training.methods.smoothmix import SmoothMix
from geoviz.training.methods.stability import Stability
from geoviz.training.methods.wdc import WdcObjective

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
    "distill": Distill,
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
PARTS: dict[str, type[Method]] = {**METHODS, "wdc": WdcObjective}
