import csv
import io
import json

import numpy as np
import pytest
import torch
from PIL import Image

import geoviz
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack import Attack
from geoviz.measures.kinds import KINDS
from geoviz.measures.measure import measured
from geoviz.reports.report_job import InspectRequest, StoredReport
from geoviz.reports.settings import InspectSettings
from geoviz.steps import finish
from geoviz.sweeps.reading import parse_sweep
from geoviz.sweeps.summary import differences_of, rows_of
from geoviz.sweeps.trial import run_trial
from geoviz.training import estimate
from geoviz.views.sweep_tables import difference_table, long_table, wide_table
from geoviz.views.sweeps import ablation_figure
from tests.cli.test_cli import answer, run
from tests.helpers import small, subject
from tests.test_docs import blocks

TRAIN = "seeds = 0\n[train]\narch = 'mlp-small'\nepochs = 1\ntrain_limit = 900\n"


def forbid_the_model(monkeypatch):
    monkeypatch.setattr("geoviz.models.classifier.Classifier.forward", lambda *given: pytest.fail("the model ran"))


def test_a_row_keeps_its_file_s_name(store, tmp_path, sample):
    for number in range(12):
        folder = tmp_path / "d" / str(int(sample.test.labels[number]))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(sample.test.stored[number, 0].numpy()).save(folder / f"{number}.png")
    rows = finish(measured(store, subject(store, "mnist-erm", str(tmp_path / "d")), Accuracy(limit=5)))
    assert len(rows) == 5
    for name, label in zip(rows.examples, rows.columns["label"], strict=True):
        assert (tmp_path / "d" / name).is_file() and name.startswith(f"{label}/")


def test_commands_find_what_a_sweep_measured(store, sample, monkeypatch):
    text = TRAIN + "[attack]\nname = 'PGD'\nsteps = 2\nlimit = 30\n[certify]\nsigma = 0.25\nn = 90\nlimit = 7"
    result = finish(run_trial(store, parse_sweep(text.encode()).trials()[0], sample, "cpu"))
    forbid_the_model(monkeypatch)
    assert answer(f"attack {result.run} --steps 2 --limit 30")["robust_accuracy"] == result.measures["PGD"].value
    certified = answer(f"certify {result.run} --sigma 0.25 --n 90 --limit 7")
    assert certified["average_radius"] == result.measures["ACR"].value


def test_a_sweep_and_certify_find_what_a_report_measured(store, sample, monkeypatch):
    first = finish(run_trial(store, parse_sweep(TRAIN.encode()).trials()[0], sample, "cpu"))
    report = answer(f"inspect {first.run} --limit 8")
    smoothed = report["smoothed"]
    forbid_the_model(monkeypatch)
    tables = "[damage]\nlimit = 8\n[attack_curve]\nlimit = 8"
    found = finish(run_trial(store, parse_sweep((TRAIN + tables).encode()).trials()[0], sample, "cpu")).measures
    assert found["blur 5"].value == report["corruptions"]["accuracy"]["blur"][5]
    curve = report["attacks"][1]
    assert found["auto l2 2"].value == curve["accuracy"]["auto"][curve["eps"].index(2)]
    certified = answer(f"certify {first.run} --sigma {smoothed['sigma']} --n {smoothed['n']} --n0 50 --limit 8")
    assert certified["average_radius"] == smoothed["average_radius"]


def test_a_new_version_of_an_algorithm_serves_no_old_result_but_the_old_report_opens(store, monkeypatch):
    answer("inspect mnist-pgd --limit 3")
    model = subject(store, "mnist-pgd")
    request = InspectRequest.of(model, InspectSettings(limit=3))
    key = Attack(eps=1).key(model)
    assert StoredReport.find(store, request).report.finished
    monkeypatch.setattr(Attack, "version", 99)
    assert StoredReport.find(store, request) is None and Attack(eps=1).key(model) != key
    assert [each.report.clean.images for each in StoredReport.all_about(store, model)] == [3]


@pytest.fixture
def with_confidence():
    """The example of docs/architecture.md."""
    exec(blocks("architecture.md", "python")[0], names := {"__name__": __name__})
    KINDS.append(names["Confidence"])
    yield
    KINDS.pop()


@pytest.mark.usefixtures("with_confidence")
def test_a_new_kind_appears_in_reports_and_sweeps(store, sample, tmp_path):
    data = small(sample, 1000, 50)
    trial = parse_sweep(f"{TRAIN}[confidence]\nthreshold = 0.3".encode()).trials()[0]
    result = finish(run_trial(store, trial, data, "cpu"))
    confidence = geoviz.load_model(result.run)(data.test.inputs()).softmax(1).amax(1)
    assert result.measures["Confident"].value == int((confidence > 0.3).sum()) / 50
    report = answer(f"inspect mnist-erm --limit 3 --report {tmp_path / 'r.html'}")
    assert report["others"]["confidence"]["Confident"]["examples"] == 3
    assert "Confident" in (tmp_path / "r.html").read_text()


def test_colour_images_get_one_default_eps_everywhere(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), dtype=np.uint8)
    np.savez(tmp_path / "d.npz", x=images, y=np.arange(40) % 2)
    sweep = f"{TRAIN}data = '{tmp_path / 'd.npz'}'\n[attack]\nsteps = 1"
    (tmp_path / "s.toml").write_text(sweep)
    (result,) = geoviz.sweep(tmp_path / "s.toml").results
    in_report = {curve["norm"]: curve["reference_eps"] for curve in answer(f"inspect {result.run}")["attacks"]}
    assert in_report == {"l2": 0.5, "linf": 8 / 255} and "pgd l2 0.5, 1 steps" in result.measures
    model = geoviz.load_model(result.run)
    for norm, eps in in_report.items():
        assert answer(f"attack {result.run} --norm {norm}")["eps"] == eps
        assert geoviz.attack(model, torch.rand(2, 3, 8, 8), [0, 1], norm=norm).settings.eps == eps


def test_diverged_trials_are_marked_wherever_they_count_and_differences_export_as_numbers(tmp_path):
    variants = (
        "[[variants]]\nname = 'calm'\n[[variants]]\nname = 'wild'\noptimizer = 'sgd'\nlr = 1e5\ncontrols = 'calm'"
    )
    (tmp_path / "s.toml").write_text(TRAIN + variants)
    stored = geoviz.sweep(tmp_path / "s.toml")
    rows, differences = rows_of(stored), differences_of(stored)
    assert [row.diverged for row in rows] == [0, 1] == [row[-1] for row in long_table(rows).rows]
    for text in (wide_table(rows).latex(), ablation_figure(rows, "Clean", None).to_json()):
        assert "wild (1 diverged)" in text and "calm (" not in text
    (line,) = csv.DictReader(io.StringIO(difference_table(differences).csv()))
    assert float(line["Difference"]) == differences[0].mean < -0.05 and "diverged" in line["Row"]
    assert json.loads(run(f"sweep {tmp_path / 's.toml'} --json").stdout)["trials"][1]["diverged"]


def test_a_slow_first_pass_doesn_t_decide_the_estimate(monkeypatch, sample):
    seconds = iter([0.5, *[0.001] * 999])
    monkeypatch.setattr(estimate, "_timed_pass", lambda *given: next(seconds))
    monkeypatch.setattr(estimate, "_TIMES", {("mlp", sample.spec): []})
    assert estimate.seconds_an_example("mlp", sample.spec) <= 0.001 / 8
