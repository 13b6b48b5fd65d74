"""A key that changes when somebody edits the code behind a class or a function."""

import linecache
import marshal
from collections.abc import Iterable
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from geoviz.models.analysis.reachable import is_users_own, members
from geoviz.store.files import content_key

_LEADS_TO_CODE = (FunctionType, MethodType, type, partial, staticmethod, classmethod, property, dict, list, tuple)
_NOT_THE_USERS = ("torch", "geoviz", "pydantic", "builtins", "abc", "typing")


def revision_of(code: Any) -> str:
    """From the files, or notebook cells, that define it and whatever it names in the user's own modules."""
    package = _package(code)
    sources = set()
    seen: dict[int, Any] = {}
    waiting = [code]
    while waiting:
        each = waiting.pop()
        if id(each) in seen or not (each is code or isinstance(each, _LEADS_TO_CODE)):
            continue
        seen[id(each)] = each
        if isinstance(each, FunctionType) and (is_users_own(each) or _package(each) == package):
            sources.add(_source(each))
        waiting.extend(_parts(each))
    return content_key(sorted(sources), _settings_in(seen.values()))[:10]


def _package(code: Any) -> str:
    return str(getattr(code, "__module__", "")).partition(".")[0]


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, type):
        return () if _package(value) in _NOT_THE_USERS else (*vars(value).values(), *value.__bases__)
    return members(value)


def _source(function: FunctionType) -> str:
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return "".join(linecache.getlines(file)) or marshal.dumps(function.__code__, 2).hex()


def _settings_in(reached: Iterable[Any]) -> list[str]:
    """The numbers and words that a `partial` fixes, which stand in no function's source."""
    fixed = (each for value in reached if isinstance(value, partial) for each in (*value.args, *value.keywords.items()))
    return sorted(repr(each) for each in fixed if " at 0x" not in repr(each))
