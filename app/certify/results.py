"""Certificates as curves and tables, with their downloads."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from app.widgets import layout
from geoviz.measures.certification_job import StoredCertification
from geoviz.sweeps.published import Overlay
from geoviz.views.certificates import certificate_figure
from geoviz.views.result_tables import paper_table, radius_table


def show_certificates(
    stored: dict[str, StoredCertification], colours: dict[str, str], overlays: Sequence[Overlay] = ()
) -> None:
    """`stored` is by the model's name, and all on the same images. With a fixed n, only the last look is valid."""
    found = {name: each.certificate for name, each in stored.items() if each.certificate}
    found = {name: each for name, each in found.items() if each.finished or each.settings.live or each.settings.radii}
    if not found:
        return
    request = next(iter(stored.values())).request
    layout.chart(certificate_figure(found, colours, overlays, request.labelled), "certified")
    caption = (
        f"{request.images:,} test images of {layout.plain(request.data_title)}. Bands are 95% sampling "
        "intervals, and an abstention counts as an error. "
        f"Each certificate is false with a chance of at most α = {request.settings.alpha:g}."
    )
    if not request.labelled:
        caption += " The images have no labels, so each is compared with the model's own answer to it."
    if not all(each.finished for each in found.values()):
        caption += " Under a solid line is proved, above a dotted one is out of reach at this σ, "
        caption += "and between them is open."
    st.caption(caption)
    table = paper_table(found)
    logs = [
        partial(layout.download, f"TSV of {name}", stored[name].tsv(), f"{name}.tsv")
        for name, each in found.items()
        if each.has_full_radii
    ]
    latex = partial(layout.download, "LaTeX", table.latex(), "certified-accuracy.tex")
    layout.wide_table(table, "certified-accuracy", latex, *logs)
    with st.expander("Intervals, and what is still open"):
        layout.table(radius_table(found, request.labelled), "certified-by-radius")
