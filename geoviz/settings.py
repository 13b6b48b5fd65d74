"""The base of every group of settings. CLI flags, forms and stored files all derive from these classes."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from geoviz.errors import UnregisteredError, UserError, unknown

Seed = Annotated[int, Field(ge=0, lt=2**63, title="Seed", description="Seed of every random draw.")]


def optional_field(default: Any, **about: Any) -> Any:
    """Left out of files while it has its default, so that the keys of results stored without it still hold."""
    return Field(default, exclude_if=lambda value: value == default, **about)


class Record(BaseModel):
    """Frozen data that is stored or printed as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)  # A command uses few of the classes that it imports.


class Settings(Record):
    """Validated options. A bad value raises `UserError`, naming the option."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            for cause in (problem.get("ctx", {}).get("error") for problem in error.errors()):
                if isinstance(cause, UnregisteredError):
                    raise cause from None
            raise UserError(" ".join(_sentence(problem, type(self)) for problem in _first_of_each(error))) from None

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        choices = get_args(cls.model_fields[str(info.field_name)].annotation) if isinstance(value, str) else ()
        return value.lower() if choices and value.lower() in choices else value


def _first_of_each(error: ValidationError) -> list[Any]:
    """The first problem of each option, since a bad item also makes its tuple too short."""
    first: dict[Any, Any] = {}
    for problem in error.errors():
        first.setdefault(problem["loc"][:1], problem)
    return list(first.values())


def _sentence(problem: Mapping[str, Any], settings: type[Settings]) -> str:
    if problem["type"] == "extra_forbidden":
        return str(unknown("setting", str(problem["loc"][0]), settings.model_fields))
    if "error" in problem.get("ctx", {}):
        return str(problem["ctx"]["error"])
    name = str(problem["loc"][0])
    spelled = f"{name} ({flag(name)})" if "_" in name else name
    return f"Bad value {problem['input']!r} for {spelled}: {problem['msg'][0].lower()}{problem['msg'][1:]}."


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def command_line(*words: str, **options: Any) -> str:
    """The shell command `geoviz WORDS --option value ...`. Options that are None are left out."""
    parts = ["geoviz", *words]
    for name, value in options.items():
        if isinstance(value, bool):
            parts.append(flag(name if value else f"no_{name}"))
        elif isinstance(value, tuple | list):
            parts += [flag(name), ",".join(map(str, value))]
        elif value is not None:
            parts += [flag(name), str(value)]
    return shlex.join(parts)


def number(text: str) -> float:
    """Also a fraction, as in --eps 8/255."""
    numerator, slash, denominator = text.partition("/")
    try:
        return float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"'{text}' is not a number, such as 0.5 or 8/255.") from None


def numbers(text: str) -> tuple[float, ...]:
    return tuple(number(part) for part in text.split(",") if part.strip())
