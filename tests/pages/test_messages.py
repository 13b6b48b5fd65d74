"""A message on a page names a control, never a flag. The same message keeps its flag in a terminal."""

import ast
import re
import shlex
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from geoviz.errors import without_flags
from geoviz.wording import naming

ROOT = Path(__file__).parents[2]
FLAG = re.compile(r"(?<![\w-])--[a-z]")
ONLY_FOR_A_TERMINAL = re.compile(r"--[a-z-]+|geoviz [a-z].*|<!--.*", re.DOTALL)  # a command, or a word of one
FROM_THE_BACKEND = re.compile(r"\b(notes?|message|error|problem|remarks?|doubt|question|notice)\b")


def modules(*folders):
    for folder in folders:
        for path in sorted((ROOT / folder).rglob("*.py")):
            if "cli" not in path.relative_to(ROOT).parts:
                yield path.relative_to(ROOT), ast.parse(path.read_text("utf-8"))


def texts(node):
    """Each string but the docstrings, with its line. An f-string's values are x, or --x where they are flags."""
    if isinstance(node, ast.JoinedStr):
        parts = [part.value if isinstance(part, ast.Constant) else placeholder(part) for part in node.values]
        yield node.lineno, "".join(parts)
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                yield from texts(part.value)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.lineno, node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


def placeholder(value):
    return "--x" if "flag(" in ast.unparse(value) else "x"


def test_every_flag_in_a_message_is_one_that_a_page_drops():
    found = [(path, line, text) for path, tree in modules("geoviz", "app", "pages") for line, text in texts(tree)]
    with_flags = [each for each in found if FLAG.search(each[2]) and not ONLY_FOR_A_TERMINAL.fullmatch(each[2])]
    assert len(with_flags) > 20
    assert not [f"{path}:{line}: {text}" for path, line, text in with_flags if FLAG.search(without_flags(text))]


def test_pages_show_errors_and_notes_as_messages():
    escaped_only = [
        f"{path}:{node.lineno}: {ast.unparse(node)}"
        for path, tree in modules("app", "pages")
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("plain", "layout.plain")
        if FROM_THE_BACKEND.search(ast.unparse(node)) and "without_flags" not in ast.unparse(node)
    ]
    assert not escaped_only


def test_a_message_names_its_models():
    assert naming([r"a\1"], "The model's size is off. Mend the model.") == r"a\1's size is off. Mend the model."
    assert naming(["a"], "It has no labels.") == "a: It has no labels."
    assert naming(["a", "b"], "So the model's answer counts.") == "a, b: So each model's answer counts."


def test_of_three_models_the_one_that_the_data_doesn_t_suit_is_named(open_page):
    app = open_page("geodesics", models=["mnist-erm", "solids-wdc", "mnist-pgd"])
    said = app.error[0].value.replace("\\", "")
    assert said.startswith("solids-wdc takes inputs of shape") and said.endswith("Choose data that fits it.")


def test_only_flags_are_dropped():
    text = "'a (b) --c.csv' has 3 classes (not 4). Give its size (--input-size) and fit (--resize or --fit)."
    assert without_flags(text) == "'a (b) --c.csv' has 3 classes (not 4). Give its size and fit."
    assert without_flags("Name them (--class-names, or Class names above).") == "Name them (Class names above)."


@given(st.text())
def test_a_flag_s_value_goes_with_it(value):
    assert (
        without_flags(f"Reorder them (--class-names {shlex.quote(value)}), or not (so).")
        == "Reorder them, or not (so)."
    )
