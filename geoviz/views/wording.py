"""The words for a figure. Without labels nothing is known to be right: a model can only keep its answer."""

from typing import NamedTuple


class Wording(NamedTuple):
    is_right: str  # "it ... on 90% of the images"
    answers: str  # those that damage or an attack can take away
    accuracy: str  # the title of an axis or a column
    certified_accuracy: str


_LABELLED = Wording(
    is_right="is right", answers="right answers", accuracy="Accuracy", certified_accuracy="Certified accuracy"
)
_UNLABELLED = Wording(
    is_right="keeps its answer",
    answers="answers",
    accuracy="Keeps its answer",
    certified_accuracy="Provably keeps its answer",
)


def wording(labelled: bool) -> Wording:
    return _LABELLED if labelled else _UNLABELLED
