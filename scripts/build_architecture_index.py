"""Write assets/architectures.jsonl.gz, by which bare weights find their network. Run it after upgrading a library.

It takes some minutes, and downloads nothing.
"""

import gzip
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import timm
import torchvision

from geoviz.checkpoints.architecture_index import INDEX_FILE, Architecture
from geoviz.checkpoints.indexing import timm_architectures, torchvision_architectures, transformers_architectures
from geoviz.errors import UserError
from geoviz.models.transformers_networks import image_classifiers
from geoviz.models.transformers_preprocessing import usual_preprocessing

Config = dict[str, Any]
Describer = Callable[[], Iterator[Architecture]]

VIT_SIZES = {"tiny": (192, 12, 3), "small": (384, 12, 6), "base": (768, 12, 12), "large": (1024, 24, 16)}
SWIN_SIZES = {"tiny": (96, 6), "small": (96, 18), "base": (128, 18), "large": (192, 18)}
CONVNEXT_SIZES = {
    "atto": (40, [2, 2, 6, 2]),
    "femto": (48, [2, 2, 6, 2]),
    "pico": (64, [2, 2, 6, 2]),
    "nano": (80, [2, 2, 8, 2]),
    "tiny": (96, [3, 3, 9, 3]),
    "small": (96, [3, 3, 27, 3]),
    "base": (128, [3, 3, 27, 3]),
    "large": (192, [3, 3, 27, 3]),
}
RESNET_DEPTHS = {18: [2, 2, 2, 2], 34: [3, 4, 6, 3], 50: [3, 4, 6, 3], 101: [3, 4, 23, 3], 152: [3, 8, 36, 3]}


def doubling(first: int) -> list[int]:
    return [first, 2 * first, 4 * first, 8 * first]


def usual_sizes() -> Iterator[tuple[str, str, Config]]:
    """transformers has no table of them: each family with a size's name and its config."""
    for size, (width, layers, heads) in VIT_SIZES.items():
        shape: Config = {"hidden_size": width, "num_hidden_layers": layers, "num_attention_heads": heads}
        for family in ("dinov2", "dinov2_with_registers"):
            yield family, size, shape | {"image_size": 518, "patch_size": 14}
        shape |= {"intermediate_size": 4 * width}
        for patch in (16, 32, 14, 8):
            yield "vit", f"{size}-patch{patch}", shape | {"patch_size": patch}
            yield "clip", f"{size}-patch{patch}", {"vision_config": shape | {"patch_size": patch}}
        yield "deit", size, shape
        yield "beit", size, shape | {"use_relative_position_bias": True}
    for size, (width, third) in SWIN_SIZES.items():
        shape = {"embed_dim": width, "depths": [2, 2, third, 2], "num_heads": doubling(width // 32)}
        yield "swin", size, shape
        for window in (8, 16):
            yield "swinv2", f"{size}-window{window}", shape | {"window_size": window, "image_size": 256}
    for size, (width, depths) in CONVNEXT_SIZES.items():
        for family in ("convnext", "convnextv2"):
            yield family, size, {"hidden_sizes": doubling(width), "depths": depths}
    for layers, depths in RESNET_DEPTHS.items():
        basic = {"layer_type": "basic", "hidden_sizes": doubling(64)} if layers < 50 else {}
        yield "resnet", str(layers), {"depths": depths, **basic}
    b0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280, "image_size": 224}
    yield "efficientnet", "b0", b0


def of_transformers(family: str, size: str, class_name: str, config: Config) -> Iterator[Architecture]:
    side = {"swinv2": 256, "mobilevit": 256, "mobilevitv2": 256}.get(family, 224)
    preprocessings = [usual_preprocessing(family, side)]
    name = f"{family}-{size}" if size else family
    yield from transformers_architectures(name, class_name, config, preprocessings)


def describers() -> Iterator[tuple[str, Describer]]:
    """The more usual first: the order breaks ties between networks of the same shapes."""
    for name in torchvision.models.list_models(torchvision.models):
        yield name, partial(torchvision_architectures, name)
    tags = [name.partition(".")[0] for name in timm.list_pretrained()]
    # The ports from TensorFlow have many sets of weights, but are less often fine-tuned than their twins.
    for name in sorted(timm.list_models(), key=lambda name: (name.startswith("tf_"), -tags.count(name), len(name))):
        yield name, partial(timm_architectures, name)
    classes = image_classifiers()
    sizes = list(usual_sizes())
    defaults: list[tuple[str, str, Config]] = [(family, "", {}) for family in classes]
    for family, size, config in [*sizes, *defaults]:
        for class_name in classes[family]:
            yield f"{family} {size}", partial(of_transformers, family, size, class_name, config)


def main() -> None:
    lines = []
    for name, describe in describers():
        try:
            lines += [each.model_dump_json(exclude_defaults=True) for each in describe()]
        except UserError as error:
            print(f"Left out {name}: {error}", file=sys.stderr)
    INDEX_FILE.write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    print(f"{len(lines):,} entries in {INDEX_FILE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
