"""How well one candidate network explains labelled images."""

import math
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.checkpoints.families.family import Family
from geoviz.data.augment import shift_and_flip
from geoviz.data.classes import names_for_outputs, possible_orders
from geoviz.data.dataset import Dataset, Split, evenly_spaced
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError
from geoviz.evaluation.attacks.losses import margin
from geoviz.graph.counting import count_multiplications
from geoviz.models.blueprint import Layers, run_layers

# What the network may have seen in training, which its batch norms remember.
NOISY_VIEWS = {f"noise {sigma}": sigma for sigma in (0.12, 0.25, 0.5, 1.0)}
VIEWS = {"plain images": 0.0, "random crops": 0.3} | dict.fromkeys(NOISY_VIEWS, 2.0)  # with how unusual each is
_TEMPERATURES = 2.0 ** torch.arange(-9, 5, 0.25)
_OFF_SCALE = 0.2  # Training leaves logits near the temperature that suits them, so another one is evidence against.
MISFITS = (RuntimeError, ValueError, AssertionError, IndexError, TypeError)  # of layers that don't fit together
_SMALL_MAP = 400  # positions
_MOST_IMAGES = 4096
_MOST_PHOTOGRAPHS = 1024
_LUCKY_LOSS = 4.0  # in all, over a small sample
_LARGEST_LOSS = 8.0  # of one image, so that a few wrong labels decide nothing


class LabelledImages:
    """Labelled training images in a fixed, shuffled order."""

    def __init__(self, data: Dataset, class_names: tuple[str, ...] | None = None, chosen: bool = False) -> None:
        """`class_names` are the user's names for the outputs, and `chosen` says that the user named this data."""
        order = torch.randperm(len(data.train), generator=torch.Generator().manual_seed(0))
        self.data = data
        self._take("train", order[: _MOST_PHOTOGRAPHS if data.are_photographs else _MOST_IMAGES])
        self.classes = len(data.class_names)
        self.class_names = class_names
        self.chosen = chosen

    def _take(self, part: str, rows: Tensor) -> None:
        self._part = part
        self._rows = rows
        self.split: Split = getattr(self.data, part).subset(rows)
        self._decoded: dict[ImageTransform, Split] = {}

    def only(self, positions: Tensor) -> "LabelledImages":
        fewer = copy(self)
        fewer._take(self._part, self._rows[positions])
        return fewer

    def test_images(self, count: int) -> "LabelledImages":
        """For showing what a reading scores. No choice is ever made on them."""
        test = copy(self)
        test._take("test", evenly_spaced(len(self.data.test), count))
        return test

    def _seen_through(self, transform: ImageTransform | None) -> Split:
        if transform is None:
            return self.split
        if transform not in self._decoded:
            self._decoded[transform] = getattr(self.data.seen_through(transform), self._part).subset(self._rows)
        return self._decoded[transform]

    def class_orders(self, outputs: int) -> list[tuple[int, ...]]:
        """The ways in which the usual rule pairs the data's classes with so many outputs."""
        try:
            names = names_for_outputs(self.class_names, outputs) if self.class_names else None
        except UserError:
            return []
        orders = possible_orders(self.data.class_names, self.data.ordered_by, outputs, names)
        return [order.outputs for order in orders if len(set(order.outputs)) == self.classes]

    def images(self, view: str, start: int, stop: int, transform: ImageTransform | None = None) -> Tensor:
        images = self._seen_through(transform).inputs(slice(start, stop))
        generator = torch.Generator().manual_seed(start)
        if view == "random crops":
            images = shift_and_flip(images, images.shape[-1] // 8, False, generator)
        elif view in NOISY_VIEWS:
            images = images + NOISY_VIEWS[view] * torch.randn(images.shape, generator=generator)
        return images.contiguous(memory_format=torch.channels_last) if images.dim() == 4 else images


@dataclass(eq=False)
class ForwardPasses:
    """A candidate's logits and batch-norm statistics, on the first images of the sample. Better ones get more."""

    family: Family
    layers: Layers
    view: str
    transform: ImageTransform | None  # that photographs are decoded through
    sample: LabelledImages
    logits: Tensor | None = None
    failed: bool = False
    # By the number of images so far: for each norm, the sums of z and z², z being its standardised input.
    _moments: dict[int, list[Tensor]] = field(default_factory=dict)

    @property
    def images(self) -> int:
        return 0 if self.logits is None else len(self.logits)

    @cached_property
    def multiplications(self) -> float:
        run = partial(run_layers, self.layers, self.family.weights.tensors, self.family.core)
        with suppress(*MISFITS):
            return count_multiplications(run, self.sample.images("plain images", 0, 2, self.transform))
        return 1e7

    @torch.no_grad()
    def extend(self, count: int) -> None:
        sides = [layer.args[0] for layer in self.layers if layer.kind.startswith("resize")]
        if self.transform:
            sides.append(self.transform.height)
        batch_size = 16 if max(sides, default=0) > 64 else 128
        while not self.failed and self.images < (stop := min(count, len(self.sample.split))):
            batch = self.sample.images(self.view, self.images, min(stop, self.images + batch_size), self.transform)
            seen: list[Tensor] = []
            try:
                logits = self._run(batch, seen).flatten(1)
            except MISFITS:
                self.failed = True
                return
            self.failed = len(logits) != len(batch) or not bool(logits.isfinite().all())
            before = self._moments.get(self.images)
            self.logits = logits if self.logits is None else torch.cat([self.logits, logits])
            self._moments[self.images] = [a + b for a, b in zip(before, seen, strict=True)] if before else seen

    def _run(self, batch: Tensor, seen: list[Tensor]) -> Tensor:
        def observe(x: Tensor, mean: Tensor, variance: Tensor) -> None:
            # A part of the positions is plenty. The step is odd, so that it favours no column.
            if x[0, 0].numel() > _SMALL_MAP and self.family.core:
                x = x[..., 1::3, 1::3]
            values = x.movedim(1, -1).reshape(-1, x.shape[1])[:: 1 if x[0, 0].numel() < 100 else 7]
            z = (values - mean) * (variance + 1e-5).rsqrt()
            square = z.square().mean(dim=0) + 1e-5 / (variance + 1e-5)
            seen.append(torch.stack([z.mean(dim=0), square]) * len(x))

        core = self.family.core
        modules = core.modules() if core else ()
        norms = [each for each in modules if isinstance(each, nn.BatchNorm2d) and each.track_running_stats]
        hooks = [
            each.register_forward_pre_hook(lambda m, x: observe(x[0], m.running_mean, m.running_var)) for each in norms
        ]
        try:
            return run_layers(self.layers, self.family.weights.tensors, core, batch, observe)
        finally:
            for hook in hooks:
                hook.remove()

    def mismatch(self, count: int) -> float | None:
        """The KL divergence of the activations from what the batch norms remember; None if there are none.

        The mean over layers is geometric, so that mending an early layer shows while later ones are still wrong.
        """
        images = min(self._moments, key=lambda images: abs(images - count))
        if not self._moments[images]:
            return None
        divergences = []
        for mean, square in (each / images for each in self._moments[images]):
            divergences.append(((square - 1 - (square - mean**2).clamp(min=1e-6).log()) / 2).clamp(0, 5).mean())
        return float((torch.stack(divergences).nan_to_num(5) + 1e-3).log().mean().exp())


@dataclass(eq=False)
class HeadPasses(ForwardPasses):
    """Those of a head on a library's network, whose features all its heads share."""

    body: ForwardPasses = field(kw_only=True)

    @cached_property
    def multiplications(self) -> float:
        return self.body.multiplications

    @torch.no_grad()
    def extend(self, count: int) -> None:
        self.body.extend(count)
        self.failed = self.body.failed
        if self.failed or self.body.logits is None:
            return
        try:
            head = self.layers[len(self.body.layers) :]
            self.logits = run_layers(head, self.family.weights.tensors, None, self.body.logits)
        except MISFITS:
            self.failed = True

    def mismatch(self, count: int) -> float | None:
        return self.body.mismatch(count)


@dataclass(frozen=True, eq=False)
class Score:
    accuracy: float
    losses: Tensor  # of each image, at the temperature that suits these logits
    temperature: float
    mismatch: float | None
    separation: float  # the margins' mean over their standard deviation
    order: tuple[int, ...]  # the output for each of the data's classes, and then the other outputs
    learned_order: bool  # whether only the answers suggest that order. It is evidence, and is never built in.

    def clearly_worse_than(self, other: "Score") -> bool:
        """By more than the choice of images could explain."""
        gaps = self.losses - other.losses[: len(self.losses)]
        chance = float(gaps.std()) / math.sqrt(len(gaps)) / (float(other.losses.mean()) + 0.005)
        return self.misfit - other.misfit > 2 * chance + (0.02 if self.mismatch is None else 0.05)

    @property
    def misfit_on_few_images(self) -> float:
        """Among many candidates one will mend a mistake by luck, so the margins count, which every image has."""
        loss = float(self.losses.mean()) + _LUCKY_LOSS / len(self.losses)
        return math.log(loss / self.separation) + _OFF_SCALE * abs(math.log(self.temperature))

    @property
    def misfit(self) -> float:
        """Logarithms, so that a network twice as good gains as much at 99% as at 60%."""
        count = len(self.losses)
        total = math.log(float(self.losses.mean()) + 0.005 + 1 / count) + _OFF_SCALE * abs(math.log(self.temperature))
        # Running statistics lag behind the weights, and the more so the further those are from settling.
        stale = 0.001 + min(0.005, 0.08 * float(self.losses.mean())) * self.accuracy**2
        return total if self.mismatch is None else total + math.log(self.mismatch + stale)


def class_logits(passes: ForwardPasses, order: tuple[int, ...] | None = None) -> Tensor:
    assert passes.logits is not None
    logits = F.pad(passes.logits, (1, 0)) if passes.logits.shape[1] == 1 else passes.logits
    return logits[:, list(order)] if order else logits


def _class_order(logits: Tensor, sample: LabelledImages, any_order: bool) -> tuple[tuple[int, ...], bool] | None:
    """The order that fits these answers best, and whether it is other than the usual rule allows."""
    outputs = logits.shape[1]
    usual = sample.class_orders(outputs)
    labels = sample.split.labels[: len(logits)]
    votes = F.one_hot(labels, sample.classes).T.float() @ F.one_hot(logits.argmax(1), outputs).float()
    if usual and not any_order:
        best = max(usual, key=lambda order: float(votes[range(sample.classes), list(order)].sum()))
    elif any_order or sample.chosen:
        from scipy.optimize import linear_sum_assignment

        best = tuple(linear_sum_assignment(votes.numpy(), maximize=True)[1].tolist())
    else:
        return None
    return (*best, *sorted(set(range(outputs)) - set(best))), best not in usual


def score(passes: ForwardPasses, any_order: bool, count: int) -> Score | None:
    """On the first `count` images, so that rivals are compared on the same ones."""
    if passes.failed:
        return None
    logits = class_logits(passes)[:count]
    matched = _class_order(logits, passes.sample, any_order) if logits.shape[1] >= passes.sample.classes else None
    if matched is None:
        return None
    order, learned_order = matched
    logits = logits[:, list(order)]
    labels = passes.sample.split.labels[: len(logits)]
    gaps = logits - logits.gather(1, labels[:, None])
    losses = (
        (_TEMPERATURES[:, None, None] * gaps.topk(min(10, gaps.shape[1])).values)
        .logsumexp(dim=2)
        .clamp(0, _LARGEST_LOSS)
    )
    # Among nearly equal temperatures, as when nothing is misclassified, take the one nearest to 1.
    best = ((losses.mean(dim=1) + 0.005 + 1 / len(labels)).log() + _OFF_SCALE * _TEMPERATURES.log().abs()).argmin()
    accuracy = float((logits.argmax(dim=1) == labels).float().mean())
    margins = -margin(logits, labels)
    return Score(
        accuracy=accuracy,
        losses=losses[best],
        temperature=float(_TEMPERATURES[best]),
        mismatch=passes.mismatch(count),
        separation=float((margins.mean() / margins.std()).nan_to_num(0).clamp(0.01, 100)),
        order=order,
        learned_order=learned_order,
    )
