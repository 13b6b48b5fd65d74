"""Adversarial examples as the files of a folder or a zip."""

import io
import re
import zipfile

from geoviz.data.dataset import Dataset
from geoviz.reports.examples import Examples
from geoviz.views.example_index import INDEX, INDEX_START
from geoviz.views.per_image import csv_file
from geoviz.views.table import Cell, Table
from geoviz.wording import counted

_LONGEST_STEM = 60  # characters, each of up to four bytes in a name of at most 255


def example_files(found: Examples, data: Dataset) -> dict[str, bytes]:
    """The PNGs by their names, and an index that also lists the attacks that were lost."""
    names = [*data.class_names, "NaN"]
    files = {}
    rows: list[list[Cell]] = []
    for number, example in enumerate(found.examples, start=1):
        if example.png is None:
            rows.append([None, example.name, names[example.label], None, found.norm, None])
            continue
        # The number keeps apart two names that differ only in what a file's name can't hold.
        file = f"{number:04}-{_stem(example.name)}.png"
        files[file] = example.png
        rows.append([file, example.name, names[example.label], names[example.answer], found.norm, example.size])
    return files | {INDEX: csv_file(Table([*INDEX_START, "norm", "size"], rows))}


def _stem(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name.rpartition(".")[0] or name)[-_LONGEST_STEM:]


def examples_zip(found: Examples, data: Dataset) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in example_files(found, data).items():
            archive.writestr(name, content)
    return buffer.getvalue()


def examples_text(found: Examples, data: Dataset) -> str:
    if not found.examples:
        return "No attack took a right answer, so there is no image to save."
    kept = sum(example.png is not None for example in found.examples)
    text = f"{counted(kept, 'PNG')}, each of which still fools the model when it is read back."
    if lost := len(found.examples) - kept:
        text += f" Rounding to 8 bits undid {counted(lost, 'attack')}, listed without a file in {INDEX}."
    if data.transform or data.are_photographs:
        text += " They are resized and cropped already, and doing that again may undo an attack."
    return text
