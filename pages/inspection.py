from contextlib import suppress
from pathlib import Path

import streamlit as st

from app.inspection import bringing, corrections
from app.inspection.failures import report_images, show_failures
from app.inspection.refining import best_and_next, show_refining
from app.inspection.report_view import (
    apply_phone_order,
    has_a_grid,
    offer_next_steps,
    show_details,
    show_other_reports,
    show_scorecard,
)
from app.server import backend, visitor
from app.widgets import choosers, layout, uploads
from app.widgets.fields import IN_URL, field_inputs
from app.widgets.gallery_switch import gallery_switch
from app.widgets.job_controls import job_controls
from app.widgets.sections import show_section
from geoviz.data.catalog import IMAGE_SETS
from geoviz.data.loading import needs_download
from geoviz.errors import UserError
from geoviz.jobs.worker import ensure_worker, submit
from geoviz.library.imports import Import, data_at_hand
from geoviz.library.model_files import IMPORTS, RUNS
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.reports.settings import InspectSettings
from geoviz.store import Job
from geoviz.views.data import class_pictures
from geoviz.views.report_sections import network_section

ANY_DATA = "work it out"
EXAMPLE = "mnist-erm"
CHOICES = ("model", "data")
store = visitor.store()


def uploaded_names() -> list[str]:
    """A refused file is listed only while its refusal is shown."""
    shown = st.session_state.get("model") or st.query_params.get("model")
    names = [job.id for job in store.jobs(IMPORTS) if job.id == shown or job.status().state != "failed"]
    return choosers.once_each(names)


def show_import_progress(job: Job) -> bool:
    status = Import.read(job).status
    job_controls(store, job, status)
    return status.active


def show_import(imported: Import) -> None:
    """Its progress, its refusal, a question about it or, once all is settled, its report."""
    corrections.retry_on_new_data(imported, data_name)
    findings = imported.result
    if imported.status.state == "failed":
        st.error(layout.message(imported.status.message))
    elif imported.status.state != "finished" or findings is None:
        layout.polling(lambda: show_import_progress(imported.job), imported.status.active, seconds=0.25, about=CHOICES)
    elif findings.doubt or findings.question:
        if findings.doubt:
            awaits_its_data = not (findings.best or imported.request.data_fingerprint)
            (st.info if awaits_its_data else st.error)(layout.message(findings.doubt))
            corrections.offer_trust(imported, findings)
            offer_other_data(imported)
        else:
            corrections.ask(imported, findings)
        show_section(network_section(findings))
        corrections.correction_form(imported, findings)
    else:
        inspect(imported)


def offer_other_data(imported: Import) -> None:
    missing = [name for name in IMAGE_SETS if needs_download(name)]
    if missing and not visitor.in_classroom():
        st.info(
            f"Not tried, since they are not on this machine: {', '.join(missing)}. Choose one above to download it."
        )
    if data_name is None and imported.request.data != data_at_hand() and st.button("Try again on all data at hand"):
        corrections.start_import(Path(imported.request.path), None, imported.request.hints)


def waits_for_its_model(data_name: str) -> bool:
    """Data that doesn't suit the example is taken to have come before its own model."""
    data, example = backend.dataset(data_name), backend.model(EXAMPLE)
    if data.spec.shape == example.network.spec.shape and not data.are_photographs:
        with suppress(UserError):
            backend.subject(example, data_name)
            return False
    notice = st.container()
    if st.toggle(f"Test the example, {EXAMPLE}, on it anyway", key="example", wrap=True, **IN_URL):
        return False
    notice.info(f"{layout.plain(data.title)} is ready. Now drop in its model, or choose a stored one.")
    if pictures := class_pictures(data):
        notice.html(pictures)
    return True


def inspect(imported: Import | None) -> None:
    model = backend.model(name)
    if (run := store.job(RUNS, name)) and run.status().active:
        raise UserError(f"{name} is still training. Inspect it once it has finished, or stop it first.")
    findings = imported.result if imported and imported.result and imported.result.best else None
    corrections.judge_on_new_data(imported, model.network.card, data_name)
    if not (data_name or model.network.card.data):
        st.info(f"{layout.plain(model.network.card.arch)} is ready. Drop in photographs, or choose Data.")
        return
    test_data = data_name or choosers.own_data(model)
    with class_names_area:
        corrections.class_names_form(model, imported, test_data)
    scorecard_area = st.container(key="scorecard")
    (subject,) = choosers.subjects_for(test_data, [model])
    corrections.stop_at_guesses(imported, subject.model.card)
    request = InspectRequest.of(subject, settings)
    stored = StoredReport.find(store, request)
    if stored is None or stored.status.state == "damaged":
        submit(store, StoredReport.create(store, request))
        stored = StoredReport.find(store, request)
    assert stored
    stored, refining = best_and_next(subject, stored) if stored.status.done else (stored, None)
    request = stored.request
    with scorecard_area:
        layout.polling(lambda: show_scorecard(request, findings), stored.status.active, about=CHOICES)
        if refining:
            layout.polling(lambda: show_refining(refining.request), refining.status.active, about=CHOICES)
    if imported and findings:
        with st.expander(layout.plain(f"Read as {model.network.card.arch}, on {subject.data.title}")):
            show_section(network_section(findings))
            corrections.correction_form(imported, findings)
    elif imported and imported.result and imported.result.layers:
        corrections.correction_form(imported, imported.result)
    images_area = st.container()
    layout.polling(lambda: show_details(request), stored.status.active, seconds=2, about=CHOICES)
    show_other_reports(subject, request)
    layout.commands(request.command())
    if (report := stored.report) and report.finished:
        with images_area:  # Last, since its close-up is computed here.
            images = report_images(stored.job, subject, report)
            offer_next_steps(report, subject, images, findings, request.command())
            if has_a_grid(report):
                layout.on_its_own(lambda: show_failures(stored.job, subject, report, images))


apply_phone_order()
with st.container(key="inspect-heading"):
    layout.heading(
        "Inspect", "Drop in a model, and see how it stands up to damage and attack. The file never runs code."
    )
if next_model := st.session_state.pop("_next_model", None):
    st.session_state.model = next_model
if next_data := st.session_state.pop("_next_data", None):
    st.session_state.data = visitor.as_listed(next_data)
left, middle, right = st.columns([2, 1, 1])
with left.container(key="checkpoint"):
    dropped = bringing.file_drop()
data_area = right.container()
with right:
    gallery_switch({"model": EXAMPLE, "data": ANY_DATA}, {"model": "cifar-erm", "data": ANY_DATA})
with data_area:
    data_name = choosers.choose_data("Data", ANY_DATA)
with middle:
    names = list(dict.fromkeys([*uploaded_names(), *choosers.model_names()]))
    name = st.selectbox("Or a stored model", names, names.index(EXAMPLE), key="model", **IN_URL)
    hub_name = bringing.hub_form()
own_data_area, class_names_area = st.columns(2)
with own_data_area, st.expander("Your own data, and expert settings"):
    uploads.data_uploader()
    if data_name and not needs_download(data_name):
        uploads.data_preview(backend.dataset(data_name))
    settings = InspectSettings(**field_inputs(InspectSettings, ["limit", "seed", "thorough", "every_image"], columns=2))
ensure_worker(store)

if data_name and not choosers.offer_download(data_name):
    st.stop()
if dropped:
    bringing.take_files(dropped, data_name)
if hub_name:
    bringing.take_hub_model(hub_name, data_name)
if imported := Import.of_model(store, name):
    show_import(imported)
elif not (name == EXAMPLE and data_name and waits_for_its_model(data_name)):
    inspect(None)
