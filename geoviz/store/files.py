"""Files that a reader sees whole or not at all, each stamped with the format's version."""

import hashlib
import json
import os
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from geoviz.errors import UnregisteredError, UserError
from geoviz.settings import Record

if TYPE_CHECKING:
    from torch import Tensor

FORMAT = 1
_LONGEST_HEADER = 100_000_000  # bytes, by the safetensors format
_RETRY_WAITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2)  # seconds


class DamagedFileError(UserError):
    """A file of ours is missing, cut short or edited."""

    def __init__(self, path: Path, problem: str = "is damaged") -> None:
        remedy = "delete it"
        if path.parent.parent.name == "runs":
            can_be_computed = path.name != "config.json"
            remedy = f"use `geoviz runs {'resume' if can_be_computed else 'delete'} {path.parent.name}`"
        super().__init__(f"{path} {problem}. Restore it from a copy, or {remedy}.")


def content_key(*parts: Any) -> str:
    """A file name that stands for these JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def write_atomically(path: Path, content: bytes, keep_mode: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if keep_mode and path.exists():
            shutil.copymode(path, draft)
        replace_patiently(draft, path)
    except OSError as error:
        error.filename = str(path)  # A full disk names no file, and other errors name the draft.
        raise
    finally:
        draft.unlink(missing_ok=True)


def replace_patiently(source: Path, target: Path) -> None:
    """Windows refuses to move or replace what another process is reading, as a page may be."""
    for seconds in _RETRY_WAITS:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, _stamped(content).encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        return _unstamped(path.read_bytes(), path)
    except FileNotFoundError:
        raise DamagedFileError(path, "is missing") from None


def write_record(path: Path, record: Record) -> None:
    content = record.model_dump(mode="json")
    if isinstance(record, Result):
        content["checksum"] = content_key(content)
    write_json(path, content)


def read_record[R: Record](path: Path, kind: type[R]) -> R:
    content = read_json(path)
    if "checksum" in content and content.pop("checksum") != content_key(content):
        raise DamagedFileError(path, "was edited")
    try:
        return kind(**content)
    except UnregisteredError:
        raise
    except (ValueError, TypeError):
        raise DamagedFileError(path) from None


class Result(Record):
    """Figures that geoviz computed. They are stored with a checksum, so that edited ones are computed again."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return read_record(path, cls)

    def write(self, path: Path) -> None:
        write_record(path, self)


@dataclass(frozen=True, eq=False)
class TensorResult:
    tensors: "dict[str, Tensor]"
    header: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(*read_tensors(path))

    def write(self, path: Path) -> None:
        write_tensors(path, self.tensors, self.header)


def write_tensors(path: Path, tensors: "dict[str, Tensor]", header: dict[str, Any]) -> None:
    from safetensors.torch import save

    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(packed, metadata={"geoviz": _stamped(header)}))


def read_header(path: Path) -> dict[str, Any] | None:
    """None unless this is a whole safetensors file that geoviz wrote."""
    # The library's own reader imports NumPy, which would take a fifth of `geoviz runs`.
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            if length > _LONGEST_HEADER:
                return None
            entries = json.loads(file.read(length))
            header = entries.pop("__metadata__")["geoviz"]
            data_length = max((entry["data_offsets"][1] for entry in entries.values()), default=0)
            is_whole = 8 + length + data_length == file.seek(0, os.SEEK_END)
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return _unstamped(header, path) if is_whole else None


def read_tensors(path: Path) -> "tuple[dict[str, Tensor], dict[str, Any]]":
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            header = (file.metadata() or {}).get("geoviz")
            if header is None:
                raise DamagedFileError(path, "was not written by geoviz")
            # Copies, so that the file can be replaced while the tensors live.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise DamagedFileError(path, f"is not a whole safetensors file ({error})") from None
    return tensors, _unstamped(header, path)


def _stamped(content: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, separators=(",", ":"))


def _unstamped(text: str | bytes, path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
        newer = content.pop("format") > FORMAT
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedFileError(path) from None
    if newer:
        raise UserError(f"{path} was written by a newer geoviz. Upgrade geoviz to open it.")
    return content
