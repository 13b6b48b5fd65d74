"""Tiny timm and transformers models, saved as their libraries save them."""

import json
import zipfile

import numpy as np
import timm
import torch
from PIL import Image
from timm.models._hub import save_for_hf

from geoviz.models.transformers_networks import import_transformers

CLASSES = ["ant", "bee", "wasp"]


def save_timm(folder):
    network = timm.create_model("test_vit", num_classes=3, img_size=32, dynamic_img_size=False).eval()
    torch.nn.init.normal_(network.head.weight)
    data_config = {"input_size": (3, 32, 32), "crop_pct": 0.9, "mean": (0.4, 0.5, 0.6), "std": (0.2, 0.3, 0.25)}
    save_for_hf(network, folder, {"label_names": CLASSES}, safe_serialization=True, data_config=data_config)
    return folder


def save_transformers(folder, **saving):
    transformers = import_transformers()
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.ViTConfig(
        **sizes, image_size=32, patch_size=8, initializer_range=0.3, id2label=dict(enumerate(CLASSES))
    )
    transformers.ViTForImageClassification(config).save_pretrained(folder, **saving)
    transformers.ViTImageProcessor(size=32, image_mean=[0.4, 0.5, 0.6]).save_pretrained(folder)
    return folder


def library_logits(source, images):
    """By the library's own pipeline, from a folder that a test saved or from the hub's cache."""
    images = [image.convert("RGB") for image in images]
    with torch.no_grad():
        if "model_type" not in json.loads((source / "config.json").read_text()):
            network = timm.create_model(f"local-dir:{source}", pretrained=True).eval()
            transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
            return network(torch.stack([transform(image) for image in images]))
        transformers = import_transformers()
        network = transformers.AutoModelForImageClassification.from_pretrained(source)
        return network(**transformers.AutoImageProcessor.from_pretrained(source)(images, return_tensors="pt")).logits


def our_logits(model, images):
    pixels = np.stack([model.card.transform(image) for image in images])
    with torch.no_grad():
        return model(torch.tensor(pixels).permute(0, 3, 1, 2) / 255)


def photographs(count=4):
    generator = np.random.default_rng(0)
    coarse = [Image.fromarray(generator.integers(256, size=(6, 6, 3), dtype=np.uint8)) for _ in range(count)]
    return [image.resize((41 + 7 * number, 75 - 3 * number)) for number, image in enumerate(coarse)]


def save_photographs(folder, count=9):
    for number, image in enumerate(photographs(count)):
        (folder / CLASSES[number % 3]).mkdir(parents=True, exist_ok=True)
        image.save(folder / CLASSES[number % 3] / f"{number}.png")
    return folder


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def zipped(folder, path, inside="", **extra):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, f"{inside}{file.relative_to(folder)}")
        for name, content in extra.items():
            archive.writestr(name, content)
    return path
