"""Finding the library network that some bare weights belong to, under any wrapper and with any head."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from torch import Tensor, nn

from geoviz.checkpoints.architecture_index import (
    POSITION_TABLE,
    Architecture,
    Match,
    essential,
    indexed,
    is_within,
    matches,
)
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.indexing import architectures_called
from geoviz.checkpoints.new_heads import Head, possible_heads
from geoviz.checkpoints.units import Weights
from geoviz.errors import UserError
from geoviz.models.library_networks import CoreSpec, build_core, skeleton, torchvision_skeleton
from geoviz.wording import listed

# What each library calls these arguments. torchvision's networks take on the shapes of their tensors.
_CLASSES = {"timm": "num_classes", "transformers": "num_labels"}
_CHANNELS = {"timm": "in_chans", "transformers": "num_channels"}
_SIDE = {"timm": "img_size", "transformers": "image_size", "torchvision": "image_size"}


@dataclass(eq=False)
class BareNetwork:
    architecture: Architecture
    spec: CoreSpec
    tensors: dict[str, Tensor]  # under the library's names
    weights: Weights
    heads: list[Head]  # that may take the place of the library's, the likeliest first; none if that one stays
    outputs: int
    unused: list[str]  # the file's keys that neither it nor its likeliest head holds
    channels: int
    side: int | None  # the only input size that it takes, if that is not the library's

    @cached_property
    def core(self) -> nn.Module:
        return build_core(self.spec, self.tensors)


class _MisfitError(Exception):
    """The body's names and shapes fit, but something else doesn't."""


def library_matches(weights: Weights, arch: str | None = None) -> list[Match]:
    """It builds nothing, unless `arch` names one of timm's."""
    among = architectures_called(arch) if arch else indexed()
    return matches(_shapes(_stored(weights)), weights.ordered, among)


def bare_networks(weights: Weights, hints: Hints) -> list[BareNetwork]:
    """All that have these shapes, the more usual first. Their weights are loaded only when they are run."""
    networks = []
    for match in library_matches(weights, hints.arch):
        with suppress(_MisfitError):
            networks.append(_network(match, weights, hints))

    def oddness(network: BareNetwork) -> tuple[int, bool, bool]:
        """The same body also fits a sibling with other heads, and one for another input size."""
        return len(network.unused), bool(network.heads), bool(network.side)

    least = min(map(oddness, networks), default=None)
    return [network for network in networks if oddness(network) == least]


def why_none_fits(weights: Weights, arch: str | None) -> str:
    """For weights that have no bare network; empty if they have nothing to do with the libraries."""
    if bodies := library_matches(weights, arch):
        return (
            f"These are the weights of {bodies[0].architecture.name} with no head that geoviz can read, so they give "
            "features and no classes. Save the whole classifier, with its last linear layer. If it has one, export "
            "it to ONNX."
        )
    if not arch:
        return ""
    fitting = list(dict.fromkeys(match.architecture.name for match in library_matches(weights)))
    remedy = f"They fit {listed(fitting, 6)}." if fitting else "Check the name, or export the model to ONNX."
    return f"The file's tensors don't fit {arch} (--arch). {remedy}"


def _stored(weights: Weights) -> dict[str, Tensor]:
    """The plain weights, under the names that they were saved with."""
    tensors = {}
    for key, tensor in weights.tensors.items():
        saved_as = key.removeprefix("layer.")
        if key not in weights.scale_keys:
            tensors[saved_as if saved_as in weights.as_saved else key] = tensor
    return tensors | {key: tensor for key, tensor in weights.as_saved.items() if key.endswith("attn_mask")}


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {key: tuple(tensor.shape) for key, tensor in tensors.items()}


def _network(match: Match, weights: Weights, hints: Hints) -> BareNetwork:
    architecture = match.architecture
    stored = _stored(weights)
    wanted = _library_shapes(architecture.core.model_dump_json(), with_head=bool(architecture.output))
    body, own_head = _library_names(match, stored, wanted)
    loose = [unit for unit in weights.units if f"{unit.name}.weight" not in body]
    heads = possible_heads(loose, architecture.width)
    spec = architecture.core
    head_tensors = {name: stored[key] for key, name in own_head.items()}
    has_other_head = any(f"{head[-1].name}.weight" not in own_head for head in heads if "pooler" not in head[-1].name)
    if _is_whole_head(architecture, head_tensors, wanted) and not has_other_head:
        heads = []
        names = body | own_head
        outputs = len(head_tensors[architecture.output])
        spec = _with_option(spec, _CLASSES, outputs)
    elif heads:
        names = body
        outputs = heads[0][-1].outputs
        spec = spec.model_copy(update={"removed": architecture.head})
    else:
        raise _MisfitError
    tensors = {name: stored[key] for key, name in names.items()}
    kernels = [name for name, tensor in tensors.items() if tensor.dim() == 4 and wanted[name][1] == 3]
    channels = tensors[kernels[0]].shape[1] if kernels else 3
    if channels != 3:
        spec = _with_option(spec, _CHANNELS, channels)
    if side := _other_side(architecture, tensors, wanted, hints):
        spec = _with_option(spec, _SIDE, side)
    in_head = [unit.name for unit in heads[0]] if heads else []
    unused = [key for key in essential(_shapes(stored)) if key not in names and not is_within(key, in_head)]
    return BareNetwork(architecture, spec, tensors, weights, heads, outputs, unused, channels, side)


def _with_option(spec: CoreSpec, names: Mapping[str, str], value: int) -> CoreSpec:
    if spec.library not in names:
        return spec
    options = dict(spec.options or {})
    if "vision_config" in options and names is not _CLASSES:
        options["vision_config"] = options["vision_config"] | {names[spec.library]: value}
    else:
        options[names[spec.library]] = value
    return spec.model_copy(update={"options": options})


@lru_cache(maxsize=32)
def _library_shapes(spec_as_json: str, with_head: bool) -> dict[str, tuple[int, ...]]:
    spec = CoreSpec.model_validate_json(spec_as_json)
    if spec.library == "torchvision":
        return _shapes(torchvision_skeleton(spec.name, spec.options or {}).state_dict())
    try:
        network: Any = skeleton(_with_option(spec, _CLASSES, 2) if with_head else spec)
    except UserError:  # The installed version has dropped it.
        raise _MisfitError from None
    if spec.library == "transformers":
        return _shapes(network.saved_tensors() | network.network.state_dict())
    return _shapes(network.state_dict())


def _library_names(
    match: Match, stored: Mapping[str, Tensor], wanted: Mapping[str, tuple[int, ...]]
) -> tuple[dict[str, str], dict[str, str]]:
    """For the file's keys: those of the body, and those that lie where the library's head does."""
    architecture = match.architecture
    if match.prefix is None:
        names = list(essential(wanted))
        head_names = [name for name in names if is_within(name, architecture.head)]
        body_names = [name for name in names if name not in head_names]
        tables = [name for name in wanted if name not in names and "num_batches" not in name]
        if len(body_names) != len(match.body) or tables:
            raise _MisfitError
        rest = list(essential(_shapes(stored)))[len(match.body) :]
        head = dict(zip(rest, head_names, strict=True)) if len(rest) == len(head_names) else {}
        return dict(zip(match.body, body_names, strict=True)), head
    inside = {key: architecture.root + key.removeprefix(match.prefix) for key in stored if key.startswith(match.prefix)}
    body = {key: name for key, name in inside.items() if name in wanted and not is_within(name, architecture.head)}
    if not body.keys() >= set(match.body):  # The installed version names its layers otherwise.
        raise _MisfitError
    outer = match.prefix.removesuffix(architecture.root)
    beside = {key: key.removeprefix(outer) for key in stored if key.startswith(outer)}
    return body, {key: name for key, name in beside.items() if is_within(name, architecture.head)}


def _is_whole_head(architecture: Architecture, head: Mapping[str, Tensor], wanted: Mapping[str, Any]) -> bool:
    """Whether it is the library's own, for any number of classes."""
    own = {name: shape[1:] for name, shape in essential(wanted).items() if is_within(name, architecture.head)}
    return architecture.output in head and own == {name: shape[1:] for name, shape in essential(_shapes(head)).items()}


def _other_side(
    architecture: Architecture, tensors: Mapping[str, Tensor], wanted: Mapping[str, tuple[int, ...]], hints: Hints
) -> int | None:
    """A transformer's table of positions tells the size that it was made for."""
    spec = architecture.core
    options = spec.options or {}
    side = architecture.preprocessings[0].transform.height
    tables = [name for name in tensors if POSITION_TABLE.search(name)]
    for name in (name for name in tables if tuple(tensors[name].shape) != wanted[name]):
        if tensors[name].dim() != len(wanted[name]):
            raise _MisfitError
        changed = [(own, given) for own, given in zip(wanted[name], tensors[name].shape, strict=True) if own != given]
        own_positions, positions = (math.prod(counts) for counts in zip(*changed, strict=True))
        own_grid = math.isqrt(own_positions)
        patches = positions - (own_positions - own_grid**2)  # The rest are tokens, such as that of the class.
        if patches < 1 or math.isqrt(patches) ** 2 != patches:
            raise _MisfitError
        return int(options.get("image_size", side) // own_grid * math.isqrt(patches))
    if spec.library == "timm" and not tables and hints.input_size not in (None, side) and _has_one_size(spec):
        return hints.input_size
    return None


def _has_one_size(spec: CoreSpec) -> bool:
    network: Any = skeleton(spec)
    return bool(network.pretrained_cfg.get("fixed_input_size"))
