"""Synthetic samples from the worst point of the geodesics between classes."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.data.dataset import InputSpec, as_float
from geoviz.devices import seeded_generator
from geoviz.errors import UserError
from geoviz.evaluation.geodesic import frame_logits, label_weight, path_losses
from geoviz.models.adapter import Adapter, adapted
from geoviz.models.calling import check_bounds, checked_labels, device_of
from geoviz.models.pixel_units import sigma_note
from geoviz.steps import Steps, finish
from geoviz.training.settings import AugmenterSettings
from geoviz.training.worst_t import WorstT
from geoviz.transport.embeddings import Embedding, Pixels
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.partners import ClassMaps, draw_partners

MAX_CLASSES = 2000
_SEARCH_EVERY = 8
_SEARCH_PAIRS = 32
_MOST_KEPT_VALUES = 160_000_000


class GeodesicAugmenter:
    """Pairs a training set across classes, and moves examples along the pairs to where a model does worst.

    In your own loop: `x_t, y_t = augmenter(model, len(x))`. `sigma` is the Gaussian noise that the loop adds to
    its inputs, if any. `guides` are features by which to pair them. `settings` are the fields of
    `AugmenterSettings`.
    """

    def __init__(
        self,
        images: Tensor,
        classes: Tensor,
        *,
        embedding: Embedding | None = None,
        guides: Tensor | None = None,
        sigma: float = 0.0,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        self.settings = AugmenterSettings(**settings)
        self.sigma = sigma
        self.seed = seed
        images = torch.as_tensor(images).detach()
        self._example = images[:1]
        if images.is_floating_point():
            images = images.float()
        self.embedding = embedding or Pixels(InputSpec.of(images))
        check_bounds(self.embedding.spec, images)
        if note := sigma_note(sigma, self.embedding.spec):
            warnings.warn(note, stacklevel=2)
        given_classes = torch.as_tensor(classes)
        if given_classes.unique().numel() < 2 or max(given_classes.tolist()) >= MAX_CLASSES:
            raise UserError(f"Geodesics need from 2 to {MAX_CLASSES:,} classes, numbered from 0. Check the labels.")
        self.classes = checked_labels(classes, len(images), MAX_CLASSES).to(images.device)
        # Pixels stay bytes until a batch needs them.
        self._codes = images.flatten(1) if isinstance(self.embedding, Pixels) else self.embedding.encode(images)
        self._images = images
        self._decoded = self._decoded_if_small()
        if guides is None:
            guides = self.embedding.guide(images) if self.embedding.guide else self._codes
        self._guides = guides
        self._maps = None
        if self.settings.stored_map:
            self._maps = ClassMaps(guides, self.classes, self.settings.transport_batch, self.settings.sinkhorn_eps)
        candidates = max(3, math.ceil(self.settings.t_max * 10))
        grid = torch.arange(1, candidates + 1, device=images.device) * self.settings.t_max / candidates
        self.search = WorstT(grid, int(self.classes.max()) + 1)
        self._adapter: Adapter | None = None
        self._round = -1
        self._unused = self.classes[:0]

    def _decoded_if_small(self) -> Tensor | None:
        """Keeping each image's reconstruction spares two of the three decodings of every sample."""
        embedding = self.embedding
        if embedding.is_linear or embedding.decoding == "plain" or self._images.numel() > _MOST_KEPT_VALUES:
            return None
        at_once = embedding.spec.scaled_count(1024)
        return torch.cat([embedding.decode(codes).half() for codes in self._codes.split(at_once)])

    def __call__(self, model: nn.Module, count: int) -> tuple[Tensor, Tensor]:
        """`count` synthetic inputs as the model takes them, and their targets, ready for `F.cross_entropy`."""
        inputs = []
        targets = []
        if count < 1:
            raise UserError(f"Ask for at least one synthetic sample, not {count}.")
        while count:
            if len(self._unused) == 0:
                finish(self.pair_anew(self._round + 1))
            pairs, self._unused = self._unused[:count], self._unused[count:]
            moved_inputs, moved_targets, _ = self.move(model, pairs)
            inputs.append(moved_inputs)
            targets.append(moved_targets)
            count -= len(pairs)
        device = device_of(model)
        return torch.cat(inputs).to(device, self.adapter_for(model).input_dtype), torch.cat(targets).to(device)

    def adapter_for(self, model: nn.Module) -> Adapter:
        if self._adapter is None or self._adapter.model is not model:
            adapter, _ = adapted(model, self._example)
            checked_labels(self.classes, len(self.classes), adapter.classes)
            self._adapter = adapter
        return self._adapter

    def pair_anew(self, round_number: int, copies: int = 1) -> Steps[None]:
        """Give each example `copies` fresh partners. Pair number `copy * examples + row` starts at that row."""
        self._round = round_number
        self._moves = 0
        self._generator = seeded_generator("cpu", self.seed, round_number, 1)
        drawn = []
        for _ in range(copies):
            partners = yield from draw_partners(
                self._codes,
                self.classes,
                chunk_size=self.settings.transport_batch,
                settings=self.settings,
                generator=self._generator,
                guides=self._guides,
                maps=self._maps,
            )
            drawn.append(partners)
        self._partners = torch.cat([each.rows for each in drawn])
        averages = [each.averages for each in drawn if each.averages is not None]
        self._averages = torch.cat(averages) if averages else None
        self._unused = torch.randperm(len(self.classes), generator=self._generator).to(self.classes.device)

    def classes_of(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        return self.classes[pairs % len(self.classes)], self.classes[self._partners[pairs]]

    def path(self, pairs: Tensor) -> Geodesic:
        rows = torch.stack([pairs % len(self.classes), self._partners[pairs]])
        start, end = as_float(self._codes[rows])
        if self._averages is not None:  # An average of partners is no real image to end at.
            return Geodesic(start, self._averages[pairs], self.embedding)
        first, last = self._images[rows]
        decoded = None if self._decoded is None else self._decoded[rows].float()
        return Geodesic(start, end, self.embedding).ending_at(first, last, decoded)

    def random_pairs(self, count: int) -> Tensor:
        if self._round < 0:
            finish(self.pair_anew(0))
        return torch.randint(len(self.classes), (count,), generator=self._generator).to(self.classes.device)

    def move(self, model: nn.Module, pairs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs, targets and positions of these pairs' synthetic samples."""
        adapter = self.adapter_for(model)
        path = self.path(pairs)
        near, far = self.classes_of(pairs)
        if self.settings.fixed_t is not None:
            t = path.start.new_full((len(pairs),), self.settings.fixed_t)
        else:
            if self._moves % _SEARCH_EVERY == 0:
                self._update_search(adapter, path[:_SEARCH_PAIRS], near[:_SEARCH_PAIRS], far[:_SEARCH_PAIRS])
            t = self.search(near, far)
        self._moves += 1
        if self.settings.labels == "nearest":
            return path.at(t), torch.where(t > 0.5, far, near), t
        mixed = t.new_zeros(len(t), adapter.classes)
        return path.at(t), mixed.scatter_(1, torch.stack([near, far], dim=1), torch.stack([1 - t, t], dim=1)), t

    def probe_frames(self, path: Geodesic, grid: Tensor) -> Tensor:
        """The path as training sees it, with one draw of noise for each pair.

        Regularised on clean frames, a model that trains under noise learns to give every clean input a low confidence.
        """
        frames = path.frames(grid)
        noise = torch.randn(frames.shape[1:], generator=self._generator).to(frames)
        return frames.add(noise, alpha=self.sigma)

    def _update_search(self, model: nn.Module, path: Geodesic, near: Tensor, far: Tensor) -> None:
        grid = self.search.grid
        logits = frame_logits(model, self.probe_frames(path, grid)).to(grid)
        self.search.observe(near, far, path_losses(logits, near, far, label_weight(grid, self.settings.labels)))
