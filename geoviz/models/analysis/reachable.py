"""The Python objects that a model's forward pass can reach: its attributes, closures and the globals that it names."""

import functools
import inspect
import logging
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ContextDecorator
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor

SCALARS = (bool, int, float, str, bytes, np.generic, type(None))
# Packages whose classes and globals hold no model's state.
_NOT_FOLLOWED = {"torch", "geoviz", *sys.stdlib_module_names}
_MOST_ITEMS = 1000  # of one container, which may be a data set


def reachable(model: object) -> list[Any]:
    """Nearest first, in the same order in every process. Scalars are left to the objects that hold them."""
    found = {}
    waiting = deque([model])
    while waiting:
        each = waiting.popleft()
        if id(each) not in found and not isinstance(each, SCALARS):
            found[id(each)] = each
            waiting.extend(members(each))
    return list(found.values())


def members(value: Any) -> Iterable[Any]:
    if isinstance(value, Tensor | np.ndarray | ModuleType | logging.Logger):
        return ()
    if isinstance(value, ContextDecorator) and hasattr(value, "gen"):
        # Made by `contextmanager`. As a decorator it starts a new generator for each call, and never advances this one.
        return [each for name, each in vars(value).items() if name != "gen"]
    if isinstance(value, dict):
        return list(islice(value.values(), _MOST_ITEMS))
    if isinstance(value, list | tuple | deque):
        return list(islice(value, _MOST_ITEMS))
    if isinstance(value, FunctionType):
        return list(_function_members(value))
    if isinstance(value, MethodType):
        return value.__self__, value.__func__
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, staticmethod | classmethod):
        return (value.__func__,)
    if isinstance(value, property):
        return (value.fget,)
    if isinstance(value, type):
        if str(value.__module__).partition(".")[0] in _NOT_FOLLOWED:
            return ()
        return [*(each for name, each in vars(value).items() if name != "__init__"), *value.__bases__]
    if inspect.isroutine(value):  # A compiled method, such as `generator.random`.
        return (getattr(value, "__self__", None),)
    return *getattr(value, "__dict__", {}).values(), type(value)


def is_users_own(function: FunctionType) -> bool:
    """Installed libraries are left out, since their globals lead to everything else."""
    package = (function.__module__ or "").partition(".")[0]
    installed = any(folder in function.__code__.co_filename for folder in ("site-packages", "dist-packages"))
    return not (installed or package in _NOT_FOLLOWED)


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that this code mentions, nested functions included."""
    nested = (name for each in code.co_consts if isinstance(each, CodeType) for name in names_in(each))
    return [*code.co_names, *nested]


def _function_members(function: FunctionType) -> Iterator[Any]:
    yield from vars(function).values()
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable has no value yet.
            continue
    if not is_users_own(function):
        return
    names = names_in(function.__code__)
    for name in names:
        value = function.__globals__.get(name)
        yield value
        if isinstance(value, ModuleType):
            yield from (vars(value).get(attribute) for attribute in names)
