"""Loose files, as a browser sends them, made into one data set."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import PurePosixPath


def zip_of(files: Iterable[tuple[str, bytes]]) -> bytes:
    """From names and contents. The same files give the same bytes, and a name that repeats gets a number."""
    buffer = io.BytesIO()
    taken = set()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files):
            parts = [part for part in name.replace("\\", "/").split("/") if part.strip(".")]
            path = unique = PurePosixPath(*parts or ["file"])
            copy = 1
            while unique in taken:
                copy += 1
                unique = path.with_stem(f"{path.stem} ({copy})")
            taken.add(unique)
            archive.writestr(zipfile.ZipInfo(str(unique)), content)
    return buffer.getvalue()
