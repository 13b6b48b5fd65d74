"""Ways to compute a model's logits on every sum of an image and a draw of noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from geoviz.graph.compiling import backend_name, efficient_rows, use_bfloat16, use_wide_dense, use_winograd
from geoviz.graph.ops import TilePool
from geoviz.graph.program import Graph, Program
from geoviz.graph.rewriting import affine_depth
from geoviz.graph.threads import CACHED_VALUES
from geoviz.graph.timing import KernelTimer

Map = Callable[[Tensor], Tensor]
_FEWEST_TIMED_ROWS = 4


@dataclass(frozen=True)
class Network:
    """`finish(image_part(images), noise_part(noise))` gives logits, image by image and within it draw by draw."""

    image_part: Map
    noise_part: Map
    finish: Callable[[Tensor, Tensor], Tensor]
    row_values: int  # the most values that one sample takes up in `finish`
    close_call: float | None = None  # For an audited copy: near-ties within this margin go to the original.
    efficient_rows: int = 1  # A smaller batch would fetch its weights for too little work.
    backend: str | None = None  # the kernels of a rewritten model

    def __call__(self, images: Tensor, noise: Tensor) -> Tensor:
        return self.finish(self.image_part(images), self.noise_part(noise))


def plain_network(model: Map, row_values: int) -> Network:
    def finish(images: Tensor, noise: Tensor) -> Tensor:
        return model((images[:, None] + noise).flatten(0, 1))

    return Network(image_part=lambda x: x, noise_part=lambda x: x, finish=finish, row_values=row_values)


def bfloat16_network(graph: Graph, row_values: int) -> Network:
    """Changes the graph. It is not split: after rounding, that would be no function of the noisy image alone."""
    use_bfloat16(graph)
    program = Program(graph)

    def logits(inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16):  # Each thread has its own setting.
            return program(inputs).float()

    return replace(plain_network(logits, row_values), backend=backend_name(graph))


def split_network(graph: Graph, compiled: bool) -> Network:
    """The leading affine layers A give A(x + δ) = A(x) - A(0) + A(δ), so they see each image and each draw once."""
    depth = affine_depth(graph)
    uses = graph.uses()
    pool = graph.nodes[depth + 1].op if depth + 1 < len(graph.nodes) and uses[graph.nodes[depth]] == 1 else None
    side = pool.side if isinstance(pool, TilePool) else 1
    stem = Program(graph.cut(depth)[0])
    tail = graph.cut(depth + 1 if side > 1 else depth)[1]
    row_values = max(torch.Size(node.shape).numel() for node in tail.nodes)
    if compiled:
        timer = KernelTimer(rows=max(_FEWEST_TIMED_ROWS, CACHED_VALUES // row_values))
        use_winograd(tail, timer)
        use_wide_dense(tail, timer)
    rest = Program(tail)

    def noise_part(noise: Tensor) -> Tensor:
        return _by_window_position(stem(noise), side)

    def image_part(images: Tensor) -> Tensor:
        return noise_part(images) - noise_part(torch.zeros_like(images[:1]))

    def finish(images: Tensor, noise: Tensor) -> Tensor:
        # Pooling while adding never writes out the sums at full size.
        sums = images[:, None, 0] + noise[:, 0]
        for position in range(1, side * side):
            sums = sums.clamp_min_(images[:, None, position] + noise[:, position])
        sums = sums.flatten(0, 1)
        return rest(sums.permute(0, 3, 1, 2) if sums.dim() == 4 else sums)

    rows = efficient_rows(tail)
    return Network(image_part, noise_part, finish, row_values, efficient_rows=rows, backend=backend_name(tail))


def _by_window_position(maps: Tensor, side: int) -> Tensor:
    """Feature maps as (rows, position in the pooling window, y, x, channel); other values as (rows, 1, ...)."""
    if maps.dim() != 4:
        return maps[:, None]
    rows = len(maps)
    channels = maps.shape[1]
    height = maps.shape[2] // side
    width = maps.shape[3] // side
    tiles = maps[:, :, : height * side, : width * side].reshape(rows, channels, height, side, width, side)
    return tiles.permute(0, 3, 5, 2, 4, 1).contiguous().flatten(1, 2)
