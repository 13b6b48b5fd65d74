import torch
from torch import Tensor

from geoviz.evaluation.attacks.threat import Threat
from geoviz.training.batch_norm import untracked_statistics
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import ReachOptions


class Reach(noisy.NoisyBase):
    """Ours: trains the inputs that already stand noise on the rare noise that would still fool them."""

    # A radius of 2.75σ allows one wrong vote in 330, so plain draws almost never show what limits it.

    Options = ReachOptions

    @staticmethod
    def cost(options: ReachOptions) -> float:
        return 2.5 * options.copies

    def loss(self, batch: Batch) -> Tensor:
        options = self.options
        model = self.context.model
        noise = self.noise(batch).requires_grad_()
        weights = list(model.parameters())
        losses = noisy.cross_entropy(self.log_p(batch.inputs, noise), batch)
        # One backward pass gives the gradients in both the noise and the weights.
        noise_gradient, *weight_gradients = torch.autograd.grad(
            losses.mean(), [noise, *weights], retain_graph=True, materialize_grads=True
        )
        # Its value is 0 and its gradient is `weight_gradients`, so the trainer's backward pass adds those.
        surrogate = sum(
            ((weight - weight.detach()) * gradient).sum()
            for weight, gradient in zip(weights, weight_gradients, strict=True)
        )
        losses = losses.detach()
        uphill = Threat("l2", 1, model.spec).direction(noise_gradient.flatten(0, 1)).view_as(noise)
        push = options.reach * options.sigma * noisy.ramp(batch) * uphill
        with untracked_statistics(model):  # Certification sees plain noise only.
            pushed_losses = noisy.cross_entropy(self.log_p(batch.inputs, noise.detach() + push), batch)
        confidence = (-losses).exp().mean(dim=0) ** options.selectivity
        return (losses + options.robust_weight * confidence * pushed_losses).mean() + surrogate
