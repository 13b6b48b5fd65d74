"""Files that a reader sees whole or not at all, each stamped with the format's version."""

import json
import os
import uuid
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoviz.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

FORMAT = 1


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    write_atomically(path, _stamped(content).encode())


def read_json(path: Path) -> dict[str, Any]:
    return _unstamped(path.read_bytes(), path)


def write_tensors(path: Path, tensors: "dict[str, Tensor]", header: dict[str, Any]) -> None:
    from safetensors.torch import save

    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(packed, metadata={"geoviz": _stamped(header)}))


def written_by_us(path: Path) -> bool:
    """Whether this is a safetensors file with our header."""
    from safetensors import SafetensorError, safe_open

    with suppress(SafetensorError), safe_open(path, "numpy") as file:
        return "geoviz" in (file.metadata() or {})
    return False


def read_tensors(path: Path) -> "tuple[dict[str, Tensor], dict[str, Any]]":
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            header = (file.metadata() or {}).get("geoviz")
            if header is None:
                raise UserError(f"{path} was not written by geoviz.")
            # Copies, so that the file can be replaced while the tensors live.
            return {name: file.get_tensor(name).clone() for name in file.keys()}, _unstamped(header, path)  # noqa: SIM118
    except SafetensorError as error:
        raise UserError(f"{path} is not a whole safetensors file ({error}). Restore it from a copy.") from None


def _stamped(content: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **content}, separators=(",", ":"))


def _unstamped(text: str | bytes, path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(text)
        newer = content.pop("format") > FORMAT
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path} is damaged. Restore it from a copy, or delete it.") from None
    if newer:
        raise UserError(f"{path} was written by a newer geoviz. Upgrade geoviz to open it.")
    return content
