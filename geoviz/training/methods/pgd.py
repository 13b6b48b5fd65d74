from functools import partial

from torch import Tensor
from torch.nn import functional as F

from geoviz.evaluation.attacks.pgd import ascend
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models.calling import evaluating
from geoviz.training.methods.method import Base, Batch
from geoviz.training.methods.options import PGDOptions

_WARM_UP_STEPS = 150  # A full-sized attack on an untrained network can leave it constant for good.
_WARM_UP_OF_GIVEN_WEIGHTS = 0.1  # of the run, which may have fewer steps than that

_TRAINING_EPS = {"l2": 2.0, "linf": 0.1}  # on any data, since a stored run's settings must keep their meaning


class PGD(Base):
    """Adversarial training: each input is replaced by its worst neighbour."""

    Options = PGDOptions

    @staticmethod
    def cost(options: PGDOptions) -> float:
        return 1 + 0.9 * options.steps

    def loss(self, batch: Batch) -> Tensor:
        model = self.context.model
        options = self.options
        eps = _TRAINING_EPS[options.norm] if options.eps is None else options.eps
        warmed_up = (batch.step + 1) / _WARM_UP_STEPS
        if "init" in self.context.config:
            warmed_up = max(warmed_up, batch.done / _WARM_UP_OF_GIVEN_WEIGHTS)
        threat = Threat(options.norm, eps * min(1, warmed_up), model.spec)
        start = threat.random_start(batch.inputs, self.context.generator)
        loss = partial(F.cross_entropy, target=batch.targets, reduction="none")
        with evaluating(model):
            worst = ascend(model, loss, origins=batch.inputs, start=start, threat=threat, steps=options.steps)
        return F.cross_entropy(model(worst), batch.targets)
