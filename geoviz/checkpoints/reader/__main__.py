"""Reads the file named by the first argument, and writes what it holds into the folder named by the second.

The third is the task: `read` the weights, also `describe` them by their config, or only `check` a model file of ours.
"""

import errno
import pickle
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import save_file

from geoviz.checkpoints.contents import REFUSED, CheckpointContents
from geoviz.checkpoints.model_folder import SavedModel, files_of, saved_model_at
from geoviz.checkpoints.reader import containers
from geoviz.checkpoints.reader.formats import HEAD_BYTES, format_of
from geoviz.checkpoints.reader.limits import limit_resources
from geoviz.checkpoints.reader.shards import read_weights
from geoviz.checkpoints.reader.state_dicts import state_dicts
from geoviz.checkpoints.reader.weight_sets import READERS, Reading, reading_of
from geoviz.checkpoints.reading import cannot_open, cannot_write, external_weights
from geoviz.errors import UserError, is_out_of_memory

SetMemoryCap = Callable[[int], None]
_MOST_SETS = 4


def read(path: Path, cap_memory: SetMemoryCap, with_config: bool) -> Reading:
    if model := saved_model_at(path):
        return _read_configured(path, model, cap_memory, with_config)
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
        title, reader = READERS[kind]
        found = sorted(state_dicts(reader(file)), key=lambda each: -len(each.tensors))[:_MOST_SETS]
        return reading_of(found, title, ordered=kind != "safetensors")


def _read_configured(path: Path, model: SavedModel, cap_memory: SetMemoryCap, with_config: bool) -> Reading:
    with files_of(path) as files:
        cap_memory(_memory_to_run(sum(files.sizes[name] for name in model.weights)))
        if not with_config:
            return read_weights(files, model)
        from geoviz.checkpoints.reader.configured import read_configured

        return read_configured(files, model)


def _check_stored(path: Path) -> None:
    limit_resources(_memory_to_run(path.stat().st_size))
    from geoviz.checkpoints.reader.configured import check_stored

    check_stored(path)


def _memory_to_run(size: int) -> int:
    """Checking a network takes torch, a library or ONNX's reference, and a batch's activations."""
    return 6 * 2**30 + 16 * size


def _read_onnx(source: Path | tuple[zipfile.ZipFile, str], size: int, cap_memory: SetMemoryCap) -> Reading:
    cap_memory(_memory_to_run(size))
    from geoviz.checkpoints.reader.onnx_files import model_in_file, model_in_zip
    from geoviz.checkpoints.reader.onnx_graph import checked_graph

    graph, info = checked_graph(model_in_file(source) if isinstance(source, Path) else model_in_zip(*source))
    return CheckpointContents(format="ONNX", onnx=info), {"onnx": graph.numpy()}


def explained(path: Path, cap_memory: SetMemoryCap = lambda size: None, with_config: bool = False) -> Reading:
    try:
        return read(path, cap_memory, with_config)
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


def main(source: Path, folder: Path, task: str) -> None:
    if task == "check":
        _check_stored(source)
        return
    contents, tensors = explained(source, limit_resources, with_config=task == "describe")
    try:
        (folder / "contents").write_text(contents.model_dump_json(), encoding="utf-8")
        save_file(tensors, folder / "tensors")
    except (OSError, SafetensorError) as error:
        raise cannot_write(folder, error) from None


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except UserError as refusal:
        # Not into a file, since the cause may be a full disk.
        sys.stdout.buffer.write(str(refusal).encode(errors="replace"))
        sys.exit(REFUSED)
