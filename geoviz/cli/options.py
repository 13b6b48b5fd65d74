"""Flags, made from the same fields that validate them."""

import functools
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from geoviz.checkpoints.findings import Hints
from geoviz.device_names import check_device_name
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


def _spelled_device(ctx: click.Context, option: click.Parameter, name: str) -> str:
    check_device_name(name)
    return name


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of a table.")
device = click.option(
    "--device",
    default="auto",
    callback=_spelled_device,
    help="auto (CUDA, then MPS, then the CPU), cpu, cuda[:N] or mps.",
)
data = click.option("--data", help="A data set's name, or an .npz, CSV, folder or zip; by default the model's own.")


_HINT_FIELDS = {name: field for name, field in Hints.model_fields.items() if name not in ("class_names", "choices")}
_CLASS_NAMES_HELP = "Its outputs in order, by the data's names: a list such as cat,dog or a file with a name a line."


class Declared(NamedTuple):
    """What the user says about a model, so that it needn't be guessed."""

    hints: Hints
    class_names: str | None  # a list, or a file
    factory: str | None  # the user's own code

    def flags(self) -> list[str]:
        words = self.hints.flags()
        if self.class_names:
            words += ["--class-names", self.class_names]
        if self.factory:
            words += ["--model", self.factory]
        return words


def model(command: Any) -> Any:
    """The model's name, and the flags that the command receives as `declared`."""
    return click.argument("model")(model_facts(command))


def model_facts(command: Any, without: tuple[str, ...] = ()) -> Any:
    """`without` are those whose flags the command has already."""
    fields = {name: field for name, field in _HINT_FIELDS.items() if name not in without}

    @functools.wraps(command)
    def with_declared(choices: tuple[str, ...], class_names: str | None, factory: str | None, **flags: Any) -> Any:
        picks = {name.strip(): label.strip() for name, _, label in (each.partition("=") for each in choices)}
        hints = Hints(choices=picks, **{name: flags.pop(name) for name in fields})
        return command(declared=Declared(hints, class_names, factory), **flags)

    decorators = [
        click.option("--model", "factory", metavar="MODULE:FACTORY", help="Your code that builds it. It is run."),
        click.option("--class-names", metavar="NAMES", help=_CLASS_NAMES_HELP),
        options_for(fields),
        click.option(
            "--set", "choices", multiple=True, metavar="CHOICE=OPTION", help="Correct a choice, as in activation=Tanh."
        ),
    ]
    for decorate in reversed(decorators):
        with_declared = decorate(with_declared)
    return with_declared


def limit(default: int) -> Decorator:
    text = "Take this many evenly spaced test examples."
    return click.option("--limit", type=click.IntRange(min=1), default=default, show_default=True, help=text)
