"""The scorecard, the pictures and the references, with labels and without."""

import base64
import io
import json
import re

import numpy as np
import plotly.graph_objects as go
import pytest
import torch
from PIL import Image
from torchvision import transforms

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.measures.attack_curve import AttackCurve, AttackCurves
from geoviz.measures.damage import Damage, Survival
from geoviz.measures.defaults import default_eps
from geoviz.measures.measure import measured
from geoviz.measures.measurement import Measurement
from geoviz.reports.grades import attack_grade, damage_grade
from geoviz.reports.inspection import inspect
from geoviz.reports.references import all_measured
from geoviz.reports.report import Clean, Corruptions, Report
from geoviz.reports.settings import InspectSettings
from geoviz.steps import finish, follow
from geoviz.views.model_facts import short_name
from geoviz.views.report_json import summary
from geoviz.views.report_sections import sections
from geoviz.views.report_terminal import terminal_report
from geoviz.views.scorecard import scorecard
from geoviz.views.verdict import headline
from tests.cli.test_cli import answer, run
from tests.helpers import subject
from tests.reports.photographs import photo_folder, photo_model

NEEDS_LABELS = re.compile(r"accura|\bright\b|\bwrong\b", re.IGNORECASE)


def pixels_of(uri):
    return np.atleast_3d(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))) / 255


def figures_under(content, is_wanted):
    """Every value of a JSON object, at any depth, whose key is wanted."""
    if isinstance(content, list):
        return [found for each in content for found in figures_under(each, is_wanted)]
    if not isinstance(content, dict):
        return []
    own = [value for key, value in content.items() if is_wanted(key)]
    return own + figures_under(list(content.values()), is_wanted)


def test_a_report_on_unlabelled_photographs(tmp_path):
    photo_model(tmp_path / "model.safetensors")
    folder = photo_folder(tmp_path / "photos")
    line = f"inspect {tmp_path / 'model.safetensors'} --data {folder}"
    report = answer(f"{line} --report {tmp_path / 'report.html'}")

    accuracies = figures_under(report, lambda key: "accuracy" in key)
    assert len(accuracies) == 6 and set(accuracies) == {None}
    agreement = report["agreement"]
    assert agreement["clean"] == agreement["attacks"]["linf"]["auto"][0] == agreement["corruptions"]["defocus"][0] == 1
    assert [curve["reference_eps"] for curve in report["attacks"]] == [4 / 255, 3]
    assert report["guessed"] == ["normalization"] and report["sources"]["resize"] == "declared"

    owners = transforms.Compose([transforms.Resize(144, Image.BICUBIC), transforms.CenterCrop(128)])
    expected = np.asarray(owners(Image.open(folder / "0.jpg"))) / 255
    assert np.abs(pixels_of(report["seen"][0]["picture"]) - expected).mean() < 0.005
    assert len({each["kind"] for each in report["corruptions"]["pictures"]}) == 14

    html = (tmp_path / "report.html").read_text().partition("<h1>")[2]
    assert html.index('class="scorecard"') < html.index("<img") < html.index("Plotly.newPlot")
    assert "<b>animal" not in html
    terminal = run(line).stdout
    for text in (re.sub(r'"template":.*?"height"|"xanchor":"right"|data:image[^"]+', "", html), terminal):
        assert NEEDS_LABELS.findall(text.replace(str(tmp_path), "")) == []
        for expected in ("keeps its answer", "ResNet-18", "published by RobustBench", "declared by you"):
            assert expected in " ".join(text.split())


def test_the_other_commands_agree_with_labels_that_are_the_model_s_answers(tmp_path, sample):
    images = sample.test.stored[:12]
    answers = geoviz.load_model("mnist-erm")(images / 255).argmax(1)
    (tmp_path / "flat").mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image[0].numpy()).save(tmp_path / "flat" / f"{number:02}.png")
    np.savez(tmp_path / "answers.npz", x_test=images, y_test=answers, class_names=list("0123456789"))
    for command, key, name in [
        ("attack --steps 3", "robust_accuracy", "robust"),
        ("certify --n 60", "certified_accuracy", "certified"),
        ("predict --n 60", "accuracy", "smoothed"),
        ("perturb --suite impulse", "accuracy", "perturbed"),
    ]:
        line = f"{command} mnist-erm --data {tmp_path}"
        unlabelled = answer(f"{line}/flat")
        assert unlabelled["agreement"][name] == answer(f"{line}/answers.npz")[key]
        assert set(figures_under(unlabelled, lambda key: "accuracy" in key)) == {None}
        printed = run(f"{line}/flat").stdout.replace(str(tmp_path), "")
        assert "keeps its answer" in printed.lower() and NEEDS_LABELS.findall(printed) == []


def test_every_stage_of_a_growing_report_can_be_shown(store):
    stages = []
    final = finish(inspect(store, subject(store, "mnist-erm"), InspectSettings(limit=6), stages.append))
    assert stages[0].seen and not stages[0].clean and stages[2].corruptions and not stages[2].attacks
    for report in [*stages, final]:
        assert len(scorecard(report)) == 4 and terminal_report(report)
        json.dumps(summary(report, None), allow_nan=False)
        for section in sections(report, "#000000"):
            if section.figure:
                go.Figure(section.figure.to_dict())


def test_progress_moves_all_through_an_attack(store):
    fractions = []
    opened = subject(store, "mnist-erm").limited(8)
    follow(measured(store, opened, AttackCurves()), lambda progress: fractions.append(progress.fraction))
    assert fractions == sorted(fractions) and max(np.diff([0, *fractions, 1])) < 0.25


def test_a_picture_of_damage_is_the_image_that_got_its_answer(store):
    opened = subject(store, "mnist-erm").limited(40)
    measurement = finish(measured(store, opened, Damage()))
    assert "colour cast" not in measurement.details["kinds"]
    for each in Corruptions.of(measurement).pictures:
        image = torch.tensor(pixels_of(each.picture)).movedim(2, 0).float()
        assert opened.model(image[None]).argmax() == each.answer
        lost_one = (measurement.is_right("answer") & ~measurement.is_right(f"{each.kind} 3")).any()
        assert (each.answer != each.label) == lost_one


def test_damage_in_batches_gives_the_same_rows(store, monkeypatch):
    opened = subject(store, "mnist-erm").limited(10)
    whole = finish(Damage().compute(store, opened))
    monkeypatch.setattr("geoviz.measures.damage._BATCH_VALUES", 3 * 784)
    batched = finish(Damage().compute(store, opened))
    for column in ("label", "answer", "pixelation 5", "darkness 5", "defocus 5"):
        assert batched.columns[column] == whole.columns[column]


def test_survival_counts_only_right_answers_and_everyday_severities():
    columns = {"label": [1, 1, 1], "answer": [1, 1, 0]}
    for severity, answers in enumerate([[1, 1, 1], [1, 0, 1], [0, 0, 1], [0, 0, 0], [0, 0, 0]], start=1):
        columns[f"blur {severity}"] = answers
    assert Survival.of(Measurement.of(["a", "b", "c"], columns, kinds=["blur"])).mean == 0.5
    assert Survival.of(Measurement.of(["a", "b", "c"], columns | {"label": [7, 7, 7]}, kinds=["blur"])) is None


def made_up_report(damage, linf, l2):
    def curve(norm, eps, share):
        accuracy = dict.fromkeys(["FGSM", "PGD", "auto"], (0.8, 0.8 * share))
        return AttackCurve(
            norm=norm,
            eps=[0, eps],
            accuracy=accuracy,
            reference_eps=eps,
            images=100,
            median_distance=eps / 8,
            masked=False,
            examples=[],
        )

    return Report(
        model="net",
        card=geoviz.load_model("mnist-erm").card,
        data="d",
        data_title="D",
        settings=InspectSettings(),
        clean=Clean(accuracy=0.8, images=100, confusion=[]),
        attacks=[curve("linf", 4 / 255, linf), curve("l2", 3, l2)],
        corruptions=Corruptions(images=100, accuracy={"blur": [0.8] * 6}, survival=Survival(by_kind={"blur": damage})),
    )


@pytest.mark.parametrize(
    ("shares", "grades", "figure"),
    [
        ((0.95, 0.0, 0.0), ("steady", "fragile"), "0.5/255"),
        ((0.8, 0.9, 0.1), ("somewhat sensitive", "fragile"), "0.375"),
        ((0.8, 0.9, 0.5), ("somewhat sensitive", "partly robust"), "50%"),
        ((0.6, 0.75, 0.9), ("sensitive", "robust"), "75%"),
    ],
)
def test_damage_and_attack_are_judged_apart(shares, grades, figure):
    report = made_up_report(*shares)
    assert (damage_grade(report), attack_grade(report)) == grades
    assert all(grade in headline(report).lower() for grade in grades)
    assert scorecard(report)[2].figure == figure


def test_one_ruinous_kind_of_damage_is_not_averaged_away():
    report = made_up_report(1, 0, 0)
    survival = Survival(by_kind=dict.fromkeys("abcdefghijklm", 1) | {"shift": 0.1})
    ruined = report.model_copy(update={"corruptions": report.corruptions.model_copy(update={"survival": survival})})
    assert survival.mean > 0.9 and damage_grade(ruined) == "somewhat sensitive"


def test_only_a_model_with_its_own_transform_gets_imagenet_s_sizes(tmp_path):
    photographs = photo_model(tmp_path / "large")
    assert default_eps("linf", photographs.spec, photographs) == 4 / 255
    assert geoviz.attack(photographs, torch.rand(1, 3, 128, 128), [0], steps=1).settings.eps == 3
    small = photo_model(tmp_path / "small", side=32)
    assert default_eps("linf", small.spec, small) == 8 / 255
    photographs.card = photographs.card.model_copy(update={"transform": None})
    assert default_eps("linf", InputSpec.of_shape((3, 224, 224)), photographs) == 8 / 255


def test_the_references_were_measured_by_today_s_algorithms():
    assert all_measured().versions == {kind.kind: kind.version for kind in (Damage, AttackCurves)}


def test_long_names_stay_apart():
    names = [f"conveyor_belt_surface_defect_of_severity_{level}" for level in ("low", "high")]
    assert len(set(map(short_name, names))) == 2 and max(len(short_name(name)) for name in names) <= 28
    assert short_name("great white shark, white shark, man-eater") == "great white shark"
