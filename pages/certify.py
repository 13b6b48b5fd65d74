from functools import partial

import streamlit as st

from app.certify.overlays import choose_overlays
from app.server import backend, visitor
from app.widgets import choosers, layout
from app.widgets.colours import model_colours
from app.widgets.fields import IN_URL, field_inputs
from app.widgets.job_controls import job_controls
from geoviz.errors import UserError
from geoviz.jobs.worker import ensure_worker, submit
from geoviz.library.opening import Subject
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.measures.defaults import SIGMA_WITHOUT_NOISE_TRAINING, default_sigma
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.training.estimate import certification_seconds
from geoviz.views.certificates import certificate_figure
from geoviz.views.result_tables import paper_table, radius_table

PROTOCOLS = {
    "live": "A valid table at once, which rises as the draws come in. All its looks share one α.",
    "table only": "Stops on an image once the table's radii are decided. Fastest, but has no average radius or TSV.",
    "fixed n": "The protocol of Cohen et al., with one look at the end, for comparison with published figures.",
}
store = visitor.store()


def request_for(subject: Subject) -> CertifyRequest:
    noise = sigma or default_sigma(subject.model.card)
    settings = CertifySettings(sigma=noise, n=n, live=protocol == "live", **expert_values)
    if protocol == "table only":
        settings = settings.model_copy(update={"radii": settings.table_radii()})
    job = store.job("runs", subject.name)
    if job and job.status().active:
        raise UserError(f"{subject.name} is still training. Certify it once it has finished, or stop it first.")
    return CertifyRequest.of(subject, images, settings)


def offer_start(missing: list[CertifyRequest]) -> None:
    def start() -> None:
        with layout.explaining_errors():
            for request in missing:
                network = backend.model(request.model).network
                visitor.check_duration(
                    certification_seconds(network.card.arch, network.spec, request.images * (n + request.settings.n0))
                )
                submit(store, StoredCertification.create(store, request))

    reach = sorted({(r.settings.sigma, round_down(r.settings.largest_radius)) for r in missing})
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Certify", type="primary", on_click=start, icon=":material/verified_user:")
        st.caption(
            f"Not certified with these settings yet: {layout.plain(', '.join(r.model for r in missing))}. "
            f"With n = {n:,}, the largest provable radius is {'; '.join(f'{r:g} at σ = {s:g}' for s, r in reach)}."
        )


def show_results() -> bool:
    jobs = {request.model: StoredCertification.find(store, request) for request in requests}
    stored = {name: each for name, each in jobs.items() if each}
    if missing := [request for request in requests if request.model not in stored]:
        offer_start(missing)
    for name, each in stored.items():
        job_controls(store, each.job, each.status, name, at_most=protocol == "table only")
    found = {name: each.certificate for name, each in stored.items() if each.certificate}
    found = {name: each for name, each in found.items() if each.finished or protocol != "fixed n"}
    if found:
        labelled = requests[0].labelled
        layout.chart(certificate_figure(found, model_colours(store), overlays, labelled), "certified")
        caption = (
            f"{requests[0].images:,} test images of {layout.plain(requests[0].data_title)}. Bands are 95% sampling "
            "intervals, and an abstention counts as an error. "
            f"Each certificate is false with a chance of at most α = {expert_values['alpha']:g}."
        )
        if not labelled:
            caption += " The images have no labels, so each is compared with the model's own answer to it."
        if not all(each.finished for each in found.values()):
            caption += (
                " Under a solid line is proved, above a dotted one is out of reach at this σ, and between them is open."
            )
        st.caption(caption)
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
            layout.table(radius_table(found, labelled), "certified-by-radius")
    return any(each.status.active for each in stored.values())


layout.heading(
    "Certify",
    "A smoothed classifier answers with the majority vote over noisy copies of an image. Each curve is the share of "
    "images on which it gives the expected answer, and provably keeps it under every change up to that radius.",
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
        f"or else {SIGMA_WITHOUT_NOISE_TRAINING:g}."
    )
    trained = any(model.network.card.sigma for model in models)
    unset = "as trained" if trained else f"{SIGMA_WITHOUT_NOISE_TRAINING:g}"
    sigma = st.number_input("Noise σ", 0.01, 100.0, None, 0.25, "%g", "sigma", sigma_help, placeholder=unset, **IN_URL)
    n = st.number_input("Draws n", 1, 10**8, 10_000, 1000, key="n", help="More draws prove larger radii.", **IN_URL)
    images = st.number_input(
        "Images", 1, 100_000, 200, 100, key="images", help="Evenly spaced over the test set.", **IN_URL
    )
with expert:
    protocol = st.radio("Protocol", list(PROTOCOLS), captions=list(PROTOCOLS.values()), key="protocol", **IN_URL)
    expert_values = field_inputs(CertifySettings, ["alpha", "n0", "seed"])
with expert if models[0].network.card.data else notices:
    data_name = choosers.choose_test_data(models)
with notices:
    subjects = choosers.subjects_for(data_name, models)
    choosers.show_facts(subjects)
with view, layout.explaining_errors():
    requests = [request_for(subject) for subject in subjects]
    if remark := requests[0].settings.units_note(subjects[0].data.spec):
        st.warning(layout.plain(remark))
    if noiseless := [model.file.name for model in models if not model.network.card.sigma]:
        st.info(f"Not trained under noise, so likely to certify badly: {layout.plain(', '.join(noiseless))}.")
    started = [StoredCertification.find(store, request) for request in requests]
    layout.polling(show_results, any(each and each.status.active for each in started), seconds=0.4)
    layout.commands(*(request.command() for request in requests))
ensure_worker(store)
