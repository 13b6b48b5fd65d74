"""The class names that a user declares, as a list or as a file."""

import os
from pathlib import Path

from geoviz.data.classes import parse_class_names
from geoviz.errors import UserError

_LARGEST_NAMES_FILE = 10 * 2**20


def read_class_names(list_or_file: str) -> tuple[str, ...]:
    """Never for text from a page, which mustn't name a file on the server."""
    path = os.path.expanduser(list_or_file)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a list that is too long to be a path)
        names = parse_class_names(list_or_file)
        if len(names) < 2:
            raise UserError(f"'{list_or_file}' (--class-names) is neither a file nor names between commas. Check it.")
        return names
    with Path(path).open("rb") as file:
        content = file.read(_LARGEST_NAMES_FILE)
    try:
        return parse_class_names(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{path} (--class-names) is not UTF-8 text. Save it as UTF-8, with a name a line.") from None
