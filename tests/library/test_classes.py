"""One rule matches data to a model. The truth is always a plain forward pass."""

import copy
import hashlib
import io
import json
import warnings

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from torch import nn

import geoviz
from geoviz.data.classes import class_names_text, names_for_outputs, parse_class_names, possible_orders
from geoviz.errors import UserError
from geoviz.library.class_names import read_class_names
from geoviz.library.model_files import MODEL_FILE, find_model
from geoviz.models.blueprint import Layer, Rebuilt
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.store.files import read_tensors, write_tensors
from tests.cli.test_cli import answer, run

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def digits(sample):
    return sample.test.limited(300)


def write_folders(folder, images, names):
    for number, (image, name) in enumerate(zip(images, names, strict=True)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[0].numpy()).save(folder / name / f"{number}.png")
    return folder


def folders_of(folder, split, name_of=str, only=range(10)):
    """Returns the examples that were written."""
    split = split.subset(torch.isin(split.labels, torch.tensor(only)).nonzero().flatten())
    write_folders(folder, split.stored, [name_of(label) for label in split.labels.tolist()])
    return split


def plain_accuracy(model, split):
    return int((model(split.inputs()).argmax(1) == split.labels).sum()) / len(split)


def clean(line):
    return answer(f"attack {line} --eps 0")


@pytest.mark.parametrize("command", ["attack", "certify", "predict", "inspect", "geodesic", "perturb"])
def test_other_names_are_refused_with_both_lists_by_every_command(tmp_path, digits, command):
    folders_of(tmp_path / "d", digits, WORDS.__getitem__)
    result = run(f"{command} mnist-erm --data d")
    assert result.exit_code == 2 and result.stdout == ""
    assert all(part in result.stderr for part in ("'seven'", "'7'", f"--class-names {','.join(WORDS)}"))


def test_one_differing_name_is_named(tmp_path, digits):
    folders_of(tmp_path / "d", digits, lambda label: "two" if label == 2 else str(label))
    assert "no class called 'two'." in run("attack mnist-erm --data d").stderr


@pytest.mark.parametrize("form", ["list", "lines", "json"])
def test_class_names_pair_them(tmp_path, digits, lenet, form):
    folders_of(tmp_path / "d", digits, lambda label: WORDS[label].title())
    (tmp_path / "lines").write_text("\ufeff" + "\r\n".join(WORDS) + "\r\n\r\n")
    (tmp_path / "json").write_text(json.dumps({word: WORDS.index(word) for word in sorted(WORDS)}))
    names = ",".join(WORDS) if form == "list" else form
    found = clean(f"mnist-erm --data d --class-names {names}")
    assert found["clean_accuracy"] == plain_accuracy(lenet, digits)
    assert clean(f"{found['model']} --data d")["clean_accuracy"] == found["clean_accuracy"]
    assert geoviz.load_model("mnist-erm", class_names=names).card.class_names == tuple(WORDS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a,b", "3 outputs, but there are 2"), ("a,a,b", "twice"), ("a,,b", "empty"), ("missing.txt", "neither a file")],
)
def test_bad_class_names_are_refused(text, cause):
    with pytest.raises(UserError, match=cause):
        names_for_outputs(read_class_names(text), 3)


@given(st.lists(st.text('ab ,;[{"é', min_size=1).filter(lambda name: name == name.strip()), min_size=2, max_size=4))
def test_printed_class_names_read_back(names):
    assert parse_class_names(class_names_text(names)) == tuple(names)


def test_numbers_keep_their_values_for_a_model_with_worded_names(tmp_path, digits, lenet):
    without_zero = digits.subset((digits.labels > 0).nonzero().flatten())
    np.savez("d.npz", x=without_zero.stored, y=without_zero.labels)
    truth = plain_accuracy(lenet, without_zero)
    assert clean(f"mnist-erm --data d.npz --class-names {','.join(WORDS)}")["clean_accuracy"] == truth > 0.9


@pytest.mark.parametrize("model_of", [lambda lenet: lenet, lambda lenet: geoviz.load_model("mnist-gaussian")])
def test_python_matches_labels_too(tmp_path, digits, lenet, model_of):
    model = model_of(lenet)
    truth = plain_accuracy(model, folders_of(tmp_path / "d", digits, only=[3, 8]))
    for data in (geoviz.load_dataset("d", whole=True), geoviz.load_dataset("d", model=model)):
        assert geoviz.attack(model, data.test.inputs(), data.test.labels, eps=0).clean_accuracy == truth > 0.9
    test = geoviz.load_dataset("d").test
    assert set(geoviz.certify(model, test.stored[-4:], test.labels[-4:].cpu(), 0.1, n=20).labels.tolist()) == {8}


def test_named_labels_act_as_an_ordinary_tensor():
    labels = geoviz.load_dataset().test.labels[:4]
    torch.save(labels, buffer := io.BytesIO())
    assert torch.load(io.BytesIO(buffer.getvalue())).tolist() == copy.deepcopy(labels).tolist() == [7, 2, 1, 0]
    assert type(labels + 1) is type(torch.eye(10)[labels]) is torch.Tensor and repr(labels) == "tensor([7, 2, 1, 0])"
    assert f"{labels[0]} {labels[1]:02d}" == "7 02"
    assert pytest.importorskip("eagerpy").astensor(labels).raw is labels


def test_an_import_doesn_t_depend_on_the_data_that_it_was_first_seen_with(tmp_path, digits, lenet):
    torch.save(lenet.state_dict(), "net.pt")
    two = folders_of(tmp_path / "two", digits, only=[3, 8])
    folders_of(tmp_path / "all", digits)
    first = clean("net.pt --data two")
    assert first["clean_accuracy"] == plain_accuracy(lenet, two)
    assert clean(f"{first['model']} --data all")["clean_accuracy"] == plain_accuracy(lenet, digits)


def test_a_learned_order_is_only_a_hint(lenet, sample):
    weights = lenet.state_dict()
    torch.save(weights | {key: weights[key].roll(1, 0) for key in ("11.weight", "11.bias")}, "rolled.pt")
    found = clean("rolled.pt")
    assert found["clean_accuracy"] < 0.01 and "--class-names 9,0,1,2,3,4,5,6,7,8" in found["notes"][0]
    assert clean("rolled.pt --class-names 9,0,1,2,3,4,5,6,7,8")["clean_accuracy"] > 0.97
    images = sample.test.inputs(slice(9))
    torch.testing.assert_close(geoviz.load_model("rolled.pt")(images), lenet(images).roll(1, 1), atol=1e-3, rtol=0)


def test_a_nameless_model_takes_torchvision_s_order_and_says_so(tmp_path, digits, lenet):
    order = [WORDS.index(word) for word in sorted(WORDS)]
    weights = lenet.state_dict()
    torch.save(weights | {key: weights[key][order] for key in ("11.weight", "11.bias")}, "net.pt")
    folders_of(tmp_path / "d", digits, WORDS.__getitem__)
    found = clean("net.pt --data d")
    assert found["clean_accuracy"] == plain_accuracy(lenet, digits) and "torchvision's" in found["notes"][0]
    folders_of(tmp_path / "few", digits, WORDS.__getitem__, only=[3, 8])
    assert "no names" in run(f"attack {found['model']} --data few").stderr


def test_one_class_is_refused_at_once_for_a_checkpoint_but_tests_a_stored_model(tmp_path, digits, lenet):
    torch.save(lenet.state_dict(), "net.pt")
    sevens = folders_of(tmp_path / "d", digits, only=[7])
    assert "only one class" in run("attack net.pt --data d").stderr
    assert clean("mnist-erm --data d")["clean_accuracy"] == plain_accuracy(lenet, sevens)


def test_a_released_import_is_repaired_and_its_old_results_don_t_answer_for_it(tmp_path, store, lenet, digits):
    torch.save(lenet.state_dict(), "net.pt")
    name = clean("net.pt")["model"]
    path = store.root / "imports" / name / MODEL_FILE
    tensors, header = read_tensors(path)
    del header["model"]["class_names_from"]
    header["model"]["class_names"] = ["3", "8", *(f"output {i}" for i in range(2, 10))]
    header["layers"].append(["class order", [3, 8, 0, 1, 2, 4, 5, 6, 7, 9], "", []])
    write_tensors(path, tensors, header)
    folders_of(tmp_path / "d", digits)
    assert clean(f"{name} --data d")["clean_accuracy"] == plain_accuracy(lenet, digits)
    released_digest = hashlib.sha256(path.read_bytes()).hexdigest()[:20]
    assert find_model(store, name).digest() != released_digest


def test_training_examples_are_known_by_content(tmp_path, sample):
    images, labels = sample.test.stored[:300], sample.test.labels[:300]
    np.savez("all.npz", x=images, y=labels)
    trained = geoviz.train(data="all.npz", arch="mlp-small", epochs=1)
    np.savez("floats.npz", x=images[:-1] / 255, y=labels[:-1])
    np.savez("split.npz", x_train=images[:9], y_train=labels[:9], x_test=images, y_test=labels)
    held_out = geoviz.load_dataset("all.npz").test
    unseen = int((held_out.example_names() < 299).sum())
    (tmp_path / "all.npz").unlink()
    found = clean(f"{trained.id} --data floats.npz")
    assert found["images"] == unseen and "left out" in found["notes"][0]
    assert "240 of the 300" in clean(f"{trained.id} --data split.npz")["notes"][0]
    with pytest.warns(UserWarning, match="240 of these 300"):
        geoviz.attack(geoviz.load_model(trained.id), images, labels, eps=0)


def test_a_named_set_s_training_examples_are_named(sample):
    np.savez("d.npz", x=sample.train.stored[:30], y=sample.train.labels[:30])
    assert "30 of the 30" in clean("mnist-erm --data d.npz")["notes"][0]


NAME_POOLS = [
    [str(number) for number in range(13)],
    [str(number) for number in range(1, 14)],
    ["ant", "Bee", "cat", "Dog", "eel", "fox", "Gnu", "hen", "ibis", "jay", "kiwi", "Lynx", "mole"],
]


def nearest_prototype(prototypes, names):
    """A stored model whose output i is for prototype i, named or not."""
    flat = prototypes.flatten(1) / 255
    tensors = {"fc.weight": 2 * flat, "fc.bias": -flat.square().sum(1)}
    card = ModelCard(
        arch="MLP",
        spec={"kind": "image", "shape": (1, 8, 8), "bounds": (0, 1)},
        class_names=names or [str(output) for output in range(len(flat))],
        class_names_from="training" if names else None,
        data="none",
    )
    return Classifier(card, Rebuilt((Layer("flatten"), Layer("linear", (), "fc")), tensors, None))


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_clean_accuracy_is_a_plain_forward_pass_s_or_it_is_refused(tmp_path_factory, data):
    """The owner's outputs follow a convention unless the model, or its user, names them."""
    folder = tmp_path_factory.mktemp("case")
    random = data.draw(st.randoms(use_true_random=False))
    count = data.draw(st.integers(2, 13))
    names = data.draw(st.sampled_from(NAME_POOLS))[:count]
    form = data.draw(st.sampled_from(["folders", "npz", "npz with names", "csv"]))
    known = data.draw(st.sampled_from(["stored", "given", "unknown"]))
    numbered = names[0].isdecimal()
    if known != "unknown":
        random.shuffle(names)
    elif not numbered or (form == "folders" and data.draw(st.booleans())):
        names = sorted(names)
    complete = data.draw(st.booleans())
    # Nothing can tell that numbers start at 1 when only some of them are there.
    complete |= known == "unknown" and "0" not in names and numbered
    present = range(count) if complete else random.sample(range(count), data.draw(st.integers(1, count)))

    generator = torch.Generator().manual_seed(data.draw(st.integers(0, 999)))
    prototypes = torch.randint(256, (count, 1, 8, 8), generator=generator)
    model = nearest_prototype(prototypes, names if known == "stored" else None)
    outputs = torch.tensor(list(present)).repeat(12)
    looks_like = outputs.where(torch.rand(len(outputs), generator=generator) < 0.85, (outputs + 1) % count)
    images = (prototypes[looks_like] + torch.randint(-9, 9, (len(outputs), 1, 8, 8), generator=generator)).clamp(0, 255)
    images = images.byte()
    labels = [names[output] for output in outputs]
    truth = int((model(images / 255).argmax(1) == outputs).sum()) / len(outputs)

    path = folder / {"folders": "d", "csv": "d.csv"}.get(form, "d.npz")
    if form == "folders":
        write_folders(path, images, labels)
    elif form == "npz":
        np.savez(path, x=images, y=np.array(labels, dtype=int if numbered else str))
    elif form == "npz with names":
        np.savez(path, x=images, y=outputs, class_names=names)
    else:
        rows = [["label", *(f"pixel{i}" for i in range(64))]]
        rows += [[label, *image.flatten().tolist()] for label, image in zip(labels, images, strict=True)]
        path.write_text("\n".join(",".join(map(str, row)) for row in rows))
    write_tensors(folder / "m", *model.saved())
    flag = f"--class-names {','.join(names)}" if known == "given" else ""
    result = run(f"attack {folder / 'm'} --data {path} {flag} --eps 0 --json")
    if result.exit_code == 0:
        assert json.loads(result.stdout)["clean_accuracy"] == truth
    else:
        assert known == "unknown" and result.exit_code == 2 and "--class-names" in result.stderr


@pytest.mark.parametrize("seed", range(6))
def test_random_checkpoints_give_a_plain_forward_pass_s_accuracy(tmp_path, sample, seed):
    """Through recognition too: random layers, heads, subsets and file forms."""
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    width = int(random.integers(5, 9))
    bodies = [
        [nn.Conv2d(1, width, 5, 2), nn.ReLU(), nn.Conv2d(width, 12, 3, 2), nn.ReLU(), nn.Flatten(), nn.LazyLinear(10)],
        [nn.Conv2d(1, width, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.LazyLinear(10)],
        [nn.Flatten(), nn.Linear(784, 8 * width), nn.ReLU(), nn.LazyLinear(10)],
    ]
    model = nn.Sequential(*bodies[seed % 3])
    model(sample.train.inputs(slice(2)))
    optimizer = torch.optim.Adam(model.parameters(), 4e-3)
    for rows in torch.randint(len(sample.train), (400, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(sample.train.inputs(rows)), sample.train.labels[rows]).backward()
        optimizer.step()
    torch.save(model.state_dict(), "net.pt")
    only = random.choice(10, random.integers(3, 11), replace=False).tolist()
    test = folders_of(tmp_path / "d", sample.test.limited(800), only=only)
    np.savez("d.npz", x=test.stored, y=test.labels)
    with warnings.catch_warnings(action="ignore"):
        assert clean(f"net.pt --data {random.choice(['d', 'd.npz'])}")["clean_accuracy"] == plain_accuracy(model, test)


def test_numbered_labels_stay_right_as_plain_numbers(tmp_path, digits, lenet):
    truth = plain_accuracy(lenet, folders_of(tmp_path / "d", digits, only=[1, 4, 7]))
    data = geoviz.load_dataset("d", whole=True)
    assert [data.class_names[label] for label in data.present_classes()] == ["1", "4", "7"]
    assert geoviz.attack(lenet, data.test.inputs(), data.test.labels.numpy(), eps=0).clean_accuracy == truth > 0.9


def test_numbered_data_with_gaps_still_fits_a_model_of_only_those_classes(tmp_path, digits):
    folders_of(tmp_path / "d", digits, only=[1, 4, 7])
    trained = geoviz.train(data="d", arch="mlp-small", epochs=20, batch_size=8)
    model, data = geoviz.load_model(trained.id), geoviz.load_dataset("d")
    torch.save(model.state_dict(), "bare.pt")
    for each in (model, geoviz.load_model("bare.pt", data=data)):
        found = geoviz.attack(each, data.test.inputs(), data.test.labels, eps=0).clean_accuracy
        assert found == pytest.approx(trained.clean_accuracy) and found > 0.8


@pytest.mark.parametrize(("spelling", "orders"), [("{:02d}", 1), ("{}", 2)])
def test_only_folders_without_padding_may_be_sorted_as_text(tmp_path, digits, spelling, orders):
    write_folders(tmp_path / "d", digits.stored[:12], [spelling.format(number) for number in range(12)])
    data = geoviz.load_dataset("d", whole=True)
    assert len(possible_orders(data.class_names, data.ordered_by, 12, None)) == orders


def test_class_names_may_be_numbers():
    assert geoviz.load_model("mnist-erm", class_names=range(1, 11)).card.class_names[::9] == ("1", "10")


@pytest.mark.parametrize("command", ["attack --eps 0", "certify --n 20", "predict --n 20", "perturb"])
def test_every_command_takes_a_declared_mean_and_std(lenet, command):
    torch.save(lenet.state_dict(), "net.pt")
    card = geoviz.load_model(answer(f"{command} net.pt --mean 0.02 --std 0.9 --limit 4")["model"]).card
    assert (card.mean, card.std) == ((0.02,), (0.9,))


def test_a_declared_mean_doesn_t_drop_a_choice_that_contradicts_it(lenet):
    torch.save(lenet.state_dict(), "net.pt")
    result = run("inspect net.pt --mean 0.5 --std 0.5 --set 'normalization=none (0 to 1)' --limit 2")
    assert result.exit_code == 2 and "can't have 'normalization=none (0 to 1)'" in result.stderr
