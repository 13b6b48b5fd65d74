"""Feeds the checkpoint reader mutated files of our own, under a cap on memory and time. Prints how many loaded.

A program of its own, since it caps itself. Usage: python -m tests.breaking.fuzzing FOLDER FILES
"""

import io
import random
import resource
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from geoviz.checkpoints.reader.__main__ import explained
from geoviz.errors import UserError


def originals():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(2, 3))
    weights = model.state_dict()
    files = {}
    for name, content in (("weights", weights), ("model", model), ("wrapped", {"epoch": 3, "state_dict": weights})):
        for zipped in (True, False):
            torch.save(content, buffer := io.BytesIO(), _use_new_zipfile_serialization=zipped)
            files[name, zipped] = buffer.getvalue()
    return weights, files | {("safetensors", False): safetensors.torch.save(weights)}


def mutated(content, draws):
    content = bytearray(content)
    for _ in range(draws.choice((1, 1, 2, 8))):
        at = draws.randrange(len(content) or 1)
        size = draws.choice((1, 1, 4, 8, 64))
        same_length = (draws.randbytes(size), b"\xff" * size, bytes(size), content[at // 2 : at // 2 + size])
        content[at : at + size] = draws.choice((*same_length, b"", draws.randbytes(2 * size)))
    return bytes(content[: draws.randrange(len(content) or 1)] if draws.random() < 0.1 else content)


def truth_of(kind, zipped, content, weights):
    """A zip has checksums, so it holds the original or nothing. Other files hold what their own library reads."""
    if zipped:
        return weights
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        if kind == "safetensors":
            return safetensors.torch.load(content)
        if kind == "weights":
            return dict(torch.load(io.BytesIO(content), weights_only=True))
    return {}


def main(path, count):
    weights, files = originals()
    loaded = 0
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 2**30,) * 2)
    for number in range(count):
        (kind, zipped), original = (draws := random.Random(number)).choice(list(files.items()))
        path.write_bytes(content := mutated(original, draws))
        signal.alarm(10)
        try:
            contents, tensors = explained(path)
        except UserError as refusal:
            assert len(str(refusal)) > 20, number
            continue
        loaded += 1
        truth = truth_of(kind, zipped, content, weights)
        for index, key in enumerate(contents.sets[0].keys):
            if isinstance(truth.get(key), torch.Tensor):
                np.testing.assert_array_equal(tensors[f"0.{index}"], truth[key].detach().float(), err_msg=str(number))
    print(loaded)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "mutant", int(sys.argv[2]))
