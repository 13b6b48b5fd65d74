"""The heads that people put on a pretrained body: linear layers, with any norms and activations between them."""

from collections.abc import Iterator

from torch import Tensor

from geoviz.checkpoints.families import family as parts
from geoviz.checkpoints.families.family import Options, Picks
from geoviz.checkpoints.units import Unit, Weights
from geoviz.models.blueprint import Layer, Layers

Head = tuple[Unit, ...]
_MOST_UNITS = 12
_IMAGENET_CLASSES = 1000
_ACTIVATIONS = {"ReLU": 0, "none": 1.2, "GELU": 1.5, "SiLU": 1.8, "Hardswish": 1.8, "Tanh": 1.8, "LeakyReLU 0.01": 2.5}
_OWN_NAMES = "new head."  # so that none of its tensors is taken for one of the body's


def possible_heads(units: list[Unit], width: int) -> list[Head]:
    """The chains of these layers that take so many features, the likeliest first."""
    units = [unit for unit in units if unit.kind in ("linear", "batch norm", "group norm")]
    if len(units) > _MOST_UNITS:
        return []
    # transformers' base models bring a pooler, whether or not their owner uses it.
    without_pooler = [unit for unit in units if not _is_pooler(unit)]
    heads = dict.fromkeys([*_chains(without_pooler, width), *_chains(units, width)])
    classifiers = [head for head in heads if _linears(head) and not _is_pooler(_linears(head)[-1])]
    return sorted(classifiers, key=lambda head: head[-1].outputs == _IMAGENET_CLASSES)


def _is_pooler(unit: Unit) -> bool:
    return "pooler." in unit.name


def _linears(head: Head) -> list[Unit]:
    return [unit for unit in head if unit.kind == "linear"]


def _chains(units: list[Unit], width: int) -> Iterator[Head]:
    fitting = [unit for unit in units if unit.inputs == width]
    # Layers that keep the width come first, in the file's order. At the others, the chain may branch.
    kept = sorted((unit for unit in fitting if unit.outputs == width), key=lambda unit: not _is_pooler(unit))
    following = [unit for unit in fitting if unit not in kept]
    if not following:
        yield tuple(kept)
    for unit in following:
        for rest in _chains([other for other in units if other not in fitting], unit.outputs):
            yield (*kept, unit, *rest)


def _label(head: Head) -> str:
    return ", ".join(unit.name for unit in _linears(head))


def head_choices(heads: list[Head], weights: Weights) -> dict[str, Options]:
    choices: dict[str, Options] = {}
    if len(heads) > 1:
        choices["head"] = {_label(head): 0.3 * rank for rank, head in enumerate(heads)}
    hidden = [head[head.index(_linears(head)[0]) : -1] for head in heads]
    if any(unit.kind == "linear" and not _is_pooler(unit) for units in hidden for unit in units):
        choices["head activation"] = _activation_costs(heads, weights)
    if any(unit.kind != "linear" for units in hidden for unit in units):
        choices["head order"] = {"norm, activation": 0, "activation, norm": 0.5}
    return choices


def _activation_costs(heads: list[Head], weights: Weights) -> Options:
    """A file of whole modules names the head's own."""
    parents = {unit.name.rpartition(".")[0] for head in heads for unit in head}
    stated = {module.get("class") for path, module in weights.modules.items() if path.rpartition(".")[0] in parents}
    return {label: -1 if label.split()[0] in stated else cost for label, cost in _ACTIVATIONS.items()}


def head_tensors(heads: list[Head], weights: Weights) -> dict[str, Tensor]:
    """The file's tensors, with those of the heads under the names that `head_layers` uses."""
    names = {unit.name for head in heads for unit in head}
    return {
        _OWN_NAMES + key if key.rpartition(".")[0] in names else key: tensor for key, tensor in weights.tensors.items()
    }


def head_layers(heads: list[Head], weights: Weights, picks: Picks) -> Layers:
    if not heads:
        return ()
    head = next((head for head in heads if _label(head) == picks.get("head")), heads[0])
    label = picks.get("head activation", "none")
    activation = () if label == "none" else parts.activation(label, weights)
    layers: Layers = (Layer("flatten"),)
    pending: Layers = ()  # the activation of the last linear layer
    for unit in head:
        if unit.kind == "linear" or picks.get("head order") == "activation, norm":
            layers += pending
            pending = ()
        name = _OWN_NAMES + unit.name
        if unit.kind == "linear":
            layers += (Layer("linear", name=name),)
            pending = (Layer("Tanh"),) if _is_pooler(unit) else activation
        else:  # On a vector, a layer norm is a group norm of one group.
            layers += (Layer(unit.kind, (1e-5 if unit.kind == "batch norm" else 1,), name),)
    return layers
