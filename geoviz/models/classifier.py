"""The classifier: raw inputs in, logits out, with everything needed to rebuild it."""

from typing import Any

import torch
from torch import Tensor, nn

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.models.architectures import ARCHITECTURES, build_backbone
from geoviz.settings import Record


class ModelCard(Record):
    arch: str
    spec: InputSpec
    class_names: tuple[str, ...]
    data: str  # what it was trained on
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    sigma: float | None = None  # the noise that it was trained under


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


class Classifier(nn.Module):
    def __init__(self, card: ModelCard) -> None:
        super().__init__()
        self.card, self.spec = card, card.spec
        self.normalize = Normalize(card.mean, card.std) if (card.mean, card.std) != ((0,), (1,)) else nn.Identity()
        self.backbone = build_backbone(card.arch, card.spec)
        self.head = nn.Linear(ARCHITECTURES[card.arch].width, len(card.class_names))
        # Convolution and pooling are several times faster in this layout.
        self.to(memory_format=torch.channels_last)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.backbone(self.normalize(inputs)))

    def saved(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header of a model file."""
        return self.state_dict(), {"model": self.card.model_dump(mode="json")}

    @classmethod
    def restored(cls, tensors: dict[str, Tensor], header: dict[str, Any]) -> "Classifier":
        try:
            with torch.random.fork_rng(devices=[]):
                model = cls(ModelCard(**header["model"]))
            model.load_state_dict(tensors)
        except (KeyError, TypeError, ValueError, RuntimeError):
            raise UserError("The file holds no whole geoviz model. Use a run's model.safetensors.") from None
        return model.eval()
