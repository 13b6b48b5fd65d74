import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.paths import data_folder


def images(count):
    """Each is filled with 100 plus its row, to be known again."""
    return (100 + np.arange(count, dtype=np.uint8))[:, None, None].repeat(8, 1).repeat(8, 2)


def as_npz(folder, labels, **more):
    np.savez(folder / "d.npz", x=images(len(labels)), y=labels, **more)
    return folder / "d.npz"


def as_folders(folder, labels):
    """In a zip, since some file systems can't hold a/ beside A/."""
    with zipfile.ZipFile(folder / "d.zip", "w") as archive:
        for row, (image, label) in enumerate(zip(images(len(labels)), labels, strict=True)):
            Image.fromarray(image).save(buffer := io.BytesIO(), "PNG")
            archive.writestr(f"{label}/{row}.png", buffer.getvalue())
    return folder / "d.zip"


def as_csv(folder, labels):
    rows = "".join(f"{label}{f',{100 + row}' * 64}\n" for row, label in enumerate(labels))
    (folder / "d.csv").write_text("label," + ",".join(f"pixel{i}" for i in range(64)) + "\n" + rows, "utf-8")
    return folder / "d.csv"


def names_by_row(data):
    order = data.test.stored[:, 0, 0, 0].argsort()
    return [data.class_names[label] for label in data.test.labels[order]]


@pytest.mark.parametrize("write", [as_npz, as_folders, as_csv])
@pytest.mark.parametrize(
    ("labels", "read", "classes", "note"),
    [
        (["ant", "Zebra", "bee"], None, ("Zebra", "ant", "bee"), None),
        (["10", "9", "-1", "02"], ["10", "9", "-1", "2"], ("-1", "2", "9", "10"), None),
        (["cafe\u0301", "café ", "tea"], ["café", "café", "tea"], ("café", "tea"), None),
        (["a", "A", "b"], None, ("A", "a", "b"), "'A', 'a' differ only in letter case, and are separate"),
        (["1", "two", "3", "4"], None, ("1", "3", "4", "two"), "except for 'two'"),
    ],
)
def test_one_rule_for_every_form(tmp_path, write, labels, read, classes, note):
    data = load_dataset(write(tmp_path, labels))
    assert (data.class_names, names_by_row(data)) == (classes, read or labels)
    assert note in data.notes[0] if note else data.notes == ()
    assert data.ordered_by == ("folders" if write is as_folders else "labels")


@pytest.mark.parametrize("write", [as_npz, as_folders, as_csv])
def test_one_number_in_two_spellings_is_refused(tmp_path, write):
    with pytest.raises(UserError, match="'01' and '1' are the same number"):
        load_dataset(write(tmp_path, ["01", "1", "2"]))


def test_parts_that_spell_a_class_differently_share_it(tmp_path):
    np.savez(tmp_path / "d.npz", x_train=images(2), y_train=["Cat", "ant"], x_test=images(2), y_test=["ant", "cat"])
    for path in (tmp_path / "d.npz", as_folders(tmp_path, ["train/Cat", "train/ant", "test/ant", "test/cat"])):
        data = load_dataset(path)
        assert (data.class_names, data.test.labels.tolist()) == (("Cat", "ant"), [1, 0])
        assert "one class" in data.notes[0]


@pytest.mark.parametrize("labels", [["ant", "zebra"], [b"ant", b"zebra"], [2, 0], ["2", "0"]])
def test_listed_names_keep_their_order(tmp_path, labels):
    data = load_dataset(as_npz(tmp_path, labels, class_names=["zebra", "bee", "ant"]))
    assert (data.class_names, data.test.labels.tolist()) == (("zebra", "bee", "ant"), [2, 0])
    assert data.ordered_by == "list"


@pytest.mark.parametrize(
    ("labels", "names", "cause"), [([0, 1], ["a", "a "], "repeat 'a'"), (["a", "c"], ["a", "b"], "'c' are not in")]
)
def test_listed_names_that_do_not_fit_are_refused(tmp_path, labels, names, cause):
    with pytest.raises(UserError, match=cause):
        load_dataset(as_npz(tmp_path, labels, class_names=names))


def stand_in(labels, **more):
    data_folder().mkdir()
    as_npz(data_folder(), labels, **more).rename(data_folder() / "fashion-mnist.npz")
    return load_dataset("fashion-mnist")


def test_a_file_that_stands_for_a_named_set_keeps_its_own_names():
    labels = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
    assert names_by_row(stand_in(labels)) == labels


def test_its_numbered_labels_take_the_set_s_names_by_value():
    data = stand_in([9, 1, 8])
    assert (names_by_row(data), data.test.labels.tolist()) == (["ankle boot", "trouser", "bag"], [9, 1, 8])
    assert data.title == "Fashion-MNIST subset (fashion-mnist.npz)" and "it has 3 examples" in data.notes[0]


def test_numbers_that_the_set_lacks_are_refused():
    with pytest.raises(UserError, match="labels from 1 to 10"):
        stand_in(list(range(1, 11)))
