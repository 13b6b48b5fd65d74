import numpy as np
import pytest
import torch

import geoviz
from geoviz.reports.close_up import close_up
from tests.cli.test_cli import answer, run

FACTORY = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(torch.zeros(784, 10))

    def forward(self, x):
        return (x.flatten(1) @ self.w).softmax(1)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_report_on_a_bare_file_with_test_images_alone(lenet, sample, tmp_path, store):
    torch.save(lenet.state_dict(), "net.pth")
    names = ["<script>alert(0)</script>", *"123456789"]
    np.savez("d.npz", x_test=sample.test.stored[:600], y_test=sample.test.labels[:600], class_names=names)
    report = answer("inspect net.pth --data d.npz --limit 30 --report out.html")
    test = geoviz.load_dataset("d.npz", whole=True).test.limited(30)
    assert report["clean_accuracy"] == int((lenet(test.inputs()).argmax(1) == test.labels).sum()) / 30
    assert report["normalization"] == {"mean": [0], "std": [1]} and report["architecture"].startswith("CNN")
    assert report["finished"] and report["verdict"][0].startswith("Fragile")
    html = (tmp_path / "out.html").read_text()
    assert names[0] not in html and "hold for the smoothed classifier" in html and "<script src" not in html
    assert "&lt;script&gt;alert(0)" in html and "&lt;div" not in html and "Plotly.newPlot" in html
    assert answer(report["command"].removeprefix("geoviz")) == report
    assert answer("attack net.pth --data d.npz --limit 30 --steps 2")["model"] == report["model"]
    assert len(store.jobs("imports")) == len(store.jobs("inspections")) == 1


def test_the_user_s_own_class(sample, tmp_path):
    (tmp_path / "my_net.py").write_text(FACTORY)
    x = sample.train.inputs().flatten(1)
    torch.save(
        {"w": 10 * torch.linalg.solve(x.T @ x + torch.eye(784), x.T @ torch.eye(10)[sample.train.labels])}, "w.pt"
    )
    report = answer("inspect w.pt --model my_net:Net --limit 40")
    assert report["architecture"] == "Net" and report["clean_accuracy"] > 0.7 and report["has_softmax"]
    assert "my_net:Nope" in run("inspect w.pt --model my_net:Nope").stderr


def test_an_unconvincing_file_gets_its_tensors_and_no_figures():
    torch.save(torch.nn.Linear(784, 10).state_dict(), "w.pt")
    result = run("inspect w.pt --json")
    assert result.exit_code == 2 and result.stdout == "" and "[10, 784]" in result.stderr and "onnx" in result.stderr


def test_the_attack_on_the_smoothed_classifier_lies_outside_its_certificate(sample):
    model = geoviz.load_model("mnist-gaussian")
    result = close_up(model, sample.test.inputs(slice(1))[0], 0.5)
    assert result.answer == result.smoothed_answer == 7 != model(result.attack.image[None]).argmax()
    assert 0.5 < result.radius < result.smoothed_attack.distance < 4
