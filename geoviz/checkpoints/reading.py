"""Opening a stranger's file in a capped subprocess, which hands back only safetensors and JSON."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load
from torch import Tensor

from geoviz.checkpoints.contents import MAX_BYTES, Contents, WeightSet
from geoviz.errors import UserError

_SECONDS = 90


@dataclass(frozen=True, eq=False)
class Checkpoint:
    contents: Contents
    tensors: dict[str, Tensor]

    def weights(self, chosen: WeightSet) -> dict[str, Tensor]:
        number = self.contents.sets.index(chosen)
        return {key: self.tensors[f"{number}.{index}"] for index, key in enumerate(chosen.keys)}


def check_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise UserError(
            f"{path.name} has {size / 2**30:.1f} GB, and the limit is {MAX_BYTES // 2**30} GB. "
            "Save the model's weights alone, without the optimiser."
        )


def read_checkpoint(path: Path) -> Checkpoint:
    check_size(path)
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [sys.executable, "-P", "-m", "geoviz.checkpoints.reader", str(path), name]
        # Each BLAS thread would reserve memory that counts against the cap.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
        if (folder / "refusal").exists():
            raise UserError(f"{path.name}: {(folder / 'refusal').read_text(encoding='utf-8')}")
        if not (folder / "contents").exists():
            raise UserError(
                f"{path.name} took too much time or memory to read, so it is likely damaged. Save it again."
            )
        contents = Contents.model_validate_json((folder / "contents").read_bytes())
        return Checkpoint(contents, load((folder / "tensors").read_bytes()))
