"""ImageNet's 1,000 classes, as folders and models name them."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

CLASSES = 1000
_WNID = re.compile(r"(?<![a-z])n\d{8}(?!\d)", re.IGNORECASE)


@cache
def _classes() -> list[tuple[str, str]]:
    """Each one's WordNet id, and its names between commas."""
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    return [(wnid, info.label_name_to_description(wnid)) for wnid in info.label_names()]


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name.casefold().replace("'", "")).strip()


@cache
def _classes_by_name() -> dict[str, set[int]]:
    """A class's first name, such as "lynx", outranks another's later one."""
    first_names = defaultdict(set)
    later_names = defaultdict(set)
    for index, (wnid, description) in enumerate(_classes()):
        first, *later = description.split(",")
        for name in (wnid, first, description):
            first_names[_plain(name)].add(index)
        for name in later:
            later_names[_plain(name)].add(index)
    return {**later_names, **first_names}


def classes_named(name: str) -> set[int]:
    """By a WordNet id in it, or by any of a class's names. "crane" is two classes; "Cardigan" is only the dog."""
    wnid = _WNID.search(name)
    found = _classes_by_name().get(_plain(wnid[0] if wnid else name), set())
    spelt_alike = {index for index in found if _classes()[index][1].partition(",")[0] == name}
    return spelt_alike or found


def unclear_names(names: Sequence[str]) -> list[str]:
    return [name for name in names if len(classes_named(name)) != 1]


def distinct_names() -> tuple[str, ...]:
    """Each class's first name, with its id where two classes share one."""
    names = {wnid: description.split(",")[0] for wnid, description in _classes()}
    uses = Counter(names.values())
    return tuple(name if uses[name] == 1 else f"{name} {wnid}" for wnid, name in names.items())


def may_have_imagenet_outputs(outputs: int, output_names: Sequence[str] | None) -> bool:
    """Some models put a background class first."""
    if output_names is None:
        return outputs == CLASSES
    if outputs not in (CLASSES, CLASSES + 1):
        return False
    in_place = sum(index in classes_named(name) for index, name in enumerate(output_names[-CLASSES:]))
    return in_place > 0.9 * CLASSES


def imagenet_outputs(names: Sequence[str], outputs: int, output_names: Sequence[str] | None) -> tuple[int, ...] | None:
    """The output for each of these classes, if all are ImageNet's and the model may be too."""
    if not may_have_imagenet_outputs(outputs, output_names) or unclear_names(names):
        return None
    order = tuple(outputs - CLASSES + min(classes_named(name)) for name in names)
    return order if len(set(order)) == len(order) else None
