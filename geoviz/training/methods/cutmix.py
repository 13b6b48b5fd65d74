import torch
from torch import Tensor

from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, mixed
from geoviz.training.methods.options import CutMixOptions


def _within(size: int, centre: Tensor, half_side: Tensor) -> Tensor:
    """Which pixels along one axis the box covers. Its centre and half side are shares of `size`."""
    positions = (torch.arange(size, device=half_side.device) + 0.5) / size
    return (positions - centre).abs() < half_side


class CutMix(Mixer):
    """Pastes a box from a random partner, and shares the label by area (Yun et al.)."""

    Options = CutMixOptions
    needs_images = True

    def augment(self, batch: Batch) -> Batch:
        chance, centre_y, centre_x = self.uniform(3)
        if chance >= self.options.cut_chance:
            return batch
        half_side = (1 - self.shares()).sqrt() / 2
        partners = self.partners(batch)
        height, width = batch.inputs.shape[2:]
        rows = _within(height, centre_y, half_side)
        columns = _within(width, centre_x, half_side)
        box = rows[:, None] & columns
        return mixed(batch, lambda x: x[partners].where(box, x), partners, 1 - box.float().mean()[None])
