import gzip
import hashlib
import socket
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
import torchvision

from geoviz.data import idx
from geoviz.data.augment import shift_and_flip
from geoviz.data.catalog import CATALOG
from geoviz.data.dataset import InputSpec, evenly_spaced
from geoviz.data.download import download, raw_folder
from geoviz.data.fetching import fetch
from geoviz.data.loading import load_dataset, needs_download
from geoviz.errors import UserError
from geoviz.paths import data_folder
from geoviz.steps import finish


def write_idx(folder, split):
    folder.mkdir(parents=True, exist_ok=True)
    for name in idx.FILES:
        values = split.stored[:, 0] if "images" in name else split.labels.byte()
        header = bytes([0, 0, 8, values.dim()]) + struct.pack(f">{values.dim()}I", *values.shape)
        (folder / f"{name}.gz").write_bytes(gzip.compress(header + values.numpy().tobytes()))


def test_the_sample_is_named_as_one_and_holds_the_known_digits(sample):
    assert "sample" in sample.title and (len(sample.train), len(sample.test)) == (10_000, 2000)
    assert sample.train.labels[:5].tolist() == [5, 0, 4, 1, 9] and sample.test.labels[:5].tolist() == [7, 2, 1, 0, 4]
    assert sample.train.inputs().mean() == pytest.approx(0.131, abs=0.002)


@pytest.mark.parametrize(("name", "loader"), [("mnist", "MNIST"), ("fashion-mnist", "FashionMNIST")])
def test_full_sets_are_what_torchvision_reads(larger_data, name, loader):
    data = load_dataset(larger_data(name))
    for split, train in ((data.train, True), (data.test, False)):
        truth = getattr(torchvision.datasets, loader)(data_folder(), train=train)
        assert torch.equal(split.stored[:, 0], truth.data) and torch.equal(split.labels, truth.targets)


def test_the_sample_is_the_start_of_mnist(larger_data, sample):
    full = load_dataset(larger_data("mnist"))
    assert torch.equal(full.test.stored[:2000], sample.test.stored)
    assert torch.equal(full.train.stored[:10_000], sample.train.stored)


def test_missing_data_is_an_error_that_says_where_it_goes():
    with pytest.raises(UserError) as error:
        load_dataset("mnist")
    assert str(raw_folder("mnist")) in str(error.value)


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """The loopback address at which tmp_path / "mirror" is served."""
    (tmp_path / "mirror").mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "mirror"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield f"http://127.0.0.1:{server.server_port}/"
    server.shutdown()
    server.server_close()


def md5_of(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


def test_a_failed_download_says_where_to_put_the_files_and_leaves_nothing(monkeypatch, mirror):
    monkeypatch.setattr(torchvision.datasets.FashionMNIST, "mirrors", [mirror])
    with pytest.raises(UserError) as error:
        finish(download("fashion-mnist"))
    assert str(raw_folder("fashion-mnist")) in str(error.value) and "train-images-idx3-ubyte.gz" in str(error.value)
    assert list(data_folder().iterdir()) == []


def test_a_download_that_stalls_is_given_up(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("geoviz.data.fetching.STALL_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [f"http://127.0.0.1:{silent.getsockname()[1]}/"])
        with pytest.raises(UserError, match=r"nothing arrived for 0\.1 s"):
            finish(download("mnist"))
    assert list(data_folder().iterdir()) == []


def test_an_archive_is_unpacked_only_if_it_has_the_published_checksum(monkeypatch, tmp_path, mirror):
    (tmp_path / "batch").write_text("pixels")
    with tarfile.open(tmp_path / "mirror" / "cifar.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "batch", "cifar-10-batches-py/batch")
    monkeypatch.setattr(torchvision.datasets.CIFAR10, "url", f"{mirror}cifar.tar.gz")
    with pytest.raises(UserError, match="checksum"):
        finish(download("cifar10"))
    assert list(data_folder().iterdir()) == []
    monkeypatch.setattr(torchvision.datasets.CIFAR10, "tgz_md5", md5_of(tmp_path / "mirror" / "cifar.tar.gz"))
    assert finish(fetch(CATALOG["cifar10"], tmp_path / "scratch")) is None
    assert (tmp_path / "scratch" / "cifar-10-batches-py" / "batch").read_text() == "pixels"


def test_a_download_from_the_second_mirror_loads_if_it_is_whole(monkeypatch, tmp_path, mirror, sample):
    write_idx(tmp_path / "mirror", sample.test.limited(20))
    resources = [(path.name, md5_of(path)) for path in (tmp_path / "mirror").iterdir()]
    monkeypatch.setattr(torchvision.datasets.MNIST, "mirrors", [f"{mirror}gone/", mirror])
    monkeypatch.setattr(torchvision.datasets.MNIST, "resources", resources)
    with pytest.raises(UserError, match="40 examples arrived, and it has 70,000"):
        finish(download("mnist"))
    assert list(data_folder().iterdir()) == []
    monkeypatch.setitem(CATALOG, "mnist", replace(CATALOG["mnist"], train_size=20, test_size=20))
    raw_folder("mnist").mkdir(parents=True)
    (raw_folder("mnist") / "mine.txt").write_text("kept")
    steps = download("mnist")
    assert next(steps).stage == "Downloading MNIST"
    finish(steps)
    assert len(torchvision.datasets.MNIST(data_folder(), train=False)) == 20
    assert not needs_download("mnist") and load_dataset("mnist").title == "MNIST"
    assert [path.read_text() for path in data_folder().rglob("mine.txt")] == ["kept"]
    assert torch.equal(load_dataset("mnist").test.stored, sample.test.limited(20).stored)


def test_gzipped_files_put_there_by_hand_load_and_a_cut_one_is_named(sample):
    write_idx(raw_folder("mnist"), sample.test.limited(20))
    assert torch.equal(load_dataset("mnist").train.labels, sample.test.limited(20).labels)
    path = raw_folder("mnist") / f"{idx.FILES[0]}.gz"
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=idx.FILES[0]):
        load_dataset("mnist")


def test_a_limit_takes_every_twentieth_of_ten_thousand():
    assert evenly_spaced(10_000, 500).tolist() == list(range(0, 10_000, 20))
    assert evenly_spaced(3, 10).tolist() == [0, 1, 2]


def test_the_validation_split_is_disjoint_from_the_rest(sample):
    rest, held = sample.test.hold_out(0.1)
    images = [{row.numpy().tobytes() for row in split.stored} for split in (rest, held)]
    assert (len(rest), len(held)) == (1800, 200) and not images[0] & images[1]


def test_points_are_never_clipped():
    points = torch.tensor([[-5.0, 7.0]])
    assert torch.equal(InputSpec.of(points).clip(points), points)


def test_shifts_and_flips_move_a_pixel_to_every_place_within_reach():
    images = torch.zeros(400, 3, 8, 8)
    images[:, 1, 4, 2] = 1
    moved = shift_and_flip(images, 1, True, torch.Generator().manual_seed(0))
    assert {tuple(place) for place in moved.nonzero()[:, 1:].tolist()} == {
        (1, y, x) for y in (3, 4, 5) for x in range(1, 7)
    }
