import pytest
import torch
from torch.nn import functional as F

from geoviz.data.dataset import InputSpec
from geoviz.data.loading import load_dataset
from geoviz.errors import UserError
from geoviz.evaluation.deepwdc_suites import Perturbation
from geoviz.models.classifier import Classifier, ModelCard
from geoviz.models.networks import clouds
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.steps import finish
from geoviz.transport.vae_training import fit_vae
from tests.helpers import small
from tests.training.test_trainer import prepared, trained


def network(arch, shape):
    return Classifier(ModelCard(arch=arch, spec=InputSpec.of_shape(shape), class_names=tuple("0123456789"), data=""))


@pytest.mark.parametrize(("arch", "millions"), [("resnet18", 11.17), ("preactresnet18", 11.17), ("densenet121", 6.96)])
def test_the_cifar_networks_have_their_known_sizes(arch, millions):
    with torch.device("meta"):
        count = sum(each.numel() for each in network(arch, (3, 32, 32)).parameters())
    assert count / 1e6 == pytest.approx(millions, abs=0.005)


@pytest.mark.parametrize("arch", [name for name, entry in ARCHITECTURES.items() if entry.takes == "cloud"])
def test_the_order_of_a_cloud_s_points_doesn_t_matter(arch):
    model, x = network(arch, (200, 3)).eval(), torch.rand(2, 200, 3)
    torch.testing.assert_close(model(x[:, torch.randperm(200)]), model(x), atol=1e-5, rtol=0)


def test_the_aligned_network_is_blind_to_rotation():
    x = torch.rand(3, 200, 3) ** 2 * torch.tensor([1, 0.6, 0.3])
    turned = Perturbation(kind="cloud", degrees=180)(x, torch.Generator().manual_seed(0))
    torch.testing.assert_close(clouds.Aligned()(turned), clouds.Aligned()(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize(("arch", "sees_others"), [("pointnet-small", False), ("pointnet-context", True)])
def test_only_with_context_do_a_point_s_features_depend_on_the_other_points(arch, sees_others):
    features, x = network(arch, (50, 3)).eval().backbone[:-1], torch.rand(2, 50, 3)
    x[1, 0] = x[0, 0]
    first, second = features(x)[:, :, 0]
    assert torch.allclose(first, second, atol=1e-6) != sees_others


def test_a_network_with_context_refuses_batches_that_could_hold_one_cloud(store):
    data = small(load_dataset("solids"), 7, 4)
    settings = {"arch": "pointnet-context", "epochs": 1, "validation": 0}
    with pytest.raises(UserError, match="batches of at least 3"):
        prepared(data, store, batch_size=2, **settings)
    trainer = prepared(data, store, batch_size=3, **settings)
    trained(trainer)
    assert trainer.history.epochs[0].steps == 3


def test_edge_convolution_is_a_linear_map_of_each_edge():
    layer, x = clouds.EdgeConv(3, 5, neighbours=4).eval(), torch.rand(1, 10, 3)
    own, other = layer.linear.weight.chunk(2)
    for point, result in zip(x[0], layer(x)[0], strict=True):
        near = x[0, (x[0] - point).norm(dim=1).argsort()[:4]]
        edges = torch.cat([point.expand(4, 3), near - point], 1) @ torch.cat([own + other, other], 1).T
        torch.testing.assert_close(result[3:], F.leaky_relu(layer.norm(edges), 0.2).amax(0))


def test_farthest_point_sampling_on_a_line():
    line = torch.tensor([0.0, 1, 2, 4.5, 10])[None, :, None].expand(1, 5, 3)
    assert clouds.farthest_points(line, 4).tolist() == [[4, 0, 3, 2]]


def test_a_cloud_network_learns_the_generated_solids(store):
    trainer = prepared(small(load_dataset("solids"), 400, 120), store, arch="pointnet-small", epochs=3, batch_size=16)
    assert trained(trainer) == "" and trainer.history.clean_accuracy > 0.9


def test_the_colour_vae_learns_cifar(larger_data):
    data = small(load_dataset(larger_data("cifar10")), 1500, 200)
    vae, images = finish(fit_vae(data.train, latent_size=32, epochs=6)), data.test.inputs()
    assert F.mse_loss(vae.decode(vae.encode(images)), images) < 0.8 * images.var(0).mean()
