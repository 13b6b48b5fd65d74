"""Describing a library's classifier for the index, by building it without memory."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from geoviz.checkpoints.architecture_index import (
    Architecture,
    essential,
    hash_by_name,
    hash_by_position,
    indexed,
    is_within,
)
from geoviz.data.image_transform import ImageTransform
from geoviz.errors import unknown
from geoviz.models.library_networks import CoreSpec, skeleton, torchvision_skeleton
from geoviz.models.library_preprocessing import Preprocessing, timm_preprocessing

_CLASSES = 977  # No layer has this width for another reason.
_SIDE_HEADS = {"googlenet": ("aux1", "aux2"), "inception_v3": ("AuxLogits",)}


def architectures_called(arch: str) -> list[Architecture]:
    """timm's are described anew, since the installed version may be newer than the index."""
    library, _, name = arch.partition(":")
    if library == "timm":
        return list(timm_architectures(name))
    known = [each for each in indexed() if each.core.library == library]
    if named := [each for each in known if each.name == arch]:
        return named
    raise unknown("architecture", arch, dict.fromkeys(each.name for each in known))


def _architecture(name: str, core: CoreSpec, tensors: Mapping[str, Tensor], **fields: Any) -> Architecture:
    shapes = essential({key: tuple(tensor.shape) for key, tensor in tensors.items()})
    head = {key: shape for key, shape in shapes.items() if is_within(key, fields.get("head", ()))}
    body = {key.removeprefix(fields.get("root", "")): shape for key, shape in shapes.items() if key not in head}
    matrices = [shape for shape in head.values() if len(shape) > 1]
    fields.setdefault("width", matrices[0][1] if matrices else 0)
    return Architecture(
        name=name,
        core=core,
        tensors=len(body),
        by_name=hash_by_name(body),
        by_position=hash_by_position(body),
        **fields,
    )


def _outputs(tensors: Mapping[str, Tensor], classes: int) -> list[str]:
    return [key for key, tensor in tensors.items() if tensor.dim() > 1 and len(tensor) == classes]


def _most_usual_first(preprocessings: list[Preprocessing]) -> tuple[Preprocessing, ...]:
    """The first is the library's default, and stays first."""
    return tuple(dict.fromkeys([preprocessings[0], *(each for each, _ in Counter(preprocessings).most_common())]))


def timm_architectures(name: str) -> Iterator[Architecture]:
    """`name` may end in the tag of some weights, whose preprocessing is then the only one."""
    import timm

    base, _, tag = name.partition(".")
    core = CoreSpec(library="timm", name=base)
    network: Any = skeleton(core.model_copy(update={"options": {"num_classes": _CLASSES}}))
    configs = [network.pretrained_cfg]
    tagged = timm.list_models(f"{base}.*", pretrained=True, include_tags=True)
    if tag and name not in tagged:
        raise unknown("timm weights", name, tagged or [base])
    configs += [timm.get_pretrained_cfg(each).to_dict() for each in tagged]
    if tag:
        configs = [configs[1 + tagged.index(name)]]
    preprocessings = _most_usual_first([timm_preprocessing(config) for config in configs])
    tensors = network.state_dict()
    outputs = _outputs(tensors, _CLASSES)
    head = tuple(key.rpartition(".")[0] for key in outputs)
    common = {"preprocessings": preprocessings}
    whole = _architecture(f"timm:{base}", core, tensors, head=head, output=next(iter(outputs), ""), **common)
    yield whole
    # With num_classes=0, some networks lose more than their last layer.
    with suppress(Exception), torch.device("meta"):  # Some can't be reset, each with an error of its own.
        network.reset_classifier(0)
    body = network.state_dict()
    if outputs and not any(is_within(key, head) for key in body):
        core = core.model_copy(update={"options": {"num_classes": 0}})
        headless = _architecture(f"timm:{base}", core, body, width=network.num_features, **common)
        if headless.by_name != whole.by_name:
            yield headless


def torchvision_architectures(name: str) -> Iterator[Architecture]:
    import torchvision

    presets = [weights.transforms() for weights in torchvision.models.get_model_weights(name)]
    preprocessings = _most_usual_first([_torchvision_preprocessing(preset) for preset in presets])
    variants: list[Any] = [None]
    if name in _SIDE_HEADS:  # Their pretrained weights switch on a normalisation of their own.
        variants = [{"aux_logits": False, "transform_input": own, "init_weights": False} for own in (True, False)]
    for options in variants:
        core = CoreSpec(library="torchvision", name=name, options=options)
        tensors = torchvision_skeleton(name, options or {}).state_dict()
        output = _outputs(tensors, 1000)[-1]
        common = {"preprocessings": preprocessings, "spare": _SIDE_HEADS.get(name, ())}
        last_layer = output.rpartition(".")[0]
        yield _architecture(f"torchvision:{name}", core, tensors, head=(last_layer,), output=output, **common)
        classifier = output.partition(".")[0]
        if classifier != last_layer:  # It is often replaced as a whole.
            yield _architecture(f"torchvision:{name}", core, tensors, head=(classifier,), **common)


def _torchvision_preprocessing(preset: Any) -> Preprocessing:
    (side,) = preset.crop_size
    (resize,) = preset.resize_size
    transform = ImageTransform(height=side, width=side, resize=resize, interpolation=preset.interpolation.value)
    return Preprocessing(transform=transform, mean=tuple(preset.mean), std=tuple(preset.std))


def transformers_architectures(
    name: str, class_name: str, config: Mapping[str, Any], preprocessings: list[Preprocessing]
) -> Iterator[Architecture]:
    """Under the names of the library's files, and under those of its modules."""
    core = CoreSpec(library="transformers", name=class_name, options=dict(config))
    wrapped: Any = skeleton(core.model_copy(update={"options": {**config, "num_labels": _CLASSES}}))
    namings = {frozenset(tensors): tensors for tensors in (wrapped.saved_tensors(), wrapped.network.state_dict())}
    for tensors in namings.values():
        outputs = _outputs(tensors, _CLASSES)
        base = wrapped.network.base_model_prefix
        head = tuple(key.rpartition(".")[0] if is_within(key, [base]) else key.partition(".")[0] for key in outputs)
        fields: dict[str, Any] = {"head": head, "output": outputs[0], "preprocessings": tuple(preprocessings)}
        if all(is_within(key, [base]) != is_within(key, head) for key in tensors):
            has_pooler = any(is_within(key, [f"{base}.pooler"]) for key in tensors)
            fields |= {"root": f"{base}.", "spare": () if has_pooler else ("pooler",)}
        yield _architecture(f"transformers:{name}", core, tensors, **fields)
