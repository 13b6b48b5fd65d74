"""The words for a figure. Without labels nothing is known to be right: a model can only keep its answer."""

from typing import NamedTuple


class Wording(NamedTuple):
    is_right: str  # as in "it ... on 90% of the images"
    is_certified: str
    answers: str  # those that damage or an attack can take away
    survive: str  # after a share of those answers
    accuracy: str  # the title of an axis or a column
    certified_accuracy: str
    survival: str  # the title of a share of those answers


_LABELLED = Wording(
    is_right="is right",
    is_certified="is certified",
    answers="right answers",
    survive="of its right answers survive",
    accuracy="Accuracy",
    certified_accuracy="Certified accuracy",
    survival="Stays right",
)
_UNLABELLED = Wording(
    is_right="keeps its answer",
    is_certified="provably keeps its answer",
    answers="answers",
    survive="of the time it keeps its answer",
    accuracy="Keeps its answer",
    certified_accuracy="Provably keeps its answer",
    survival="Keeps its answer",
)


def wording(labelled: bool) -> Wording:
    return _LABELLED if labelled else _UNLABELLED
