import pytest
import torch
from scipy.optimize import linear_sum_assignment
from torch.nn import functional as F

import geoviz
from geoviz.data.dataset import InputSpec, Split
from geoviz.data.loading import load_dataset
from geoviz.models.networks.vae import VAE, PhotoVAE
from geoviz.steps import finish
from geoviz.training.augmenter import GeodesicAugmenter
from geoviz.training.config import TrainConfig
from geoviz.transport.barycenters import Barycenters
from geoviz.transport.clouds import matched_points
from geoviz.transport.embeddings import Latent, Pixels
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.pca import fit_pca
from geoviz.transport.settings import EmbeddingSettings, PairingSettings
from geoviz.transport.vae_training import budget_for, fit_vae

ENDS = torch.tensor([0.0, 1.0])


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def space(name, images, decoding):
    """The VAEs are untrained."""
    spec = InputSpec.of(images)
    if name == "pixels":
        embedding = Pixels(spec)
    elif name == "pca":
        embedding = fit_pca(Split(images, torch.zeros(len(images))), 3)
    else:
        embedding = Latent(spec, {"ink": VAE, "photo": PhotoVAE}[name]((spec.shape[0], 8, 8), 4))
    embedding.decoding = decoding
    return embedding.requires_grad_(False)


@pytest.mark.parametrize("name", ["pixels", "pca", "ink", "photo"])
@pytest.mark.parametrize("decoding", ["fade", "move"])
@pytest.mark.parametrize("shape", [(1, 9, 14), (3, 40, 12), (3, 50, 70)])
def test_a_path_ends_at_the_real_images_and_stays_in_range(name, decoding, shape):
    first, second = noise(5, *shape), noise(5, *shape, seed=1)
    first[0], second[1] = 0, 1  # A flat image has no patch that stands out.
    path = Geodesic.between(first, second, space(name, first, decoding), PairingSettings())
    frames = path.frames(torch.tensor([0, 0.4, 1]))
    partners = torch.cdist(frames[2].flatten(1), second.flatten(1)).argmin(dim=1)
    assert sorted(partners.tolist()) == list(range(5))
    torch.testing.assert_close(frames[[0, 2]], torch.stack([first, second[partners]]), atol=1e-4, rtol=0)
    assert frames.min() >= 0 and frames.max() <= 1
    torch.testing.assert_close(path[torch.tensor([3, 1])].at(0.4), frames[1, [3, 1]], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["ink", "photo"])
def test_a_decoder_that_knows_nothing_gives_a_cross_fade(name):
    first, second = noise(3, 1, 8, 8), noise(3, 1, 8, 8, seed=1)
    embedding = space(name, first, "fade")
    embedding.vae.expand[0].weight.zero_()
    torch.testing.assert_close(Geodesic.joining(first, second, embedding).at(0.3), 0.7 * first + 0.3 * second)


@pytest.mark.parametrize(("decoding", "barycentric"), [("plain", False), ("fade", True)])
def test_plain_decoding_and_the_barycentric_map_give_the_decoder_s_output(decoding, barycentric):
    images = noise(4, 1, 8, 8)
    embedding = space("ink", images, decoding)
    path = Geodesic.between(images, 1 - images, embedding, PairingSettings(barycentric_map=barycentric))
    torch.testing.assert_close(path.at(0), embedding.decode(embedding.encode(images)))


def test_a_moved_disc_is_one_disc_halfway_and_not_two_faint_ones():
    def disc(x):
        rows, columns = torch.meshgrid(torch.arange(64), torch.arange(64), indexing="ij")
        return ((rows - 32) ** 2 + (columns - x) ** 2 < 64).float().expand(1, 3, -1, -1)

    middle = Geodesic.joining(disc(22), disc(42), space("pixels", disc(0), "move")).at(0.5)
    assert middle[0, 0, 32, 32] > 0.9  # A blend has 0 there.
    assert F.mse_loss(middle, disc(32)) < F.mse_loss((disc(22) + disc(42)) / 2, disc(32)) / 3


def test_the_curve_s_ends_are_the_model_s_loss_on_the_real_images(store, sample):
    model = geoviz.load_model("mnist-erm")
    vae = finish(stored_embedding(store, sample, EmbeddingSettings(embedding="vae")))
    ends = [sample.test.of_class(label, 30) for label in (3, 8)]
    curve = geoviz.performance_geodesic(model, *ends, (3, 8), embedding=vae, points=3)
    losses = [F.cross_entropy(model(x), torch.full((30,), y)).item() for x, y in zip(ends, (3, 8), strict=True)]
    assert curve.loss[[0, -1]].tolist() == pytest.approx(losses, abs=1e-5)


@pytest.mark.parametrize("decoding", ["fade", "move"])
def test_training_samples_start_at_the_real_images(decoding):
    images = (255 * noise(12, 3, 8, 8)).byte()
    augmenter = GeodesicAugmenter(images, torch.arange(12) % 3, embedding=space("photo", images / 255, decoding))
    pairs = augmenter.random_pairs(6)
    start, end = augmenter.path(pairs).frames(ENDS)
    torch.testing.assert_close(start, images[pairs] / 255, atol=1e-3, rtol=0)
    partners = torch.cdist(end.flatten(1), images.flatten(1) / 255).min(dim=1)
    assert partners.values.max() < 0.02 and (partners.indices % 3 != pairs % 3).all()


def test_the_corners_of_barycenters_are_the_real_images():
    images = noise(3, 4, 1, 8, 8)
    barycenters = Barycenters.of(images, space("ink", images[0], "fade"))
    torch.testing.assert_close(barycenters.at(torch.eye(3)), barycenters.inputs)
    torch.testing.assert_close(barycenters.inputs.sum(dim=1), images.sum(dim=1))


@pytest.mark.parametrize(("points", "excess"), [(60, 1.0001), (301, 1.25)])
def test_a_cloud_s_points_travel_nearly_as_little_as_they_can(points, excess):
    first, second = noise(1, points, 3), noise(1, points, 3, seed=1) ** 2
    matched = matched_points(first, second)
    costs = torch.cdist(first[0], second[0]).square().numpy()
    assert sorted(matched[0].tolist()) == sorted(second[0].tolist())
    assert (matched - first).square().sum() <= excess * costs[linear_sum_assignment(costs)].sum()


def test_a_cloud_s_path_to_its_shuffled_self_stands_still():
    clouds = noise(3, 40, 3) * torch.tensor([1, 2, 4])[:, None, None]
    path = Geodesic.between(clouds, clouds.flip(0, 1), space("pixels", clouds, "move"), PairingSettings())
    torch.testing.assert_close(path.at(0.5), clouds)


def test_a_stored_run_without_a_decoding_is_plain_and_a_new_one_is_not():
    stored = TrainConfig(method="geodesic", embedding="vae").model_dump()
    assert stored.pop("decoding") == "fade"
    assert TrainConfig(**stored).decoding == "plain" and "--decoding plain" in TrainConfig(**stored).command()


def test_few_images_get_as_many_steps_as_more_unless_epochs_are_given():
    photo = InputSpec.of_shape((3, 224, 448))
    assert budget_for(photo, 80, None).steps == budget_for(photo, 800, None).steps >= 400
    assert budget_for(photo, 80, 7) == ((23, 45), 64, 14)


def test_a_vae_beats_pca_on_few_photographs():
    data = load_dataset("cifar10-sample")
    few, held_out = data.train.limited(80), data.test.limited(100).inputs()
    vae, pca = finish(fit_vae(few, 64, epochs=5)), fit_pca(few, 64)
    errors = [F.mse_loss(each.decode(each.encode(held_out)), held_out) for each in (vae, pca)]
    assert errors[0] < 0.9 * errors[1]
