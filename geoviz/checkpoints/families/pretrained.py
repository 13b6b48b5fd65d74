"""The classifiers of timm, torchvision and transformers. Each starts from its library's own preprocessing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

from geoviz.checkpoints.bare_weights import BareNetwork
from geoviz.checkpoints.families.family import SIZE, Family, Picks
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.input_sizes import Sizes, decodes_photographs, library_sizes, size_costs
from geoviz.checkpoints.new_heads import head_choices, head_layers, head_tensors
from geoviz.checkpoints.preprocessing import library_scales
from geoviz.data.dataset import Dataset
from geoviz.models.blueprint import Layer, Layers
from geoviz.models.library_preprocessing import Preprocessing

_MOST_WEIGHTS = 4e8  # that are held at once, over all the networks of the same shapes
_MOST_TRIED = 12
_NEXT_MOST_USUAL = 0.1  # the cost of each step down the list


def distinct_networks(networks: list[BareNetwork]) -> list[BareNetwork]:
    """Those that are worth running: of several names for one function, the first stands for all."""
    size = sum(tensor.numel() for tensor in networks[0].tensors.values()) if networks else 1
    tried = networks[: min(_MOST_TRIED, max(2, int(_MOST_WEIGHTS // size)))]
    if len(tried) < 2:
        return tried
    distinct: list[BareNetwork] = []
    outputs: list[torch.Tensor] = []
    for network in tried:
        side = network.side or network.architecture.preprocessings[0].transform.height
        probe = torch.randn(1, network.channels, side, side, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            output = network.core(probe).flatten()
        if any(output.shape == other.shape and torch.allclose(output, other, 1e-4, 1e-6) for other in outputs):
            del network.core
        else:
            distinct.append(network)
            outputs.append(output)
    return distinct


def families(
    networks: list[BareNetwork], same_shapes: list[BareNetwork], data: Dataset | None, hints: Hints
) -> Iterator[Family]:
    """`same_shapes` are all the networks that the weights fit. Their preprocessings are worth trying too."""
    if data and data.spec.kind != "image":
        return
    for rank, network in enumerate(networks):
        weights = network.weights
        listed = [each for other in (network, *same_shapes) for each in other.architecture.preprocessings]
        preprocessings = list(dict.fromkeys(listed))
        input_sizes = _sizes(network, preprocessings, data, hints)
        head_options = head_choices(network.heads, weights)
        starts = [{name: label} for name, options in head_options.items() for label in options if name == "head"]
        if not decodes_photographs(data):
            starts += [{SIZE: label} for label, size in input_sizes.items() if size.tried_first]
        yield Family(
            title=network.architecture.name.replace(":", " "),
            weights=replace(weights, tensors=head_tensors(network.heads, weights)),
            choices={SIZE: size_costs(input_sizes), **head_options},
            sizes=input_sizes,
            build=partial(_build, network=network),
            channels=network.channels,
            cost=_NEXT_MOST_USUAL * rank,
            starts=[{}, *starts],
            core=network.core,
            core_spec=network.spec,
            scales=library_scales(preprocessings, network.channels, data),
            unused=network.unused,
            same_shapes=list(dict.fromkeys(other.architecture.name for other in same_shapes)),
        )


def _sizes(network: BareNetwork, preprocessings: list[Preprocessing], data: Dataset | None, hints: Hints) -> Sizes:
    transforms = [each.transform.model_copy(update={"channels": network.channels}) for each in preprocessings]
    return library_sizes(transforms, network.side, data, hints)


def _build(picks: Picks, network: BareNetwork) -> Layers:
    layers = (Layer("core"), *head_layers(network.heads, network.weights, picks))
    return (Layer("reverse channels"), *layers) if network.architecture.preprocessings[0].bgr else layers
