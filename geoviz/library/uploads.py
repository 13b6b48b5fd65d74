"""Keeping files that arrive from a browser. The name that came with a file never decides where it goes."""

import hashlib
import io
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from geoviz.checkpoints.model_folder import CONFIG, Files, IncompleteModelError, is_index, saved_model_in
from geoviz.data.files import image_formats
from geoviz.data.files.packing import zip_of
from geoviz.data.loading import load_dataset
from geoviz.data.names import SUFFIXES
from geoviz.errors import UserError
from geoviz.paths import data_folder
from geoviz.smoothing.logs import read_log
from geoviz.store import Store
from geoviz.store.files import write_atomically
from geoviz.wording import listed

Upload = tuple[str, bytes]  # a file's name and its content


def _named(name: str, content: bytes) -> tuple[str, str, str]:
    """A safe stem, a digest of the content, and the suffix."""
    safe = Path(re.sub(r"[^\w.]+", "-", name).strip(".-") or "file")
    return safe.stem[:40], hashlib.sha256(content).hexdigest()[:8], safe.suffix[:12]


def is_image(name: str) -> bool:
    return Path(name).suffix.lower() in image_formats.SUFFIXES


def is_data_set(name: str, content: bytes) -> bool:
    """Whether the file is a whole data set rather than a model. A zip is one if most of its files are images."""
    suffix = Path(name).suffix.lower()
    if suffix != ".zip":
        return suffix in SUFFIXES
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError), zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        return sum(map(is_image, names)) > len(names) / 2 and CONFIG not in (Path(name).name for name in names)
    return False


def keep_checkpoint(store: Store, name: str, content: bytes) -> Path:
    stem, digest, suffix = _named(name, content)
    write_atomically(path := store.root / "uploads" / digest / f"{stem}{suffix}", content)
    return path


def keep_log(store: Store, name: str, content: bytes) -> str:
    """Somebody's certification log. Returns its name among `kept_logs`, which never replaces another's."""
    read_log(content, name)
    stem, digest, suffix = _named(name, content)
    path = store.root / "uploads" / "logs" / f"{stem}{suffix}"
    if path.exists() and path.read_bytes() != content:
        path = path.with_name(f"{stem}-{digest}{suffix}")
    write_atomically(path, content)
    return path.name


def kept_logs(store: Store) -> dict[str, Path]:
    return {path.name: path for path in sorted((store.root / "uploads" / "logs").glob("[!.]*"))}


def keep_picture(store: Store, name: str, content: bytes) -> str:
    """Returns its name among `kept_pictures`, which never replaces another's."""
    stem, digest, suffix = _named(name, content)
    write_atomically(path := store.root / "uploads" / "pictures" / f"{stem}-{digest}{suffix}", content)
    return path.name


def kept_pictures(store: Store) -> dict[str, Path]:
    return {path.name: path for path in sorted((store.root / "uploads" / "pictures").glob("[!.]*"))}


def keep_model(store: Store, uploads: Sequence[Upload]) -> Path:
    """One checkpoint, or the several files of one model, which are kept as a zip."""
    contents = dict(uploads)
    if len(contents) < len(uploads):
        raise UserError("Two of these files have one name. Give the files of one model at a time.")
    files = Files({name: len(content) for name, content in uploads}, lambda name: io.BytesIO(contents[name]))
    if model := saved_model_in(files):
        config = files.json(model.config)
        name = str(config.get("architecture") or config["model_type"])
        return keep_checkpoint(store, f"{name}.zip", zip_of((each, contents[each]) for each in model.names()))
    if CONFIG not in contents and any(is_index(name) or name.endswith(CONFIG) for name in contents):
        raise IncompleteModelError(f"The model's {CONFIG} is missing. Add it.")
    if len(uploads) == 1:
        return keep_checkpoint(store, *uploads[0])
    graph = min(contents)
    if contents.keys() == {graph, f"{graph}.data"}:
        return keep_checkpoint(store, f"{graph}.zip", zip_of(uploads))
    raise UserError(
        f"These files ({listed(sorted(contents), 4)}) are not one model. Give one checkpoint, or the weights with the "
        f"{CONFIG} of timm or transformers."
    )


def keep_data_files(folder: Path, uploads: Sequence[Upload]) -> str:
    """One file of data, or loose images, perhaps with a CSV of their labels."""
    if any(is_image(name) for name, _ in uploads):
        return keep_data(folder, "images.zip", zip_of(uploads))
    if len(uploads) > 1:
        raise UserError("Only images can be given several at once. Give one .npz, .csv or .zip at a time.")
    return keep_data(folder, *uploads[0])


def keep_data(folder: Path, name: str, content: bytes) -> str:
    """Returns its name within the data folder, which holds `folder`. A file that can't be read is not kept."""
    stem, digest, suffix = _named(name, content)
    if suffix.lower() not in SUFFIXES:
        raise UserError("Data is images, an .npz, a .csv, or a .zip with a folder for each class.")
    path = folder / f"{stem}-{digest}{suffix.lower()}"
    if not path.exists():
        write_atomically(path, content)
        try:
            load_dataset(path)
        except UserError:
            path.unlink()
            raise
    return path.relative_to(data_folder()).as_posix()
