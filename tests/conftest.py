import json
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from geoviz.data.loading import load_dataset, needs_download
from geoviz.store import Store
from tests.helpers import stop_worker

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

LARGER_DATA = os.environ.get("GEOVIZ_DATA")
ORACLES = json.loads((Path(__file__).parent / "oracles.json").read_text())


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test has an empty home and no data but the sample."""
    monkeypatch.setenv("GEOVIZ_HOME", str(tmp_path / "home é"))
    monkeypatch.setenv("GEOVIZ_DATA", str(tmp_path / "data"))
    torch.manual_seed(0)
    store = Store.default()
    yield store
    stop_worker(store.root)


@pytest.fixture
def larger_data(monkeypatch):
    """Call it with a data set's name or a file in the data folder. CI has them all, so there it never skips."""

    def require(name):
        if LARGER_DATA:
            monkeypatch.setenv("GEOVIZ_DATA", LARGER_DATA)
        path = Path(LARGER_DATA or "missing") / name
        if not LARGER_DATA or (not path.exists() if path.suffix else needs_download(name)):
            (pytest.fail if os.environ.get("GEOVIZ_REQUIRE_ALL") else pytest.skip)(f"needs {name} in GEOVIZ_DATA")
        return str(path) if path.suffix else name

    return require


@pytest.fixture
def oracle():
    return lambda name: (ORACLES[name]["input"], ORACLES[name]["expected"])


@pytest.fixture(scope="session")
def sample():
    return load_dataset("mnist-sample")
