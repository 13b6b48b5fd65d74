"""Reads the file named by the first argument, and writes what it holds into the folder named by the second."""

import pickle
import sys
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from geoviz.checkpoints.contents import MAX_BYTES, SAVE_WEIGHTS, Contents, WeightSet
from geoviz.checkpoints.reader import containers
from geoviz.checkpoints.reader.formats import HEAD_BYTES, format_of
from geoviz.checkpoints.reader.state_dicts import state_dicts
from geoviz.errors import UserError

_MOST_SETS = 4
_MOST_TENSORS = 20_000
_READERS = {
    "zip": ("torch.save (zip)", containers.read_zip),
    "legacy": ("torch.save (legacy)", containers.read_legacy),
    "pickle": ("pickle", containers.read_pickle),
    "safetensors": ("safetensors", containers.read_safetensors),
}


def read(path: Path) -> tuple[Contents, dict[str, Any]]:
    with path.open("rb") as file:
        kind = format_of(file.read(HEAD_BYTES))
        file.seek(0)
        if kind == "onnx":
            from geoviz.checkpoints.reader.onnx_graph import checked_graph

            graph, info = checked_graph(file.read())
            return Contents(format="ONNX", onnx=info), {"onnx": np.frombuffer(graph, np.uint8)}
        title, reader = _READERS[kind]
        found = sorted(state_dicts(reader(file)), key=lambda each: -len(each.tensors))[:_MOST_SETS]
        if not found:
            raise UserError(
                f"This file holds no network's float weights, so it is not a classifier. Use `{SAVE_WEIGHTS}`."
            )
        references = {f"{n}.{i}": ref for n, each in enumerate(found) for i, ref in enumerate(each.tensors.values())}
        if len(references) > _MOST_TENSORS or sum(ref.size for ref in references.values()) > MAX_BYTES // 2:
            raise MemoryError
        sets = [
            WeightSet(name=f.name, keys=list(f.tensors), ordered=kind != "safetensors", modules=f.modules)
            for f in found
        ]
        return Contents(format=title, sets=sets), {name: ref.values() for name, ref in references.items()}


def explained(path: Path) -> tuple[Contents, dict[str, Any]]:
    try:
        return read(path)
    except UserError:
        raise
    except MemoryError:
        raise UserError(
            "The file describes far more data than it holds, or than geoviz takes. Save it again."
        ) from None
    except Exception as error:  # A stranger's bytes can fail in any way.
        cut = (
            isinstance(error, EOFError | zipfile.BadZipFile | pickle.UnpicklingError)
            or "Decode" in type(error).__name__
        )
        cause = "truncated or damaged" if cut else f"damaged ({str(error)[:200] or type(error).__name__})"
        raise UserError(f"The file is {cause}. Copy or download it again.") from None


def _limit_resources(file_bytes: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limits, and macOS none on memory.
        import resource

        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_DATA, (2**30 + 8 * file_bytes,) * 2)


if __name__ == "__main__":
    source, folder = map(Path, sys.argv[1:])
    _limit_resources(source.stat().st_size)
    try:
        contents, tensors = explained(source)
    except UserError as refusal:
        (folder / "refusal").write_text(str(refusal), encoding="utf-8", errors="replace")
    else:
        save_file(tensors, folder / "tensors")
        (folder / "contents").write_text(contents.model_dump_json(), encoding="utf-8")
