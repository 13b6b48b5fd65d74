"""One point in the plane under smoothing: its votes, its certified disc and the nearest attack."""

import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.data.planar import EXTENT
from geoviz.devices import seeded_generator
from geoviz.lessons.playground import plane_grid
from geoviz.models.calling import logits_of, top_class
from geoviz.settings import Record
from geoviz.smoothing.certification import certify
from geoviz.smoothing.prediction import predict
from geoviz.smoothing.settings import round_down

DRAWS = 10_000
_CLOUD = 120
_SIDE = 160
_MARGINS = (0.06, 0.15, 0.4, 1.0)  # in σ, past the boundary


class SmoothedPoint(Record):
    cloud: list[tuple[float, float, int]]  # some noisy copies, each with its vote
    chosen: int
    votes: int  # for that class, of `DRAWS`
    radius: float | None  # None for an abstention
    attack: tuple[float, float] | None  # the nearest point found where the smoothed classifier says something else
    attack_distance: float | None


def smoothed_classes(model: nn.Module, sigma: float) -> tuple[Tensor, Tensor]:
    """Points of the plane and the smoothed classifier's answer at each, from blurring the model's own answers."""
    extent = EXTENT + 3 * sigma
    grid = plane_grid(extent, _SIDE)
    logits = logits_of(model, grid)
    answers = F.one_hot(logits.argmax(dim=1), logits.shape[1]).float().view(_SIDE, _SIDE, -1)
    shares = gaussian_filter(answers.numpy(), sigma * _SIDE / (2 * extent), mode="nearest", axes=(0, 1))
    return grid, torch.from_numpy(shares).argmax(dim=2).flatten()


def smoothed_point(
    model: nn.Module, place: tuple[float, float], sigma: float, smoothed: tuple[Tensor, Tensor]
) -> SmoothedPoint:
    point = torch.tensor([place])
    certificate = certify(model, point, torch.zeros(1), sigma, n=DRAWS)
    chosen = int(certificate.tally.chosen[0])
    is_certified = certificate.predictions[0] >= 0
    cloud = point + sigma * torch.randn(_CLOUD, 2, generator=seeded_generator("cpu", 0))
    votes = top_class(logits_of(model, cloud)).tolist()
    attack = _nearest_attack(model, point[0], chosen, sigma, *smoothed) if is_certified else None
    return SmoothedPoint(
        cloud=[(round(x, 2), round(y, 2), vote) for (x, y), vote in zip(cloud.tolist(), votes, strict=True)],
        chosen=chosen,
        votes=int(certificate.tally.votes[0]),
        radius=round_down(float(certificate.radii[0])) if is_certified else None,
        attack=None if attack is None else tuple(attack.tolist()),
        attack_distance=None if attack is None else float((attack - point[0]).norm()),
    )


def _nearest_attack(
    model: nn.Module, point: Tensor, chosen: int, sigma: float, grid: Tensor, answers: Tensor
) -> Tensor | None:
    """The grid gives candidates. One counts only if the smoothed classifier, on fresh noise, predicts another class."""
    others = grid[answers != chosen]
    if len(others) == 0:
        return None
    nearest = others[(others - point).norm(dim=1).argmin()]
    for margin in _MARGINS:
        candidate = nearest + margin * sigma * F.normalize(nearest - point, dim=0)
        if int(predict(model, candidate[None], sigma, n=DRAWS, seed=1)[0]) not in (chosen, -1):
            return candidate
    return None
