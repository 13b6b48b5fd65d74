"""Finding the mean and std that a model's own normaliser keeps in its state dict."""

from collections import defaultdict

from torch import Tensor

from geoviz.checkpoints.contents import MEAN_NAME, STD_NAME

Scale = tuple[tuple[float, ...], tuple[float, ...]]  # mean and std


def stored_scale(tensors: dict[str, Tensor]) -> tuple[Scale | None, list[str]]:
    """The scale, for pixels from 0 to 1, and the keys that hold it. None unless all normalisers in the file agree."""
    owners: dict[str, list[str]] = defaultdict(list)
    for key, value in tensors.items():
        if value.numel() in (1, 3):
            owners[key.rpartition(".")[0]].append(key)
    scales: set[Scale] = set()
    keys: list[str] = []
    for own in owners.values():
        means = [key for key in own if MEAN_NAME.fullmatch(key.rpartition(".")[2])]
        stds = [key for key in own if STD_NAME.fullmatch(key.rpartition(".")[2])]
        if len(means) == len(stds) == 1 and tensors[stds[0]].min() > 0:
            scales.add(_scale(tensors[means[0]], tensors[stds[0]]))
            keys += means + stds
    return (scales.pop(), keys) if len(scales) == 1 else (None, [])


def _scale(mean: Tensor, std: Tensor) -> Scale:
    # Pixels from 0 to 1 have no such statistics, so these are for pixels from 0 to 255.
    white = 255 if mean.max() > 1 or std.min() > 16 else 1

    def rounded(values: Tensor) -> tuple[float, ...]:
        return tuple(float(f"{value / white:.6g}") for value in values.flatten().tolist())

    return rounded(mean), rounded(std)
