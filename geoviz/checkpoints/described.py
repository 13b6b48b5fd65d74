"""The classifier of a model that describes itself. There is no search, and no data is needed."""

import torch

from geoviz.checkpoints.declared import declared_transform
from geoviz.checkpoints.description import Description
from geoviz.checkpoints.findings import Findings, Hints
from geoviz.checkpoints.reading import Checkpoint
from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.models.blueprint import Layer, Rebuilt
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.facts import Fact, Source
from geoviz.models.library_networks import build_core
from geoviz.models.library_preprocessing import Preprocessing


def described_classifier(checkpoint: Checkpoint, hints: Hints) -> tuple[Classifier, Findings]:
    _refuse_hints_for_a_search(hints)
    read = Description.model_validate(checkpoint.contents.description)
    preprocessing = _declared(read.preprocessing, hints)
    transform = preprocessing.transform
    tensors = checkpoint.weights(checkpoint.contents.sets[0])
    core = build_core(read.core, tensors)
    shape = (transform.channels, transform.height, transform.width)
    try:
        with torch.no_grad():
            outputs = core(torch.zeros(1, *shape)).shape[1]
    except (AssertionError, ValueError, RuntimeError):
        own = read.preprocessing.transform
        raise UserError(
            f"{read.core.title} can't take images of {transform.height}×{transform.width}; its config has "
            f"{own.height}×{own.width}. Leave out the input size (--input-size)."
        ) from None

    layers = (*preprocessing.layers(), Layer("core"))
    if outputs == 1:
        layers += (Layer("two classes"),)
        outputs = 2
    card = ModelCard(
        arch=read.core.title,
        spec=InputSpec.of_shape(shape),
        class_names=read.class_names or tuple(map(str, range(outputs))),
        class_names_from="training" if read.class_names else None,
        data="",
        mean=preprocessing.mean,
        std=preprocessing.std,
        transform=transform,
        sources=_sources(read, hints),
    )
    cautions = read.notes + (read.doubts_about_input if card.guessed else ())
    findings = Findings(
        file_format=checkpoint.contents.format,
        tensors=[(name, tuple(tensor.shape)) for name, tensor in tensors.items()],
        weights=[],
        layers=list(layers),
        caution=" ".join(cautions),
    )
    return Classifier(card, Rebuilt(layers, {}, core), read.core).eval(), findings


def _refuse_hints_for_a_search(hints: Hints) -> None:
    if hints.choices or hints.weights:
        raise UserError(
            "This model describes itself, so there is nothing to choose. Leave out the choices (--set and --weights)."
        )


def _declared(read: Preprocessing, hints: Hints) -> Preprocessing:
    channels = read.transform.channels
    statistics = {}
    for name, values in (("mean", hints.mean), ("std", hints.std)):
        if values and len(values) not in (1, channels):
            raise UserError(f"The mean and the std take one number, or one for each of {channels} channels.")
        if values:
            statistics[name] = values if len(values) == channels else values * channels
    return read.model_copy(update={"transform": declared_transform(read.transform, hints), **statistics})


def _sources(read: Description, hints: Hints) -> dict[Fact, Source]:
    """A fact of which a part is still guessed counts as guessed."""
    sources = dict(read.sources)
    if (hints.mean and hints.std) or ((hints.mean or hints.std) and sources["normalization"] == "read"):
        sources["normalization"] = "declared"
    if (hints.input_size and hints.says_how_to_fit) or (hints.about_size and sources["resize"] == "read"):
        sources["resize"] = "declared"
    return sources
