"""Reading a model that comes with a config, and building it once where memory and time are capped."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from geoviz.checkpoints.description import describe
from geoviz.checkpoints.model_folder import Files, SavedModel
from geoviz.checkpoints.reader.shards import read_weights
from geoviz.checkpoints.reader.weight_sets import Reading
from geoviz.errors import UserError, is_out_of_memory
from geoviz.models.classifier import Classifier
from geoviz.models.library_networks import CoreSpec, build_core
from geoviz.store.files import read_tensors


def read_configured(files: Files, model: SavedModel) -> Reading:
    processor_config = files.json(model.processor_config) if model.processor_config else None
    with _blaming_the_config():
        if processor_config:
            processor_config = processor_config.get("image_processor", processor_config)
        description = describe(files.json(model.config), processor_config)
    if model.note:
        description = description.model_copy(update={"notes": (model.note, *description.notes)})
    contents, arrays = read_weights(files, model)
    tensors = {key: torch.from_numpy(array) for key, array in zip(contents.sets[0].keys, arrays.values(), strict=True)}
    transform = description.preprocessing.transform
    _try_out(description.core, tensors, (transform.channels, transform.height, transform.width))
    return contents.model_copy(update={"description": description.model_dump(mode="json")}), arrays


def check_stored(path: Path) -> None:
    """A file of ours may come from anybody, and its header is then a config like any other."""
    tensors, header = read_tensors(path)
    with _blaming_the_config(), torch.no_grad():
        model = Classifier.restored(tensors, header)
        model(torch.zeros(1, *model.spec.shape))


def _try_out(core: CoreSpec, tensors: Mapping[str, Tensor], shape: tuple[int, int, int]) -> None:
    with _blaming_the_config(), torch.no_grad():
        logits: Any = build_core(core, tensors)(torch.zeros(1, *shape))
    if not isinstance(logits, Tensor) or logits.dim() != 2:
        raise UserError(f"{core.title} gives no row of logits with this config, so it is not a classifier. Correct it.")


@contextmanager
def _blaming_the_config() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A stranger's values can fail a library in any way.
        if isinstance(error, UserError | ImportError | OSError) or is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise UserError(f"Its config describes no model that runs ({cause}). Save the model again.") from None
