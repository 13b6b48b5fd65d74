"""From labels to classes, by one rule for arrays, folders and tables."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoviz.data.classes import WHOLE_NUMBER
from geoviz.errors import UserError
from geoviz.wording import listed

MAX_CLASSES = 2000


class Classes(NamedTuple):
    names: tuple[str, ...]
    labels: list[NDArray[np.int64]]  # of each part, as positions in `names`
    notes: list[str]


def classes_of(parts: list[NDArray[Any]], class_names: Sequence[str] | None = None) -> Classes:
    """The classes of each part's labels: in the order of `class_names`, or else sorted, whole numbers by value."""
    distinct = [np.unique(labels, return_inverse=True) for labels in parts]
    spellings = [_as_text(values) for values, _ in distinct]
    found = sorted({name for part in spellings for name in part})
    if "" in found:
        raise UserError("One of its labels is blank. Give each input a class.")
    _check_numbers_are_spelt_once(found)
    notes: list[str] = []
    if class_names is not None:
        names = _checked_list(class_names)
        class_of = _listed_classes(found, names, numeric=all(labels.dtype.kind != "U" for labels in parts))
    elif all(WHOLE_NUMBER.fullmatch(name) for name in found):
        class_of = {name: str(int(name)) for name in found}
        names = sorted(class_of.values(), key=int)
    else:
        class_of, notes = _joined_across_parts(spellings)
        names = sorted(set(class_of.values()))
        words = [name for name in names if not WHOLE_NUMBER.fullmatch(name)]
        if len(words) < len(names) / 3:
            notes.append(f"Its classes are numbers, except for {listed(words)}. Check that this is no slip.")
    if class_names is None and len(names) > MAX_CLASSES:
        raise UserError(f"It has {len(names):,} different labels, and the limit is {MAX_CLASSES:,}. Check the labels.")
    if alike := [name for group in _differing_in_case(names) for name in group]:
        notes.append(
            f"The names {listed(alike)} differ only in letter case, and are separate classes. "
            "If they are one class, make the spelling alike."
        )
    position = {name: index for index, name in enumerate(names)}
    labels = [
        np.array([position[class_of[name]] for name in part], np.int64)[inverse]
        for part, (_, inverse) in zip(spellings, distinct, strict=True)
    ]
    return Classes(tuple(names), labels, notes)


def _tidied(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def _as_text(labels: NDArray[Any]) -> list[str]:
    if labels.dtype.kind == "U":
        return [_tidied(label) for label in labels.tolist()]
    if labels.dtype.kind not in "buif" or not all(float(label).is_integer() for label in labels):
        raise UserError("Its labels are not all whole numbers or names. Give each input a class.")
    return [str(int(label)) for label in labels]


def _check_numbers_are_spelt_once(names: list[str]) -> None:
    spelling: dict[int, str] = {}
    for name in filter(WHOLE_NUMBER.fullmatch, names):
        if (first := spelling.setdefault(int(name), name)) != name:
            raise UserError(
                f"Its classes '{first}' and '{name}' are the same number. Spell them alike if they are one class, "
                "or else rename one."
            )


def _checked_list(class_names: Sequence[str]) -> list[str]:
    names = [_tidied(name) for name in class_names]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"Its class_names repeat {listed(repeated)}. List each class once, under a name of its own.")
    _check_numbers_are_spelt_once(names)
    return names


def _listed_classes(labels: list[str], names: list[str], numeric: bool) -> dict[str, str]:
    """A number is a position in `names`, and text is one of them. Either may be the other if only that fits."""
    strangers = sorted(set(labels) - set(names))
    if not strangers and not numeric:
        return {label: label for label in labels}
    if not all(WHOLE_NUMBER.fullmatch(label) for label in labels):
        raise UserError(f"Its labels {listed(strangers)} are not in its class_names. Add them, or spell them alike.")
    lowest, highest = min(map(int, labels)), max(map(int, labels))
    if lowest >= 0 and highest < len(names):
        return {label: names[int(label)] for label in labels}
    if not strangers:
        return {label: label for label in labels}
    raise UserError(
        f"Its labels run from {lowest} to {highest}, but it has {len(names)} class names. "
        "Number the classes from 0, in the order of class_names."
    )


def _joined_across_parts(parts: list[list[str]]) -> tuple[dict[str, str], list[str]]:
    """Each spelling's class. Where each part has one spelling, as in train/Cat and test/cat, the first part's wins."""
    class_of = {name: name for part in parts for name in part}
    joined = []
    for group in _differing_in_case(list(class_of)):
        if all(len(set(group).intersection(part)) <= 1 for part in parts):
            class_of |= dict.fromkeys(group, group[0])
            joined += group
    if not joined:
        return class_of, []
    note = f"The training and test names {listed(joined)} differ only in letter case, so each pair is one class."
    return class_of, [note]


def _differing_in_case(names: list[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[name.casefold()].append(name)
    return [group for group in groups.values() if len(group) > 1]
