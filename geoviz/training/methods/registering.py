"""Adding a training method from outside the package."""

import inspect
import re
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from geoviz.errors import UserError
from geoviz.models.analysis.revision import revision_of
from geoviz.registry import REGISTERED, Registration, register
from geoviz.settings import Settings
from geoviz.training.config import METHOD_FIELDS, TrainConfig
from geoviz.training.methods.catalog import ADD_ONS, BASES, METHOD_OPTIONS, PART_OPTIONS, plain_name
from geoviz.training.methods.classes import METHODS, PARTS
from geoviz.training.methods.method import Base, Method

# A setting becomes a flag of `geoviz train`, a control on the Train page and a key in a sweep's variant.
_RESERVED = {
    *("out", "background", "device", "json", "as_json", "help", "model", "factory", "set", "choices", "class_names"),
    *("mean", "std", "input_size", "resize", "fit", "interpolation", "strict", "weights", "trust", "store"),
    *("preset", "base", "add_ons", "run", "name", "controls", "variant"),
}


def register_method[M: type[Method]](method: M, name: str | None = None) -> M:
    """Make a subclass of `Base` (an objective) or of `Method` (an add-on) known by name. It serves as a decorator too.

    The name is by default the class's own, in lower case. Its `Options` become flags, controls and a sweep's keys.
    """
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise UserError(f"{method!r} is no method. Give the class itself, a subclass of geoviz.Method or geoviz.Base.")
    if inspect.isabstract(method):
        raise UserError(f"{method.__name__} lacks loss(self, batch), or another abstract method. Define it.")
    if hasattr(method, "loss") and not issubclass(method, Base):
        raise UserError(f"{method.__name__} has a loss, which an add-on never uses. Make it a subclass of geoviz.Base.")
    spelled = plain_name(name or method.__name__)
    if not re.fullmatch(r"[a-z][a-z0-9]{0,39}", spelled):
        raise UserError(f"'{name or method.__name__}' can't name a method. Give a name of up to 40 letters and digits.")
    _check_options(method, spelled)
    register(Registration("method", spelled, method, revision_of(method)), taken=PARTS)
    return method


def install(registration: Registration) -> None:
    """The tables change in place, since other modules have imported them."""
    METHODS[registration.name] = PARTS[registration.name] = registration.code
    METHOD_OPTIONS[registration.name] = PART_OPTIONS[registration.name] = registration.code.Options
    # By name, so that a method is spelled and composed alike whichever plugin was loaded first.
    own = sorted({registration.name, *(name for kind, name in REGISTERED if kind == "method")})
    names = [*(name for name in METHODS if name not in own), *own]
    BASES[:] = [name for name in names if issubclass(METHODS[name], Base)]
    ADD_ONS[:] = [name for name in names if name not in BASES]
    METHOD_FIELDS.update(registration.code.Options.model_fields)


def _check_options(method: type[Method], method_name: str) -> None:
    if not (isinstance(method.Options, type) and issubclass(method.Options, Settings)):
        raise UserError(f"{method.__name__}.Options must be a subclass of geoviz.Settings.")
    others = [(owner, part.Options.model_fields) for owner, part in PARTS.items() if owner != method_name]
    for name, field in method.Options.model_fields.items():
        setting = f"The setting '{name}' of {method.__name__}"
        if name in _RESERVED or name in TrainConfig.model_fields or hasattr(TrainConfig, name):
            raise UserError(f"{setting} has a name that geoviz uses itself. Rename it.")
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise UserError(f"{setting} can't be a flag. Name it in lower-case ASCII.")
        if field.is_required() or field.default_factory:
            raise UserError(f"{setting} has no plain default. Give it one.")
        kind = _kind(field.annotation)
        if kind is None:
            raise UserError(f"{setting} must be an int, a float, a bool, a str or a Literal of strings.")
        for owner, fields in others:
            if name in fields and _kind(fields[name].annotation) != kind:
                raise UserError(f"{setting} would share its flag with that of {owner}, of another type. Rename it.")


def _kind(annotation: Any) -> Any:
    """The type that its flag parses, or None if no flag and no control can hold it."""
    if get_origin(annotation) in (Union, UnionType):
        first, *rest = get_args(annotation)
        return first if first in (int, float) and rest == [NoneType] else None
    if get_origin(annotation) is Literal:
        return annotation if all(isinstance(choice, str) for choice in get_args(annotation)) else None
    return annotation if annotation in (int, float, bool, str) else None
