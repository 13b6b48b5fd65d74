"""What an answer is compared with: its label or, where the data has none, the model's own clean answer."""

from typing import Any

from geoviz.data.dataset import Split
from geoviz.evaluation.accuracy import with_own_answers
from geoviz.library.opening import Subject

# The keys of a JSON summary that need labels, and what each figure is called under `agreement`.
_AGREEMENT_KEYS = {
    "clean_accuracy": "clean",
    "robust_accuracy": "robust",
    "robust_interval": "robust_interval",
    "certified_accuracy": "certified",
}


def reference_examples(subject: Subject, limit: int | None) -> Split:
    """This many test examples, with the answers that the model should give as their labels."""
    return with_references(subject, subject.data.test.limited(limit))


def with_references(subject: Subject, examples: Split) -> Split:
    """Without labels this runs the model, so choose the examples first."""
    return examples if subject.data.labelled else with_own_answers(subject.model, examples)


def as_agreement(summary: dict[str, Any], **more_keys: str) -> dict[str, Any]:
    """The summary of unlabelled data: its accuracies are null, and their figures stand under `agreement`."""
    names = {key: name for key, name in (_AGREEMENT_KEYS | more_keys).items() if key in summary}
    agreement = {name: summary[key] for key, name in names.items()}
    return summary | dict.fromkeys(names) | {"agreement": agreement}
