"""Choosing a device, and making constants and random streams on it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from geoviz.device_names import unknown_device
from geoviz.errors import UserError

_GLOBAL_GENERATOR = threading.RLock()


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; `auto` is CUDA, then MPS, then the CPU."""
    if name == "auto":
        name = _best_device()
    try:
        device = torch.device(name)
    except RuntimeError:
        raise unknown_device(str(name)) from None
    if (device.index or 0) >= _device_count(device.type):
        raise UserError(f"The device '{name}' is not available on this machine. Choose auto or cpu (--device).")
    return torch.empty(0, device=device).device  # As tensors name it: `cuda` isn't equal to `cuda:0`.


def _device_count(kind: str) -> int:
    backend = getattr(torch, kind, None)
    return backend.device_count() if backend and hasattr(backend, "device_count") else 0


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
    return "cpu"


def fully_supported(tensor: Tensor) -> Tensor:
    """The tensor where float64 and every operator can be used. MPS lacks several, so from there it goes to the CPU."""
    return tensor if tensor.device.type == "cuda" else tensor.cpu()


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether it has instructions for it. Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def constant(values: tuple[Any, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    """A tensor that must not be changed. A GPU gets it once, since each upload waits for all work before it."""
    if device.type in ("cpu", "meta"):
        return torch.tensor(values, device=device, dtype=dtype)
    return _uploaded(values, device, dtype)


@lru_cache(maxsize=1024)
def _uploaded(values: tuple[Any, ...], device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):  # A later pass may need gradients.
        return torch.tensor(values, device=device, dtype=dtype)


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
