"""A config comes from a stranger, so it may describe a network's shape and nothing else.

Every config passes here before timm or transformers sees it, whether it is in a config.json or in a file of ours.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from geoviz.errors import UserError

_DEEPEST = 8
_PATH_OR_REPOSITORY = re.compile(r"[/\\:@]|^\s*[.~]")
_WORD = re.compile(r"[\w+-]{0,80}", re.ASCII)
# Real configs use these to say what the classes are and where the model came from. No library is given them.
_FREE_TEXT = {"_name_or_path", "name_or_path", "id2label", "label2id", "label_names", "label_descriptions", "labels"}
_NAMES_CODE = {"auto_map", "custom_pipelines", "trust_remote_code", "use_kernels", "kernel_config", "allow_all_kernels"}


def check_names_nothing(config: Mapping[str, Any]) -> None:
    """Refuses a config that asks for code, or that names a path or a repository."""
    for key, value in _entries(config, skipped=_FREE_TEXT):
        if key in _NAMES_CODE and value:
            raise UserError(
                f"The config asks for code from elsewhere ('{key}'), which geoviz never runs. "
                "If the model needs that code, export it to ONNX. Otherwise remove the entry."
            )
        if isinstance(value, str) and _PATH_OR_REPOSITORY.search(value):
            raise UserError(
                f"The config's '{key[:60]}' names a path or a repository, which geoviz never follows. Remove the entry."
            )


def check_plain_arguments(arguments: Mapping[str, Any]) -> None:
    """What a library is given holds only numbers and single words, such as "gelu"."""
    check_names_nothing(arguments)
    for key, value in _entries(arguments):
        if isinstance(value, str) and not _WORD.fullmatch(value):
            raise UserError(f"The config's '{key[:60]}' is neither a number nor a single word. Correct it.")


def _entries(value: Any, skipped: set[str] | None = None, key: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every value at any depth, with the key that it stands under."""
    if depth > _DEEPEST:
        raise UserError("The config is nested far deeper than a network's. Save the model again.")
    yield key, value
    if isinstance(value, Mapping):
        for inner_key, inner in value.items():
            if inner_key not in (skipped or ()):
                yield from _entries(inner, skipped, str(inner_key), depth + 1)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _entries(inner, skipped, key, depth + 1)
