import torch
from pydantic import Field

from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, MixOptions, mixed


class CutMixOptions(MixOptions):
    cut_chance: float = Field(0.5, ge=0, le=1, title="Chance of a cut", description="Share of the steps that mix.")


class CutMix(Mixer):
    """Pastes a box from a random partner, and shares the label by area (Yun et al.)."""

    Options = CutMixOptions
    needs_images = True

    def augment(self, batch: Batch) -> Batch:
        chance, *centre = self.uniform(3)
        if chance >= self.options.cut_chance:
            return batch
        half, partners = (1 - self.shares()).sqrt() / 2, self.partners(batch)
        rows, columns = (
            ((torch.arange(size, device=half.device) + 0.5) / size - middle).abs() < half
            for size, middle in zip(batch.inputs.shape[2:], centre, strict=True)
        )
        box = rows[:, None] & columns
        return mixed(batch, lambda x: x[partners].where(box, x), partners, 1 - box.float().mean()[None])
