"""Unpickling that runs nothing. A name in the file becomes one of a few functions of ours, or an inert stub."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import IO, Any


class Stub:
    """Keeps whatever the file gives it. Nothing is imported for it, and calling it only makes another stub."""

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> "Stub":
        stub = super().__new__(cls)
        stub.__dict__.update(args=args, entries={})
        return stub

    def __call__(self, *args: Any) -> "Stub":
        return Stub(*args)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.__dict__["entries"][key] = value

    def extend(self, items: Any) -> None:
        self.__dict__["entries"].update(enumerate(items, start=len(self.__dict__["entries"])))


_BASICS: dict[str, Callable[..., Any]] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": lambda text, encoding: str.encode(text, "latin1"),  # how protocol 2 spells bytes
    "copyreg._reconstructor": lambda cls, base, state: cls() if issubclass(cls, Stub) else Stub(),
}
_BASICS["copy_reg._reconstructor"] = _BASICS["copyreg._reconstructor"]


def load(
    file: IO[bytes],
    known: Mapping[str, Callable[..., Any]] | None = None,
    persistent: Callable[[Any], Any] | None = None,
) -> Any:
    names = {**_BASICS, **(known or {})}
    stubs: dict[str, type] = {}

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if function := names.get(full := f"{module}.{name}"):
                # A fresh wrapper, since a pickle may set attributes on whatever it is given.
                return lambda *args: function(*args)
            return stubs.get(full) or stubs.setdefault(full, type("Stub", (Stub,), {"name": full}))

        def persistent_load(self, key: Any) -> Any:
            if persistent is None:
                raise pickle.UnpicklingError("it refers to data outside itself")
            return persistent(key)

    return Unpickler(file, encoding="latin1").load()
