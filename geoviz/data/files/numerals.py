"""Numbers as people write them: with a decimal point or a decimal comma, and perhaps with thousands marks."""

import math
import re

_SPACERS = " '’\u00a0\u202f"  # thousands marks that are never decimal marks


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    plain = rf"(\d+([{decimal}]\d+|\.(?!\d))?|[{decimal}]\d+)(e[-+]?\d+)?"  # NumPy prints 1.0 as "1."
    grouped = rf"[1-9]\d{{0,2}}([{thousands}{_SPACERS}]\d{{3}})+([{decimal}]\d+)?"
    return re.compile(rf"[-+−]?({plain}|{grouped})", re.IGNORECASE)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}


def value_of(text: str, decimal: str) -> float:
    """NaN if the text is no number with this decimal mark."""
    return float(text.translate(_TO_PYTHON[decimal])) if _PATTERNS[decimal].fullmatch(text) else math.nan


def is_number(text: str) -> bool:
    return any(not math.isnan(value_of(text, decimal)) for decimal in ".,")


def is_whole(text: str) -> bool:
    """Such as 3, 3.0 or 3,00, or 3.000e+00 as numpy.savetxt writes it."""
    if not re.fullmatch(r"-?\d+([.,]0*)?|-?\d([.,]\d+)?e\+\d+", text, re.IGNORECASE):
        return False
    return float(text.replace(",", ".")).is_integer()
