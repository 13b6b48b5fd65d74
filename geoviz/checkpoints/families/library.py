"""Networks that need no guessing at their layers: torchvision's classifiers, ONNX graphs and the user's own class."""

import math
from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor, nn

from geoviz.checkpoints.contents import OnnxInfo
from geoviz.checkpoints.families.family import SIZE, Family
from geoviz.checkpoints.preprocessing import NO_SCALE, UNCHANGED, Sizes, size_costs, sizes
from geoviz.checkpoints.units import Weights, shared_prefix
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.models.blueprint import Layer, Layers
from geoviz.models.library_networks import CoreSpec, OnnxNetwork, build_core, torchvision_skeleton

_CORE = (Layer("core"),)
_WITH_SIDE_HEADS = ("googlenet", "inception_v3")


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
    return Family(
        title=title,
        weights=weights,
        choices={SIZE: size_costs(input_sizes)},
        sizes=input_sizes,
        build=lambda _: lead + _CORE,
        channels=channels,
        starts=[{SIZE: label} for label in input_sizes],
        core=core,
        core_spec=spec,
        certain=spec is None or spec.library == "onnx",
    )


def _without_counters(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {key: value for key, value in tensors.items() if "num_batches" not in key}


def torchvision_families(weights: Weights, data: Dataset, input_size: int | None) -> Iterator[Family]:
    stored = {key: value for key, value in _without_counters(weights.tensors).items() if key not in weights.scale_keys}
    count = sum(value.numel() for key, value in stored.items() if "running_" not in key)
    if count < 300_000 or data.spec.kind != "image":  # Smaller than any of them, so spare the import.
        return
    import torchvision

    # The published sizes are for 1,000 classes. Any linear layer may be the head, or in SqueezeNet a convolution.
    heads = {unit.shape for unit in weights.of_kind("linear") or weights.of_kind("conv") if unit.kernel == 1}
    with_1000 = [count, *(count + (1000 - outputs) * (inputs + 1) for outputs, inputs, *_ in heads)]
    for name in torchvision.models.list_models(torchvision.models):
        published = next(iter(torchvision.models.get_model_weights(name))).meta["num_params"]
        if min(abs(each / published - 1) for each in with_1000) > (0.9 if name in _WITH_SIDE_HEADS else 0.003):
            continue
        variants = [
            {"aux_logits": aux, "transform_input": own, "init_weights": False}
            for aux in (False, True)
            for own in (False, True)
        ]
        for options in variants if name in _WITH_SIDE_HEADS else [{}]:
            if tensors := _matched(torchvision_skeleton(name, options).state_dict(), stored, weights.ordered):
                spec = CoreSpec(library="torchvision", name=name, options=options)
                size = sizes(data.spec.shape, input_size or (299 if name == "inception_v3" else None), large=True)
                channels = next(value.shape[1] for value in tensors.values() if value.dim() == 4)
                yield _family(
                    f"torchvision {name}",
                    weights,
                    core=build_core(spec, tensors),
                    spec=spec,
                    input_sizes=size,
                    channels=channels,
                )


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
    first = next((key for key, value in wanted.items() if value.dim() == 4), None)
    others = (key for key, value in wanted.items() if key != first and value.shape != found[key].shape)
    only_the_head_differs = all(
        wanted[key].shape[:1] == (1000,) and wanted[key].shape[1:] == found[key].shape[1:] for key in others
    )
    return found if only_the_head_differs else None


def factory_family(factory: nn.Module, weights: Weights, data: Dataset, input_size: int | None) -> Family:
    wanted = factory.state_dict()
    # The class may hold what the file holds, or only the plain network without its wrapper and normaliser.
    plain = {key: value for key, value in weights.tensors.items() if key not in weights.scale_keys}
    for stored in (weights.as_saved, weights.tensors, plain):
        tensors = _matched(wanted, _without_counters(stored), weights.ordered)
        if tensors and all(wanted[key].shape == value.shape for key, value in tensors.items()):
            break
    else:
        raise UserError(
            "The file's tensors don't fit the network that --model builds. Check its class and its arguments."
        )
    # With the module's own metadata, or spectral_norm takes the tensors for its oldest format.
    wanted.update(tensors)
    factory.load_state_dict(wanted)
    if weights.scale and stored is not plain:
        weights = replace(weights, scale=NO_SCALE)  # The module normalises by itself.
    kernels = (value for key, value in tensors.items() if value.dim() == 4 and "weight" in key)
    channels = next((kernel.shape[1] for kernel in kernels), None)
    size = sizes(data.spec.shape, input_size, large=True)
    core = factory.float().cpu().eval()
    return _family(type(factory).__name__, weights, core=core, spec=None, input_sizes=size, channels=channels)


def onnx_families(graph: Tensor, info: OnnxInfo, data: Dataset, input_size: int | None) -> Iterator[Family]:
    shape = data.spec.shape
    wanted = info.input_shape
    channels = None
    lead: Layers = ()
    if sum(side != 1 for side in wanted) <= 1:  # a vector, perhaps as a row or a column
        lead = (Layer("reshape", tuple(side or math.prod(shape) for side in wanted)),)
        size = _sizes_for_vector(math.prod(lead[0].args), shape, input_size)
    else:
        if len(wanted) == 3 and wanted[2] in (1, 3) and wanted[0] not in (1, 3):
            lead = (Layer("channels last"),)
            wanted = (wanted[2], *wanted[:2])
        if len(wanted) == 3:
            channels = wanted[0]
        else:
            lead = (Layer("reshape", tuple(side or shape[-1] for side in wanted)),)
        as_exported = wanted[-2:] == shape[-2:] and not input_size
        size = UNCHANGED if as_exported else sizes(shape, input_size or wanted[-1], large=True)
    spec = CoreSpec(library="onnx", options={"fixed_batch": info.fixed_batch})
    weights = Weights(name="", tensors={}, ordered=True)
    core = OnnxNetwork(graph, info.fixed_batch)
    yield _family("ONNX graph", weights, core=core, spec=spec, input_sizes=size, channels=channels, lead=lead)


def _sizes_for_vector(length: int, shape: tuple[int, ...], input_size: int | None) -> Sizes:
    if math.prod(shape) == length and not input_size:
        return UNCHANGED
    return sizes(shape, input_size or max(1, math.isqrt(length // shape[0])))
