"""The files in a folder or a zip, without the metadata files that operating systems and archivers add."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from geoviz.data.files.arrays import check_size
from geoviz.data.files.litter import LITTER, is_litter
from geoviz.errors import UserError

MAX_FILES = 500_000
_MAX_FILE_BYTES = 200 * 2**20


class File(NamedTuple):
    name: str  # its path within the folder or zip; plain text, as path objects are slow by the ten thousand
    open: Callable[[], BinaryIO]
    size: int = 0
    version: str = ""  # It changes when the content does, and is known without reading it.

    @classmethod
    def holding(cls, name: str, content: bytes) -> "File":
        return cls(name, partial(io.BytesIO, content), len(content))

    @classmethod
    def on_disk(cls, name: str, path: str) -> "File":
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:  # Such as a link to nowhere, which matters only if it is read.
            return cls(name, partial(_open_file, path))
        return cls(name, partial(_open_file, path), status.st_size, f"{path} {status.st_size} {status.st_mtime_ns}")

    @property
    def folders(self) -> tuple[str, ...]:
        return tuple(self.name.split("/")[:-1])

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.name)[1].lower()  # noqa: PTH122

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()


class Listing(NamedTuple):
    files: list[File]
    folders: list[PurePosixPath]


def listing_of(path: Path) -> Listing:
    """Sorted by path. A zip stays open for as long as one of its files is kept."""
    listing = _folder_listing(path) if path.is_dir() else _zip_listing(path)
    return Listing(sorted(listing.files, key=lambda file: file.name.split("/")), sorted(listing.folders))


def _folder_listing(root: Path) -> Listing:
    def refuse(error: OSError) -> None:
        raise UserError(f"'{error.filename}' can't be opened ({error.strerror}). Repair or remove it.")

    listing = Listing([], [])
    for parent, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        place = Path(parent).relative_to(root)
        if any(Path(parent).samefile(root / outer) for outer in place.parents):
            raise UserError(f"'{place}' is a link to a folder that holds it. Remove the link.")
        folders[:] = [name for name in folders if not LITTER.fullmatch(name)]
        listing.folders.append(PurePosixPath(place.as_posix()))
        if len(listing.files) + len(names) > MAX_FILES:
            raise UserError(f"It holds more than {MAX_FILES:,} files. Use a part of it.")
        prefix = "".join(f"{folder}/" for folder in place.parts)
        for name in names:
            if not is_litter(name):
                listing.files.append(File.on_disk(prefix + name, f"{parent}{os.sep}{name}"))
    return listing


def _open_file(path: str) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise UserError(f"'{path}' can't be opened ({error.strerror}). Repair or remove it.") from None


def _zip_listing(zip_path: Path) -> Listing:
    try:
        archive = zipfile.ZipFile(zip_path)
    except zipfile.BadZipFile:
        raise UserError("It is not a whole zip file. Make or download it again.") from None
    members = archive.infolist()
    if len(members) > MAX_FILES or any(member.file_size > _MAX_FILE_BYTES for member in members):
        raise UserError(
            f"It holds more than {MAX_FILES:,} files, or one of over {_MAX_FILE_BYTES >> 20} MB. Use a part of it."
        )
    check_size(sum(member.file_size for member in members))
    # A checksum can be forged, so the versions also say which zip it is.
    origin = File.on_disk(zip_path.name, str(zip_path)).version
    files: list[File] = []
    folders: set[tuple[str, ...]] = {()}
    for member in members:
        name = member.filename.replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", "."))
        is_folder = name.endswith("/")
        if not parts or any(map(LITTER.fullmatch, parts)):
            continue
        folders.update(parts[:depth] for depth in range(len(parts)))
        if is_folder:
            folders.add(parts)
        elif not is_litter(parts[-1]):
            version = f"{origin} {member.header_offset} {member.CRC}"
            files.append(File("/".join(parts), partial(_open_member, archive, member), member.file_size, version))
    return Listing(files, [PurePosixPath(*parts) for parts in folders])


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> BinaryIO:
    try:
        return io.BytesIO(archive.read(member))
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        raise UserError(f"'{member.filename}' is damaged or encrypted. Make the zip again, with no password.") from None
