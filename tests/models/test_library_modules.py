"""Networks of timm and transformers that a user passes as modules."""

import contextlib
import itertools

import pytest
import timm
import torch
from torch import nn

from geoviz.evaluation.attacks.surrogate import Surrogate
from geoviz.models.adapter import adapted
from geoviz.models.analysis.behaviour import examine
from geoviz.models.analysis.randomness import RandomSources
from geoviz.models.library_networks import build_core
from geoviz.models.transformers_networks import import_transformers
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import SmoothingSettings
from tests.models.test_library_networks import original

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}


def irregularity(model):
    adapter, images = adapted(model.eval(), torch.rand(2, 3, 32, 32))
    sources = RandomSources(adapter)
    with sources.borrowed():
        return examine(adapter, sources, images).irregularity


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_efficientnet"])
def test_timms_are_fixed_functions(name):
    assert irregularity(timm.create_model(name, drop_path_rate=0.5)) == ""


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("vit", SMALL),
        ("beit", SMALL | {"use_relative_position_bias": True}),
        ("dinov2", SMALL),
        ("swin", {"image_size": 32, "depths": [2], "num_heads": [1], "embed_dim": 8, "window_size": 4}),
        ("resnet", {"depths": [1], "hidden_sizes": [16]}),
    ],
)
def test_transformers_are_fixed_functions(family, config):
    transformers = import_transformers()
    config = transformers.AutoConfig.for_model(family, **config)
    assert irregularity(transformers.AutoModelForImageClassification.from_config(config)) == ""


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("library", ["timm", "transformers"])
def test_a_vit_is_certified_in_batches_and_attacked_at_any_batch_size(library, stored):
    spec, model, _ = original(library)
    model = build_core(spec, model.state_dict()) if stored else model
    images = torch.rand(2, 3, 32, 32)
    assert Sampler(model, images, SmoothingSettings(sigma=0.25), None).engine in ("fast", "batched")
    adapter, _ = adapted(model, images)
    more = torch.rand(3, 3, 32, 32)
    assert torch.equal(Surrogate(adapter, images, rewrite=True)(more).argmax(dim=1), adapter(more).argmax(dim=1))


def test_a_decorators_unused_generator_is_no_state_but_what_it_holds_may_be():
    @contextlib.contextmanager
    def counting(counter):
        if counter:
            next(counter)
        yield

    def model_with(counter):
        class Decorated(nn.Flatten):
            @counting(counter)
            def forward(self, images):
                return super().forward(images)

        return Decorated()

    assert irregularity(model_with(None)) == ""
    assert irregularity(model_with(itertools.count())) == "changes its own state at each call"
