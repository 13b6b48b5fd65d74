"""How many of timm's architectures are found from their bare weights: python -m benchmarks.bare_weights [--sample N]

Each is built without memory, with a head for 7 classes, under a wrapper's prefix. Only names and shapes are used.
"""

import argparse
import random
from collections import defaultdict

import timm
import torch

from geoviz.checkpoints.bare_weights import bare_networks
from geoviz.checkpoints.findings import Hints
from geoviz.checkpoints.units import Weights

FEW = 8
FOUND = ("found alone", f"among at most {FEW} of the same shapes")


def outcome(name: str) -> str:
    with torch.device("meta"):
        network = timm.create_model(name, num_classes=7)
    tensors = {f"module.backbone.{key}": tensor for key, tensor in network.state_dict().items()}
    if not any(tensor.dim() > 1 and len(tensor) == 7 for tensor in tensors.values()):
        return "has no head"
    weights = Weights(name="", tensors=tensors, as_saved=tensors, ordered=False)
    candidates = {each.architecture.name for each in bare_networks(weights, Hints())}
    if f"timm:{name}" not in candidates:
        return "not found"
    if len(candidates) > FEW:
        return f"among more than {FEW}"
    return FOUND[0] if len(candidates) == 1 else FOUND[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, help="Take this many architectures, drawn at random.")
    sample = parser.parse_args().sample
    names = timm.list_models()
    if sample:
        names = sorted(random.Random(0).sample(names, sample))
    by_outcome = defaultdict(list)
    for name in names:
        by_outcome[outcome(name)].append(name)
    for text, members in by_outcome.items():
        print(f"{text}: {len(members):,}" + ("" if text in FOUND else f" ({', '.join(members)})"))
    found = sum(len(by_outcome[text]) for text in FOUND)
    print(f"timm {timm.__version__}: {found:,} of {len(names):,} ({found / len(names):.1%})")


if __name__ == "__main__":
    main()
