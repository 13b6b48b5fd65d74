"""The libraries' classifiers, by the names and shapes of their tensors. A look-up imports none of the libraries.

`scripts/build_architecture_index.py` makes the index. A set of tensors is known by the sum of their hashes, so a head
can be taken off by subtraction.
"""

import gzip
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from geoviz.models.library_networks import CoreSpec
from geoviz.models.library_preprocessing import Preprocessing
from geoviz.paths import ASSETS
from geoviz.settings import Record

INDEX_FILE = ASSETS / "architectures.jsonl.gz"
POSITION_TABLE = re.compile(r"pos_embed|position_embed")  # Its shape follows the input's size.
# Counters and tables, which some versions of a library save and others don't.
_OPTIONAL = re.compile(
    r"num_batches_tracked|relative_position_index|relative_coords_table|attn_mask|attention_bias_idxs|position_ids"
    r"|mask_token"
)

Shapes = Mapping[str, tuple[int, ...]]


class Architecture(Record):
    """A network's body, which is all that stays when it is given a new head."""

    name: str  # as --arch takes it
    core: CoreSpec
    root: str = ""  # what the body's names start with, if it is often saved without that
    head: tuple[str, ...] = ()  # the modules that a new head replaces
    spare: tuple[str, ...] = ()  # modules that a file may hold, though the classifier doesn't run them
    output: str = ""  # the weight with a row for each class
    width: int  # of the features that a new head takes
    tensors: int  # in the body
    by_name: int
    by_position: int
    preprocessings: tuple[Preprocessing, ...]  # of the library's own weights, the most usual first


class Match(NamedTuple):
    architecture: Architecture
    body: list[str]  # the file's keys
    prefix: str | None  # of the wrapper; None if the names are not the library's, and only the order fits


def essential(shapes: Shapes) -> dict[str, tuple[int, ...]]:
    return {key: shape for key, shape in shapes.items() if not _OPTIONAL.search(key)}


def is_within(key: str, modules: Iterable[str]) -> bool:
    return any(key.startswith(f"{module}.") for module in modules)


def _hash(label: str | int, shape: tuple[int, ...]) -> int:
    if len(shape) == 4 and shape[1] == 1:  # A first layer for grey images stands for one for colour.
        shape = (shape[0], 3, *shape[2:])
    if isinstance(label, str) and POSITION_TABLE.search(label):
        shape = ()
    return int.from_bytes(hashlib.blake2b(f"{label}{shape}".encode(), digest_size=5).digest())


def hash_by_name(shapes: Shapes) -> int:
    return sum(_hash(key, shape) for key, shape in shapes.items())


def hash_by_position(shapes: Shapes) -> int:
    return sum(_hash(position, shape) for position, shape in enumerate(shapes.values()))


@cache
def indexed() -> list[Architecture]:
    """The more usual first."""
    return [Architecture.model_validate_json(line) for line in gzip.decompress(INDEX_FILE.read_bytes()).splitlines()]


def matches(shapes: Shapes, ordered: bool, among: Sequence[Architecture]) -> list[Match]:
    """The architectures that explain most of these tensors. `ordered` says that they are in the layers' order."""
    shapes = essential(shapes)
    found = list(_matches_by_name(shapes, among))
    if ordered and not found:
        found = list(_matches_by_position(shapes, among))
    most = max((len(match.body) for match in found), default=0)
    return [match for match in found if len(match.body) == most]


def _matches_by_name(shapes: Shapes, among: Sequence[Architecture]) -> Iterator[Match]:
    for prefix in _wrapper_prefixes(shapes):
        hashes = {
            key: _hash(key.removeprefix(prefix), shape) for key, shape in shapes.items() if key.startswith(prefix)
        }
        bodies: dict[tuple[str, ...], tuple[list[str], int]] = {}
        for architecture in among:
            left_out = architecture.spare if architecture.root else architecture.head + architecture.spare
            if left_out not in bodies:
                keys = [key for key in hashes if not is_within(key.removeprefix(prefix), left_out)]
                bodies[left_out] = (keys, sum(hashes[key] for key in keys))
            body, total = bodies[left_out]
            if (total, len(body)) == (architecture.by_name, architecture.tensors):
                yield Match(architecture, body, prefix)


def _wrapper_prefixes(keys: Iterable[str]) -> list[str]:
    """The modules that hold at least half of the tensors, each with its dot."""
    counts = Counter[str]()
    for key in keys:
        counts[""] += 1
        counts.update(key[: dot.end()] for dot in list(re.finditer(r"\.", key))[:8])
    return [prefix for prefix, count in counts.items() if 2 * count >= counts[""]]


def _matches_by_position(shapes: Shapes, among: Sequence[Architecture]) -> Iterator[Match]:
    """As after nn.Sequential(*model.children()), which renames every layer."""
    by_hash = defaultdict(list)
    for architecture in among:
        by_hash[architecture.by_position, architecture.tensors].append(architecture)
    keys = list(shapes)
    total = 0
    for position, key in enumerate(keys):
        total += _hash(position, shapes[key])
        for architecture in by_hash.get((total, position + 1), ()):
            yield Match(architecture, keys[: position + 1], None)
