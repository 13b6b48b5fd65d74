import io
from dataclasses import replace

import pytest
import torch
from PIL import Image
from scipy import ndimage
from torch import nn

import geoviz
from geoviz.data.dataset import Dataset, Split
from geoviz.lessons.latent_map import Answers, LatentMap, path_frames
from geoviz.steps import finish
from geoviz.transport.embeddings import Pixels
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.settings import EmbeddingSettings
from geoviz.views.latent_map import map_drawing, point_html
from geoviz.views.slides import animation_gif


@pytest.fixture
def digits(store, sample):
    return LatentMap.of(sample, finish(stored_embedding(store, sample, EmbeddingSettings(embedding="vae"))), False)


def noise(count, classes, shape=(3, 6, 9)):
    images = torch.randint(256, (count, *shape), dtype=torch.uint8)
    split = Split(images, torch.arange(count) % classes)
    return Dataset("noise", "Noise", tuple(f"<b>{n}" for n in range(classes)), split, split)


def test_each_class_is_one_region_of_real_test_images(digits, sample):
    assert torch.equal(digits.images, sample.test.inputs(digits.positions))
    assert torch.equal(digits.labels, sample.test.labels[digits.positions])
    labels = digits.labels.view(digits.shape).numpy()
    assert [ndimage.label(labels == label, structure=[[1] * 3] * 3)[1] for label in range(10)] == [1] * 10


def test_an_image_decodes_to_itself_and_the_way_to_its_neighbour_is_their_geodesic(digits):
    path = path_frames(digits.images[25], digits.images[26], digits.embedding, 5)
    walked = torch.stack([digits.decoded_at(1 + step / 4, 2) for step in range(5)])
    torch.testing.assert_close(walked, path, atol=1e-4, rtol=0)
    torch.testing.assert_close(walked[[0, -1]], digits.images[25:27], atol=1e-4, rtol=0)


def test_the_colour_at_a_point_is_the_models_answer_to_what_a_click_decodes(digits, store):
    model = geoviz.load_model("mnist-erm")
    decision = finish(digits.decision(store, model, "weights", 2))
    points = [(row, column) for row in range(0, 15, 2) for column in range(row % 3, 23, 3)] + [(7, 5), (13, 22)]
    clicked = torch.stack([digits.decoded_at(column / 2, row / 2) for row, column in points])
    stored = torch.stack([decision.probabilities[:, row, column] for row, column in points])
    torch.testing.assert_close(stored, model(clicked).softmax(dim=1)[:, decision.classes], atol=1e-3, rtol=0)
    assert decision.on_the_images.classes == model(digits.images).argmax(dim=1).tolist()
    assert torch.equal(finish(digits.decision(store, None, "weights", 2)).probabilities, decision.probabilities)


@pytest.mark.parametrize(("count", "classes"), [(2, 2), (3, 2), (7, 3), (300, 100), (400, 200)])
def test_any_number_of_images_and_classes_makes_a_map(store, count, classes):
    data = noise(count, classes)
    latent_map = LatentMap.of(data, Pixels(data.spec), False)
    assert len(latent_map.labels.unique()) >= min(classes, 150)
    assert len(latent_map.positions.unique()) == len(latent_map.images)
    halfway = latent_map.decoded_at(0.5, -3)
    torch.testing.assert_close(halfway, latent_map.images[:2].mean(dim=0))
    model = nn.Sequential(nn.Flatten(), nn.Linear(162, classes))
    decision = finish(latent_map.decision(store, model, "weights", 2))
    drawing = map_drawing(latent_map, decision, data.class_names, [""] * len(latent_map.images))
    assert drawing["mistaken"] == (model(latent_map.images).argmax(dim=1) != latent_map.labels).tolist()
    assert "<b><b>" not in point_html(halfway, Answers([0], [1]), {"<b>": 1}, data.class_names).replace("sees ", "")


def test_a_rare_class_has_its_place():
    data = noise(500, 2)
    data = replace(data, test=data.test.relabelled((torch.arange(500) == 7).long()))
    assert 7 in LatentMap.of(data, Pixels(data.spec), False).positions


def test_the_animation_goes_from_one_image_to_the_other_and_back(digits):
    frames = path_frames(digits.images[0], digits.images[-1], digits.embedding, 9)
    gif = Image.open(io.BytesIO(animation_gif(frames, Answers([0] * 9, [1.0] * 9), ["a long name " * 9])))
    assert gif.n_frames == 16 and gif.info["loop"] == 0
    for number, image in ((0, digits.images[0]), (8, digits.images[-1])):
        gif.seek(number)
        shown = gif.convert("L").crop((0, 0, 448, 448)).resize((28, 28), Image.Resampling.NEAREST)
        assert (torch.tensor(list(shown.tobytes())) / 255 - image.flatten()).abs().max() < 0.03
