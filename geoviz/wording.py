"""Counts and lists, for notes and messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and how many follow."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    if len(names) > most:
        return f"{shown} and {len(names) - most:,} more"
    return shown
