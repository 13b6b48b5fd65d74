"""The choices that a file leaves open, and the network that each combination of them makes."""

import itertools

from geoviz.checkpoints.evidence import VIEWS
from geoviz.checkpoints.families.family import Family, Options, Picks
from geoviz.checkpoints.findings import SCALE, SIZE, VIEW, Hints
from geoviz.checkpoints.preprocessing import Scale, exported_scales, input_layers, scale_label, scales
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.models.blueprint import Layers


class OpenChoices:
    """Of some families, on one data set or on none."""

    def __init__(self, families: list[Family], data: Dataset | None, hints: Hints) -> None:
        self.data = data
        self.scales: dict[str, Scale] = {}
        self.options: dict[Family, dict[str, Options]] = {}
        for family in families:
            options = _with_given(self._scales(family), hints)
            self.scales |= {scale_label(each): each for each in options}
            costs = {scale_label(each): cost for each, cost in options.items()}
            self.options[family] = family.choices | {SCALE: costs, VIEW: VIEWS}
        self.fixed = {name: self._known(name, label) for name, label in hints.choices.items()}

    def _scales(self, family: Family) -> dict[Scale, float]:
        if family.weights.scale:
            return {family.weights.scale: 0}
        if family.is_onnx:
            return exported_scales(self.data, self.channels(family))
        return family.scales or scales(self.data, self.channels(family))

    def _known(self, name: str, label: str) -> str:
        known = [option for choices in self.options.values() for option in choices.get(name, ())]
        for option in known:
            if option.casefold() == label.casefold():
                return option
        among = ", ".join(list(dict.fromkeys(known or itertools.chain(*self.options.values())))[:12])
        raise UserError(f"This network can't have '{name}={label}'. Choose from: {among}.")

    def channels(self, family: Family) -> int:
        return family.channels or (self.data.spec.shape[0] if self.data else 3)

    def picks(self, family: Family, changes: Picks) -> dict[str, str]:
        """The most usual options, but for these changes and whatever the user has fixed."""
        choices = self.options[family]
        picks = {name: min(options, key=options.__getitem__) for name, options in choices.items()}
        wanted = {**changes, **self.fixed}
        return picks | {name: label for name, label in wanted.items() if label in choices.get(name, ())}

    def prior(self, family: Family, picks: Picks) -> float:
        costs = (options[picks[name]] - min(options.values()) for name, options in self.options[family].items())
        return family.cost + sum(costs)

    def layers(self, family: Family, picks: Picks) -> Layers:
        size = family.sizes[picks[SIZE]]
        shape = self.data.spec.shape if self.data else ()
        return input_layers(size, self.scales[picks[SCALE]], shape, self.channels(family)) + family.build(picks)

    def are_settled(self) -> bool:
        """Whether there is only one way to read the file."""
        (choices, *others) = self.options.values()
        still_open = {name for name, options in choices.items() if len(options) > 1} - {VIEW, *self.fixed}
        return not (others or still_open)


def _with_given(options: dict[Scale, float], hints: Hints) -> dict[Scale, float]:
    """A mean that is given alone leaves the std open, and the other way round."""
    costs: dict[Scale, float] = {}
    for (mean, std), cost in sorted(options.items(), key=lambda each: each[1]):
        costs.setdefault((hints.mean or mean, hints.std or std), cost)
    return costs if hints.mean or hints.std else options
