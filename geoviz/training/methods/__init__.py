"""The registry of training methods. A run is one base objective and any add-ons, joined by `+`."""

from geoviz.errors import UserError, unknown
from geoviz.training.methods.erm import ERM
from geoviz.training.methods.gaussian import Gaussian
from geoviz.training.methods.geodesic import GeodesicAddOn
from geoviz.training.methods.method import Base, Method
from geoviz.training.methods.pgd import PGD

METHODS: dict[str, type[Method]] = {
    "erm": ERM,
    "gaussian": Gaussian,
    "pgd": PGD,
    "geodesic": GeodesicAddOn,
}
BASES = [name for name, method in METHODS.items() if issubclass(method, Base)]
ADD_ONS = [name for name in METHODS if name not in BASES]


def method_names(spelling: str) -> list[str]:
    """The parts of a method, its base first. An add-on alone implies `erm`."""
    names = list(dict.fromkeys(part.strip().lower() for part in spelling.split("+")))
    for name in names:
        if name not in METHODS:
            raise unknown("method", name, METHODS)
    bases = [name for name in names if name in BASES] or ["erm"]
    if len(bases) > 1:
        raise UserError(f"A method has one base objective, but '{spelling}' has {' and '.join(bases)}. Keep one.")
    return [*bases, *(name for name in names if name in ADD_ONS)]
