import json
import shutil

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import prune

import geoviz
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.in_memory import subject_of
from geoviz.library.runs import Run, find_run
from geoviz.models.blueprint import Layer
from geoviz.models.calling import logits_of
from geoviz.reports.hardening_job import HardenRequest, StoredHardening
from geoviz.reports.hardening_recipes import recipe
from geoviz.reports.settings import HardenSettings
from geoviz.steps import finish
from tests import library_models
from tests.cli.test_cli import run
from tests.helpers import subject
from tests.owners import DigitNet, digit_net, save_as_data_parallel

pytestmark = pytest.mark.usefixtures("reader_in_process")
DIGITS = "--data mnist-sample --mean 0 --std 1 --limit 20"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "hardened.safetensors"


@pytest.fixture
def weights(tmp_path):
    return tmp_path / "weights.safetensors"


def harden(arguments):
    result = run(f"harden {arguments} --minutes 1 --json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def figures(summary, name, pick=""):
    (metric,) = (each for each in summary["comparison"]["metrics"] if (each["name"], each["pick"]) == (name, pick))
    return [estimate["value"] for estimate in metric["estimates"]]


def test_noise_gains_certificates_keeps_clean_images_and_loads_into_the_owner_s_class(
    tmp_path, out, weights, sample, steps_a_minute
):
    steps_a_minute(150)
    path = save_as_data_parallel(tmp_path / "net.pt")
    summary = harden(f"{path} {DIGITS} --sigma 0.75 --out {out} --weights-out {weights}")
    before, after = figures(summary, "certified_accuracy", "0.75")
    assert after > before + 0.3
    owners = nn.DataParallel(DigitNet()).eval()
    owners.load_state_dict(load_file(weights))
    images = sample.test.inputs()
    logits = logits_of(owners.module, images)
    torch.testing.assert_close(logits, logits_of(geoviz.load_model(out), images), atol=1e-4, rtol=1e-4)
    accuracy = float((logits.argmax(dim=1) == sample.test.labels).float().mean())
    assert figures(summary, "clean_accuracy")[1] == pytest.approx(accuracy, abs=1e-3) and accuracy > 0.9
    assert geoviz.load_model(summary["run"]).card.sigma == 0.75
    assert summary["config"]["flip"] is False  # A mirrored digit is another.

    again = harden(f"{summary['run']} --limit 5 --against damage --weights-out {weights}")
    owners.load_state_dict(load_file(weights))
    hardened_twice = geoviz.load_model(again["run"])
    torch.testing.assert_close(logits_of(owners.module, images), logits_of(hardened_twice, images), atol=1e-4, rtol=0)
    assert len(figures(again, "damage_accuracy", "other kinds")) == 2


@pytest.mark.parametrize("save", [library_models.save_timm, library_models.save_transformers])
def test_the_weights_go_back_into_a_hub_folder(tmp_path, out, weights, save, steps_a_minute):
    steps_a_minute(3)
    folder = save(tmp_path / "model")
    photos = library_models.save_photographs(tmp_path / "photos", 15)
    images = library_models.photographs()
    original = library_models.library_logits(folder, images)
    harden(f"{folder} --data {photos} --against damage --out {out} --weights-out {weights}")
    shutil.copy(weights, folder / "model.safetensors")
    logits = library_models.library_logits(folder, images)
    torch.testing.assert_close(logits, library_models.our_logits(geoviz.load_model(out), images), atol=1e-3, rtol=0)
    assert not torch.allclose(logits, original, atol=1e-4)


def test_halved_photographs_need_the_line_that_is_given(tmp_path, out, weights, steps_a_minute):
    steps_a_minute(2)
    network = torchvision.models.shufflenet_v2_x0_5(num_classes=3).eval()
    torch.save(network.state_dict(), tmp_path / "net.pt")
    photos = library_models.save_photographs(tmp_path / "photos", 15)
    facts = "--arch torchvision:shufflenet_v2_x0_5 --mean 0.4 --std 0.2 --input-size 128 --fit stretch --trust"
    summary = harden(f"{tmp_path}/net.pt --data {photos} {facts} --limit 1 --out {out} --weights-out {weights}")
    network.load_state_dict(load_file(weights))
    pixels = torch.rand(3, 3, 128, 128)
    names = {"torch": torch, "images": (pixels - 0.4) / 0.2}
    exec(summary["line_to_add"], names)
    hardened = geoviz.load_model(out)
    assert hardened.spec.shape == (3, 128, 128)  # so the noise is added before the halving
    torch.testing.assert_close(logits_of(network, names["images"]), logits_of(hardened, pixels), atol=1e-4, rtol=1e-3)
    assert summary["unhalved_accuracy"] is not None
    with pytest.warns(UserWarning, match="are left out"):
        assert len(geoviz.load_dataset(photos, model=hardened).test) < 15


def test_an_onnx_graph_comes_back_with_new_weights(larger_data, tmp_path, out, sample, steps_a_minute):
    from onnx.reference import ReferenceEvaluator

    steps_a_minute(10)
    path = larger_data("checkpoints") / "winml_mnist.onnx"
    harden(f"{path} {DIGITS} --against l2 --eps 1 --limit 2 --out {out} --weights-out {tmp_path}/new.onnx")
    image = sample.test.inputs(slice(1))
    old, new = (ReferenceEvaluator(str(each)) for each in (path, tmp_path / "new.onnx"))
    old_logits, new_logits = (each.run(None, {each.input_names[0]: image.numpy()})[0] for each in (old, new))
    np.testing.assert_allclose(new_logits, logits_of(geoviz.load_model(out), image), atol=1e-3)
    assert not np.allclose(new_logits, old_logits, atol=1e-2)


def test_without_labels_the_original_is_the_teacher(tmp_path, sample, steps_a_minute):
    steps_a_minute(20)
    (folder := tmp_path / "digits").mkdir()
    for number, image in enumerate(sample.test.limited(100).stored):
        Image.fromarray(image[0].numpy()).save(folder / f"{number}.png")
    summary = harden(f"mnist-erm --data {folder} --against linf --limit 3")
    before, after = figures(summary, "clean_agreement")
    assert before == 1 and after >= 0.8 and summary["comparison"]["metrics"][0]["images"] == 20


def test_a_stopped_hardening_goes_on_from_its_last_save(store, steps_a_minute):
    steps_a_minute(12)
    settings = HardenSettings(against="linf", minutes=1, limit=2)
    job = StoredHardening.create(store, HardenRequest.of(subject(store, "mnist-erm", "mnist-sample"), settings))
    for progress in run_job(store, job):
        if progress.stage == "Epoch 2 of 2":
            store.cancel(job)
    stopped = StoredHardening.read(job)
    first_epoch = Run.read(find_run(store, stopped.run_name)).history.epochs
    assert stopped.status.state == "cancelled" and len(first_epoch) == 1
    finish(run_job(store, job))
    assert StoredHardening.read(job).result.steps == 12
    assert Run.read(find_run(store, stopped.run_name)).history.epochs[:1] == first_epoch


def test_a_module_in_memory_is_left_alone_and_the_result_shows_itself(sample, steps_a_minute, tmp_path):
    steps_a_minute(60)
    module = digit_net().requires_grad_(False).train()
    hardened = geoviz.harden(module, sample, against="linf", minutes=1, limit=20)
    torch.testing.assert_close(module.state_dict(), digit_net().state_dict(), rtol=0, atol=0)
    before, after = figures(hardened.summary(), "robust_accuracy", "linf")
    assert after > before
    module.eval().load_state_dict(hardened.state_dict())
    images = sample.test.inputs(slice(5))
    torch.testing.assert_close(module(images), logits_of(hardened.model, images))
    assert geoviz.Smoothed(hardened, 0.1).model is hardened.model
    only_clean = {"damage": False, "attack": False, "certify": False}
    assert "Clean images" in geoviz.compare([digit_net(), hardened], sample, **only_clean)._repr_html_()
    assert "On clean images, accuracy went from" in hardened._repr_html_()
    with pytest.raises(UserError, match="state_dict"):
        hardened.save(tmp_path / "model.safetensors")


def test_pruned_weights_come_back_only_in_the_owner_s_class(tmp_path, weights, steps_a_minute):
    steps_a_minute(3)
    torch.save(pruned_net().state_dict(), path := tmp_path / "net.pt")
    arguments = f"{path} {DIGITS} --against damage --weights-out {weights}"
    refused = run(f"harden {arguments} --minutes 1")
    assert refused.exit_code == 2 and "with masks" in refused.stderr and not weights.exists()
    harden(f"{arguments} --model {__name__}:pruned_net")
    tensors = load_file(weights)
    pruned_net().load_state_dict(tensors)
    assert torch.equal(tensors["fc.weight_mask"], pruned_net().fc.weight_mask)
    assert not torch.equal(tensors["fc.weight_orig"], pruned_net().fc.weight_orig)


def pruned_net():
    model = digit_net()
    prune.l1_unstructured(model.fc, "weight", amount=0.2)
    return model


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("--against damage --sigma 0.5", "Harden against noise"),
        ("--eps 0.1", "Harden against linf or l2"),
        ("--minutes 0", "minutes"),
        ("--weights-out w.pt", "never pickled"),
        ("--weights-out w.safetensors", "Leave out --weights-out"),
        ("--out a.safetensors --weights-out a.safetensors", "Name two"),
    ],
)
def test_mistakes_are_refused_before_any_training(arguments, remedy, store):
    result = run(f"harden mnist-erm {arguments}")
    assert result.exit_code == 2 and remedy in result.stderr and not store.jobs("runs")


@pytest.mark.parametrize(
    "enlarged_to, is_accurate, method, distils",
    [(None, True, "consistency", True), (None, False, "consistency", False), (96, True, "distill", False)],
)
def test_small_colour_images_keep_their_size_and_learn_from_a_good_original(enlarged_to, is_accurate, method, distils):
    network = torchvision.models.resnet18(num_classes=2).eval()
    images = torch.rand(40, 3, 32, 32)
    with torch.no_grad():
        network.fc.bias -= network(images).median(dim=0).values  # so that the answers differ
        answers = network(images).argmax(dim=1)
    subject = subject_of(network, (images, answers if is_accurate else 1 - answers))
    if enlarged_to:
        body = subject.model.backbone
        body.layers = (Layer("resize", (enlarged_to, enlarged_to)), *body.layers)
    config = recipe(subject, HardenSettings(sigma=0.25))
    assert (config.method, config.halve) == (method, False)
    assert bool(getattr(config, "distill_weight", 0)) == distils == (config.optimizer == "scaled-adamw")


def test_an_accurate_original_without_a_hidden_state_is_not_distilled():
    linear = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 2)).eval()
    images = torch.rand(40, 3, 32, 32)
    with torch.no_grad():
        linear[1].bias -= linear(images).median(dim=0).values
        subject = subject_of(linear, (images, linear(images).argmax(dim=1)))
    config = recipe(subject, HardenSettings(sigma=0.25))
    assert config.method == "consistency" and not getattr(config, "distill_weight", 0)
