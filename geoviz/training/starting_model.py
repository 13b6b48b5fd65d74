"""The model that a run starts from: a new network, or a copy of given weights."""

import copy
from typing import Any

import torch

from geoviz.data.dataset import Dataset
from geoviz.devices import seeded_globally
from geoviz.distributional.settings import WdcSettings
from geoviz.errors import UserError
from geoviz.models.blueprint import Layer, Layers, Rebuilt
from geoviz.models.calling import device_of, logits_of
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.library_networks import OnnxNetwork
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.training.config import TrainConfig

HALVING = Layer("average pool", (2, 2, 0, False))


def new_model(config: TrainConfig, data: Dataset, split_from: str | None) -> Classifier:
    scale: dict[str, Any] = {}
    if ARCHITECTURES[config.arch].standardizes and data.spec.kind == "image":
        std, mean = torch.std_mean(data.train.limited(data.spec.scaled_count(5000)).inputs(), dim=(0, 2, 3))
        scale = {"mean": mean.tolist(), "std": std.clamp(min=1e-3).tolist()}
    card = ModelCard(
        arch=config.arch,
        spec=data.spec,
        class_names=data.class_names,
        data=data.name,
        sigma=getattr(config, "sigma", None),
        split_from=split_from,
        transform=data.transform,
        wdc=WdcSettings(**config.model_dump(include=set(WdcSettings.model_fields))) if config.head == "wdc" else None,
        **scale,
    )
    with seeded_globally(config.seed):
        return Classifier(card)


def copy_to_train(given: Classifier, config: TrainConfig, data: Dataset) -> Classifier:
    """It keeps its preprocessing and its classes."""
    if (config.head == "wdc") != (given.card.wdc is not None):
        head = "wdc" if given.card.wdc else "linear"
        raise UserError(f"A run keeps the head of the model that it starts from. Set the head to {head} (--head).")
    if config.halve and not can_be_halved(given):
        raise UserError("This network can't take images of half the size. Switch halving off (--no-halve).")
    model = halved(copy.deepcopy(given)) if config.halve else copy.deepcopy(given)
    model.card = model.card.model_copy(update={"data": data.name, "sigma": getattr(config, "sigma", None)})
    core = model.core
    if isinstance(core, OnnxNetwork):
        core.program.make_trainable()
    elif core is not None:
        core.requires_grad_()  # Its owner may have frozen the body.
        if model.core_spec:  # The libraries' networks allow this faster layout. A user's own class may not.
            core.to(memory_format=torch.channels_last)
    return model


def halved(model: Classifier) -> Classifier:
    """The same weights behind a layer that averages each 2×2 block of pixels."""
    assert isinstance(model.backbone, Rebuilt)
    return _with_layers(model, (HALVING, *model.backbone.layers))


def is_halved(model: Classifier) -> bool:
    return isinstance(model.backbone, Rebuilt) and model.backbone.layers[0] == HALVING


def without_halving(model: Classifier) -> Classifier:
    assert isinstance(model.backbone, Rebuilt)
    return _with_layers(model, model.backbone.layers[1:])


def _with_layers(model: Classifier, layers: Layers) -> Classifier:
    body = model.backbone
    assert isinstance(body, Rebuilt)
    changed = Classifier(model.card, Rebuilt(layers, body.tensors(), body.core), model.core_spec)
    changed.training_hashes = model.training_hashes
    return changed.eval()


def can_be_halved(model: Classifier) -> bool:
    """False for a network that takes one size only, as most transformers do."""
    return model.is_imported and takes_half_the_side(model)


def takes_half_the_side(model: Classifier) -> bool:
    if model.spec.kind != "image":
        return False
    channels, height, width = model.spec.shape
    images = torch.zeros(2, channels, height // 2, width // 2, device=device_of(model))
    try:
        return logits_of(model, images).shape == (2, len(model.card.class_names))
    except (AssertionError, ValueError, RuntimeError):
        return False
