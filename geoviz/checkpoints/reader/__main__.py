"""Reads the file named by the first argument, and writes what it holds into the folder named by the second."""

import errno
import pickle
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import save_file

from geoviz.checkpoints.contents import MAX_BYTES, REFUSED, SAVE_WEIGHTS, CheckpointContents, WeightSet
from geoviz.checkpoints.reader import containers
from geoviz.checkpoints.reader.formats import HEAD_BYTES, format_of
from geoviz.checkpoints.reader.limits import limit_resources
from geoviz.checkpoints.reader.state_dicts import Found, state_dicts
from geoviz.checkpoints.reading import cannot_open, cannot_write, external_weights
from geoviz.errors import UserError, is_out_of_memory

Reading = tuple[CheckpointContents, dict[str, Any]]
SetMemoryCap = Callable[[int], None]
_MOST_SETS = 4
_MOST_TENSORS = 20_000
_OF_A_LAYER = re.compile(r"(^|\.)(weight|bias|running_|_packed_params)[^.]*$")
_READERS = {
    "zip": ("torch.save (zip)", containers.read_zip),
    "legacy": ("torch.save (legacy)", containers.read_legacy),
    "pickle": ("pickle", containers.read_pickle),
    "safetensors": ("safetensors", containers.read_safetensors),
}


def read(path: Path, cap_memory: SetMemoryCap) -> Reading:
    cap_memory(2**30 + 8 * path.stat().st_size)
    with path.open("rb") as file:
        kind = format_of(file.read(HEAD_BYTES))
        if kind == "onnx":
            size = sum(each.stat().st_size for each in (path, external_weights(path)) if each)
            return _read_onnx(path, size, cap_memory)
        if kind == "zip":
            archive = zipfile.ZipFile(file)
            if member := containers.onnx_member(archive):
                return _read_onnx((archive, member), containers.unpacked_size(archive), cap_memory)
        file.seek(0)
        title, reader = _READERS[kind]
        found = sorted(state_dicts(reader(file)), key=lambda each: -len(each.tensors))[:_MOST_SETS]
        if not found:
            raise UserError(
                f"This file holds no network's float weights, so it is not a classifier. Use `{SAVE_WEIGHTS}`."
            )
        sets = [_weight_set(each, ordered=kind != "safetensors") for each in found]
        references = {
            f"{number}.{index}": found[number].tensors[key]
            for number, weight_set in enumerate(sets)
            for index, key in enumerate(weight_set.keys)
        }
        if len(references) > _MOST_TENSORS or sum(ref.size for ref in references.values()) > MAX_BYTES // 2:
            raise UserError("The file describes far more data than it holds, or than geoviz takes. Save it again.")
        return CheckpointContents(format=title, sets=sets), {name: ref.values() for name, ref in references.items()}


def _read_onnx(source: Path | tuple[zipfile.ZipFile, str], size: int, cap_memory: SetMemoryCap) -> Reading:
    cap_memory(6 * 2**30 + 16 * size)  # Checking a graph takes torch, the reference and a batch's activations.
    from geoviz.checkpoints.reader.onnx_files import model_in_file, model_in_zip
    from geoviz.checkpoints.reader.onnx_graph import checked_graph

    graph, info = checked_graph(model_in_file(source) if isinstance(source, Path) else model_in_zip(*source))
    return CheckpointContents(format="ONNX", onnx=info), {"onnx": graph.numpy()}


def _weight_set(found: Found, ordered: bool) -> WeightSet:
    unread = [key for key, tensor in found.tensors.items() if not tensor.readable]
    for key in filter(_OF_A_LAYER.search, unread):
        raise UserError(
            f"'{key[:100]}' is a {found.tensors[key].type_name} tensor, which geoviz doesn't read. "
            "Save the model with plain float weights."
        )
    keys = [key for key, tensor in found.tensors.items() if tensor.readable]
    return WeightSet(name=found.name, keys=keys, ordered=ordered, modules=found.modules, unread=unread)


def explained(path: Path, cap_memory: SetMemoryCap = lambda size: None) -> Reading:
    try:
        return read(path, cap_memory)
    except (UserError, ImportError):
        raise
    except Exception as error:  # A stranger's bytes can fail in any way.
        # A damaged archive makes zipfile seek to impossible places, which is EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise cannot_open(path, error) from None
        if is_out_of_memory(error):
            raise UserError(
                "Reading it took more memory than is free, or than geoviz allows for a file of its size. "
                "Close other programs, save the weights alone, or export the model for a smaller batch."
            ) from None
        cut = (
            isinstance(error, EOFError | zipfile.BadZipFile | pickle.UnpicklingError | SafetensorError)
            or "Decode" in type(error).__name__
        )
        cause = "truncated or damaged" if cut else f"damaged ({str(error)[:200] or type(error).__name__})"
        raise UserError(f"The file is {cause}. Copy or download it again.") from None


def main(source: Path, folder: Path) -> None:
    contents, tensors = explained(source, limit_resources)
    try:
        (folder / "contents").write_text(contents.model_dump_json(), encoding="utf-8")
        save_file(tensors, folder / "tensors")
    except (OSError, SafetensorError) as error:
        raise cannot_write(folder, error) from None


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except UserError as refusal:
        # Not into a file, since the cause may be a full disk.
        sys.stdout.buffer.write(str(refusal).encode(errors="replace"))
        sys.exit(REFUSED)
