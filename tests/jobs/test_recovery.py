"""Any one file of a store may be missing or edited."""

import itertools
import json
import shutil

import numpy as np
import pytest
import torch

import geoviz
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.jobs.worker import serve
from geoviz.library.runs import Run
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.smoothing.settings import CertifySettings
from geoviz.sweeps.reading import parse_sweep
from geoviz.sweeps.running import StoredSweep, SweepRequest
from geoviz.training.config import TrainConfig
from geoviz.views.result_tables import paper_table, radius_table
from tests.cli.test_cli import answer, run
from tests.helpers import subject

SWEEP = "seeds = 0\n[train]\narch = 'mlp-small'\nepochs = 1\ntrain_limit = 500"
TRAIN = {"arch": "mlp-small", "epochs": 2, "train_limit": 500}


def without_a_key(path):
    content = json.loads(path.read_text())
    del content[next(key for key in content if key != "format")]
    path.write_text(json.dumps(content))


DAMAGES = {
    "missing": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "edited": lambda path: without_a_key(path) if path.suffix == ".json" else path.write_text("{}"),
}


@pytest.mark.parametrize(
    ("line", "pattern"),
    [
        ("certify mnist-gaussian --n 50 --limit 4", "certifications/*/*.*"),
        ("attack net.pt --data mnist-sample --limit 9 --steps 2", "*/**/*.*"),
        ("inspect mnist-erm --limit 3", "inspections/*/*.*"),
        ("sweep s.toml", "sweeps/*/*.*"),
    ],
)
def test_what_can_be_recomputed_is(store, tmp_path, monkeypatch, lenet, line, pattern):
    monkeypatch.chdir(tmp_path)
    torch.save(lenet.state_dict(), "net.pt")
    (tmp_path / "s.toml").write_text(SWEEP)
    truth = answer(line)
    paths = sorted(store.root.glob(pattern))
    assert len(paths) >= 3
    # Recognition and a sweep's worker each start a process, so they get each kind of damage on one file only.
    damages = itertools.cycle(DAMAGES.values())
    quick = line.startswith(("certify", "inspect"))
    for path, damage in itertools.product(paths, DAMAGES.values()) if quick else zip(paths, damages, strict=False):
        damage(path)
        assert answer(line) == truth and path.exists(), path


def test_an_edited_tally_proves_nothing(store):
    truth = answer(line := "certify mnist-gaussian --n 50 --limit 4")
    (path,) = store.root.glob("certifications/*/tally.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"proved": [9.0] * 4}))
    assert answer(line) == truth


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["status.json", "history.json", "model.safetensors"])
def test_a_damaged_run_is_listed_and_resumes_to_the_same_weights(store, name, damage):
    trained = geoviz.train(**TRAIN)
    weights = trained.model_path.read_bytes()
    path = trained.job.folder / name
    DAMAGES[damage](path)
    if (name, damage) != ("history.json", "edited"):  # That key only names the classes.
        assert answer("runs")["runs"][0]["state"] in ("damaged", "interrupted")
    assert answer(f"runs resume {trained.id}")["clean_accuracy"] == trained.clean_accuracy
    assert trained.model_path.read_bytes() == weights


@pytest.mark.parametrize("name", ["status.json", "config.json"])
def test_a_damaged_run_keeps_its_model_and_can_be_deleted(store, name):
    trained = geoviz.train(**TRAIN)
    (trained.job.folder / name).write_text('{"format": 1, "epochs": "many"}')
    listed = answer("runs")["runs"][0]
    assert (listed["run"], listed["state"]) == (trained.id, "damaged") and "damaged" in run("runs").stdout
    assert answer(f"attack {trained.id} --eps 0 --limit 2000")["clean_accuracy"] == trained.clean_accuracy
    assert run(f"runs delete {trained.id} --yes").exit_code == 0 and store.jobs("runs") == []


def test_a_job_that_lost_its_place_in_the_queue_gets_another(store):
    store.enqueue(job := Run.create(store, TrainConfig(**TRAIN)))
    shutil.rmtree(store.root / "queue")
    store.enqueue(job)
    serve(store, idle_seconds=0.1)
    assert job.status().state == "finished"


def test_reports_and_sweeps_follow_a_renamed_run(store, tmp_path):
    (path := tmp_path / "s.toml").write_text(SWEEP)
    old = geoviz.sweep(path).results[0].run
    report = answer(f"inspect {old} --limit 3")
    run(f"runs rename {old} first")
    run("runs rename first second")
    again = answer("inspect second --limit 3")
    assert again["model"] == again["peers"][0]["name"] == "second" and again["attacks"] == report["attacks"]
    assert len(store.jobs("inspections")) == 1 and geoviz.sweep(path).results[0].run == "second"
    path.write_text(f"title = 'Another'\n{SWEEP}")
    assert geoviz.sweep(path).results[0].run == "second" and len(store.jobs("runs")) == 1


def test_a_second_copy_of_a_sweep_is_told_what_works(store):
    job = StoredSweep.create(store, SweepRequest.of(parse_sweep(SWEEP.encode()), ""))
    with job.claimed(), pytest.raises(UserError, match="Ctrl-C") as refusal:
        next(run_job(store, job))
    assert "runs cancel" not in str(refusal.value)


def test_a_stopped_certification_s_tables_have_the_draws_made(store):
    settings = CertifySettings(sigma=0.5, n=100_000, live=True)
    job = StoredCertification.create(store, CertifyRequest.of(subject(store, "mnist-gaussian"), 4, settings))
    steps = run_job(store, job)
    list(itertools.islice(steps, 8))
    steps.close()
    certificate = StoredCertification.read(job).certificate
    table = paper_table({"m": certificate})
    draws = int(certificate.tally.draws.max())
    assert table.rows[0][table.columns.index("n")] == radius_table({"m": certificate}).rows[0][-1] == draws < 10_000
    assert "stopped" in table.csv() and "stopped" in table.latex()


@pytest.mark.parametrize("lost", ["model.safetensors", "history.json"])
def test_a_damaged_run_is_not_repaired_from_other_data(store, sample, tmp_path, lost):
    def write(rows):
        np.savez(tmp_path / "d.npz", x=sample.test.stored[rows], y=sample.test.labels[rows])

    write(slice(0, 200))
    trained = geoviz.train(data=str(tmp_path / "d.npz"), arch="mlp-small", epochs=1)
    (trained.job.folder / lost).unlink()
    write(slice(200, 400))
    result = run(f"runs resume {trained.id}")
    assert result.exit_code != 0 and "has changed since this run began" in result.stderr
    write(slice(0, 200))
    assert json.loads(run(f"runs resume {trained.id} --json").stdout)["clean_accuracy"] == trained.clean_accuracy
