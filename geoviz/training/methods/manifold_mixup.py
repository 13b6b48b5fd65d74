from collections.abc import Callable

from torch import Tensor

from geoviz.errors import UserError
from geoviz.models.networks.architectures import ARCHITECTURES, is_whole
from geoviz.steps import Steps
from geoviz.training.hidden_states import changing_states, whole_states
from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, interpolated, mixed
from geoviz.training.methods.options import ManifoldOptions


class ManifoldMixup(Mixer):
    """Mixup at the input or after one of the first two stages, chosen at random (Verma et al.)."""

    Options = ManifoldOptions

    def prepare(self) -> Steps[None]:
        model = self.context.model
        has_stages = not (model.is_imported or is_whole(model.card.arch))
        self._states = [] if has_stages else whole_states(model, self.context.train.limited(2).inputs(), 2)
        self._depths = 3 if has_stages else 1 + len(self._states)
        if self._depths == 1:
            raise UserError("This network has no hidden state that manifoldmixup can mix. Use mixup instead.")
        yield from ()

    def augment(self, batch: Batch) -> Batch:
        self._depth = self.drawn_seed() % self._depths
        self._partners = self.partners(batch)
        self._own_share = self.shares()
        if self._depth == 0:
            return interpolated(batch, self._partners, self._own_share)
        return mixed(batch, lambda x: x, self._partners, self._own_share)

    def around(self, batch: Batch, loss: Callable[[], Tensor]) -> Tensor:
        if self._depth == 0:
            return loss()
        model = self.context.model
        if self._states:
            chosen = self._states[self._depth - 1]
            with changing_states(model, lambda number, state: self._mix(state) if number == chosen else state):
                return loss()
        stage = list(model.backbone.children())[ARCHITECTURES[model.card.arch].stem + self._depth - 1]
        with stage.register_forward_hook(lambda _stage, _inputs, features: self._mix(features)):
            return loss()

    def _mix(self, features: Tensor) -> Tensor:
        copies = features.unflatten(0, (-1, len(self._partners)))
        return copies[:, self._partners].lerp(copies, self._own_share.to(copies)[0]).flatten(0, 1)
