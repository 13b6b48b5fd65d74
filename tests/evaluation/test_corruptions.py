import io

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import convolve, gaussian_filter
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


def spread_of_a_point(name, severity, count=1):
    point = torch.zeros(count, 1, 224, 224)
    point[..., 100, 100] = 1
    return damaged(point, name, severity)[:, 0, 80:121, 80:121]


def test_defocus_is_a_convolution_with_a_disc():
    disc = spread_of_a_point("defocus", 3)[0]
    assert disc.sum() == pytest.approx(1, abs=1e-4) and disc.max() == pytest.approx(1 / (np.pi * 6**2), rel=0.02)
    images = torch.rand(1, 1, 224, 230)
    expected = convolve(images[0, 0].numpy(), disc.numpy(), mode="nearest")
    assert np.allclose(damaged(images, "defocus", 3)[0, 0], expected, atol=1e-4)


def test_motion_blur_is_a_centred_line_of_its_length_in_any_direction():
    offsets = np.mgrid[-20:21, -20:21].reshape(2, -1)
    directions = set()
    for line in spread_of_a_point("motion blur", 4, count=12):
        weights = line.flatten().numpy()
        variances, axes = np.linalg.eigh(np.cov(offsets, aweights=weights, bias=True))
        assert np.allclose(offsets @ weights, 0, atol=1e-2)
        assert variances[0] < 0.3 and variances[1] == pytest.approx(25**2 / 12, rel=0.05)
        directions.add(round(abs(axes[0, 1]), 1))
    assert len(directions) > 3


def test_darkness_a_cast_and_an_occlusion_have_their_stated_strength():
    images = torch.full((20, 3, 100, 150), 0.4)
    assert damaged(images, "darkness", 1).unique().tolist() == pytest.approx([0.2])
    casts = damaged(images, "colour cast", 3)[:, :, 0, 0].unique(dim=0)
    assert np.allclose(casts, [[0.28, 0.4, 0.52], [0.52, 0.4, 0.28]])
    covered = (damaged(images, "occlusion", 4) == 0.5).float()
    assert (covered.mean(dim=(1, 2, 3)) == 0.25).all() and len(covered.unique(dim=0)) > 15


def test_a_shift_moves_the_whole_picture():
    images = torch.rand(8, 3, 50, 100)
    for image, moved in zip(images, damaged(images, "shift", 3), strict=True):
        rolled = [image.roll((down, right), dims=(1, 2)) for down in (-5, 5) for right in (-10, 10)]
        assert any(torch.equal(each[:, 5:-5, 10:-10], moved[:, 5:-5, 10:-10]) for each in rolled)
