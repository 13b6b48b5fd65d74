"""The facts about a model that decide its figures, each with its source."""

from collections import Counter
from collections.abc import Sequence

from geoviz.models.classifier import ModelCard
from geoviz.models.facts import Fact
from geoviz.views.table import Cell, Table

FACT_NAMES: dict[Fact, str] = {
    "network": "Network",
    "resize": "Resize and crop",
    "normalization": "Mean and std",
    "class_names": "Class names",
}
_SOURCE_NAMES = {"declared": "declared by you", "read": "read from the file", "guessed": "guessed"}
_NAMES_SHOWN = 3
_LONGEST_NAME = 28


def _values(card: ModelCard) -> dict[Fact, str]:
    return {
        "network": card.arch,
        "resize": resize_text(card),
        "normalization": f"mean {_numbers(card.mean)}; std {_numbers(card.std)}",
        "class_names": _classes_text(card),
    }


def facts_table(card: ModelCard) -> Table:
    rows: list[list[Cell]] = []
    for fact, value in _values(card).items():
        source = card.sources.get(fact)
        rows.append([FACT_NAMES[fact], value, _SOURCE_NAMES[source] if source else None])
    table = Table(["Fact", "Value", "Source"], rows)
    return table if card.sources else table.without("Source")


def facts_line(card: ModelCard) -> str:
    """The facts that have a source. A model that was trained here has none."""
    values = _values(card)
    return " ".join(f"{FACT_NAMES[fact]} ({source}): {values[fact]}." for fact, source in card.sources.items())


def guessed_text(card: ModelCard) -> str:
    """A sentence, if anything was guessed."""
    names = [FACT_NAMES[fact].lower() for fact in card.guessed]
    return f"Guessed, so check: {'; '.join(names)}." if names else ""


def resize_text(card: ModelCard) -> str:
    transform = card.transform
    if transform is None:
        return f"takes {' × '.join(map(str, card.spec.shape))} inputs as they are"
    size = f"{transform.width} × {transform.height}"
    if transform.fit == "crop":
        shorter_side = transform.resize or max(transform.height, transform.width)
        steps = f"shorter side to {shorter_side}, then the central {size}"
    elif transform.fit == "stretch":
        steps = f"stretched to {size}"
    else:
        steps = f"scaled and padded to {size}"
    colour = ", grey" if transform.channels == 1 else ""
    return f"{steps} ({transform.interpolation}{colour})"


def short_name(name: str) -> str:
    """A class's name for a caption or an axis. ImageNet's are lists of synonyms, up to 121 characters long."""
    first = name.partition(", ")[0] or name
    if len(first) <= _LONGEST_NAME:
        return first
    half = _LONGEST_NAME // 2
    return f"{first[:half]}…{first[1 - half :]}"  # Names that start alike often differ at their end.


def answer_names(class_names: Sequence[str]) -> list[str]:
    """Short names, in full where two would be the same. The last, at -1, is for an output that is no number."""
    short = [short_name(name) for name in class_names]
    uses = Counter(short)
    return [*(name if uses[name] == 1 else full for name, full in zip(short, class_names, strict=True)), "NaN"]


def _numbers(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:.4g}" for value in values)


def _classes_text(card: ModelCard) -> str:
    count = len(card.class_names)
    shown = answer_names(card.class_names)[: min(count, _NAMES_SHOWN)]
    if count > _NAMES_SHOWN:
        shown.append("…")
    return f"{count:,} classes ({'; '.join(shown)})"
