"""Moving one image's parts to another's, along a transport plan between their patches."""

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.data.pictures import resized
from geoviz.transport.couplings import squared_distances

_PATCHES = 16  # along each side
_TRAVEL_COST = 2.5  # of a squared distance of half the image's side, against features of unit variance
_EPS = 0.2
_SINKHORN_STEPS = 30  # The plan only steers a smooth warp, so its marginals needn't be exact.
_PLAIN_MASS = 0.35  # of a patch that doesn't stand out at all; an average one has 1 more
_PAIRS_AT_ONCE = 16


def patch_flow(first: Tensor, second: Tensor) -> Tensor:
    """How far each patch of NCHW `first` travels to reach `second`; shape (N, 2, patches, patches).

    Distances are x and y, in halves of the image's width and height. They are the barycentric map of an entropic
    plan, smoothed so that the image stretches and doesn't tear.
    """
    pairs = zip(first.split(_PAIRS_AT_ONCE), second.split(_PAIRS_AT_ONCE), strict=True)
    flow = _blurred(torch.cat([_mean_travel(*pair) for pair in pairs]))
    # Nothing crosses the frame, beyond which there is no picture.
    inside = (4 - 4 * _centres(_PATCHES, _PATCHES, flow.device).abs()).clamp(max=1)
    return flow * inside.permute(2, 0, 1)


def moved(first: Tensor, second: Tensor, flow: Tensor, t: Tensor) -> Tensor:
    """Both images, carried to where their patches are at `t` and merged there. `t` has a value for each pair."""
    t = t.view(-1, 1, 1, 1)
    # For each place, find the patch that is there at t: the fixed point of origin = place - t * flow(origin).
    places = _centres(_PATCHES, _PATCHES, flow.device).expand(len(flow), -1, -1, -1)
    origins = places
    for _ in range(6):
        travel = _sampled(flow, origins)
        origins = origins.lerp(places - t * travel.permute(0, 2, 3, 1), 0.7)
    travel = resized(travel, first.shape[2:]).permute(0, 2, 3, 1)
    pixels = _centres(first.shape[2], first.shape[3], flow.device)
    return _merged(_sampled(first, pixels - t * travel), _sampled(second, pixels + (1 - t) * travel), t)


def _mean_travel(first: Tensor, second: Tensor) -> Tensor:
    first_features, first_mass = _described(first)
    second_features, second_mass = _described(second)
    centres = _centres(_PATCHES, _PATCHES, first.device).view(1, -1, 2)
    costs = squared_distances(first_features, second_features) + _TRAVEL_COST * squared_distances(centres, centres)
    # Every row and column keeps an entry of 1, so the kernel can't underflow where it matters.
    costs -= costs.amin(dim=2, keepdim=True)
    costs -= costs.amin(dim=1, keepdim=True)
    kernel = costs.div_(-_EPS).clamp_(min=-30).exp_()
    scaling = torch.ones_like(second_mass)
    for _ in range(_SINKHORN_STEPS):
        scaling = second_mass / ((first_mass / (scaling @ kernel.mT)) @ kernel)
    plan = kernel.mul_(scaling)
    travel = plan @ centres / plan.sum(dim=2, keepdim=True) - centres
    return travel.mT.unflatten(2, (_PATCHES, _PATCHES))


def _described(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each patch's features, (N, patches, d), and its mass, (N, 1, patches), which is more where it stands out."""
    small = resized(images, (2 * _PATCHES, 2 * _PATCHES))
    brightness = small.mean(dim=1, keepdim=True)
    colour = F.avg_pool2d(small, 2)
    detail = _blurred(F.avg_pool2d((brightness - _blurred(brightness)).abs(), 2))
    # The rim of a picture is mostly background, so what is unlike it is mostly the subject.
    rim = torch.cat([colour[:, :, 0], colour[:, :, -1], colour[:, :, :, 0], colour[:, :, :, -1]], dim=2)
    nearest = squared_distances(colour.flatten(2).mT, rim.mT).topk(_PATCHES // 2, largest=False).values
    salience = _blurred(nearest.sqrt().mean(dim=2).view_as(detail))
    features = torch.cat([0.5 * _standardized(colour), 0.7 * _standardized(detail), _standardized(salience)], dim=1)
    mass = (_PLAIN_MASS + (_relative(salience) + _relative(detail)) / 2).flatten(2)
    return features.flatten(2).mT, mass / mass.sum(dim=2, keepdim=True)


def _merged(first: Tensor, second: Tensor, t: Tensor) -> Tensor:
    """Broad colours fade. Detail goes to the image that has more of it there, and keeps its contrast.

    A mean of two photographs would be a pale double exposure.
    """
    size = first.shape[2:]
    first_broad, second_broad = (resized(_blurred(resized(each, (12, 12))), size) for each in (first, second))
    first_detail, second_detail = first - first_broad, second - second_broad
    first_energy, second_energy = _energy(first_detail), _energy(second_detail)
    first_claim = (1 - t).square() * _relative(first_energy)
    second_claim = t.square() * _relative(second_energy)
    share = second_claim / (first_claim + second_claim)
    detail = first_detail.lerp(second_detail, resized(share, size))
    # Unrelated details partly cancel in a mean. Where the two agree, nothing is lost and nothing is restored.
    gain = (first_energy.lerp(second_energy, share) / _energy(detail)).sqrt().clamp(1, 2**0.5)
    return first_broad.lerp(second_broad, t) + detail * resized(gain, size)


def _energy(detail: Tensor) -> Tensor:
    return _blurred(resized(detail.square().mean(dim=1, keepdim=True), (_PATCHES, _PATCHES))) + 1e-4


def _relative(maps: Tensor) -> Tensor:
    return maps / (maps.mean(dim=(2, 3), keepdim=True) + 1e-6)


def _standardized(maps: Tensor) -> Tensor:
    centred = maps - maps.mean(dim=(2, 3), keepdim=True)
    return centred / (centred.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 1e-3)


def _blurred(maps: Tensor) -> Tensor:
    """By a Gaussian of about one cell."""

    def weights(size: int) -> Tensor:
        cells = torch.arange(size, device=maps.device)
        return (-(cells[:, None] - cells).square().clamp(max=60) / 1.5).softmax(dim=1)

    return weights(maps.shape[2]) @ maps @ weights(maps.shape[3]).T


def _centres(height: int, width: int, device: torch.device) -> Tensor:
    """The x and y of each cell, from -1 to 1; shape (height, width, 2)."""
    x, y = ((2 * torch.arange(size, device=device) + 1) / size - 1 for size in (width, height))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=2)


def _sampled(images: Tensor, places: Tensor) -> Tensor:
    return F.grid_sample(images, places, padding_mode="border", align_corners=False)
