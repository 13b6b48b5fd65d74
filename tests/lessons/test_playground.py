import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import geoviz
from geoviz.data import planar
from geoviz.lessons import smoothed_point
from geoviz.lessons.playground import OPENING_METHODS, Game, PlaygroundSettings, Recording
from geoviz.paths import TOUR_FILE
from geoviz.store.files import read_json
from geoviz.views.table import Table
from scripts.tour import tour_figures
from tests.helpers import half_space


def recorded(store, shape, method, **settings):
    settings = PlaygroundSettings(**settings)
    recording = Recording(Game(planar.generated(shape, settings.spread, settings.seed), settings.config(method)), store)
    if recording.model is None:
        list(recording.record())
    return recording


@pytest.mark.parametrize("shape", planar.SHAPES)
def test_every_shape_is_learnt(store, shape):
    frames = recorded(store, shape, "erm", seed=1).frames
    assert len(frames) == 41 and frames[0].accuracy < 0.9 < frames[-1].accuracy


def test_a_barycenter_of_two_classes(store):
    assert recorded(store, "moons", "barycenter").frames[-1].accuracy > 0.9


def test_the_command_under_the_playground_trains_the_same_network(store, tmp_path):
    recording = recorded(store, "circles", "consistency+geodesic")
    points, config = recording.game.points, recording.game.config
    rows = [[*place, label] for place, label in zip(points.stored.tolist(), points.labels.tolist(), strict=True)]
    (path := tmp_path / "points.csv").write_text(Table(["x", "y", "label"], rows).csv())
    run = geoviz.train(**config.model_dump() | {"data": path})
    torch.testing.assert_close(geoviz.load_model(run.id).state_dict(), recording.model.state_dict())


def test_the_disc_and_the_attack_bracket_a_known_boundary():
    model = half_space([3.0, 4.0], -1.0)
    for sigma, place in ((0.5, (1.0, 0.5)), (0.3, (-0.2, 0.1)), (1.0, (-1.0, -1.0))):
        probe, truth = (
            smoothed_point.smoothed_point(model, place, sigma, smoothed_point.smoothed_classes(model, sigma)),
            abs(np.dot([3, 4], place) - 1) / 5,
        )
        assert truth - 0.2 * sigma < probe.radius < truth < probe.attack_distance < truth + 0.3 * sigma
    assert (
        smoothed_point.smoothed_point(model, (-1.0, 1.0), 0.5, smoothed_point.smoothed_classes(model, 0.5)).radius
        is None
    )


@pytest.mark.parametrize("method", OPENING_METHODS)
def test_no_attack_lies_inside_a_disc(store, method):
    model = recorded(store, "moons", method).model
    smoothed = smoothed_point.smoothed_classes(model, 0.3)
    probes = [
        smoothed_point.smoothed_point(model, tuple(place), 0.3, smoothed)
        for place in (6 * torch.rand(20, 2) - 3).tolist()
    ]
    assert sum(probe.attack is not None for probe in probes) > 15
    assert all(probe.attack_distance > probe.radius for probe in probes if probe.attack)


def test_points_survive_a_link():
    points = planar.generated("three classes", 0.2, 0)
    back = planar.decoded(text := planar.encoded(points))
    assert len(text) < 2000 and torch.equal(back.labels, points.labels) and planar.encoded(back) == text
    torch.testing.assert_close(back.stored, points.stored, atol=0.016, rtol=0)


@given(st.text() | st.text("ABCxyz019-_=", max_size=12))
def test_any_text_is_points_or_nothing(text):
    points = planar.decoded(text)
    assert points is None or (points.stored.shape == (len(points), 2) and (points.labels < planar.MAX_CLASSES).all())


def test_more_copies_prove_more_in_the_tour():
    radii = read_json(TOUR_FILE)["certificate"]["data"][0]["y"]
    assert len(radii) > 5 and radii == sorted(set(radii))


def test_the_stored_tour_is_what_the_product_computes(store, sample):
    fresh = tour_figures(store, sample)
    for name, stored in read_json(TOUR_FILE).items():
        for own, kept in zip(fresh[name]["frames"], stored["frames"], strict=True):
            values = (np.array(json.loads(json.dumps(frame["data"][0]["y"])), float) for frame in (own, kept))
            np.testing.assert_allclose(*values, atol=0.25 if name in ("attack", "certificate") else 0.01)
