"""From a container's state dicts to the checked values of their tensors."""

import re
from typing import Any

from geoviz.checkpoints.contents import MAX_BYTES, SAVE_WEIGHTS, CheckpointContents, WeightSet
from geoviz.checkpoints.reader import containers
from geoviz.checkpoints.reader.state_dicts import Found
from geoviz.errors import UserError

Reading = tuple[CheckpointContents, dict[str, Any]]
READERS = {
    "zip": ("torch.save (zip)", containers.read_zip),
    "legacy": ("torch.save (legacy)", containers.read_legacy),
    "pickle": ("pickle", containers.read_pickle),
    "safetensors": ("safetensors", containers.read_safetensors),
}
_MOST_TENSORS = 20_000
_OF_A_LAYER = re.compile(r"(^|\.)(weight|bias|running_|_packed_params)[^.]*$")


def reading_of(found: list[Found], title: str, ordered: bool) -> Reading:
    if not found:
        raise UserError(f"This file holds no network's float weights, so it is not a classifier. Use `{SAVE_WEIGHTS}`.")
    sets = [_weight_set(each, ordered) for each in found]
    references = {
        f"{number}.{index}": found[number].tensors[key]
        for number, weight_set in enumerate(sets)
        for index, key in enumerate(weight_set.keys)
    }
    if len(references) > _MOST_TENSORS or sum(ref.size for ref in references.values()) > MAX_BYTES // 2:
        raise UserError("The file describes far more data than it holds, or than geoviz takes. Save it again.")
    return CheckpointContents(format=title, sets=sets), {name: ref.values() for name, ref in references.items()}


def _weight_set(found: Found, ordered: bool) -> WeightSet:
    unread = [key for key, tensor in found.tensors.items() if not tensor.readable]
    for key in filter(_OF_A_LAYER.search, unread):
        raise UserError(
            f"'{key[:100]}' is a {found.tensors[key].type_name} tensor, which geoviz doesn't read. "
            "Save the model with plain float weights."
        )
    keys = [key for key, tensor in found.tensors.items() if tensor.readable]
    return WeightSet(name=found.name, keys=keys, ordered=ordered, modules=found.modules, unread=unread)
