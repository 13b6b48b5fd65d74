"""The examples, figures and links on the manual's pages about training, sweeps, theory and results."""

import json
import re

import pytest

from geoviz.measures.kinds import KINDS
from tests.cli.test_cli import run
from tests.test_docs import DOCS, blocks


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_the_added_measurements_each_get_a_column(tmp_path):
    (tmp_path / "sweep.toml").write_text("\n".join(blocks("sweeps.md", "toml")[:2]))
    row = json.loads(run(f"sweep {tmp_path / 'sweep.toml'} --seed 0 --json").stdout)["rows"][0]
    assert {"Clean", "pgd linf 0.1, 40 steps", "Strongest", "blur 5", "r = 0.5"} <= set(row["estimates"])


@pytest.mark.parametrize("kind", [each.kind for each in KINDS])
def test_every_kind_of_measurement_is_described(kind):
    assert f"\n| `[{kind}]`" in text_of(DOCS / "sweeps.md")


def test_the_short_table_of_results_quotes_the_long_one():
    introduction, claims = text_of(DOCS / "results.md").split("| Claim |")
    short_table = re.search(r"\| Question \|.*?\n\n", introduction, re.DOTALL).group()
    figures = re.findall(r"[+-]?\d+\.\d(?: ± \d+\.\d|(?=%))", short_table)
    assert len(figures) >= 10
    assert [figure for figure in figures if figure not in claims] == []


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
