from functools import partial

import streamlit as st

from app import backend, choosers, layout, visitor
from app.colours import model_colours
from app.fields import IN_URL, field_inputs
from app.job_controls import job_controls
from app.overlays import choose_overlays
from geoviz.data.dataset import Dataset
from geoviz.errors import UserError
from geoviz.experiments import certifications
from geoviz.experiments.certifications import CertifyRequest, StoredCertification
from geoviz.experiments.estimate import certification_seconds
from geoviz.experiments.worker import ensure_worker, submit
from geoviz.figures.certificates import certificate_figure
from geoviz.figures.tables import paper_table, radius_table
from geoviz.smoothing.settings import CertifySettings, round_down

PROTOCOLS = {
    "live": "A valid table at once, which rises as the draws come in. All its looks share one α.",
    "table only": "Stops on an image once the table's radii are decided. Fastest, but has no average radius or TSV.",
    "fixed n": "The protocol of Cohen et al., with one look at the end, for comparison with published figures.",
}
store = visitor.store()


def request_for(model: backend.Model, data: Dataset) -> CertifyRequest:
    noise = sigma or model.network.card.sigma or certifications.SIGMA_WITHOUT_NOISE_TRAINING
    settings = CertifySettings(sigma=noise, n=n, live=protocol == "live", **expert_values)
    if protocol == "table only":
        settings = settings.model_copy(update={"radii": settings.table_radii()})
    job = store.job("runs", model.file.name)
    if job and job.status().active:
        raise UserError(f"{model.file.name} is still training. Certify it once it has finished, or stop it first.")
    return CertifyRequest.of(model.file, data, images, settings)


def offer_start(missing: list[CertifyRequest]) -> None:
    def start() -> None:
        with layout.explaining_errors():
            for request in missing:
                network = backend.model(request.model).network
                visitor.check_duration(
                    certification_seconds(network.card.arch, network.spec, request.images * (n + request.settings.n0))
                )
                submit(store, certifications.certification_job(store, request))

    reach = sorted({(r.settings.sigma, round_down(r.settings.largest_radius)) for r in missing})
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Certify", type="primary", on_click=start, icon=":material/verified_user:")
        st.caption(
            f"Not certified with these settings yet: {layout.plain(', '.join(r.model for r in missing))}. "
            f"With n = {n:,}, the largest provable radius is {'; '.join(f'{r:g} at σ = {s:g}' for s, r in reach)}."
        )


def show_results() -> bool:
    stored = {request.model: StoredCertification.read(store, request) for request in requests}
    if missing := [each.request for each in stored.values() if each.job is None]:
        offer_start(missing)
    for name, each in stored.items():
        if each.job and each.status:
            job_controls(store, each.job, each.status, name, at_most=protocol == "table only")
    found = {name: each.certificate for name, each in stored.items() if each.certificate}
    found = {name: each for name, each in found.items() if each.finished or protocol != "fixed n"}
    if found:
        layout.chart(certificate_figure(found, model_colours(store), overlays), "certified")
        unfinished = not all(each.finished for each in found.values())
        st.caption(
            f"{requests[0].images:,} test images of {layout.plain(data.title)}. Bands are 95% sampling intervals, and "
            "an abstention counts as an error. "
            f"Each certificate is false with a chance of at most α = {expert_values['alpha']:g}."
            + " Under a solid line is proved, above a dotted one is out of reach at this σ, and between them is open."
            * unfinished
        )
        table = paper_table(found)
        logs = [
            partial(layout.download, f"TSV of {name}", stored[name].tsv(), f"{name}.tsv")
            for name, each in found.items()
            if each.has_full_radii
        ]
        layout.table(
            table,
            "certified-accuracy",
            partial(layout.download, "LaTeX", table.latex(), "certified-accuracy.tex"),
            *logs,
        )
        with st.expander("Intervals, and what is still open"):
            layout.table(radius_table(found), "certified-by-radius")
    return any(each.status and each.status.active for each in stored.values())


layout.heading(
    "Certify",
    "A smoothed classifier answers with the majority vote over noisy copies of an image. Each curve is the share of "
    "images on which it is right, and provably stays right under every change up to that radius.",
)
wide, narrow = st.columns(2)
with st.expander("Compare with published rows and other people's logs"):
    overlays = choose_overlays()
notices, view, expert = st.container(), st.container(key="results"), st.expander("Expert settings")
with wide:
    models = choosers.choose_models(["mnist-gaussian-sigma1", "mnist-gaussian-geodesic-sigma1"])
with narrow, st.container(horizontal=True, wrap=False):
    sigma_help = (
        "More noise proves larger radii and costs accuracy. Empty: the noise that each model was trained under, "
        f"or else {certifications.SIGMA_WITHOUT_NOISE_TRAINING:g}."
    )
    trained = any(model.network.card.sigma for model in models)
    unset = "as trained" if trained else f"{certifications.SIGMA_WITHOUT_NOISE_TRAINING:g}"
    sigma = st.number_input("Noise σ", 0.01, 100.0, None, 0.25, "%g", "sigma", sigma_help, placeholder=unset, **IN_URL)
    n = st.number_input("Draws n", 1, 10**8, 10_000, 1000, key="n", help="More draws prove larger radii.", **IN_URL)
    images = st.number_input(
        "Images", 1, 100_000, 200, 100, key="images", help="Evenly spaced over the test set.", **IN_URL
    )
with expert:
    protocol = st.radio("Protocol", list(PROTOCOLS), captions=list(PROTOCOLS.values()), key="protocol", **IN_URL)
    data_name = choosers.choose_test_data(models)
    expert_values = field_inputs(CertifySettings, ["alpha", "n0", "seed"])
with notices:
    data = choosers.data_for(data_name, models)
with view, layout.explaining_errors():
    requests = [request_for(model, data) for model in models]
    if noiseless := [model.file.name for model in models if not model.network.card.sigma]:
        st.info(f"Not trained under noise, so likely to certify badly: {layout.plain(', '.join(noiseless))}.")
    states = [StoredCertification.read(store, request).status for request in requests]
    layout.polling(show_results, any(status and status.active for status in states), seconds=0.4)
    layout.commands(*(request.command() for request in requests))
ensure_worker(store)
