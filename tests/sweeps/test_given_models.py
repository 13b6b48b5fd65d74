import json

import pytest

import geoviz
from geoviz.errors import UserError
from geoviz.sweeps.reading import parse_sweep
from geoviz.sweeps.summary import differences_of, rows_of
from tests.cli.test_cli import run
from tests.library_models import CLASSES, library_logits, photographs, save_photographs, save_timm

SWEEP = """
data = "photos"

[[models]]
name = "As read"
source = "vit"

[[models]]
name = "Unscaled"
source = "vit"
mean = 0
std = 1
controls = "As read"

[attack]
norm = "linf"
steps = 2

[certify]
sigma = 0.1
n = 20
n0 = 5
"""


def test_a_sweep_measures_given_models_and_notices_new_weights(reader_in_process, store, tmp_path):
    folder = save_timm(tmp_path / "vit")
    save_photographs(tmp_path / "photos")
    (tmp_path / "sweep.toml").write_text(SWEEP)
    stored = geoviz.sweep(tmp_path / "sweep.toml")
    assert stored.status.state == "finished", stored.status.message
    answers = library_logits(folder, photographs(9)).argmax(dim=1).tolist()
    right = sum(answer == number % len(CLASSES) for number, answer in enumerate(answers))
    rows = rows_of(stored)
    assert [row.title for row in rows] == ["As read", "Unscaled"]
    assert next(iter(rows[0].estimates.values())).mean == pytest.approx(right / 9)
    assert {(each.row, each.control) for each in differences_of(stored)} == {("Unscaled", "As read")}
    assert store.jobs("runs") == []

    printed = json.loads(run(f"sweep {tmp_path / 'sweep.toml'} --json").stdout)
    assert printed["sweep"] == stored.job.id
    assert [trial["sources"]["normalization"] for trial in printed["trials"]] == ["read", "declared"]
    assert [trial["guessed"] for trial in printed["trials"]] == [[], []]
    save_timm(folder)
    assert json.loads(run(f"sweep {tmp_path / 'sweep.toml'} --json").stdout)["sweep"] != stored.job.id


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("models = ['mnist-erm']", "Name their test data"),
        ("data = 'mnist'\n[train]\nepochs = 1", r"belongs under \[train\]"),
        ("data = 'mnist'\nmodels = ['mnist-erm']\n[train]\ndata = 'cifar10'", "the same data"),
        ("[train]\ninit = 'mnist-erm'\narch = 'mlp'", "keeps that model's network"),
        ("data = 'mnist'\nmodels = ['mnist-erm']\nseeds = [0, 1]", "trains nothing"),
        ("data = 'mnist'\nmodels = ['mnist-erm', 'mnist-erm']", "a name of its own"),
        ("data = 'mnist'\nmodels = ['mnist-erm']\n[certify]\nn = 100", "needs a sigma"),
        ("data = 'mnist'\n[[models]]\nsource = 'a.pt'\nmodel = 'marker:build'", "Unknown setting 'model'"),
        ("data = 'mnist'\n[[models]]\nsource = 'a.pt'\narch = 'marker:build'", "not a library's architecture"),
    ],
)
def test_a_mistake_is_named_and_no_file_names_code(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_sweep(text.encode())
