"""The folder that `--examples` writes."""

import csv
import os
from contextlib import suppress
from pathlib import Path

import click

from geoviz.cli.output import note
from geoviz.data.dataset import Dataset
from geoviz.data.files.listing import is_litter
from geoviz.errors import UserError
from geoviz.reports.examples import Examples
from geoviz.store.files import write_atomically
from geoviz.views.example_files import INDEX, INDEX_START, example_files, examples_text
from geoviz.wording import counted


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
        if held - set(_earlier_examples(folder)):
            raise UserError(f"--examples {folder} holds other files. Name a new or empty folder.")
    return folder


examples_option = click.option(
    "--examples", metavar="FOLDER", callback=_checked_folder, help="Save the adversarial images that survive as PNG."
)


def _earlier_examples(folder: Path) -> list[str]:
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


def write_examples(folder: Path, found: Examples, data: Dataset) -> dict[str, object]:
    """Returns what the JSON says about them."""
    if earlier := _earlier_examples(folder):
        note(f"Replacing the {counted(len(earlier) - 1, 'example')} in {folder}.")
    for name in earlier:
        (folder / name).unlink()
    files = example_files(found, data)
    for name in (INDEX, *files):  # The index first, so that a folder that was left half written is known as ours.
        write_atomically(folder / name, files[name])
    note(f"{folder}: {examples_text(found, data)}")
    saved = len(files) - 1
    return {"folder": str(folder), "saved": saved, "lost_to_rounding": len(found.examples) - saved}
