"""Starting a recipe, or a sweep of one's own."""

from typing import get_args

import streamlit as st

from app import backend, choosers, layout, visitor
from app.fields import IN_URL
from geoviz.data.catalog import CATALOG
from geoviz.errors import UserError
from geoviz.experiments.sweeps.cost import estimated_sweep_seconds
from geoviz.experiments.sweeps.plan import Sweep
from geoviz.experiments.sweeps.reading import Scale, parse_sweep, read_sweep, recipe_file, recipe_names
from geoviz.experiments.sweeps.running import sweep_job
from geoviz.experiments.worker import submit
from geoviz.settings import command_line
from geoviz.steps import duration
from geoviz.store import Store

_OWN = "your own"
_EXAMPLE = """title = "Does a larger t help?"
seeds = [0, 1, 2]
split = "validation"

[train]
data = "mnist-sample"
method = "gaussian+geodesic"
sigma = 1.0
epochs = 3

[grid]
fixed_t = [0.1, 0.25, 0.4]

[certify]
n = 2000
radii = [0, 1, 2]
limit = 200
"""


def show_launcher(store: Store) -> None:
    names = [_OWN, *sorted(recipe_names(), key=lambda name: not name.startswith(("table", "figure")))]
    with st.container(horizontal=True):
        name = st.selectbox("Recipe", names, names.index("table-1"), key="recipe", width=260, **IN_URL)
        has_study = name != _OWN and "[scale.study]" in recipe_file(name).read_text("utf-8")
        scale = st.selectbox(
            "Scale", get_args(Scale)[: 2 + has_study], key="scale", width=160, disabled=name == _OWN, **IN_URL
        )
    if name == _OWN:
        text = st.text_area("A sweep file, in TOML", _EXAMPLE, height=420, key="toml")
        sweep, command = parse_sweep(text.encode()), "geoviz sweep sweep.toml"
        if visitor.in_classroom():
            _check_names(sweep)
        layout.download("sweep.toml", text, "sweep.toml")
    else:
        sweep, command = read_sweep(recipe_file(name), scale), command_line("reproduce", name, scale=scale)
    layout.section(layout.plain(sweep.title))
    st.markdown(layout.plain(f"{sweep.summary} {sweep.differences}".strip()))
    trials, seconds = sweep.trials(), estimated_sweep_seconds(sweep, backend.dataset)
    st.markdown(
        f"**{len(trials)} trial{'s' * (len(trials) > 1)}, about {duration(seconds)} on this machine.** "
        "It goes on if you close this tab."
    )
    at_hand = [choosers.offer_download(data) for data in sorted({trial.config.data for trial in trials})]
    if all(at_hand) and st.button("Start", type="primary", icon=":material/play_arrow:"):
        visitor.check_duration(seconds)
        submit(store, job := sweep_job(store, sweep, command, backend.dataset))
        st.session_state["_started"] = job.id
        st.rerun()
    layout.commands(command)


def _check_names(sweep: Sweep) -> None:
    known = [*CATALOG, *visitor.data_files()]
    for trial in sweep.trials():
        if trial.config.data not in known:
            raise UserError(f"In a classroom, a sweep's data is one of: {', '.join(known)}.")
        visitor.check_embedding(trial.config.embedding_settings())
    if sweep.geodesic:
        visitor.check_embedding(sweep.geodesic)
