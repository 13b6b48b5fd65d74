"""Reading requirements such as `robust_accuracy@linf>=0.5`."""

import math
import operator
import re
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from geoviz.errors import UserError, unknown
from geoviz.evaluation.settings import DAMAGE_KINDS
from geoviz.measures.metric_names import is_share, labelled_name, radius_pick
from geoviz.settings import Record, number

OPERATORS: dict[str, Callable[[float, float], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
# The names that each command can be asked about, so that any other is refused before a model is even opened.
ATTACK_FIGURES = ("clean_accuracy", "robust_accuracy")
CERTIFY_FIGURES = ("certified_accuracy", "average_radius", "abstention_rate")
PREDICT_FIGURES = ("accuracy", "abstention_rate")
COMPARE_FIGURES = (*ATTACK_FIGURES, "smallest_attack", "damage_accuracy", "certified_accuracy", "average_radius")
INSPECT_FIGURES = (*COMPARE_FIGURES, "damage_survival", "abstention_rate")

_EXAMPLE = "'clean_accuracy>=0.9'"
_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "−": "-", "ℓ": "l", "∞": "inf"})
_COMPARISON = re.compile(r"(?P<figure>[^<>=]+)(?P<operator>[<>]=?)(?P<bound>[^<>=]+)")
_INTERVAL_END = re.compile(r"(?P<end>lower|upper)\s*\((?P<figure>.*)\)")


class Requirement(Record):
    text: str  # as the user wrote it
    name: str
    pick: str
    end: Literal["lower", "upper"] | None  # of the 95% interval, in the place of the figure itself
    operator: str
    bound: float

    def is_met_by(self, value: float) -> bool:
        """Rounded, so that 27 of 30 meets 0.9 however either was computed."""
        return OPERATORS[self.operator](round(value, 12), round(self.bound, 12))


def read_requirement(text: str, figures: Collection[str]) -> Requirement:
    found = _COMPARISON.fullmatch(text.translate(_SIGNS).strip().strip("'\"").lower())
    if found is None:
        raise UserError(
            f"The requirement '{text}' (--require) is not a figure, one of >=, <=, > and <, and a number. Write it as "
            f"in {_EXAMPLE}, in quotes, since a shell takes > and < for itself."
        )
    figure = found["figure"].strip()
    end = _INTERVAL_END.fullmatch(figure)
    name, at, pick = (part.strip() for part in (end["figure"] if end else figure).partition("@"))
    name = re.sub(r"[ -]", "_", name)
    try:
        if labelled_name(name) not in figures:
            known = ", ".join(figures)
            raise UserError(f"There is no figure '{name}' here. Choose from: {known}.")
        return Requirement(
            text=text.strip(),
            name=name,
            pick=_pick(labelled_name(name), pick) if at else "",
            end=end and end["end"],
            operator=found["operator"],
            bound=_bound(name, found["bound"].strip()),
        )
    except ValueError as error:
        raise UserError(f"The requirement '{text}' (--require) can't be checked. {error}") from None


def _pick(name: str, text: str) -> str:
    if name in ("robust_accuracy", "smallest_attack"):
        norm = re.sub(r"[ _-]", "", text)
        if norm not in ("linf", "l2"):
            raise UserError(f"After {name} comes @linf or @l2.")
        return norm
    if name == "certified_accuracy":
        radius = number(text)
        if not 0 <= radius < math.inf:
            raise UserError("A radius is a number from 0.")
        return radius_pick(abs(radius))
    if name == "damage_accuracy":
        kinds = {kind.lower(): kind for kind in DAMAGE_KINDS}
        kind = re.sub(r"[_-]", " ", text)
        if kind not in kinds:
            raise unknown("kind of damage", text, kinds)
        return kinds[kind]
    raise UserError(f"There is only one {name}. Leave out @{text}.")


def _bound(name: str, text: str) -> float:
    is_percent = text.endswith("%")
    bound = number(text.removesuffix("%")) / (100 if is_percent else 1)
    if not math.isfinite(bound) or (is_percent and not is_share(name)):
        raise UserError(f"'{text}' is not a number, such as 0.5 or 8/255.")
    if is_share(name) and abs(bound) > 1:
        raise UserError(f"{name} is a share, which can't be {text}. Write 0.9 or 90%.")
    return bound


def required_radii(requirements: Sequence[Requirement]) -> list[float]:
    certified = (each for each in requirements if labelled_name(each.name) == "certified_accuracy")
    return [float(each.pick) for each in certified if each.pick]
