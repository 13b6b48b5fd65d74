from torch import Tensor

from geoviz.errors import UserError
from geoviz.evaluation.barycenters import barycenter_losses
from geoviz.steps import Steps
from geoviz.training.methods.method import Batch, Method
from geoviz.training.methods.options import BarycenterOptions
from geoviz.transport.barycenters import Barycenters, simplex_grid
from geoviz.transport.fitting import stored_embedding

_GROUP_SIZE = 32
_SCORED_ROWS = 2
_CANDIDATES = 12


class WorstBarycenter(Method):
    """Adds samples from the worst Wasserstein barycenter of three or more classes, with mixed labels."""

    Options = BarycenterOptions
    options: BarycenterOptions

    @staticmethod
    def cost(options: BarycenterOptions) -> float:
        return 2.6

    def prepare(self) -> Steps[None]:
        context = self.context
        labels = self.context.train.labels
        self.space = self.embedding = yield from stored_embedding(context.store, context.data, self.options)
        self._present, self._sizes = labels.unique(return_counts=True)
        if len(self._present) < self.options.corners:
            raise UserError(
                f"A barycenter of {self.options.corners} classes needs that many, but {context.data.title} has "
                f"{len(self._present)}. Lower the number of classes mixed (--corners)."
            )
        self._by_class = labels.argsort(stable=True)
        self._class_starts = self._sizes.cumsum(0) - self._sizes
        self._grid = simplex_grid(self.options.corners, self.options.corners + 2).to(labels.device)

    def augment(self, batch: Batch) -> Batch:
        for first in range(0, len(batch.rows), _GROUP_SIZE):
            inputs, targets = self._worst_samples(min(_GROUP_SIZE, len(batch.rows) - first), batch.classes)
            batch = batch.extended(self.context.distort(inputs), targets)
        return batch

    def _worst_samples(self, count: int, class_count: int) -> tuple[Tensor, Tensor]:
        chosen = self.uniform(len(self._present)).argsort()[: self.options.corners]
        places = (
            self._class_starts[chosen, None] + (self.uniform(len(chosen), count) * self._sizes[chosen, None]).long()
        )
        inputs = self.context.train.stored_at(self._by_class[places.flatten()])
        barycenters = Barycenters.of(inputs.unflatten(0, places.shape), self.space)
        candidates = self._grid[self.uniform(len(self._grid)).argsort()[:_CANDIDATES]]
        classes = self._present[chosen]
        losses = barycenter_losses(self.context.model, barycenters[:_SCORED_ROWS], classes, candidates)
        weights = candidates[int(losses.nan_to_num().argmax())]
        targets = weights.new_zeros(class_count).scatter_(0, classes, weights)
        return barycenters.at(weights[None])[0], targets.expand(count, -1)
