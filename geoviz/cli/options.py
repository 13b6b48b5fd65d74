"""Flags, made from the same fields that validate them."""

from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from geoviz.settings import flag, number, numbers

Decorator = Callable[[Any], Any]
_METAVARS: dict[Any, str] = {float: "NUMBER"}


def options_for(fields: Mapping[str, FieldInfo], **helps: str) -> Decorator:
    """A flag for each field. One that isn't given arrives as None, and `given` drops it."""

    def decorate(command: Any) -> Any:
        for name, field in reversed(list(fields.items())):
            command = _option(name, field, helps.get(name))(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _option(name: str, field: FieldInfo, text: str | None) -> Decorator:
    kind = get_args(field.annotation)[0] if get_origin(field.annotation) in (Union, UnionType) else field.annotation
    if not text:
        text = field.description or ""
        if not field.is_required() and field.default is not None:
            text += f"  [default: {_default_text(field.default)}]"
    if kind is bool:
        return click.option(f"{flag(name)}/{flag('no_' + name)}", default=None, help=text)
    if get_origin(kind) is Literal:
        return click.option(flag(name), type=click.Choice(get_args(kind), case_sensitive=False), help=text)
    if get_origin(kind) is tuple:
        return click.option(flag(name), type=numbers, metavar="X,Y,...", help=text)
    return click.option(flag(name), type=number if kind is float else kind, metavar=_METAVARS.get(kind), help=text)


def _default_text(default: object) -> str:
    if isinstance(default, bool):
        return "on" if default else "off"
    return str(default)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")
device = click.option("--device", default="auto", help="auto (CUDA, then MPS, then the CPU), cpu, cuda[:N] or mps.")
data = click.option("--data", help="A data set's name, or an .npz, CSV, folder or zip; by default the model's own.")


def model(command: Any) -> Any:
    text = "The model's outputs in order, by the data's names: a list such as cat,dog or a file with a name a line."
    command = click.option("--class-names", metavar="NAMES", help=text)(command)
    return click.argument("model")(command)


def limit(default: int) -> Decorator:
    text = "Take this many evenly spaced test examples."
    return click.option("--limit", type=click.IntRange(min=1), default=default, show_default=True, help=text)
