"""Bare weights of the libraries' networks give their owner's logits, and the facts say where they came from."""

import json
from collections import OrderedDict

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torch import nn
from torchvision import datasets, transforms

import geoviz
from benchmarks.bare_weights import FOUND, outcome
from geoviz.checkpoints.findings import Hints
from geoviz.errors import UserError
from geoviz.models.classifier import Classifier
from geoviz.models.transformers_networks import import_transformers
from tests.cli.test_cli import answer, run
from tests.graph.test_graph import unsettled
from tests.library_models import our_logits, photographs, save_photographs

pytestmark = [pytest.mark.usefixtures("reader_in_process"), pytest.mark.filterwarnings("ignore::UserWarning")]
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
DECLARED = "--arch timm:test_resnet --mean 0.4 --std 0.3 --input-size 32 --resize 40 --class-names ant,bee,wasp"


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def named(**modules):
    return nn.Sequential(OrderedDict(modules))


def with_module(network, path, module):
    network.set_submodule(path, module)
    return network


def mlp(width):
    return nn.Sequential(nn.Dropout(), nn.Linear(width, 9), nn.BatchNorm1d(9), nn.ReLU(), nn.Linear(9, 3))


class OnTransformers(nn.Module):
    """A base model, with its pooler, under a head of the owner's."""

    def __init__(self):
        super().__init__()
        library = import_transformers()
        sizes = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768, "image_size": 32}
        self.encoder = library.ViTModel(library.ViTConfig(**sizes))
        self.out = nn.Linear(192, 3)

    def forward(self, images):
        return self.out(self.encoder(images).last_hidden_state[:, 0])


def transformers_resnet():
    library = import_transformers()
    config = library.ResNetConfig(layer_type="basic", hidden_sizes=[64, 128, 256, 512], depths=[2] * 4, num_labels=3)
    return library.ResNetForImageClassification(config)


OWNERS = {
    "new head": lambda: timm.create_model("test_efficientnet", num_classes=3),
    "one logit": lambda: named(module=timm.create_model("test_convnext", num_classes=1)),
    "grey": lambda: timm.create_model("test_resnet", num_classes=3, in_chans=1),
    "other positions": lambda: timm.create_model("test_vit", num_classes=3, img_size=32),
    "mlp in its place": lambda: with_module(timm.create_model("test_resnet"), "fc", mlp(96)),
    "head beside it": lambda: named(
        backbone=timm.create_model("test_vit", num_classes=0, img_size=32), norm=nn.LayerNorm(64), head=mlp(64)
    ),
    "after the old head": lambda: named(body=timm.create_model("test_resnet"), act=nn.ReLU(), last=nn.Linear(1000, 3)),
    "torchvision": lambda: torchvision.models.shufflenet_v2_x0_5(num_classes=3),
    "a head of convolutions": lambda: torchvision.models.squeezenet1_1(num_classes=3),
    "whole classifier": lambda: with_module(torchvision.models.mobilenet_v3_small(), "classifier", nn.Linear(576, 3)),
    "renamed": lambda: nn.Sequential(
        *list(torchvision.models.resnet18().children())[:-1], nn.Flatten(), nn.Linear(512, 3)
    ),
    "transformers": transformers_resnet,
    "transformers' base": OnTransformers,
}


@pytest.mark.parametrize("kind", OWNERS)
def test_any_wrapper_and_head_gives_the_owner_s_logits(kind):
    owner = unsettled(OWNERS[kind]()).float().eval()
    if kind in ("renamed", "transformers"):
        torch.save(owner.state_dict(), "weights")
    else:
        save_file({key: tensor.contiguous() for key, tensor in owner.state_dict().items()}, "weights")
    arch = {"transformers' base": "transformers:vit-tiny-patch16"}.get(kind)
    model = geoviz.load_model("weights", mean=0.4, std=0.3, input_size=32, resize=40, arch=arch)
    steps = [transforms.Resize(40), transforms.CenterCrop(32), transforms.ToTensor(), transforms.Normalize(0.4, 0.3)]
    images = [image.convert("L" if kind == "grey" else "RGB") for image in photographs()]
    with torch.no_grad():
        truth = owner(torch.stack([transforms.Compose(steps)(image) for image in images]))
    truth = getattr(truth, "logits", truth)
    tensors, header = model.saved()
    for each in (model, Classifier.restored(tensors, json.loads(json.dumps(header)))):
        torch.testing.assert_close(our_logits(each, images)[:, -truth.shape[1] :], truth, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", timm.list_models()[7::170])
def test_the_index_knows_the_installed_timm(name):
    assert outcome(name) in FOUND


def test_a_backbone_without_a_head_is_refused():
    torch.save(timm.create_model("test_resnet", num_classes=0).state_dict(), "weights")
    with pytest.raises(UserError, match=r"timm:test_resnet with no head.*Save the whole classifier"):
        geoviz.load_model("weights")


@pytest.mark.parametrize(
    ("arch", "message"),
    [
        ("timm:test_vit", "They fit 'timm:test_resnet'"),
        ("timm:test_resnt", "Did you mean 'test_resnet'"),
        ("torchvision:resnet19", "Unknown architecture"),
        ("resnet18", "Write timm:NAME"),
        ("os:system", "Write timm:NAME"),
        ("timm:hf-hub:timm/resnet18", "Write timm:NAME"),
    ],
)
def test_a_wrong_architecture_is_refused_with_the_remedy(arch, message):
    torch.save(timm.create_model("test_resnet").state_dict(), "weights")
    with pytest.raises(UserError, match=message):
        geoviz.load_model("weights", arch=arch)


def test_stored_hints_can_name_no_code():
    with pytest.raises(UserError, match="Unknown setting 'model'"):
        Hints(model="package:factory")


def test_without_labels_the_library_s_defaults_are_marked_as_guessed(tmp_path):
    network = timm.create_model("test_vit", num_classes=3).eval()
    torch.save(network.state_dict(), "weights")
    (tmp_path / "flat").mkdir()
    for number, image in enumerate(images := photographs()):
        image.save(f"flat/{number}.png")
    found = answer("predict weights --data flat --n 20")
    assert found["guessed"] == ["network", "resize", "normalization"] and found["accuracy"] is None
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    truth = network(torch.stack([transform(image) for image in images]))
    torch.testing.assert_close(our_logits(geoviz.load_model(found["model"]), images), truth, atol=1e-4, rtol=0)


@pytest.mark.parametrize("command", ["attack --attack fgsm", "certify --n 20", "predict --n 20", "perturb", "geodesic"])
def test_every_command_takes_the_facts_and_shows_their_sources(tmp_path, command):
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), "weights")
    line = f"{command} weights --data {save_photographs(tmp_path / 'photos')}"
    found = answer(f"{line} {DECLARED} --strict")
    assert found["guessed"] == [] and list(found["sources"].values()) == ["declared"] * 4
    assert "shorter side to 40" in run(f"{line} {DECLARED}").stdout
    refused = run(f"{line} {DECLARED.replace('--std 0.3', '')} --strict")
    assert refused.exit_code == 2 and "Declare its mean (--mean) and std (--std)." in refused.stderr


def test_strict_names_what_an_architecture_leaves_open(tmp_path):
    network = timm.create_model("test_resnet")
    network.fc = nn.Sequential(nn.Linear(network.num_features, 8), nn.ReLU(), nn.Linear(8, 3))
    torch.save(network.state_dict(), "weights")
    line = f"predict weights --data {save_photographs(tmp_path / 'photos')} {DECLARED} --n 20 --strict --trust"
    assert "with its 'head activation' (--set" in run(line).stderr
    assert answer(f"{line} --set 'head activation=ReLU'")["guessed"] == []


def test_a_mean_on_the_scale_of_bytes_is_refused():
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), "weights")
    with pytest.raises(UserError, match="divide the mean and the std"):
        geoviz.load_model("weights", mean=(123.7, 116.3, 103.5), std=(58.4, 57.1, 57.4))


def test_a_stored_import_takes_further_facts(tmp_path):
    torch.save(timm.create_model("test_resnet", num_classes=3).state_dict(), "weights")
    stored = answer(f"predict weights --data {save_photographs(tmp_path / 'photos')} {DECLARED} --n 20")["model"]
    card = geoviz.load_model(answer(f"predict {stored} --std 0.2 --n 20")["model"]).card
    assert (card.mean[0], card.std[0], card.transform.resize) == (0.4, 0.2, 40)


@pytest.mark.parametrize("command", ["attack --attack fgsm", "certify --n 20"])
def test_the_user_s_own_class_stores_nothing(tmp_path, store, command, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from torch import nn\ndef make(): return nn.Sequential(nn.Conv2d(3, 3, 16), nn.Flatten())"
    (tmp_path / "own_network.py").write_text(source)
    torch.save(nn.Sequential(nn.Conv2d(3, 3, 16)).state_dict(), "weights")
    facts = "--model own_network:make --mean 0 --std 1 --input-size 16 --fit stretch"
    found = answer(f"{command} weights --data {save_photographs(tmp_path / 'photos')} {facts}")
    assert found["sources"]["network"] == "declared" and found["guessed"] == ["class_names"]
    assert not list(store.root.rglob("*.json"))


def save_digits_as_photographs(folder, split):
    """In colour, of mixed sizes and shapes."""
    generator = np.random.default_rng(0)
    for number, (pixels, label) in enumerate(zip(split.stored, split.labels.tolist(), strict=True)):
        image = Image.fromarray((pixels[0, :, :, None].numpy() * generator.uniform(0.5, 1, 3)).astype(np.uint8))
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        image.resize(tuple(generator.integers(36, 90, 2).tolist())).save(folder / str(label) / f"{number}.jpg")


@pytest.mark.parametrize(
    ("build", "steps"),
    [
        (
            lambda: nn.Sequential(
                *(nn.Conv2d(3, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
                *(nn.Flatten(), nn.Linear(400, 10)),
            ),
            [transforms.Resize((32, 32)), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)],
        ),
        (
            lambda: timm.create_model("test_vit", num_classes=10, img_size=48),
            [transforms.Resize((48, 48)), transforms.ToTensor(), transforms.Normalize(*IMAGENET)],
        ),
    ],
    ids=["searched", "timm's, not preprocessed as timm does"],
)
def test_the_owner_s_preprocessing_is_found_from_photographs(tmp_path, sample, build, steps):
    save_digits_as_photographs(tmp_path / "photos" / "train", sample.train.limited(300))
    save_digits_as_photographs(tmp_path / "photos" / "val", sample.test.limited(30))
    train = datasets.ImageFolder("photos/train", transforms.Compose(steps))
    images, labels = torch.stack([image for image, _ in train]), torch.tensor(train.targets)
    owner = build()
    optimizer = torch.optim.Adam(owner.parameters(), 2e-3)
    for rows in torch.randint(len(labels), (150, 32)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(owner(images[rows]), labels[rows]).backward()
        optimizer.step()
    torch.save(owner.eval().state_dict(), "weights")
    model = geoviz.load_model("weights", "photos")
    seen = geoviz.load_dataset("photos", model=model).train
    torch.testing.assert_close(model(seen.inputs()).sort(dim=0)[0], owner(images).sort(dim=0)[0], atol=1e-3, rtol=0)
