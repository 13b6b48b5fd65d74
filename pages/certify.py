import streamlit as st

from app.certify.overlays import choose_overlays
from app.certify.results import show_certificates
from app.server import backend, visitor
from app.widgets import choosers, layout
from app.widgets.certify_controls import MOST_IMAGES, PROTOCOLS, SIGMAS, certify_settings
from app.widgets.colours import model_colours
from app.widgets.fields import IN_URL, field_inputs
from app.widgets.gallery_switch import gallery_switch
from app.widgets.job_controls import job_controls
from app.widgets.job_list import show_job
from geoviz.errors import UserError
from geoviz.jobs.worker import ensure_worker, submit
from geoviz.library.opening import Subject
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.measures.defaults import default_sigma
from geoviz.measures.settings import SIGMA_WITHOUT_NOISE_TRAINING
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.store import Job
from geoviz.training.estimate import certification_seconds

DIGIT_MODELS = ["mnist-gaussian-sigma1", "mnist-gaussian-geodesic-sigma1"]
DIGITS = {"models": DIGIT_MODELS, "data": choosers.OWN_DATA, "n": 10_000}
PHOTOGRAPHS = {"models": ["cifar-gaussian"], "data": choosers.OWN_DATA, "n": 1000}
store = visitor.store()


def request_for(subject: Subject) -> CertifyRequest:
    noise = sigma or default_sigma(subject.model.card)
    settings = certify_settings(protocol, sigma=noise, n=n, **expert_values)
    job = store.job("runs", subject.name)
    if job and job.status().active:
        raise UserError(f"{subject.name} is still training. Certify it once it has finished, or stop it first.")
    return CertifyRequest.of(subject, images, settings)


def offer_start(missing: list[CertifyRequest]) -> None:
    def start() -> None:
        with layout.explaining_errors():
            for request in missing:
                network = backend.model(request.model).network
                visitor.check_duration(certification_seconds(network, request.images * (n + request.settings.n0)))
                submit(store, StoredCertification.create(store, request))

    reach = sorted({(r.settings.sigma, round_down(r.settings.largest_radius)) for r in missing})
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Certify", type="primary", key="job-start", on_click=start, icon=":material/verified_user:")
        st.caption(
            f"Not certified with these settings yet: {layout.plain(', '.join(r.model for r in missing))}. "
            f"With n = {n:,}, the largest provable radius is {'; '.join(f'{r:g} at σ = {s:g}' for s, r in reach)}."
        )


def running_besides(shown: list[Job]) -> list[Job]:
    return [job for job in store.jobs(StoredCertification.kind) if job not in shown and job.status().active]


def show_unseen() -> bool:
    """Certifications go on when the controls are changed, so they stay in sight. Whether any still runs."""
    statuses = {job: job.status() for job in unseen}
    if active := [job for job in unseen if statuses[job].active]:
        st.caption("Still going on, with other settings:")
        for job in active:
            show_job(store, job, statuses[job])
    return bool(active)


def show_results() -> bool:
    jobs = {request.model: StoredCertification.find(store, request) for request in requests}
    stored = {name: each for name, each in jobs.items() if each}
    with st.container():  # so that what follows keeps its place, and its focus, as jobs come and go
        if missing := [request for request in requests if request.model not in stored]:
            offer_start(missing)
        for name, each in stored.items():
            job_controls(store, each.job, each.status, name, at_most=protocol == "table only")
        others_running = show_unseen()
    show_certificates(stored, model_colours(store), overlays)
    return others_running or any(each.status.active for each in stored.values())


layout.heading(
    "Certify",
    "A smoothed classifier answers with the majority vote over noisy copies of an image. Each curve is the share of "
    "images on which it gives the expected answer, and provably keeps it under every change up to that radius.",
)
wide, narrow = st.columns(2)
with st.expander("Compare with published rows and other people's logs"):
    overlays = choose_overlays()
notices, view, expert = st.container(), st.container(key="results"), st.expander("Expert settings")
with wide, st.container(horizontal=True, vertical_alignment="bottom"):
    gallery_switch(DIGITS, PHOTOGRAPHS)
    models = choosers.choose_models(DIGIT_MODELS)
with narrow, st.container(horizontal=True, wrap=False):
    sigma_help = (
        "More noise proves larger radii and costs accuracy. Empty: the noise that each model was trained under, "
        f"or else {SIGMA_WITHOUT_NOISE_TRAINING:g}."
    )
    trained = any(model.network.card.sigma for model in models)
    unset = "as trained" if trained else f"{SIGMA_WITHOUT_NOISE_TRAINING:g}"
    sigma = st.number_input("Noise σ", *SIGMAS, None, 0.25, "%g", "sigma", sigma_help, placeholder=unset, **IN_URL)
    n = st.number_input("Draws n", 1, 10**8, 10_000, 1000, key="n", help="More draws prove larger radii.", **IN_URL)
    images = st.number_input(
        "Images", 1, MOST_IMAGES, 200, 100, key="images", help="Evenly spaced over the test set.", **IN_URL
    )
with expert:
    protocol = st.radio("Protocol", list(PROTOCOLS), captions=list(PROTOCOLS.values()), key="protocol", **IN_URL)
    expert_values = field_inputs(CertifySettings, ["alpha", "n0", "seed"])
with expert if choosers.data_goes_without_saying(models) else notices:
    data_name = choosers.choose_test_data(models)
with notices:
    subjects = choosers.subjects_for(data_name, models)
    choosers.show_facts(subjects)
with view, layout.explaining_errors():
    requests = [request_for(subject) for subject in subjects]
    if remark := requests[0].settings.units_note(subjects[0].data.spec):
        st.warning(layout.message(remark))
    if noiseless := [model.file.name for model in models if not model.network.card.sigma]:
        st.info(f"Not trained under noise, so likely to certify badly: {layout.plain(', '.join(noiseless))}.")
    started = [StoredCertification.find(store, request) for request in requests]
    unseen = running_besides([each.job for each in started if each])
    layout.polling(show_results, bool(unseen) or any(each and each.status.active for each in started), seconds=0.4)
    layout.commands(*(request.command() for request in requests))
ensure_worker(store)
