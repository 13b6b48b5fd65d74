"""The form that describes a run."""

from contextlib import suppress
from typing import Any

import streamlit as st

from app.server import backend, visitor
from app.widgets.fields import IN_URL, field_input, field_inputs
from app.widgets.layout import plain
from geoviz.data.catalog import CATALOG
from geoviz.devices import has_fast_bfloat16, pick_device
from geoviz.errors import UserError
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.training.config import METHOD_FIELDS, TrainConfig
from geoviz.training.methods.catalog import ADD_ONS, BASES, FOR_GIVEN_WEIGHTS
from geoviz.training.methods.classes import PARTS
from geoviz.training.presets import PRESETS, suited_to

_UP_FRONT = ("data", "arch", "method", "epochs", "head", "perturb")
_OF_FINE_TUNING = ("init", "minutes", "flip", "halve", "distill_weight")  # The Harden page sets these.


def _form_values(preset: str, chosen: list[str] | None = None) -> dict[str, Any]:
    """Methods share names such as `steps`, so a default depends on the methods chosen."""
    config = TrainConfig(**PRESETS[preset].settings)
    base, *add_ons = config.method.split("+")
    defaults = {name: field.default for name, field in METHOD_FIELDS.items()} | config.model_dump(exclude={"method"})
    if not has_fast_bfloat16(pick_device()):
        defaults["precision"] = "float32"
    for name in reversed(chosen or []):
        if name not in config.method_options():
            defaults |= PARTS[name].Options().model_dump(exclude={"sigma"})
    return defaults | {"base": base, "add_ons": add_ons}


def _apply_preset() -> None:
    preset = st.session_state.preset
    kept = () if "data" in PRESETS[preset].settings else ("data",)
    st.session_state.update({name: value for name, value in _form_values(preset).items() if name not in kept})


def _apply_defaults(*names: str) -> None:
    values = _form_values(st.session_state.preset, list(names))
    fields = {field for name in names for field in PARTS[name].Options.model_fields} - {"sigma"}
    st.session_state.update({field: values[field] for field in fields})


def _apply_add_ons() -> None:
    _apply_defaults(*(name for name in st.session_state.add_ons if name not in st.session_state["_add_ons"]))


def _suited_to_the_data(preset: str, data_name: str) -> dict[str, Any]:
    """Defaults that follow the data. A control that the user has set keeps its value."""
    usual = {name: value for name, value in _form_values(preset).items() if name in ("arch", "batch_size", "epochs")}
    suited = usual
    if data_name not in CATALOG:
        with suppress(UserError):  # The page says what is wrong with it, below the form.
            suited = suited_to(preset, backend.dataset(data_name).for_training())
    state = st.session_state
    before_preset, before = state.get("_suited", (preset, suited))
    before = before if before_preset == preset else usual
    for name, value in suited.items():
        if value != before[name] and state.get(name) == before[name]:
            state[name] = value
    state["_suited"] = preset, suited
    return suited


def train_form() -> TrainConfig:
    preset = st.selectbox("Preset", list(PRESETS), key="preset", on_change=_apply_preset, **IN_URL)
    st.caption(PRESETS[preset].summary)
    defaults = _form_values(preset)

    data_sets = {name: f"{entry.title}, {entry.train_size:,} examples" for name, entry in CATALOG.items()}
    data_sets |= dict.fromkeys(map(visitor.as_listed, visitor.data_files()), "your own")

    def choice(label: str, key: str, summaries: dict[str, Any], **more: Any) -> str:
        options = list(summaries)
        text = "  \n".join(f"**{plain(name)}**: {each}" for name, each in summaries.items())
        return str(st.selectbox(label, options, options.index(defaults[key]), key=key, help=text, **more, **IN_URL))

    with st.container(horizontal=True, wrap=False):
        values: dict[str, Any] = {"data": visitor.data_listed_as(choice("Data", "data", data_sets))}
        suited = _suited_to_the_data(preset, values["data"])
        defaults |= suited
        values["arch"] = choice("Network", "arch", {name: each.summary for name, each in ARCHITECTURES.items()})
    with st.container(horizontal=True, wrap=False):
        summaries = {name: PARTS[name].__doc__ for name in BASES if name not in FOR_GIVEN_WEIGHTS}
        base = choice("Base objective", "base", summaries, on_change=lambda: _apply_defaults(st.session_state.base))
        values["epochs"] = field_input(TrainConfig, "epochs", defaults)
    add_on_help = "  \n".join(f"**{name}**: {PARTS[name].__doc__}" for name in ADD_ONS)
    add_ons = st.session_state["_add_ons"] = st.multiselect(
        "Add-ons", ADD_ONS, defaults["add_ons"], key="add_ons", help=add_on_help, on_change=_apply_add_ons, **IN_URL
    )
    with st.container(horizontal=True, wrap=False):
        values |= {name: field_input(TrainConfig, name, defaults) for name in ("head", "perturb")}
    chosen = [base, *add_ons]
    if values["head"] == "wdc":
        chosen.append("wdc")
    defaults = _form_values(preset, chosen) | suited
    for name in chosen:
        fields = [field for field in PARTS[name].Options.model_fields if field not in (*values, *_OF_FINE_TUNING)]
        if fields:
            with st.expander(f"Settings of {name}"):
                values |= field_inputs(PARTS[name].Options, fields, defaults, columns=2)
    with st.expander("Optimisation"):
        remaining = [name for name in TrainConfig.model_fields if name not in _UP_FRONT + _OF_FINE_TUNING]
        values |= field_inputs(TrainConfig, remaining, defaults, columns=2)
    return TrainConfig(method="+".join([base, *add_ons]), **values)
