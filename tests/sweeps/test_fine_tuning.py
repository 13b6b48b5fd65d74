"""Sweeps that start from given weights, or set given models beside trained ones."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

import geoviz
from geoviz.library.model_files import find_model
from geoviz.store import Store
from geoviz.sweeps.reading import parse_sweep
from geoviz.sweeps.summary import differences_of, rows_of
from geoviz.training.methods.classes import METHODS
from geoviz.views.sweeps import ablation_figure
from tests.helpers import wait_for
from tests.library_models import save_photographs, save_timm
from tests.plugins import loaded

MIXED = """
data = "photos"
seeds = [0]

[[models]]
name = "Original"
source = "vit"
mean = 0.5

[train]
epochs = 1
validation = 0

[[variants]]
name = "Tuned"
init = "Original"
method = "soft"
controls = "Original"

[[variants]]
name = "New"
arch = "tiny"
controls = "Original"

[attack]
steps = 2
"""


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr("geoviz.sweeps.running._stay_here", lambda trials, workers: True)


def test_every_method_can_start_from_given_weights():
    text = f"seeds = [0]\n[train]\ninit = 'mnist-erm'\nclean_share = 0\n[grid]\nmethod = {list(METHODS)}"
    trials = parse_sweep(text.encode()).trials()
    assert [trial.start.source for trial in trials] == ["mnist-erm"] * len(METHODS)


def test_rows_start_from_a_file_and_are_compared_with_it(in_this_process, store, tmp_path):
    shutil.copy(find_model(store, "mnist-erm").path, tmp_path / "start.safetensors")
    (tmp_path / "sweep.toml").write_text(
        "seeds = [0, 1]\nmodels = ['start.safetensors']\n"
        "[train]\ndata = 'mnist-sample'\narch = 'mlp-small'\nepochs = 1\ntrain_limit = 64\nlr = 1e-4\n"
        "[grid]\ninit = ['start.safetensors', '']\n[[variants]]\nmethod = 'erm'\ncontrols = 'start.safetensors'"
    )
    stored = geoviz.sweep(tmp_path / "sweep.toml")
    assert stored.status.state == "finished", stored.status.message
    clean = {row.title: row.estimates["Clean"].mean for row in rows_of(stored)}
    assert clean["erm, init start.safetensors"] > 0.95 > 0.5 > clean["erm, init none"]
    for gap in differences_of(stored):
        assert gap.seeds == 2 and gap.mean == pytest.approx(clean[gap.row] - clean["start.safetensors"])
    assert (
        len(differences_of(stored)) == 2
        and len(ablation_figure(rows_of(stored), "Clean", "init").to_dict()["data"]) == 2
    )
    shutil.copy(find_model(store, "mnist-pgd").path, tmp_path / "start.safetensors")
    again = geoviz.sweep(tmp_path / "sweep.toml")
    assert [old.run == new.run for old, new in zip(stored.results[1:], again.results[1:], strict=True)] == [0, 1, 0, 1]


@contextmanager
def cluster_of_one(folder):
    distributed = pytest.importorskip("distributed")
    folder.mkdir()
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", folder]
        apart = {"GEOVIZ_HOME": str(folder), "PYTHONPATH": str(Path(geoviz.__file__).parents[1])}
        threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
        worker = subprocess.Popen(command, cwd=folder, env=os.environ | apart | threads, stderr=subprocess.DEVNULL)
        try:
            wait_for(lambda: cluster.scheduler.workers)
            yield cluster.scheduler_address
        finally:
            worker.kill()
            worker.wait()


def test_a_cluster_gives_what_this_machine_gives(reader_in_process, in_this_process, store, tmp_path):
    """With photographs, a stranger's network and a plugin, none of which the worker can read."""
    save_timm(tmp_path / "vit")
    save_photographs(tmp_path / "photos", count=20)
    (tmp_path / "sweep.toml").write_text(MIXED)
    other = Store(tmp_path / "other home")
    with loaded(tmp_path), cluster_of_one(tmp_path / "worker") as address:
        here = geoviz.sweep(tmp_path / "sweep.toml", device="cpu")
        there = geoviz.sweep(tmp_path / "sweep.toml", store=other, scheduler=address, device="cpu")
        assert here.status.state == there.status.state == "finished", here.status.message + there.status.message
        assert {trial.measures["Clean"].examples for trial in here.results} == {4}
        for ours, theirs in zip(here.results, there.results, strict=True):
            assert (ours.run, ours.measures) == (theirs.run, theirs.measures)
            models = geoviz.load_model(ours.run), geoviz.load_model(theirs.run, store=other)
            assert models[0].card == models[1].card and models[0].training_hashes == models[1].training_hashes
            torch.testing.assert_close(models[0].state_dict(), models[1].state_dict())
    assert not other.root.joinpath("measurements").exists()
