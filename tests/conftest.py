import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from torch import nn

import geoviz
from geoviz.data.catalog import CATALOG
from geoviz.data.loading import load_dataset, needs_download
from geoviz.store import Store
from tests.helpers import stop_worker

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

LARGER_DATA = os.environ.get("GEOVIZ_DATA")
ORACLES = json.loads((Path(__file__).parent / "oracles.json").read_text())


if "PYTEST_XDIST_WORKER" in os.environ:  # Each core has its own tests.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def usual_kernels(monkeypatch):
    """Whatever a timing would say."""
    monkeypatch.setattr("geoviz.graph.timing.KernelTimer.__call__", lambda self, node, usual, rival: usual)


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
        if not LARGER_DATA or (not path.exists() if name not in CATALOG else needs_download(name)):
            (pytest.fail if os.environ.get("GEOVIZ_REQUIRE_ALL") else pytest.skip)(f"needs {name} in GEOVIZ_DATA")
        return name if name in CATALOG else path

    return require


@pytest.fixture
def oracle():
    return lambda name: (ORACLES[name]["input"], ORACLES[name]["expected"])


@pytest.fixture(scope="session")
def sample():
    return load_dataset("mnist-sample")


@pytest.fixture
def lenet():
    """The gallery's LeNet-5 as a stranger would write it."""
    model = nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)),
    )
    with torch.no_grad():
        for own, trained in zip(model.parameters(), geoviz.load_model("mnist-erm").parameters(), strict=True):
            own.copy_(trained)
    return model.eval()


@pytest.fixture
def steps_a_minute(monkeypatch):
    """Gives a timed run a clock that counts its steps, so that it does the same on every machine."""
    from geoviz.training.trainer import Trainer

    def set_pace(steps):
        clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
        step = Trainer._step

        def timed_step(*arguments):
            clock.now += 60 / steps
            return step(*arguments)

        monkeypatch.setattr(Trainer, "_step", timed_step)
        for module in ("pace", "trainer"):
            monkeypatch.setattr(f"geoviz.training.{module}.time", clock)

    return set_pace


@pytest.fixture
def reader_in_process(monkeypatch):
    """Spares each file the seconds that a new process takes to import timm or transformers."""
    from geoviz.checkpoints.reader import __main__ as reader

    monkeypatch.setattr(reader, "limit_resources", lambda size: None)
    monkeypatch.setattr("geoviz.checkpoints.reading._run_reader", reader.main)


@pytest.fixture
def decoded(monkeypatch):
    """The names of the image files that get decoded. Even the smallest folder is read lazily."""
    from geoviz.data.files import decoder, survey

    names = []
    decode = decoder.Decoder.__call__
    monkeypatch.setattr(survey, "_FEW_FILES", 0)
    monkeypatch.setattr(decoder.Decoder, "__call__", lambda self, file: names.append(file.name) or decode(self, file))
    return names


@pytest.fixture
def fake_hub(tmp_path, monkeypatch):
    """Stands in for the hub's client. Every name has the files of `folder`, and `fetched` lists those taken."""
    hub = SimpleNamespace(folder=tmp_path / "on the hub", fetched=[])
    cache = tmp_path / "hub cache"

    def model_info(repository, **_):
        files = [SimpleNamespace(rfilename=path.name, size=path.stat().st_size) for path in hub.folder.iterdir()]
        return SimpleNamespace(siblings=files)

    def download(repository, name, revision, tqdm_class):
        root = cache / f"models--{repository.replace('/', '--')}"
        for folder in ("refs", "blobs", "snapshots/abc"):
            (root / folder).mkdir(parents=True, exist_ok=True)
        (root / "refs" / "main").write_text("abc")
        size = (root / "blobs" / name).write_bytes((hub.folder / name).read_bytes())
        with tqdm_class(total=size) as bar:
            bar.update(size)
            time.sleep(0 if name.endswith(".json") else 0.3)
        link = root / "snapshots" / "abc" / name
        link.unlink(missing_ok=True)
        link.symlink_to(f"../../blobs/{name}")
        hub.fetched.append(name)
        return str(link)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("huggingface_hub.model_info", model_info)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return hub
