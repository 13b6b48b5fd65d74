"""Certificates, PGD and the quick report at 224 pixels, against a plain loop and Foolbox in the same run.

Usage: python -m benchmarks.photographs certify [ARCH ...]     timm's architectures, with random weights
       python -m benchmarks.photographs int8 [ARCH ...]        torchvision's
       python -m benchmarks.photographs pgd DATA MODEL ...     models by stored id, on the data's test part
       python -m benchmarks.photographs report DATA MODEL ...
"""

import copy
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import timm
import torch
import torchvision
from torch import nn
from torch.ao.quantization import get_default_qconfig_mapping
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

import geoviz
from benchmarks.attacks import by_foolbox, outcome
from benchmarks.attacks import ours as our_attack
from benchmarks.plain_loops import PHOTO, SIGMA, in_layout, plain_votes
from benchmarks.timing import DEVICE, seconds, show
from geoviz.library.opening import Subject, open_subject
from geoviz.reports.inspection import inspect
from geoviz.reports.report import Report
from geoviz.reports.settings import InspectSettings
from geoviz.steps import finish
from geoviz.store import Store
from geoviz.views.table import Cell, Table

ARCHITECTURES = ("resnet18", "vit_tiny_patch16_224", "mobilenetv3_small_100")
JOBS = {"A job of half a minute": 30, "Of two minutes": 120}  # for the loop
PGD_IMAGES, PGD_EPS = 8, 1 / 255


def plain_pass_seconds(model: nn.Module, shape: tuple[int, ...]) -> float:
    """At the loop's best batch size, in torch's default layout."""
    model = in_layout(model, torch.contiguous_format)
    image = torch.rand(shape, device=DEVICE)
    loops = [partial(plain_votes, model, image, 16, size) for size in (2, 4, 16)]
    return min(seconds(loop) for loop in loops * 2) / 16


def certification(*architectures: str) -> None:
    rows: list[list[Cell]] = []
    for name in architectures or ARCHITECTURES:
        model = timm.create_model(name).to(DEVICE).eval()
        shape = model.pretrained_cfg.get("input_size", PHOTO)
        one_pass = plain_pass_seconds(model, shape)
        row: list[Cell] = [name, 1 / one_pass]
        for loop_seconds in JOBS.values():
            n = max(12, round(loop_seconds / one_pass / 24))
            certify = partial(geoviz.certify, model, torch.rand(24, *shape), torch.zeros(24), SIGMA, n=n, n0=6)
            row.append(one_pass * 24 * (n + 6) / seconds(certify))
        rows.append(row)
    columns = ["Network", "The loop's samples a second", *JOBS]
    show("Times as fast as the loop", Table(columns, rows, dict.fromkeys(columns, ".2f")))


def int8(*architectures: str) -> None:
    """Why the engine has none: torchvision's networks with static scales, in the range that can't overflow."""
    rows: list[list[Cell]] = []
    for name in architectures or ("resnet18",):
        model = torchvision.models.get_model(name).eval()
        images = torch.rand(8, *PHOTO)
        observed = prepare_fx(copy.deepcopy(model), get_default_qconfig_mapping("x86"), (images,))
        observed(images)
        quantised = convert_fx(observed)
        one_pass = min(seconds(partial(quantised, images)) for _ in range(5)) / len(images)
        rows.append([name, plain_pass_seconds(model, PHOTO) / one_pass])
    show("int8 against the plain loop", Table(["Network", "Times as fast"], rows, {"Times as fast": ".2f"}))


def opened(model: str, data: str) -> Subject:
    return finish(open_subject(Store.default(), model, data))


def pgd(data: str, *models: str) -> None:
    rows: list[list[Cell]] = []
    for name in models:
        subject = opened(name, data)
        few = subject.data.test.limited(PGD_IMAGES).to(DEVICE)
        problem = (copy.deepcopy(subject.model), few.inputs(), few.labels, "linf", PGD_EPS)
        own, robust = outcome(partial(our_attack, "pgd"), *problem)
        peer, peer_robust = outcome(by_foolbox, *problem)
        rows.append([name, robust, peer_robust, own, peer / own])
    formats = {"Ours": ".1%", "Foolbox's": ".1%", "Seconds": ".1f", "Times as fast": ".1f"}
    show("Robust accuracy and speed", Table(["Model", *formats], rows, formats))


def report(data: str, *models: str) -> None:
    rows: list[list[Cell]] = []
    for name in models:
        subject = opened(name, data)
        time_the_loop = partial(plain_pass_seconds, subject.model, subject.data.spec.shape)
        before = time_the_loop()
        first, whole = report_seconds(subject)
        one_pass = min(before, time_the_loop())  # A slow moment of the machine must not flatter us.
        rows.append([name, first, whole, round(whole / one_pass)])
    formats = {"First figures, s": ".1f", "Whole, s": ".0f", "Plain passes": ","}
    show("The quick report", Table(["Model", *formats], rows, formats))


def report_seconds(subject: Subject) -> tuple[float, float]:
    """Until the first figure, and until the last."""
    times = []

    def note_the_time(report: Report) -> None:
        if report.clean:
            times.append(time.perf_counter() - started)

    with tempfile.TemporaryDirectory() as home:
        started = time.perf_counter()
        finish(inspect(Store(Path(home)), subject, InspectSettings(), note_the_time))
    return times[0], times[-1]


PARTS: dict[str, Callable[..., None]] = {"certify": certification, "int8": int8, "pgd": pgd, "report": report}

if __name__ == "__main__":
    part, *arguments = sys.argv[1:]
    PARTS[part](*arguments)
