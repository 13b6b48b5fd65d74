import math
from dataclasses import replace

import torch
from torch import Tensor

from geoviz.data.dataset import evenly_spaced
from geoviz.steps import Steps
from geoviz.training.augmenter import GeodesicAugmenter
from geoviz.training.methods.method import Batch, Method
from geoviz.training.methods.options import GeodesicOptions
from geoviz.training.monitor import labelled_samples
from geoviz.training.records import Samples
from geoviz.training.regularizer import GeodesicRegularizer
from geoviz.training.settings import AugmenterSettings, RegularizerSettings
from geoviz.transport.fitting import stored_embedding, stored_guides


class GeodesicAddOn(Method):
    """Adds samples from the worst point of the Wasserstein geodesics between classes, and smooths the loss there."""

    Options = GeodesicOptions
    options: GeodesicOptions
    _latest: tuple[Tensor, Tensor, Tensor] | None = None

    @staticmethod
    def cost(options: GeodesicOptions) -> float:
        per_sample = 1.3 if options.moves_in == "vae" else 1.1
        cost = 1.0
        if options.augment:
            cost += options.synthetic_ratio * per_sample
        if options.regularize:
            cost += 0.3
        return cost

    def prepare(self) -> Steps[None]:
        context = self.context
        options = self.options
        self.embedding = yield from stored_embedding(context.store, context.data, options)
        guides = yield from stored_guides(context.store, self.embedding, context.train)
        self.augmenter = GeodesicAugmenter(
            context.train.stored,
            context.train.labels,
            embedding=self.embedding,
            guides=guides,
            sigma=context.model.card.sigma or 0.0,
            seed=context.config["seed"],
            **options.model_dump(include=set(AugmenterSettings.model_fields)),
        )
        self.regularizer = GeodesicRegularizer(
            self.augmenter, **options.model_dump(include=set(RegularizerSettings.model_fields))
        )

    def start_epoch(self, epoch: int) -> Steps[None]:
        self.regularizer.calls = 0
        if self.options.augment or self.options.regularize:
            copies = math.ceil(self.options.synthetic_ratio) if self.options.augment else 1
            yield from self.augmenter.pair_anew(epoch, copies)

    def augment(self, batch: Batch) -> Batch:
        if not self.options.augment:
            return batch
        real = len(batch.rows)
        slots = torch.arange(max(1, round(self.options.synthetic_ratio * real)), device=batch.rows.device)
        pairs = batch.rows[slots % real] + slots // real * len(self.context.train)
        inputs, targets, t = self.augmenter.move(self.context.model, pairs)
        self._latest = inputs, pairs, t
        if self.options.as_copy and self.options.keeps_labels and self.context.copies > 1:
            return replace(batch, neighbours=self.context.distort(inputs))
        return batch.extended(self.context.distort(inputs), targets)

    def penalty(self, batch: Batch) -> Tensor | float:
        return self.regularizer(self.context.model) if self.options.regularize else 0.0

    def samples(self) -> Samples | None:
        if self._latest is None:
            return None
        inputs, pairs, t = (each[evenly_spaced(len(each), Samples.COUNT)] for each in self._latest)
        return labelled_samples(self.context.model, inputs, *self.augmenter.classes_of(pairs), t, in_training=True)

    def state(self) -> dict[str, Tensor]:
        return self.augmenter.search.state()
