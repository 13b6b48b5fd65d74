"""Files that the user asks a command to write."""

import itertools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click

from geoviz.errors import UserError
from geoviz.paths import ASSETS, home_folder
from geoviz.store.files import write_atomically

_MODEL_SUFFIXES = (".pt", ".pth", ".th", ".ckpt", ".safetensors", ".onnx")


def output_file(ctx: click.Context, option: click.Parameter, value: str | None) -> Path | None:
    """For anything but a model."""
    path = model_output_file(ctx, option, value)
    if path and path.is_file() and path.suffix.lower() in _MODEL_SUFFIXES:
        raise UserError(f"{option.opts[0]} {path} would replace a model with something else. Name another file.")
    return path


def model_output_file(ctx: click.Context, option: click.Parameter, value: str | None) -> Path | None:
    """Refuses a path that can't be written now, not after the work."""
    if value is None:
        return None
    path = Path(value).expanduser()
    if path.is_dir():
        raise UserError(f"{option.opts[0]} {path} is a folder. Name a file in an existing folder.")
    if not _is_stream(path):
        folder = path.resolve().parent
        if not folder.is_dir():
            raise UserError(f"{option.opts[0]} {path} is in a folder that doesn't exist. Make it, or name another.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise UserError(f"{option.opts[0]} {path} can't be written: it is read-only. Name another file.")
    # What lies directly in the home folder may be the user's own.
    refuse_to_replace(path, [ASSETS, *(entry for entry in home_folder().glob("*") if entry.is_dir())])
    return path


per_image_option = click.option(
    "--per-image", metavar="FILE.csv", callback=output_file, help="Write a row for each image, with its file's name."
)


def refuse_to_mix(outputs: Iterable[Path], data: Iterable[Path]) -> None:
    """A table or an image that is written into a folder of data would be read as data the next time."""
    for output, source in itertools.product(outputs, data):
        if source.is_dir() and output.resolve().is_relative_to(source.resolve()):
            raise UserError(f"{output} is inside the data, and would become a part of it. Name a place outside.")


def refuse_to_write_twice(outputs: Iterable[Path]) -> None:
    files = [output for output in outputs if not _is_stream(output) or output.is_dir()]
    for first, second in itertools.combinations(files, 2):
        if first.resolve() == second.resolve():
            raise UserError(f"{first} is named for two outputs. Give each its own name.")


def refuse_to_replace(output: Path | None, inputs: Iterable[Path]) -> None:
    """`inputs` are files, and folders that are read from."""
    if output is None or not output.is_file():
        return
    for source in inputs:
        with suppress(OSError):  # It doesn't exist.
            if output.samefile(source) or (source.is_dir() and output.resolve().is_relative_to(source.resolve())):
                raise UserError(f"Writing {output} would replace a file that geoviz reads. Name another file.")


def write_output(path: Path, content: bytes) -> None:
    """A file appears whole, and keeps its permissions. A link, a pipe or a device is written through."""
    if _is_stream(path):
        with path.open("ab") as stream:
            stream.write(content)
    else:
        write_atomically(path.resolve(), content, keep_mode=True)


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, even where the shell has pointed that at a file."""
    names_an_open_file = path.absolute().as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return names_an_open_file or (path.exists() and not path.is_file())
