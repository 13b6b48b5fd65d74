"""The files in a folder or a zip, without the metadata files that operating systems and archivers add."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from geoviz.data.files.arrays import check_size
from geoviz.errors import UserError

MAX_FILES = 500_000
_MAX_FILE_BYTES = 200 * 2**20
_LITTER = re.compile(r"\.[^/]+|__MACOSX|thumbs\.db|desktop\.ini|icon\r", re.IGNORECASE)
_PAPERWORK = re.compile(r"(readme|licen[cs]e)(\.(txt|md))?", re.IGNORECASE)


class File(NamedTuple):
    path: PurePosixPath  # within the folder or zip
    read: Callable[[], bytes]


class Listing(NamedTuple):
    files: list[File]
    folders: list[PurePosixPath]


@contextmanager
def listing_of(path: Path) -> Iterator[Listing]:
    """Sorted by path. A zip's files can be read only within the block."""
    if path.is_dir():
        yield _without_litter(_folder_listing(path))
        return
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise UserError("It is not a whole zip file. Make or download it again.") from None
    with archive:
        yield _without_litter(_zip_listing(archive))


def _without_litter(listing: Listing) -> Listing:
    def is_litter(path: PurePosixPath) -> bool:
        return any(_LITTER.fullmatch(name) for name in path.parts)

    files = [file for file in listing.files if not is_litter(file.path) and not _PAPERWORK.fullmatch(file.path.name)]
    folders = [folder for folder in listing.folders if not is_litter(folder)]
    return Listing(sorted(files, key=lambda file: file.path), sorted(folders))


def _folder_listing(root: Path) -> Listing:
    def refuse(error: OSError) -> None:
        raise UserError(f"'{error.filename}' can't be opened ({error.strerror}). Repair or remove it.")

    listing = Listing([], [])
    for parent, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        place = Path(parent).relative_to(root)
        if any(Path(parent).samefile(root / outer) for outer in place.parents):
            raise UserError(f"'{place}' is a link to a folder that holds it. Remove the link.")
        folders[:] = [name for name in folders if not _LITTER.fullmatch(name)]
        inside = PurePosixPath(place.as_posix())
        listing.folders.append(inside)
        listing.files.extend(File(inside / name, partial(_read_file, Path(parent, name))) for name in names)
        if len(listing.files) > MAX_FILES:
            raise UserError(f"It holds more than {MAX_FILES:,} files. Use a part of it.")
    return listing


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"'{path}' can't be opened ({error.strerror}). Repair or remove it.") from None


def _zip_listing(archive: zipfile.ZipFile) -> Listing:
    members = archive.infolist()
    if len(members) > MAX_FILES or any(member.file_size > _MAX_FILE_BYTES for member in members):
        raise UserError(
            f"It holds more than {MAX_FILES:,} files, or one of over {_MAX_FILE_BYTES >> 20} MB. Use a part of it."
        )
    check_size(sum(member.file_size for member in members))
    files: list[File] = []
    folders: set[PurePosixPath] = set()
    for member in members:
        name = member.filename.replace("\\", "/")
        path = PurePosixPath(name)
        folders.update(path.parents)
        if name.endswith("/"):
            folders.add(path)
        else:
            files.append(File(path, partial(_read_member, archive, member)))
    return Listing(files, list(folders))


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        return archive.read(member)
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        raise UserError(f"'{member.filename}' is damaged or encrypted. Make the zip again, with no password.") from None
