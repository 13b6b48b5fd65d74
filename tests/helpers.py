import os
import signal
import time
from contextlib import suppress
from dataclasses import replace

import torch
from torch import nn

from geoviz.library.opening import open_subject
from geoviz.steps import finish
from geoviz.store.job import is_locked


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def assert_close(got, expected, atol=1e-8):
    torch.testing.assert_close(torch.as_tensor(got, dtype=torch.float64), tensor(expected), atol=atol, rtol=0)


def half_space(w, b=0.0):
    """Class 1 where w·x + b > 0, and class 0 elsewhere."""
    w = torch.as_tensor(w, dtype=torch.float32)
    layer = nn.Linear(len(w), 2)
    with torch.no_grad():
        layer.weight.copy_(torch.stack([torch.zeros_like(w), w]))
        layer.bias.copy_(torch.tensor([0.0, b]))
    return nn.Sequential(nn.Flatten(), layer)


class Function(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, x):
        return self.function(x, *self.parts)


def small(data, train=1000, test=300):
    return replace(data, train=data.train.limited(train), test=data.test.limited(test))


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def stop_worker(home):
    """Ends the worker that a test started for this home."""
    if not (home / "worker.log").exists():
        return
    pid = wait_for(lambda: (home / "worker.pid").exists() and (home / "worker.pid").read_text())
    if is_locked(home / "worker.lock"):
        with suppress(ProcessLookupError):
            os.kill(int(pid), getattr(signal, "SIGKILL", signal.SIGTERM))
        wait_for(lambda: not is_locked(home / "worker.lock"))


def subject(store, model, data=None):
    return finish(open_subject(store, model, data, device="cpu"))
