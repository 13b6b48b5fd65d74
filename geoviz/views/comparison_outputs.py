"""A comparison for a terminal, as JSON and as one HTML file."""

import textwrap
from typing import Any

from geoviz.reports.comparison import Comparison
from geoviz.reports.differing_images import ANSWER
from geoviz.views.comparison_sections import comparison_sections
from geoviz.views.comparison_tables import differences_table
from geoviz.views.comparison_words import comparison_notes, conclusion, model_names, protocol_text
from geoviz.views.report_html import html_document
from geoviz.views.table import Table
from geoviz.wording import listed

_WIDTH = 100


def comparison_title(comparison: Comparison) -> str:
    baseline, *others = model_names(comparison)
    return f"{', '.join(others)} against {baseline}"


def main_table(comparison: Comparison) -> Table:
    return differences_table(comparison, [metric for metric in comparison.metrics if not metric.is_detail])


def terminal_comparison(comparison: Comparison) -> list[str | Table]:
    sentences = [f"Differences of shares are in points. {protocol_text(comparison)}"]
    for differing in comparison.differing:
        if differing.name == ANSWER:
            names = listed([image.name for image in differing.images], most=3)
            count = f"Their clean answers differ on {differing.differing:,} of {differing.measured:,} images"
            sentences.append(f"{count}: {names}." if 0 < differing.differing == len(differing.images) else f"{count}.")
    sentences.append(conclusion(comparison))
    heading = f"{comparison_title(comparison)}, on {comparison.data_title}"
    wrapped = (textwrap.fill(sentence, _WIDTH, break_on_hyphens=False) for sentence in sentences)
    return [heading, " ", main_table(comparison), " ", *wrapped]


def comparison_summary(comparison: Comparison) -> dict[str, Any]:
    content = comparison.model_dump(
        mode="json", exclude={"differing": {"__all__": {"images": {"__all__": {"picture"}}}}}
    )
    content["models"] = [
        {
            "model": model.name,
            "architecture": model.card.arch,
            "guessed": model.card.guessed,
            "sources": model.card.sources,
        }
        for model in comparison.models
    ]
    guessed = dict.fromkeys(fact for model in comparison.models for fact in model.card.guessed)
    judged = [each for metric in comparison.metrics if not metric.is_detail for each in metric.differences]
    return content | {
        "conclusion": conclusion(comparison),
        "distinguishable": any(difference.is_clear for difference in judged),
        "guessed": list(guessed),
        "notes": comparison_notes(comparison),
    }


def html_comparison(comparison: Comparison, command: str, title: str = "") -> str:
    return html_document(
        title=title or comparison_title(comparison),
        data_title=comparison.data_title,
        headline=conclusion(comparison),
        notes=comparison_notes(comparison),
        sections=comparison_sections(comparison),
        command=command,
    )
