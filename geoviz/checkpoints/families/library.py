"""Networks that need no guessing at their layers: ONNX graphs and the user's own class."""

import math
from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor, nn

from geoviz.checkpoints.contents import OnnxInfo
from geoviz.checkpoints.families.family import SIZE, Family
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.input_sizes import UNCHANGED, Sizes, decodes_photographs, size_costs, sizes
from geoviz.checkpoints.preprocessing import NO_SCALE
from geoviz.checkpoints.units import Weights, shared_prefix
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.models.blueprint import Layer, Layers
from geoviz.models.library_networks import CoreSpec, OnnxNetwork

_CORE = (Layer("core"),)
_PHOTOGRAPH = (3, 224, 224)


def _family(
    title: str,
    weights: Weights,
    *,
    core: nn.Module,
    spec: CoreSpec | None,
    input_sizes: Sizes,
    channels: int | None,
    lead: Layers = (),
) -> Family:
    if channels in (1, 3):
        input_sizes = {label: size.with_channels(channels) for label, size in input_sizes.items()}
    return Family(
        title=title,
        weights=weights,
        choices={SIZE: size_costs(input_sizes)},
        sizes=input_sizes,
        build=lambda _: lead + _CORE,
        channels=channels,
        starts=[{SIZE: label} for label, size in input_sizes.items() if size.tried_first],
        core=core,
        core_spec=spec,
        certain=True,
    )


def _without_counters(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: value for key, value in tensors.items() if "num_batches" not in key}


def _matched(wanted: dict[str, Tensor], stored: dict[str, Tensor], ordered: bool) -> dict[str, Tensor] | None:
    """The stored tensors under the wanted names: by name after a prefix, or else by position."""
    wanted = _without_counters(wanted)
    prefix = shared_prefix(list(stored))
    for cut in (index + 1 for index, char in enumerate(f".{prefix}") if char == "."):
        if {key[cut - 1 :] for key in stored} == wanted.keys():
            found = {key: stored[prefix[: cut - 1] + key] for key in wanted}
            break
    else:
        if not ordered or len(wanted) != len(stored):
            return None
        found = dict(zip(wanted, stored.values(), strict=True))
    return found


def factory_family(factory: nn.Module, weights: Weights, data: Dataset | None, hints: Hints) -> Family:
    wanted = factory.state_dict()
    # The class may hold what the file holds, or only the plain network without its wrapper and normaliser.
    plain = {key: value for key, value in weights.tensors.items() if key not in weights.scale_keys}
    for stored in (weights.as_saved, weights.tensors, plain):
        tensors = _matched(wanted, _without_counters(stored), weights.ordered)
        if tensors and all(wanted[key].shape == value.shape for key, value in tensors.items()):
            break
    else:
        raise UserError("The file's tensors don't fit your own network (--model). Check its class and its arguments.")
    # With the module's own metadata, or spectral_norm takes the tensors for its oldest format.
    wanted.update(tensors)
    factory.load_state_dict(wanted)
    if weights.scale and stored is not plain:
        weights = replace(weights, scale=NO_SCALE)  # The module normalises by itself.
    kernels = (value for key, value in tensors.items() if value.dim() == 4 and "weight" in key)
    channels = next((kernel.shape[1] for kernel in kernels), None)
    size = sizes(data, hints, large=True)
    core = factory.float().cpu().eval()
    return _family(type(factory).__name__, weights, core=core, spec=None, input_sizes=size, channels=channels)


def onnx_families(graph: Tensor, info: OnnxInfo, data: Dataset | None, hints: Hints) -> Iterator[Family]:
    shape = data.spec.shape if data else _PHOTOGRAPH
    wanted = info.input_shape
    channels = None
    lead: Layers = ()
    if sum(side != 1 for side in wanted) <= 1:  # a vector, perhaps as a row or a column
        lead = (Layer("reshape", tuple(side or math.prod(shape) for side in wanted)),)
        size = _sizes_for_vector(math.prod(lead[0].args), data, hints)
    else:
        if len(wanted) == 3 and wanted[2] in (1, 3) and wanted[0] not in (1, 3):
            lead = (Layer("channels last"),)
            wanted = (wanted[2], *wanted[:2])
        if len(wanted) == 3:
            channels = wanted[0]
        else:
            lead = (Layer("reshape", tuple(side or shape[-1] for side in wanted)),)
        stated = (wanted[-2] or wanted[-1], wanted[-1]) if wanted[-1] else None
        as_exported = stated == shape[-2:] and not (hints.about_size or decodes_photographs(data))
        size = UNCHANGED if as_exported else sizes(data, hints, large=True, stated=stated)
    spec = CoreSpec(library="onnx", options={"fixed_batch": info.fixed_batch})
    weights = Weights(name="", tensors={}, ordered=True)
    core = OnnxNetwork(graph, info.fixed_batch)
    yield _family("ONNX graph", weights, core=core, spec=spec, input_sizes=size, channels=channels, lead=lead)


def _sizes_for_vector(length: int, data: Dataset | None, hints: Hints) -> Sizes:
    shape = data.spec.shape if data else _PHOTOGRAPH
    if math.prod(shape) == length and not (hints.about_size or decodes_photographs(data)):
        return UNCHANGED
    side = max(1, math.isqrt(length // shape[0]))
    return sizes(data, hints, stated=(side, side))
