import zlib

import pytest
import torch

import geoviz
from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.library.model_files import jobs_with_models
from geoviz.library.runs import Run
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.paths import ASSETS
from geoviz.steps import finish
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.settings import EmbeddingSettings


def build(arch, shape):
    spec = InputSpec.of(torch.zeros(1, *shape))
    return Classifier(ModelCard(arch=arch, spec=spec, class_names=tuple("0123456789"), data="none"))


@pytest.mark.parametrize(
    ("arch", "shape", "count"),
    [
        ("lenet", (1, 28, 28), 431_080),
        ("lenet5", (1, 28, 28), 61_706),
        ("resnet20", (3, 32, 32), 272_474),
        ("resnet110", (3, 32, 32), 1_730_714),
    ],
)
def test_parameter_counts_are_the_literature_s(arch, shape, count):
    assert sum(parameter.numel() for parameter in build(arch, shape).parameters()) == count


@pytest.mark.parametrize("arch", ["lenet", "lenet5", "mlp", "resnet20"])
def test_any_image_size_gives_logits(arch):
    assert build(arch, (3, 19, 37))(torch.rand(2, 3, 19, 37)).shape == (2, 10)


def test_a_convolutional_network_refuses_points():
    with pytest.raises(UserError, match="--arch mlp"):
        build("lenet", (2,))


def test_the_gallery_is_small_and_its_accuracies_are_real(store, larger_data):
    compressed = sum(len(zlib.compress(path.read_bytes())) for path in ASSETS.rglob("*") if path.is_file())
    assert compressed < 33.5e6  # so that the wheel stays under 35 MB
    test = geoviz.load_dataset(larger_data("mnist")).test
    for job in jobs_with_models(store):
        model = geoviz.load_model(job.id)
        assert accuracy(
            model, test if model.card.data == "mnist" else geoviz.load_dataset(model.card.data).test
        ) == pytest.approx(Run.read(job).clean_accuracy, abs=3e-4)


def test_the_gallery_s_vae_keeps_a_digit_s_class(store, sample):
    vae, test = finish(stored_embedding(store, sample, EmbeddingSettings(embedding="vae"))), sample.test.limited(500)
    decoded = vae.decode(vae.encode(test.stored))
    assert (geoviz.load_model("mnist-erm")(decoded).argmax(1) == test.labels).float().mean() > 0.95
    assert not store.root.exists()


@pytest.mark.parametrize(
    "blueprint",
    [
        {"layers": [["core", [], "", []]], "core": {"library": "torchvision", "name": "fcn_resnet50"}},
        {"layers": [["resize", [50_000, 50_000], "", []]], "core": None},
    ],
)
def test_a_forged_model_file_is_refused(blueprint, monkeypatch):
    monkeypatch.setattr("torchvision.models.get_model", lambda *args, **kwargs: pytest.fail("it would download"))
    with pytest.raises(UserError, match="no whole geoviz model"):
        Classifier.restored({}, build("mlp", (1, 8, 8)).saved()[1] | blueprint)
