"""The classifier: raw inputs in, logits out, with everything needed to rebuild it."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from geoviz.data import example_hashes
from geoviz.data.classes import names_for_outputs
from geoviz.data.dataset import InputSpec
from geoviz.data.image_transform import LARGEST_SIDE, ImageTransform
from geoviz.devices import seeded_globally
from geoviz.distributional.head import WdcHead
from geoviz.distributional.settings import WdcSettings
from geoviz.errors import UserError
from geoviz.models.blueprint import Layer, Rebuilt, walk
from geoviz.models.facts import Fact, Source
from geoviz.models.library_networks import CoreSpec, build_core, core_tensors
from geoviz.models.migration import migrated
from geoviz.models.networks.architectures import ARCHITECTURES, is_whole, own_architecture
from geoviz.models.networks.backbones import build_backbone, build_feature_map
from geoviz.registry import not_registered
from geoviz.settings import Record


class ModelCard(Record):
    arch: str
    spec: InputSpec
    class_names: tuple[str, ...]
    class_names_from: Literal["training", "user"] | None = "training"  # None: they are only the outputs' numbers
    data: str  # what it was trained on, or recognised with
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    sigma: float | None = None  # the noise that it was trained under
    split_from: str | None = None  # the fingerprint of undivided data that it trained on a part of
    wdc: WdcSettings | None = None  # None for a linear head
    transform: ImageTransform | None = None  # for photographs; None if it takes data of one fixed size
    sources: dict[Fact, Source] = Field(default_factory=dict)  # empty for a model that was trained here

    @property
    def guessed(self) -> list[Fact]:
        return [fact for fact, source in self.sources.items() if source == "guessed"]


class Normalize(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: tuple[float, ...], std: tuple[float, ...]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std


def _own_parts(card: ModelCard) -> tuple[nn.Module, nn.Module]:
    classes = len(card.class_names)
    if card.wdc is None and (whole := ARCHITECTURES[card.arch].whole):
        return whole(card.spec.shape, classes), nn.Identity()
    if card.wdc is None:
        return build_backbone(card.arch, card.spec), nn.Linear(ARCHITECTURES[card.arch].width, classes)
    backbone, channels = build_feature_map(card.arch, card.spec)
    return backbone, WdcHead(channels, classes, card.wdc)


class Classifier(nn.Module):
    """One of our architectures, or a network rebuilt from somebody's checkpoint."""

    def __init__(self, card: ModelCard, rebuilt: Rebuilt | None = None, core: CoreSpec | None = None) -> None:
        super().__init__()
        self.card = card
        self.spec = card.spec
        self.core_spec = core
        self.is_imported = rebuilt is not None
        self.training_hashes = b""  # of its training examples, if they were the user's own
        # A rebuilt network's layers hold its normalisation and its head.
        scaled = not rebuilt and (card.mean, card.std) != ((0,), (1,))
        self.normalize = Normalize(card.mean, card.std) if scaled else nn.Identity()
        self.backbone, self.head = (rebuilt, nn.Identity()) if rebuilt else _own_parts(card)
        if not (rebuilt.core if rebuilt else is_whole(card.arch)):
            # Convolution and pooling are several times faster in this layout.
            self.to(memory_format=torch.channels_last)

    @property
    def core(self) -> nn.Module | None:
        """The library's or the user's own module inside a rebuilt network, if it has one."""
        return self.backbone.core if isinstance(self.backbone, Rebuilt) else None

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.backbone(self.normalize(inputs)))

    def name_outputs(self, names: Sequence[str]) -> None:
        named = {"class_names": names_for_outputs(names, len(self.card.class_names)), "class_names_from": "user"}
        self.card = self.card.model_copy(update=named)

    def saved(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The tensors and the header of a model file."""
        header: dict[str, Any] = {"model": self.card.model_dump(mode="json")}
        if self.training_hashes:
            header["training_hashes"] = example_hashes.as_text(self.training_hashes)
        body = self.backbone
        if not isinstance(body, Rebuilt):
            return self.state_dict(), header
        core = core_tensors(body.core) if body.core else {}
        blueprint = {"layers": body.layers, "core": self.core_spec and self.core_spec.model_dump()}
        return {**body.tensors(), **core}, header | blueprint

    @classmethod
    def restored(cls, tensors: dict[str, Tensor], header: dict[str, Any]) -> "Classifier":
        arch = own_architecture(header)
        if arch and arch not in ARCHITECTURES:
            raise not_registered("architecture", arch, ARCHITECTURES)
        try:
            header = migrated(header)
            card = ModelCard(**header["model"])
            if "layers" in header:
                core = CoreSpec(**header["core"]) if header["core"] else None
                layers = tuple(map(Layer.from_json, header["layers"]))
                sides = [n for layer in walk(layers) if layer.kind != "reshape" for n in layer.args]
                if any(isinstance(n, int) and abs(n) > LARGEST_SIDE for n in (*sides, *card.spec.shape[1:])):
                    raise ValueError("a layer is too large")
                own = {layer.name for layer in walk(layers) if layer.name}
                of_core = {name: tensor for name, tensor in tensors.items() if name.rpartition(".")[0] not in own}
                model = cls(card, Rebuilt(layers, tensors, build_core(core, of_core) if core else None), core)
            else:
                with torch.device("meta"):  # First with no memory, in case the header promises more than is there.
                    cls(card).load_state_dict(tensors, assign=True)
                with seeded_globally(0):
                    model = cls(card)
                model.load_state_dict(tensors)
            model.training_hashes = example_hashes.from_text(header.get("training_hashes", ""))
        except (LookupError, TypeError, ValueError, RuntimeError):
            if is_whole(arch):
                raise UserError(
                    f"These weights don't fit the network that is now registered as {arch}. Register the code that "
                    "they were trained with, or train again."
                ) from None
            raise UserError("The file holds no whole geoviz model. Use a run's model.safetensors.") from None
        return model.eval()
