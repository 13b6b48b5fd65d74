"""Noticing a size that was meant for pixels from 0 to 255. Each function gives a sentence, or nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geoviz.data.dataset import InputSpec

_WIDEST_USUAL_SIGMA = 2  # times the range of a pixel; the literature stops at 1


def sigma_note(sigma: float, spec: InputSpec) -> str:
    if spec.bounds and sigma > _WIDEST_USUAL_SIGMA * (spec.bounds[1] - spec.bounds[0]):
        return _note(spec.bounds, f"noise of sigma {sigma:g} drowns every image", sigma)
    return ""


def linf_note(eps: float, spec: InputSpec) -> str:
    if spec.bounds and eps >= spec.bounds[1] - spec.bounds[0]:
        return _note(spec.bounds, f"an linf ball of eps {eps:g} holds every image", eps)
    return ""


def _note(bounds: tuple[float, float], consequence: str, size: float) -> str:
    fact = f"In pixel units, pixels run from {bounds[0]:g} to {bounds[1]:g}, so {consequence}."
    if size > 255:
        return f"{fact} A size that was meant for pixels up to 255 must be divided by 255."
    return f"{fact} Did you mean {size:g}/255, which is {size / 255:.3g}?"
