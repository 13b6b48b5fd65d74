"""Winograd convolution of channels-last maps, compiled for this processor. Importing it compiles it, or loads it.

Each of its five stages is a product of small matrices, for which a BLAS call costs more than the arithmetic.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

TILE = 4  # outputs along each side of a tile
LANES = 16  # channels that are worked on at once
GROUP = 24  # tiles that are transformed together, and so share each fetch of the weights; a multiple of 6
_FLAT = "f4[::1]"
_MAPS = "f4[:, :, :, ::1]"


@intrinsic(prefer_literal=True)
def _product(typing: Any, rows: Any, depth: Any, left: Any, right: Any, result: Any) -> Any:
    """result = left @ right, of shapes (rows, depth) and (depth, LANES), with the sums held in registers.

    Each matrix is (an array's address, its first index there, the step between its rows). `rows` is a constant.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        int64 = ir.IntType(64)

        def cell(argument: int, row: Any, column: Any) -> Any:
            address, first, step = cgutils.unpack_tuple(builder, given[argument])
            index = builder.add(builder.add(first, column), builder.mul(row, step))
            return builder.gep(builder.inttoptr(address, ir.FloatType().as_pointer()), [index])

        def lanes(argument: int, row: Any) -> Any:
            return builder.bitcast(cell(argument, row, int64(0)), vector.as_pointer())

        sums = [cgutils.alloca_once(builder, vector, zfill=True) for _ in range(rows.literal_value)]
        with cgutils.for_range(builder, given[1]) as loop:
            values = builder.load(lanes(3, loop.index), align=4)
            for row, total in enumerate(sums):
                factor = builder.insert_element(vector(None), builder.load(cell(2, int64(row), loop.index)), int64(0))
                factors = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), LANES)(None))
                term = builder.fmul(factors, values, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), lanes(4, int64(row)), align=4)

    return numba.void(rows, depth, left, right, result), emit


@numba.njit(inline="always")
def _to_points(points: int, forward: int, skipped: int, depth: int, values: Any, result: Any) -> None:
    """Padding is left out, by skipping its columns of the transform. Eight rows would not fit the registers."""
    if points == 6:
        _product(6, depth, (forward, skipped, 6), values, result)
    else:
        _product(4, depth, (forward, skipped, 8), values, result)
        _product(4, depth, (forward, skipped + 32, 8), values, (result[0], result[1] + 4 * result[2], result[2]))


@numba.njit(
    f"void({_MAPS}, i8, {_FLAT}, {_MAPS}, {_FLAT}, {_FLAT}, f4[:, :, ::1], {_MAPS})",
    nogil=True,
    cache=True,
    error_model="numpy",
)
def convolve(
    maps: Any, padding: int, forward: Any, weights: Any, bias: Any, backward: Any, scratch: Any, results: Any
) -> None:
    """See `WinogradConv` for the layouts. A last, partial block of channels overlaps the one before it."""
    count, height, width, inputs = maps.shape
    _, out_height, out_width, outputs = results.shape
    points = len(backward) // TILE  # along each side of a transformed tile
    down = out_height // TILE
    across = out_width // TILE
    blocks = weights.shape[1]
    source = maps.ctypes.data
    target = results.ctypes.data
    factors = weights.ctypes.data
    forward_at = forward.ctypes.data
    backward_at = backward.ctypes.data
    step = scratch.shape[2]
    line = points * LANES
    before = scratch[0].ctypes.data  # the transformed inputs
    after = scratch[1].ctypes.data  # their products with the weights
    half = scratch[2].ctypes.data  # a tile that is transformed along one axis only
    for first in range(0, count * down * across, GROUP):
        tiles = min(GROUP, count * down * across - first)
        for tile in range(tiles):
            image, place = divmod(first + tile, down * across)
            top, left = place // across * TILE - padding, place % across * TILE - padding
            y, x = max(top, 0), max(left, 0)
            rows, columns = max(0, min(top + points, height) - y), max(0, min(left + points, width) - x)
            for block in range(0, inputs, LANES):
                channel = min(block, inputs - LANES)
                for column in range(columns):
                    pixels = (source, ((image * height + y) * width + x + column) * inputs + channel, width * inputs)
                    _to_points(points, forward_at, y - top, rows, pixels, (half, column * LANES, line))
                for row in range(points):
                    values = (before, row * points * step + tile * inputs + channel, step)
                    _to_points(points, forward_at, x - left, columns, (half, row * line, LANES), values)
        for point in range(points**2):
            for block in range(blocks):
                panel = (factors, (point * blocks + block) * inputs * LANES, LANES)
                for tile in range(0, tiles, 6):
                    products = (after, point * step + tile * outputs + min(block * LANES, outputs - LANES), outputs)
                    _product(6, inputs, (before, point * step + tile * inputs, inputs), panel, products)
        for tile in range(tiles):
            # The value at the point 1 reaches every output of its tile with weight 1.
            for channel in range(outputs):
                scratch[1, points + 1, numba.uint64(tile * outputs + channel)] += bias[channel]
        for tile in range(tiles):
            image, place = divmod(first + tile, down * across)
            corner = (image * out_height + place // across * TILE) * out_width + place % across * TILE
            for block in range(0, outputs, LANES):
                channel = min(block, outputs - LANES)
                for column in range(points):
                    values = (after, column * step + tile * outputs + channel, points * step)
                    _product(TILE, points, (backward_at, 0, points), values, (half, column * LANES, line))
                for row in range(TILE):
                    pixels = (target, (corner + row * out_width) * outputs + channel, outputs)
                    _product(TILE, points, (backward_at, 0, points), (half, row * line, LANES), pixels)
