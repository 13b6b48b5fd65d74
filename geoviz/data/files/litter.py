"""The files that operating systems and archivers add, and others that are no data."""

import re

LITTER = re.compile(r"\.[^/]+|__MACOSX|thumbs\.db|desktop\.ini|icon\r", re.IGNORECASE)
_PAPERWORK = re.compile(r"(readme|licen[cs]e)(\.(txt|md))?", re.IGNORECASE)


def is_litter(file_name: str) -> bool:
    return bool(LITTER.fullmatch(file_name) or _PAPERWORK.fullmatch(file_name))
