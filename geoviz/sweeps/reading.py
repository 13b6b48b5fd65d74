"""Reading a sweep file."""

import functools
import tomllib
from pathlib import Path
from typing import Any

from geoviz.data.catalog import CATALOG
from geoviz.errors import UserError, unknown
from geoviz.settings import number, numbers
from geoviz.sweeps.plan import Sweep
from geoviz.sweeps.published import published_table
from geoviz.sweeps.recipes import RECIPES

MAX_BYTES = 2**20


def read_sweep(path: Path, scale: str | None = None) -> Sweep:
    """Paths of data and models in the file count from its folder."""
    try:
        with path.open("rb") as file:
            return parse_sweep(file.read(MAX_BYTES + 1), scale, path.stem, path.parent)
    except UserError as error:
        raise UserError(f"{path.name}: {error}") from None


def parse_sweep(content: bytes, scale: str | None = None, title: str = "Sweep", folder: Path | None = None) -> Sweep:
    """The file overrides the shipped `protocol` that it names, and the `[scale.NAME]` asked for overrides both."""
    if len(content) > MAX_BYTES:
        raise UserError("It is larger than 1 MB, so it is no sweep file.")
    try:
        tables = _normalized(tomllib.loads(content.decode("utf-8-sig")), folder)
    except (UnicodeDecodeError, RecursionError):
        raise UserError("It is not a TOML file in UTF-8. Save it as UTF-8 text.") from None
    except tomllib.TOMLDecodeError as error:
        repeated = "twice" in str(error)
        hint = "A repeated table has double brackets" if repeated else "Text needs straight quotes, decimals a point"
        raise UserError(f"It is not valid TOML: {error}. {hint}.") from None
    if not tables:
        raise UserError("It is empty. Give it at least a [train] table.")
    layers = [_protocol(str(tables.pop("protocol"))), tables] if "protocol" in tables else [tables]
    scaled = []
    for layer in layers:
        scales = layer.pop("scale", {})
        if isinstance(scales, dict) and isinstance(scales.get(scale), dict):
            scaled.append(scales[scale])
    if scale is not None and not scaled:
        raise UserError(f"It has no [scale.{scale}] table. Add one, or leave out the scale (--scale).")
    tables = functools.reduce(_merged, layers + scaled)
    for key, value in tables.items():
        if key in ("variants", "seeds", "models") and not isinstance(value, list):
            tables[key] = [value]
    if "models" in tables:
        tables["models"] = [_located(model, folder) for model in tables["models"]]
        if not tables.keys() & {"train", "grid", "variants"}:
            tables.setdefault("seeds", [0])
    if isinstance(tables.get("grid"), dict):
        tables["grid"] = {key: v if isinstance(v, list) else [v] for key, v in tables["grid"].items()}
    sweep = Sweep(**{"title": title} | tables)
    # These two raise for a bad setting or an unknown table, before any work starts.
    sweep.trials()
    if sweep.published:
        published_table(sweep.published)
    return sweep


def _located(model: Any, folder: Path | None) -> Any:
    """A model's table, with a path made absolute. Its row keeps the title as written."""
    table = {"source": model} if isinstance(model, str) else model
    source = table.get("source") if isinstance(table, dict) else None
    if folder and isinstance(source, str) and source and (folder / source).exists():
        return {"name": source} | table | {"source": str((folder / source).absolute())}
    return table


def _protocol(name: str) -> dict[str, Any]:
    files = {path.stem: path for path in (RECIPES / "protocols").glob("*.toml")}
    if name not in files:
        raise unknown("protocol", name, files)
    return tomllib.loads(files[name].read_text("utf-8"))


def _normalized(value: Any, folder: Path | None, key: str = "") -> Any:
    """Keys as the CLI's flags spell them, values such as "8/255" too, and paths made absolute."""
    if isinstance(value, dict):
        names = {name: name.lower().replace("-", "_") for name in value}
        if len(set(names.values())) < len(names):
            raise UserError(f"A key of [{key or 'the file'}] is there twice, in two spellings. Keep one.")
        return {
            names[name]: _normalized(each, folder, key if key == "init" else names[name])
            for name, each in value.items()
        }
    if isinstance(value, list):
        return [_normalized(each, folder, key) for each in value]
    if not isinstance(value, str | int | float):
        raise UserError(f"{key} is a date or a time. Put it in quotes.")
    if key in ("eps", "radii") and isinstance(value, str):
        try:
            return number(value) if key == "eps" else numbers(value)
        except ValueError as error:
            raise UserError(f"{key}: {error}") from None
    if key == "data" and folder and isinstance(value, str) and value not in CATALOG and (folder / value).exists():
        return str((folder / value).resolve())
    if key == "init" and folder and isinstance(value, str) and value and (folder / value).exists():
        return str((folder / value).absolute())
    return value


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    def merged(key: str, value: Any) -> Any:
        if key == "differences":
            return f"{base.get(key, '')} {value}".strip()
        if isinstance(value, dict) and isinstance(base.get(key), list):  # for each of several steps
            return [each | value if isinstance(each, dict) else each for each in base[key]]
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            return base[key] | value
        return value

    return base | {key: merged(key, value) for key, value in changes.items()}
