"""Bare fine-tuned checkpoints against their owners: python -m benchmarks.fine_tuned PHOTOS FOLDER

PHOTOS has train/ and val/, each with a folder for each class. Each checkpoint is a pretrained body from the hub with a
new head, fitted on its features under the owner's transform. They are kept in FOLDER for the next run.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision import datasets, transforms

import geoviz
from geoviz.evaluation.accuracy import accuracy
from geoviz.models.transformers_networks import import_transformers

IMAGENET = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CROP = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor(), IMAGENET])
STRETCH = transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), IMAGENET])


class Owner(NamedTuple):
    features: Callable[[Tensor], Tensor]
    head: nn.Module
    transform: Callable[[Any], Tensor]
    mean: list[float]
    state_dict: Callable[[], dict[str, Tensor]]


def of_timm(name: str, head: nn.Module, prefixes: tuple[str, str], transform: Any = None) -> Owner:
    """Without a transform, timm's own."""
    body = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = transform or timm.data.create_transform(**timm.data.resolve_model_data_config(body))
    mean = [float(value) for value in transform.transforms[-1].mean]
    return Owner(
        body, head, transform, mean, lambda: body.state_dict(prefix=prefixes[0]) | head.state_dict(prefix=prefixes[1])
    )


def of_transformers(name: str, classes: int) -> Owner:
    library = import_transformers()
    network = library.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = library.AutoImageProcessor.from_pretrained(name)
    path, old = next((path, each) for path, each in network.named_modules() if getattr(each, "out_features", 0) == 1000)
    head = nn.Linear(old.in_features, classes)
    network.set_submodule(path, nn.Identity())
    return Owner(
        lambda images: network(images).logits,
        head,
        lambda image: processor(image, return_tensors="pt").pixel_values[0],
        list(processor.image_mean),
        lambda: network.state_dict() | head.state_dict(prefix=f"{path}."),
    )


def owners(classes: int) -> dict[str, Callable[[], Owner]]:
    mlp = nn.Sequential(nn.Dropout(0.2), nn.Linear(320, 64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, classes))
    dropout = nn.Sequential(nn.Dropout(0.3), nn.Linear(1280, classes))
    one_logit = nn.Linear(1024, 1 if classes == 2 else classes)
    return {
        "resnet18": lambda: of_timm("resnet18.a1_in1k", nn.Linear(512, classes), ("", "fc."), CROP),
        "mobilenetv3": lambda: of_timm(
            "mobilenetv3_small_100.lamb_in1k", one_logit, ("module.", "module.classifier."), STRETCH
        ),
        "efficientnet": lambda: of_timm("efficientnet_b0.ra_in1k", dropout, ("model.", "model.classifier."), CROP),
        "convnext": lambda: of_timm("convnext_atto.d2_in1k", mlp, ("backbone.", "head.")),
        "vit": lambda: of_timm("vit_tiny_patch16_224.augreg_in21k_ft_in1k", nn.Linear(192, classes), ("", "head.")),
        "transformers-resnet50": lambda: of_transformers("microsoft/resnet-50", classes),
        "transformers-vit": lambda: of_transformers("google/vit-base-patch16-224", classes),
    }


@torch.no_grad()
def features_of(owner: Owner, folder: Path) -> tuple[Tensor, Tensor]:
    images = datasets.ImageFolder(folder, owner.transform)
    batches = torch.utils.data.DataLoader(images, batch_size=16)
    return torch.cat([owner.features(batch) for batch, _ in batches]), torch.tensor(images.targets)


def fine_tune(owner: Owner, photos: Path, path: Path) -> None:
    """Saves the weights, and beside them what the owner measures."""

    def logits(features: Tensor) -> Tensor:
        outputs: Tensor = owner.head(features)
        return F.pad(outputs, (1, 0)) if outputs.shape[1] == 1 else outputs

    features, labels = features_of(owner, photos / "train")
    optimizer = torch.optim.AdamW(owner.head.parameters(), 2e-3)
    for _ in range(20):
        for rows in torch.randperm(len(labels)).split(32):
            optimizer.zero_grad()
            F.cross_entropy(logits(features[rows]), labels[rows]).backward()
            optimizer.step()
    owner.head.eval()
    features, labels = features_of(owner, photos / "val")
    right = int((logits(features).argmax(dim=1) == labels).sum())
    torch.save(owner.state_dict(), path)
    path.with_suffix(".json").write_text(json.dumps({"right": right, "mean": owner.mean}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    for name, make in owners(len(datasets.ImageFolder(arguments.photos / "train").classes)).items():
        path = arguments.folder / f"{name}.pt"
        if not path.with_suffix(".json").exists():
            fine_tune(make(), arguments.photos, path)
        truth = json.loads(path.with_suffix(".json").read_text())
        started = time.perf_counter()
        model = geoviz.load_model(path, arguments.photos)
        seconds = time.perf_counter() - started
        test = geoviz.load_dataset(arguments.photos, model=model).test
        right = round(accuracy(model, test) * len(test))
        mean = "right" if model.card.mean == tuple(round(value, 6) for value in truth["mean"]) else "wrong"
        print(f"{name}: {right} of {len(test)} right, its owner {truth['right']}; mean {mean}; read in {seconds:.0f} s")


if __name__ == "__main__":
    main()
