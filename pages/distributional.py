import streamlit as st
import torch

from app.server import backend, visitor
from app.widgets import choosers, components, layout
from app.widgets.colours import model_colours
from app.widgets.fields import IN_URL, tabs
from app.widgets.gallery_switch import gallery_switch
from geoviz.data.pictures import png_uri
from geoviz.devices import seeded_generator
from geoviz.distributional.bures import bures_squared
from geoviz.evaluation.deepwdc_suites import SUITES, Perturbation, suites_for
from geoviz.evaluation.geodesic import frame_logits
from geoviz.lessons import distributional as study
from geoviz.library.runs import Run
from geoviz.palette import BLUE
from geoviz.settings import command_line
from geoviz.views import distributional as figures
from geoviz.views.model_facts import short_name
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.views.table import Cell, Table

# Each slider's label, largest value, first value and step.
SLIDERS = {
    "image": {
        "impulse": ("Impulse noise", 0.4, 0.1, 0.02),
        "degrees": ("Rotation, degrees", 180.0, 0.0, 5.0),
        "scale": ("Enlargement", 0.8, 0.0, 0.05),
        "shear": ("Shear, degrees", 45.0, 0.0, 5.0),
    },
    "cloud": {
        "jitter": ("Jitter", 0.3, 0.04, 0.01),
        "degrees": ("Rotation, degrees", 180.0, 20.0, 5.0),
        "scale": ("Stretch", 1.5, 0.0, 0.05),
        "shift": ("Shift", 0.5, 0.0, 0.05),
    },
}
store = visitor.store()


def show_example() -> None:
    kind = data.spec.kind
    sliders = SLIDERS[data.spec.kind]
    with st.container(horizontal=True):
        number = st.number_input(
            "Test example",
            min_value=1,
            max_value=len(data.test),
            value=min(2, len(data.test)),
            key="example",
            width=130,
            **IN_URL,
        )
        amounts = {
            name: st.slider(
                title,
                min_value=0.0,
                max_value=most,
                value=first,
                step=step,
                format="%g",
                key=f"{kind}_{name}",
                width=130,
                **IN_URL,
            )
            for name, (title, most, first, step) in sliders.items()
        }
    perturbation = Perturbation.model_validate(amounts | {"kind": kind, "points": 256})
    seen = perturbation(data.test.inputs(slice(number - 1, number)), seeded_generator("cpu", number), exactly=True)
    cloud = study.feature_clouds(model.network, seen)[0]
    label = int(data.test.labels[number - 1])
    distances = bures_squared(cloud[None], targets)[0].sqrt()
    probabilities = frame_logits(baseline.network, seen[None])[0, 0].softmax(dim=0) if baseline else None
    needed = [label] if probabilities is None else [label, int(probabilities.argmax())]
    shown = figures.shown_classes(distances, needed)
    names = [short_name(all_names[c]) for c in shown]
    true = shown.index(label)
    answer = int(distances[shown].argmin())
    picture, plane, nearest, softmax = st.container(key="example-views").columns([3, 5, 3, 3])
    with picture:
        st.markdown(f"**The input: {layout.plain(all_names[label])}**")
        if kind == "image":
            st.html(picture_row([Tile(png_uri(seen[0]), [])], width=240))
        else:
            components.show("solid", "solid", {"points": seen[0].tolist(), "colour": BLUE})
            st.caption("Drag to look from another side.")
    with plane:
        st.markdown("**Its features, among the classes' Gaussians**")
        layout.chart(figures.cloud_figure(cloud, targets[shown], names, true, answer), "cloud")
    with nearest:
        st.markdown(f"**DeepWDC says {layout.plain(names[answer])}**")
        layout.chart(figures.bars_figure(distances[shown].tolist(), names, true, answer, is_share=False), "distances")
    with softmax:
        if probabilities is not None:
            said = shown.index(int(probabilities.argmax()))
            st.markdown(f"**Softmax says {layout.plain(names[said])}**")
            layout.chart(
                figures.bars_figure(probabilities[shown].tolist(), names, true, said, is_share=True), "softmax"
            )
        else:
            st.caption("Train a model with a linear head on this data to see its answer here.")
    omitted = f" Of the {len(all_names)} classes, the true one, both answers and the nearest others are shown."
    st.caption(
        f"Data: {layout.plain(data.title)}. The features are a flat view of {targets.shape[2]} dimensions, in "
        "which each class points its own way. Ellipses are two standard deviations. "
        f"Green is the true class, and orange a wrong answer.{omitted if len(shown) < len(all_names) else ''}"
    )
    view = tabs("More", "view", ["Severity", "Diffusion", "Training", "Margin"])
    plot, words = st.columns([3, 2], gap="large")
    with words:
        if view == "Severity":
            figure = severity_view()
        elif view == "Diffusion":
            st.markdown(
                "The Ornstein-Uhlenbeck flow shrinks a cloud and stirs in its class's noise, until only that Gaussian "
                "is left. A cloud that the flow doesn't change *is* the Gaussian, and the critic looks for any sign "
                "of change. **Drag the slider** to run the flow on the features above."
            )
            path, gaps = study.diffusion(cloud, targets[label])
            figure = figures.diffusion_figure(path, study.TIMES, gaps, targets[shown], names, true)
        else:
            figure = training_view() if view == "Training" else margin_view()
    with plot:
        layout.chart(figure, view.lower())


def severity_view() -> object:
    suites = suites_for(data.spec)
    first_to_grow = next(name for name in suites if SUITES[name].grows)
    suite = st.selectbox("Suite", suites, suites.index(first_to_grow), key="suite", width=200, **IN_URL)
    if not SUITES[suite].grows:
        st.info("This suite only keeps fewer points, the same number at every severity, so its curves are flat.")
    with st.spinner("Measuring"):
        curves = {subject.name: study.severity_curve(store, subject, suite) for subject in subjects}
    training = "on clean inputs" if run.config.perturb == "none" else f"under the suite **{run.config.perturb}**"
    examples = min(len(data.test), study.SEVERITY_EXAMPLES)
    st.markdown(
        f"Accuracy on {examples} test examples as every amount of the suite grows, with 95% sampling intervals. The "
        f"DeepWDC model was trained {training}. The suites are geoviz's own."
    )
    rows: list[list[Cell]] = [[*row] for row in zip(study.SEVERITIES, *curves.values(), strict=True)]
    layout.download("CSV", Table(["Severity", *curves], rows).csv(), "severity.csv")
    options = {"data": data.name, "suite": suite, "severity": 1, "limit": examples}
    layout.commands(*(command_line("perturb", name, **options) for name in curves))
    return figures.severity_figure(study.SEVERITIES, curves, examples, model_colours(store))


def training_view() -> object:
    st.markdown(
        "The **Bures distance** (squared) pulls each cloud's covariance to its class's. The **diffusion gap** is the "
        "critic's estimate of how fast the flow would still change the features. A critic can miss a difference, so "
        "a gap near 0 proves nothing."
    )
    layout.commands(run.config.command())
    return figures.terms_figure(run.history)


def margin_view() -> object:
    st.markdown(
        "With the two smallest Bures distances d₁ and d₂, no change of the features under (d₂ − d₁)/2 can alter the "
        "class. Each point sets that guarantee against a change that a search found, so none can lie under the line. "
        "This holds for **features only**. For a radius in the input, certify the model."
    )
    layout.link("certify", "Certify it", models=model.file.name)
    return figures.margin_figure(*backend.margins(model, data))


layout.heading(
    "Distributional",
    "DeepWDC turns an input into a cloud of feature vectors, one for each position or point. Each class is a fixed "
    "Gaussian, and the answer is the one whose shape is nearest. Perturb the input, and watch the cloud move.",
)
trained = choosers.trained_configs()
with st.container(horizontal=True, vertical_alignment="bottom"):
    gallery_switch({"model": "mnist-wdc"}, {"model": "cifar-wdc"})
    wdc_models = [name for name, config in trained.items() if config.head == "wdc"]
    model = backend.model(
        st.selectbox("DeepWDC model", wdc_models, wdc_models.index("mnist-wdc"), key="model", **IN_URL)
    )
    config = trained[model.file.name]
    baselines = [name for name, other in trained.items() if name not in wdc_models and other.data == config.data]
    baselines = [name for name in baselines if not trained[name].arch.startswith("mlp")]
    alike_in = ("arch", "perturb", "method", "train_limit")
    baselines.sort(key=lambda name: [getattr(trained[name], key) != getattr(config, key) for key in alike_in])
    baseline_name = st.selectbox("Softmax baseline", baselines, key="baseline", **IN_URL)
baseline = backend.model(baseline_name) if baseline_name else None
subjects = choosers.subjects_for(choosers.own_data(model), [model, baseline] if baseline else [model])
data = subjects[0].data
job = store.job("runs", model.file.name)
assert job
run = Run.read(job)
all_names = data.class_names
targets: torch.Tensor = study.head_of(model.network).targets.cpu()
layout.on_its_own(show_example)
