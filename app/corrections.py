"""Letting the user settle or correct what was worked out about a checkpoint."""

from pathlib import Path
from typing import Any

import streamlit as st

from app import backend, layout, visitor
from geoviz.checkpoints.findings import Findings, Hints
from geoviz.errors import UserError
from geoviz.experiments.imports import Imported, ImportRequest, import_job
from geoviz.experiments.library import ModelFile
from geoviz.experiments.worker import submit
from geoviz.settings import numbers


def start_import(path: Path, data: str | None, hints: Hints) -> None:
    """The page turns to the new model on its next run."""
    store = visitor.store()
    request = ImportRequest.of(ModelFile(str(path), path), backend.dataset(data) if data else None, hints)
    submit(store, job := import_job(store, request))
    st.session_state["_next_model"] = job.id
    st.rerun()


def _again(imported: Imported, findings: Findings, **changes: Any) -> None:
    hints = Hints(**imported.request.hints.model_dump() | changes)
    start_import(Path(imported.request.path), findings.data or None, hints)


def ask(imported: Imported, findings: Findings) -> None:
    assert findings.best and findings.runner_up
    st.warning(layout.plain(findings.question))
    differences = findings.differences()
    with st.container(horizontal=True):
        for side, reading in enumerate((findings.best, findings.runner_up)):
            label = "; ".join(both[side] for both in differences.values()) or reading.architecture
            if st.button("Likelier: " * (side == 0) + layout.plain(label), key=f"reading-{side}"):
                _again(imported, findings, choices=reading.picks)


def offer_trust(imported: Imported, findings: Findings) -> None:
    if findings.best and st.button(f"{findings.best.accuracy:.0%} is about right: go on with this candidate"):
        _again(imported, findings, trust=True)


def correction_form(imported: Imported, findings: Findings) -> None:
    hints, picks = imported.request.hints, findings.best.picks if findings.best else {}
    with st.expander("Correct it"), st.form(f"correct-{imported.job.id}", border=False):
        st.caption("These are the choices that the tensors' shapes leave open, each at the option that fits best.")
        changed: dict[str, str] = {}
        with st.container(horizontal=True):
            for name, options in findings.options.items():
                if len(options := list(dict.fromkeys([picks[name], *options]))) > 1:
                    label = st.selectbox(name.capitalize(), options, width=420 if name == "layout" else 200)
                    changed |= {name: label} if label != picks[name] else {}
        with st.container(horizontal=True):
            mean, std = (
                st.text_input(f"Another {name}", placeholder="one for each channel") for name in ("mean", "std")
            )
            size = st.number_input("Another input size", 4, 1024, hints.input_size)
            weights = st.selectbox("Weights", findings.weights) if len(findings.weights) > 1 else None
        if st.form_submit_button("Rebuild"):
            with layout.explaining_errors():
                scale = _scale(mean, std) or (dict.fromkeys(("mean", "std")) if "normalization" in changed else {})
                _again(imported, findings, choices=changed, input_size=size, weights=weights, **scale)


def _scale(mean: str, std: str) -> dict[str, Any]:
    try:
        return {name: numbers(text) for name, text in (("mean", mean), ("std", std)) if text.strip()}
    except ValueError as error:
        raise UserError(f"{error} Separate the channels by commas.") from None
