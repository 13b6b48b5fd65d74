from contextlib import suppress

import streamlit as st

from app.server import visitor
from app.widgets import choosers, layout, uploads
from app.widgets.colours import model_colours
from app.widgets.fields import choice, field_input, field_inputs
from app.widgets.job_controls import job_controls
from app.widgets.sections import show_sections
from geoviz.errors import UserError
from geoviz.jobs.worker import ensure_worker, submit
from geoviz.library.model_files import RUNS
from geoviz.library.runs import Run
from geoviz.reports.hardening import HALVING_LINE, Hardening
from geoviz.reports.hardening_job import EXAMPLE_FILE, HardenRequest, StoredHardening, hardened_name
from geoviz.reports.settings import HardenSettings
from geoviz.steps import duration
from geoviz.store.files import DamagedFileError
from geoviz.views import hardening as words
from geoviz.views.comparison_sections import comparison_sections
from geoviz.views.training import loss_figure

EXAMPLE = "mnist-erm"
CHOICES = ("model", "data")
store = visitor.store()


def choose_settings() -> HardenSettings:
    with third:
        against = choice("Against", "against", words.THREATS)
    with fourth:
        minutes = field_input(HardenSettings, "minutes", step=1.0)
    sizes = {"noise": ["sigma", "halve"], "damage": []}.get(against, ["eps"])
    with expert:
        more = field_inputs(HardenSettings, [*sizes, "limit", "seed"], columns=4)
    return HardenSettings(against=against, minutes=minutes, **more)


def offer_start(request: HardenRequest) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = st.button("Harden it", key="job-start", type="primary", icon=":material/shield:")
        plan = f"It trains for {duration(60 * request.settings.minutes)}, then measures before against after."
        trained = store.job(RUNS, hardened_name(store, request))
        if trained and trained.status().done:
            plan = "It is trained already, so this only measures before against after."
        st.caption(f"{plan} It goes on if you close this tab.")
    if clicked:
        visitor.check_duration(60 * request.settings.minutes)
        submit(store, StoredHardening.create(store, request))
        st.rerun()


def show_hardening(request: HardenRequest) -> bool:
    """Whether it is still at work."""
    stored = StoredHardening.find(store, request)
    if stored is None:
        return False
    job_controls(store, stored.job, stored.status)
    hardening = stored.result
    if hardening and hardening.comparison:
        show_verdict(hardening)
        if stored.status.done:
            offer_the_model(stored, hardening)
        show_details(hardening, said=stored.request.notes)
    elif hardening:
        show_training(stored, hardening)
    return stored.status.active


def show_training(stored: StoredHardening, hardening: Hardening) -> None:
    for note in hardening.notes:
        st.caption(layout.message(note))
    with suppress(DamagedFileError):
        if job := store.job(RUNS, stored.run_name):
            colour = model_colours(store)[stored.request.model]
            layout.chart(loss_figure(Run.read(job).history, hardening.config.epochs, colour), "loss")


def show_verdict(hardening: Hardening) -> None:
    assert hardening.comparison
    comparison = words.before_against_after(hardening.comparison)
    if comparison.finished:
        outcome, cost = words.outcome_text(comparison), words.clean_cost_text(comparison)
        st.markdown(f"**{layout.message(outcome)}** {layout.plain(cost)}")
    st.caption(layout.plain(words.training_text(hardening)))


def show_details(hardening: Hardening, said: tuple[str, ...] = ()) -> None:
    """`said` are the notes that stand higher on the page."""
    assert hardening.comparison
    colours = [model_colours(store).get(each.name) for each in hardening.comparison.models]
    show_sections(comparison_sections(words.before_against_after(hardening.comparison), colours))
    for note in words.hardening_notes(hardening):
        if note not in said:
            st.caption(layout.message(note))


def show_example() -> None:
    if example := store.find_result("results", EXAMPLE_FILE, Hardening):
        with st.container(border=True):
            layout.section(f"An example: {EXAMPLE}, hardened")
            show_verdict(example)
            show_details(example)


def offer_the_model(stored: StoredHardening, hardening: Hardening) -> None:
    name = stored.run_name
    data = visitor.as_listed(stored.request.data)
    weights = stored.weights_path
    with st.container(horizontal=True, vertical_alignment="center"):
        if weights:
            layout.download("Weights for your code", weights.read_bytes, f"{name}-weights{weights.suffix}")
        layout.download("geoviz model", stored.model_path.read_bytes, f"{name}.safetensors")
        layout.link("compare", "Compare in full", models=[stored.request.model, name], data=data)
        layout.link("inspection", "Inspect it", model=name, data=data)
    if weights:
        st.caption(layout.plain(words.loading_text(hardening)))
    if weights and hardening.halved:
        st.code(HALVING_LINE, wrap_lines=True)


layout.heading("Harden", "Fine-tune your own network against one threat, and see what it gains and what it costs.")
first, second, third, fourth = st.columns([3, 3, 3, 2])
with first:
    model = choosers.choose_model(EXAMPLE)
with second:
    data_name = choosers.choose_data("Data", "the model's own")
expert = st.expander("Your own data, and expert settings")
with expert:
    uploads.data_uploader()
settings = choose_settings()
ensure_worker(store)

if (run := store.job(RUNS, model.file.name)) and run.status().active:
    raise UserError(f"{model.file.name} is still training. Harden it once it has finished, or stop it first.")
(subject,) = choosers.subjects_for(data_name or choosers.own_data(model), [model])
choosers.show_facts([subject])
request = HardenRequest.of(subject, settings)
if found := StoredHardening.find(store, request):
    layout.polling(lambda: show_hardening(request), found.status.active, about=CHOICES)
else:
    offer_start(request)
    if model.file.in_gallery:
        show_example()
layout.commands(request.command())
