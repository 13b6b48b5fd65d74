from torch import Tensor, nn

from geoviz.errors import UserError
from geoviz.steps import Steps
from geoviz.training.hidden_states import keeping_states, whole_states
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import ConsistencyOptions
from geoviz.training.teacher import Teacher

_TEACHER_COST = 0.3  # of a training pass


def states_to_distil(model: nn.Module, examples: Tensor) -> list[int]:
    """After two thirds of the network, and at its end. The first third can't yet see through the noise."""
    return whole_states(model, examples, count=3, depth=1)[-2:]


class Consistency(noisy.NoisyBase):
    """Noisy copies of an input should all get the same prediction (Jeong and Shin)."""

    Options = ConsistencyOptions
    _teacher: Teacher | None = None

    @staticmethod
    def cost(options: ConsistencyOptions) -> float:
        on_all_copies = noisy.NoisyBase.cost(options)
        at_the_start = on_all_copies / options.copies + (_TEACHER_COST if options.distill_weight else 0)
        return options.gaussian_share * at_the_start + (1 - options.gaussian_share) * on_all_copies

    def prepare(self) -> Steps[None]:
        if self.options.distill_weight:
            model = self.context.model
            states = states_to_distil(model, self.context.train.limited(2).inputs())
            if not states:
                raise UserError("This network has no hidden state to distil. Set that weight to 0 (--distill-weight).")
            self._teacher = Teacher(model, states)
        yield from ()

    def loss(self, batch: Batch) -> Tensor:
        options = self.options
        if batch.done < options.gaussian_share:
            return self._distilling_loss(batch, self._teacher) if self._teacher else self._gaussian_loss(batch)
        log_p = self.log_p(batch.inputs, self.noise(batch, antithetic=options.antithetic))
        log_mean = noisy.log_mean(log_p)
        losses = noisy.cross_entropy(log_p, batch) + options.robust_weight * noisy.divergence(log_mean.exp(), log_p)
        return losses.mean() - options.entropy_weight * (log_mean.exp() * log_mean).sum(dim=1).mean()

    def _gaussian_loss(self, batch: Batch) -> Tensor:
        return noisy.cross_entropy(self.log_p(batch.inputs, self.noise(batch, copies=1)), batch).mean()

    def _distilling_loss(self, batch: Batch, teacher: Teacher) -> Tensor:
        with keeping_states(self.context.model, teacher.states) as states:
            loss = self._gaussian_loss(batch)
        distilled: Tensor = loss + self.options.distill_weight * teacher.error(states, batch.inputs)
        return distilled
