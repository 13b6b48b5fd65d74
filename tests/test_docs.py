import re
from pathlib import Path

import pytest

from tests.cli.test_cli import run

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("code", blocks("python.md", "python"), ids=["functions", "own loop"])
def test_the_python_examples_run(code):
    exec(code, names := {})
    assert names["model"](names["images"]).argmax(1).eq(names["labels"]).float().mean() > 0.4


def test_the_sweep_example_runs(tmp_path):
    (tmp_path / "sweep.toml").write_text(blocks("sweeps.md", "toml")[0])
    assert "Paired differences" in run(f"sweep {tmp_path / 'sweep.toml'}").stdout


def test_the_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in blocks("cli.md", "sh")[0].splitlines():
        assert run(line.removeprefix("geoviz ")).exit_code == 0, line
    assert {"model.safetensors", "radii.tsv", "report.html"} <= {path.name for path in tmp_path.iterdir()}
