"""A pretrained ResNet's features, in which images are paired. It has no decoder, so they move elsewhere."""

import os
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoviz.data.dataset import as_float
from geoviz.errors import UserError
from geoviz.models.classifier import Normalize
from geoviz.models.library_networks import CoreSpec, build_core, torchvision_skeleton
from geoviz.transport.settings import DEFAULT_WEIGHTS

_FILE = "model.safetensors"
_SIDE = 64
# By the number of blocks in layer3, and whether they are bottlenecks.
_NAMES = {(2, False): "resnet18", (6, False): "resnet34", (6, True): "resnet50", (23, True): "resnet101"}


def cached_weights(name: str) -> Path | None:
    """The file that `name` stands for, if it is on this machine. Asks no other host."""
    from huggingface_hub import try_to_load_from_cache

    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if path.exists():
        return path / _FILE if path.is_dir() else path
    try:
        found = try_to_load_from_cache(name, _FILE)
    except ValueError:
        return None
    return Path(found) if isinstance(found, str) else None


def weights_file(name: str) -> Path:
    """A safetensors file, a folder that holds one, or a model on the Hugging Face hub, which is downloaded once."""
    from huggingface_hub import hf_hub_download

    try:
        return cached_weights(name) or Path(hf_hub_download(name, _FILE))
    except Exception as error:  # The hub's client has errors of several libraries.
        reason = str(error).strip().splitlines()[0]
        raise UserError(
            f"The ResNet weights '{name}' (--resnet-weights) are no file, and the hub didn't give them ({reason}). "
            f"Name a model such as {DEFAULT_WEIGHTS}, or a {_FILE} on this machine."
        ) from None


def _first_mismatch(stored: dict[str, Tensor], wanted: dict[str, Tensor]) -> str | None:
    """The first difference that would change the features. The head and the batch norms' counters aren't used."""
    for key in wanted | stored:
        if key.startswith("fc.") or key.endswith("num_batches_tracked"):
            continue
        if key not in stored:
            return f"it lacks {key}"
        if key not in wanted:
            return f"it also has {key}"
        if stored[key].shape != wanted[key].shape:
            return f"{key} has the shape {list(stored[key].shape)}, not {list(wanted[key].shape)}"
        if not stored[key].float().isfinite().all():
            return f"{key} holds NaN or infinite values"
    return None


class ResNetFeatures(nn.Module):
    def __init__(self, name: str) -> None:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        super().__init__()
        self.file = weights_file(name)
        self.normalize = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        try:
            tensors = load_file(self.file)
            blocks = len({key.split(".")[1] for key in tensors if key.startswith("layer3.")})
            architecture = _NAMES[blocks, "layer1.0.conv3.weight" in tensors]
        except (KeyError, SafetensorError):
            raise UserError(
                f"'{name}' is not a ResNet-18, -34, -50 or -101 as safetensors with timm's or torchvision's names. "
                f"Use {DEFAULT_WEIGHTS}."
            ) from None
        if mismatch := _first_mismatch(tensors, torchvision_skeleton(architecture, {}).state_dict()):
            raise UserError(f"'{name}' doesn't fit torchvision's {architecture}: {mismatch}. Use {DEFAULT_WEIGHTS}.")
        self.network = build_core(CoreSpec(library="torchvision", name=architecture), tensors)
        self.network.fc = nn.Identity()
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        """Of unit length, so that pairing goes by what an image shows and not by its contrast."""
        resized = (F.interpolate(as_float(some), _SIDE, mode="bilinear") for some in images.split(64))
        return F.normalize(torch.cat([self.network(self.normalize(some)) for some in resized]), dim=1)
