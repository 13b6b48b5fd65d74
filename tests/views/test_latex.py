import os
import random
import shutil
import subprocess

import pytest

from geoviz.views import latex
from geoviz.views.table import Table
from tests.cli.test_cli import run

NAMES = [r"a_b & 5% #1 $x$ {y} \input{z} ~^", '[x] *<|> "q" a--b', "Müller's café, Łódź", "ℓ∞ ε=8/255, σ²", "猫 🐝\x00"]


@pytest.fixture
def compiled(tmp_path):
    """Gives the text of the PDF."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        refuse = pytest.fail if os.environ.get("GEOVIZ_REQUIRE_ALL") else pytest.skip
        refuse("needs pdflatex and pdftotext, from Debian's texlive-latex-base and poppler-utils")

    def text_of(name):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
        assert "Missing character" not in (tmp_path / f"{name}.log").read_text(errors="replace")
        return subprocess.check_output(["pdftotext", "-layout", f"{name}.pdf", "-"], cwd=tmp_path, text=True)

    return text_of


def paper(body):
    return f"\\documentclass{{article}}\n\\begin{{document}}\nBefore.\n\n{body}\n\nAfter.\n\\end{{document}}\n"


def test_a_sweeps_latex_compiles_alone_and_inside_a_paper(compiled, tmp_path):
    tables = [f"[[models]]\nsource = 'mnist-erm'\nname = {escaped}" for escaped in map(toml_text, NAMES)]
    tables[1] += f"\ncontrols = {toml_text(NAMES[0])}"
    head = f"title = {toml_text(NAMES[0])}\ndata = 'mnist-sample'\n[accuracy]\nlimit = 50"
    (tmp_path / "sweep.toml").write_text("\n".join([head, *tables]), encoding="utf-8")
    answer = run(f"sweep {tmp_path / 'sweep.toml'} --latex {tmp_path / 'rows.tex'}")
    assert answer.exit_code == 0 and "fonts lack 猫 🐝 U+0000" in answer.stderr
    (tmp_path / "paper.tex").write_text(paper(r"\input{rows}"))
    alone, inside = compiled("rows"), compiled("paper")
    for text in (alone, inside):
        for part in (r"& 5% #1 $x$ {y} \input{z}", '[x] *<|> "q" a--b', "ε=8/255", "<U+732B>", "Difference"):
            assert part.replace(" ", "") in text.replace(" ", "")
    assert "On the test split" in alone and "After." in inside


def toml_text(text):
    return '"' + "".join(f"\\U{ord(char):08x}" for char in text) + '"'


def test_any_characters_compile(compiled, tmp_path):
    generator = random.Random(0)
    characters = [*map(chr, range(0x2300)), *latex._TEXT, *latex._MATHS, *"ﬁＡ＆＼％｛𝐀\udc80"]
    generator.shuffle(characters)
    cells = ["".join(characters[start : start + 20]) for start in range(0, len(characters), 20)]
    cells += ["".join(generator.choices("\\{}[]*-`'!? %#$&\n", k=6)) for _ in range(200)]
    tables = [Table(["x"], [[cell] for cell in cells[start : start + 30]]) for start in range(0, len(cells), 30)]
    source = "\n\n".join(table.latex() for table in tables)
    (tmp_path / "all.tex").write_text(paper(source), encoding="ascii")
    assert "After." in compiled("all")
