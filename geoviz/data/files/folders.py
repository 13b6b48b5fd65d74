"""A folder or a zip with a folder of images or shapes for each class, perhaps with train/ and test/."""

import io
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from geoviz.data.files import shapes
from geoviz.data.files.arrays import Part, check_size
from geoviz.errors import UserError

MAX_FILES = 500_000
LARGEST_SIDE = 224
_MAX_FILE_BYTES = 200 * 2**20
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_PARTS = {"train": 0, "training": 0, "test": 1, "testing": 1, "val": 2, "valid": 2, "validation": 2}
Entry = tuple[PurePosixPath, Callable[[], bytes]]


def read_folder(path: Path) -> list[Part]:
    with ExitStack() as stack:
        entries = _folder_entries(path) if path.is_dir() else _zip_entries(stack, path)
        # Pictures beside meshes are their textures or previews.
        if meshes := [entry for entry in entries if _is_wanted(entry[0], shapes.SUFFIXES)]:
            parts = _parts(meshes)
            return _labelled([np.stack([_cloud(entry) for _, entry in part]) for part in parts], parts)
        parts = _parts([entry for entry in entries if _is_wanted(entry[0], SUFFIXES)])
        sample = [_opened(entry) for part in parts for _, entry in part[:: max(1, len(part) // 50)]]
        width, height = Counter(image.size for image in sample).most_common(1)[0][0]
        scale = min(1, LARGEST_SIDE / max(width, height))
        size = (max(1, round(width * scale)), max(1, round(height * scale)))
        check_size(sum(map(len, parts)) * size[0] * size[1] * 3)
        # Threads pay only where decoding outweighs the interpreter.
        with ThreadPoolExecutor(None if width * height > 20_000 else 1) as pool:
            arrays = [np.stack(list(pool.map(lambda each: fitted(_opened(each[1]), size), part))) for part in parts]
    grey = all((x[..., 0] == x[..., 1]).all() and (x[..., 0] == x[..., 2]).all() for x in arrays)
    return _labelled([x[..., :1] if grey else x for x in arrays], parts)


def _labelled(arrays: list[np.ndarray], parts: list[list[tuple[str, Entry]]]) -> list[Part]:
    return [(x, np.array([label for label, _ in part])) for x, part in zip(arrays, parts, strict=True)]


def open_image(content: bytes, name: str) -> Image.Image:
    """Upright, and no larger than is of use."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        image.draft(None, (2 * LARGEST_SIDE, 2 * LARGEST_SIDE))
        upright = ImageOps.exif_transpose(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise UserError(f"'{name}' is not a whole image. Remove or replace it.") from None
    if upright.mode.startswith("I"):  # 16 bits, which a plain conversion would clip to white
        return Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
    return upright


def fitted(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """RGB of this size, cropped about the centre rather than stretched."""
    if image.has_transparency_data:  # What is transparent may hide any colour.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    image = image.convert("RGB")
    return np.asarray(image if image.size == size else ImageOps.fit(image, size, Image.Resampling.BILINEAR))


def image_input(content: bytes, name: str, shape: tuple[int, ...]) -> Tensor:
    """One picture as a model's input of this CHW shape."""
    pixels = Image.fromarray(fitted(open_image(content, name), (shape[2], shape[1]))).convert(
        "L" if shape[0] == 1 else "RGB"
    )
    return torch.tensor(np.atleast_3d(np.asarray(pixels))).movedim(2, 0) / 255


def _opened(entry: Entry) -> Image.Image:
    return open_image(_content(entry), str(entry[0]))


def _cloud(entry: Entry) -> np.ndarray:
    return shapes.read_cloud(_content(entry), str(entry[0]))


def _content(entry: Entry) -> bytes:
    try:
        return entry[1]()
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        raise UserError(f"'{entry[0]}' is damaged or encrypted. Make the zip again, with no password.") from None


def _folder_entries(folder: Path) -> list[Entry]:
    entries: list[Entry] = []
    for pattern in ("*", "*/*", "*/*/*", "*/*/*/*", "*/*/*/*/*"):
        for file in folder.glob(pattern):
            entries.append((PurePosixPath(file.relative_to(folder).as_posix()), file.read_bytes))
            if len(entries) > MAX_FILES:
                raise UserError(f"It holds more than {MAX_FILES:,} files. Use a part of it.")
    return entries


def _zip_entries(stack: ExitStack, path: Path) -> list[Entry]:
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except zipfile.BadZipFile:
        raise UserError("It is not a whole zip file. Make or download it again.") from None
    listed = archive.infolist()
    if len(listed) > MAX_FILES or any(entry.file_size > _MAX_FILE_BYTES for entry in listed):
        raise UserError(
            f"It holds more than {MAX_FILES:,} files, or one of over {_MAX_FILE_BYTES >> 20} MB. Use a part of it."
        )
    check_size(sum(entry.file_size for entry in listed))
    return [(PurePosixPath(entry.filename.replace("\\", "/")), partial(archive.read, entry)) for entry in listed]


def _is_wanted(path: PurePosixPath, suffixes: tuple[str, ...]) -> bool:
    return path.suffix.lower() in suffixes and not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _parts(entries: list[Entry]) -> list[list[tuple[str, Entry]]]:
    """The training and the test images, or all of them, each with its class."""
    if not entries:
        raise UserError(
            f"It holds no images (.png, .jpg and so on) or shapes ({', '.join(shapes.SUFFIXES)}). "
            "Put them in a folder for each class."
        )
    shared = 0  # Folders that wrap everything say nothing, unless the last is the only class.
    while all(len(path.parts) > shared + 2 for path, _ in entries) and len({p.parts[shared] for p, _ in entries}) == 1:
        shared += 1
    parts, spellings = defaultdict(list), dict[str, str]()
    for entry in sorted(entries, key=lambda entry: entry[0]):
        folders = entry[0].parts[shared:-1]
        if len(folders) > 1 and folders[1].lower() in _PARTS and folders[0].lower() not in _PARTS:
            folders = (folders[1], folders[0])  # as in ModelNet: chair/train/
        part = _PARTS.get(folders[0].lower(), -1) if folders else -1
        if len(folders) < 1 + (part >= 0):
            raise UserError(f"'{entry[0]}' is in no class's folder. Move it into one, or remove it.")
        name = unicodedata.normalize("NFC", folders[part >= 0]).strip()
        parts[part].append((spellings.setdefault(name.casefold(), name), entry))
    if -1 in parts and len(parts) > 1:
        raise UserError(
            f"'{parts[-1][0][1][0]}' is outside the train and test folders. Move it into one, or remove it."
        )
    return [parts[key] for key in sorted(parts)[:2]]
