import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from torch import nn

import geoviz
from geoviz import plugins
from geoviz.errors import UserError
from geoviz.jobs import worker
from geoviz.library.model_files import find_model
from geoviz.library.runs import Run
from geoviz.store.files import read_tensors, write_tensors
from geoviz.training.config import TrainConfig
from tests.cli.test_cli import run
from tests.helpers import wait_for
from tests.plugins import LAB, loaded, registered_for_a_while

QUICK = {"epochs": 1, "train_limit": 300, "batch_size": 30}
SWEEP = "seeds = [0]\n[train]\narch = 'tiny'\nmethod = 'soft'\nepochs = 1\ntrain_limit = 200\n"


@pytest.fixture(autouse=True)
def forgetting():
    with registered_for_a_while():
        yield


class Strangers(nn.Module):
    """With the habits of other people's code: a view, a value read while it is built, and a layer that is idle."""

    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(1, 4, 3, stride=2)
        self.second = nn.Conv2d(4, 4, 3, stride=2)
        self.drop = nn.Dropout(torch.linspace(0, 0.1, 2)[1].item())
        self.last = nn.Linear(144, 10)
        self.idle = nn.Linear(1, 1)

    def forward(self, x):
        x = self.second(self.first(x).relu()).relu()
        return self.last(self.drop(x.view(len(x), -1)))


def test_a_registered_method_and_network_train_and_open_again(tmp_path, sample):
    with loaded(tmp_path):
        plain, soft = (geoviz.train(arch="tiny", method="Soft", softness=each, **QUICK) for each in (0, 1))
        assert plain.model_path.read_bytes() != soft.model_path.read_bytes()
        same = geoviz.load_model(geoviz.train(arch="tiny", **QUICK).id)
        logits = geoviz.load_model(plain.id)(sample.test.inputs())
    assert torch.allclose(logits, same(sample.test.inputs()), atol=1e-4)  # With no softness it is erm.
    assert (logits.argmax(dim=1) == sample.test.labels).float().mean() == pytest.approx(plain.clean_accuracy)


def test_a_strangers_class_takes_the_built_in_methods_and_is_certified(sample):
    geoviz.register_architecture("Strangers", Strangers, standardize=True)
    stored = geoviz.train(arch="strangers", method="gaussian+manifoldmixup", sigma=0.25, **QUICK)
    assert geoviz.train(init=stored.id, **QUICK).clean_accuracy > stored.clean_accuracy
    assert geoviz.Smoothed(stored.id, n=50)(sample.test.limited(2).inputs()).radii.shape == (2,)
    with pytest.raises(UserError, match="feature map"):
        geoviz.train(arch="strangers", head="wdc", **QUICK)


def test_stored_files_hold_only_names_and_an_unknown_one_is_refused(store, tmp_path, monkeypatch):
    with loaded(tmp_path):
        own_network = geoviz.train(arch="tiny", method="soft", softness=0.3, **QUICK)
        our_network = geoviz.train(arch="mlp-small", method="soft", **QUICK)
    assert not [path for path in store.root.rglob("*.json") if str(tmp_path / "lab") in path.read_text()]
    monkeypatch.syspath_prepend(tmp_path)  # So a file that named the module would find it.
    for opening in (lambda: geoviz.load_model(own_network.id), lambda: Run.read(our_network.job)):
        with pytest.raises(UserError, match=r"Unknown .* '(tiny|soft)'.*GEOVIZ_PLUGINS"):
            opening()
    assert geoviz.load_model(our_network.id).card.arch == "mlp-small"
    tensors, header = read_tensors(own_network.model_path)
    write_tensors(tmp_path / "m.safetensors", tensors, header | {"model": header["model"] | {"arch": "lab:tiny"}})
    assert "Unknown network (--arch) 'lab:tiny'" in run(f"attack {tmp_path / 'm.safetensors'}").stderr
    assert "GEOVIZ_PLUGINS" in run("runs").output and "lab" not in sys.modules


def test_edited_code_is_measured_and_trained_anew(store, tmp_path):
    with loaded(tmp_path):
        stored = geoviz.train(arch="tiny", **QUICK)
        before = find_model(store, stored.id).digest(), plugins.worker_name()
    with loaded(tmp_path):
        assert (find_model(store, stored.id).digest(), plugins.worker_name()) == before
    with loaded(tmp_path, LAB.replace("nn.ReLU()", "nn.Sigmoid()")):
        assert not {find_model(store, stored.id).digest(), plugins.worker_name()} & set(before)
    with loaded(tmp_path, LAB.replace(", 8, 5", ", 16, 5")), pytest.raises(UserError, match="now registered as tiny"):
        geoviz.load_model(stored.id)


def test_the_command_line_reaches_a_worker_beside_one_that_lacks_the_plugin(store, tmp_path):
    (tmp_path / "lab.py").write_text(LAB)
    store.root.mkdir()
    line = "--plugin lab.py train --arch tiny --method soft --softness 0.2 --epochs 1 --train-limit 99 --background"
    environment = os.environ | {"PYTHONPATH": str(Path(geoviz.__file__).parents[1])}
    command = [sys.executable, "-P", "-m", "geoviz", *line.split(), "--json"]
    with FileLock(store.root / "worker.lock"):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        pid = wait_for(lambda: "".join(path.read_text() for path in store.root.glob("worker-*.pid")))
        try:
            job = store.job("runs", json.loads(done.stdout)["run"])
            assert worker._queue(store, "") == {}
            wait_for(lambda: not job.status().active)
        finally:
            os.kill(int(pid), signal.SIGTERM)
            (store.root / "worker.log").unlink()
    assert job.status().state == "finished"


def test_a_job_whose_worker_is_gone_fails_with_the_remedy(store, tmp_path, monkeypatch):
    with loaded(tmp_path):
        store.enqueue(job := Run.create(store, TrainConfig(method="soft")), plugins.worker_name())
    monkeypatch.setattr(worker, "_ORPHAN_SECONDS", 0)
    worker.serve(store, idle_seconds=0.2)
    assert job.status().state == "failed" and "GEOVIZ_PLUGINS" in job.status().message


def test_a_sweeps_process_imports_what_the_caller_registered(tmp_path, monkeypatch):
    (tmp_path / "lab.py").write_text(LAB.partition("geoviz.register_method")[0])
    monkeypatch.syspath_prepend(tmp_path)
    import lab

    geoviz.register_method(lab.Soft)
    geoviz.register_architecture("tiny", lab.tiny)
    monkeypatch.setattr("geoviz.sweeps.slots.SteppedSlot.start", None)
    (tmp_path / "sweep.toml").write_text(SWEEP)
    assert geoviz.sweep(tmp_path / "sweep.toml").status.state == "finished"


def test_a_sweep_runs_what_no_other_process_can_import_and_notices_an_edit(tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    runs = []
    for source in (LAB, LAB, LAB.replace("self.options.softness", "0.5")):
        exec(source, {"__name__": "__main__"})
        with pytest.warns(match="one at a time") if source is not LAB else nullcontext():
            (result,) = geoviz.sweep(tmp_path / "sweep.toml", workers=1 if source is LAB else 2).results
        assert not result.error
        runs.append(result.run)
    assert runs[0] == runs[1] != runs[2]


def test_an_installed_package_and_the_variable_are_loaded(tmp_path, monkeypatch):
    (tmp_path / "lab.py").write_text(LAB)
    (tmp_path / "other_lab.py").write_text("import geoviz\n\n@geoviz.register_method\nclass Idle(geoviz.Method): ...")
    (installed := tmp_path / "lab-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[geoviz.plugins]\nlab = lab\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("GEOVIZ_PLUGINS", f" {tmp_path / 'other_lab.py'} ,")
    monkeypatch.setattr(plugins, "_has_begun", False)
    assert geoviz.train(method="idle+soft+mixup", **QUICK).config.method == "soft+mixup+idle"


def add_on(**fields):
    annotations = {name: type(value) for name, value in fields.items()}
    return type(
        "Mine", (geoviz.Method,), {"Options": type("O", (geoviz.Settings,), fields | {"__annotations__": annotations})}
    )


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: geoviz.register_method(nn.Linear), "subclass of geoviz.Method"),
        (lambda: geoviz.register_method(type("Mine", (geoviz.Base,), {})), "lacks loss"),
        (lambda: geoviz.register_method(type("Mine", (geoviz.Method,), {"loss": len})), "subclass of geoviz.Base"),
        (lambda: geoviz.register_method(add_on(), "Cut-Mix"), "its own method 'cutmix'"),
        (lambda: geoviz.register_method(add_on(), "../a"), "can't name a method"),
        (lambda: geoviz.register_method(add_on(epochs=1)), "geoviz uses itself"),
        (lambda: geoviz.register_method(add_on(steps=0.5)), "another type"),
        (lambda: geoviz.register_method(add_on(sizes=(1, 2))), "must be an int"),
        (lambda: geoviz.register_architecture("lenet5", Strangers), "its own architecture"),
        (lambda: geoviz.register_architecture("timm:a", Strangers), "can't name an architecture"),
        (lambda: geoviz.register_architecture("mine", Strangers()), "builds the network anew"),
        (lambda: geoviz.register_architecture("mine", lambda classes: None), r"\(shape, classes\)"),
        (lambda: plugins.load_plugin("missing/lab.py"), "does not exist"),
        (lambda: plugins.load_plugin("no_such_lab"), "No module named"),
    ],
)
def test_a_mistake_in_registering_is_named(mistake, cause):
    with pytest.raises(UserError, match=cause):
        mistake()


def test_a_network_that_does_not_fit_the_data_is_named():
    geoviz.register_architecture("three", lambda: nn.Sequential(nn.Flatten(), nn.Linear(784, 3)))
    geoviz.register_architecture("colour", lambda: nn.Conv2d(3, 3, 3))
    with pytest.raises(UserError, match=r"gives shape \(2, 3\).*\(2, 10\)"):
        geoviz.train(arch="three")
    with pytest.raises(UserError, match=r"colour fails for inputs of shape \(1, 28, 28\)"):
        geoviz.train(arch="colour")
