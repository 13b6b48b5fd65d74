import shutil

import pytest
from PIL import Image

from geoviz.data import modelnet
from geoviz.data.download import raw_folder
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError


def put(path, text=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        Image.new("RGB", (64, 64), "red").save(path, "JPEG")
    else:
        path.write_text(text)


def write_tiny_imagenet(root):
    put(root / "wnids.txt", "n2\nn1\n")
    put(root / "words.txt", "n1\tcat, feline\nn2\tdog\n")
    put(root / "val" / "val_annotations.txt", "val_1.JPEG\tn1\nval_2.JPEG\tn2\n")
    for number in (1, 2):
        put(root / "val" / "images" / f"val_{number}.JPEG")
        put(root / "train" / f"n{number}" / f"n{number}_boxes.txt", "0.JPEG\t0\n1.JPEG\t0\n")
        for name in ("0.JPEG", "1.JPEG"):
            put(root / "train" / f"n{number}" / "images" / name)


def write_modelnet(root):
    for name in modelnet.CLASSES:
        for file in ("train/0.off", "train/1.off", "test/2.off"):
            put(root / name / file, "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n")


WRITERS = {"tiny-imagenet": write_tiny_imagenet, "modelnet10": write_modelnet}


@pytest.mark.parametrize(
    ("name", "title", "sizes"),
    [("tiny-imagenet", "Tiny ImageNet", "4 training and 2 test"), ("modelnet10", "ModelNet10", "20 training and 10")],
)
def test_a_consistent_smaller_copy_is_called_a_subset(name, title, sizes):
    WRITERS[name](raw_folder(name))
    for _ in ("decoded", "cached"):
        data = load_dataset(name)
        assert data.title == f"{title} subset" and sizes in data.notes[0]


def test_so_is_one_that_is_given_by_its_path(tmp_path):
    write_modelnet(tmp_path / "ModelNet10")
    assert load_dataset(tmp_path / "ModelNet10").title == "ModelNet10 subset"


@pytest.mark.parametrize(
    ("name", "lost"),
    [
        ("tiny-imagenet", "train/n2"),
        ("tiny-imagenet", "train/n2/images/1.JPEG"),
        ("tiny-imagenet", "train/*/images/1.JPEG"),
        ("tiny-imagenet", "val/images/val_2.JPEG"),
        ("modelnet10", "toilet"),
        ("modelnet10", "*/test"),
        ("modelnet10", "toilet/train/1.off"),
    ],
)
def test_a_half_unpacked_copy_is_refused(name, lost):
    WRITERS[name](raw_folder(name))
    load_dataset(name)
    for path in list(raw_folder(name).glob(lost)):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(UserError, match="is not whole"):
        load_dataset(name)
