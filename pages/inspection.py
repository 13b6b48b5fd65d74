import json
from pathlib import Path

import streamlit as st

from app import backend, choosers, corrections, layout, uploads, visitor
from app.close_up import show_close_up
from app.colours import model_colours
from app.fields import IN_URL, field_inputs
from app.job_controls import job_controls
from geoviz.checkpoints.findings import Findings, Hints
from geoviz.data.catalog import CATALOG, IMAGE_SETS
from geoviz.data.loading import needs_download
from geoviz.errors import UserError
from geoviz.experiments.imports import Imported
from geoviz.experiments.inspection import verdict
from geoviz.experiments.inspection.document import html_report
from geoviz.experiments.inspection.report import InspectSettings, Report
from geoviz.experiments.inspection.sections import Section, network_section, sections
from geoviz.experiments.inspection.stored import INSPECTIONS, InspectRequest, inspection_job, read_report
from geoviz.experiments.library import IMPORTS
from geoviz.experiments.uploads import keep_checkpoint
from geoviz.experiments.worker import ensure_worker, submit
from geoviz.settings import command_line
from geoviz.store import Job

ANY_DATA = "work it out"
CHOICES = ("model", "data")
store = visitor.store()


def uploaded_names() -> list[str]:
    """A refused file is listed only while its refusal is shown."""
    shown = st.session_state.get("model") or st.query_params.get("model")
    return [job.id for job in store.jobs(IMPORTS) if job.id == shown or job.status().state != "failed"]


def show_section(section: Section) -> None:
    layout.section(section.title)
    st.caption(layout.plain(section.text))
    if section.figure:
        layout.chart(section.figure, f"figure-{section.key}")
    if section.html:
        st.html(section.html)
    if section.table:
        with st.expander("The numbers") if section.figure else st.container():
            layout.table(section.table, section.key)


def show_import_progress(job: Job) -> bool:
    status = job.status()
    job_controls(store, job, status)
    return status.active


def settled_findings(job: Job) -> Findings | None:
    """None while the checkpoint is being read, and if it gave no network that can be trusted."""
    imported = Imported.read(job)
    if imported.status.state == "failed":
        st.error(layout.plain(imported.status.message))
    elif imported.status.state != "finished" or not imported.findings:
        layout.polling(lambda: show_import_progress(job), imported.status.active, seconds=0.25, about=CHOICES)
    elif (findings := imported.findings).doubt or findings.question:
        if findings.doubt:
            st.error(layout.plain(findings.doubt))
            corrections.offer_trust(imported, findings)
            offer_other_data(imported)
        else:
            corrections.ask(imported, findings)
        show_section(network_section(findings))
        corrections.correction_form(imported, findings)
    else:
        return findings
    return None


def offer_other_data(imported: Imported) -> None:
    if missing := [name for name in IMAGE_SETS if needs_download(name)]:
        st.info(
            f"Not tried, since they are not on this machine: {', '.join(missing)}. Choose one above to download it."
        )
    if st.button("Try again with the chosen data", disabled=data_name is not None and needs_download(data_name)):
        corrections.start_import(Path(imported.request.path), data_name, imported.request.hints)


def show_report(job: Job, findings: Findings | None, command: str) -> bool:
    status, report = job.status(), read_report(job)
    job_controls(store, job, status)
    if findings and findings.best and not (report and report.clean):
        best = findings.best
        st.markdown(f"**The verdict so far:** it is right on {best.accuracy:.1%} of {best.images:,} training images.")
    if report and report.clean:
        with st.container(border=True, key="verdict"):
            st.markdown(f"**{verdict.headline(report) or 'The verdict so far'}**")
            st.markdown("\n".join(f"- {layout.plain(line)}" for line in verdict.verdict(report)))
            if report.finished:
                offer_downloads(report, findings, command)
        parts = list(sections(report, model_colours(store)[name]))
        for first in range(0, len(parts), 2):
            for column, section in zip(st.columns(2, gap="large"), parts[first:], strict=False):
                with column:
                    show_section(section)
    return status.active


def offer_downloads(report: Report, findings: Findings | None, command: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.download("Report as HTML", lambda: html_report(report, findings, command).encode(), f"{name}.html")
        layout.download("JSON", json.dumps(verdict.summary(report, findings) | {"command": command}), f"{name}.json")
        layout.link("certify", "Certify it in full", models=name)


def inspect(findings: Findings | None, imported: Job | None) -> None:
    model = backend.model(name)
    if (run := store.job("runs", name)) and run.status().active:
        raise UserError(f"{name} is still training. Inspect it once it has finished, or stop it first.")
    data = choosers.data_for(data_name or choosers.own_data(model), [model])
    request = InspectRequest.of(model.file, data, settings)
    if (job := store.job(INSPECTIONS, request.key)) is None:
        submit(store, job := inspection_job(store, request))
    command = command_line("inspect", name, data=data.name, **settings.model_dump(exclude_defaults=True))
    if findings and imported:
        with st.expander(layout.plain(f"Read as {model.network.card.arch}, on {data.title}"), expanded=False):
            show_section(network_section(findings))
            corrections.correction_form(Imported.read(imported), findings)
    layout.polling(lambda: show_report(job, findings, command), job.status().active, about=CHOICES)
    if (report := read_report(job)) and report.smoothed and data.spec.kind == "image":
        show_close_up(model, data, report.smoothed.sigma)
    layout.commands(command)


layout.heading(
    "Inspect",
    "Drop in a checkpoint. geoviz works out the network, attacks it and certifies it. The file never runs code.",
)
if next_model := st.session_state.pop("_next_model", None):
    st.session_state.model = next_model
left, middle, right = st.columns([2, 1, 1])
with left.container(key="checkpoint"):
    # A new key empties it, so that it never names a file beside another model's report.
    taken = st.session_state.get("_taken", 0)
    upload = st.file_uploader("A PyTorch, Lightning, safetensors or ONNX file", key=f"upload-{taken}")
with right:
    chosen = st.selectbox("Data", [ANY_DATA, *CATALOG, *visitor.data_files()], key="data", **IN_URL)
    data_name = None if chosen == ANY_DATA else chosen
with middle:
    names = list(dict.fromkeys([*uploaded_names(), *choosers.model_names()]))
    name = st.selectbox("Or a stored model", names, names.index("mnist-erm"), key="model", **IN_URL)
with st.expander("Your own data, and expert settings"):
    uploads.data_uploader()
    if data_name and not needs_download(data_name):
        uploads.data_preview(backend.dataset(data_name))
    settings = InspectSettings(**field_inputs(InspectSettings, ["limit", "seed", "thorough"]))
ensure_worker(store)

if data_name and not choosers.offer_download(data_name):
    st.stop()
if upload:
    st.session_state["_taken"] = taken + 1
    visitor.check_upload(upload.size)
    corrections.start_import(keep_checkpoint(store, upload.name, upload.getvalue()), data_name, Hints())
import_of = store.job(IMPORTS, name)
if import_of is None:
    inspect(None, None)
elif found := settled_findings(import_of):
    inspect(found if found.best else None, import_of)
