import csv

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.evaluation.attacks.in_bytes import rounded_within
from geoviz.evaluation.attacks.threat import Threat
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.measure import measured
from geoviz.measures.measurement import Measurement
from geoviz.reports.inspection import budget_for, inspect
from geoviz.reports.per_image import measures_with_rows, tables_of
from geoviz.reports.settings import InspectSettings
from geoviz.steps import finish
from tests.cli.test_cli import answer, run
from tests.helpers import subject


@pytest.fixture(autouse=True)
def digits(sample, tmp_path, monkeypatch):
    """A folder of twelve digits with awkward names. The last is filed under a wrong class."""
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        label = int(sample.test.labels[number]) if number < 11 else 3
        (tmp_path / "digits" / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(sample.test.stored[number, 0].numpy()).save(f"digits/{label}/é, {number}.png")


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def pixels(path):
    return torch.from_numpy(np.array(Image.open(path)))[None, None] / 255


def check_examples(folder, order, eps):
    """Each file fools the model, and lies within ε of the original that the index names."""
    model = geoviz.load_model("mnist-erm")
    saved = [row for row in rows_of(folder / "examples.csv") if row["file"]]
    assert sorted(path.name for path in folder.glob("*.png")) == [row["file"] for row in saved]
    for row in saved:
        image = pixels(folder / row["file"])
        size = float((image - pixels(f"digits/{row['image']}")).flatten().norm(order))
        assert str(int(model(image).argmax())) == row["answer"] != row["label"] == row["image"][0]
        assert size == pytest.approx(float(row["size"]), abs=1e-5) and size <= eps + 1e-5
    return saved


@pytest.mark.parametrize(("norm", "order", "eps"), [("linf", torch.inf, 0.1), ("l2", 2, 1.3)])
def test_an_attack_s_rows_and_files(tmp_path, norm, order, eps):
    line = f"attack mnist-erm --data digits --norm {norm} --eps {eps} --steps 10"
    content = answer(f"{line} --per-image rows.csv --examples new/out")
    rows = rows_of("rows.csv")
    assert np.mean([int(row["attacked_correct"]) for row in rows]) == content["robust_accuracy"]
    broken = [row["image"] for row in rows if (row["correct"], row["attacked_correct"]) == ("1", "0")]
    assert [row["image"] for row in check_examples(tmp_path / "new/out", order, eps)] == broken
    assert content.pop("examples")["saved"] == len(broken) > 3 and content == answer(line)


def test_an_attack_that_no_png_can_hold_is_listed_without_a_file(tmp_path):
    """One level below the smallest attack, no image in 8 bits fools a linear model."""
    (tmp_path / "edge.py").write_text(
        "import torch\ndef net(): return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16, 2))"
    )
    torch.save(
        {"1.weight": torch.tensor([[0.0] * 16, [1.0] * 16]), "1.bias": torch.tensor([0, -16 * 102.5 / 255])}, "w.pt"
    )
    np.savez("grey.npz", x=np.full((3, 4, 4), [[[100]], [[101]], [[200]]], np.uint8), y=[0, 0, 1])
    flags = "--model edge:net --mean 0 --std 1 --trust --norm linf --eps 2.9/255"
    content = answer(f"attack w.pt --data grey.npz {flags} --examples out")
    assert content["examples"] == {"folder": "out", "saved": 1, "lost_to_rounding": 1}
    assert [(row["image"], bool(row["file"])) for row in rows_of("out/examples.csv")] == [("0", False), ("1", True)]


def test_a_report_s_rows_and_files(tmp_path):
    content = answer("inspect mnist-erm --data digits --per-image rows.csv --examples out --report r.html")
    rows = {row["image"]: row for row in rows_of("rows.csv")}
    model = geoviz.load_model("mnist-erm")
    for name, row in rows.items():
        confidence, best = model(pixels(f"digits/{name}")).softmax(dim=1).max(dim=1)
        assert (row["answer"], float(row["confidence"])) == (str(int(best)), pytest.approx(confidence.item(), abs=1e-4))
    wrong = rows.pop("3/é, 11.png")
    assert (wrong["correct"], wrong["smallest_attack_l2"], wrong["first_damage_severity"]) == ("0", "0.0", "0")
    radii = [float(row["certified_radius"]) * int(row["smoothed_correct"]) for row in rows.values()]
    assert sum(radii) / 12 == pytest.approx(content["smoothed"]["average_radius"])
    for row in rows.values():
        if row["first_damage"] != "(none)":
            assert content["corruptions"]["accuracy"][row["first_damage"]][int(row["first_damage_severity"])] < 11 / 12
    saved = check_examples(tmp_path / "out", torch.inf, 1)
    assert len(saved) == 11
    assert all(float(row["size"]) < 1.5 * float(rows[row["image"]]["smallest_attack_linf"]) + 0.01 for row in saved)
    page = (tmp_path / "r.html").read_text()
    assert page.index("3/<wbr>é, 11.png") < min(page.index(name.replace("/", "/<wbr>")) for name in rows)


def test_the_smoothed_classifier_s_rows():
    answer("certify mnist-gaussian --data digits --n 100 --per-image rows.csv --tsv log.tsv")
    with open("log.tsv") as file:  # noqa: PTH123
        logged = [(row["correct"], float(row["radius"])) for row in csv.DictReader(file, delimiter="\t")]
    rows = rows_of("rows.csv")
    assert [(row["correct"], pytest.approx(float(row["certified_radius"]), rel=0.01)) for row in rows] == logged
    content = answer("predict mnist-erm --data digits --sigma 0.6 --n 20 --per-image rows.csv")
    expected = [str(each) if each >= 0 else "(abstains)" for each in content["predictions"]]
    assert [row["answer"] for row in rows_of("rows.csv")] == expected and "(abstains)" in expected


def test_only_its_own_earlier_examples_are_replaced(tmp_path):
    line = "attack mnist-erm --data digits --steps 2 --examples out"
    answer(f"{line} --eps 5")
    assert "Replacing the" in run(f"{line} --eps 0.01").stderr and not list(tmp_path.glob("out/*.png"))
    (tmp_path / "out" / "mine.png").write_text("mine")
    assert "holds other files" in run(line).stderr and (tmp_path / "out" / "mine.png").exists()
    (tmp_path / "out" / "examples.csv").write_bytes(b"\xff" * 200_000)
    assert "holds other files" in run(line).stderr


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("attack mnist-erm --data digits --examples digits/new", "inside the data"),
        ("predict mnist-erm --data digits --per-image digits/rows.csv", "inside the data"),
        ("attack mnist-erm --norm linf --eps 0.5/255 --examples out", "at least 1/255"),
        ("attack solids-wdc --examples out", "grey or colour images"),
        ("inspect mnist-erm --report out --per-image out", "two outputs"),
    ],
)
def test_outputs_that_cannot_work_are_refused_before_any_work(store, line, remedy):
    result = run(line)
    assert result.exit_code == 2 and remedy in result.stderr and not list(store.root.glob("*/*"))


@given(st.sampled_from(["linf", "l2"]), st.floats(0.004, 0.5), st.integers(0, 99))
def test_rounding_stays_in_the_ball_and_on_the_grid(norm, eps, seed):
    generator = torch.Generator().manual_seed(seed)
    origins = torch.randint(256, (3, 1, 6, 6), generator=generator) / 255
    threat = Threat(norm, eps, InputSpec.of(origins))
    rounded = rounded_within(threat, threat.project(torch.rand(3, 1, 6, 6, generator=generator), origins), origins)
    assert (threat.size(rounded - origins) <= eps + 1e-5).all()
    assert torch.equal((255 * rounded).round().byte() / 255, rounded)


def test_every_image_lifts_the_limits_of_each_measurement(store):
    budget = budget_for(subject(store, "mnist-erm"), InspectSettings(limit=1500, every_image=True))
    assert {len(measure.examples(examples)) for measure, examples in measures_with_rows(budget)} == {1500}


@pytest.mark.parametrize(("work", "counts"), [(1.8e9, (2000, 30)), (4.1e9, (1000, 15)), (1.8e10, (200, 10))])
def test_a_dearer_network_gets_fewer_examples(store, monkeypatch, work, counts):
    monkeypatch.setattr("geoviz.reports.inspection.work_of_a_pass", lambda subject: work)
    budget = budget_for(subject(store, "mnist-erm"), InspectSettings())
    assert (budget.cheap_examples, budget.examples) == counts


def test_a_stored_report_keeps_its_rows_when_a_new_one_would_take_fewer(store, monkeypatch):
    few = subject(store, "mnist-gaussian").limited(12)
    report = finish(inspect(store, few, InspectSettings()))
    monkeypatch.setattr("geoviz.reports.inspection.work_of_a_pass", lambda subject: 1e11)
    assert {len(each.measurement) for each in finish(tables_of(store, few, report))} == {12}


def test_answers_that_were_stored_without_confidences_are_measured_again(store):
    few = subject(store, "mnist-erm").limited(3)
    older = Measurement.of(range(3), {"label": [1, 2, 3], "answer": [1, 2, 3]})
    older.write(path := store.root / "measurements" / f"{Accuracy().key(few)}.json")
    assert len(finish(measured(store, few, Accuracy())).columns["confidence"]) == 3
    assert "confidence" in Measurement.read(path).columns
