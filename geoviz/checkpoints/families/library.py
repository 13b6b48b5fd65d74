"""Networks that need no guessing at their layers: torchvision's classifiers, ONNX graphs and the user's own class."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn

from geoviz.checkpoints.contents import OnnxInfo
from geoviz.checkpoints.families.family import SIZE, Family, Options
from geoviz.checkpoints.preprocessing import sized, sizes
from geoviz.checkpoints.units import Weights, shared_prefix
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.models.blueprint import Layer, Layers
from geoviz.models.cores import CoreSpec, OnnxNetwork, build_core, torchvision_skeleton

_CORE = (Layer("core"),)
_WITH_SIDE_HEADS = ("googlenet", "inception_v3")


def _family(
    title: str,
    weights: Weights,
    core: nn.Module,
    spec: CoreSpec | None,
    size: Options,
    channels: int | None,
    lead: Layers = (),
) -> Family:
    certain, starts = not spec or spec.library == "onnx", [{SIZE: label} for label in size]
    return Family(
        title,
        weights,
        {SIZE: size},
        lambda _: lead + _CORE,
        channels,
        0,
        starts,
        core=core,
        core_spec=spec,
        certain=certain,
    )


def torchvision_families(weights: Weights, data: Dataset, input_size: int | None) -> Iterator[Family]:
    stored = {key: value for key, value in weights.tensors.items() if "num_batches" not in key}
    count = sum(value.numel() for key, value in stored.items() if "running_" not in key)
    if count < 300_000 or data.spec.kind != "image":  # Smaller than any of them, so spare the import.
        return
    import torchvision

    ends = [unit for unit in weights.of_kind("conv", "linear") if unit.outputs in (len(data.class_names), 1000)]
    with_1000 = [count, *(count + (1000 - unit.outputs) * (math.prod(unit.shape[1:]) + 1) for unit in ends)]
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
                yield _family(f"torchvision {name}", weights, build_core(spec, tensors), spec, size, channels)


def _matched(wanted: dict[str, Tensor], stored: dict[str, Tensor], ordered: bool) -> dict[str, Tensor] | None:
    """The stored tensors under the wanted names: by name after a prefix, or else by position."""
    wanted = {key: value for key, value in wanted.items() if "num_batches" not in key}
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
    return (
        found
        if all(wanted[k].shape[:1] == (1000,) and wanted[k].shape[1:] == found[k].shape[1:] for k in others)
        else None
    )


def factory_family(factory: nn.Module, weights: Weights, data: Dataset, input_size: int | None) -> Family:
    stored = {key: value for key, value in weights.tensors.items() if "num_batches" not in key}
    wanted = factory.state_dict()
    tensors = _matched(wanted, stored, weights.ordered) or _matched(
        wanted, {k.removeprefix("layer."): v for k, v in stored.items()}, False
    )
    if tensors is None or any(wanted[key].shape != value.shape for key, value in tensors.items()):
        raise UserError(
            "The file's tensors don't fit the network that --model builds. Check its class and its arguments."
        )
    factory.load_state_dict(tensors, strict=False)
    channels = next((value.shape[1] for value in tensors.values() if value.dim() == 4), None)
    size = sizes(data.spec.shape, input_size, large=True)
    return _family(type(factory).__name__, weights, factory.float().cpu().eval(), None, size, channels)


def onnx_families(graph: Tensor, info: OnnxInfo, data: Dataset, input_size: int | None) -> Iterator[Family]:
    shape, wanted = data.spec.shape, list(info.input_shape)
    last = len(wanted) == 3 and wanted[2] in (1, 3) and wanted[0] not in (1, 3)
    wanted = wanted[2:] + wanted[:2] if last else wanted
    size = sizes(shape, input_size or (wanted[-1] if len(wanted) > 1 else None), large=True)
    channels = wanted[0] if len(wanted) == 3 else None
    lead = (Layer("channels last"),) if last else () if channels else (Layer("reshape", tuple(wanted)),)
    core = OnnxNetwork(graph)
    example = torch.rand(3, *(side or own for side, own in zip(wanted, sized(next(iter(size)), shape), strict=False)))
    core.one_at_a_time = not _takes_batches(core, example.permute(0, 2, 3, 1) if last else example)
    spec = CoreSpec(library="onnx", options={"one_at_a_time": True} if core.one_at_a_time else None)
    yield _family("ONNX graph", Weights("", {}, True), core, spec, size, channels, lead)


@torch.no_grad()
def _takes_batches(core: nn.Module, example: Tensor) -> bool:
    try:
        return torch.allclose(core(example), torch.cat([core(row) for row in example.split(1)]), rtol=1e-3, atol=1e-4)
    except Exception:  # The converter has no error class of its own.
        return False
