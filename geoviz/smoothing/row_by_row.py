"""Votes of a model that may not be a fixed function of its input. In a batch, one draw could decide every row."""

import torch
from torch import Tensor

from geoviz.errors import UserError
from geoviz.models.adapter import Adapter
from geoviz.models.analysis.behaviour import Behaviour, same_logits
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.calling import top_class


class RowByRow:
    """Make and call it with the model in eval mode, inside `sources.borrowed()`."""

    def __init__(
        self, model: Adapter, sources: RandomSources, behaviour: Behaviour, example: Tensor, seed: int
    ) -> None:
        self.model = model
        self.sources = sources
        self.behaviour = behaviour
        self.seed = seed
        self._example = example[None]
        try:
            self._first_answer = self._answer_to_example()
        except (RuntimeError, ValueError, IndexError) as error:
            raise UserError(
                f"The model must run on one input at a time to keep its votes independent, but fails on one: {error}. "
                "Make it take a batch of one."
            ) from error

    def votes(self, image_number: int, inputs: Tensor, first_draw: int) -> Tensor:
        """The model's own draws follow from the seed, the image and the draw's number, so a resume repeats none."""
        seed_for = self.sources.streams(self.seed, image_number)
        logits = []
        for draw, row in enumerate(inputs, start=first_draw):
            seed_for(draw)
            logits.append(self.model(row[None].clone()))
        return top_class(torch.cat(logits))

    def check_unchanged(self) -> None:
        """Votes that depend on earlier calls are not independent, however they are batched."""
        if not self.behaviour.is_seedable and not self.behaviour.keeps_state:
            return  # Its randomness can't be seeded, so the same input needn't give the same output.
        if not (self.behaviour.repeats and same_logits(self._answer_to_example(), self._first_answer, 1e-4)):
            raise UserError(
                "The model's output depends on its earlier calls, so its votes are not independent and prove nothing. "
                "Freeze its state in eval mode, and take any random numbers from torch's generator."
            )

    def _answer_to_example(self) -> Tensor:
        self.sources.streams(0)(0)
        return self.model(self._example.clone())
