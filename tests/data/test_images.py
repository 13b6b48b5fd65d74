import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from geoviz.data.files.decoder import image_input
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError

GREY = np.random.default_rng(0).integers(0, 256, (4, 8, 8), dtype=np.uint8)
GREY[0] //= 4  # A dim image shows whether each is scaled on its own.
GREY[:, 0, 0] = 0


def write(root, paths, picture=Image.fromarray):
    for path, pixels in zip(paths, GREY, strict=False):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        picture(pixels).save(root / path)
    return root


def four(suffix="png"):
    return [f"a/0.{suffix}", f"a/1.{suffix}", f"b/2.{suffix}", f"b/3.{suffix}"]


def ink(pixels, shade=0):
    return Image.fromarray(np.dstack([np.full((8, 8, 3), shade, np.uint8), pixels]))


def said(data):
    return " ".join(data.notes)


@pytest.mark.parametrize(
    ("suffix", "picture", "note"),
    [
        ("tif", lambda x: Image.fromarray(x.astype("f4") / 255), "with 1 as white"),
        ("tif", lambda x: Image.fromarray(x.astype("f4")), "with 255 as white"),
        ("tif", lambda x: Image.fromarray(x.astype("i4")), "with 255 as white"),
        ("png", lambda x: Image.fromarray(x.astype("u2") * 16), "with 4,095 as white"),
        ("png", lambda x: Image.fromarray(x.astype("u2") * 257), "with 65,535 as white"),
        ("png", ink, "4 images of dark ink"),
        ("png", lambda x: ink(x, 255), "transparent became black in 4 images"),
    ],
)
def test_deep_and_transparent_images_keep_their_grey_levels(tmp_path, suffix, picture, note):
    data = load_dataset(write(tmp_path / "d", four(suffix), picture))
    assert np.array_equal(data.test.stored[:, 0], GREY) and note in said(data)
    single = image_input((tmp_path / "d" / four(suffix)[1]).read_bytes(), "one", (1, 8, 8))
    assert np.allclose(single[0], GREY[1] / 255)


@pytest.mark.parametrize(
    ("suffix", "first", "rest", "cause"),
    [
        ("tif", lambda x: Image.fromarray(x.astype("f4") - 9), Image.fromarray, "no usual scale"),
        ("tif", lambda x: Image.fromarray(x.astype("i4") << 20), Image.fromarray, "no usual scale"),
        ("tif", lambda x: Image.fromarray(np.full((8, 8), np.nan, "f4")), Image.fromarray, "NaN"),
        ("tif", lambda x: Image.fromarray(x.astype("f4")), lambda x: Image.fromarray(x / np.float32(255)), "scales"),
        ("png", ink, lambda x: ink(x, 255), "would vanish.*a/0.png"),
    ],
)
def test_images_that_would_be_blackened_are_refused(tmp_path, suffix, first, rest, cause):
    write(tmp_path / "d", four(suffix), rest)
    with pytest.raises(UserError, match=cause):
        load_dataset(write(tmp_path / "d", four(suffix)[:1], first))


def deep_colour_png(grey):
    """Pillow can't write these."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in grey)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_colour_of_16_bits_is_read_unless_it_uses_only_12():
    values = GREY[1].astype("u2")
    assert np.allclose(image_input(deep_colour_png(values * 257), "a.png", (3, 8, 8))[0], GREY[1] / 255)
    with pytest.raises(UserError, match="lower bits"):
        image_input(deep_colour_png(values * 16), "a.png", (3, 8, 8))


@pytest.mark.parametrize("suffix", ["avif", "jp2", "tga", "pcx", "pnm"])
def test_less_common_formats_are_read_too(tmp_path, suffix):
    data = load_dataset(write(tmp_path / "d", [*four()[:2], *four(suffix)[2:]]))
    assert np.abs(data.test.stored[:, 0].numpy() - GREY.astype(int)).mean() < 5
    assert (data.notes, data.ordered_by) == ((), "folders")


@pytest.mark.parametrize("zipped", [False, True])
def test_what_is_skipped_or_changed_is_counted_and_named(tmp_path, zipped):
    root = write(tmp_path / "d", ["a/0.png", "a/1/2/3/4/5/6.png", "b/2.png"])
    (root / "empty").mkdir()
    for name in ("a/x.HEIC", "b/y.heic", ".DS_Store", "a/Thumbs.db", "README.md"):
        (root / name).write_text("?")
    Image.new("L", (20, 9)).save(root / "b" / "wide.png")
    Image.fromarray(GREY[3]).save(root / "b" / "pages.tif", save_all=True, append_images=[Image.new("L", (8, 8))])
    data = load_dataset(shutil.make_archive(tmp_path / "z", "zip", root) if zipped else root)
    assert data.class_names == ("a", "b") and np.array_equal(data.test.stored[:4, 0], GREY)
    assert data.notes == (
        "The class of 1 file in subfolders is the outer folder's: 'a/1/2/3/4/5'.",
        "Skipped 2 files (2 .heic), not read as images: 'a/x.HEIC', 'b/y.heic'.",
        "Found no images, and so no class, in 1 folder: 'empty'.",
        "Cropped about the centre and scaled 1 of 5 images to 8×8 pixels: 'b/wide.png'.",
        "Read only the first frame or page of 1 file: 'b/pages.tif'.",
    )


def test_pictures_beside_meshes_are_named(tmp_path):
    root = write(tmp_path / "d", ["a/preview.png"])
    (root / "a" / "shape.xyz").write_text("0 0 0\n1 2 3\n")
    assert "1 file (1 .png), not read as shapes: 'a/preview.png'" in said(load_dataset(root))


@pytest.mark.parametrize("name", ["train", "test", "val"])
def test_a_class_may_have_a_part_s_name(tmp_path, name):
    data = load_dataset(write(tmp_path / "flat", ["bus/0.png", "car/1.png", f"{name}/2.png"]))
    assert (data.class_names, data.undivided, data.notes) == (("bus", "car", name), True, ())
    for index, form in enumerate(("{part}/{name}/0.png", "{name}/{part}/0.png", "{part}_set/{name}/0.png")):
        paths = [form.format(part=part, name=each) for part in ("train", "test") for each in ("bus", name)]
        data = load_dataset(write(tmp_path / str(index), paths))
        assert data.class_names == ("bus", name) and np.array_equal(data.test.stored[:, 0], GREY[2:])


@pytest.mark.parametrize("form", ["folders", "npz"])
@pytest.mark.parametrize(
    ("parts", "note"),
    [
        (("val", "test"), "no training part"),
        (("train", "val"), "no test part"),
        (("train", "test", "valid"), "(1 example) was left out"),
    ],
)
def test_the_test_part_is_never_trained_on(tmp_path, form, parts, note):
    if form == "folders":
        path = write(tmp_path / "d", [f"{part}/a/0.png" for part in parts])
    else:
        inputs = {f"x_{part}": GREY[index, None] for index, part in enumerate(parts)}
        np.savez(path := tmp_path / "d.npz", **inputs, **{f"y_{part}": [0] for part in parts})
    data = load_dataset(path)
    assert np.array_equal(data.train.stored[0], GREY[:1]) and np.array_equal(data.test.stored[0], GREY[1:2])
    assert note in said(data)


def test_a_plain_pair_beside_a_test_pair_is_for_training_and_other_keys_are_named(tmp_path):
    np.savez(tmp_path / "d.npz", x=GREY[:3], y=[0, 1, 0], x_test=GREY[3:], y_test=[1], x_extra=GREY)
    data = load_dataset(tmp_path / "d.npz")
    assert (len(data.train), len(data.test), data.notes) == (3, 1, ("Left out 1 array: 'x_extra'.",))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": GREY, "images": GREY, "y": range(4)}, "mean the same"),
        ({"x": GREY.astype("u2") * 16, "y": range(4)}, "more than 8 bits"),
        ({"x_train": GREY, "y_train": range(4), "x_test": GREY / 255, "y_test": range(4)}, "one scale"),
    ],
)
def test_doubtful_arrays_are_refused(tmp_path, arrays, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(UserError, match=cause):
        load_dataset(tmp_path / "d.npz")


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["train/a/0.png", "val/images/1.png"], "None of its test folders"),
        (["train/a/0.png", "test/1.png"], "no class's folder"),
        (["train/a/0.png", "test/a/1.png", "extra/a/2.png"], "outside the train and test"),
        (["train/a/0.png", "val/a/1.png", "valid/a/2.png"], "mean the same"),
    ],
)
def test_doubtful_layouts_are_refused(tmp_path, paths, cause):
    with pytest.raises(UserError, match=cause):
        load_dataset(write(tmp_path / "d", paths))
