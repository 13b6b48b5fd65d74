import numpy as np

import geoviz
from geoviz.library.matching import match_data
from geoviz.paths import CLASSROOM_VARIABLE
from tests.helpers import small


def test_in_a_classroom_a_path_in_a_model_s_header_is_not_opened(sample, tmp_path, monkeypatch):
    data = small(sample, 20, 20)
    images, labels = data.test.stored[:, 0].numpy(), data.test.labels.numpy()
    np.savez(tmp_path / "private.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    model = geoviz.load_model("mnist-erm")
    model.card = model.card.model_copy(update={"data": str(tmp_path / "private.npz")})
    assert "are in the model's training set" in " ".join(match_data(model, data).notes)
    monkeypatch.setenv(CLASSROOM_VARIABLE, "")
    assert "were not compared" in " ".join(match_data(model, data).notes)
