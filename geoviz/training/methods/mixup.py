from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, interpolated


class Mixup(Mixer):
    """Blends each example and its label with a random partner's (Zhang et al.)."""

    def augment(self, batch: Batch) -> Batch:
        return interpolated(batch, self.partners(batch), self.shares())
