"""Keeping files that arrive from a browser. The name that came with a file never decides where it goes."""

import hashlib
import re
from pathlib import Path

from geoviz.data.loading import SUFFIXES, load_dataset
from geoviz.errors import UserError
from geoviz.paths import data_folder
from geoviz.store import Store
from geoviz.store.files import write_atomically


def _named(name: str, content: bytes) -> tuple[str, str, str]:
    """A safe stem, a digest of the content, and the suffix."""
    safe = Path(re.sub(r"[^\w.]+", "-", name).strip(".-") or "file")
    return safe.stem[:40], hashlib.sha256(content).hexdigest()[:8], safe.suffix[:12]


def keep_checkpoint(store: Store, name: str, content: bytes) -> Path:
    stem, digest, suffix = _named(name, content)
    write_atomically(path := store.root / "uploads" / digest / f"{stem}{suffix}", content)
    return path


def keep_data(folder: Path, name: str, content: bytes) -> str:
    """Returns its name within the data folder, which holds `folder`. A file that can't be read is not kept."""
    stem, digest, suffix = _named(name, content)
    if suffix.lower() not in SUFFIXES:
        raise UserError("Data is an .npz, a .csv, or a .zip with a folder for each class.")
    path = folder / f"{stem}-{digest}{suffix.lower()}"
    if not path.exists():
        write_atomically(path, content)
        try:
            load_dataset(path)
        except UserError:
            path.unlink()
            raise
    return path.relative_to(data_folder()).as_posix()
