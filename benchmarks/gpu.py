"""Certificates, attacks, training and the report against plain loops, and then the GPU's tests, as one JSON file.

Usage: python -m benchmarks.gpu [FILE.json]. Without a GPU it runs at a tiny size, whose figures mean nothing.
Both sides use the same precision. A plain loop gets its best batch size and memory layout, and geoviz's time is that
of a whole call, set-up included.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import nn

import geoviz
from benchmarks.plain_loops import COLOUR, GREY, PHOTO, SIGMA, in_layout, ours, plain_epoch, plain_pgd, plain_votes
from benchmarks.timing import DEVICE, seconds
from geoviz.data.dataset import Dataset, Split
from geoviz.library.opening import open_subject
from geoviz.models.calling import logits_of
from geoviz.models.precision import arithmetic
from geoviz.models.settings import Precision
from geoviz.reports.inspection import inspect
from geoviz.reports.settings import InspectSettings
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import Trainer

Row = dict[str, Any]
TINY = DEVICE.type == "cpu"
LAYOUTS = (torch.contiguous_format, torch.channels_last)
TEST_SECONDS = 200
# A network, its input, and the batch sizes that a plain loop tries.
NETWORKS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...], tuple[int, ...]]] = {
    "lenet5": (partial(ours, "lenet5", GREY), GREY, (1000, 10_000, 50_000)),
    "lenet": (partial(ours, "lenet", GREY), GREY, (1000, 10_000)),
    "resnet20": (partial(ours, "resnet20", COLOUR), COLOUR, (1000, 4000)),
    "resnet50": (torchvision.models.resnet50, PHOTO, (100, 400)),
}
if TINY:
    NETWORKS = {"lenet5": (partial(ours, "lenet5", GREY), GREY, (16,))}


def warm_seconds(work: Callable[[], object]) -> float:
    """The first run loads kernels."""
    return min(seconds(work) for _ in range(2))


def compared(plain_seconds: float, own_seconds: float) -> Row:
    return {"plain_seconds": plain_seconds, "seconds": own_seconds, "ratio": plain_seconds / own_seconds}


def certification() -> Iterator[Row]:
    precisions: tuple[Precision, ...] = ("float32",) if TINY else ("float32", "tf32", "bfloat16")
    for name, (build, shape, batch_sizes) in NETWORKS.items():
        model = in_layout(build().to(DEVICE).eval(), torch.contiguous_format)
        images = torch.rand(4 if TINY else 128, *shape, device=DEVICE)
        for precision in precisions:
            with arithmetic(precision, DEVICE):
                plain_rate = max(
                    3 * size / warm_seconds(partial(plain_votes, in_layout(model, layout), images[0], 3 * size, size))
                    for size in batch_sizes
                    for layout in LAYOUTS
                )
            n = 50 if TINY else max(100, round(3 * plain_rate / len(images)))  # three seconds of the plain loop
            labels = torch.zeros(len(images))
            own = warm_seconds(partial(geoviz.certify, model, images, labels, SIGMA, n=n, n0=16, precision=precision))
            samples = len(images) * (n + 16)
            yield {"network": name, "precision": precision, "samples": samples} | compared(samples / plain_rate, own)


def attacks() -> Iterator[Row]:
    """On a robust model, where few inputs break early, and on ordinary ones with random weights, where all do."""
    digits = geoviz.load_dataset().test.limited(16 if TINY else 1000).inputs()
    cases = [("mnist-pgd", geoviz.load_model("mnist-pgd"), digits, 0.1)]
    if not TINY:
        cases.append(("resnet20", ours("resnet20", COLOUR), torch.rand(1000, *COLOUR), 8 / 255))
        cases.append(("resnet50", torchvision.models.resnet50(), torch.rand(100, *PHOTO), 4 / 255))
    for name, model, images, eps in cases:
        model, images = model.to(DEVICE).eval(), images.to(DEVICE)
        labels = logits_of(model, images).argmax(dim=1)
        with arithmetic("float32", DEVICE):
            loops = [
                partial(plain_pgd, in_layout(model, layout), images, labels, eps, 40, len(images)) for layout in LAYOUTS
            ]
            plain = min(map(warm_seconds, loops))
            plain_hits = logits_of(model, loops[0]()).argmax(dim=1) == labels
        own = partial(geoviz.attack, model, images, labels, norm="linf", eps=eps)
        found = {"robust_accuracy": own().robust_accuracy, "plain_robust_accuracy": float(plain_hits.float().mean())}
        yield {"network": name, "images": len(images)} | found | compared(plain, warm_seconds(own))


def training() -> Iterator[Row]:
    """An epoch after the first. geoviz's also measures the validation accuracy and a geodesic."""
    count = 256 if TINY else 25_600
    cases = [("lenet5", GREY, "gaussian"), ("lenet5", GREY, "pgd")]
    if not TINY:
        cases += [("lenet", GREY, "gaussian"), ("resnet20", COLOUR, "gaussian"), ("resnet18", COLOUR, "gaussian")]
    for arch, shape, method in cases:
        images = torch.randint(256, (count, *shape), dtype=torch.uint8, device=DEVICE)
        labels = torch.arange(count, device=DEVICE) % 10
        split = Split(images, labels)
        data = Dataset(
            name="random", title="Noise", train=split, test=split.limited(10), class_names=tuple("0123456789")
        )
        trainer = Trainer(TrainConfig(arch=arch, method=method, norm="linf", epochs=10), data, Store.default())
        finish(trainer.prepare())
        own = warm_seconds(lambda trainer=trainer: finish(trainer.train_epoch()))  # type: ignore[misc]
        trained_on = len(trainer.train)
        plain = []
        for layout in LAYOUTS:
            model = in_layout(ours(arch, shape).to(DEVICE), layout)
            optimizer = torch.optim.AdamW(model.parameters())
            epoch = partial(plain_epoch, model, optimizer, images[:trained_on], labels[:trained_on], method, 128)
            plain.append(warm_seconds(epoch))
        yield {"network": arch, "method": method, "examples": trained_on} | compared(min(plain), own)


def reports() -> Iterator[Row]:
    """The quick report has no plain counterpart, so its time is also given in passes of one image in a plain loop."""
    for name in ("mnist-lenet-gaussian",) if TINY else ("mnist-lenet-gaussian", "mnist-geodesic"):
        store = Store.default()
        subject = finish(open_subject(store, name, "mnist-sample")).limited(10 if TINY else None)
        own = seconds(partial(finish, inspect(store, subject, InspectSettings(), lambda part: None)))
        image = subject.data.test.limited(1).inputs()[0].to(DEVICE)
        size = 16 if TINY else 10_000
        with arithmetic("float32", DEVICE):
            one_pass = warm_seconds(partial(plain_votes, subject.model, image, size, size)) / size
        yield {"network": name, "seconds": own, "plain_passes": round(own / one_pass)}


def tests() -> Iterator[Row]:
    if TINY:
        return
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/devices/on_device"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TEST_SECONDS)
    yield {"passed": done.returncode == 0, "output": done.stdout[-20_000:]}


PARTS = (certification, attacks, training, reports, tests)


def main(path: Path) -> None:
    hardware = torch.cuda.get_device_name() if DEVICE.type == "cuda" else platform.machine()
    results: Row = {"device": str(DEVICE), "hardware": hardware, "torch": torch.__version__, "tiny": TINY}
    for part in PARTS:
        results[part.__name__] = []
        for row in part():
            print(part.__name__, row, flush=True)
            results[part.__name__].append(row)
            path.write_text(json.dumps(results, indent=1))  # after each, in case a later one fails
    if not all(row["passed"] for row in results["tests"]):
        sys.exit("Some of the GPU's tests failed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home, warnings.catch_warnings(action="ignore"):
        os.environ["GEOVIZ_HOME"] = home
        main(Path(sys.argv[1] if len(sys.argv) > 1 else "gpu.json"))
