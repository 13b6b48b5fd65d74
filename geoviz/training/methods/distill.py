from collections import deque

import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.errors import UserError
from geoviz.steps import Steps
from geoviz.training.hidden_states import read_states, whole_states
from geoviz.training.last_layer import last_linear, refit
from geoviz.training.methods.method import Batch
from geoviz.training.methods.noisy import NoisyBase
from geoviz.training.methods.options import DistillOptions
from geoviz.training.starting_model import takes_half_the_side
from geoviz.training.teacher import Teacher

_STATES = 2
_MOST_FOR_A_REFIT = 4096  # examples


class Distill(NoisyBase):
    """For given weights: the early layers learn to give, for noisy or damaged inputs, what they gave for clean ones."""

    # Every position of a feature map is a target, so a few hundred images are enough, and no label is used.

    Options = DistillOptions

    @staticmethod
    def cost(options: DistillOptions) -> float:
        return 1.4 * options.depth * (0.25 if options.half_crop else 1)

    def prepare(self) -> Steps[None]:
        model = self.context.model
        pair = self.context.train.limited(2).inputs()
        if self.options.half_crop and not takes_half_the_side(model):
            raise UserError("This network takes one size of input only. Switch cropping off (--no-half-crop).")
        self._teacher = Teacher(model, whole_states(model, pair, _STATES, self.options.depth))
        self._last_layer = last_linear(model, pair) if self.options.refit_share else None
        self._refit_examples: deque[tuple[Tensor, Tensor]] = deque(maxlen=_MOST_FOR_A_REFIT)
        yield from ()

    def loss(self, batch: Batch) -> Tensor:
        clean = batch.inputs if batch.undamaged is None else batch.undamaged
        spoiled = batch.inputs + self.noise(batch, copies=1)[0] if self.options.sigma else batch.inputs
        if self._last_layer and batch.done > 1 - self.options.refit_share:
            return self._collect_for_refit(clean, spoiled)
        if self.options.half_crop:
            clean, spoiled = self._cropped(clean, spoiled)
        # Batch norm keeps its statistics, so the network starts as its teacher and the later layers still fit it.
        return self._teacher.error(read_states(self.context.model, spoiled, self._teacher.states), clean)

    def _collect_for_refit(self, clean: Tensor, spoiled: Tensor) -> Tensor:
        """What the early layers can't restore shifts the logits, all one way. This loss is only for the record."""
        teacher, student = last_linear(self._teacher.model, clean), last_linear(self.context.model, spoiled)
        assert teacher and student
        targets = teacher.outputs.float()
        self._refit_examples.extend(zip(student.features, targets, strict=True))
        error = F.mse_loss(student.outputs.float(), targets) / (targets.square().mean() + 1e-12)
        return error.detach().requires_grad_()

    def end_epoch(self) -> None:
        if self._last_layer and self._refit_examples:
            features, targets = (torch.stack(column) for column in zip(*self._refit_examples, strict=True))
            refit(self._last_layer._replace(features=features), targets)
            self._refit_examples.clear()

    def _cropped(self, *images: Tensor) -> list[Tensor]:
        """One window for all. It is drawn on the device, and so taken by index."""
        for axis in (2, 3):
            side = images[0].shape[axis]
            first = (self.uniform(1) * (side - side // 2 + 1)).long()
            window = first + torch.arange(side // 2, device=first.device)
            images = tuple(each.index_select(axis, window) for each in images)
        return list(images)
