"""Starting a recipe, or a sweep of one's own."""

import streamlit as st

from app.server import backend, visitor
from app.widgets import choosers, layout
from app.widgets.fields import IN_URL
from geoviz.errors import UserError
from geoviz.jobs.worker import submit
from geoviz.library.model_files import jobs_with_models
from geoviz.measures.geodesic import GeodesicLoss
from geoviz.settings import command_line
from geoviz.steps import duration, finish
from geoviz.store import Store
from geoviz.sweeps.cost import estimated_sweep_seconds
from geoviz.sweeps.plan import Sweep
from geoviz.sweeps.reading import parse_sweep, read_sweep
from geoviz.sweeps.recipes import recipe_file, recipe_names
from geoviz.sweeps.running import StoredSweep, SweepRequest
from geoviz.wording import counted, listed

_OWN = "your own"
_LONGEST_TEXT = 10_000  # It is kept in the page's address.
_HELP = f"Up to {_LONGEST_TEXT:,} characters. Run a longer file with `geoviz sweep`."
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
        scales = ["quick", "paper"]
        if name != _OWN and "[scale.study]" in recipe_file(name).read_text("utf-8"):
            scales.append("study")
        scale = st.selectbox("Scale", scales, key="scale", width=160, disabled=name == _OWN, **IN_URL)
    if name == _OWN:
        text = st.text_area("A sweep file, in TOML", _EXAMPLE, 420, _LONGEST_TEXT, "toml", _HELP, **IN_URL)
        layout.download("sweep.toml", text, "sweep.toml")
        sweep = parse_sweep(_with_uploads_found(text).encode())
        command = "geoviz sweep sweep.toml"
        _check_models(sweep)
        if visitor.in_classroom():
            _check_names(sweep)
    else:
        sweep = read_sweep(recipe_file(name), scale)
        command = command_line("reproduce", name, scale=scale)
    layout.section(layout.plain(sweep.title))
    st.markdown(layout.plain(f"{sweep.summary} {sweep.differences}".strip()))
    trials = sweep.trials()
    sources = sweep.sources()
    if not all(choosers.offer_download(data) for data in sorted({data for _, data in sources})):
        return
    subjects = [finish(model.open(store, backend.dataset(data))) for model, data in sources]
    seconds = estimated_sweep_seconds(sweep, backend.dataset, subjects)
    st.markdown(
        f"**{counted(len(trials), 'trial')}, about {duration(seconds)} on this machine.** "
        "It goes on if you close this tab."
    )
    downloaded = [choosers.offer_download(data) for data in sorted({trial.config.data for trial in trials})]
    if all(downloaded) and st.button("Start", key="job-start", type="primary", icon=":material/play_arrow:"):
        visitor.check_duration(seconds)
        job = StoredSweep.create(store, SweepRequest.of(sweep, command, backend.dataset, subjects))
        submit(store, job)
        st.query_params.from_dict({"sweep": job.id})
        st.rerun()
    layout.commands(command)


def _with_uploads_found(text: str) -> str:
    """A visitor writes an upload's name as the pages list it."""
    for name in visitor.data_files():
        for quote in "\"'":
            text = text.replace(f"{quote}{visitor.as_listed(name)}{quote}", f"{quote}{name}{quote}")
    return text


def _check_models(sweep: Sweep) -> None:
    """Typed text reaches no path and starts no download."""
    known = [job.id for job in jobs_with_models(visitor.store())]
    if any(model.source not in known for model, _ in sweep.sources()):
        raise UserError(f"Here, a sweep's model is one of: {listed(known, 30)}. Bring others in on the Inspect page.")


def _check_names(sweep: Sweep) -> None:
    known = choosers.data_names()
    for trial in sweep.trials():
        if trial.config.data not in known:
            raise UserError(f"In a classroom, a sweep's data is one of: {', '.join(known)}.")
        visitor.check_embedding(trial.config.embedding_settings())
    for step in sweep.steps(GeodesicLoss):
        visitor.check_embedding(step)
