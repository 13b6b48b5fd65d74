import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from geoviz.data.dataset import Split
from geoviz.data.files.decoder import image_input
from geoviz.data.ink import InkStyle
from geoviz.library.model_files import find_model
from geoviz.models.calling import logits_of

PEN_STROKES = {
    1: [(0.5, 0), (0.45, 1)],
    4: [(0.55, 1), (0.6, 0), (0, 0.65), (0.8, 0.62)],
    7: [(0, 0), (0.7, 0), (0.25, 1)],
}


def saved(picture, kind="JPEG"):
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


def photographed(ink, seed=0):
    """Small and off the centre, in blue, on grainy paper with a speck and a shadow across it."""
    draws = np.random.default_rng(seed)
    sheet = Image.new("L", (640, 480))
    sheet.paste(ink, (int(draws.integers(10, 400)), int(draws.integers(10, 240))))
    ImageDraw.Draw(sheet).ellipse((620, 460, 625, 465), fill=255)
    cover = np.asarray(sheet)[..., None] / 255
    light = np.linspace(0.65, 0.95, 640)[:, None] + 0.02 * draws.standard_normal((480, 640, 1))
    return saved(Image.fromarray((255 * light * (1 - cover * [0.85, 0.85, 0.5])).clip(0, 255).astype(np.uint8)))


@pytest.fixture
def answers(store):
    model = find_model(store, "mnist-erm").load()
    return lambda images: logits_of(model, torch.stack(images)).argmax(dim=1)


def test_digits_photographed_on_paper_are_read_once_they_are_matched(sample, answers):
    style, test = InkStyle.of(sample.test), sample.test.limited(30)
    inks = [Image.fromarray(digit[0].numpy()).resize((224, 224), Image.Resampling.BICUBIC) for digit in test.stored]
    photos = [photographed(ink, seed) for seed, ink in enumerate(inks)]
    as_they_are = [image_input(photo, "photo.jpg", sample.spec.shape) for photo in photos]
    assert all(map(style.differs_from, as_they_are)) and not any(map(style.differs_from, test.inputs()))
    assert (answers(as_they_are) == test.labels).sum() < 10
    assert (answers([style.redrawn(photo, "photo.jpg") for photo in photos]) == test.labels).sum() >= 28


def test_a_thin_pen_gets_as_much_ink_as_the_data_has(sample, answers):
    style = InkStyle.of(sample.test)
    for digit, stroke in PEN_STROKES.items():
        ink = Image.new("L", (224, 224))
        ImageDraw.Draw(ink).line([(30 + 180 * x, 20 + 180 * y) for x, y in stroke], fill=255, width=4)
        matched = style.redrawn(photographed(ink), "pen.jpg")
        assert answers([matched]) == digit
        assert float(matched.sum()) == pytest.approx(float(sample.test.of_class(digit).sum(dim=(1, 2, 3)).mean()), 0.4)


def test_data_of_dark_ink_gets_dark_ink_in_all_its_channels(sample):
    style = InkStyle.of(Split((255 - sample.test.stored[:50]).expand(-1, 3, -1, -1), sample.test.labels[:50]))
    digit = sample.test.stored[0]
    matched = style.redrawn(saved(Image.fromarray(digit[0].numpy()), "PNG"), "digit.png")
    assert matched.shape == (3, 28, 28) and (matched - (1 - digit / 255)).abs().mean() < 0.06


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (300, 200)])
def test_blank_paper_has_no_ink(sample, size):
    assert InkStyle.of(sample.test).redrawn(saved(Image.new("L", size, 240)), "blank.jpg") is None


def test_data_with_no_plain_ground_has_no_style():
    assert InkStyle.of(Split(torch.rand(20, 3, 16, 16), torch.zeros(20, dtype=torch.long))) is None
