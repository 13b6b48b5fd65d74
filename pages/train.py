import streamlit as st

from app import backend, choosers, layout, uploads
from app.colours import model_colours
from app.fields import IN_URL
from app.job_controls import job_controls
from app.train_form import train_form
from geoviz.data.catalog import SAMPLE
from geoviz.experiments.estimate import estimated_seconds
from geoviz.experiments.library import RUNS
from geoviz.experiments.runs import Run, create_run, find_run
from geoviz.experiments.worker import ensure_worker, submit
from geoviz.figures import training as figures
from geoviz.figures.style import SPACES
from geoviz.figures.tables import epoch_table
from geoviz.steps import duration
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.transport.fitting import is_ready

OPENING_RUN = "mnist-geodesic"
store = Store.default()


def show_form() -> None:
    form_area, own_data = st.container(), st.expander("Your own data")
    with own_data:
        uploads.data_uploader()
    with form_area:
        config = train_form()
    if not choosers.offer_download(config.data):
        return
    data, options = backend.dataset(config.data), config.model_dump()
    with own_data:
        uploads.data_preview(data)
    if st.button("Start training", type="primary", icon=":material/play_arrow:", width="stretch"):
        start(config)
    estimate = f"About {duration(estimated_seconds(config, data.spec, len(data.train)))} on this machine"
    needs_vae = "embedding" in options and not is_ready(store, data, options["embedding"], options["latent_size"])
    st.container(key="estimate").caption(
        f"{estimate}{', after training a VAE once' * needs_vae}. It goes on if you close this tab."
    )


def start(config: TrainConfig) -> None:
    job = create_run(store, config)
    submit(store, job)
    st.session_state.run = job.id


def show_run(name: str, colour: str) -> bool:
    run = Run.read(find_run(store, name))
    history, epochs = run.history, run.config.epochs
    job_controls(store, run.job, run.status)
    if run.clean_accuracy is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**Test accuracy {run.clean_accuracy:.1%}** on {history.test_size:,} images", width="content")
            layout.link("geodesics", "See its geodesic", models=beside(run, "mnist-erm"))
            layout.link("certify", "Certify it", models=beside(run, "mnist-gaussian"))
    left, right = st.columns(2)
    with left:
        layout.chart(figures.loss_figure(history, epochs, colour), "loss")
    with right:
        layout.chart(figures.accuracy_figure(history, epochs, colour), "accuracy")
    if history.samples:
        layout.section("Worst-case samples")
        st.html(figures.samples_html(history))
        source = "From the latest training batch" if history.samples.in_training else "Not trained on by this method"
        st.caption(f"{source}, each at its class pair's worst t. Orange: the model sees neither of the two classes.")
    if history.epochs:
        layout.section("Performance geodesic, epoch by epoch")
        layout.chart(figures.flattening_figure(history, colour), "flattening")
        st.caption(
            f"Mixed-label loss between {history.watched} images in {SPACES[history.embedding]}, over class pairs."
        )
        with st.expander("Epochs"):
            layout.table(epoch_table(history), f"{name}-epochs", lambda: offer_model(run))
    layout.commands(run.config.command())
    return run.status.active


def beside(run: Run, gallery_model: str) -> list[str]:
    """The gallery knows only MNIST."""
    return [run.id, gallery_model] if run.config.data in (SAMPLE, "mnist") and run.id != gallery_model else [run.id]


def offer_model(run: Run) -> None:
    layout.download("Model", run.model_path.read_bytes, f"{run.id}.safetensors")


layout.heading(
    "Train", "Train a model and watch it learn. The lower and flatter its geodesic, the gentler it is between classes."
)
form, view = st.columns([2, 4], gap="large")
with form, layout.explaining_errors():
    show_form()
with view:
    own = store.jobs(RUNS)
    if "run" not in st.session_state and "run" not in st.query_params and own:
        st.session_state.run = own[0].id
    names = [job.id for job in own + store.gallery_jobs(RUNS)]
    name = st.selectbox("Run", names, names.index(OPENING_RUN), key="run", **IN_URL)
    colour = model_colours(store)[name]
    layout.polling(lambda: show_run(name, colour), find_run(store, name).status().active)
ensure_worker(store)
