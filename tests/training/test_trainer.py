import pytest
import torch

from geoviz.data.dataset import Dataset, Split
from geoviz.errors import UserError
from geoviz.steps import finish
from geoviz.store.files import read_tensors, write_tensors
from geoviz.training.config import TrainConfig
from geoviz.training.optimizer import learning_rate
from geoviz.training.trainer import Trainer
from tests.helpers import small


def prepared(data, store, **config):
    trainer = Trainer(TrainConfig(**config), data, store)
    finish(trainer.prepare())
    return trainer


def trained(trainer):
    while not trainer.done:
        finish(trainer.train_epoch())
    return trainer.conclude()


@pytest.mark.parametrize(
    "config",
    [
        {"method": "erm", "optimizer": "sgd", "lr": 0.1, "schedule": "steps"},
        {"method": "pgd+geodesic", "norm": "linf", "eps": 0.05, "steps": 2, "labels": "mixed", "embedding": "pca"},
        {"method": "gaussian+geodesic", "embedding": "vae", "synthetic_ratio": 1.5, "validation": 0},
        {"method": "geodesic", "coupling": "entropic", "barycentric_map": True, "regularize": False},
        {"method": "geodesic", "augment": False, "reg_form": "excess"},
    ],
)
def test_methods_learn(sample, store, config):
    trainer = prepared(small(sample), store, arch="mlp", epochs=3, batch_size=32, **config)
    assert trained(trainer) == "" and trainer.history.clean_accuracy > 0.75


def test_the_regulariser_doesn_t_teach_a_noisy_model_to_doubt_clean_images(sample, store):
    trainer = prepared(
        small(sample, 2000), store, method="gaussian+geodesic", arch="mlp", epochs=5, reg_weight=0.1, batch_size=32
    )
    trained(trainer)
    assert trainer.history.clean_accuracy > 0.8


def test_synthetic_samples_come_in_the_ratio_asked_for(sample, store):
    trainer = prepared(
        small(sample, 200),
        store,
        method="geodesic",
        synthetic_ratio=2.5,
        batch_size=100,
        validation=0,
        regularize=False,
    )
    sizes = []
    trainer.model.register_forward_hook(
        lambda module, inputs, output: sizes.append(len(output)) if module.training else None
    )
    finish(trainer.train_epoch())
    assert sizes == [350, 350]


@pytest.mark.parametrize(
    "config",
    [
        {"method": "gaussian+geodesic"},
        {"method": "pgd", "steps": 1, "optimizer": "sgd"},
        {"method": "consistency+geodesic+mixup", "head": "wdc", "perturb": "affine", "stored_map": True},
        {"method": "barycenter+augmix", "arch": "mlp-small"},
        {"method": "reach", "optimizer": "soap"},
        {"method": "gaussian", "optimizer": "scaled-adamw", "arch": "convnet"},
    ],
)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(sample, store, tmp_path, config):
    whole, resumed = (prepared(small(sample, 600), store, epochs=2, batch_size=32, **config) for _ in range(2))
    finish(whole.train_epoch())
    write_tensors(tmp_path / "checkpoint", *whole.checkpoint())
    resumed.resume(*read_tensors(tmp_path / "checkpoint"))
    trained(whole), trained(resumed)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_a_diverged_run_says_so_and_keeps_its_last_good_weights(sample, store):
    trainer = prepared(small(sample), store, arch="mlp", epochs=3, optimizer="sgd", lr=0.1, batch_size=32)
    finish(trainer.train_epoch())
    good = {name: value.clone() for name, value in trainer.model.state_dict().items()}
    trainer.config = trainer.config.model_copy(update={"lr": 1e6})
    assert "diverged in epoch 2" in trained(trainer)
    torch.testing.assert_close(trainer.model.state_dict(), good, rtol=0, atol=0)


def test_the_paper_s_weight_collapses_and_the_run_says_so(sample, store):
    trainer = prepared(
        small(sample, 2000), store, method="geodesic", reg_weight=5, reg_every=1, epochs=2, batch_size=32
    )
    assert "guessing" in trained(trainer)


def test_unbounded_points_train_on_the_same_loop(store):
    labels = torch.arange(400) % 2
    points = Split(torch.randn(400, 2) + 8 * labels[:, None] - 4, labels)
    trainer = prepared(
        Dataset("blobs", "Blobs", ("a", "b"), points, points), store, arch="mlp", method="pgd+geodesic", epochs=4
    )
    assert trained(trainer) == "" and trainer.history.clean_accuracy > 0.99


def test_a_method_s_spelling_is_made_canonical_and_its_defaults_stored():
    config = TrainConfig(method=" Geodesic ", sigma=0.3)
    assert config.method == "erm+geodesic" and "sigma" not in config.model_dump()
    assert config.model_dump()["t_max"] == 0.4 and TrainConfig(**config.model_dump()) == config


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"method": "gausian"}, "Did you mean 'gaussian'"),
        ({"method": "pgd+gaussian"}, "one base"),
        ({"sigam": 1}, "Did you mean 'sigma'"),
        ({"method": "gaussian", "sigma": -1}, "sigma"),
        ({"lr": float("nan")}, "lr"),
        ({"batch_size": 0}, "--batch-size"),
        ({"arch": "lenet6"}, "Did you mean 'lenet"),
    ],
)
def test_bad_settings_name_the_cause(config, cause):
    with pytest.raises(UserError, match=cause):
        TrainConfig(**config)


def test_a_run_won_t_resume_on_other_data(sample, store):
    begun, other = (prepared(small(sample, size), store, arch="mlp") for size in (100, 101))
    with pytest.raises(UserError, match="has changed"):
        other.resume(*begun.checkpoint())


def test_a_tiny_validation_split_doesn_t_make_a_good_run_look_collapsed(sample, store):
    assert trained(prepared(small(sample, 300), store, arch="mlp", validation=0.003, batch_size=16)) == ""


@pytest.mark.parametrize(("done", "share"), [(0, 0.05), (0.05, 1), (0.525, 0.5), (1, 0), (1.01, 0)])
def test_the_linear_schedule_warms_up_and_falls_to_zero(done, share):
    assert learning_rate(TrainConfig(schedule="linear", lr=0.2), done) == pytest.approx(0.2 * share)
