from collections.abc import Callable

import torch
from torch import Tensor

from geoviz.devices import seeded_globally
from geoviz.training.methods.method import Batch, Method, training_outputs
from geoviz.training.methods.noisy import divergence, log_mean
from geoviz.training.methods.options import AugMixOptions

_IMAGES_PER_CALL = 32  # torchvision draws one set of chains for a call, and mixing weights for each image.


class AugMix(Method):
    """Two views made of random chains of operations should get the image's own prediction (Hendrycks et al.)."""

    Options = AugMixOptions
    needs_images = True

    @staticmethod
    def cost(options: AugMixOptions) -> float:
        return 4.0

    def around(self, batch: Batch, loss: Callable[[], Tensor]) -> Tensor:
        model = self.context.model
        count = len(batch.inputs)
        with training_outputs(model) as passes:
            base_loss = loss()
        logits = torch.cat([passes[0][:count], model(self.views(batch.inputs))])
        log_p = logits.float().log_softmax(dim=1).unflatten(0, (3, count))
        return base_loss + self.options.js_weight * divergence(log_p.exp(), log_mean(log_p)).mean()

    def views(self, images: Tensor) -> Tensor:
        """The first view of every image, and then the second."""
        from torchvision.transforms import v2

        chains = v2.AugMix(self.options.severity, all_ops=False)
        twice = images.mul(255).round().byte().contiguous().repeat(2, 1, 1, 1)
        with seeded_globally(self.drawn_seed(), device=images.device):
            return torch.cat([chains(some) for some in twice.split(min(len(images), _IMAGES_PER_CALL))]) / 255
