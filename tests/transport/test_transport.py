import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from geoviz.data.dataset import InputSpec
from geoviz.steps import finish
from geoviz.transport import fitting
from geoviz.transport.couplings import entropic_coupling, exact_coupling, sinkhorn, squared_distances
from geoviz.transport.embeddings import Pixels
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.pairing import pair
from geoviz.transport.partners import draw_partners
from geoviz.transport.settings import PairingSettings
from tests.helpers import assert_close, small, tensor


def test_points_move_once_along_the_optimal_pairs(oracle):
    given, expected = oracle("exact_assignment")
    x0, x1 = tensor(given["x0"]), tensor(given["x1"])
    path = Geodesic.between(x0, x1, Pixels(InputSpec.of(x0)), PairingSettings())
    assert_close(path.at(given["t"]), expected["x_t"])
    assert_close(path.frames(torch.tensor([0, given["t"]]))[1], expected["x_t"])
    assert path.mean_squared_length == expected["w2_squared"]


@pytest.mark.parametrize("name", ["sinkhorn_2x2", "sinkhorn_underflow"])
def test_sinkhorn_closed_forms(oracle, name):
    given, expected = oracle(name)
    assert_close(sinkhorn(tensor([given["cost"]]), given["eps"], 1e-9).plan[0], expected["plan"], 1e-6)


def test_barycentric_map_with_unequal_sizes(oracle):
    given, expected = oracle("sinkhorn_projection_3x4")
    coupling = entropic_coupling(tensor([given["x0"]]), tensor([given["x1"]]), given["eps"], 1e-10)
    assert_close(coupling.plan[0], expected["plan"], 1e-6)
    assert_close(coupling.barycentric_map(tensor([given["x1"]]))[0], expected["projection"], 1e-6)


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 1000))
def test_batched_couplings_match_pot(n, m, seed):
    generator = torch.Generator().manual_seed(seed)
    sources, targets = (torch.randn(3, size, 4, generator=generator, dtype=torch.float64) for size in (n, m))
    exact, entropic = exact_coupling(sources, targets + 3), entropic_coupling(sources, targets + 3, 0.1, 1e-9)
    assert exact.converged and entropic.converged
    for problem in range(3):
        cost = ot.dist(sources[problem].numpy(), targets[problem].numpy() + 3)
        assert (exact.plan[problem].numpy() * cost).sum() == pytest.approx(ot.emd2([], [], cost))
        truth = ot.sinkhorn(ot.unif(n), ot.unif(m), cost / cost.max(), 0.1, stopThr=1e-12)
        np.testing.assert_allclose(entropic.plan[problem], truth, atol=1e-7)


def test_sinkhorn_converges_on_digits_and_says_when_it_doesn_t(sample):
    threes, fives = (sample.test.of_class(label, 128).flatten(1)[None] for label in (3, 5))
    assert entropic_coupling(threes, fives, 0.01).converged
    unscaled = sinkhorn(squared_distances(threes, fives), 0.01, max_iterations=50)
    assert not unscaled.converged and unscaled.marginal_error > 0.1


def test_partners_are_drawn_from_the_plan_s_rows():
    sources, targets = torch.tensor([[0.0], [10.0]]), torch.tensor([[-1.0], [5.0], [11.0]])
    partners = pair(
        sources.expand(900, -1, -1), targets.expand(900, -1, -1), PairingSettings(), torch.Generator()
    ).partners
    assert_close(partners[:, 0].bincount(minlength=3) / 900, [2 / 3, 1 / 3, 0], 0.06)
    assert partners[:, 1].min() == 1


@given(
    st.lists(st.integers(1, 20), min_size=2, max_size=4),
    st.integers(1, 9),
    st.sampled_from(["exact", "entropic", "random"]),
)
def test_every_example_gets_a_partner_in_another_class(sizes, chunk, coupling):
    labels = torch.repeat_interleave(torch.arange(len(sizes)) * 2, torch.tensor(sizes))
    generator = torch.Generator().manual_seed(0)
    codes, settings = (
        torch.randn(len(labels), 3, generator=generator),
        PairingSettings(coupling=coupling, sinkhorn_eps=0.1),
    )
    assert (labels[finish(draw_partners(codes, labels, chunk, settings, generator)).rows] != labels).all()


def test_transport_finds_nearer_partners_than_chance(sample):
    codes, labels = sample.test.stored.flatten(1), sample.test.labels

    def distance(coupling):
        rows = finish(draw_partners(codes, labels, 128, PairingSettings(coupling=coupling), torch.Generator())).rows
        return (codes[rows].float() - codes.float()).square().mean()

    assert distance("exact") < 0.85 * distance("random")


def test_pca_keeps_what_numpy_s_leading_singular_vectors_keep(sample):
    split = sample.test.limited(1000)
    singular = np.linalg.svd((x := split.inputs().flatten(1).numpy()) - x.mean(0), compute_uv=False)
    assert fitting.fit_pca(split, 10).encode(split.stored).square().sum() == pytest.approx(
        (singular[:10] ** 2).sum(), rel=1e-3
    )


def test_a_vae_is_trained_once_and_then_reused(store, sample):
    data, vae = small(sample, 256), fitting.EmbeddingSettings(embedding="vae", latent_size=5)
    assert not fitting.is_ready(store, data, vae)
    trained = finish(fitting.stored_embedding(store, data, vae))
    assert list(fitting.stored_embedding(store, data, vae)) == []
    images = data.test.inputs()
    assert torch.equal(finish(fitting.stored_embedding(store, data, vae)).encode(images), trained.encode(images))
    assert (trained.decode(trained.encode(images)) - images).square().mean() < 0.08
