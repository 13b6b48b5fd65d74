"""Distilling hidden states: a network learns to give, for spoiled inputs, those that it first gave for clean ones."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.training.hidden_states import read_states


class Teacher:
    """A frozen copy of the model as it is now. `states` are the numbers of the hidden states to match."""

    def __init__(self, model: nn.Module, states: list[int]) -> None:
        self.model = copy.deepcopy(model).eval().requires_grad_(False)
        self.states = states

    def error(self, student_states: list[Tensor], clean: Tensor) -> Tensor:
        """The sum over the states of the mean squared error, as a share of the teacher's variance."""
        with torch.no_grad():
            targets = read_states(self.model, clean, self.states)
        pairs = zip(student_states, targets, strict=True)
        return torch.stack([F.mse_loss(state, target) / (target.var() + 1e-12) for state, target in pairs]).sum()
