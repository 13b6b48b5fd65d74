"""A pytest plugin that fails a test which ran, on the second device, an operator that torch doesn't have for MPS."""

from functools import cache
from importlib.resources import files

import pytest
import yaml

from tests.devices.second_device import OPERATORS_USED

# The second device gets these where a real one gets kernels of its own.
_STAND_INS = {"_scaled_dot_product_fused_attention_overrideable", "lift_fresh"}


@cache
def declarations():
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text()
    return {entry["func"].partition("(")[0]: entry for entry in yaml.load(text, yaml.CSafeLoader)}


def runs_on_mps(name):
    entry = declarations()[name]
    backends = ", ".join(entry.get("dispatch", ()))
    if "MPS" in backends.split(", ") or "Composite" in backends:
        return True
    if "structured_delegate" in entry:
        return runs_on_mps(entry["structured_delegate"])
    return not backends and "ufunc_inner_loop" not in entry  # With no kernels, it is made of other operators.


@pytest.fixture(autouse=True)
def only_operators_of_mps():
    OPERATORS_USED.clear()
    yield
    names = {operator.name().removeprefix("aten::") for operator in OPERATORS_USED}
    assert not [name for name in names & declarations().keys() - _STAND_INS if not runs_on_mps(name)]
