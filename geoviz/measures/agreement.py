"""Figures on data without labels, which are agreement with the model's own clean answers, and no accuracies."""

from typing import Any

# The keys of a JSON summary that need labels, and what each figure is called under `agreement`.
_AGREEMENT_KEYS = {
    "clean_accuracy": "clean",
    "robust_accuracy": "robust",
    "robust_interval": "robust_interval",
    "certified_accuracy": "certified",
}


def as_agreement(summary: dict[str, Any], **more_keys: str) -> dict[str, Any]:
    """The summary of unlabelled data: its accuracies are null, and their figures stand under `agreement`."""
    names = {key: name for key, name in (_AGREEMENT_KEYS | more_keys).items() if key in summary}
    agreement = {name: summary[key] for key, name in names.items()}
    return summary | dict.fromkeys(names) | {"agreement": agreement}
