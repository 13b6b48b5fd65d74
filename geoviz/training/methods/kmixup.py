import math

import torch

from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, interpolated
from geoviz.training.methods.options import KMixupOptions
from geoviz.transport.couplings import assignment


class KMixup(Mixer):
    """Mixup between groups of k examples that are paired by optimal transport (Greenewald et al.)."""

    Options = KMixupOptions

    @staticmethod
    def cost(options: KMixupOptions) -> float:
        return 1.1

    def augment(self, batch: Batch) -> Batch:
        count = len(batch.inputs)
        size = max(1, min(self.options.group_size, count // 2))
        groups = math.ceil(count / size)
        order = self.partners(batch)
        # Each group meets the k examples after it, round the batch, so that no example is its own partner.
        own = torch.arange(groups * size, device=order.device).view(groups, size)
        sources = order[own % count]
        targets = order[(own + size) % count]
        points = batch.inputs.flatten(1)
        matched = targets.gather(1, assignment(points[sources], points[targets])).flatten()
        place = order.argsort()
        return interpolated(batch, matched[place], self.shares(groups).repeat_interleave(size)[place])
