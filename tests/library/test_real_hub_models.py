"""Published models against their own libraries, on real photographs. These download, so only CI runs them."""

import os
import shutil
from contextlib import suppress

import pytest
import torch
from PIL import Image

import geoviz
from geoviz.library.model_files import find_model
from tests.library_models import library_logits

MODELS = [
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "timm/mobilenetv3_small_100.lamb_in1k",
    "timm/efficientnet_b0.ra_in1k",
    "timm/convnext_atto.d2_in1k",
    "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k",
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
]


def downloaded(name):
    """A connection may drop, and a further try goes on from the files that have arrived."""
    for _ in range(3):
        with suppress(geoviz.UserError):
            return geoviz.load_model(f"hf:{name}", strict=True)
    return geoviz.load_model(f"hf:{name}", strict=True)


@pytest.mark.skipif(not os.environ.get("GEOVIZ_REQUIRE_ALL"), reason="downloads; set GEOVIZ_REQUIRE_ALL=1")
@pytest.mark.parametrize("name", MODELS)
def test_by_name_and_from_a_folder_it_gives_its_librarys_logits(name, larger_data, reader_in_process, store, tmp_path):
    photos = larger_data("imagenet-photos")
    by_name = downloaded(name)
    folder = shutil.copytree(find_model(store, f"hf:{name}").path, tmp_path / "copy")
    for model in (by_name, geoviz.load_model(folder, strict=True)):
        test = geoviz.load_dataset(photos, model=model).test.limited(4)
        wanted = library_logits(folder, [Image.open(photos / file) for file in test.example_names()])
        with torch.no_grad():
            torch.testing.assert_close(model(test.inputs()), wanted, atol=1e-3, rtol=0)
        assert (wanted.topk(5).indices == test.labels[:, None]).any(dim=1).sum() >= 3
