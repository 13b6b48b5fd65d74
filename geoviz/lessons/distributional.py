"""A WDC model up close: one input's cloud of features, and how the model fares as perturbations grow."""

import math
from typing import cast

import torch
from torch import Tensor

from geoviz.devices import seeded_generator
from geoviz.distributional.bures import bures_squared, centred, feature_margin
from geoviz.distributional.critic import diffused
from geoviz.distributional.head import WdcHead
from geoviz.evaluation.accuracy import share
from geoviz.evaluation.benchmark_accuracy import perturbed_hits
from geoviz.evaluation.deepwdc_suites import SUITES
from geoviz.library.opening import Subject
from geoviz.models.classifier import Classifier
from geoviz.steps import Progress, Steps, finish
from geoviz.store import Store
from geoviz.store.files import Result, content_key

SEVERITIES = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2)
SEVERITY_EXAMPLES = 500
TIMES = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 0.8, 1, 1.5, 2, 3, 5)
_PARTICLES = 500


def head_of(model: Classifier) -> WdcHead:
    return cast(WdcHead, model.head)


@torch.no_grad()
def feature_clouds(model: Classifier, inputs: Tensor) -> Tensor:
    maps = model.backbone(model.normalize(inputs.to(head_of(model).targets.device)))
    return head_of(model).clouds(maps).cpu()


def diffusion(cloud: Tensor, target: Tensor) -> tuple[Tensor, list[float]]:
    """Copies of a cloud's rows at each of `TIMES` under the flow to one target, and their Gaussian W2 from it."""
    rows = cloud.repeat(math.ceil(_PARTICLES / len(cloud)), 1)
    noise = torch.randn(len(rows), len(target), generator=seeded_generator("cpu", 0))
    path = torch.stack([diffused(rows, target, noise, time) for time in TIMES])
    squared = bures_squared(path, target[None])[:, 0] + path.mean(dim=1).square().sum(dim=1)
    return path, squared.sqrt().tolist()


def margins(clouds: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """For each cloud the guaranteed margin, and the size of a change that a search finds to alter its class."""
    squared = bures_squared(clouds, targets)
    nearest_two = squared.topk(2, dim=1, largest=False).indices
    moved = clouds.clone()
    found = torch.full((len(clouds),), torch.nan)
    for _ in range(30):
        distances = bures_squared(moved.requires_grad_(), targets)
        altered = (distances.argmin(dim=1) != nearest_two[:, 0]) & found.isnan()
        found = centred(moved.detach() - clouds).flatten(1).norm(dim=1).where(altered, found)
        if not found.isnan().any():
            break
        gap = distances.gather(1, nearest_two).diff(dim=1)[:, :, None]
        (gradient,) = torch.autograd.grad(gap.sum(), moved)
        # Newton's step to the tie with the runner-up, and a little past it.
        step = (gap + 1e-3) * gradient / gradient.square().sum(dim=(1, 2), keepdim=True).clamp(min=1e-12)
        moved = (moved - step).detach()
    return feature_margin(squared), found


class SeverityCurve(Result):
    accuracy: list[float]  # at each of `SEVERITIES`


def severity_curve(store: Store, subject: Subject, suite: str) -> list[float]:
    """Computed once for a model."""
    test = subject.data.test.limited(SEVERITY_EXAMPLES)
    key = content_key(subject.digest, test.fingerprint, SUITES[suite].model_dump(), SEVERITIES)

    def compute() -> Steps[SeverityCurve]:
        rates: list[float] = []
        for severity in SEVERITIES:
            yield Progress(stage="Perturbing", fraction=len(rates) / len(SEVERITIES))
            rates.append(share(perturbed_hits(subject.model, test, SUITES[suite].at(severity))))
        return SeverityCurve(accuracy=rates)

    return finish(store.cached("results", f"severity-{key}.json", SeverityCurve, compute)).accuracy
