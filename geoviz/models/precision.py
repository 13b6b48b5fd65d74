"""Holding arithmetic to the precision that is being measured."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch

Precision = Literal["float32", "tf32", "bfloat16"]


@contextmanager
def arithmetic(precision: Precision, device: torch.device) -> Iterator[None]:
    """Overrides the caller's autocast and TF32 settings, and cuDNN's default of TF32, then restores them."""
    backends: Any = torch.backends
    switches = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    switches += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    wanted = "tf32" if precision == "tf32" else "ieee"
    changed = [(switch, switch.fp32_precision) for switch in switches if switch.fp32_precision != wanted]
    try:
        for switch, _ in changed:
            switch.fp32_precision = wanted
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16"):
            yield
    finally:
        for switch, before in changed:
            switch.fp32_precision = before
