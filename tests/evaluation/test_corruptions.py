import io

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torchvision.transforms.v2 import functional

from geoviz.evaluation.everyday_damage import corrupted


def damaged(images, name, severity=5):
    return corrupted(images, name, severity, torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("side", "sd", "share", "factor", "added"),
    [
        (28, 0.04, 0.07, 0.15, 0.3),
        (32, 0.04, 0.07, 0.15, 0.3),
        (224, 0.08, 0.27, 0.05, 0.5),
        (299, 0.08, 0.27, 0.05, 0.5),
    ],
)
def test_strengths_are_the_published_ones_at_both_sizes(side, sd, share, factor, added):
    grey = torch.full((16, 3, side, side), 0.4)
    images = torch.rand(1, 3, side, side)
    assert damaged(grey, "Gaussian noise", 1).std() == pytest.approx(sd, rel=0.02)
    assert (damaged(grey, "impulse noise") != grey).float().mean() == pytest.approx(share, abs=0.005)
    assert damaged(images, "low contrast")[0, 0].std() / images[0, 0].std() == pytest.approx(factor, rel=1e-3)
    assert damaged(grey, "brightness").mean() == pytest.approx(0.4 + added, abs=1e-4)


@pytest.mark.parametrize(("side", "cells", "quality"), [(32, 21, 40), (224, 56, 7)])
def test_so_are_pixelation_and_jpeg(side, cells, quality):
    pixels = np.random.default_rng(0).integers(256, size=(side, side), dtype=np.uint8)
    images = torch.tensor(pixels)[None, None] / 255
    assert damaged(images, "pixelation")[0, 0].unique(dim=0).shape[0] == cells
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "JPEG", quality=quality)
    assert np.allclose(damaged(images, "JPEG")[0, 0], np.asarray(Image.open(buffer)) / 255)


@pytest.mark.parametrize(("side", "sd"), [(224, 6), (448, 12)])
def test_a_wide_blur_is_not_cut_off(side, sd):
    images = torch.rand(1, 1, side, side)
    assert np.allclose(damaged(images, "blur")[0, 0], gaussian_filter(images[0, 0], sd, mode="mirror"), atol=1e-5)


def test_a_small_image_keeps_its_seven_pixel_kernel():
    images = torch.rand(2, 3, 32, 32)
    assert torch.equal(damaged(images, "blur"), functional.gaussian_blur(images, [7, 7], [1.0, 1.0]))


def test_strength_rises_between_the_two_sizes():
    sides = (32, 48, 64, 128, 224)
    added = [damaged(torch.zeros(1, 1, side, side), "brightness").max().item() for side in sides]
    assert added == sorted(set(added))
