import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoviz.errors import UserError
from geoviz.reports.requirements import INSPECT_FIGURES, read_requirement
from tests.test_docs import DOCS


def read(text):
    each = read_requirement(text, INSPECT_FIGURES)
    return each.name, each.pick, each.end, each.operator, each.bound


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" Robust Accuracy @ ℓ∞ ≥ 50% ", "robust_accuracy@linf>=0.5"),
        ("'robust-accuracy@L_2>1/2'", "robust_accuracy@l2>0.5"),
        ("certified_accuracy@.50<=.4", "certified_accuracy@0.5<=0.4"),
        ("certified_accuracy@-0>=0", "certified_accuracy@0>=0"),
        ("Lower ( damage_accuracy@gaussian_noise ) > −2 %", "lower(damage_accuracy@Gaussian noise)>-0.02"),
    ],
)
def test_a_requirement_as_people_type_it(typed, clean):
    assert read(typed) == read(clean)


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("clean_accuracy", "in quotes"),
        ("clean_accuracy=0.9", "one of >="),
        ("clean_accuracy=>0.9", "one of >="),
        ("0.5<clean_accuracy<0.9", "one of >="),
        ("clean_accuracy>=90", "0.9 or 90%"),
        ("clean_accuracy>=0,9", "not a number"),
        ("clean_accuracy>=nan", "not a number"),
        ("average_radius>=5%", "not a number"),
        ("clean_acuracy>=0.9", "Choose from: clean_accuracy"),
        ("clean_accuracy@l2>=0.9", "Leave out @l2"),
        ("robust_accuracy@0.1>=0.9", "@linf or @l2"),
        ("certified_accuracy@-1>=0.9", "from 0"),
        ("certified_accuracy@>=0.9", "not a number"),
        ("damage_accuracy@blurr>=0.9", "Did you mean 'blur'"),
    ],
)
def test_a_requirement_that_cannot_be_understood_names_the_remedy(text, remedy):
    with pytest.raises(UserError, match=remedy):
        read(text)


@given(st.lists(st.sampled_from([*INSPECT_FIGURES, *"@<>=()%/.-e 019", "lower", "inf", "l2"])).map("".join) | st.text())
def test_any_text_is_read_or_refused(text):
    try:
        assert read(text)[0].replace("agreement", "accuracy") in INSPECT_FIGURES
    except UserError as error:
        assert "--require" in str(error)


def test_the_manual_s_requirements_can_be_read():
    written = re.findall(r"['`]([a-z]+[_(][^'` ]+[<>][^'` ]+)['`]", (DOCS / "gate.md").read_text(encoding="utf-8"))
    assert len({read(text) for text in written}) >= 6


def test_a_figure_on_the_bound_meets_only_the_inclusive_comparison():
    assert read_requirement("clean_accuracy>=30%", INSPECT_FIGURES).is_met_by(0.7 - 0.4)
    assert not read_requirement("clean_accuracy>0.3", INSPECT_FIGURES).is_met_by(0.1 + 0.2)
