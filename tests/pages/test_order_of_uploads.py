"""A model and its data can be brought to the Inspect page in either order."""

import io

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from geoviz.data.files.packing import zip_of
from geoviz.library.imports import Import
from geoviz.library.uploads import is_data_set
from tests.pages.test_inspect_page import labelled, newest_import

MODEL_DROP = "A model's file or files, or photographs"


@pytest.fixture(scope="module")
def files():
    """Ten tints, and a network that has learned them."""
    torch.manual_seed(0)
    labels = torch.arange(400) % 10
    images = (0.8 * torch.rand(10, 3, 1, 1)[labels] + 0.2 * torch.rand(400, 3, 8, 8)).mul(255).byte()
    network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10))
    optimizer = torch.optim.Adam(network.parameters(), 0.03)
    for _ in range(150):
        optimizer.zero_grad()
        F.cross_entropy(network(images / 255), labels).backward()
        optimizer.step()
    model, data = io.BytesIO(), io.BytesIO()
    torch.save(network.state_dict(), model)
    np.savez(data, x=images.numpy(), y=labels.numpy())
    return {"model": ("tints.pt", model.getvalue()), "data": ("tints.npz", data.getvalue())}


def ends_in_its_report(app, store):
    findings = newest_import(store).result
    assert findings.data.startswith("tints") and not findings.doubt and findings.best.accuracy > 0.9
    app.run()
    if findings.question:  # So easy a task leaves the activation open.
        app.button(key="reading-0").click().run()
        newest_import(store)
    assert not app.run().error and any("Read as" in each.label for each in app.expander)


def test_a_colour_model_asks_for_its_data_and_goes_on_when_that_comes(open_page, store, files):
    app = open_page("inspection")
    labelled(app.file_uploader, MODEL_DROP).upload(*files["model"]).run()
    newest_import(store)
    assert "labelled colour images" in app.run().info[0].value and not app.error
    assert not any("about right" in each.label for each in app.button)
    labelled(app.file_uploader, MODEL_DROP).upload(*files["data"]).run()
    ends_in_its_report(app, store)


def test_data_that_comes_during_the_search_replaces_it(open_page, store, files):
    app = open_page("inspection")
    labelled(app.file_uploader, MODEL_DROP).upload(*files["model"]).run()
    (first,) = store.jobs("imports")
    app.file_uploader(key="data_file").upload(*files["data"]).run()
    assert Import.read(first).status.state == "cancelled"
    ends_in_its_report(app, store)


def test_a_zip_of_images_is_data_and_a_zip_of_weights_is_not(files):
    images = [(f"cat/{number}.png", b"") for number in range(3)]
    assert is_data_set("pets.ZIP", zip_of([*images, ("labels.csv", b"")]))
    assert not is_data_set("model.zip", zip_of([files["model"], images[0]]))
    assert not is_data_set("model.zip", zip_of([("config.json", b"{}"), *images]))
    assert not is_data_set("cut.zip", zip_of(images)[:40]) and not is_data_set(*files["model"])


def test_data_waits_for_its_model(open_page, store, files):
    app = open_page("inspection")
    app.file_uploader(key="data_file").upload(*files["data"]).run()
    assert "Now drop in its model" in app.info[0].value and not app.error and not store.jobs("inspections")
    labelled(app.file_uploader, MODEL_DROP).upload(*files["model"]).run()
    ends_in_its_report(app, store)
