"""Opening a stranger's file in a capped subprocess, which hands back only safetensors and JSON."""

import os
import signal
import stat
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from geoviz.checkpoints.contents import CPU_SECONDS, MAX_BYTES, REFUSED, CheckpointContents, WeightSet
from geoviz.checkpoints.model_folder import files_of, saved_model_at
from geoviz.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

_READER = [sys.executable, "-P", "-m", "geoviz.checkpoints.reader"]
_SECONDS = 300
# Each thread would reserve memory that counts against the cap.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_OFFLINE = {"HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "NO"}


@dataclass(frozen=True, eq=False)
class Checkpoint:
    contents: CheckpointContents
    tensors: "dict[str, Tensor]"

    def weights(self, chosen: WeightSet) -> "dict[str, Tensor]":
        number = self.contents.sets.index(chosen)
        return {key: self.tensors[f"{number}.{index}"] for index, key in enumerate(chosen.keys)}


def external_weights(path: Path) -> Path | None:
    """NAME.onnx.data beside NAME.onnx, the only other file that is read. Never a link, which could lead anywhere."""
    sibling = path.with_name(f"{path.name}.data")
    try:
        status = sibling.lstat()
    except OSError:
        return None
    return sibling if stat.S_ISREG(status.st_mode) and status.st_nlink == 1 else None


def check_size(path: Path) -> None:
    try:
        size = _unpacked_size(path)
    except OSError as error:
        raise cannot_open(path, error) from None
    if size > MAX_BYTES:
        raise UserError(
            f"{path.name} has {size / 2**30:.1f} GB, and the limit is {MAX_BYTES // 2**30} GB. "
            "Save the model's weights alone, without the optimiser."
        )


def _unpacked_size(path: Path) -> int:
    """Of the files that will be read."""
    if model := saved_model_at(path):
        with files_of(path) as files:
            return sum(files.sizes[name] for name in model.names())
    return sum(file.stat().st_size for file in (path, external_weights(path)) if file)


def cannot_open(path: Path, error: OSError) -> UserError:
    return UserError(f"Can't read {error.filename or path}: {error.strerror}. Check its path and its permissions.")


def cannot_write(folder: Path | str, error: Exception) -> UserError:
    cause = error.strerror if isinstance(error, OSError) else error
    return UserError(
        f"Can't write to {folder}: {cause}. Free some space there, or set TMPDIR to another folder, and try again."
    )


def read_checkpoint(path: Path, with_config: bool = False) -> Checkpoint:
    """`with_config` is for a model that describes itself. Otherwise only its weights are read."""
    from safetensors.torch import load

    check_size(path)
    try:
        scratch = tempfile.TemporaryDirectory()
    except OSError as error:
        raise cannot_write(error.filename or "the temporary folder", error) from None
    with scratch as name:
        folder = Path(name)
        _run_reader(path, folder, "describe" if with_config else "read")
        contents = CheckpointContents.model_validate_json((folder / "contents").read_bytes())
        return Checkpoint(contents, load((folder / "tensors").read_bytes()))


def check_stored_model(path: Path) -> None:
    """Builds and runs a model file of ours under the reader's caps, which its header might ask for more than."""
    check_size(path)
    _run_reader(path, Path(), "check")


def _run_reader(path: Path, folder: Path, task: str) -> None:
    try:
        reader = subprocess.run(
            [*_READER, str(path), str(folder), task],
            env=os.environ | _ONE_THREAD | _OFFLINE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise UserError(
            f"{path.name} was not read within {_SECONDS} seconds. Try again when the machine is less busy."
        ) from None
    except OSError as error:
        raise UserError(f"The process that reads {path.name} can't start: {error.strerror}. Try again.") from None
    if reader.returncode == -signal.SIGINT:
        raise KeyboardInterrupt
    if reader.returncode:
        raise UserError(f"{path.name}: {_cause(reader)}")


def _cause(reader: subprocess.CompletedProcess[bytes]) -> str:
    if reader.returncode == REFUSED:
        return reader.stdout.decode(errors="replace")
    last_line = reader.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
    if reader.returncode > 0:
        return (
            f"The process that reads it failed ({last_line or f'exit status {reader.returncode}'}). "
            "Check geoviz's installation, and try again."
        )
    number = -reader.returncode
    if number == signal.SIGXCPU:
        return (
            f"Reading it took more than {CPU_SECONDS} seconds of processor time, which is the limit. "
            "Save the weights alone, or export the model for a smaller batch."
        )
    if number == signal.SIGKILL:
        return "The process that reads it was killed, as happens when memory runs out. Free some, and try again."
    details = ": ".join(filter(None, [signal.strsignal(number), last_line]))
    return f"The process that reads it was ended by signal {number} ({details}). Try again."
