import streamlit as st

from app.server import backend, visitor
from app.train.form import train_form
from app.train.starting import start_once
from app.widgets import choosers, layout, uploads
from app.widgets.colours import model_colours
from app.widgets.fields import newest_or_example
from app.widgets.gallery_switch import gallery_switch
from app.widgets.job_controls import job_controls
from geoviz.data.catalog import COLOUR_SAMPLE, SAMPLE, SAMPLES
from geoviz.errors import UserError
from geoviz.jobs.worker import ensure_worker
from geoviz.library.model_files import RUNS
from geoviz.library.runs import Run, find_run
from geoviz.steps import duration
from geoviz.training.estimate import decoding_seconds, embedding_seconds, estimated_seconds, step_bytes
from geoviz.training.trainer import check_fit
from geoviz.transport.fitting import is_ready
from geoviz.views import training as figures
from geoviz.views.distributional import terms_figure
from geoviz.views.result_tables import epoch_table
from geoviz.views.style import SPACES

OPENING_RUN = "mnist-geodesic"
GALLERY_PREFIXES = {SAMPLE: "mnist", COLOUR_SAMPLE: "cifar"}
MUCH_MEMORY = 2 * 2**30
store = visitor.store()


def show_form() -> None:
    action, form_area, own_data = st.container(), st.container(key="train-form"), st.expander("Your own data")
    with own_data:
        uploads.data_uploader()
    with form_area:
        config = train_form()
    if not choosers.offer_download(config.data):
        return
    data = backend.dataset(config.data).for_training()
    with own_data:
        uploads.data_preview(data)
    for note in data.notes:
        action.info(layout.message(note))
    try:
        data.require_labels()
        check_fit(config, data)
    except UserError as error:  # It stands where the button would.
        action.error(layout.message(str(error)))
        return
    seconds = estimated_seconds(config, data.spec, len(data.train)) + decoding_seconds(config, data)
    if data.spec.is_large and (memory := step_bytes(config, data.spec)) > MUCH_MEMORY:
        action.warning(
            f"At this image size, each step of {config.arch} needs over {memory >> 30} GB of memory. "
            "Lower *Batch size* under *Optimisation*."
        )
    if unready := not is_ready(store, data, space := config.embedding_settings()):
        seconds += embedding_seconds(space, data.spec, len(data.train))
    if action.button("Start training", key="job-start", type="primary", icon=":material/play_arrow:", width="stretch"):
        visitor.check_duration(seconds)
        visitor.check_embedding(space)
        st.session_state.run = start_once(store, config).id
    estimate = f"About {duration(seconds)} on this machine"
    if unready:
        estimate += ", making its embedding included"
    action.container(key="estimate").caption(f"{estimate}. It goes on if you close this tab.")


def show_run(name: str, colour: str) -> bool:
    run = Run.read(find_run(store, name))
    history, epochs = run.history, run.config.epochs
    job_controls(store, run.job, run.status)
    if run.clean_accuracy is not None:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"**Test accuracy {run.clean_accuracy:.1%}** on {history.test_size:,} examples", width="content"
            )
            layout.link("geodesics", "See its geodesic", models=beside(run, "erm"))
            layout.link("certify", "Certify it", models=beside(run, "gaussian"))
            if run.config.head == "wdc":
                layout.link("distributional", "See its features", model=run.id)
    for note in history.notes:
        st.caption(layout.message(note))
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
    if history.epochs and history.epochs[0].terms:
        layout.section("DeepWDC's terms")
        layout.chart(terms_figure(history), "terms")
    if history.epochs and history.epochs[0].geodesic:
        layout.section("Performance geodesic, epoch by epoch")
        layout.chart(figures.flattening_figure(history, colour), "flattening")
        st.caption(
            f"Mixed-label loss between {history.watched} images in {SPACES[history.embedding]}, over class pairs."
        )
    elif history.epochs and not run.config.minutes:  # A timed run spends none of its time on them.
        st.caption(f"No geodesic is drawn: that takes {history.watched} examples of two classes, and no point clouds.")
    if history.epochs:
        with st.expander("Epochs"):
            layout.table(epoch_table(history), f"{name}-epochs", lambda: offer_model(run))
    layout.commands(run.config.command())
    return run.status.active


def beside(run: Run, training: str) -> list[str]:
    """With the gallery's model of this training, if it has one of the run's data."""
    prefix = GALLERY_PREFIXES.get(SAMPLES.get(run.config.data, run.config.data))
    return list(dict.fromkeys([run.id, f"{prefix}-{training}"])) if prefix else [run.id]


def offer_model(run: Run) -> None:
    if run.model_path.exists():  # not before the run has ended
        layout.download("Model", run.model_path.read_bytes, f"{run.id}.safetensors")


layout.heading(
    "Train", "Train a model and watch it learn. The lower and flatter its geodesic, the gentler it is between classes."
)
form, view = st.columns([2, 4], gap="large")
run_choice = view.container(horizontal=True, vertical_alignment="bottom")
with run_choice:
    gallery_switch({"run": OPENING_RUN, "data": SAMPLE}, {"run": "cifar-geodesic", "data": COLOUR_SAMPLE})
with form, layout.explaining_errors():
    show_form()
with run_choice:
    name = newest_or_example("Run", "run", store, RUNS, OPENING_RUN).id
with view:
    colour = model_colours(store)[name]
    layout.polling(lambda: show_run(name, colour), find_run(store, name).status().active, about=["run"])
ensure_worker(store)
