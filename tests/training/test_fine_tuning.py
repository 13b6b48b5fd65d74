import json
from dataclasses import replace

import pytest
import torch
import torchvision
from torch import nn

import geoviz
from geoviz.errors import UserError
from geoviz.library.in_memory import subject_of
from geoviz.models.calling import logits_of
from geoviz.steps import finish
from geoviz.training.config import TrainConfig
from geoviz.training.hidden_states import changing_states, whole_states
from geoviz.training.methods.classes import METHODS
from geoviz.training.trainer import Trainer
from tests.cli.test_cli import run
from tests.helpers import Function, small
from tests.owners import digit_net, save_as_data_parallel
from tests.training.test_trainer import trained


@pytest.fixture
def start(sample):
    subject = subject_of(digit_net(), sample)
    return replace(subject, data=small(subject.data, 120, 100))


def prepared(start, store, **config):
    trainer = Trainer(TrainConfig(init="given", **config), start.data, store, watching=False, given=start.model)
    finish(trainer.prepare())
    return trainer


@pytest.mark.parametrize("method", METHODS)
def test_every_method_goes_on_from_given_weights_and_leaves_them_alone(start, store, method):
    images = start.data.test.inputs()
    before = logits_of(start.model, images)
    trainer = prepared(start, store, method=method, epochs=1, batch_size=30, lr=1e-4, sigma=0.1, steps=1, copies=2)
    trained(trainer)
    assert trainer.history.clean_accuracy > 0.8  # which four steps can't reach from new weights
    assert not torch.allclose(logits_of(trainer.model, images), before, atol=1e-4)
    assert torch.equal(logits_of(start.model, images), before)


def test_a_timed_run_ends_on_time_and_resumes_exactly_with_its_dropout(start, store, steps_a_minute):
    steps_a_minute(30)
    config = {"method": "gaussian", "minutes": 1, "epochs": 3, "batch_size": 30}
    unbroken, first, second = (prepared(start, store, **config) for _ in range(3))
    trained(unbroken)
    assert [epoch.steps for epoch in unbroken.history.epochs] == [10, 10, 10]
    assert unbroken.history.seconds == 60
    finish(first.train_epoch())
    second.resume(*first.checkpoint())
    torch.manual_seed(7)
    trained(second)
    torch.testing.assert_close(second.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)


def test_steps_that_are_longer_than_an_epoch_don_t_multiply_the_time(start, store, steps_a_minute):
    steps_a_minute(2)
    trained(trainer := prepared(start, store, minutes=1, epochs=10))
    assert trainer.history.seconds == 60


def test_the_clean_share_enters_batch_norm_s_statistics(start, store):
    def variance(share):
        trained(
            trainer := prepared(
                start, store, method="gaussian", sigma=2, clean_share=share, epochs=10, batch_size=30, lr=1e-9
            )
        )
        return float(trainer.model.backbone.core.model.bn1.running_var.mean())

    assert variance(0.5) == pytest.approx((variance(0) + variance(1)) / 2, rel=0.1)
    assert variance(1) < 0.3 * variance(0)


def test_a_network_with_auxiliary_outputs_trains(store):
    network = torchvision.models.googlenet(num_classes=2, init_weights=False)
    start = subject_of(network.eval(), (torch.rand(10, 3, 32, 32), torch.arange(10) % 2))
    trained(trainer := prepared(start, store, epochs=1, validation=0))
    assert len(trainer.history.epochs) == 1


def test_a_state_that_a_skip_connection_passes_by_is_not_mixed():
    def residual(x, first, second, third):
        x = first(x).relu()  # state 0
        x = x + second(x).tanh()  # states 1, which the skip passes by, and 2
        return third(x.relu().relu().relu().relu().relu())

    model = Function(residual, *(nn.Linear(4, 4) for _ in range(3)))
    inputs = torch.randn(2, 4)
    assert whole_states(model, inputs, 2) == [3, 5]
    with changing_states(model, lambda number, state: state.flip(0) if number == 2 else state):
        swapped = model(inputs)
    torch.testing.assert_close(swapped, model(inputs).flip(0))


def test_settings_that_a_run_doesn_t_use_stay_out_of_its_key():
    assert not {"init", "minutes", "flip", "halve", "clean_share"} & TrainConfig(method="gaussian").model_dump().keys()
    assert "gaussian_share" not in TrainConfig(method="consistency").model_dump()


def test_train_starts_from_a_checkpoint_with_its_declared_facts(tmp_path, reader_in_process):
    path = save_as_data_parallel(tmp_path / "net.pt")
    flags = "--data mnist-sample --mean 0 --std 1 --epochs 1 --train-limit 100 --lr 0.0001 --json"
    summary = json.loads(run(f"train --init {path} {flags}").stdout)
    assert summary["clean_accuracy"] > 0.9
    assert "--init net-" in summary["command"] and "--arch" not in summary["command"]
    assert geoviz.load_model(summary["run"]).card.sources["normalization"] == "declared"


def test_mistakes_about_the_start_name_their_remedy(start, store):
    assert "Name one (--init)" in run("train --mean 0.5").stderr
    with pytest.raises(UserError, match="Set the head to linear"):
        prepared(start, store, head="wdc")
    with pytest.raises(UserError, match="can't take images of half the size"):
        prepared(start, store, halve=True)
    with pytest.raises(UserError, match="takes one size of input only"):
        prepared(start, store, method="distill", half_crop=True)
    with pytest.raises(UserError, match="distill learns from given weights"):
        TrainConfig(method="distill")
    for clash in ({"method": "distill+augmix"}, {"method": "distill", "head": "wdc"}):
        with pytest.raises(UserError, match="distill never reaches"):
            TrainConfig(init="given", **clash)
