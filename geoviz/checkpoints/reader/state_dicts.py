"""Finding the state dicts in whatever was saved."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from geoviz.checkpoints.contents import MEAN_NAME, STD_NAME
from geoviz.checkpoints.reader.tensors import Storage, TensorRef
from geoviz.inert_pickle import Stub

_MAX_DEPTH = 32
_NOT_WEIGHTS = re.compile(r"optim|^opt$|sched|scaler|callbacks|loops|rng", re.IGNORECASE)


@dataclass
class Found:
    name: str
    tensors: dict[str, TensorRef] = field(default_factory=dict)
    modules: dict[str, dict[str, Any]] = field(default_factory=dict)


def state_dicts(value: Any, name: str = "", depth: int = 0, seen: set[int] | None = None) -> Iterator[Found]:
    seen = set() if seen is None else seen
    if depth > _MAX_DEPTH or id(value) in seen:
        return
    seen.add(id(value))
    found = Found(name)
    if _is_module(value):
        _gather_module(value, "", found, set())
    else:
        entries = _entries(value)
        found.tensors = {
            key: each for key, each in entries.items() if isinstance(key, str) and isinstance(each, TensorRef)
        }
        metadata = getattr(value, "_metadata", None)  # torch's own list of all modules, those without weights too
        found.modules = {path: {} for path in metadata if isinstance(path, str)} if isinstance(metadata, dict) else {}
        for key, inner in entries.items():
            if isinstance(inner, dict | list | tuple | Stub) and not _NOT_WEIGHTS.search(str(key)):
                yield from state_dicts(inner, f"{name}.{key}".lstrip("."), depth + 1, seen)
    if any(len(tensor.shape) > 1 for tensor in found.tensors.values()):
        yield found


def _entries(value: Any) -> dict[Any, Any]:
    if isinstance(value, Stub):
        return vars(value)["entries"] | (value.state if isinstance(value.state, dict) else {})
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else {}


def _is_module(value: Any) -> bool:
    return isinstance(value, Stub) and isinstance(value.state, dict) and "_modules" in value.state


def _gather_module(module: Stub, path: str, found: Found, ancestors: set[int]) -> None:
    if id(module) in ancestors or len(ancestors) > _MAX_DEPTH:
        return
    state = module.state
    prefix = f"{path}." if path else ""
    plain = {key: value for key, value in state.items() if isinstance(key, str) and key[:1] != "_" and _is_plain(value)}
    found.modules[path] = plain | {"class": str(module.name).rpartition(".")[2]}
    own = _entries(state.get("_parameters")) | _entries(state.get("_buffers"))
    # A normaliser often keeps its statistics as plain attributes. So does a layer of noise, but as numbers.
    is_normaliser = "norm" in found.modules[path]["class"].lower()
    for key, value in state.items():
        if MEAN_NAME.fullmatch(str(key)) or STD_NAME.fullmatch(str(key)):
            own[key] = _numbers_as_tensor(value) if is_normaliser else value
    found.tensors |= {f"{prefix}{key}": tensor for key, tensor in own.items() if isinstance(tensor, TensorRef)}
    for key, child in _entries(state["_modules"]).items():
        if _is_module(child):
            _gather_module(child, f"{prefix}{key}", found, ancestors | {id(module)})


def _numbers_as_tensor(value: Any) -> Any:
    numbers = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(number, int | float) for number in numbers):
        return value
    return TensorRef(Storage("float64", struct.pack(f"<{len(numbers)}d", *numbers)), 0, (len(numbers),), (1,))


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, tuple) and len(value) <= 4 else (value,)
    return all(
        len(item) < 20 if isinstance(item, str) else isinstance(item, int | float) and abs(item) < 1e6 for item in items
    )
