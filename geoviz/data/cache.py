"""Keeping the tensors of a folder that takes minutes to decode."""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from geoviz.data.dataset import NamedSetFiles, Split
from geoviz.paths import data_folder


def cached(folder: Path, decode: Callable[[], NamedSetFiles]) -> NamedSetFiles:
    """Decoded anew whenever a file in the folder changes."""
    path = data_folder() / ".cache" / f"{folder.name}.safetensors"
    version = _version(folder)
    with suppress(OSError, SafetensorError), safe_open(path, "pt") as file:
        if file.metadata()["version"] == version:
            train, test = (Split(file.get_tensor(f"x{part}"), file.get_tensor(f"y{part}")) for part in range(2))
            return NamedSetFiles(train, test, tuple(file.metadata()["classes"].split("\n")))
    contents = decode()
    draft = path.with_name(f"{uuid.uuid4().hex}.tmp")
    tensors = {f"x{part}": split.stored for part, split in enumerate((contents.train, contents.test))}
    tensors |= {f"y{part}": split.labels.clone() for part, split in enumerate((contents.train, contents.test))}
    with suppress(OSError, SafetensorError):  # The data folder may be read-only, or full.
        try:
            path.parent.mkdir(exist_ok=True)
            save_file(tensors, draft, {"version": version, "classes": "\n".join(contents.class_names)})
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return contents


def _version(folder: Path) -> str:
    """It holds no absolute path, so what was decoded to check a download still serves once that is moved."""
    digest = hashlib.sha256()
    for parent, _, names in sorted(os.walk(folder)):
        for name in sorted(names):
            path = Path(parent, name)
            status = path.stat()
            digest.update(repr((path.relative_to(folder).as_posix(), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
