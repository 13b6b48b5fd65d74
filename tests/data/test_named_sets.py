import io
import pickle
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
import trimesh
from PIL import Image

from geoviz.data import modelnet
from geoviz.data.catalog import CATALOG
from geoviz.data.download import download, raw_folder
from geoviz.data.files.shapes import read_cloud
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.paths import data_folder
from geoviz.steps import finish

# Two triangles in the planes z = 0 and z = 1, the second with nine times the area.
OFF = "OFF\n6 2 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n3 0 1\n0 3 1\n3 0 1 2\n3 3 4 5\n"
XYZ = [(0.5, 1.25, -2), (3, 0.75, 1), (-1.5, 2, 0.25)]


def test_cifar_100_s_own_format():
    (folder := raw_folder("cifar100")).mkdir(parents=True)
    pixels = np.random.default_rng(0).integers(256, size=(4, 3072), dtype=np.uint8)
    batch = {b"data": pixels, b"fine_labels": [2, 0, 1, 2], b"coarse_labels": [0] * 4}
    for name, content in (
        ("train", batch),
        ("test", batch),
        ("meta", {b"fine_label_names": [b"apple", b"bed", b"bee"]}),
    ):
        (folder / name).write_bytes(pickle.dumps(content, 2))
    data = load_dataset("cifar100")
    assert data.class_names == ("apple", "bed", "bee") and data.test.labels.tolist() == [2, 0, 1, 2] and data.flips
    assert np.array_equal(data.train.stored.flatten(1), pixels)


def test_tiny_imagenet_s_own_layout(larger_data, monkeypatch, tmp_path):
    source = larger_data("tiny-imagenet-200")
    monkeypatch.setenv("GEOVIZ_DATA", str(tmp_path))
    (tmp_path / source.name).symlink_to(source)
    data, ids = load_dataset("tiny-imagenet"), sorted((source / "wnids.txt").read_text().split())
    name, wnid = (source / "val" / "val_annotations.txt").read_text().split()[:2]
    assert len(set(data.class_names)) == 200 and data.class_names[0] == "goldfish" and data.spec.shape == (3, 64, 64)
    assert data.test.labels[0] == ids.index(wnid) and data.train.labels.bincount().unique().numel() == 1
    assert np.array_equal(
        data.test.stored[0].movedim(0, 2), Image.open(source / "val" / "images" / name).convert("RGB")
    )


def test_modelnet_s_real_meshes(larger_data):
    data = load_dataset(larger_data("ModelNet10"))
    assert data.class_names[:3] == ("bathtub", "bed", "chair") and data.spec.shape == (1024, 3)
    assert (len(data.train), len(data.test)) in ((100, 50), (3991, 908))
    torch.testing.assert_close(data.test.stored.norm(dim=2).amax(1), torch.ones(len(data.test)))


def test_modelnet_downloads_and_is_sampled_anew_only_when_a_file_changes(monkeypatch, tmp_path):
    with zipfile.ZipFile(tmp_path / "ModelNet10.zip", "w") as archive:
        for name in modelnet.CLASSES:
            archive.writestr(f"ModelNet10/{name}/train/1.off", OFF)
            archive.writestr(f"ModelNet10/{name}/test/2.off", OFF)
    mirror = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=mirror.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    address = f"http://127.0.0.1:{mirror.server_port}/ModelNet10.zip"
    monkeypatch.setitem(CATALOG, "modelnet10", replace(CATALOG["modelnet10"], source=address))
    with pytest.raises(UserError, match="20 examples arrived, and it has 4,899"):
        finish(download("modelnet10"))
    assert not raw_folder("modelnet10").exists()
    monkeypatch.setitem(CATALOG, "modelnet10", replace(CATALOG["modelnet10"], train_size=10, test_size=10))
    finish(download("modelnet10"))
    mirror.shutdown()
    mirror.server_close()
    with monkeypatch.context() as patch:
        patch.setattr("geoviz.data.modelnet.read_folder", None)
        first = load_dataset("modelnet10")
    assert (first.title, first.notes, first.class_names[:2]) == ("ModelNet10", (), ("bathtub", "bed"))
    (data_folder() / "ModelNet10" / "bed" / "train" / "1.off").write_text(OFF.replace("3 0 1\n", "30 0 1\n"))
    changed = (load_dataset("modelnet10").train.stored != first.train.stored).flatten(1).any(dim=1)
    assert changed.nonzero().flatten().tolist() == [1]


def test_a_mesh_is_sampled_by_area_whatever_its_format():
    cloud = read_cloud(OFF.encode(), "a.off")
    assert (cloud[:, 2] > 0).mean() == pytest.approx(0.9, abs=0.03)
    for variant in (OFF.replace("OFF\n", "OFF"), OFF.replace("\n", "\r\n"), "\ufeff" + OFF, OFF + "\n\n"):
        assert np.array_equal(read_cloud(variant.encode(), "A.OFF"), cloud)
    mesh = trimesh.load_mesh(io.BytesIO(OFF.encode()), file_type="off", process=False)
    assert np.allclose(read_cloud(mesh.export(file_type="ply"), "a.ply"), cloud)
    assert np.allclose(read_cloud(mesh.export(file_type="obj").encode(), "a.obj"), cloud)
    for remark in ("modèle".encode(), "modèle".encode("cp1252")):
        files = {
            "a.ply": mesh.export(file_type="ply").replace(b"element", b"comment %s\nelement" % remark, 1),
            "a.obj": b"# %s\n" % remark + mesh.export(file_type="obj").encode(),
            "a.off": OFF.encode().replace(b"OFF\n", b"OFF\n# %s\n" % remark),
        }
        assert all(np.allclose(read_cloud(content, name), cloud) for name, content in files.items())
    with pytest.raises(UserError, match="not a whole"):
        read_cloud("OFF\n3 1 0\n0 0 0\n−1 0 0\n0 1 0\n3 0 1 2\n".encode(), "a.off")


@pytest.mark.parametrize(
    ("head", "separator", "decimal"),
    [
        ("", " ", "."),
        ("x,y,z\n", ",", "."),
        ("3\nScan\n\n", ", ", "."),
        ("\ufeffX;Y;Z\n;;\n", ";", ","),
        ("", "\t", ","),
    ],
)
def test_points_as_people_save_them(head, separator, decimal):
    text = head + "\r\n".join(separator.join(str(v).replace(".", decimal) for v in (*row, 7)) for row in XYZ)
    centred = np.array(XYZ) - np.mean(XYZ, axis=0)
    truth = centred / np.linalg.norm(centred, axis=1).max()
    assert np.allclose(np.unique(read_cloud(text.encode(), "a.xyz"), axis=0), np.unique(truth, axis=0))
    assert np.allclose(
        np.unique(read_cloud(trimesh.PointCloud(XYZ).export(file_type="ply"), "a.ply"), axis=0),
        np.unique(truth, axis=0),
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xyz", "1 2 3\n4 5\n", "line 2"),
        ("a.xyz", "n/a 2 3\n4 5 6\n7 8 9", "line 1"),
        ("a.xyz", "#N/A 2 3\n4 5 6\n7 8 9", "line 1"),
        ("a.xyz", "# scan\n4 5 6\n#REF! 8 9\n1 2 3", "line 3"),
        ("a.xyz", "1 2 3\n1 2 3", "no extent"),
        ("a.xyz", "1 2 3\nnan 2 3", "not a number"),
        ("a.off", OFF[:30], "not a whole OFF"),
        ("a.off", OFF[:-9], "not a whole OFF"),
        ("a.ply", "hello", "not a whole PLY"),
        ("a.obj", "", "not a whole OBJ"),
    ],
)
def test_a_bad_shape_is_named(name, content, cause):
    with pytest.raises(UserError, match=cause):
        read_cloud(content.encode(), name)


def test_a_header_says_which_column_is_which():
    assert np.array_equal(read_cloud(b"id,Z,x,y\n1,3,1,2\n2,0,5,4", "a.xyz"), read_cloud(b"1 2 3\n5 4 0", "a.xyz"))


def test_a_small_cloud_keeps_all_its_points_when_thinned():
    cloud = read_cloud("\n".join(f"{i} {i % 7} {i % 5}" for i in range(256)).encode(), "a.xyz")
    assert len(np.unique(cloud[::4], axis=0)) == 256


def test_clouds_in_an_npz_either_way_round(tmp_path):
    clouds = np.random.default_rng(0).normal(size=(6, 50, 3)).astype(np.float32)
    for x in (clouds, clouds.transpose(0, 2, 1)):
        np.savez(tmp_path / "clouds.npz", x_test=x, y_test=np.arange(6) % 2)
        data = load_dataset(tmp_path / "clouds.npz")
        assert data.spec.kind == "cloud" and data.spec.bounds is None and np.array_equal(data.test.stored, clouds)
