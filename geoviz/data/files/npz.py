"""NumPy archives with Keras's keys, or near spellings of them."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from geoviz.data.files.arrays import Part, check_size
from geoviz.errors import UserError

_ROLES = {"x": "x", "images": "x", "data": "x", "y": "y", "labels": "y", "targets": "y"}


def read_npz(path: Path) -> tuple[list[Part], list[str] | None]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            check_size(sum(entry.file_size for entry in archive.zip.infolist()))
            keys = {_meaning(key): key for key in archive.files}
            present = [part for part in ("train", "test", "") if (part, "x") in keys or (part, "y") in keys][:2]
            if not present or any((part, role) not in keys for part in present for role in "xy"):
                found = ", ".join(archive.files[:12])
                raise UserError(
                    f"It has the keys {found}. It needs x_test and y_test, and may have x_train and y_train."
                )
            names = next((key for key in archive.files if key.lower() == "class_names"), None)
            parts = [(archive[keys[part, "x"]], archive[keys[part, "y"]]) for part in present]
            return parts, archive[names].astype(str).reshape(-1).tolist() if names else None
    except UserError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError, TypeError) as error:
        if "Object arrays" in str(error):
            raise UserError(
                "It holds Python objects, which could run code. Save plain number or text arrays."
            ) from None
        raise UserError("It is not a whole .npz file. Save it again with numpy.savez.") from None


def _meaning(key: str) -> tuple[str, str]:
    words = re.findall("[a-z]+", key.lower())
    part = "".join(word for word in words if word not in _ROLES)
    return part, "".join(_ROLES.get(word, "") for word in words)
