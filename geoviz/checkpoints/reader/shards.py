"""The weights of a model that comes with a config, from one file or from its shards."""

import io

from geoviz.checkpoints.model_folder import Files, SavedModel
from geoviz.checkpoints.reader.formats import HEAD_BYTES, format_of
from geoviz.checkpoints.reader.state_dicts import Found, state_dicts
from geoviz.checkpoints.reader.tensors import TensorRef
from geoviz.checkpoints.reader.weight_sets import READERS, Reading, reading_of
from geoviz.errors import UserError

# What torch.compile, DataParallel and transformers' wrapper of timm put before every name.
_WRAPPERS = ("_orig_mod.", "module.", "timm_model.")


def read_weights(files: Files, model: SavedModel) -> Reading:
    tensors: dict[str, TensorRef] = {}
    for name in model.weights:
        with files.open(name) as file:
            content = file.read(files.sizes[name])
        kind = format_of(content[:HEAD_BYTES])
        if kind == "onnx":
            raise UserError(f"{name} is not a PyTorch or safetensors file. Save the model again.")
        title, reader = READERS[kind]
        held = reader(io.BytesIO(content))
        if model.index:  # A shard may hold no more than a bias.
            shard = {key: value for key, value in held.items() if isinstance(value, TensorRef)}
        else:
            shard = max((found.tensors for found in state_dicts(held)), key=len, default={})
        if repeated := sorted(tensors.keys() & shard.keys()):
            raise UserError(f"'{repeated[0][:100]}' is in two shards. Save the model again, into an empty folder.")
        tensors |= shard
    for prefix in _WRAPPERS:
        if all(key.startswith(prefix) for key in tensors):
            tensors = {key.removeprefix(prefix): tensor for key, tensor in tensors.items()}
    return reading_of([Found("", tensors)] if tensors else [], title, ordered=False)
