"""Choosing a device, and making random streams on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from geoviz.errors import UserError

_GLOBAL_GENERATOR = threading.RLock()


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; `auto` is CUDA, then MPS, then the CPU."""
    if name == "auto":
        name = _best_device()
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UserError(f"Unknown device '{name}'. Use auto, cpu, cuda, cuda:N or mps.") from None
    count = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= count.get(device.type, 0):
        raise UserError(f"The device '{name}' is not available on this machine. Use --device auto or cpu.")
    return device


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def mixed_seed(*parts: int) -> int:
    """One seed from several numbers, such that neighbouring inputs give unrelated streams."""
    return int(np.random.SeedSequence(parts).generate_state(1, np.uint64)[0] >> np.uint64(2))


def seeded_generator(device: torch.device | str, *parts: int) -> torch.Generator:
    return torch.Generator(device).manual_seed(mixed_seed(*parts))


@contextmanager
def seeded_globally(*parts: int, device: torch.device | None = None) -> Iterator[None]:
    """Seeds torch's global generators, which layers draw from, under a lock. Their state is restored afterwards."""
    gpus = [device.index or 0] if device and device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[index] for index in gpus)):
            generator.manual_seed(mixed_seed(*parts))
        yield
