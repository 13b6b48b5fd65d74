"""Finding the image files that a table of labels names. Only files within the table's own folder are ever used."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from pathlib import Path, PurePosixPath, PureWindowsPath

from geoviz.data.dataset import Dataset
from geoviz.data.files import image_formats, label_table
from geoviz.data.files.arrays import dataset_from
from geoviz.data.files.csv_table import read_csv
from geoviz.data.files.image_sets import labelled_images
from geoviz.data.files.label_table import LabelTable, Row, names_images, read_label_table
from geoviz.data.files.layout import Example, role_in
from geoviz.data.files.listing import File
from geoviz.data.files.litter import is_litter
from geoviz.data.files.parts import TEST, TRAIN, chosen_parts
from geoviz.errors import UserError
from geoviz.wording import counted, listed

_MOST_TABLES = 20  # More text files than this are notes on single images.
_MOST_FOLDERS = 2000  # that are searched beside a table
_ROWS_TRIED = 20
_USUAL_SUFFIXES = ("", ".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".JPG", ".JPEG", ".PNG")


def tables_among(files: list[File]) -> list[LabelTable]:
    """A competition's sample submission has made-up labels."""
    tables = []
    problems = {}
    for suffix in label_table.SUFFIXES:
        found = [file for file in files if file.suffix == suffix and "submission" not in file.name.lower()]
        for file in filter(names_images, found if len(found) <= _MOST_TABLES else []):
            try:
                tables.append(read_label_table(file))
            except UserError as error:
                problems[file.name] = error
    for name, problem in problems.items():
        if not tables or role_in(name) != TEST:  # A competition's test table has no labels either.
            raise UserError(f"In {name}: {problem} Or remove that file, to go without labels.")
    return tables


def read_beside_table(name: str, path: Path) -> Dataset:
    """The images lie in the table's folder, or in one that is up to two levels below it."""
    table = read_label_table(File.on_disk(path.name, str(path)))
    root = path.parent
    rows = {role: [_relative_to(root, row) for row in part] for role, part in table.rows.items()}
    names = [_checked_name(row) for part in rows.values() for row in part]
    tried = [_checked_name(row) for part in rows.values() for row in part[:3]]
    bases = [base for base in _folders_near(root) if any(_exists(root / base / name) for name in tried)]
    inner_folders = {posixpath.dirname(name) for name in names}
    folders = {posixpath.join(base, inner).rstrip("/") for base in bases for inner in inner_folders}
    files = [file for folder in sorted(folders) for file in _images_in(root, folder)]
    if not files:
        with suppress(UserError):  # The names may be remarks beside the coordinates of points.
            return dataset_from(name, path.name, read_csv(path))
    return tabled_images(name, path.name, [table._replace(rows=rows)], files, [])


def _relative_to(root: Path, row: Row) -> Row:
    """A full path is taken if it leads into the table's folder."""
    return row._replace(name=row.name.removeprefix(root.as_posix().rstrip("/") + "/"))


def _folders_near(root: Path) -> list[str]:
    def subfolders(folder: str) -> list[str]:
        _, names, _ = next(os.walk(root / folder), ("", [], []))
        return [posixpath.join(folder, name) for name in sorted(names) if not is_litter(name)]

    below = subfolders("")[:_MOST_FOLDERS]
    further_below = (inner for folder in below for inner in subfolders(folder))
    return ["", *below, *islice(further_below, _MOST_FOLDERS)]


def _exists(path: Path) -> bool:
    # Path.is_file raises for a name that is too long.
    return any(os.path.isfile(f"{path}{suffix}") for suffix in _USUAL_SUFFIXES)  # noqa: PTH113


def _images_in(root: Path, folder: str) -> list[File]:
    _, _, names = next(os.walk(root / folder), ("", [], []))
    wanted = [name for name in sorted(names) if name.lower().endswith(image_formats.SUFFIXES) and not is_litter(name)]
    return [File.on_disk(posixpath.join(folder, name), f"{root / folder}{os.sep}{name}") for name in wanted]


def _checked_name(row: Row) -> str:
    is_absolute = row.name.startswith("/") or (row.name[1:3] == ":/" and PureWindowsPath(row.name).is_absolute())
    if is_absolute or ".." in row.name.split("/") or "\0" in row.name:
        raise UserError(
            f"Line {row.line} names '{row.name}', which is outside the table's folder. Put the images in or below "
            "that folder, and give their paths from there."
        )
    return posixpath.normpath(row.name)


def tabled_images(name: str, title: str, tables: list[LabelTable], files: list[File], notes: list[str]) -> Dataset:
    finder = _Finder(files)
    parts: dict[str, list[Example]] = {}
    part_names = {}
    for table in tables:
        notes = notes + table.notes
        table_name = PurePosixPath(table.file.name)
        for given_role, rows in table.rows.items():
            role = given_role or role_in(table_name.stem) or role_in(table_name.parent.name)
            if (role is None and len(tables) > 1) or (role or TRAIN) in parts:
                raise UserError(
                    f"It has several tables of labels: {listed([each.file.name for each in tables])}. Keep one, or "
                    "call them train.csv and test.csv."
                )
            examples, repeat_notes = _without_repeats(rows, finder.files_of(rows, table_name, role))
            notes = notes + repeat_notes
            parts[role or TRAIN] = examples
            part_names[role or TRAIN] = given_role or table_name.name
    named = {example.file.name for part in parts.values() for example in part}
    if unnamed := [file.name for file in files if file.name not in named]:
        notes = [*notes, f"Skipped {counted(len(unnamed), 'image')} that no row names: {listed(unnamed)}."]
    roles, part_notes = chosen_parts(part_names, sizes={role: len(part) for role, part in parts.items()})
    origin = f"The labels are from {listed([table.file.name for table in tables])}, and the images are sorted by them."
    return labelled_images(name, title, [parts[role] for role in roles], "labels", [origin, *notes, *part_notes])


def _without_repeats(rows: list[Row], files: list[File]) -> tuple[list[Example], list[str]]:
    """In the order of class folders, so that evenly spaced examples have every class in proportion."""
    first_rows: dict[str, Row] = {}
    examples = []
    repeated = []
    for row, file in zip(rows, files, strict=True):
        first = first_rows.setdefault(file.name, row)
        if first is row:
            examples.append(Example(file, row.label))
        elif first.label == row.label:
            repeated.append(file.name)
        else:
            raise UserError(f"Lines {first.line} and {row.line} give '{file.name}' different labels. Keep one.")
    examples.sort(key=lambda example: (example.class_name, example.file.name))
    if not repeated:
        return examples, []
    return examples, [f"Skipped {counted(len(repeated), 'row')} that repeat an earlier one: {listed(repeated)}."]


class _Finder:
    def __init__(self, files: list[File]) -> None:
        self._files: dict[str, list[File]] = defaultdict(list)  # by name, with and without the suffix
        for file in files:
            self._files[_composed(file.name)].append(file)
            self._files[_composed(file.name[: -len(file.suffix)])].append(file)
        innermost = {file.folders for file in files}
        self._folders = sorted({"/".join(each[:depth]) for each in innermost for depth in range(len(each) + 1)})

    def files_of(self, rows: list[Row], table: PurePosixPath, role: str | None) -> list[File]:
        names = [_checked_name(row) for row in rows]
        base = self._base_of(names[:: max(1, len(names) // _ROWS_TRIED)], table, role)
        found = [self._named(base, name) for name in names]
        if missing := [row for row, files in zip(rows, found, strict=True) if not files]:
            raise UserError(
                f"{table.name} names {counted(len(missing), 'image')} that can't be found, the first on line "
                f"{missing[0].line}: {listed([row.name for row in missing])}. Put the images in a folder beside the "
                "table (to upload them, zip both), or remove those rows."
            )
        for row, files in zip(rows, found, strict=True):
            if len(files) > 1:
                raise UserError(f"Line {row.line} could mean {listed([each.name for each in files])}. Add the suffix.")
        return [files[0] for files in found]

    def _named(self, base: str, name: str) -> list[File]:
        return self._files.get(_composed(posixpath.join(base, name)), [])

    def _base_of(self, names: list[str], table: PurePosixPath, role: str | None) -> str:
        """The folder from which the names lead to files."""
        own = "/".join(table.parent.parts)
        within = [folder for folder in self._folders if PurePosixPath(folder).is_relative_to(own)]
        hits = {folder: sum(bool(self._named(folder, name)) for name in names) for folder in within}
        most = max(hits.values(), default=0)
        best = [folder for folder, count in hits.items() if count == most]
        if most == 0 or own in best:
            return own
        if len(best) > 1:
            best = [folder for folder in best if role and role_in(folder) == role] or best
        if len(best) > 1:
            raise UserError(f"The names in {table.name} fit the folders {listed(best)}. Put the folder in each name.")
        return best[0]


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)
