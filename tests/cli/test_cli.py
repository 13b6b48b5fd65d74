import csv
import json
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner

import geoviz
from geoviz.cli import COMMANDS, main
from geoviz.training.config import TrainConfig
from geoviz.training.presets import PRESETS


def run(line):
    return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)


def answer(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_help_and_import_need_no_torch():
    code = "import sys, geoviz.cli; sys.modules['torch'] = None; geoviz.cli.main(['--help'])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_the_backend_needs_no_app_libraries():
    blocked = "import sys; sys.modules.update(dict.fromkeys(['streamlit', 'plotly', 'ot', 'trimesh']))"
    code = f"{blocked}; from geoviz.cli.work import attack, certify, sweep, train"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command):
    assert "--json" in run(f"{command} --help").stdout


def test_the_quick_preset_reaches_97_percent_with_the_gallery_s_vae(store):
    trained = answer(TrainConfig(**PRESETS["Quick"].settings).command().removeprefix("geoviz"))
    assert trained["clean_accuracy"] >= 0.97 and not (store.root / "embeddings").exists()


def test_the_main_job(tmp_path):
    model, log = (shlex.quote(str(tmp_path / name)) for name in ("my model é.pt", "log.tsv"))
    trained = answer(f"train --arch mlp --method gaussian --sigma 0.5 --epochs 1 --seed 3 --device cpu --out {model}")
    assert trained["clean_accuracy"] > 0.8 and answer("runs")["runs"][0]["run"] == trained["run"]
    assert answer(f"runs show {trained['run']}") == trained

    curve = answer(f"geodesic {trained['run']} --classes 3 8")
    assert curve["t"][curve["loss"].index(max(curve["loss"]))] == curve["worst_t"] and curve["embedding"] == "vae"
    assert answer(curve["command"].removeprefix("geoviz")) == curve

    attacked = answer(f"attack {model} --attack PGD --norm linf --eps 25/255 --steps 5 --limit 2000")
    assert 0 < attacked["robust_accuracy"] < attacked["clean_accuracy"] == trained["clean_accuracy"]
    assert answer(f"predict {model} --limit 50 --n 200")["accuracy"] > 0.7

    proved = answer(f"certify {model} --n 1000 --limit 50 --tsv {log}")
    assert proved["samples_used"] == 50 * 1100 and proved["radii"] == [0, 0.25, 0.5, 0.75, 1]
    rows = list(csv.DictReader((tmp_path / "log.tsv").read_text().splitlines(), delimiter="\t"))
    assert [int(row["idx"]) for row in rows] == list(range(0, 2000, 40))
    from_log = [sum(row["correct"] == "1" and float(row["radius"]) >= r for row in rows) / 50 for r in proved["radii"]]
    assert from_log == proved["certified_accuracy"]
    assert answer(proved["command"].removeprefix("geoviz")) == proved
    assert answer(f"certify {model} --n 1000 --limit 50 --radii 0,0.5")["samples_used"] < proved["samples_used"] / 3


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("certify mnist-gaussian --n 100 --limit 5", "Average certified radius"),
        ("geodesic mnist-erm --points 3", "Worst t"),
        ("attack mnist-erm --limit 5", "MNIST sample"),
        ("theory --against ratio", "Monte Carlo"),
        ("runs", "mnist-pgd"),
    ],
)
def test_tables_for_people(line, shown):
    assert shown in run(line).stdout


def test_a_diverged_run_says_so_and_fails():
    result = run("train --arch mlp --optimizer sgd --lr 1e5 --json")
    assert result.exit_code == 1 and "diverged" in result.stderr
    assert all(p.isfinite().all() for p in geoviz.load_model(json.loads(result.stdout)["run"]).parameters())


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("trian", "'train'"),
        ("train --epochs 0", "epochs"),
        ("train --method gausian", "gaussian"),
        ("train --data mnst", "mnst"),
        ("train --device cuda:99", "cuda:99"),
        ("train --out no/such/folder/m", "--out"),
        ("certify mnist-gausian", "mnist-gaussian"),
        ("certify missing.pt", "missing.pt"),
        (f"certify {shlex.quote(__file__)}", "test_cli.py"),
        ("certify mnist-erm --n 1", "--n"),
        ("certify mnist-erm --sigma 0", "sigma"),
        ("certify mnist-erm --radii 0,x", "--radii"),
        ("certify mnist-erm --radii 1 --tsv x.tsv", "--tsv"),
        ("attack mnist-erm --eps -1", "eps"),
        ("attack mnist-erm --limit 0", "--limit"),
        ("geodesic mnist-erm --classes 3 3", "--classes"),
        ("geodesic mnist-erm --classes 3 cat", "cat"),
        ("inspect mnist-erm --mean 0.5", "--mean"),
        ("inspect mnist-erm --data nowhere.npz", "nowhere.npz"),
        ("runs resume nothing", "nothing"),
        ("theory --t 0.9", "0.5"),
    ],
)
def test_a_mistake_exits_with_2_and_is_named(store, line, named):
    result = run(line)
    assert result.exit_code == 2 and named in result.stderr and result.stdout == ""
    assert store.jobs("runs") == []
