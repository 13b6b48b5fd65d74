import json

import numpy as np
import pytest
import torch

from tests.cli.test_cli import answer, run
from tests.reports.photographs import photo_folder, photo_model

ATTACK = "attack mnist-erm --norm linf --steps 3 --limit 40"
COMPARE = "compare mnist-erm mnist-pgd --data mnist-sample"  # The gallery holds its result, and that of INSPECT.
INSPECT = "inspect mnist-erm --data mnist-sample"


def verdicts(text):
    return [line.split()[0] for line in text.splitlines() if line.startswith(("PASS", "FAIL", "MISSING"))]


def test_each_requirement_gets_a_line_and_one_failure_gives_3():
    robust = answer(ATTACK)["robust_accuracy"]
    met = f"--require 'robust_accuracy>={robust}' --require 'clean_accuracy>0.5'"
    result = run(f"{ATTACK} {met}")
    assert result.exit_code == 0 and verdicts(result.stdout) == ["PASS", "PASS"] and "guessed" not in result.stdout
    result = run(f"{ATTACK} --require 'lower(robust_accuracy@linf)>={robust}' {met} --json")
    assert result.exit_code == 3 and verdicts(result.stderr) == ["FAIL", "PASS", "PASS"]
    content = json.loads(result.stdout)
    assert not content["passed"] and content["requirements"][0]["value"] == content["robust_interval"][0]


def test_the_figures_are_those_of_the_json():
    def values(line, *figures):
        content = answer(f"{line} " + " ".join(f"--require '{figure}>=0'" for figure in figures))
        return content, [check["value"] for check in content["requirements"]]

    content, found = values("certify mnist-gaussian --n 100 --limit 9", "certified_accuracy@0.5", "average_radius")
    assert found == pytest.approx([content["certified_accuracy"][2], content["average_radius"]])
    content, found = values("predict mnist-erm --sigma 0.5 --n 30 --limit 20", "accuracy", "abstention_rate")
    assert found == [content["accuracy"], content["abstention_rate"]] and found[1] > 0
    content, found = values(INSPECT, "clean_accuracy", "robust_accuracy@linf", "damage_survival")
    curve = content["attacks"][0]
    survival = list(content["corruptions"]["survival"]["by_kind"].values())
    at_usual_size = curve["accuracy"]["auto"][curve["eps"].index(0.1)]
    assert found == pytest.approx([content["clean_accuracy"], at_usual_size, sum(survival) / len(survival)])


def test_a_comparison_is_gated_on_the_later_model_less_the_baseline(tmp_path):
    result = run(f"{COMPARE} --require 'lower(robust_accuracy@linf)>0' --require 'clean_accuracy>=0.5' --json")
    assert result.exit_code == 3 and verdicts(result.stderr) == ["PASS", "FAIL"]
    content = json.loads(result.stdout)
    plain, hardened = (answer(f"attack {name} --eps 0 --limit 2000") for name in ("mnist-erm", "mnist-pgd"))
    gap = hardened["clean_accuracy"] - plain["clean_accuracy"]
    assert content["requirements"][1]["value"] == pytest.approx(gap) and content["distinguishable"]
    assert "base64" not in result.stdout
    assert run(f"{COMPARE} --report {tmp_path / 'c.html'}").exit_code == 0
    assert "Where they differ" in (tmp_path / "c.html").read_text()


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("attack no-such-model --require 'certified_accuracy>0'", "Choose from: clean_accuracy, robust_accuracy"),
        (f"{ATTACK} --require 'robust_accuracy@l2>0'", "which give: robust_accuracy@linf"),
        (f"{ATTACK} --require 'robust_agreement>0'", "has labels"),
        ("certify mnist-gaussian --require 'certified_accuracy>0'", "name one"),
        ("certify mnist-gaussian --n 100 --require 'certified_accuracy@2>0'", "larger σ or n"),
        ("certify mnist-gaussian --radii 0,1 --require 'certified_accuracy@0.5>0'", "not measured"),
        ("certify mnist-gaussian --radii 0,1 --require 'average_radius>0'", "figures are: certified_accuracy"),
        ("inspect mnist-gaussian --require 'robust_accuracy>0'", "robust_accuracy@linf, robust_accuracy@l2"),
        ("compare mnist-erm mnist-gaussian --no-attack --require 'robust_accuracy@l2>0'", "figures are"),
        ("compare mnist-erm", "2 to 8 models"),
        ("compare mnist-erm mnist-pgd --eps 0.1", "--norm"),
        ("compare mnist-erm mnist-pgd --mean 0.5", "stored id"),
        ("compare mnist-erm solids-wdc", "solids-wdc takes inputs of shape"),
    ],
)
def test_what_cannot_be_checked_is_refused_before_any_work(store, line, remedy):
    result = run(line)
    assert result.exit_code == 2 and remedy in result.stderr and not list(store.root.glob("*/*"))


def test_a_guessed_model_says_so_and_strict_refuses_it(tmp_path):
    photo_model(model := tmp_path / "model.safetensors", side=16)
    data = f"--data {photo_folder(tmp_path / 'photos')}"
    line = f"attack {model} {data} --steps 1"
    assert "no labels" in run(f"{line} --require 'robust_accuracy>=0'").stderr
    compared = f"compare {model} {model} {data} --no-damage --no-certify --norm l2"
    for each in (line, compared):
        assert "guessed facts (mean and std)" in run(f"{each} --require 'robust_agreement>=0'").stdout
        result = run(f"{each} --require 'robust_agreement>=0' --strict")
        assert result.exit_code == 2 and not verdicts(result.stdout)


def test_a_figure_that_turns_out_to_be_missing_gives_2(sample, tmp_path):
    np.savez(tmp_path / "d.npz", x=sample.test.stored[:2], y=torch.tensor([3, 4]))
    result = run(f"inspect mnist-gaussian --data {tmp_path / 'd.npz'} --require 'damage_survival>0.5'")
    assert result.exit_code == 2 and verdicts(result.stdout) == ["MISSING"]
