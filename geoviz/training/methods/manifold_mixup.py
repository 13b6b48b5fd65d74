from collections.abc import Callable

from torch import Tensor, nn

from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.settings import Settings
from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, alpha_field, interpolated, mixed


class ManifoldOptions(Settings):
    mix_alpha: float = alpha_field(2.0)


class ManifoldMixup(Mixer):
    """Mixup at the input or after one of the first two stages, chosen at random (Verma et al.)."""

    Options = ManifoldOptions

    def augment(self, batch: Batch) -> Batch:
        self._depth = self.drawn_seed() % 3
        self._partners = self.partners(batch)
        self._own_share = self.shares()
        if self._depth == 0:
            return interpolated(batch, self._partners, self._own_share)
        return mixed(batch, lambda x: x, self._partners, self._own_share)

    def around(self, batch: Batch, loss: Callable[[], Tensor]) -> Tensor:
        if self._depth == 0:
            return loss()
        model = self.context.model
        stage = list(model.backbone.children())[ARCHITECTURES[model.card.arch].stem + self._depth - 1]
        with stage.register_forward_hook(self._mix):
            return loss()

    def _mix(self, stage: nn.Module, inputs: object, features: Tensor) -> Tensor:
        copies = features.unflatten(0, (-1, len(self._partners)))
        return copies[:, self._partners].lerp(copies, self._own_share.to(copies)[0]).flatten(0, 1)
