"""The error that users are meant to read."""

import difflib
import re
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy.

    In it and in any note, a flag stands in parentheses after the words for it: "Choose other data (--data)."
    A page drops them, or keeps only what follows ", or": "Name them (--class-names, or Class names on Inspect)."
    """


class UnregisteredError(UserError):
    """An unknown method or architecture. A stored file that names one is whole, and only its plugin is missing."""


_SHELL_TEXT = r"""(?:'[^']*'|"[^"]*"|[^()'"])"""
_FLAGS = re.compile(rf" \(--[a-z]{_SHELL_TEXT}*?(?:, or (?P<control>[^()]*))?\)")

OUT_OF_MEMORY = "The device ran out of memory. Close other programs and try again, or use a smaller batch size."


def is_out_of_memory(error: Exception) -> bool:
    """Each device's allocator has its own error."""
    return isinstance(error, MemoryError) or any(s in str(error).lower() for s in ("out of memory", "can't allocate"))


def without_flags(message: str) -> str:
    """For a page, which has controls instead."""
    return _FLAGS.sub(lambda found: f" ({found['control']})" if found["control"] else "", message)


def file_problem(error: OSError) -> str:
    return f"{error.filename or 'A file'} can't be used: {error.strerror or error}."


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = list(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(names[:20])}."
    return UserError(f"Unknown {kind} '{name}'. {hint}")
