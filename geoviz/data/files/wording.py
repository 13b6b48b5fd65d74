"""Counts and lists, for notes and messages about a data set."""

from collections.abc import Sequence

_NAMES_SHOWN = 5


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[object]) -> str:
    """The first few names, and how many follow."""
    shown = ", ".join(f"'{name}'" for name in names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        return f"{shown} and {len(names) - _NAMES_SHOWN:,} more"
    return shown
