import torch
from torch import Tensor

from geoviz.data.dataset import InputSpec
from geoviz.evaluation.attacks.losses import input_gradient
from geoviz.evaluation.attacks.threat import Threat
from geoviz.models.calling import evaluating
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import SmoothingSettings
from geoviz.steps import Progress, Steps
from geoviz.store.files import content_key, read_tensors, write_tensors
from geoviz.training.methods import noisy
from geoviz.training.methods.method import Batch
from geoviz.training.methods.options import CatRsOptions

_TEACHER_SIGMA = 0.25
_STORED_ABOVE = 500  # examples; fewer are quick to label again


class CatRs(noisy.NoisyBase):
    """CAT-RS: easy copies for hard inputs, worst-case noise for easy ones (Jeong et al.). Trains a teacher first."""

    Options = CatRsOptions
    soft_labels: Tensor

    def prepare(self) -> Steps[None]:
        context = self.context
        draws = self.options.teacher_draws
        teacher = {name: value for name, value in context.config.items() if name not in CatRsOptions.model_fields}
        teacher |= {"method": "gaussian", "sigma": _TEACHER_SIGMA}
        name = f"soft-labels-{content_key(teacher, context.train.fingerprint, draws)}.safetensors"
        if path := context.store.find("results", name):
            self.soft_labels = read_tensors(path)[0]["labels"].to(context.train.labels.device)
            return
        model = yield from context.train_another(teacher)
        sampler = Sampler(model, context.train.stored, SmoothingSettings(sigma=_TEACHER_SIGMA), None)
        votes = torch.zeros(len(context.train), sampler.classes)
        for group, rows in enumerate(map(torch.from_numpy, sampler.groups)):
            sampler.compile_if_due()
            votes[rows] = sampler.count_votes(group, rows, 0, draws)[:, :-1] / draws
            yield Progress(stage="Labelling with the teacher", fraction=group / len(sampler.groups))
        if len(votes) > _STORED_ABOVE:
            write_tensors(context.store.root / "results" / name, {"labels": votes}, {})
        self.soft_labels = votes.to(context.train.labels.device)

    def loss(self, batch: Batch) -> Tensor:
        copies = self.options.copies
        noise = self.noise(batch)
        log_p = self.log_p(batch.inputs, noise)
        accuracy = (log_p.argmax(dim=2) == batch.labels).float().mean(dim=0)
        kept = (self.uniform(copies, len(accuracy)) < accuracy).sum(dim=0).clamp(min=1)
        easiest = torch.arange(copies, device=kept.device)[:, None] < kept
        loss = (noisy.cross_entropy(log_p, batch).sort(dim=0).values * easiest).mean()
        easy = (kept == copies).nonzero().flatten()
        if len(easy) == 0:
            return loss
        x = batch.inputs[easy]
        target = self._soft_targets(batch)[easy]
        worst_noise = self._worst_noise(x, noise[:, easy], target)
        worst = noisy.divergence(target, self.log_p(x, worst_noise)).amax(dim=0)
        return loss + self.options.robust_weight * worst.sum() / len(accuracy)

    def _soft_targets(self, batch: Batch) -> Tensor:
        """The teacher has seen only the real, unmixed examples."""
        if batch.mixed:
            return batch.targets
        return torch.cat([self.soft_labels[batch.rows], batch.probabilities[len(batch.rows) :]])

    def _worst_noise(self, x: Tensor, noise: Tensor, target: Tensor) -> Tensor:
        model = self.context.model
        options = self.options
        current = drawn = noise.flatten(0, 1).flatten(1)
        threat = Threat("l2", options.eps, InputSpec.of(drawn))  # Flat rows have no bounds, and noise has none.
        std, mean = torch.std_mean(drawn, dim=1, keepdim=True)
        for _ in range(options.steps):
            with evaluating(model):
                _, _, gradient = input_gradient(
                    lambda flat: self.log_p(x, flat.view_as(noise)), current, lambda q: noisy.divergence(target, q)
                )
            current = threat.project(current + 2 * options.eps / options.steps * threat.direction(gradient), drawn)
            new_std, new_mean = torch.std_mean(current, dim=1, keepdim=True)
            current = (current - new_mean) * (std / new_std.clamp(min=1e-12)) + mean
        return current.view_as(noise)
