"""Holding arithmetic to the precision that is being measured."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from geoviz.models.settings import Precision


@contextmanager
def arithmetic(precision: Precision, device: torch.device) -> Iterator[None]:
    """Overrides the caller's autocast and TF32 settings, and cuDNN's default of TF32, then restores them."""
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")
    with _TF32.held(allowed=precision == "tf32"), autocast:
        yield


class _Tf32Switches:
    """The switches belong to the whole process. Threads that want the same setting share it; the others wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._holders: list[tuple[int, bool]] = []  # a thread, and whether it allows TF32
        self._callers_settings: list[str] = []

    @contextmanager
    def held(self, allowed: bool) -> Iterator[None]:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: all(owner == thread or wish == allowed for owner, wish in self._holders))
            if not self._holders:
                self._callers_settings = [switch.fp32_precision for switch in _switches()]
            self._holders.append((thread, allowed))
            self._apply()
        try:
            yield
        finally:
            with self._changed:
                self._holders.remove((thread, allowed))
                self._apply()
                self._changed.notify_all()

    def _apply(self) -> None:
        # A thread can't wait for itself, so where its own holds overlap, true float32 wins.
        wanted = "tf32" if all(allowed for _, allowed in self._holders) else "ieee"
        for switch, callers_setting in zip(_switches(), self._callers_settings, strict=True):
            setting = wanted if self._holders else callers_setting
            if switch.fp32_precision != setting:
                switch.fp32_precision = setting


def _switches() -> list[Any]:
    backends: Any = torch.backends
    cudnn = backends.cudnn
    mkldnn = backends.mkldnn
    return [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]


_TF32 = _Tf32Switches()
