import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import geoviz
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.jobs.running import run_job
from geoviz.library.opening import open_subject
from geoviz.library.runs import Run
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.reports.report_job import StoredReport
from geoviz.steps import finish
from geoviz.sweeps.running import StoredSweep
from geoviz.views.report_html import html_report
from geoviz.views.sweep_json import sweep_summary
from tests.cli.test_cli import run
from tests.helpers import Function

HERE = Path(__file__).parent
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="forks, and caps its memory")


def program(name, *words):
    command = [sys.executable, "-m", f"tests.breaking.{name}", *map(str, words)]
    ended = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True, timeout=600)
    assert ended.returncode == 0, ended.stderr[-2000:]
    return [int(word) for word in ended.stdout.split()]


@on_linux
def test_a_hundred_kills_and_full_disks_lose_no_epoch_and_change_no_weight(tmp_path):
    landed, epochs = program("killing", tmp_path / "home", 100)
    assert landed > 30 and epochs > 10


@on_linux
def test_ten_thousand_mutated_checkpoints_are_refused_or_read_right(tmp_path):
    assert 200 < program("fuzzing", tmp_path, 10_000)[0] < 9000


def test_a_version_1_store_opens_whole(store, sample):
    shutil.copytree(HERE / "store-v1", store.root)
    expected = json.loads((store.root / "expected.json").read_text())
    runs = {job.id: Run.read(job) for job in store.jobs("runs")}
    assert {name: [each.status.state, each.clean_accuracy] for name, each in runs.items()} == expected["runs"]
    for name, logits in expected["logits"].items():
        model = geoviz.load_model(name)
        assert model(torch.linspace(0, 1, math.prod(model.spec.shape)).view(1, *model.spec.shape))[
            0
        ].tolist() == pytest.approx(logits, abs=1e-3)
    (job,) = store.jobs("certifications")
    found = StoredCertification.find(store, job.read("config", CertifyRequest)).summary()
    assert found.items() >= expected["certification"].items()
    rows = sweep_summary(StoredSweep.read(store.jobs("sweeps")[0]))["rows"]
    assert rows == [row | {"diverged": 0} for row in expected["sweep"]]
    assert finish(run_job(store, runs["stopped"].job)).state == "finished"


def test_a_version_1_import_and_its_report_open(store):
    shutil.copytree(HERE / "store-v1", store.root)
    (job,) = store.jobs("imports")
    opened = finish(open_subject(store, job.id))
    assert opened.findings.best.architecture == opened.model.card.arch
    (stored,) = StoredReport.all_about(store, opened)
    report = stored.report
    assert accuracy(opened.model, opened.data.test.limited(10)) == report.clean.accuracy == 1
    assert "certified on 70% of 10 images" in html_report(report, opened.findings, stored.request.command())


def test_the_draws_of_a_version_1_sweep_are_not_drawn_again(store, tmp_path):
    shutil.copytree(HERE / "store-v1", store.root)
    drawn = json.loads(next(store.root.glob("results/tally-*")).read_text())
    train = "arch = 'lenet5'\nhead = 'wdc'\nepochs = 1\ntrain_limit = 100\nvalidation = 0.005"
    (tmp_path / "s.toml").write_text(f"seeds = 0\n[train]\n{train}\n[[certify]]\nsigma = 0.25\nn = 50\nlimit = 5")
    assert run(f"sweep {tmp_path / 's.toml'}").exit_code == 0
    tallies = [json.loads(path.read_text()) for path in store.root.glob("certifications/*/tally.json")]
    assert drawn["seconds"] in [tally["seconds"] for tally in tallies]


def test_running_out_of_memory_says_what_to_change(monkeypatch, store):
    def exhausted(*given):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr("geoviz.training.trainer.Trainer._step", exhausted)
    answer = run("train --epochs 1")
    assert answer.exit_code == 2 and "smaller batch size" in answer.stderr
    assert "smaller batch size" in store.jobs("runs")[0].status().message


@pytest.mark.parametrize("value", [0.0, math.nan])
def test_a_constant_or_nan_model(sample, value):
    model = Function(lambda x, _: 0 * x.flatten(1)[:, :10] + value + (torch.arange(10) == 7), nn.Linear(1, 1))
    test = sample.test.limited(20)
    right = 0 if math.isnan(value) else int((test.labels == 7).sum()) / 20
    assert geoviz.certify(model, test.stored, test.labels, 0.5, n=100).accuracy_at(0.7) == right
    attacked = geoviz.attack(model, test.stored, test.labels, steps=2)
    assert attacked.robust_accuracy == attacked.clean_accuracy == right
    ends = [sample.test.of_class(label, 1) for label in (3, 8)]
    if math.isnan(value):
        with pytest.raises(UserError, match="NaN"):
            geoviz.performance_geodesic(model, *ends, (3, 8))
    else:
        assert geoviz.performance_geodesic(model, *ends, (3, 8)).total_variation == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "method", ["geodesic", "barycenter --corners 2", "k-mixup", "puzzlemix", "macer --sigma 0", "erm --head wdc"]
)
@pytest.mark.parametrize(
    ("labels", "refusal"),
    [([0] * 6, "fewer than two classes"), ([0], "fewer than two"), ([0, 2], ""), ([0] * 5 + [2], "")],
)
def test_degenerate_data_trains_or_is_refused(tmp_path, sample, method, labels, refusal):
    images = sample.test.stored[: len(labels)]
    np.savez(
        path := tmp_path / "odd.npz",
        x_train=images,
        y_train=labels,
        x_test=images[:1],
        y_test=labels[:1],
        class_names=list("abc"),
    )
    answer = run(f"train --data {path} --epochs 1 --batch-size 1 --method {method} --json")
    assert refusal in answer.stderr and answer.exit_code == (2 if refusal else 0)
