"""The topics of the theory lab. Each has its formulas and plots, with its controls beside them."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from app.widgets import layout
from app.widgets.fields import IN_URL, choice, field_input, field_inputs, field_slider
from geoviz.settings import Settings, command_line
from geoviz.theory.benefit import augmentation_benefit
from geoviz.theory.curves import gaussian_errors
from geoviz.theory.gaussian_model import SMALLEST
from geoviz.theory.regularization import regularizer_path
from geoviz.theory.settings import (
    ModelSettings,
    RegularizerPathSettings,
    Source,
    TheorySettings,
    TransportSettings,
    WorstCaseSettings,
)
from geoviz.theory.transport import gaussian_transport
from geoviz.theory.worst_case import worst_case
from geoviz.views import gaussians, theory, theory_tables
from geoviz.views.table import Table

_STEPS = {"t": 0.01, "eps": 0.05, "lambda1": 0.01, "ratio": 1, "n0": 1, "dim": 1, "angle0": 5, "angle1": 5}
_ERRORS = {"standard": "Standard", "l2": "ℓ2-robust", "linf": "ℓ∞-robust", "smoothed": "Smoothed"}
_FORMULAS = {
    "standard": r"Q(s/\sigma)",
    "l2": r"Q\big((s-\varepsilon)/\sigma\big)",
    "linf": r"Q\big((s-\varepsilon\,\|\theta\|_1/\|\theta\|_2)/\sigma\big)",
    "smoothed": r"Q\big(s/\sqrt{\sigma^2+\sigma_s^2}\big)",
}
_MISPRINTS = {
    "linf": r"Eq. 49 has $Q\big((s-\varepsilon\sqrt d)/\sigma\big)$. That is only an upper bound, and is exact when "
    r"all $|\theta_i|$ are equal.",
    "smoothed": r"Eq. 48 has $Q\big(s/(\sigma+\sigma_s)\big)$. It adds standard deviations, where variances add.",
}
_ODD_ONE_OUT = "With an odd n₀, one sample has no partner and counts for less than the rest, which can only add error."
_AXES = {
    n: str(TheorySettings.model_fields[n].title) for n in ("t", "ratio", "n0", "eps", "sigma", "sigma_smooth", "dim")
}


def _sliders(settings: type[Settings], *names: str, fixed: str = "") -> dict[str, Any]:
    return {name: field_slider(settings, name, _STEPS.get(name, 0.1), disabled=name == fixed) for name in names}


def _more_settings(settings: type[Settings], *names: str, fixed: str = "") -> dict[str, Any]:
    with st.expander("More settings"):
        counts = [name for name in ("trials", "seed") if name in settings.model_fields]
        return _sliders(settings, *names, fixed=fixed) | field_inputs(settings, counts, columns=1)


def _formulas(*formulas: str) -> None:
    """Inline, so that a long one wraps on a phone."""
    with st.container(horizontal=True, gap="medium", vertical_alignment="center"):
        for formula in formulas:
            st.markdown(rf"$\displaystyle {formula}$", width="content")


def _misprint_toggle(place: DeltaGenerator, claim: str) -> bool:
    """The switch goes in `place`, and the claim is shown here."""
    shown = place.toggle("Show what the paper prints", key="printed", wrap=True, **IN_URL)
    if shown:
        st.warning(claim)
    return shown


def _numbers_and_command(topic: list[str], settings: Settings, table: Callable[[], Table]) -> None:
    numbers = st.expander("The numbers", key="numbers", on_change="rerun")
    with numbers:
        if numbers.open:
            layout.table(table(), "theory")
    layout.commands(command_line("theory", *topic, **settings.model_dump(exclude_defaults=True)))


def _columns() -> Sequence[DeltaGenerator]:
    return st.columns([3, 1], gap="large")


def transport() -> None:
    view, controls = _columns()
    with controls:
        values = _sliders(TransportSettings, "distance", "angle0", "length0", "angle1", "length1")
        values |= _more_settings(TransportSettings, "width0", "width1")
    with view:
        result = gaussian_transport(**values)
        st.markdown(
            "Along the **geodesic** every point travels in a straight line, so one Gaussian slides and turns into the "
            "other. A **mixture** only fades one out and the other in, and never visits the space between."
        )
        layout.chart(gaussians.transport_figure(result), "transport")
        (a, b), (_, d) = result.map_matrix
        _formulas(
            rf"W_2^2=\|m_0-m_1\|^2+\operatorname{{tr}}\big(\Sigma_0+\Sigma_1-2(\Sigma_0^{{1/2}}\Sigma_1\Sigma_0^{{1/2}})"
            rf"^{{1/2}}\big)={result.w2:.2f}^2",
            rf"T=\Sigma_1^{{1/2}}(\Sigma_1^{{1/2}}\Sigma_0\Sigma_1^{{1/2}})^{{-1/2}}\Sigma_1^{{1/2}}="
            rf"\begin{{pmatrix}}{a:.2f}&{b:.2f}\\{b:.2f}&{d:.2f}\end{{pmatrix}}",
            r"\Sigma_t=B\,\Sigma_0B,\quad B=(1-t)I+tT",
        )
        _misprint_toggle(
            view,
            "Eq. 2 leaves $W_2$ unsquared, which makes the barycenter an end point for every t but ½. The weights "
            "above eq. 3 are swapped, and Appendix A.2 loses the factor t on the map.",
        )
    _numbers_and_command(["transport"], result.settings, lambda: theory_tables.transport_table(result))


def _meaning_of_errors(settings: TheorySettings) -> str:
    if settings.source == "independent":
        return (
            r"Two Gaussian classes at $\pm\mu$, and a linear classifier $\theta$ fitted to a few samples. Synthetic "
            "samples from near the ends of the geodesic lower every error; samples from its middle raise them."
        )
    if settings.against == "n0":
        effect = f"At an even n₀ they only rescale θ, so the curves meet there. {_ODD_ONE_OUT}"
    elif settings.n0 % 2:
        effect = _ODD_ONE_OUT
    else:
        effect = "With balanced classes they only rescale θ, so the two curves coincide."
    return f"Samples interpolated from the training set hold nothing new. {effect} The theorem needs independent ones."


def errors() -> None:
    view, controls = _columns()
    with controls:
        values = {"error": choice("Error", "error", _ERRORS), "against": choice("Plot against", "against", _AXES)}
        values |= _sliders(TheorySettings, "t", "ratio", "n0", "eps", fixed=values["against"])
        values["source"] = field_input(TheorySettings, "source")
        values |= _more_settings(TheorySettings, "dim", "mu_norm", "sigma", "sigma_smooth", fixed=values["against"])
    with view:
        result = gaussian_errors(**values)
        kind = values["error"]
        settings = result.settings
        st.markdown(_meaning_of_errors(settings))
        _formulas(rf"\text{{error}}={_FORMULAS[kind]}", r"s=\mu\cdot\theta/\|\theta\|_2")
        layout.chart(theory.error_figure(result, result.curves[0].kind), "errors")
        caption = (
            f"Q is the normal tail. Lines average the formula over the law of θ; points are {settings.trials} "
            f"simulated training sets, with two standard errors. At t = {settings.t:g} and mₐ = {settings.ratio}, "
            f"the {settings.n0} real samples and the synthetic ones are worth {result.effective_samples:.1f} real ones."
        )
        lowest = min(min(values) for values in result.best_possible.values())
        if lowest < 1e-6:
            caption += " Tiny errors come from training sets too rare to simulate, so points may lie under the lines."
        if lowest < SMALLEST:
            caption += " Errors under 10⁻³⁰⁰ are drawn at that level."
        st.caption(caption)
        if kind in _MISPRINTS:
            _misprint_toggle(view, _MISPRINTS[kind])
    _numbers_and_command([], settings, lambda: theory_tables.errors_table(result))


def benefit() -> None:
    view, controls = _columns()
    with controls:
        values = {"error": choice("Error", "error", _ERRORS)} | _sliders(ModelSettings, "n0", "dim", "eps")
        values |= _more_settings(ModelSettings, "mu_norm", "sigma", "sigma_smooth")
    with view:
        result = augmentation_benefit(**values)
        st.markdown("**Theorem 4.3.** Independent synthetic samples help exactly when they add to the samples' worth:")
        _formulas(r"n_\text{eff}=n_0\,\frac{(1+m_a(1-2t))^2}{1+m_a}>n_0", r"\iff 1-2t>\frac1{1+\sqrt{1+m_a}}")
        titles: dict[Source, str] = {
            "independent": "Independent, as the theorem assumes",
            "training-set": "From the training set, as the algorithm does",
        }
        for column, (source, title) in zip(st.columns(2), titles.items(), strict=True):
            with column:
                st.markdown(f"**{title}**")
                layout.chart(theory.benefit_figure(result, source), source)
        balanced = "Samples from a balanced training set only rescale θ, so they change nothing."
        st.caption(
            f"Colour is the error as a multiple of {result.plain_error:.3g}, the error without augmentation. The line "
            "is the boundary. Marks are simulated, and are triangles where the change exceeds two standard errors. "
            f"{_ODD_ONE_OUT if result.settings.n0 % 2 else balanced}"
        )
        _misprint_toggle(
            view,
            "Theorem 4.3 says that augmentation at any t lowers the robust error with high probability, given enough "
            "synthetic samples. Its bound on that probability is about 0.000002 at d = 100 with 1,000 of them, and "
            "the mid-path samples that the method prefers need a very large mₐ.",
        )
    _numbers_and_command(["benefit"], result.settings, lambda: theory_tables.benefit_table(result))


def worst() -> None:
    view, controls = _columns()
    with controls:
        values = _sliders(WorstCaseSettings, "eps", "mu_norm", "sigma") | _more_settings(WorstCaseSettings)
    with view:
        result = worst_case(**values)
        st.markdown(
            "**Proposition 3.1, corrected.** An adversary may move each class by ε in $W_2$. The worst Gaussian comes "
            r"closer and also widens, so it is off the geodesic. With $M=\|\mu\|>\varepsilon$:"
        )
        _formulas(
            r"z=\frac{M^2-\varepsilon^2}{M\sigma+\varepsilon\sqrt{M^2+\sigma^2-\varepsilon^2}}",
            rf"\text{{error}}=Q(z)={_scientific(result.worst.error)}",
        )
        left, right = st.columns(2)
        printed = _misprint_toggle(
            controls,
            r"The worst case is printed as $N((1-\varepsilon)y\mu,\sigma^2I)$, whose error here is "
            rf"${_scientific(result.printed.error)}$. That holds only if $\|\mu\|=1$ and the spread may not change.",
        )
        with left:
            layout.chart(gaussians.ball_figure(result, printed), "ball")
        with right:
            layout.chart(gaussians.minimax_figure(result, printed), "minimax")
        st.caption("Between such Gaussians, W2 is the distance in the left plane. From ε = M on, the error is ½.")
    _numbers_and_command(["worst-case"], result.settings, lambda: theory_tables.worst_case_table(result))


def regularizer() -> None:
    view, controls = _columns()
    with controls:
        values = _sliders(RegularizerPathSettings, "lambda1", "lambda2", "mu_norm")
        values |= _more_settings(RegularizerPathSettings, "sigma")
    with view:
        result = regularizer_path(**values)
        st.markdown(
            "**Proposition 3.3, corrected.** The regulariser flattens the loss along the geodesic. A linear model can "
            "obey only by shortening θ, so no prediction changes."
        )
        _formulas(
            r"\min_\theta\;-\theta\cdot\mu+\tfrac{\lambda_1}2\,(2\,\theta\cdot\mu)^2+\tfrac{\lambda_2}2\|\theta\|^2",
            r"\theta^*=\frac{\mu}{\lambda_2+4\lambda_1\|\mu\|^2}",
        )
        left, right = st.columns(2)
        printed = _misprint_toggle(
            controls,
            r"The solution is printed as $(\lambda_1\mu\mu^\top+\lambda_2I)^{-1}\mu$, which is "
            r"$\mu/(\lambda_2+\lambda_1\|\mu\|^2)$. It takes the variation for $|\theta\cdot\mu|$, half of what it is.",
        )
        with left:
            layout.chart(gaussians.path_figure(result, printed), "path")
        with right:
            layout.chart(gaussians.linear_loss_figure(result), "linear-loss")
    _numbers_and_command(["regularizer"], result.settings, lambda: theory_tables.regularizer_table(result))


def _scientific(value: float) -> str:
    digits, _, exponent = f"{max(value, SMALLEST):.3g}".partition("e")
    text = rf"{digits}\cdot10^{{{int(exponent)}}}" if exponent else digits
    if value < SMALLEST:
        return r"\text{under }" + text
    return text
