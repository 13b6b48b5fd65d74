"""What the user declares about a model stands above what its file says, and that above any guess."""

from collections.abc import Collection
from typing import Any

from geoviz.checkpoints.findings import NETWORK, SCALE, SIZE, VIEW, Findings, Hints
from geoviz.data.classes import WHOLE_NUMBER
from geoviz.data.dataset import Dataset
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import UserError
from geoviz.models.classifier import ModelCard
from geoviz.models.facts import Fact, Source
from geoviz.wording import listed

_REMEDIES: dict[Fact, str] = {
    "network": "its network (--arch or --model)",
    "resize": "its input size (--input-size) and how a photograph is fitted to it (--resize or --fit)",
    "normalization": "its mean (--mean) and std (--std)",
    "class_names": "its class names (--class-names)",
}


def declared_transform(base: ImageTransform, hints: Hints) -> ImageTransform:
    """What the hints leave open stays as in `base`. A crop to another size keeps its share of the image."""
    changes: dict[str, Any] = {}
    if hints.input_size:
        changes |= {"height": hints.input_size, "width": hints.input_size, "resize": None}
        if isinstance(base.resize, int):
            changes["resize"] = round(base.resize * hints.input_size / min(base.height, base.width))
    if hints.fit and hints.fit != base.fit:
        changes |= {"fit": hints.fit, "resize": None}
    if hints.resize:
        changes |= {"fit": "crop", "resize": hints.resize}
    if hints.interpolation:
        changes["interpolation"] = hints.interpolation
    return base.model_copy(update=changes)


def input_sources(hints: Hints, stated: Collection[Fact], photographs: bool) -> dict[Fact, Source]:
    """For a file with no config. `stated` are the facts that it holds; of a resize, that is only the size."""
    sources: dict[Fact, Source] = dict.fromkeys(("resize", "normalization"), "guessed")
    if "resize" in stated and not photographs:
        sources["resize"] = "read"
    size_is_known = hints.input_size or ("resize" in stated and hints.says_how_to_fit)
    if SIZE in hints.choices or (size_is_known and (hints.says_how_to_fit or not photographs)):
        sources["resize"] = "declared"
    if "normalization" in stated:
        sources["normalization"] = "read"
    given = [values for values in (hints.mean, hints.std) if values]
    if SCALE in hints.choices or len(given) == 2 or (given and "normalization" in stated):
        sources["normalization"] = "declared"
    return sources


def with_source_of_class_names(card: ModelCard, data: Dataset | None) -> ModelCard:
    """Outputs without names are paired with named classes by a convention. Numbered classes need no names."""
    sources = dict(card.sources)
    if card.class_names_from == "user":
        sources["class_names"] = "declared"
    elif card.class_names_from is None:
        sources.pop("class_names", None)
        if data and data.labelled and not all(WHOLE_NUMBER.fullmatch(name) for name in data.class_names):
            sources["class_names"] = "guessed"
    return card.model_copy(update={"sources": sources})


def refuse_a_mean_in_bytes(hints: Hints, data: Dataset | None) -> None:
    """It would make every image look alike, and so the model look perfectly robust."""
    is_for_images = data is None or data.spec.kind == "image"
    if hints.mean and max(hints.mean) > 1 and is_for_images and not hints.trust:
        raise UserError(
            f"Pixels run from 0 to 1 here, so their mean (--mean) can't be {max(hints.mean):g}. "
            "If yours run to 255, divide the mean and the std (--std) by 255."
        )


def refuse_guesses(card: ModelCard, findings: Findings | None) -> None:
    if not card.guessed:
        return
    remedies = dict(_REMEDIES)
    if findings and (choices := _choices_beyond_the_architecture(findings)):
        remedies["network"] += f" with its {choices} (--set CHOICE=OPTION)"
    wanted = "; ".join(remedies[fact] for fact in card.guessed)
    raise UserError(f"Nothing may be guessed (--strict), but the file doesn't say everything. Declare {wanted}.")


def _choices_beyond_the_architecture(findings: Findings) -> str:
    """Such as the activation in a new head, which no architecture's name settles."""
    others = (NETWORK, SCALE, SIZE, VIEW)
    choices = [name for name, options in findings.options.items() if name not in others and options[1:]]
    return listed(choices, most=len(choices))
