import csv

from geoviz.settings import command_line
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.views.style import line
from geoviz.views.table import Table


def test_a_name_stays_text_in_a_spreadsheet():
    rows = list(csv.reader(Table(["Model", "x"], [["=1+1", -0.5], ['a,"b"', None]]).csv().splitlines()))
    assert rows == [["Model", "x"], ["'=1+1", "-0.5"], ['a,"b"', ""]]


def test_a_name_stays_text_in_latex():
    latex = Table(["σ", "Share"], [[r"a_b&\input{x}", 0.25]], {"Share": ".1%"}).latex()
    assert r"$\sigma$ & Share \\" in latex and r"a\_b\&\textbackslash{}input\{x\} & 25.0\% \\" in latex


def test_a_name_stays_text_in_html_figures_and_commands():
    name = "<b>x</b> $(y)"
    assert "<b>" not in picture_row([Tile("data:,", [name])]) + line([0], [0], name, "#000000")["name"]
    assert (
        command_line("certify", name, radii=(0, 0.5), live=False) == f"geoviz certify '{name}' --radii 0,0.5 --no-live"
    )
