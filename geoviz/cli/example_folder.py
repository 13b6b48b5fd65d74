"""The folder that `--examples` names."""

import csv
import os
from contextlib import suppress
from pathlib import Path

import click

from geoviz.data.files.litter import is_litter
from geoviz.errors import UserError
from geoviz.views.example_index import INDEX, INDEX_START


def _checked_folder(ctx: click.Context, option: click.Parameter, value: str | None) -> Path | None:
    """Refuses now, not after the work."""
    if value is None:
        return None
    folder = Path(value).expanduser()
    existing = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not existing.is_dir():
        raise UserError(f"--examples {folder}: {existing} is a file. Name a new or empty folder.")
    if not os.access(existing, os.W_OK):
        raise UserError(f"--examples {folder} can't be written: it is read-only. Name another folder.")
    if folder.is_dir():
        held = {path.name for path in folder.iterdir() if not is_litter(path.name)}
        if held - set(earlier_examples(folder)):
            raise UserError(f"--examples {folder} holds other files. Name a new or empty folder.")
    return folder


examples_option = click.option(
    "--examples", metavar="FOLDER", callback=_checked_folder, help="Save the adversarial images that survive as PNG."
)


def earlier_examples(folder: Path) -> list[str]:
    """The names of what an earlier command wrote here, by its index."""
    if not (folder / INDEX).is_file():
        return []
    rows = []
    with suppress(csv.Error), (folder / INDEX).open(newline="", encoding="utf-8-sig", errors="replace") as file:
        rows = list(csv.reader(file))
    if not rows or rows[0][: len(INDEX_START)] != INDEX_START:
        return []
    listed = {row[0] for row in rows[1:] if row}
    return [INDEX, *(path.name for path in folder.glob("*.png") if path.name in listed)]
