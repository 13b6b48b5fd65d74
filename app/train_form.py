"""The form that describes a run."""

from typing import Any

import streamlit as st

from app.fields import IN_URL, field_input, field_inputs
from app.layout import plain
from geoviz.data.catalog import CATALOG
from geoviz.data.loading import own_files
from geoviz.experiments.presets import PRESETS
from geoviz.models.architectures import ARCHITECTURES
from geoviz.training.config import METHOD_FIELDS, TrainConfig
from geoviz.training.methods import ADD_ONS, BASES, METHODS

_UP_FRONT = ("data", "arch", "method", "epochs")


def _form_values(preset: str) -> dict[str, Any]:
    config = TrainConfig(**PRESETS[preset].settings)
    base, *add_ons = config.method.split("+")
    defaults = {name: field.default for name, field in METHOD_FIELDS.items()}
    return defaults | config.model_dump(exclude={"method"}) | {"base": base, "add_ons": add_ons}


def _apply_preset() -> None:
    values = _form_values(st.session_state.preset)
    st.session_state.update({name: value for name, value in values.items() if name != "data"})


def train_form() -> TrainConfig:
    names = list(PRESETS)
    preset = st.selectbox("Preset", names, key="preset", on_change=_apply_preset, **IN_URL)
    st.caption(PRESETS[preset].summary)
    defaults = _form_values(preset)

    data_sets = {name: f"{entry.title}, {entry.train_size:,} images" for name, entry in CATALOG.items()}
    data_sets |= dict.fromkeys(own_files(), "your own")

    def choice(label: str, key: str, options: list[str], summaries: dict[str, Any]) -> str:
        help_text = "  \n".join(f"**{plain(name)}**: {summaries[name]}" for name in options)
        return str(st.selectbox(label, options, options.index(defaults[key]), key=key, help=help_text, **IN_URL))

    with st.container(horizontal=True, wrap=False):
        values: dict[str, Any] = {
            "data": choice("Data", "data", list(data_sets), data_sets),
            "arch": choice("Network", "arch", list(ARCHITECTURES), {n: a.summary for n, a in ARCHITECTURES.items()}),
        }
    with st.container(horizontal=True, wrap=False):
        base = choice("Base objective", "base", BASES, {name: METHODS[name].__doc__ for name in BASES})
        values["epochs"] = field_input(TrainConfig, "epochs", defaults)
    add_on_help = "  \n".join(f"**{name}**: {METHODS[name].__doc__}" for name in ADD_ONS)
    add_ons = st.multiselect("Add-ons", ADD_ONS, defaults["add_ons"], key="add_ons", help=add_on_help, **IN_URL)
    for name in (base, *add_ons):
        if fields := [field for field in METHODS[name].Options.model_fields if field not in values]:
            with st.expander(f"Settings of {name}"):
                values |= field_inputs(METHODS[name].Options, fields, defaults, columns=2)
    with st.expander("Optimisation"):
        values |= field_inputs(TrainConfig, (n for n in TrainConfig.model_fields if n not in _UP_FRONT), defaults, 2)
    return TrainConfig(method="+".join([base, *add_ons]), **values)
