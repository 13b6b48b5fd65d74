import pytest

import geoviz
from geoviz.training.estimate import VOTE_COST, certification_seconds
from tests.library_models import save_transformers


def test_an_imported_vit_is_estimated_by_its_own_multiplications(tmp_path, monkeypatch):
    monkeypatch.setattr("geoviz.training.estimate.seconds_an_example", lambda arch, spec: 41e6)
    tokens, width = 17, 16
    block = tokens * (4 * width**2 + 2 * width * 32) + 2 * tokens**2 * width
    multiplications = 16 * 3 * 8 * 8 * width + 2 * block + 3 * width
    model = geoviz.load_model(save_transformers(tmp_path))
    assert certification_seconds(model, 10) == pytest.approx(10 * VOTE_COST * multiplications)
