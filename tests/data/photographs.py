"""Small stand-ins for photographs, and for models that take them."""

import numpy as np
from PIL import Image

from geoviz.data.dataset import InputSpec
from geoviz.data.image_transform import ImageTransform
from geoviz.models.classifier import Classifier, ModelCard

CROP = ImageTransform(height=24, width=24, resize=28)


def photograph(seed, size=None, tint=None):
    """Smooth, and of a size of its own. `tint` is a channel that is made brighter."""
    random = np.random.default_rng(seed)
    coarse = random.integers(0, 150, (4, 4, 3), dtype=np.uint8)
    if tint is not None:
        coarse[..., tint] += 100
    return Image.fromarray(coarse).resize(size or tuple(random.integers(30, 60, 2).tolist()), Image.Resampling.BICUBIC)


def write_photographs(root, names, size=None, first_seed=0):
    """The first folder's are reddish, the second's greenish, and so on."""
    folders = sorted({(root / name).parent.name for name in names})
    for seed, name in enumerate(names, first_seed):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        photograph(seed, size, tint=folders.index(path.parent.name) % 3).save(path)
    return root


def in_classes(classes, each):
    return [f"{name}/{number}.jpg" for name in classes for number in range(each)]


def photo_model(class_names, transform=CROP, names_from="user"):
    """It is untrained, and knows of no training set."""
    card = ModelCard(
        arch="convnet",
        spec=InputSpec.of_shape((transform.channels, transform.height, transform.width)),
        class_names=tuple(class_names),
        class_names_from=names_from,
        data="cifar10",
        transform=transform,
    )
    return Classifier(card).eval()
