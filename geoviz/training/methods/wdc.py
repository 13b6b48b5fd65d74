from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor

from geoviz.devices import seeded_globally
from geoviz.distributional.critic import Critic
from geoviz.distributional.head import WdcHead
from geoviz.steps import Steps
from geoviz.training.methods.method import Batch, Context, Method, training_outputs
from geoviz.training.methods.options import WdcOptions

_CRITIC_ROWS = 16


class WdcObjective(Method):
    """DeepWDC: an input becomes a cloud of features, and its class is the nearest Gaussian in Bures distance."""

    Options = WdcOptions
    options: WdcOptions

    def __init__(self, options: WdcOptions, context: Context) -> None:
        super().__init__(options, context)
        self.head = cast(WdcHead, context.model.head)
        with seeded_globally(context.config["seed"], 3):
            self.critic = Critic(options.feature_size, len(self.head.targets)).to(self.head.targets.device)
        self.optimizer = torch.optim.Adam(self.critic.parameters(), options.critic_lr)
        # A step that moves nothing makes the optimiser's state, so that a resume has tensors to fill.
        for parameter in self.critic.parameters():
            parameter.grad = torch.zeros_like(parameter)
        self.optimizer.step()
        self._terms: list[Tensor] = []

    @staticmethod
    def cost(options: WdcOptions) -> float:
        return 1.4 if options.diffusion_weight else 1.1

    def start_epoch(self, epoch: int) -> Steps[None]:
        self._terms = []
        yield from ()

    def around(self, batch: Batch, loss: Callable[[], Tensor]) -> Tensor:
        options = self.options
        with training_outputs(self.head.project) as clouds, training_outputs(self.head) as logits:
            base_loss = loss()
        copies = len(logits[0]) // len(batch.inputs)
        distance = -options.temperature * (logits[0] * batch.probabilities.repeat(copies, 1)).sum(dim=1).mean()
        gap = None
        if options.diffusion_weight:
            gap = self._diffusion_gap(clouds[0].float(), batch.labels.repeat(copies))
        total = options.ce_weight * base_loss + options.bures_weight * distance
        if gap is None:
            self._terms.append(torch.stack([distance]).detach())
            return total
        self._terms.append(torch.stack([distance, gap]).detach())
        return total + options.diffusion_weight * gap.relu()

    def _diffusion_gap(self, clouds: Tensor, labels: Tensor) -> Tensor:
        """One step of gradient ascent for the critic, and then its estimate with fresh noise."""
        chosen = (self.uniform(len(clouds), _CRITIC_ROWS, 1) * clouds.shape[1]).long()
        rows = clouds.take_along_dim(chosen, dim=1)
        generator = self.context.generator
        self.optimizer.zero_grad()
        (-self.critic.gap(rows.detach(), labels, self.head.targets, generator)).backward()
        self.optimizer.step()
        return self.critic.gap(rows, labels, self.head.targets, generator)

    def terms(self) -> dict[str, float]:
        means = torch.stack(self._terms).mean(dim=0).tolist()
        return dict(zip(("Bures distance", "Diffusion gap"), means, strict=False))

    def state(self) -> dict[str, Tensor]:
        moments = self.optimizer.state_dict()["state"]
        named = {f"{index}.{name}": value for index, entries in moments.items() for name, value in entries.items()}
        return self.critic.state_dict() | named
