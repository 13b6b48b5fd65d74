"""A report as JSON."""

from typing import Any

from geoviz.checkpoints.findings import Findings
from geoviz.reports.grades import attack_grade, damage_grade
from geoviz.reports.references import measured_references, published_references
from geoviz.reports.report import Report
from geoviz.views.scorecard import scorecard
from geoviz.views.verdict import headline, verdict


def summary(report: Report, findings: Findings | None) -> dict[str, Any]:
    sentences = []
    if findings and findings.question:
        sentences.append(findings.question)
    if headline(report):
        sentences.append(headline(report))
    references = {"measured": measured_references(report), "published": published_references(report)}
    content = {
        "architecture": report.card.arch,
        "clean_accuracy": report.clean and report.clean.accuracy,
        "normalization": {"mean": list(report.card.mean), "std": list(report.card.std)},
        "guessed": report.card.guessed,
        "sources": report.card.sources,
        "grades": {"damage": damage_grade(report), "attack": attack_grade(report)},
        "scorecard": [score.model_dump() for score in scorecard(report)],
        "verdict": sentences + verdict(report),
        **report.model_dump(mode="json"),
        "references": {name: each and each.model_dump(mode="json") for name, each in references.items()},
        "findings": findings and findings.model_dump(mode="json"),
    }
    if not report.labelled:
        _move_to_agreement(content)
    return content


def _move_to_agreement(content: dict[str, Any]) -> None:
    """Every figure that would be read as an accuracy becomes null."""

    def taken(part: dict[str, Any] | None, key: str) -> Any:
        if part is None:
            return None
        figures = part[key]
        part[key] = None
        return figures

    taken(content, "clean_accuracy")
    confusion = taken(content["clean"], "confusion") or []
    content["agreement"] = {
        "clean": taken(content["clean"], "accuracy"),
        "answers": [[answer, count] for _, answer, count in confusion],
        "attacks": {curve["norm"]: taken(curve, "accuracy") for curve in content["attacks"]},
        "corruptions": taken(content["corruptions"], "accuracy"),
        "certified": taken(content["smoothed"], "certified_accuracy"),
        "peers": content["peers"],
    }
    content["peers"] = []
