"""A job of any kind as one row: what it is, where it stands, and a link that opens it."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import streamlit as st

from app.server import visitor
from app.widgets import choosers, layout
from app.widgets.certify_controls import MOST_IMAGES, PROTOCOLS, SIGMAS, certify_settings
from app.widgets.job_controls import job_controls
from geoviz.errors import UnregisteredError
from geoviz.jobs.protocol import kind_of
from geoviz.library.housekeeping import current_run_name
from geoviz.library.imports import ImportRequest
from geoviz.library.model_files import IMPORTS, RUNS
from geoviz.measures.certification_job import CertifyRequest
from geoviz.measures.embedding_job import FitRequest
from geoviz.measures.requests import SubjectRequest
from geoviz.reports.comparison_job import CompareRequest, StoredComparison
from geoviz.reports.hardening_job import HardenRequest, hardened_name
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.steps import duration
from geoviz.store import Job, Status, Store
from geoviz.store.files import DamagedFileError
from geoviz.sweeps.running import SweepRequest
from geoviz.training.config import TrainConfig
from geoviz.views.hardening import THREATS
from geoviz.wording import counted

KIND_TITLES = {
    "runs": "Training",
    "certifications": "Certification",
    "inspections": "Report",
    "comparisons": "Comparison",
    "hardenings": "Hardening",
    "sweeps": "Sweep",
    "imports": "Checkpoint",
    "fits": "Embedding",
}

_Link = tuple[str, dict[str, Any]]  # a page and its settings


@dataclass(frozen=True)
class _Description:
    name: str
    details: str
    link: _Link | None  # None if no page's controls can ask for it, as with a file given on the command line


def show_job(store: Store, job: Job, status: Status) -> None:
    try:
        about = _describe(store, job)
    except DamagedFileError:
        st.warning(layout.plain(f"{KIND_TITLES[job.kind]} {job.id} is damaged: its settings can't be read."))
        return
    except UnregisteredError as error:
        st.warning(layout.message(f"{KIND_TITLES[job.kind]} {job.id}: {error}"))
        return
    with st.container(border=True, gap="xsmall", key=f"row-{job.kind}-{job.id}"):
        with st.container(horizontal=True, vertical_alignment="center"):
            title = f"**{KIND_TITLES[job.kind]}: {layout.plain(about.name)}**"
            st.markdown(f"{title} :gray[{layout.plain(about.details)}]", width="stretch")
            if not status.active:
                st.caption(f"{'Done ' if status.done else ''}{_when(job.last_change())}", width="content")
            page, query = about.link or ("jobs", {"open": f"{job.kind}/{job.id}"})
            layout.link(page, "Open", **query)
        job_controls(store, job, status)


def _when(seconds: float) -> str:
    browser_zone = timezone(timedelta(minutes=-(st.context.timezone_offset or 0)))
    return f"{datetime.fromtimestamp(seconds, browser_zone):%d %b, %H:%M}".lstrip("0")


def _describe(store: Store, job: Job) -> _Description:
    match job.read("config", kind_of(job.kind).request_type):
        case TrainConfig() as config:
            details = f"{config.method} on {Path(config.init or config.arch).name}, {counted(config.epochs, 'epoch')}"
            return _Description(job.id, details, ("train", {"run": job.id}))
        case SweepRequest(sweep=sweep):
            return _Description(sweep.title, counted(sweep.trial_count(), "trial"), ("experiments", {"sweep": job.id}))
        case ImportRequest():
            return _Description(job.id, "the search for its network", ("inspection", {"model": job.id}))
        case FitRequest() as request:
            query = {"models": current_run_name(store, request.model), "data": visitor.as_listed(request.data)}
            query |= request.settings.model_dump(include={"embedding", "latent_size", "vae_epochs"}, exclude_none=True)
            return _Description(request.data_title, request.settings.embedding, ("geodesics", query))
        case CertifyRequest() as request:
            settings = request.settings
            details = f"σ = {settings.sigma:g}, n = {settings.n:,}, {request.images:,} images of {request.data_title}"
            return _Description(current_run_name(store, request.model), details, _certify_link(store, request))
        case HardenRequest() as request:
            details = f"{THREATS[request.settings.against]}, {duration(60 * request.settings.minutes)}"
            return _Description(current_run_name(store, request.model), details, _harden_link(store, request))
        case InspectRequest() as request:
            link = _inspect_link(store, request) if StoredReport.id_for(request) == job.id else None
            return _Description(current_run_name(store, request.model), f"on {request.data_title}", link)
        case CompareRequest() as request:
            names = ", ".join(current_run_name(store, each.model) for each in request.subjects)
            return _Description(names, f"on {request.subjects[0].data_title}", _compare_link(store, request, job))
    return _Description(job.id, "", None)


def _stored_model(store: Store, request: SubjectRequest) -> str | None:
    """Its name on the pages, if they offer both it and its data."""
    name = current_run_name(store, request.model)
    is_stored = store.job(RUNS, name) or store.job(IMPORTS, name)
    return name if is_stored and request.data in choosers.data_names() else None


def _inspect_link(store: Store, request: InspectRequest) -> _Link | None:
    if model := _stored_model(store, request):
        query = {"model": model, "data": visitor.as_listed(request.data)}
        return "inspection", query | request.settings.model_dump(exclude_defaults=True)
    return None


def _compare_link(store: Store, request: CompareRequest, job: Job) -> _Link | None:
    models = [_stored_model(store, each) for each in request.subjects]
    if None in models or len(set(models)) < len(models) or request.radii or StoredComparison.id_for(request) != job.id:
        return None
    query = {"models": models, "data": visitor.as_listed(request.subjects[0].data)}
    return "compare", query | request.settings.model_dump(exclude_defaults=True)


def _harden_link(store: Store, request: HardenRequest) -> _Link:
    if model := _stored_model(store, request):
        settings = request.settings.model_dump(exclude_defaults=True) | {"against": THREATS[request.settings.against]}
        return "harden", {"model": model, "data": visitor.as_listed(request.data)} | settings
    return "train", {"run": hardened_name(store, request)}


def _certify_link(store: Store, request: CertifyRequest) -> _Link | None:
    settings = request.settings
    values = settings.model_dump(include={"sigma", "n", "alpha", "n0", "seed"})
    model = _stored_model(store, request)
    if not (model and SIGMAS[0] <= settings.sigma <= SIGMAS[1] and request.images <= MOST_IMAGES):
        return None
    for protocol in PROTOCOLS:
        if certify_settings(protocol, **values) == settings:
            data = visitor.as_listed(request.data)
            query = {"models": model, "data": data, "images": request.images, "protocol": protocol}
            return "certify", query | values
    return None
