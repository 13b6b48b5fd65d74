"""transformers' image classifiers, built from a class's name and its config. Nothing is downloaded or opened."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.errors import UserError, unknown
from geoviz.models.safe_config import check_names_nothing, check_plain_arguments

_UNSUPPORTED = {
    "dinat": "needs the natten library's own kernels",
    "imagegpt": "takes colours as tokens, not pixels",
    "shieldgemma2": "takes text as well as an image",
    "siglip2": "takes patches with a mask, not an image of one size",
    "timm_wrapper": "is built by timm",
}


def import_transformers() -> Any:
    os.environ["USE_HUB_KERNELS"] = "NO"  # Otherwise it may fetch layers' code from the hub.
    import transformers

    return transformers


def image_classifiers() -> dict[str, tuple[str, ...]]:
    """The library's own table: the names of its classes for each model type."""
    import_transformers()
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES as table

    return {kind: (names,) if isinstance(names, str) else tuple(names) for kind, names in table.items()}


def classifier_class(name: str) -> Any:
    model_types = {each: kind for kind, names in image_classifiers().items() for each in names}
    if name not in model_types:
        raise unknown("image classifier of transformers", name[:80], model_types)
    if reason := _UNSUPPORTED.get(model_types[name]):
        raise UserError(f"{name} {reason}, so geoviz can't build it. Export it to ONNX, from pixels to logits.")
    return getattr(import_transformers(), name)


def network_arguments(config_class: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    """Only the entries that this network's config declares: none of those that steer the library's loader."""
    check_names_nothing(config)
    inherited = {field.name for field in dataclasses.fields(import_transformers().PreTrainedConfig)}
    declared = {field.name for field in dataclasses.fields(config_class)} - inherited
    kept = {}
    for key, value in config.items():
        if key in config_class.sub_configs and value is not None:
            kept[key] = network_arguments(config_class.sub_configs[key], value)
        elif config_class.attribute_map.get(key, key) in {*declared, "num_labels"} and not key.startswith("_"):
            kept[key] = value
    check_plain_arguments(kept)
    return kept


class TransformersNetwork(nn.Module):
    """With new weights, on the default device. It returns the logits alone."""

    def __init__(self, name: str, config: Mapping[str, Any]) -> None:
        super().__init__()
        network_class = classifier_class(name)
        config_class = network_class.config_class
        attention = "sdpa" if network_class._supports_sdpa else "eager"
        with _quietly():
            settings = config_class(**network_arguments(config_class, config), attn_implementation=attention)
            self.network = network_class(settings)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(images).logits
        return logits

    def saved_tensors(self) -> dict[str, Tensor]:
        """Under the names in the library's files, which outlast its changes to the layers."""
        from transformers.core_model_loading import revert_weight_conversion

        return dict(revert_weight_conversion(self.network, self.network.state_dict()))

    def converted(self, saved: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The saved tensors under this module's names. It takes them on, so it must be a skeleton."""
        from transformers.conversion_mapping import get_model_conversion_mapping
        from transformers.core_model_loading import convert_and_load_state_dict_in_model
        from transformers.modeling_utils import LoadStateDictConfig

        network = self.network
        loading = LoadStateDictConfig(weight_mapping=get_model_conversion_mapping(network), dtype=torch.float32)
        with _quietly():
            outcome, _ = convert_and_load_state_dict_in_model(network, dict(saved), loading)
        tensors = {name: tensor for name, tensor in network.state_dict().items() if not tensor.is_meta}
        # What didn't fit comes back too, so that the caller can say so.
        obsolete = network._keys_to_ignore_on_load_unexpected or ()
        for name in outcome.unexpected_keys:
            if not any(re.search(pattern, name) for pattern in obsolete):
                tensors[name] = torch.empty(0)
        for name, saved_shape, _ in outcome.mismatched_keys:
            tensors[name] = torch.empty(saved_shape, device="meta")
        return {f"network.{name}": tensor for name, tensor in tensors.items()}


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the library's progress bars and its remarks on defaults."""
    logging = import_transformers().utils.logging
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
