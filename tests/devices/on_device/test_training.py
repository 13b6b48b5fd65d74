import pytest
import torch
import torchvision

from geoviz.data.loading import load_dataset
from geoviz.graph.host_traffic import HostTraffic
from geoviz.library.in_memory import subject_of
from geoviz.steps import finish
from geoviz.store.files import read_tensors, write_tensors
from geoviz.training.config import TrainConfig
from geoviz.training.methods.catalog import FOR_GIVEN_WEIGHTS
from geoviz.training.methods.classes import METHODS
from geoviz.training.pace import Step
from geoviz.training.trainer import Trainer
from tests.helpers import small

QUICK = {"epochs": 2, "batch_size": 24, "copies": 2, "steps": 2, "teacher_draws": 2, "vae_epochs": 1}


def prepared(data, store, device, **config):
    trainer = Trainer(TrainConfig(**QUICK | config), data.to(device), store)
    finish(trainer.prepare())
    return trainer


def trained(trainer):
    while not trainer.done:
        finish(trainer.train_epoch())
    trainer.conclude()
    return trainer.history


@pytest.mark.parametrize(
    "config",
    [
        *({"method": name} for name in METHODS if name not in FOR_GIVEN_WEIGHTS),
        *({"method": "geodesic", "embedding": name} for name in ("pca", "vae")),
        {"method": "geodesic", "embedding": "vae", "decoding": "move"},
        {"method": "geodesic", "coupling": "entropic", "stored_map": True, "labels": "mixed"},
        {"head": "wdc"},
        {"optimizer": "soap"},
        {"optimizer": "scaled-adamw"},
        {"optimizer": "sgd", "lr": 0.02, "shift": 2},
        {"precision": "bfloat16", "arch": "convnet"},
    ],
    ids=lambda config: "-".join(map(str, config.values())),
)
def test_every_method_trains(sample, store, device, config):
    trainer = prepared(small(sample, 100, 20), store, device, **config)
    weight = next(trainer.model.parameters())
    before = weight.detach().clone()
    history = trained(trainer)
    assert len(history.epochs) == 2 and not history.diverged
    assert weight.device == device and not torch.equal(before, weight)


@pytest.mark.parametrize("config", [{"arch": "pointnet-small", "head": "wdc"}, {"arch": "pointnet-aligned"}])
def test_clouds_train_under_perturbations(store, device, config):
    history = trained(prepared(small(load_dataset("solids"), 48, 12), store, device, perturb="jitter3", **config))
    assert len(history.epochs) == 2 and not history.diverged


@pytest.mark.parametrize("config", [{"method": "gaussian+geodesic"}, {"head": "wdc"}, {"optimizer": "soap"}], ids=str)
def test_a_resumed_run_ends_where_an_unbroken_one_does(sample, store, device, tmp_path, config):
    whole, resumed = (prepared(small(sample, 150, 20), store, device, **config) for _ in range(2))
    finish(whole.train_epoch())
    write_tensors(tmp_path / "checkpoint", *whole.checkpoint())
    resumed.resume(*read_tensors(tmp_path / "checkpoint"))
    trained(whole), trained(resumed)
    for name, value in whole.model.state_dict().items():
        torch.testing.assert_close(resumed.model.state_dict()[name].cpu(), value.cpu(), rtol=0, atol=1e-4)


@pytest.mark.parametrize("method", ["erm", "gaussian", "pgd", "smoothadv", "consistency", "smoothmix", "reach"])
def test_a_step_neither_syncs_nor_uploads(sample, store, device, method):
    trainer = prepared(small(sample, 100, 20), store, device, method=method, shift=2)
    rows = torch.arange(24, device=device)
    trainer._step(Step(rows, 0, 0.1, 0.1, False))
    with HostTraffic() as traffic:
        trainer._step(Step(rows, 1, 0.2, 0.2, False))
    assert not traffic.syncs and not traffic.uploads


def test_given_weights_are_distilled(store, device):
    images = torch.rand(20, 3, 32, 32)
    start = subject_of(torchvision.models.resnet18(num_classes=2).eval(), (images, torch.arange(20) % 2))
    config = TrainConfig(init="given", method="distill+damage", half_crop=True, epochs=1, lr=1e-4)
    trainer = Trainer(config, start.data.to(device), store, watching=False, given=start.model.to(device))
    finish(trainer.prepare())
    assert trained(trainer).epochs[0].loss > 0
