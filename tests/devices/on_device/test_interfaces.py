import pytest

import geoviz
from geoviz.data.loading import load_dataset
from geoviz.paths import UI_ROOT
from geoviz.steps import finish
from geoviz.sweeps.reading import read_sweep
from geoviz.sweeps.trial import run_trial
from tests.pages.conftest import open_page  # noqa: F401

SWEEP = """
split = "validation"
seeds = [0]
[train]
arch = "mlp-small"
epochs = 1
train_limit = 1000
method = "gaussian"
[attack]
limit = 10
[certify]
limit = 5
n = 100
"""


def test_a_trial_of_a_sweep_trains_and_measures(store, tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    (trial,) = read_sweep(tmp_path / "sweep.toml").trials()
    result = finish(run_trial(store, trial, load_dataset(trial.config.data), "auto"))
    assert not result.error and len(result.measures) >= 3


def test_the_report_is_whole(command, tmp_path):
    report = command(f"inspect mnist-pgd --limit 10 --examples {tmp_path / 'out'} --report {tmp_path / 'r.html'}")
    assert report["clean_accuracy"] >= 0.9 and report["examples"]["saved"] >= 8


def test_an_attack_s_examples_are_saved(command, tmp_path):
    assert command(f"attack mnist-erm --eps 4 --steps 5 --limit 4 --examples {tmp_path / 'out'}")["examples"]["saved"]


def test_a_module_is_compared_with_a_stored_model(device, lenet, digits):
    result = geoviz.compare([lenet.to(device), "mnist-erm"], digits, attack=False, damage=False, n=20, sigma=0.25)
    assert result.difference("clean_accuracy").value == 0


def test_a_geodesic_is_the_cpus(command):
    on_gpu, on_cpu = (command(f"geodesic mnist-erm --classes 3 8 --pairs 10 {flag}") for flag in ("", "--device cpu"))
    assert on_gpu["loss"] == pytest.approx(on_cpu["loss"], abs=0.02)


@pytest.mark.parametrize("model", ["mnist-wdc", "solids-wdc"])
def test_perturbations_are_measured(command, model):
    assert command(f"perturb {model} --limit 10")


@pytest.mark.parametrize(
    ("name", "query"),
    [
        *((path.stem, {}) for path in sorted((UI_ROOT / "pages").glob("*.py"))),
        ("geodesics", {"embedding": "pixels", "to": "5"}),
        ("latent", {"view": "Two classes", "to": "5"}),
    ],
    ids=str,
)
def test_pages_open(open_page, name, query):  # noqa: F811
    assert not open_page(name, **query).error
