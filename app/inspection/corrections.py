"""Letting the user settle or correct what was worked out about a checkpoint."""

from pathlib import Path
from typing import Any, get_args

import streamlit as st

from app.server import backend, visitor
from app.widgets import layout
from geoviz.checkpoints.findings import SCALE, Filter, Findings, Hints
from geoviz.data.classes import class_names_text, names_for_outputs, parse_class_names
from geoviz.data.image_fit import Fit
from geoviz.data.loading import needs_download
from geoviz.errors import UserError
from geoviz.jobs.worker import submit
from geoviz.library.import_history import mark_chosen
from geoviz.library.imports import Import, ImportRequest
from geoviz.library.model_files import ModelFile
from geoviz.models.classifier import ModelCard
from geoviz.settings import numbers
from geoviz.views.model_facts import FACT_NAMES

_ARCH_HELP = "For bare weights: timm:NAME or torchvision:NAME."
_LONG_LABEL = 24


def start_import(path: Path, data: str | None, hints: Hints) -> None:
    """The page turns to the new model on its next run."""
    store = visitor.store()
    request = ImportRequest.of(ModelFile(str(path), path), backend.dataset(data) if data else None, hints)
    job = Import.create(store, request)
    mark_chosen(job)
    submit(store, job)
    st.session_state["_next_model"] = job.id
    st.rerun()


def _correct(imported: Import, findings: Findings, choices: dict[str, str], **changes: Any) -> None:
    """Earlier corrections stay."""
    hints = imported.request.hints.corrected(choices, **changes)
    start_import(Path(imported.request.path), findings.data or None, hints)


def judge_on_new_data(imported: Import | None, card: ModelCard, data_name: str | None) -> None:
    """Bare weights that came before their images have only a library's defaults. Labelled images can do better."""
    findings = imported.result if imported else None
    if not (imported and findings and findings.picks and data_name) or findings.best or not card.guessed:
        return
    path = Path(imported.request.path)
    if findings.data != data_name and path.exists() and backend.dataset(data_name).labelled:
        start_import(path, data_name, imported.request.hints)


def retry_on_new_data(imported: Import, data_name: str | None) -> None:
    """A refusal, or a search that began with no data, gives way as soon as other data is chosen."""
    request = imported.request
    if not (data_name and request.data and Path(request.path).exists()):
        return
    if request.data_fingerprint and request.data == [backend.dataset(data_name).name]:
        return
    is_refused = imported.status.state == "failed" or bool(imported.result and imported.result.doubt)
    if is_refused or (imported.result is None and not request.data_fingerprint):
        visitor.store().cancel(imported.job)
        start_import(Path(request.path), data_name, request.hints.without_conclusions())


def ask(imported: Import, findings: Findings) -> None:
    assert findings.best and findings.runner_up
    st.warning(layout.message(findings.question))
    differences = findings.differences()
    with st.container(horizontal=True):
        for side, reading in enumerate((findings.best, findings.runner_up)):
            label = layout.plain("; ".join(both[side] for both in differences.values()) or reading.architecture)
            if st.button(f"Likelier: {label}" if side == 0 else label, key=f"reading-{side}"):
                arch = findings.hints_for(side, imported.request.hints).arch
                _correct(imported, findings, reading.picks, arch=arch)


def offer_trust(imported: Import, findings: Findings) -> None:
    if findings.best and st.button(f"{findings.best.accuracy:.0%} is about right: go on with this candidate"):
        _correct(imported, findings, {}, trust=True)


def correction_form(imported: Import, findings: Findings, expanded: bool = False) -> None:
    hints = imported.request.hints
    with st.expander("Correct it", expanded), st.form(f"correct-{imported.job.id}", border=False):
        changed = _changed_choices(findings)
        st.caption("Declare what you know. Whatever stays empty is read from the file, or else guessed.")
        with st.container(horizontal=True):
            arch = st.text_input("Architecture", hints.arch or "", placeholder="timm:resnet18", help=_ARCH_HELP)
            mean = st.text_input("Another mean", placeholder="one for each channel")
            std = st.text_input("Another std", placeholder="one for each channel")
            weights = st.selectbox("Weights", findings.weights) if len(findings.weights) > 1 else None
        with st.container(horizontal=True):
            about_size = {
                "input_size": st.number_input("Another input size", 4, 1024, hints.input_size),
                "fit": _optional_choice("Fit", get_args(Fit), hints.fit),
                "resize": st.number_input("Shorter side before the crop", 4, 2048, hints.resize),
                "interpolation": _optional_choice("Filter", get_args(Filter), hints.interpolation),
            }
        strict = st.checkbox("Refuse to guess", bool(hints.strict), help="No report while any fact is a guess.")
        if st.form_submit_button("Rebuild"):
            with layout.explaining_errors():
                scale = _typed_scale(mean, std, findings)
                if scale:
                    changed.pop(SCALE, None)
                declared = {"arch": arch.strip() or None, "weights": weights, "strict": strict or None}
                _correct(imported, findings, changed, **declared, **about_size, **scale)


def _changed_choices(findings: Findings) -> dict[str, str]:
    picks = findings.best.picks if findings.best else findings.picks
    options = {name: list(dict.fromkeys([picks[name], *others])) for name, others in findings.options.items()}
    options = {name: labels for name, labels in options.items() if len(labels) > 1}
    if not options:
        return {}
    st.caption("These are the choices that the tensors' shapes leave open, each at the option in use.")
    changed = {}
    with st.container(horizontal=True):
        for name, labels in options.items():
            is_long = max(map(len, labels)) > _LONG_LABEL
            label = st.selectbox(name.capitalize(), labels, width=420 if is_long else 200)
            if label != picks[name]:
                changed[name] = label
    return changed


def _optional_choice(label: str, options: tuple[str, ...], chosen: str | None) -> str | None:
    return st.selectbox(label, options, options.index(chosen) if chosen else None, placeholder="not declared")


def stop_at_guesses(imported: Import | None, card: ModelCard) -> None:
    """If the user has asked for that, with the form in which to declare them."""
    if imported and imported.result and imported.request.hints.strict and card.guessed:
        facts = "; ".join(FACT_NAMES[fact].lower() for fact in card.guessed)
        st.error(f"Refuse to guess is on, and these would be guesses: {facts}. Declare them, or switch it off.")
        correction_form(imported, imported.result, expanded=True)
        st.stop()


def _typed_scale(mean: str, std: str, findings: Findings) -> dict[str, Any]:
    """The one that is left empty stays as it is shown."""
    if not (mean.strip() or std.strip()):
        return {}
    shown_mean, shown_std = findings.scale()
    try:
        return {"mean": numbers(mean) or shown_mean, "std": numbers(std) or shown_std}
    except ValueError as error:
        raise UserError(f"{error} Separate the channels by commas.") from None


def class_names_form(model: backend.Model, imported: Import | None, data_name: str) -> None:
    card = model.network.card
    known = class_names_text(card.class_names) if card.class_names_from else ""
    suggested = None if needs_download(data_name) else backend.suggested_names(model, data_name)
    with st.expander("Class names", expanded=bool(suggested)), st.form(f"names-{model.file.name}", border=False):
        if suggested:
            st.caption("The model's answers suggest this order. It is not used until you confirm it.")
            known = class_names_text(suggested)
        label = f"The model's {len(card.class_names):,} outputs in order, by the data's names"
        text = st.text_area(label, known, placeholder="cat, dog, horse", help="Between commas, or one on each line.")
        if st.form_submit_button("Use these names"):
            with layout.explaining_errors():
                names = names_for_outputs(parse_class_names(text), len(card.class_names))
                if imported and imported.result and Path(imported.request.path).exists():
                    _correct(imported, imported.result, {}, class_names=names)
                else:
                    start_import(model.file.path, None, Hints(class_names=names))
