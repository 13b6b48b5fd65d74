"""NumPy archives with Keras's keys, or near spellings of them."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from geoviz.data.files.arrays import Arrays, check_size
from geoviz.data.files.parts import ROLES, TEST, TRAIN, chosen_parts
from geoviz.errors import UserError
from geoviz.wording import counted, listed

_CONTENTS = {"x": "x", "images": "x", "data": "x", "y": "y", "labels": "y", "targets": "y"}
_UNNAMED = ""  # the role of a plain x and y


def read_npz(path: Path) -> Arrays:
    try:
        with np.load(path, allow_pickle=False) as archive:
            check_size(sum(entry.file_size for entry in archive.zip.infolist()))
            return _arrays_in(archive)
    except UserError:
        raise
    except UnicodeDecodeError:
        raise UserError("Its names are bytes that are not UTF-8. Save them as text.") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError, TypeError) as error:
        if "Object arrays" in str(error):
            raise UserError(
                "It holds Python objects, which could run code. Save plain number or text arrays."
            ) from None
        raise UserError("It is not a whole .npz file. Save it again with numpy.savez.") from None


def _arrays_in(archive: NpzFile) -> Arrays:
    pairs = _pairs(archive.files)
    labels = {role: _decoded(archive[y]) for role, (_, y) in pairs.items()}
    roles, notes = chosen_parts(
        names={role: x for role, (x, _) in pairs.items()},
        sizes={role: len(np.atleast_1d(labels[role])) for role in pairs},
    )
    known = {key for pair in pairs.values() for key in pair}
    class_names = None
    if names_key := next((key for key in archive.files if key.lower() == "class_names"), None):
        class_names = _decoded(archive[names_key]).astype(str).reshape(-1).tolist()
        known.add(names_key)
    if others := [key for key in archive.files if key not in known]:
        notes.append(f"Left out {counted(len(others), 'array')}: {listed(others)}.")
    parts = [(archive[pairs[role][0]], labels[role]) for role in roles]
    return Arrays(parts, notes, class_names)


def _pairs(keys: list[str]) -> dict[str, tuple[str, str]]:
    """The keys of the inputs and of the labels, by role."""
    found: dict[str, dict[str, str]] = {}
    for key in keys:
        if meaning := _meaning(key):
            role, content = meaning
            if (other := found.setdefault(role, {}).setdefault(content, key)) != key:
                raise UserError(f"Its keys '{other}' and '{key}' mean the same. Keep one of them, or join them.")
    pairs = {role: (each["x"], each["y"]) for role, each in found.items() if len(each) == 2}
    if not pairs or any(role in found and role not in pairs for role in (TRAIN, TEST)):
        raise UserError(
            f"It has the keys {', '.join(keys[:12])}. It needs x_test and y_test, and may have x_train and y_train."
        )
    if unnamed := pairs.pop(_UNNAMED, None):
        pairs.setdefault(TRAIN, unnamed)
    return pairs


def _meaning(key: str) -> tuple[str, str] | None:
    """A key's role, and whether it holds inputs ("x") or labels ("y")."""
    words = re.findall("[a-z]+", key.lower())
    contents = [_CONTENTS[word] for word in words if word in _CONTENTS]
    rest = "".join(word for word in words if word not in _CONTENTS)
    if len(contents) != 1 or (rest and rest not in ROLES):
        return None
    return ROLES.get(rest, _UNNAMED), contents[0]


def _decoded(values: NDArray[Any]) -> NDArray[Any]:
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
