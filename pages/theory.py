import streamlit as st

from app import layout
from app.fields import IN_URL, field_input, field_inputs, field_slider
from geoviz.figures.tables import theory_table
from geoviz.figures.theory import AXES, error_figure
from geoviz.settings import command_line
from geoviz.theory.curves import gaussian_errors
from geoviz.theory.gaussian_model import ErrorKind
from geoviz.theory.settings import TheorySettings

ERRORS: dict[ErrorKind, tuple[str, str]] = {
    "standard": ("Standard", r"Q(s/\sigma)"),
    "smoothed": ("Smoothed", r"Q\big(s/\sqrt{\sigma^2+\sigma_s^2}\big)"),
    "l2": ("ℓ2-robust", r"Q\big((s-\varepsilon)/\sigma\big)"),
    "linf": ("ℓ∞-robust", r"Q\big((s-\varepsilon\|\theta\|_1/\|\theta\|_2)/\sigma\big)"),
}

layout.heading(
    "Gaussian theory",
    r"Two Gaussian classes at $\pm\mu$, and a linear classifier $\theta$ fitted to a few samples. Synthetic samples "
    "from near the ends of the geodesic lower every error; samples from its middle raise them.",
)
controls, view = st.columns([1, 3], gap="large")
with controls:
    against = st.selectbox("Plot against", list(AXES), format_func=AXES.__getitem__, key="against", **IN_URL)
    values = {"against": against, "source": field_input(TheorySettings, "source")}
    for name, step in (("t", 0.01), ("ratio", 1), ("n0", 1), ("eps", 0.05)):
        values[name] = field_slider(TheorySettings, name, step, disabled=name == against)
    with st.expander("The model"):
        for name, step in (("dim", 1), ("mu_norm", 0.1), ("sigma", 0.1), ("sigma_smooth", 0.1)):
            values[name] = field_slider(TheorySettings, name, step)
        values |= field_inputs(TheorySettings, ["trials", "seed"], columns=1)

with view:
    result = gaussian_errors(**values)
    settings = result.settings
    if settings.source == "training-set":
        st.info(
            "Samples interpolated from the training set hold nothing new: with balanced classes they only rescale θ, "
            "so the two curves coincide. The theorem needs independent samples, which the algorithm doesn't have."
        )
    cells = [*st.columns(2), *st.columns(2)]
    for cell, (kind, (title, formula)) in zip(cells, ERRORS.items(), strict=True):
        with cell:
            st.markdown(f"**{title}** &nbsp; ${formula}$")
            layout.chart(error_figure(result, kind), kind)
    st.caption(
        r"$Q$ is the normal tail and $s=\mu\cdot\theta/\|\theta\|_2$. Lines average these formulas over the law of "
        f"θ; points are {settings.trials} simulated training sets, with two standard errors. At t = {settings.t:g} and "
        f"mₐ = {settings.ratio}, the {settings.n0} real samples and the synthetic ones are worth "
        f"{result.effective_samples:.1f} real ones."
    )
    with (numbers := st.expander("The numbers", key="numbers", on_change="rerun")):
        if numbers.open:
            layout.table(theory_table(result), "theory")
    layout.commands(command_line("theory", **settings.model_dump(exclude_defaults=True)))
