"""A tiny model of photographs, with many long class names, and a flat folder for it."""

import numpy as np
import torch
from PIL import Image

from geoviz.data.dataset import InputSpec
from geoviz.data.image_transform import ImageTransform
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.store.files import write_tensors

NAMES = tuple(f"<b>animal</b> {number}, {'a very long synonym, ' * 4}and so on" for number in range(30))


def photo_model(path, side=128):
    torch.manual_seed(0)
    card = ModelCard(
        arch="mlp-small",
        spec=InputSpec.of_shape((3, side, side)),
        class_names=NAMES,
        data="mnist",
        mean=(0.5,),
        std=(0.1,),
        transform=ImageTransform(height=side, width=side, resize=side + 16, interpolation="bicubic"),
        sources={"network": "read", "resize": "declared", "normalization": "guessed"},
    )
    model = Classifier(card).eval()
    write_tensors(path, *model.saved())
    return model


def photo_folder(folder, count=4):
    """Smooth pictures of mixed sizes."""
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    for number in range(count):
        blobs = Image.fromarray(random.integers(256, size=(4, 4, 3), dtype=np.uint8))
        blobs.resize((300 + 20 * number, 240), Image.BICUBIC).save(folder / f"{number}.jpg")
    return folder
