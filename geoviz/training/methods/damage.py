from dataclasses import replace

import torch

from geoviz.devices import seeded_generator
from geoviz.evaluation.everyday_damage import corrupted, kinds_for
from geoviz.training.methods.method import Batch, Method
from geoviz.training.methods.options import DamageOptions

# Never trained on, so that they show how a model stands damage that it hasn't seen.
HELD_OUT_KINDS = ("impulse noise", "motion blur", "pixelation", "colour cast")
_KINDS_A_BATCH = 12


class EverydayDamage(Method):
    """Trains on images with everyday damage, such as blur, darkness and JPEG, at every severity."""

    Options = DamageOptions
    needs_images = True

    @staticmethod
    def cost(options: DamageOptions) -> float:
        return 1.2

    def augment(self, batch: Batch) -> Batch:
        generator = seeded_generator("cpu", self.drawn_seed())
        kinds = [kind for kind in kinds_for(channels=batch.inputs.shape[1]) if kind not in HELD_OUT_KINDS]
        count = max(1, round(self.options.damaged_share * len(batch.inputs)))
        parts = []
        for images in batch.inputs[:count].cpu().chunk(_KINDS_A_BATCH):
            kind = kinds[int(torch.randint(len(kinds), (), generator=generator))]
            severity = int(torch.randint(1, 6, (), generator=generator))
            parts.append(corrupted(images, kind, severity, generator))
        inputs = torch.cat([torch.cat(parts).to(batch.inputs.device), batch.inputs[count:]])
        return replace(batch, inputs=inputs, undamaged=batch.inputs)
