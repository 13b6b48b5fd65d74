"""How many of timm's architectures and transformers' families open from their saved weights and config.

    python -m benchmarks.library_zoo [--library timm|transformers] [--sample N] [NAME ...]

Each is built with every tensor randomised and saved by its own library. It passes if geoviz, given only the folder,
gives the library's pixels and its logits to within 0.001 of the largest, also after it is stored and loaded again.
"""

import argparse
import random
import tempfile
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import timm
import torch
from PIL import Image
from timm.models._hub import save_for_hf
from torch import Tensor, nn

import geoviz
from geoviz.checkpoints.reader import __main__ as reader
from geoviz.models.blueprint import Rebuilt, run_layers
from geoviz.models.classifier import Classifier
from geoviz.models.transformers_networks import image_classifiers, import_transformers

MOST_PARAMETERS = 100_000_000
TOLERANCE = 1e-3
CLASSES = 7
# Changes to a family's default config, where that is too large or doesn't describe a classifier.
CONFIGS: dict[str, dict[str, Any]] = {
    "perceiver": {"num_self_attends_per_block": 2, "d_model": 512, "d_latents": 256, "image_size": 224},
    "imagegpt": {"n_layer": 2},
}
PHOTOGRAPH = Image.fromarray(np.random.default_rng(0).integers(256, size=(37, 50, 3), dtype=np.uint8)).resize(
    (503, 375)
)
Reference = tuple[Tensor, Tensor]  # what the library's network takes, and its logits


def randomise(network: nn.Module) -> None:
    """Around the initial values, so that a deep network's logits stay finite. No tensor keeps its default."""
    for name, tensor in network.state_dict().items():
        if "running_var" in name:
            tensor.uniform_(0.8, 1.25)
        elif tensor.is_floating_point():
            spread = float(tensor.std()) if tensor.numel() > 1 else 0
            tensor.add_(torch.randn_like(tensor), alpha=0.2 * spread or (0.05 if tensor.dim() < 2 else 0.005))


def is_small_enough(name: str) -> bool:
    with torch.device("meta"):
        return sum(each.numel() for each in timm.create_model(name).parameters()) <= MOST_PARAMETERS


def save_timm(name: str, folder: Path) -> Reference:
    network = timm.create_model(name, num_classes=CLASSES).eval()
    randomise(network)
    save_for_hf(network, folder, safe_serialization=True)
    pixels = timm.data.create_transform(**timm.data.resolve_model_data_config(network))(PHOTOGRAPH)[None]
    return pixels, network(pixels)


def save_transformers(family: str, folder: Path) -> Reference:
    transformers = import_transformers()
    if family == "timm_wrapper":
        save_timm("resnet18", folder)
        transformers.AutoModelForImageClassification.from_pretrained(folder).save_pretrained(folder)
    else:
        config = transformers.AutoConfig.for_model(family, num_labels=CLASSES, **CONFIGS.get(family, {}))
        network_class = getattr(transformers, image_classifiers()[family][0])
        with torch.device("meta"):
            if network_class(config).num_parameters() > MOST_PARAMETERS:
                raise ValueError("its default config has too many parameters")
        network = network_class(config)
        randomise(network)
        network.save_pretrained(folder)
        processors = transformers.IMAGE_PROCESSOR_MAPPING
        processor_class = processors[type(config)]["torchvision"] if type(config) in processors else None
        (processor_class or transformers.BitImageProcessor)().save_pretrained(folder)
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(PHOTOGRAPH, return_tensors="pt")
    logits = transformers.AutoModelForImageClassification.from_pretrained(folder)(**inputs).logits
    return next(iter(inputs.values())), logits


def problem_with(save: Callable[[str, Path], Reference], name: str) -> str:
    """Empty if it passes."""
    torch.manual_seed(0)
    # The reader runs in this process, since each new one would spend seconds on importing the libraries.
    in_process = mock.patch("geoviz.checkpoints.reading._run_reader", reader.main)
    uncapped = mock.patch.object(reader, "limit_resources")
    with tempfile.TemporaryDirectory() as folder, in_process, uncapped, torch.no_grad():
        stage = "the library can't make it"
        try:
            wanted_pixels, wanted = save(name, Path(folder))
            stage = "refused"
            model = Classifier.restored(*geoviz.load_model(folder).saved())
        except Exception as error:
            return f"{stage}: {' '.join(str(error).split())[:200]}"
        assert model.card.transform and isinstance(model.backbone, Rebuilt)
        image = torch.tensor(model.card.transform(PHOTOGRAPH)).permute(2, 0, 1)[None] / 255
        pixels = run_layers(model.backbone.layers[:-1], {}, None, image)
        if pixels.shape != wanted_pixels.shape or not torch.allclose(pixels, wanted_pixels, atol=1e-4):
            return f"other pixels; guessed: {', '.join(model.card.guessed) or 'nothing'}"
        error_share = float((model(image) - wanted).abs().max() / wanted.abs().max())
    return "" if error_share <= TOLERANCE else f"logits differ by {error_share:.2g} of the largest"


def measure(title: str, save: Callable[[str, Path], Reference], names: list[str]) -> None:
    passed = 0
    for name in names:
        problem = problem_with(save, name)
        passed += not problem
        print(f"{title} {name}: {problem or 'passes'}", flush=True)
    print(f"{title}: {passed} of {len(names)} pass ({passed / len(names):.1%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="Only these architectures or families.")
    parser.add_argument("--library", choices=["timm", "transformers"])
    parser.add_argument("--sample", type=int, help="Only this many of timm's architectures, drawn with seed 0.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    import_transformers().logging.disable_progress_bar()
    families = [name for name in image_classifiers() if name in (arguments.names or [name])]
    if families and arguments.library != "timm":
        measure("transformers", save_transformers, families)
    architectures = [name for name in timm.list_models() if name in (arguments.names or [name])]
    if architectures and arguments.library != "transformers":
        random.Random(0).shuffle(architectures)
        measure("timm", save_timm, list(islice(filter(is_small_enough, architectures), arguments.sample)))


if __name__ == "__main__":
    main()
