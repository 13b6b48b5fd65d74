"""A fine-tuned model's weights as its owner's code loads them: under the keys of the file that it was read from."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor

from geoviz.checkpoints.reading import read_checkpoint
from geoviz.data.dataset import fingerprint
from geoviz.errors import UserError
from geoviz.library.imports import Import
from geoviz.library.model_files import ModelFile
from geoviz.models.classifier import Classifier
from geoviz.store import Store

WEIGHTS_FILE = "weights.safetensors"  # in the folder of a run that hardened somebody's checkpoint


def original_file(store: Store, file: ModelFile) -> Path:
    """The file whose keys this model's owner uses."""
    if not file.is_ours:
        return file.path
    if file.in_store and (beside := file.path.with_name(WEIGHTS_FILE)).is_file():
        return beside
    stored = Import.of_model(store, file.name)
    source = ModelFile(stored.request.path, Path(stored.request.path)) if stored else file
    if stored and not (source.path.exists() and source.digest() == stored.request.digest):
        raise UserError(f"{source.path.name}, which it was read from, has moved or changed. Harden that file itself.")
    if source.is_ours:
        raise UserError("A geoviz model doesn't record them. Harden the checkpoint that it was read from.")
    return source.path


def under_original_keys(original: Path, before: Classifier, after: Classifier) -> dict[str, Tensor]:
    """Reading a file renames and regroups its tensors in many ways, so each is found again by its values."""
    old, _ = before.saved()
    new, _ = after.saved()
    names_by_values = defaultdict(list)
    for name, tensor in old.items():
        names_by_values[fingerprint(tensor.float())].append(name)
    trained = {name for name in old if old[name].is_floating_point() and not torch.equal(old[name], new[name])}
    checkpoint = read_checkpoint(original)
    for weight_set in checkpoint.contents.sets:
        saved = checkpoint.weights(weight_set)
        names = _names_of_keys(saved, names_by_values)
        if trained <= set(names.values()):
            return {key: _as_saved(key, new[names[key]] if key in names else saved[key]) for key in saved}
    raise UserError(
        f"{original.name} holds its weights in factors or with masks, as pruning and weight norm do. Harden it in "
        "your own class (--model), or save it with plain weights."
    )


def _names_of_keys(saved: Mapping[str, Tensor], names_by_values: Mapping[str, list[str]]) -> dict[str, str]:
    """Among equal tensors, such as biases that stayed 0, the names tell, and then the order."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for key, tensor in saved.items():
        candidates = names_by_values.get(fingerprint(tensor), [])
        ranks = [(_shared_ending(key, name), name not in taken) for name in candidates]
        if candidates:
            names[key] = candidates[ranks.index(max(ranks))]
            taken.add(names[key])
    return names


def _shared_ending(key: str, name: str) -> int:
    """In whole parts of the dotted names."""
    pairs = zip(reversed(key.split(".")), reversed(name.split(".")), strict=False)
    return sum(itertools.takewhile(bool, (own == other for own, other in pairs)))


def _as_saved(key: str, tensor: Tensor) -> Tensor:
    """The reader makes every tensor float32, batch norm's counter too."""
    tensor = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
    return tensor.long() if key.endswith("num_batches_tracked") else tensor


def weights_file(tensors: dict[str, Tensor]) -> bytes:
    return save(tensors, metadata={"format": "pt"})  # transformers looks for this entry.
