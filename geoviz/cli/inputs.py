"""Finding the model and the data that a command names, before either is read."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from geoviz.checkpoints.findings import Hints
from geoviz.cli.options import Declared
from geoviz.cli.output import show_progress
from geoviz.cli.output_files import refuse_to_mix, refuse_to_replace, refuse_to_write_twice
from geoviz.data.catalog import CATALOG
from geoviz.data.download import raw_folder
from geoviz.data.names import canonical, existing_name
from geoviz.library.class_names import read_class_names
from geoviz.library.hub import fetch_model
from geoviz.library.model_files import ModelFile, find_model
from geoviz.paths import data_folder
from geoviz.store import Store


class Outputs(NamedTuple):
    paths: list[Path]
    further: list[Path]  # those of them that are tables or images

    def protect(self, inputs: list[Path]) -> None:
        for path in self.paths:
            refuse_to_replace(path, inputs)


class Inputs(NamedTuple):
    """A model and data that exist, and that no output would replace."""

    model: str  # as it was typed
    file: ModelFile
    data: str | None
    declared: Declared
    hints: Hints  # the declared ones, with the class names
    outputs: Outputs


def data_files(name: str) -> list[Path]:
    """The files or folders that a data set may be read from."""
    name = canonical(name)
    if name not in CATALOG:
        return [data_folder() / name]
    return [data_folder() / f"{name}.npz", raw_folder(name)] if CATALOG[name].reader else []


def named_model(model: str) -> ModelFile:
    """Naming a hub model on the command line asks for its download."""
    show_progress(fetch_model(model))
    return find_model(Store.default(), model)


def checked_inputs(
    model: str,
    data: str | None,
    declared: Declared,
    *,
    output: Path | None = None,
    further_outputs: Sequence[Path | None] = (),
) -> Inputs:
    """The command will write `output`, and tables or images as the further ones."""
    further = [path for path in further_outputs if path]
    outputs = Outputs([output, *further] if output else further, further)
    data_paths = data_files(data) if data else []
    refuse_to_write_twice(outputs.paths)
    refuse_to_mix(further, data_paths)
    file = named_model(model)
    outputs.protect([*file.paths(), *data_paths])
    hints = declared.hints
    if declared.class_names:
        outputs.protect([Path(declared.class_names)])
        hints = hints.corrected({}, class_names=read_class_names(declared.class_names))
    if data:
        existing_name(data)
    return Inputs(model, file, data, declared, hints, outputs)
