"""The one rule for which output of a model each class of a data set is."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from geoviz.data.imagenet import imagenet_outputs
from geoviz.errors import UserError
from geoviz.wording import listed

# What ordered a data set's classes: the file's own list, or our sorting of its labels or of its folders' names.
OrderedBy = Literal["list", "labels", "folders"]
UNNAMED, AND_SO_ON = "_", "..."  # in a user's list: one output, and all the rest, that have no name
WHOLE_NUMBER = re.compile(r"-?\d{1,18}")
IMAGENET_ORDER = "in ImageNet's order"
_MOST_LISTED = 20


class ClassOrder(NamedTuple):
    outputs: tuple[int, ...]  # for each of the data's classes
    assumption: str = ""  # how they were ordered, if only a convention says so


def possible_orders(
    names: Sequence[str], ordered_by: OrderedBy, outputs: int, output_names: Sequence[str] | None
) -> list[ClassOrder]:
    """Usually one. None if the rule doesn't pair them, and two where numbered folders may be sorted either way."""
    numbers = [int(name) for name in names] if all(map(_is_number, names)) else None
    if output_names is not None:
        found = outputs_by_name(names, output_names)
        if None not in found:
            return [ClassOrder(tuple(output or 0 for output in found))]
        numbers_are_outputs = ordered_by != "list" and not any(map(_is_number, output_names))
        if numbers and numbers_are_outputs and _fit(numbers, outputs):
            return [ClassOrder(tuple(numbers))]
        in_imagenet = imagenet_outputs(names, outputs, output_names)
        return [ClassOrder(in_imagenet)] if in_imagenet else []
    in_order = tuple(range(len(names)))
    if ordered_by == "list" and len(names) == outputs:
        return [ClassOrder(in_order)]
    if numbers:
        return _numbered_orders(numbers, ordered_by, outputs)
    if in_imagenet := imagenet_outputs(names, outputs, None):
        return [ClassOrder(in_imagenet, IMAGENET_ORDER)]
    if len(names) == outputs:
        return [ClassOrder(in_order, "in torchvision's alphabetical order")]
    return []


def outputs_by_name(names: Sequence[str], output_names: Sequence[str]) -> list[int | None]:
    """A name that isn't there as written may differ in letter case or punctuation, if that leaves one candidate."""
    exact = {name: output for output, name in enumerate(output_names)}
    similar = defaultdict(list)
    for output, name in enumerate(output_names):
        similar[_loosely(name)].append(output)
    found: list[int | None] = []
    for name in names:
        candidates = [exact[name]] if name in exact else similar[_loosely(name)]
        found.append(candidates[0] if len(candidates) == 1 else None)
    return found


def _numbered_orders(numbers: list[int], ordered_by: OrderedBy, outputs: int) -> list[ClassOrder]:
    keep_values = _fit(numbers, outputs)
    if not keep_values and len(numbers) != outputs:
        return []
    all_numbers = range(outputs) if keep_values else numbers

    def positions(order: list[int]) -> tuple[int, ...]:
        return tuple(map(order.index, numbers))

    as_numbers = positions(sorted(all_numbers))
    as_text = positions(sorted(all_numbers, key=str))
    if ordered_by == "folders" and as_text != as_numbers:
        return [
            ClassOrder(as_numbers, "sorted as numbers"),
            ClassOrder(as_text, "sorted as text, as torchvision does"),
        ]
    return [ClassOrder(as_numbers, "" if keep_values else "sorted as numbers")]


def _is_number(name: str) -> bool:
    return WHOLE_NUMBER.fullmatch(name) is not None


def _fit(numbers: list[int], outputs: int) -> bool:
    return all(0 <= number < outputs for number in numbers)


def _loosely(name: str) -> str:
    return str(int(name)) if _is_number(name) else re.sub(r"[\s_-]+", " ", name.casefold()).strip()


def list_classes(names: Sequence[str]) -> str:
    return listed(names, _MOST_LISTED)


def parse_class_names(text: str) -> tuple[str, ...]:
    """Names on a line each, or on one line between commas; or JSON: a list, or a mapping to or from the outputs."""
    text = text.strip()
    if text.startswith(("[", "{")):
        return _names_in_json(text)
    lines = [line for line in text.splitlines() if line.strip()]
    return tuple(name.strip() for name in (lines if len(lines) > 1 else re.split("[,;]", text.rstrip(",;"))))


def _names_in_json(text: str) -> tuple[str, ...]:
    try:
        content = json.loads(text)
        if isinstance(content, list):
            return tuple(map(str, content))
        content = content.get("id2label", content)
        if all(isinstance(value, int) for value in content.values()):
            by_output = {output: name for name, output in content.items()}
        else:
            by_output = {int(output): str(name) for output, name in content.items()}
        return tuple(by_output[output] for output in range(len(content)))
    except (ValueError, KeyError, AttributeError, RecursionError):
        raise UserError(
            'The class names are not JSON such as ["cat", "dog"] or {"0": "cat", "1": "dog"}. Repair it, '
            "or give plain names between commas."
        ) from None


def class_names_text(names: Sequence[str]) -> str:
    """What `parse_class_names` reads as these names."""
    text = ",".join(names)
    is_plain = not text.startswith(("[", "{")) and parse_class_names(text) == tuple(names)
    return text if is_plain else json.dumps(list(names), ensure_ascii=False)


def names_for_outputs(given: Sequence[str], outputs: int) -> tuple[str, ...]:
    """A user's list, checked and filled out to one name for each output."""
    names = list(given)
    if names[-1] == AND_SO_ON:
        names = names[:-1] + [UNNAMED] * (outputs - len(names) + 1)
    if len(names) != outputs:
        raise UserError(
            f"The model has {outputs:,} outputs, but there are {len(names):,} class names. Name every output, in "
            f"order. Write {UNNAMED} for one that you don't use, and end with {AND_SO_ON} to leave out the rest."
        )
    names = [unnamed_output(output) if name == UNNAMED else name for output, name in enumerate(names)]
    if "" in names:
        raise UserError(f"Class name number {names.index('') + 1} is empty. Name it, or write {UNNAMED}.")
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise UserError(f"The class name '{repeated}' is there twice. Give each output a name of its own.")
    return tuple(names)


def unnamed_output(output: int) -> str:
    return f"output {output}"
