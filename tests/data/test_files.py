import io
import pickle
import shutil
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

import geoviz
from geoviz.data import cifar
from geoviz.data.download import raw_folder
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.library.matching import match_data

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), dtype=np.uint8)
GREY, LABELS = PIXELS[..., 0], np.array([2, 0, 1, 1, 0, 2])
ROWS = [["label", *(f"pixel{i}" for i in range(64))], *([y, *x.flatten()] for x, y in zip(GREY, LABELS, strict=True))]


def assert_holds(path, pixels, labels=LABELS):
    data = load_dataset(path)
    torch.testing.assert_close(data.test.inputs(), torch.tensor(pixels).view(len(pixels), 8, 8, -1).movedim(3, 1) / 255)
    assert data.test.labels.tolist() == list(labels)
    return data


@pytest.mark.parametrize("labels", [LABELS, LABELS[:, None], np.eye(3)[LABELS], LABELS + 1.0, np.array(list("cabbac"))])
@pytest.mark.parametrize("x", [PIXELS, PIXELS.transpose(0, 3, 1, 2), PIXELS / 255, PIXELS.astype(np.float32)])
def test_npz_layouts(tmp_path, x, labels):
    np.savez(tmp_path / "d.npz", x_train=x[:4], y_train=labels[:4], X_test=x, Y_test=labels)
    assert not assert_holds(tmp_path / "d.npz", PIXELS).undivided


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x_test": PIXELS / 128 - 1, "y_test": LABELS}, "normalised already"),
        ({"x_test": PIXELS, "y_test": LABELS[:5]}, "6 inputs and 5 labels"),
        ({"x_test": PIXELS[:, :3], "y_test": LABELS}, "NCHW or NHWC"),
        ({"x_test": PIXELS, "y_test": LABELS / 2}, "whole numbers"),
        ({"x_test": PIXELS, "y_test": LABELS.astype(object)}, "could run code"),
        ({"x_test": PIXELS, "y_test": LABELS, "class_names": ["a"]}, "1 class names"),
        ({"pictures": PIXELS}, "needs x_test"),
    ],
)
def test_npz_refusals_name_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(UserError, match=f"d.npz.*{cause}"):
        load_dataset(tmp_path / "d.npz")


def joined(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        joined(ROWS),
        "\ufeff" + joined(ROWS, ";", "\r\n").upper(),
        "My digits, 2027\n\n" + joined(ROWS[:3], "\t") + "\t\t\t\n\n" + joined(ROWS[3:], "\t"),
        joined([[f'"{cell}"' for cell in row] for row in ROWS], ", ", ",\n"),
        joined([[index or "id", *row[1:], row[0]] for index, row in enumerate(ROWS)]),
        joined([ROWS[0], *([row[0], *(f"{x / 255:.8f}".replace(".", ",") for x in row[1:])] for row in ROWS[1:])], ";"),
        joined([[*(x / 255 for x in row[1:]), row[0]] for row in ROWS[1:]]),
        joined([["note", *row[:9], "spare" * (row is ROWS[0]), *row[9:]] for row in ROWS]),
    ],
    ids=["clean", "excel", "titled", "quoted", "id and label last", "decimal commas", "no header", "other columns"],
)
def test_csv_as_people_save_it(tmp_path, text):
    (tmp_path / "d é.CSV").write_bytes(text.encode())
    assert assert_holds(tmp_path / "d é.CSV", GREY).undivided


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (ROWS[1:], "first or last"),
        ([row[1:] for row in ROWS], "no label columns"),
        ([*ROWS, ROWS[1][:-1]], "Line 8 has fewer"),
        ([*ROWS, [*ROWS[1], 7]], "more than 65|fewer"),
        ([*ROWS[:2], [*ROWS[1][:-1], "n/a"]], "Line 3 .* not a number"),
        ([], "no rows"),
    ],
)
def test_csv_refusals_name_the_cause(tmp_path, rows, cause):
    (tmp_path / "d.csv").write_text(joined(rows))
    with pytest.raises(UserError, match=cause):
        load_dataset(tmp_path / "d.csv")


def write_folder(folder, names=("2", "10", "cat")):
    for index, (pixels, label) in enumerate(zip(PIXELS, LABELS, strict=True)):
        (folder / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / names[label] / f"{index}.PNG")
    return folder


def test_a_zip_with_litter_mixed_modes_sizes_and_rotation(tmp_path):
    folder = write_folder(tmp_path / "wrap" / "set", "abc")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS[1]).rotate(90).save(folder / "a" / "1.PNG", exif=exif)
    Image.fromarray(PIXELS[4]).convert("RGBA").save(folder / "a" / "4.PNG")
    Image.new("I;16", (20, 30), 0x8000).save(folder / "c" / "9.png")
    archive = shutil.make_archive(tmp_path / "d", "zip", tmp_path / "wrap")
    with zipfile.ZipFile(archive, "a") as littered:
        for name in ("__MACOSX/set/a/._1.PNG", "set/.DS_Store", "set/a/Thumbs.db", "set/README.txt"):
            littered.writestr(name, "litter")
    order = LABELS.argsort(kind="stable")
    pixels = np.concatenate([PIXELS[order], np.full((1, 8, 8, 3), 128, np.uint8)])
    assert assert_holds(archive, pixels, [*LABELS[order], 2]).class_names == ("a", "b", "c")


def test_train_and_test_folders_with_numbered_classes(tmp_path):
    for part in ("Train", "test"):
        write_folder(tmp_path / "d" / part, ("2", "10", "1"))
    data = load_dataset(tmp_path / "d")
    assert data.class_names == ("1", "2", "10") and (len(data.train), data.undivided) == (6, False)


def test_a_broken_image_is_named(tmp_path):
    Image.fromarray(PIXELS[0]).save(buffer := io.BytesIO(), "PNG")
    (write_folder(tmp_path / "d") / "cat" / "cut.png").write_bytes(buffer.getvalue()[:90])
    with pytest.raises(UserError, match=r"cat/cut\.png"):
        load_dataset(tmp_path / "d")


def test_a_model_is_never_tested_on_the_part_that_it_trained_on(tmp_path, sample):
    np.savez(tmp_path / "d.npz", x=sample.test.stored[:300], y=sample.test.labels[:300])
    run = geoviz.train(data=tmp_path / "d.npz", arch="mlp", epochs=1)
    model = geoviz.load_model(run.id)
    data = match_data(model, load_dataset(model.card.data))
    assert (len(data.train), len(data.test), run.history.test_size) == (240, 60, 60)


def test_labels_follow_the_model_s_class_names(tmp_path, sample):
    rows = (sample.test.labels == 3) | (sample.test.labels == 8)
    np.savez(tmp_path / "d.npz", x=sample.test.stored[rows], y=sample.test.labels[rows])
    data = match_data(geoviz.load_model("mnist-erm"), load_dataset(tmp_path / "d.npz"))
    assert torch.equal(data.test.labels, sample.test.labels[rows])


@pytest.mark.parametrize(("protocol", "key"), [(2, str.encode), (5, str)])
def test_cifar_s_batches(protocol, key):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 2, 3072), dtype=np.uint8)
    raw_folder("cifar10").mkdir(parents=True)
    for index, name in enumerate(cifar.FILES):
        batch = {key("data"): pixels[index], key("labels"): [index, 9]}
        (raw_folder("cifar10") / name).write_bytes(pickle.dumps(batch, protocol))
    data = load_dataset("cifar10")
    assert (len(data.train), data.test.labels.tolist()) == (10, [5, 9])
    assert data.test.stored[1, 2, 0, 5] == pixels[5, 1, 2048 + 5]


def test_one_part_gives_a_test_split_with_every_class_and_no_training_example(tmp_path):
    labels = np.arange(2000) % 200
    np.savez(path := tmp_path / "d.npz", x=np.arange(2000.0)[:, None].repeat(2, 1), y=labels)
    data = geoviz.load_dataset(path)
    assert data.test.labels.bincount().tolist() == [2] * 200
    assert sorted([*data.train.stored[:, 0].tolist(), *data.test.stored[:, 0].tolist()]) == list(range(2000))
    model = geoviz.load_model(geoviz.train(data=path, arch="mlp-small", epochs=1).id)
    assert match_data(model, load_dataset(path)).test.fingerprint == data.test.fingerprint
    assert len(geoviz.load_dataset(path, whole=True).test) == 2000
