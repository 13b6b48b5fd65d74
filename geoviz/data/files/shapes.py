"""Meshes and point files as clouds of one size, centred and scaled into the unit ball."""

import io
import re

import numpy as np
from numpy.typing import NDArray

from geoviz.data.files.columns import plain_name
from geoviz.data.files.delimited import Grid, Line, cells_of, lines_of, separator_of
from geoviz.data.files.numerals import is_number
from geoviz.errors import UserError

SUFFIXES = (".off", ".ply", ".obj", ".xyz")
POINTS = 1024


def read_cloud(content: bytes, name: str) -> NDArray[np.float32]:
    """A mesh is sampled by area. The same file always gives the same points."""
    kind = name.lower().rpartition(".")[2]
    try:
        points = _listed_points(content) if kind == "xyz" else _surface_points(content, kind)
        points = points - points.mean(axis=0)
        size = np.linalg.norm(points, axis=1).max()
    except UserError as error:
        raise UserError(f"'{name}': {error}") from None
    except Exception:  # trimesh has no error class of its own.
        raise UserError(f"'{name}' is not a whole {kind.upper()} file. Remove or replace it.") from None
    if not 0 < size < np.inf:
        raise UserError(f"'{name}' has no extent, or a coordinate that is not a number. Remove or replace it.")
    # Repeats stand side by side, so that a network which reads every fourth point of a small cloud misses none.
    rows = np.arange(POINTS) * len(points) // POINTS
    return np.random.default_rng(0).permutation(points / size)[rows].astype(np.float32)


def _surface_points(content: bytes, kind: str) -> NDArray[np.float64]:
    import trimesh

    # Comments and names come in any encoding, and mean nothing here. Only a PLY's body may be binary.
    text, mark, body = content.removeprefix(b"\xef\xbb\xbf").partition(b"end_header")
    # Marked, not dropped, or a typographic minus would leave a positive number.
    stream = io.BytesIO(text.decode("ascii", "replace").encode("ascii", "replace") + mark + body)
    # A stream has no folder, so a file that names others can't make them be read.
    parts = trimesh.load_scene(stream, file_type=kind, process=False, skip_materials=True).geometry.values()
    if meshes := [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]:
        declared = re.search(rb"OFF\s*\d+\s+(\d+)", content[:200]) if kind == "off" else None
        if declared and len(meshes[0].faces) < int(declared[1]):  # trimesh takes a file that is cut short
            raise EOFError
        return np.asarray(trimesh.sample.sample_surface(trimesh.util.concatenate(meshes), POINTS, seed=0)[0])
    return np.concatenate([part.vertices for part in parts])


def _listed_points(content: bytes) -> NDArray[np.float64]:
    """The first three numbers of each line, or those that a header calls x, y and z. A title or a count may lead."""
    lines = [Line(number, re.sub(r"\s#\s.*", "", text)) for number, text in lines_of(content)]
    lines = [line for line in lines if line.text.strip() and not line.starts_as_comment]
    separator = separator_of(lines)
    columns = None
    for start, line in enumerate(lines):
        cells = [plain_name(cell.lstrip("/")) for cell in cells_of(line, separator)]
        if {"x", "y", "z"} <= set(cells):
            columns = [cells.index(name) for name in "xyz"]
        elif sum(map(is_number, cells)) > 1:
            if columns is None:
                first = next(index for index, cell in enumerate(cells) if cell)
                columns = [first, first + 1, first + 2]
            return _coordinates(Grid(lines[start:], separator, max(columns) + 1), columns)
    raise UserError("It has no line with three numbers. Give x, y and z of one point on each line.")


def _coordinates(grid: Grid, columns: list[int]) -> NDArray[np.float64]:
    points, _ = grid.numbers(columns)
    broken = np.isnan(points).any(axis=1)
    if broken.any():
        number = grid.lines[broken.argmax()].number
        raise UserError(f"A coordinate on line {number} is missing or not a number. Repair or remove that line.")
    return points
