"""timm's classifiers, built from an architecture's name and its arguments. Nothing is downloaded or opened."""

import re
from collections.abc import Mapping
from typing import Any

from torch import nn

from geoviz.errors import UserError, unknown
from geoviz.models.safe_config import check_plain_arguments

# Arguments that steer timm's factory and loader, where others describe the network.
_OF_THE_LOADER = re.compile(
    r"pretrained(?!_window).*|.*(path|file|dir|url|hub_id|_cls|_cfg|filter|filter_fn)"
    r"|model_name|variant|pruned|device|dtype|features_only|scriptable|exportable|no_jit"
)


def check_architecture(name: str) -> None:
    """Only timm's own list counts, since its factory also takes a repository or a folder for a name."""
    import timm

    if name not in timm.list_models():
        raise unknown("timm architecture", name[:80], timm.list_models())


def timm_network(name: str, arguments: Mapping[str, Any]) -> nn.Module:
    """With new weights, on the default device."""
    import timm

    check_architecture(name)
    for key in filter(_OF_THE_LOADER.fullmatch, arguments):
        raise UserError(f"The config's model_args has '{key[:60]}', which is no part of a network. Remove the entry.")
    check_plain_arguments(arguments)
    network: nn.Module = timm.create_model(name, pretrained=False, **arguments)
    return network
