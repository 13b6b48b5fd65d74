import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import geoviz
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.housekeeping import rename_run
from geoviz.library.runs import Run
from geoviz.measures.attack import Attack
from geoviz.measures.certificate import Certify
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.paths import data_folder
from geoviz.smoothing.logs import read_log
from geoviz.smoothing.settings import CertifySettings
from geoviz.steps import finish, follow
from geoviz.store import Store
from geoviz.sweeps import running, slots
from geoviz.sweeps.claims import claims
from geoviz.sweeps.cost import estimated_sweep_seconds
from geoviz.sweeps.published import published_figures, published_table
from geoviz.sweeps.reading import parse_sweep, read_sweep
from geoviz.sweeps.recipes import recipe_file, recipe_names
from geoviz.sweeps.summary import differences_of, rows_of
from geoviz.sweeps.trial import run_trial
from geoviz.training.config import TrainConfig
from geoviz.training.presets import PRESETS
from scripts.run_studies import claims_markdown
from tests.cli.test_cli import run
from tests.helpers import small, subject, wait_for

SWEEP = """
seeds = [0, 1]
[train]
arch = "mlp-small"
epochs = 2
train-limit = 600
sigma = 0.25
[[variants]]
name = "noisy"
method = "gaussian"
[[variants]]
name = "moved"
method = "gaussian+geodesic"
controls = "noisy"
[attack]
name = "PGD"
eps = "1/2"
steps = 3
limit = 60
[certify]
n = 200
limit = 40
"""
SLOW = 'seeds = [0, 1, 2]\n[train]\narch = "mlp-small"\nepochs = 25\nbatch_size = 32\ntrain_limit = 1000\n'


def written(tmp_path, text):
    (path := tmp_path / "my sweep.toml").write_text(text)
    return path


def test_a_sweep_s_figures_are_the_library_s_and_nothing_is_done_twice(store, sample, tmp_path):
    stored = geoviz.sweep(written(tmp_path, SWEEP))
    assert stored.status.state == "finished" and len(stored.results) == len(store.jobs("runs")) == 4
    result, test, few = stored.results[1], sample.test.limited(60), sample.test.limited(40)
    model, figures = geoviz.load_model(result.run), {name: each.value for name, each in result.measures.items()}
    certificate = geoviz.certify(model, few.stored, few.labels, 0.25, n=200)
    assert figures["PGD"] == geoviz.attack(model, test.stored, test.labels, eps=0.5, steps=3).robust_accuracy
    assert (figures["r = 0.25"], figures["ACR"]) == pytest.approx(
        (certificate.accuracy_at(0.25), certificate.average_radius)
    )
    assert figures["Clean"] == Run.read(store.job("runs", result.run)).clean_accuracy

    noisy, moved = (
        [t.measures["Clean"] for t in stored.results if t.row["variant"] == name] for name in ("noisy", "moved")
    )
    interval = stats.ttest_1samp([each.value for each in noisy], 0).confidence_interval()
    assert rows_of(stored)[0].estimates["Clean"].half_width == pytest.approx((interval.high - interval.low) / 2)
    gap = differences_of(stored)[0]
    paired = stats.ttest_rel(*(np.mean([each.outcomes() for each in side], axis=0) for side in (moved, noisy)))
    assert (gap.mean - gap.over_examples, gap.mean + gap.over_examples) == pytest.approx(paired.confidence_interval())

    before = {
        path: path.stat().st_mtime_ns for path in [*store.root.glob("runs/*/*.*"), *store.root.glob("measurements/*")]
    }
    answer = run(f"sweep '{written(tmp_path, SWEEP)}' --seed 1 --seed 2 --json --csv {tmp_path / 'rows.csv'}")
    assert [row["estimates"]["PGD"]["seeds"] for row in json.loads(answer.stdout)["rows"]] == [2, 2]
    assert len(store.jobs("runs")) == 6 and before == {path: path.stat().st_mtime_ns for path in before}
    assert (tmp_path / "rows.csv").read_text().startswith("Row,Measure,Mean")


def test_a_failed_trial_doesn_t_stop_the_rest(tmp_path):
    text = 'seeds = 0\nsplit = "validation"\n[train]\nepochs = 1\ntrain_limit = 99\n[grid]\narch = ["pointnet", "mlp"]'
    answer = run(f"sweep '{written(tmp_path, text)}' --json")
    failed, done = json.loads(answer.stdout)["trials"]
    assert answer.exit_code == 1 and "1 of 2 trials failed" in answer.stderr and "needs clouds" in failed["error"]
    assert done["measures"]["Clean"]["examples"] == 500


def test_a_killed_worker_is_replaced_and_its_run_ends_as_an_unbroken_one(store, tmp_path, monkeypatch):
    made, killed, start = [], [], slots.ProcessSlot.start
    monkeypatch.setattr(slots.ProcessSlot, "start", lambda slot, *given: (made.append(slot), start(slot, *given)))

    def kill_once(progress):
        if not killed and list(store.root.glob("runs/*/checkpoint.safetensors")):
            killed.append(made[0]._process.kill())

    sweep = parse_sweep(SLOW.replace("[0, 1, 2]", "[0]").encode())
    follow(run_job(store, job := running.StoredSweep.create(store, running.SweepRequest.of(sweep, ""))), kill_once)
    (result,) = running.StoredSweep.read(job).results
    unbroken = geoviz.train(**sweep.trials()[0].config.model_dump())
    assert (
        len(made) == 2
        and unbroken.model_path.read_bytes() == (store.root / "runs" / result.run / "model.safetensors").read_bytes()
    )


def test_on_a_cluster_that_shares_no_disk_and_loses_a_worker(store, sample, tmp_path):
    distributed = pytest.importorskip("distributed")
    data, workers = small(sample, 1100, 100), []
    np.savez(
        tmp_path / "own.npz",
        x_train=data.train.stored,
        y_train=data.train.labels,
        x_test=data.test.stored,
        y_test=data.test.labels,
    )
    sweep = read_sweep(written(tmp_path, SLOW + 'data = "own.npz"'))
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as cluster:
        try:
            for name in ("one", "two"):
                (home := tmp_path / name).mkdir()
                command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
                command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--local-directory", home]
                apart = os.environ | {"GEOVIZ_HOME": str(home), "GEOVIZ_DATA": str(home), "OMP_NUM_THREADS": "1"}
                workers.append(subprocess.Popen(command, cwd=home, env=apart, stderr=subprocess.DEVNULL))
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            job = running.StoredSweep.create(store, running.SweepRequest.of(sweep, ""))

            def sabotage(progress):
                (tmp_path / "own.npz").unlink(missing_ok=True)  # So a worker can only have been sent it.
                if list(tmp_path.glob("one/**/checkpoint.safetensors")):
                    workers[0].send_signal(signal.SIGKILL)

            status = follow(
                run_job(
                    store,
                    job,
                    work=lambda: running.StoredSweep.read(job).work(store, "auto", scheduler=cluster.scheduler_address),
                ),
                sabotage,
            )
            assert workers[0].poll() == -signal.SIGKILL
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    results = running.StoredSweep.read(job).results
    assert status.state == "finished" and len(results) == 3
    for result in results:
        right = geoviz.load_model(result.run)(data.test.inputs()).argmax(1) == data.test.labels
        assert result.measures["Clean"].value == int(right.sum()) / 100 > 0.7


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = [0]", "Did you mean 'seeds'"),
        ("[trian]\nepochs = 1", "Did you mean 'train'"),
        ("[train]\nepoch = 1", "Did you mean 'epochs'"),
        ("[certify]\nsigma = 1\nradius = [1]", "Did you mean 'radii'"),
        ("[train]\nsigma = 1", "No method of this sweep has the setting sigma"),
        ("[certify]\nn = 100", "needs a sigma"),
        ("[grid]\nseed = [1, 2]", "seeds at the top"),
        ("[grid]\nlr = []", "0 trials"),
        (f"[grid]\nepochs = {list(range(1, 99))}\nshift = {list(range(50))}", "14,700 trials"),
        ("[train]\nlr = 0,5", "not valid TOML"),
        ("[train]\nlr = {a = 1}", "no value for sigma"),
        ("[[variants]]\nname = 'a'\ncontrols = 'b'", "control 'b'"),
        ("[[variants]]\nlr = 1", "a name of its own"),
        ("published = 'table-55'", "Did you mean 'table-5'"),
        ("train = 3", "train"),
        ("[train]\nmethod = 'gaussian'\n[certify]\nn = 2", "too small"),
        ("[variants]\n[variants]", "double brackets"),
        ("[attack]\neps = '0,5'", "not a number"),
        ("[[attack]]\nlimit = 5\n[[attack]]\nlimit = 6", "share a column"),
        ("[[certify]]\nsigma = 1\n[[certify]]\nsigma = 2", "differ in sigma"),
        ("[train]\nmethod = 'manifoldmixup'\ncompile = true", "can't be compiled"),
        ("[train]\nmethod = 'geodesic'\nstored_map = true\ncoupling = 'random'", "can't be random"),
        ("a = " + "[" * 5000, "TOML"),
    ],
    ids=lambda value: value[:25],
)
def test_a_mistake_in_a_sweep_file_is_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=rf"my sweep\.toml: .*{cause}"):
        read_sweep(written(tmp_path, text))


def test_a_sweep_file_as_windows_saves_it():
    saved = "\ufeff" + SWEEP.replace("\n", "\r\n").replace("epochs", "Epochs").replace("[train]", "[Train]")
    assert parse_sweep(saved.encode()) == parse_sweep(SWEEP.encode())


def test_a_choice_may_have_capitals_and_an_empty_file_starts_nothing():
    (trial,) = parse_sweep(b"seeds = 0\nsplit = 'Validation'\n[train]\nmethod = 'PGD'\nnorm = 'Linf'").trials()
    assert (trial.measures.split, trial.config.norm) == ("validation", "linf")
    with pytest.raises(geoviz.UserError, match="empty"):
        parse_sweep(b"# to do\n")


def test_a_radius_out_of_reach_is_explained():
    sweep = parse_sweep(b"[train]\nmethod = 'gaussian'\n[certify]\nn = 1000\nradii = '0,1,2'")
    assert sweep.steps(Certify)[0].radii == (0, 1, 2) and "above 1.23 at σ = 0.5" in sweep.out_of_reach()


def test_a_scale_changes_each_of_several_steps():
    text = "protocol = 'mixing'\n[[attack]]\neps = 1\n[[attack]]\neps = 2\nlimit = 5"
    assert [(step.eps, step.limit) for step in parse_sweep(text.encode(), "quick").steps(Attack)] == [
        (1, 1000),
        (2, 1000),
    ]


def test_a_stopped_certification_survives_a_new_name(store, sample):
    run = geoviz.train(arch="mlp-small", epochs=1, train_limit=100)
    request = CertifyRequest.of(subject(store, run.id, sample), 4, CertifySettings(sigma=0.5, n=100))
    job = StoredCertification.create(store, request)
    rename_run(store, run.job, "other")
    assert finish(run_job(store, job)).state == "finished"


def test_every_table_and_figure_has_a_recipe_whose_rows_are_the_published_ones():
    assert {*(f"table-{n}" for n in range(1, 19)), "figure-2", "figure-3"} < set(recipe_names())
    for name in recipe_names():
        sweep = read_sweep(recipe_file(name), "paper")
        assert read_sweep(recipe_file(name), "quick").trials()
        if sweep.published:
            found = [published_figures(sweep.published, trial.row) for trial in sweep.trials()]
            assert name.startswith(("mnist", "cifar")) or all(
                row.figures in found for row in published_table(sweep.published).rows
            ), name
    assert published_figures("table-5", {"variant": "SmoothMix + geodesic", "sigma": 1.0})["r = 2"] == 0.459


def test_a_recipe_s_cost_is_known_without_its_data():
    answer = json.loads(run("reproduce Table4 --scale paper --estimate --json").stdout)
    assert answer["trials"] == 72 and not data_folder().exists()
    assert answer["estimated_seconds"] > 1000 * estimated_sweep_seconds(read_sweep(recipe_file("table-4"), "quick"))


def test_a_figure_2_trial_measures_the_geodesic(store, sample):
    trial = read_sweep(recipe_file("figure-2"), "quick").trials()[0]
    trial = trial.model_copy(update={"config": trial.config.model_copy(update={"epochs": 1})})
    found = finish(run_trial(store, trial, small(sample, 2000, 300), "cpu")).measures
    assert found["Peak loss"].value == max(each.value for each in found.values() if each.curve) > 0.69


def test_the_results_page_of_the_docs_is_the_gallery_s(store):
    text = (Path(__file__).parents[2] / "docs" / "results.md").read_text("utf-8")
    assert all(row in text for row in claims_markdown(claims(store)).splitlines())


def test_runs_are_renamed_exported_and_deleted(store, tmp_path):
    first = geoviz.train(arch="mlp-small", epochs=1, train_limit=100)
    weights = first.model_path.read_bytes()
    for name, cause in (("../up", "letters"), ("MNIST-erm", "already"), ("", "letters")):
        assert cause in run(f"runs rename {first.id} '{name}'").stderr
    assert "gallery" in run("runs delete mnist-erm --yes").stderr
    assert (
        run(f"runs rename {first.id} été-1").exit_code
        == run(f"runs export été-1 --out {tmp_path / 'a.zip'}").exit_code
        == 0
    )
    assert run("runs delete été-1").exit_code == 1 and run("runs delete été-1 --yes").exit_code == 0
    zipfile.ZipFile(tmp_path / "a.zip").extractall(tmp_path / "other")
    moved = Run.read(Store(tmp_path / "other").job("runs", "été-1"))
    assert store.jobs("runs") == [] and moved.model_path.read_bytes() == weights and moved.status.done


def test_a_log_as_people_save_it(sample):
    test = sample.test.limited(30)
    certificate = geoviz.certify(geoviz.load_model("mnist-gaussian"), test.stored, test.labels, 1.0, n=200)
    tsv = certificate.tsv()
    spreadsheet = "\ufeffMy log;;\r\n" + tsv.replace("\t", ";").replace(".", ",").replace("\n", "\r\n;;;\r\n").upper()
    for text in (tsv, tsv.replace("\t", ","), spreadsheet, re.sub(r"\t[\d.]+\n", "\t0:00:15.25\n", tsv), tsv + tsv):
        log = read_log(text.encode(), "log")
        assert [log.accuracy_at(r) for r in (0, 0.5)] == [certificate.accuracy_at(r) for r in (0, 0.5)]
        assert log.average_radius == pytest.approx(certificate.average_radius, rel=0.01)
    for text, cause in ((tsv + "9\t1\t1\n", "Line 32"), ("a,b\n1,2", "header"), ("radius,correct\n0,5,1", "Line 2")):
        with pytest.raises(UserError, match=cause):
            read_log(text.encode(), "log")


@pytest.mark.parametrize("name", ["mnist-best", "mnist-best-radius"])
def test_the_preset_and_the_recipes_train_the_gallery_s_best_model(store, name):
    (trial,) = read_sweep(recipe_file(name), "study").trials()
    assert trial.config == TrainConfig(data="mnist", **PRESETS["Largest radii"].settings)
    assert trial.config == Run.read(store.job("runs", "mnist-best")).config
