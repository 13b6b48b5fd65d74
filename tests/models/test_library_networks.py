import copy
import os

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from geoviz.data.dataset import InputSpec
from geoviz.errors import UserError
from geoviz.library.model_files import find_model
from geoviz.models.blueprint import Layer, Rebuilt, run_layers
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.library_networks import CoreSpec, build_core
from geoviz.models.library_preprocessing import resizing_layers, timm_preprocessing
from geoviz.models.transformers_networks import import_transformers
from geoviz.models.transformers_preprocessing import NoSuchTransformError, transformers_preprocessing
from geoviz.store.files import write_tensors

TINY_VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "num_labels": 3}
TINY_TIMM = {"num_classes": 3, "img_size": 32, "depth": 1}


def photograph(height, width):
    return Image.fromarray(np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8))


def prepared(preprocessing, image):
    pixels = torch.tensor(preprocessing.transform(image)).permute(2, 0, 1)[None] / 255
    return run_layers(preprocessing.layers(), {}, None, pixels)[0]


def original(library):
    if library == "timm":
        network = timm.create_model("vit_tiny_patch16_224", **TINY_TIMM).eval()
        return CoreSpec(library="timm", name="vit_tiny_patch16_224", options=TINY_TIMM), network, network
    transformers = import_transformers()
    config = TINY_VIT | {"use_swiglu_ffn": True}  # Its files hold two layers' weights as one tensor.
    network = transformers.Dinov2ForImageClassification(transformers.Dinov2Config(**config)).eval()
    spec = CoreSpec(library="transformers", name="Dinov2ForImageClassification", options=config)
    return spec, network, lambda images: network(images).logits


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_a_core_gives_its_librarys_logits_when_built_copied_and_stored(library, store, tmp_path):
    spec, network, logits = original(library)
    preprocessing = timm_preprocessing({"input_size": (3, 32, 32)})
    card = ModelCard(
        arch=spec.title,
        spec=InputSpec.of(torch.rand(1, 3, 32, 32)),
        class_names=("a", "b", "c"),
        data="",
        transform=preprocessing.transform,
        sources={"network": "read"},
    )
    random_state = torch.get_rng_state()
    model = Classifier(card, Rebuilt((Layer("core"),), {}, build_core(spec, network.state_dict())), spec).eval()
    assert torch.equal(random_state, torch.get_rng_state())
    write_tensors(tmp_path / "ours.safetensors", *model.saved())
    stored = find_model(store, tmp_path / "ours.safetensors").load()
    assert stored.card == card
    images = torch.rand(2, 3, 32, 32)
    for each in (model, copy.deepcopy(model), stored):
        torch.testing.assert_close(each(images), logits(images))
    assert library == "timm" or os.environ["USE_HUB_KERNELS"] == "NO"


@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_every_tensor_must_fit(library):
    spec, network, _ = original(library)
    tensors = network.state_dict()
    last = list(tensors)[-1]
    for changed, message in (
        ({name: tensor for name, tensor in tensors.items() if name != last}, f"they lack '{last}'"),
        (tensors | {"stray": torch.zeros(1)}, "no place for 'stray'"),
        (tensors | {last: torch.zeros(7)}, r"has shape \(7,\), not \(3,\)"),
    ):
        with pytest.raises(UserError, match=message):
            build_core(spec, changed)


@given(
    size=st.tuples(st.integers(9, 120), st.integers(9, 120)),
    input_size=st.sampled_from([(3, 32, 32), (3, 33, 33), (3, 24, 40)]),
    crop_mode=st.sampled_from(["center", "squash", "border"]),
    crop_pct=st.sampled_from([0.875, 0.95, 1.0, 1.15]),
    interpolation=st.sampled_from(["bilinear", "bicubic", "nearest", "lanczos"]),
)
def test_timms_preprocessing_gives_timms_pixels(size, **config):
    theirs = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
    image = photograph(*size)
    torch.testing.assert_close(prepared(timm_preprocessing(config), image), theirs(image))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ViT", {"size": 32}),
        ("ViT", {"size": {"height": 32, "width": 48}, "resample": 0, "do_normalize": False}),
        ("ViT", {"size": 32, "do_rescale": False}),
        ("ConvNext", {"size": 32, "crop_pct": 0.9}),
        ("ConvNext", {"size": 384}),
        ("DeiT", {"size": 41, "crop_size": 32}),
        ("CLIP", {"size": 36, "crop_size": 32}),
        ("Levit", {"size": 32, "crop_size": 32}),
        ("PoolFormer", {"size": 32, "crop_size": 32}),
        ("MobileViT", {"size": 36, "crop_size": 32}),
        ("EfficientNet", {"size": 32, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_transformers_preprocessing_gives_the_processors_pixels(name, options):
    theirs = getattr(import_transformers(), f"{name}ImageProcessor")(**options)
    ours = transformers_preprocessing("vit", {"feature_extractor_type": f"{name}FeatureExtractor", **options})
    for size in ((50, 77), (131, 60), (20, 23)):
        image = photograph(*size)
        wanted = theirs(image, return_tensors="pt")["pixel_values"][0]
        torch.testing.assert_close(prepared(ours, image), wanted, atol=2e-5, rtol=2e-5)


def test_a_processor_that_crops_first_is_not_passed_off_as_ours():
    with pytest.raises(NoSuchTransformError):
        transformers_preprocessing("perceiver", {"size": 32, "crop_size": 40})


@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_resize_inside_a_model_is_the_transform_but_for_rounding(crop_mode, channels):
    transform = timm_preprocessing({"input_size": (channels, 48, 48), "crop_mode": crop_mode}).transform
    image = photograph(5, 7).resize((30, 20), Image.Resampling.BILINEAR)
    pixels = torch.tensor(np.asarray(image)).permute(2, 0, 1)[None] / 255
    inside = run_layers(resizing_layers(transform, (3, 20, 30)), {}, None, pixels)[0].permute(1, 2, 0)
    assert (255 * inside - torch.tensor(transform(image))).abs().max() < 2
