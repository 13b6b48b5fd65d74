"""Networks for (batch, points, 3) clouds, in plain PyTorch. Feature maps are (batch, channels, points)."""

import itertools

import torch
from torch import Tensor, nn

_POINTS_READ = 256  # A neighbourhood's size depends on the number of points, so those networks read a fixed number.


class Shared(nn.Sequential):
    """An MLP with batch norm over the last axis."""

    def __init__(self, *widths: int) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in itertools.pairwise(widths):
            layers += [nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)]
        super().__init__(*layers)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.flatten(0, -2)).unflatten(0, input.shape[:-1])


class ChannelsFirst(nn.Module):
    def forward(self, rows: Tensor) -> Tensor:
        return rows.mT


class Thinned(nn.Module):
    def forward(self, clouds: Tensor) -> Tensor:
        return clouds[:, :: max(1, clouds.shape[1] // _POINTS_READ)][:, :_POINTS_READ]


class Aligned(nn.Module):
    """Turns each cloud to its principal axes, each pointing along the longer tail. It stands in for a T-Net."""

    def forward(self, clouds: Tensor) -> Tensor:
        centred = clouds - clouds.mean(dim=1, keepdim=True)
        with torch.no_grad():
            axes = torch.linalg.eigh((centred.mT @ centred).float().nan_to_num().cpu()).eigenvectors.to(clouds)
            skewness = (centred @ axes).pow(3).sum(dim=1, keepdim=True)
            axes = axes * torch.where(skewness < 0, -1, 1)
        return centred @ axes


class Context(nn.Module):
    """Scales each channel by a function of the whole cloud's mean features, as in squeeze-and-excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(Shared(channels, channels), nn.Linear(channels, channels))

    def forward(self, rows: Tensor) -> Tensor:
        return rows * (1 + self.gate(rows.mean(dim=1, keepdim=True)))


class Pooled(nn.Module):
    """The largest value of each channel, through an MLP."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential()
        for inputs, outputs in itertools.pairwise(widths):
            self.mlp.extend([nn.Linear(inputs, outputs), nn.ReLU()])

    def forward(self, maps: Tensor) -> Tensor:
        return self.mlp(maps.mT.max(dim=1).values)


def _rows_at(rows: Tensor, indices: Tensor) -> Tensor:
    """(batch, points, channels) rows at (batch, centres, neighbours) indices."""
    flat = indices + rows.shape[1] * torch.arange(len(rows), device=rows.device)[:, None, None]
    return rows.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, indices.shape)


@torch.no_grad()
def nearest(centres: Tensor, points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The distances and indices of each centre's nearest points, the nearest first."""
    return torch.cdist(centres, points).topk(min(count, points.shape[1]), dim=2, largest=False)


@torch.no_grad()
def farthest_points(points: Tensor, count: int) -> Tensor:
    """Indices that spread over each cloud, from the point farthest from its mean."""
    distances = (points - points.mean(dim=1, keepdim=True)).square().sum(dim=2)
    chosen = []
    for turn in range(min(count, points.shape[1])):
        chosen.append(distances.argmax(dim=1))
        to_latest = (points - points.take_along_dim(chosen[-1][:, None, None], dim=1)).square().sum(dim=2)
        distances = distances.minimum(to_latest) if turn else to_latest
    return torch.stack(chosen, dim=1)


class SetAbstraction(nn.Module):
    """PointNet++'s layer: a small PointNet on a ball round each of some centres. Rows begin with their position."""

    def __init__(self, centres: int, radius: float, neighbours: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.centres = centres
        self.radius = radius
        self.neighbours = neighbours
        self.mlp = Shared(*widths)

    def forward(self, rows: Tensor) -> Tensor:
        points = rows[..., :3]
        centres = points.take_along_dim(farthest_points(points, self.centres)[..., None], dim=1)
        distances, indices = nearest(centres, points, self.neighbours)
        groups = _rows_at(rows, indices.where(distances <= self.radius, indices[..., :1]))
        local = torch.cat([groups[..., :3] - centres[:, :, None], groups[..., 3:]], dim=3)
        return torch.cat([centres, self.mlp(local).max(dim=2).values], dim=2)


class EdgeConv(nn.Module):
    """DGCNN's layer, on each row's nearest rows in feature space. It appends its output to the rows' channels."""

    def __init__(self, inputs: int, outputs: int, neighbours: int = 20) -> None:
        super().__init__()
        self.inputs = inputs
        self.neighbours = neighbours
        self.linear = nn.Linear(inputs, 2 * outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, rows: Tensor) -> Tensor:
        latest = rows[..., -self.inputs :]
        # A linear map of an edge (x, x' - x) is a map of x plus one of x', so it is applied to points, not edges.
        own, other = self.linear(latest).chunk(2, dim=2)
        edges = _rows_at(other, nearest(latest, latest, self.neighbours)[1]) + own[:, :, None]
        strongest = self.norm(edges.flatten(0, 2)).view_as(edges).max(dim=2).values
        return torch.cat([rows, nn.functional.leaky_relu(strongest, 0.2)], dim=2)


def pointnet(shape: tuple[int, ...]) -> nn.Sequential:
    """Without the input and feature transforms."""
    stages = Shared(shape[1], 64, 64), Shared(64, 64, 128), Shared(128, 1024)
    return nn.Sequential(*stages, ChannelsFirst(), Pooled(1024, 512, 256))


def small_pointnet(shape: tuple[int, ...]) -> nn.Sequential:
    return nn.Sequential(Shared(shape[1], 32), Shared(32, 64), Shared(64, 128), ChannelsFirst(), Pooled(128, 128))


def context_pointnet(shape: tuple[int, ...]) -> nn.Sequential:
    stages = small_pointnet(shape)
    return nn.Sequential(*stages[:-2], Context(128), *stages[-2:])


def aligned(network: nn.Sequential) -> nn.Sequential:
    return nn.Sequential(Aligned(), *network)


def pointnet2(shape: tuple[int, ...]) -> nn.Sequential:
    first = SetAbstraction(centres=128, radius=0.25, neighbours=16, widths=(3, 64, 64, 128))
    second = SetAbstraction(centres=32, radius=0.5, neighbours=32, widths=(131, 128, 128, 256))
    return nn.Sequential(Thinned(), first, second, Shared(259, 256, 512, 1024), ChannelsFirst(), Pooled(1024, 512, 256))


def dgcnn(shape: tuple[int, ...]) -> nn.Sequential:
    layers = (EdgeConv(a, b) for a, b in itertools.pairwise((shape[1], 64, 64, 128, 256)))
    return nn.Sequential(Thinned(), *layers, Shared(shape[1] + 512, 1024), ChannelsFirst(), Pooled(1024, 512, 256))
