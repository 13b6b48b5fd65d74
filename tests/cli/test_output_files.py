import os
import stat
import threading

import numpy as np
import pytest
import torch

from geoviz.store import files
from tests.cli.test_cli import run

TRAIN = "train --arch mlp-small --epochs 1 --train-limit 2000"
CERTIFY = "certify mnist-gaussian --n 50 --limit 3"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@posix_only
@pytest.mark.parametrize(
    "line",
    [
        "inspect mine.pt --report mine.pt",
        "inspect mine.pt --report link",
        "inspect mnist-erm --data d.npz --report ./d.npz",
        "inspect mnist-erm --class-names names.txt --report names.txt",
        "certify mine.pt --tsv mine.pt",
        "train --data d.npz --out d.npz",
        "sweep s.toml --csv s.toml",
        "sweep s.toml --csv d.npz",
    ],
)
def test_an_output_never_replaces_an_input(tmp_path, store, lenet, sample, line):
    torch.save(lenet.state_dict(), "mine.pt")
    np.savez("d.npz", x=sample.test.stored[:50], y=sample.test.labels[:50])
    (tmp_path / "link").symlink_to("mine.pt")
    (tmp_path / "names.txt").write_text("\n".join("0123456789"))
    (tmp_path / "s.toml").write_text("[train]\ndata = 'd.npz'")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert result.exit_code == 2 and "would replace" in result.stderr
    assert before == {path: path.read_bytes() for path in before} and not store.root.exists()


def test_an_output_never_replaces_a_stored_model(store):
    run(TRAIN)
    (job,) = store.jobs("runs")
    assert "would replace" in run(f"runs export {job.id} --out '{job.folder / 'model.safetensors'}'").stderr


def test_a_run_that_goes_wrong_leaves_the_good_model(tmp_path):
    assert run(f"{TRAIN} --out m").exit_code == 0
    good = (tmp_path / "m").read_bytes()
    for settings in ("--optimizer sgd --lr 1e5", "--lr 1e-9"):
        result = run(f"{TRAIN} {settings} --out m")
        assert result.exit_code == 1 and "left as it was" in result.stderr and (tmp_path / "m").read_bytes() == good
    assert run(f"{TRAIN} --optimizer sgd --lr 1e5 --out new").exit_code == 1 and not (tmp_path / "new").exists()


@posix_only
def test_links_and_pipes_are_written_through(tmp_path):
    (target := tmp_path / "target").write_text("old")
    target.chmod(0o600)
    (tmp_path / "link").symlink_to(target)
    run(f"{CERTIFY} --tsv link")
    assert (tmp_path / "link").is_symlink() and target.read_text().startswith("idx\t")
    assert stat.S_IMODE(target.stat().st_mode) == 0o600

    os.mkfifo(pipe := tmp_path / "pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    run(f"{CERTIFY} --tsv pipe")
    reader.join(10)
    assert pipe.is_fifo() and received == [target.read_text()]


def test_a_replacement_that_windows_refuses_is_tried_again(tmp_path, monkeypatch):
    replace, refusals = os.replace, [PermissionError(13, "in use")] * 3

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", busy)
    files.write_atomically(tmp_path / "status.json", b"new")
    assert (tmp_path / "status.json").read_bytes() == b"new" and not refusals


@pytest.mark.parametrize("command", ["attack", "inspect", "predict", "geodesic", "perturb", "certify"])
def test_ctrl_c_exits_with_130(monkeypatch, command):
    def interrupted(*given):
        raise KeyboardInterrupt

    monkeypatch.setattr("geoviz.models.classifier.Classifier.forward", interrupted)
    assert run(f"{command} mnist-pgd").exit_code == 130


def test_an_export_doesn_t_replace_a_model(tmp_path):
    (model := tmp_path / "good.pt").write_bytes(b"weights")
    assert "would replace a model" in run(f"runs export mnist-erm --out {model}").stderr
    assert model.read_bytes() == b"weights"
