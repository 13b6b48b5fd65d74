"""How often recognition finds the very network from a few hundred images, where wrong ones can fit as well.

Usage: python -m benchmarks.few_images. Recognition was tuned on other seeds.
"""

import random
import tempfile
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import geoviz
from benchmarks.checkpoint_zoo import HALF, MNIST, RAW, Entry, prepared, stack
from benchmarks.timing import show
from geoviz.data.dataset import Split
from geoviz.views.table import Table

SEEDS = range(2000, 2060)


def random_recipe(choose: random.Random, outputs: int) -> str:
    style = choose.choice(["stride", "stride", "pool", "pool", "mixed", "mlp"])
    words = []
    if style != "mlp":
        is_padded = choose.random() < 0.4
        for depth, width in enumerate([choose.choice([4, 6, 8]), choose.choice([10, 12, 16])]):
            size = choose.choice([3, 5])
            convolution = f"c{width}k{size}p{size // 2 if is_padded else 0}"
            is_strided = style == "stride" or (style == "mixed" and depth == 0)
            words.append(f"{convolution}s2 r" if is_strided else f"{convolution} r m")
    words.append("f")
    if style == "mlp" or choose.random() < 0.4:
        words.append("l32 r")
    return " ".join([*words, f"l{outputs}"])


def of_classes(split: Split, digits: list[int]) -> Split:
    """Labelled by their positions in `digits`."""
    split = split.subset(torch.isin(split.labels, torch.tensor(digits)).nonzero().flatten())
    return replace(split, labels=torch.searchsorted(torch.tensor(digits), split.labels))


def trained(entry: Entry, train: Split) -> nn.Module:
    model = stack(1, 28, entry.recipe).train()
    optimizer = torch.optim.Adam(model.parameters(), 0.004)
    for rows in torch.randint(len(train), (400, 64)):
        optimizer.zero_grad()
        F.cross_entropy(model(prepared(train.inputs(rows), entry)), train.labels[rows]).backward()
        optimizer.step()
    return model.eval()


def outcome(seed: int, path: Path) -> str:
    choose = random.Random(seed)
    torch.manual_seed(seed)
    sample = geoviz.load_dataset()
    outputs = choose.choice([2, 10])
    digits = sorted(choose.sample(range(10), 2 if outputs == 2 else choose.choice([3, 10])))
    entry = Entry(sample.name, choose.choice([RAW, RAW, MNIST, HALF]), random_recipe(choose, outputs))
    model = trained(entry, of_classes(sample.train, digits) if outputs == 2 else sample.train)
    torch.save(model.state_dict(), path)
    test = of_classes(sample.test.limited(choose.choice([200, 600])), digits)
    data = replace(sample, name="few", class_names=tuple(map(str, digits)), train=test, test=test, undivided=True)
    try:
        with warnings.catch_warnings(record=True, action="always") as warned:
            rebuilt = geoviz.load_model(path, replace(data, ordered_by="folders"))
    except geoviz.UserError:
        return "Refused"
    wanted = test.labels if outputs == 2 else torch.tensor(digits)[test.labels]
    result = compared(model(prepared(test.inputs(), entry)), rebuilt(test.inputs()), wanted)
    is_called_a_guess = any("was guessed" in str(each.message) for each in warned)
    return result if is_called_a_guess else f"{result}, and not called a guess"


def compared(true_logits: Tensor, our_logits: Tensor, wanted: Tensor) -> str:
    if torch.allclose(true_logits, our_logits, atol=1e-3):
        return "The same logits"
    true_hits, our_hits = (int((logits.argmax(dim=1) == wanted).sum()) for logits in (true_logits, our_logits))
    return f"Other logits; the count of right answers differs by {abs(true_hits - our_hits)}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        counts = Counter(outcome(seed, Path(folder) / f"{seed}.pt") for seed in SEEDS)
    show(f"{len(SEEDS)} networks", Table(["Outcome", "Networks"], [[name, n] for name, n in sorted(counts.items())]))


if __name__ == "__main__":
    main()
