import torch
from torch import Tensor
from torch.nn import functional as F

from geoviz.evaluation.attacks.losses import input_gradient
from geoviz.models.calling import evaluating
from geoviz.training.methods.method import Batch
from geoviz.training.methods.mixing import Mixer, mixed
from geoviz.training.methods.options import MixOptions
from geoviz.training.puzzle import block_mask, block_moves, from_blocks, to_blocks


class PuzzleMix(Mixer):
    """Mixes the most salient blocks of two images (Kim et al.). A variant: the mask is found without a graph cut."""

    needs_images = True

    @staticmethod
    def cost(options: MixOptions) -> float:
        return 2.6

    def augment(self, batch: Batch) -> Batch:
        images = batch.inputs
        partners = self.partners(batch)
        height, width = images.shape[2:]
        grids = [side for side in range(2, 9) if height % side == 0 and width % side == 0] or [1]
        side = grids[self.drawn_seed() % len(grids)]
        saliency = self._saliency(batch, side)
        blocks = to_blocks(images, side)
        mask = block_mask(saliency, saliency[partners], blocks, blocks[partners], float(self.shares()))
        own = block_moves(saliency, 1 - mask)
        other = block_moves(saliency[partners], mask)
        rows = torch.arange(len(images), device=images.device)[:, None]

        def blend(x: Tensor) -> Tensor:
            pieces = to_blocks(x, side).flatten(1, 2)
            puzzle = pieces[rows, own].lerp(pieces[partners[:, None], other], mask.flatten(1)[..., None, None, None])
            return from_blocks(puzzle.unflatten(1, (side, side)))

        return mixed(batch, blend, partners, 1 - mask.mean(dim=(1, 2)))

    def _saliency(self, batch: Batch, side: int) -> Tensor:
        """Each block's share of the size of the loss's gradient; shape (images, side, side)."""
        model = self.context.model
        with evaluating(model):
            _, _, gradient = input_gradient(
                model, batch.inputs, lambda logits: F.cross_entropy(logits, batch.targets, reduction="sum")
            )
        sizes = F.adaptive_avg_pool2d(gradient.nan_to_num().norm(dim=1), side) + 1e-20
        return sizes / sizes.sum(dim=(1, 2), keepdim=True)
