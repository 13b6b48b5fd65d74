import json

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from scipy.stats import ks_2samp

import geoviz
from geoviz.data.catalog import CATALOG
from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.evaluation.benchmark_accuracy import perturbed_hits
from geoviz.evaluation.deepwdc_suites import SUITES, Perturbation, suite_for
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.store.files import write_tensors
from tests.cli.test_cli import run


@pytest.fixture
def draws():
    return torch.Generator().manual_seed(0)


def test_a_quarter_turn_and_a_crop_are_exact(draws):
    images = torch.rand(2, 3, 8, 8)
    turned = Perturbation(kind="image", degrees=90)(images, draws, exactly=True)
    torch.testing.assert_close(turned, images.rot90(1, (2, 3)), atol=1e-5, rtol=0)
    cropped = Perturbation(kind="image", crop=0.5)(images, draws, exactly=True)
    resized = torch.nn.functional.interpolate(images, scale_factor=2, mode="bilinear")
    torch.testing.assert_close(cropped, resized[:, :, 4:12, 4:12])


def test_an_oblong_image_turns_without_skew(draws):
    images = torch.zeros(1, 1, 9, 17)
    images[0, 0, 4, 11] = 1
    assert Perturbation(kind="image", degrees=90)(images, draws, exactly=True)[0, 0, 1, 8] > 0.999


def test_impulse_noise_sets_a_twentieth_of_the_pixels(draws):
    noisy = SUITES["impulse"](torch.full((100, 1, 28, 28), 0.5), draws)
    assert [float((noisy == value).float().mean()) for value in (0, 1)] == pytest.approx([0.025, 0.025], abs=0.003)


def test_clouds_turn_by_uniformly_random_rotations(draws):
    matrices = Perturbation(kind="cloud", degrees=180)(torch.eye(3).expand(3000, 3, 3), draws)
    torch.testing.assert_close(matrices @ matrices.mT, torch.eye(3).expand(3000, 3, 3), atol=1e-5, rtol=0)
    truth = Rotation.random(3000, random_state=0).as_matrix()
    assert ks_2samp(np.trace(matrices, axis1=1, axis2=2), np.trace(truth, axis1=1, axis2=2)).pvalue > 0.01
    assert ks_2samp(matrices[:, 0, 1], truth[:, 0, 1]).pvalue > 0.01


def test_the_cloud_suites_have_their_stated_amounts(draws):
    cloud = torch.rand(1, 1024, 3)
    kept = SUITES["sample"](cloud, draws)[0]
    assert len(kept.unique(dim=0)) == 256 and torch.isin(kept, cloud).all()
    factors = Perturbation(kind="cloud", scale=0.5)(torch.ones(3000, 1, 3), draws)
    assert [float(end) for end in factors.aminmax()] == pytest.approx([2 / 3, 1.5], abs=0.01)
    assert SUITES["jitter3"](torch.zeros(30, 256, 3), draws).std() == pytest.approx(0.1, rel=0.03)


def test_severity_0_changes_nothing_and_accuracy_falls_from_there(sample):
    model, test = geoviz.load_model("mnist-erm"), sample.test.limited(200)
    hits = [perturbed_hits(model, test, SUITES["affine2"].at(severity)) for severity in (0, 1, 1)]
    assert torch.equal(hits[0], model(test.inputs()).argmax(1) == test.labels) and torch.equal(hits[1], hits[2])
    assert hits[1].float().mean() < 0.7
    with pytest.raises(UserError, match="Choose from: none, impulse"):
        suite_for("rotate", sample.spec)


def test_cifar_10_c_is_read_by_severity(tmp_path):
    card = ModelCard(
        arch="mlp", spec=InputSpec.of_shape((3, 32, 32)), class_names=CATALOG["cifar10"].class_names, data="own.npz"
    )
    model, images = Classifier(card), torch.randint(256, (50, 32, 32, 3), dtype=torch.uint8)
    write_tensors(tmp_path / "model", *model.saved())
    labels = model(images.movedim(3, 1) / 255).argmax(1).numpy()
    labels[40:] = (labels[40:] + 1) % 10
    for name, values in (("labels", labels), ("fog", images.numpy())):
        np.save(tmp_path / f"{name}.npy", values)
    answer = json.loads(run(f"perturb {tmp_path / 'model'} --cifar10c {tmp_path} --json").stdout)
    assert answer["accuracy"] == {"fog": [1, 1, 1, 1, 0]} and answer["mean_accuracy"] == 0.8
    np.save(tmp_path / "snow.npy", images[:7].numpy())
    assert "snow.npy doesn't hold" in run(f"perturb {tmp_path / 'model'} --cifar10c {tmp_path}").stderr
