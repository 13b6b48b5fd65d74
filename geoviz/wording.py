"""Counts and lists, for notes and messages."""

import re
from collections.abc import Sequence

_THE_MODEL = re.compile(r"\b[Tt]h(e|is) model\b")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def naming(models: Sequence[str], message: str) -> str:
    """A message that may speak of "the model", for a reader who has several."""
    if len(models) > 1:
        each = _THE_MODEL.sub(lambda found: "Each model" if found[0][0] == "T" else "each model", message, count=1)
        return f"{', '.join(models)}: {each}"
    named, count = _THE_MODEL.subn(lambda _: models[0], message, count=1)
    return named if count or message.startswith(models[0]) else f"{models[0]}: {message}"


def listed(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and how many follow."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown


def as_sentence(title: str) -> str:
    return title if title.endswith((".", "?", "!")) else f"{title}."
