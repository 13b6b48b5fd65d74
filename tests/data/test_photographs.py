import io
import shutil
import warnings
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageFile
from torchvision import datasets, transforms

import geoviz
from geoviz.data import image_files, imagenet
from geoviz.data.classes import possible_orders
from geoviz.data.files import survey
from geoviz.data.files.decoder import image_input
from geoviz.data.files.listing import File
from geoviz.data.files.packing import zip_of
from geoviz.data.image_transform import ImageTransform
from geoviz.data.loading import load_dataset
from geoviz.data.names import own_folders
from geoviz.errors import UserError
from geoviz.jobs.running import run_job
from geoviz.library.matching import match_data
from geoviz.library.runs import Run
from geoviz.paths import data_folder
from geoviz.steps import finish
from geoviz.store.files import write_tensors
from geoviz.training.config import TrainConfig
from geoviz.training.trainer import Trainer
from tests.data.photographs import CROP, in_classes, photo_model, photograph, write_photographs

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BICUBIC = transforms.InterpolationMode.BICUBIC


def said(data):
    return " ".join(data.notes)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize(
    ("transform", "steps"),
    [
        (CROP, [transforms.Resize(28), transforms.CenterCrop(24)]),
        (ImageTransform(height=32, width=32, fit="stretch"), [transforms.Resize((32, 32))]),
        (
            ImageTransform(height=20, width=20, channels=1, interpolation="bicubic"),
            [transforms.Grayscale(), transforms.Resize(20, BICUBIC), transforms.CenterCrop(20)],
        ),
    ],
)
def test_a_model_gets_the_pixels_of_its_owner_s_loader(tmp_path, transform, steps, zipped):
    root = write_photographs(tmp_path / "d", in_classes("ab", 2))
    photograph(7, (1800, 1000)).save(root / "a" / "large.jpg")
    photograph(8).convert("L").save(root / "a" / "grey.jpg")
    photograph(9).convert("CMYK").save(root / "b" / "print.jpg")
    photograph(10).convert("P").save(root / "b" / "palette.png")
    cut_out = photograph(11)
    cut_out.putalpha(cut_out.getchannel("R"))
    cut_out.save(root / "b" / "cut-out.png")
    owner = datasets.ImageFolder(root, transforms.Compose([*steps, transforms.ToTensor()]))
    source = shutil.make_archive(tmp_path / "z", "zip", root) if zipped else root
    data = geoviz.load_dataset(source, model=photo_model("ab", transform))
    assert torch.equal(data.test.inputs(), torch.stack([image for image, _ in owner]))
    assert data.test.labels.tolist() == owner.targets
    assert "alpha channel is dropped" in said(data) and "Cropped" not in said(data)
    single = image_input((root / "a" / "large.jpg").read_bytes(), "one", data.spec.shape, transform)
    assert torch.equal(single, owner[3][0])


def test_a_module_of_one_s_own_takes_a_transform(tmp_path):
    root = write_photographs(tmp_path / "d", in_classes("ab", 2))
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 24 * 24, 2))
    data = geoviz.load_dataset(root, model=module, transform=CROP)
    assert torch.equal(data.test.stored, geoviz.load_dataset(root, model=photo_model("ab")).test.stored)
    with pytest.raises(UserError, match="no image files"):
        geoviz.load_dataset("mnist-sample", transform=CROP)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_a_camera_s_rotation_is_applied_and_named(tmp_path, suffix):
    upright = photograph(0, (300, 240))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    upright.rotate(90, expand=True).save(tmp_path / f"turned.{suffix}", exif=exif, lossless=True)
    listed = load_dataset(tmp_path)
    data = listed.seen_through(CROP)
    assert listed.spec.shape == (3, 179, 224)
    assert np.array_equal(data.test.stored[0].permute(1, 2, 0), CROP(upright))
    assert f"'turned.{suffix}' are turned upright" in said(data)


@pytest.mark.parametrize("layout", ["classes", "flat", "one size"])
def test_only_the_images_in_use_are_decoded(tmp_path, decoded, layout):
    names = [f"{number}.jpg" for number in range(120)] if layout == "flat" else in_classes("abc", 40)
    root = write_photographs(tmp_path / "d", names, (30, 30) if layout == "one size" else None)
    data = match_data(photo_model("abc", names_from="training"), load_dataset(root))
    few = data.to(torch.device("cpu")).test.limited(6)
    assert len({data.test.fingerprint, few.fingerprint}) == 2 and not decoded
    assert len(few.inputs()) == len(few.labels) == len(data.test.limited(6).stored) == 6
    assert sorted(decoded) == sorted(few.example_names())
    assert data.are_photographs == (layout != "one size")


def test_listing_large_pngs_decodes_none(tmp_path, monkeypatch):
    Image.new("RGB", (4000, 3000), "red").save(tmp_path / "0.png", compress_level=1)
    for number in range(1, 99):
        (tmp_path / f"{number}.png").hardlink_to(tmp_path / "0.png")
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    data = load_dataset(tmp_path)
    assert (len(data.test), data.spec.shape) == (99, (3, 168, 224))


@pytest.mark.parametrize("mode", ["RGB", "L", "I;16", "dark ink", "light ink"])
@pytest.mark.parametrize("size", [(16, 16), None])
def test_a_lazy_folder_has_the_pixels_of_one_that_is_read_whole(tmp_path, monkeypatch, mode, size):
    for seed in range(5):
        image = photograph(seed, size)
        if mode == "I;16":
            image = Image.fromarray(np.asarray(image.convert("L")).astype("u2") * 16)
        elif mode.endswith("ink"):
            shape = image.convert("L").point(lambda value: 255 * (value > 75))
            image = Image.new("RGB", image.size, "black" if mode == "dark ink" else "white")
            image.putalpha(shape)
        (image.convert("L") if mode == "L" else image).save(tmp_path / f"{seed}.png")
    whole = load_dataset(tmp_path)
    monkeypatch.setattr(survey, "_FEW_FILES", 0)
    lazy = load_dataset(tmp_path)
    assert lazy.test.is_lazy and not whole.test.is_lazy
    assert torch.equal(lazy.test.stored, whole.test.stored) and lazy.notes
    assert all(len(image.unique()) > 1 for image in lazy.seen_through(CROP).test.stored)


def test_a_changed_file_or_transform_changes_the_fingerprint(tmp_path, decoded):
    root = write_photographs(tmp_path / "d", in_classes("ab", 3))
    before = load_dataset(root).seen_through(CROP).test
    pixels = before.stored
    assert load_dataset(root).seen_through(CROP).test.fingerprint == before.fingerprint
    assert (
        load_dataset(root).seen_through(CROP.model_copy(update={"resize": 30})).test.fingerprint != before.fingerprint
    )
    photograph(99).save(root / "a" / "0.jpg")
    after = load_dataset(root).seen_through(CROP).test
    assert after.fingerprint != before.fingerprint and not torch.equal(after.stored[0], pixels[0])


def test_an_unreadable_file_is_named_when_it_is_needed(tmp_path, decoded):
    root = write_photographs(tmp_path / "d", in_classes("ab", 3))
    cut = root / "b" / "2.jpg"
    cut.write_bytes(cut.read_bytes()[:-40])
    data = load_dataset(root).seen_through(CROP)
    assert len(data.test) == 6 and len(data.test.limited(2).stored) == 2
    with pytest.raises(UserError, match=r"'b/2\.jpg' is not a whole image"):
        data.test.inputs()


def test_a_limit_takes_every_class_in_proportion(tmp_path):
    root = write_photographs(tmp_path / "d", in_classes("a", 30) + in_classes("bc", 15))
    assert Counter(load_dataset(root).test.limited(12).labels.tolist()) == {0: 6, 1: 3, 2: 3}


@pytest.mark.parametrize("form", ["folder", "loose", "zipped folder", "images/"])
def test_with_no_labels_a_model_s_answers_stand_in(tmp_path, form):
    root = write_photographs(tmp_path / "outer" / "holiday", [f"{number}.jpg" for number in range(6)])
    if form == "loose":
        (root := tmp_path / "z.zip").write_bytes(zip_of((p.name, p.read_bytes()) for p in tmp_path.rglob("*.jpg")))
    elif form == "zipped folder":
        root = shutil.make_archive(tmp_path / "z", "zip", root.parent)
    elif form == "images/":
        root = root.rename(root.with_name("images")).parent
    model = photo_model("abcd")
    data = geoviz.load_dataset(root, model=model)
    assert (data.labelled, data.class_names) == (False, tuple("abcd")) and "no labels" in said(data)
    assert torch.equal(data.test.labels, model(data.test.inputs()).argmax(dim=1))


def test_with_no_labels_and_no_model_there_are_only_images(tmp_path):
    root = write_photographs(tmp_path / "d", ["0.jpg", "1.jpg"])
    data = geoviz.load_dataset(root)
    assert len(data.test.inputs()) == 2
    with pytest.raises(UserError, match="no labels"):
        data.test.labels.tolist()
    with pytest.raises(UserError, match="no labels to train on"):
        geoviz.train(data=root, epochs=1)


def test_loose_files_all_arrive_whatever_their_names(tmp_path):
    def png(seed):
        photograph(seed).save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()

    files = [("a.png", png(0)), ("a.png", png(1)), ("../b.png", png(2)), ("/c.png", png(3))]
    assert zip_of(files) == zip_of(files[::-1])
    (tmp_path / "z.zip").write_bytes(zip_of(files))
    assert load_dataset(tmp_path / "z.zip").test.example_names().tolist() == ["a (2).png", "a.png", "b.png", "c.png"]


def test_folders_of_images_in_the_data_folder_are_offered():
    write_photographs(data_folder(), ["pets/train/cat/0.jpg", "tiny-imagenet-200/0.jpg", ".visitors/x/0.jpg"])
    (data_folder() / "weights").mkdir()
    assert own_folders() == ["pets"]


@pytest.mark.parametrize("names_from", ["user", None])
def test_imagenet_s_classes_are_found_by_id_or_name(tmp_path, names_from):
    outputs = {"n01440764": 0, "Golden_Retriever": 207, "n02123045-tabby": 281, "Carassius auratus": 1}
    root = write_photographs(tmp_path / "d", in_classes(outputs, 1))
    names = imagenet.distinct_names() if names_from else map(str, range(1000))
    data = match_data(photo_model(names, names_from=names_from), load_dataset(root))
    found = zip(data.test.example_names(), data.test.labels.tolist(), strict=True)
    assert {name.partition("/")[0]: label for name, label in found} == outputs
    assert data.class_names[207] == "golden retriever" and data.class_index("n02099601") == 207
    assert ("ImageNet's order" in said(data)) == (names_from is None)


def test_a_name_that_two_of_imagenet_s_classes_share_is_singled_out(tmp_path):
    root = write_photographs(tmp_path / "d", in_classes([*imagenet.distinct_names()[:10], "crane"], 1))
    with pytest.raises(UserError, match="but for 'crane', which"):
        match_data(photo_model(imagenet.distinct_names()), load_dataset(root))


def test_imagenet_s_order_is_never_forced():
    assert possible_orders(imagenet.distinct_names(), "folders", 1000, None)[0].outputs == tuple(range(1000))
    with_background = ["background", *imagenet.distinct_names()]
    assert possible_orders(["n01440764"], "folders", 1001, with_background)[0].outputs == (1,)
    assert not possible_orders(["n01440764"], "folders", 1000, [f"product {number}" for number in range(1000)])
    for names in (["crane", "tench"], ["tench", "n01440764"], ["tench", "my cat"]):
        assert not possible_orders(names, "folders", 1000, None)


def train_on(root, **more):
    run = geoviz.train(data=root, arch="mlp", epochs=2, batch_size=8, device="cpu", **more)
    return run, geoviz.load_model(run.id)


def test_a_model_keeps_the_transform_that_it_was_trained_with(tmp_path, decoded, monkeypatch):
    root = write_photographs(tmp_path / "d", in_classes("ab", 15))
    run, model = train_on(root)
    data = geoviz.load_dataset(root, model=model)
    assert data.transform == model.card.transform is not None and len(data.test) == 6
    assert run.clean_accuracy == pytest.approx((model(data.test.inputs()).argmax(1) == data.test.labels).float().mean())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        geoviz.attack(model, data.train.inputs(), data.train.labels, attack="fgsm")
    assert "24 of these 24 inputs are in the model's training set" in str(caught[0].message)

    # In a copy with more images, its training files are known, and no other is read.
    copy = write_photographs(shutil.copytree(root, tmp_path / "copy"), ["a/new.png", "b/new.png"], first_seed=50)
    listed = load_dataset(copy)
    read = []
    read_file = File.read
    monkeypatch.setattr(File, "read", lambda file: read.append(file.name) or read_file(file))
    decoded.clear()
    tested = match_data(model, listed).test.example_names()
    assert set(tested) == {*data.test.example_names(), "a/new.png", "b/new.png"}
    assert not decoded and "a/new.png" not in read


def test_training_streams_what_doesn_t_fit_to_the_same_weights(tmp_path, decoded, monkeypatch):
    root = write_photographs(tmp_path / "d", in_classes("ab", 20), (240, 20))
    _, held = train_on(root, validation=0.2)
    monkeypatch.setattr(image_files, "MAX_BYTES", 20 * 3 * 19 * 224)
    monkeypatch.setattr("geoviz.data.dataset.InputSpec.scaled_count", lambda spec, count: 20)
    with pytest.raises(UserError, match="40 images at once"):
        load_dataset(root).test.inputs()
    _, streamed = train_on(root, validation=0.2)
    assert all(map(torch.equal, held.state_dict().values(), streamed.state_dict().values()))


def test_a_model_with_no_transform_gets_photographs_cropped_to_its_own_size(tmp_path):
    root = write_photographs(tmp_path / "d", in_classes("38", 2))
    data = geoviz.load_dataset(root, model=geoviz.load_model("mnist-erm"))
    assert data.test.stored.shape == (4, 1, 28, 28) and "scaled to 28×28 grey pixels" in said(data)


def test_a_run_of_version_0_1_on_a_folder_resumes_and_keeps_its_test_images(tmp_path, decoded, store):
    """It knew its folder by the fingerprint of all pixels, and kept neither hashes nor a transform."""
    root = write_photographs(tmp_path / "d", in_classes("ab", 15))
    config = TrainConfig(data=root, arch="mlp", epochs=2, batch_size=8)
    trainer = Trainer(config, load_dataset(root).in_memory(), store)
    finish(trainer.prepare())
    finish(trainer.train_epoch())
    trainer.model.training_hashes = b""
    job = Run.create(store, config)
    write_tensors(job.folder / "checkpoint.safetensors", *trainer.checkpoint())
    write_tensors(job.folder / "model.safetensors", *trainer.model.saved())
    test = geoviz.load_dataset(root, model=geoviz.load_model(job.id)).test
    assert torch.equal(test.stored, trainer.data.test.stored)
    assert finish(run_job(store, job, "cpu")).state == "finished"
    assert Run.read(job).history.epochs[0] == trainer.history.epochs[0]
    assert torch.equal(geoviz.load_dataset(root, model=geoviz.load_model(job.id)).test.stored, test.stored)
