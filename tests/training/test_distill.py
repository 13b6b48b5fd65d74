from dataclasses import replace

import pytest
import timm
import torch
import torchvision

from geoviz.errors import UserError
from geoviz.library.in_memory import subject_of
from geoviz.models.calling import logits_of
from geoviz.steps import finish
from geoviz.training.config import TrainConfig
from geoviz.training.hidden_states import read_states, whole_states
from geoviz.training.methods.catalog import ADD_ONS
from geoviz.training.methods.consistency import Consistency
from geoviz.training.methods.method import Batch
from tests.helpers import small
from tests.owners import digit_net
from tests.training.test_fine_tuning import prepared
from tests.training.test_trainer import trained


def on_random_images(network):
    return subject_of(network.eval(), (torch.rand(20, 3, 32, 32), torch.arange(20) % 2))


def test_states_are_the_outputs_of_whole_blocks():
    network = torchvision.models.resnet18().eval()
    images = torch.rand(2, 3, 32, 32)
    first = network.layer1(network.maxpool(network.bn1(network.conv1(images)).relu()))
    found = read_states(network, images, whole_states(network, images, 2))
    torch.testing.assert_close(found, [first, network.layer2(first)])


def test_only_the_early_weights_change_and_no_statistics(store):
    start = on_random_images(torchvision.models.resnet18(num_classes=2))
    trained(trainer := prepared(start, store, method="distill+damage", half_crop=True, epochs=1, batch_size=8))
    before, after = (model.backbone.core.model.state_dict() for model in (start.model, trainer.model))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {name.split(".")[0] for name in changed} == {"conv1", "bn1", "layer1", "layer2"}
    assert not any("running" in name for name in changed)


@pytest.mark.parametrize("half_crop", [False, True])
def test_the_loss_is_zero_until_the_inputs_are_spoiled(store, half_crop):
    start = on_random_images(torchvision.models.resnet18(num_classes=2))
    trainer = prepared(start, store, method="distill+damage", sigma=0, half_crop=half_crop)
    rows = torch.arange(4)
    batch = Batch(trainer.train.inputs(rows), trainer.train.labels[rows], rows, step=0, done=0, classes=2)
    distill, damage = trainer.methods.values()
    trainer.model.train()
    assert distill.loss(batch) == 0 < distill.loss(damage.augment(batch))


def test_a_transformer_is_matched_in_its_residual_stream(store):
    network = timm.create_model("vit_tiny_patch16_224", img_size=32, depth=4, num_classes=2)
    trained(trainer := prepared(on_random_images(network), store, method="distill", epochs=1))
    after = trainer.model.backbone.core.model
    assert not torch.equal(after.blocks[0].mlp.fc1.weight, network.blocks[0].mlp.fc1.weight)
    assert torch.equal(after.blocks[3].mlp.fc1.weight, network.blocks[3].mlp.fc1.weight)


def test_it_gains_accuracy_under_noise_and_resumes_exactly(sample, store):
    start = subject_of(digit_net(), sample)
    start = replace(start, data=small(start.data, 600, 300))
    config = {"method": "distill", "sigma": 0.7, "depth": 1, "epochs": 3, "batch_size": 20, "lr": 0.003}
    unbroken, first, second = (prepared(start, store, **config) for _ in range(3))
    trained(unbroken)
    test = start.data.test
    noisy = test.inputs() + 0.7 * torch.randn(test.inputs().shape)
    before, after = (
        (logits_of(model, noisy).argmax(dim=1) == test.labels).float().mean() for model in (start.model, unbroken.model)
    )
    assert after > before + 0.1
    finish(first.train_epoch())
    second.resume(*first.checkpoint())
    trained(second)
    torch.testing.assert_close(second.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("add_on", [name for name in ADD_ONS if name not in ("manifoldmixup", "augmix")])
def test_it_takes_the_add_ons(sample, store, add_on):
    start = subject_of(digit_net(), sample)
    start = replace(start, data=small(start.data, 24, 8))
    trained(trainer := prepared(start, store, method=f"distill+{add_on}", epochs=1, lr=1e-4, validation=0))
    assert trainer.history.epochs[0].loss > 0


def test_it_trains_in_bfloat16(store):
    start = on_random_images(torchvision.models.resnet18(num_classes=2))
    trained(trainer := prepared(start, store, method="distill", precision="bfloat16", epochs=1, lr=1e-4))
    assert trainer.history.epochs[0].loss > 0 and not trainer.history.diverged


def test_the_refit_changes_the_last_layer_alone_and_brings_the_logits_nearer(sample, store):
    start = subject_of(digit_net(), sample)
    start = replace(start, data=small(start.data, 400, 200))
    trainer = prepared(start, store, method="distill", sigma=0.7, refit_share=1, epochs=1)
    trained(trainer)
    changed = [
        not torch.equal(*pair) for pair in zip(start.model.parameters(), trainer.model.parameters(), strict=True)
    ]
    assert changed == [False] * (len(changed) - 2) + [True, True]
    images = start.data.test.inputs()
    noisy = images + 0.7 * torch.randn(images.shape)
    before, after = (
        (logits_of(model, noisy) - logits_of(start.model, images)).square().mean()
        for model in (start.model, trainer.model)
    )
    assert after < 0.7 * before


DISTILLING = {"method": "consistency", "gaussian_share": 0.5, "distill_weight": 7}


def test_the_gaussian_start_adds_the_error_of_the_later_states(store):
    network = torchvision.models.resnet18(num_classes=2)
    trainer = prepared(on_random_images(network), store, sigma=0, **DISTILLING)
    rows = torch.arange(8)
    images, labels = trainer.train.inputs(rows), trainer.train.labels[rows]
    early = Batch(images, labels, rows, step=0, done=0.4, classes=2)

    def states_and_logits(module):
        stem = module.maxpool(module.bn1(module.conv1(images)).relu())
        at_two_thirds = module.layer3[0](module.layer2(module.layer1(stem)))
        return at_two_thirds, module.layer4(module.layer3[1](at_two_thirds)), module(images)

    *targets, _ = states_and_logits(network.eval())
    *states, logits = states_and_logits(network.train())  # Batch statistics alone set the student apart.
    error = sum((state - target).square().mean() / target.var() for state, target in zip(states, targets, strict=True))
    trainer.model.train()
    loss = trainer.methods["consistency"].loss(early)
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(logits, labels) + 7 * error, rtol=1e-3, atol=0)
    assert trainer.methods["consistency"].loss(replace(early, done=0.6)) < loss - 3 * error


def test_a_resumed_run_keeps_the_original_as_its_teacher(sample, store):
    start = subject_of(digit_net(), sample)
    start = replace(start, data=small(start.data, 60, 20))
    config = DISTILLING | {"gaussian_share": 0.9, "epochs": 2, "batch_size": 20, "lr": 0.003}
    unbroken, first, second = (prepared(start, store, **config) for _ in range(3))
    trained(unbroken)
    finish(first.train_epoch())
    second.resume(*first.checkpoint())
    trained(second)
    torch.testing.assert_close(second.model.state_dict(), unbroken.model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    "change, remedy",
    [
        ({"init": None}, "--init"),
        ({"gaussian_share": 0}, "--gaussian-share"),
        ({"method": "consistency+manifoldmixup"}, "Use mixup"),
    ],
)
def test_a_weight_that_could_do_nothing_is_refused(change, remedy):
    with pytest.raises(UserError, match=remedy):
        TrainConfig(**DISTILLING | {"init": "mnist-erm"} | change)


def test_a_network_without_a_hidden_state_is_refused(store):
    linear = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 32 * 32, 2))
    with pytest.raises(UserError, match="no hidden state"):
        prepared(on_random_images(linear), store, **DISTILLING)


def test_the_cost_counts_one_copy_and_the_teacher_in_the_gaussian_start():
    def cost(**settings):
        options = TrainConfig(init="mnist-erm", method="consistency", copies=2, **settings).method_options()
        return Consistency.cost(options["consistency"])

    assert cost(gaussian_share=0.5) == pytest.approx(0.75 * cost(gaussian_share=0))
    assert cost(gaussian_share=0.5) < cost(gaussian_share=0.5, distill_weight=7) < cost(gaussian_share=0)
