import numpy as np
import ot
import pytest
import torch
import torchvision
from safetensors.torch import save_file

import geoviz
from geoviz.errors import UserError
from geoviz.steps import finish
from geoviz.transport.barycenters import aligned, debiased_barycenter, image_barycenters, simplex_grid
from geoviz.transport.fitting import is_ready, stored_embedding
from geoviz.transport.geodesic import Geodesic
from geoviz.transport.settings import EmbeddingSettings, PairingSettings
from tests.helpers import assert_close, small, tensor
from tests.training.test_trainer import prepared, trained


def test_algorithm_2(oracle):
    given, expected = oracle("debiased_barycenter")
    kernel = (-((tensor(given["support"])[:, None] - tensor(given["support"])) ** 2) / given["eps"]).exp()
    found = debiased_barycenter(
        tensor(given["histograms"]), tensor([given["weights"]]), lambda x: x @ kernel, 5000, 1e-12
    )
    assert_close(found[0], expected["barycenter"], 1e-6)


def test_ink_moves_over_the_grid_and_doesn_t_fade_or_blur():
    steps = torch.arange(28.0)
    blobs = [(-((steps[:, None] - 14) ** 2 + (steps - at) ** 2) / 8).exp()[None] for at in (6, 22, 10)]
    frames = image_barycenters(*blobs[:2], torch.tensor([0, 0.25, 1]))
    torch.testing.assert_close(frames, torch.stack([blobs[0], blobs[2], blobs[1]]), atol=0.05, rtol=0)


def test_a_free_support_barycenter_is_as_good_as_pot_s():
    sets = torch.randn(3, 20, 2).double() * tensor([[[1, 2]], [[2, 1]], [[1, 1]]]) + torch.randn(3, 1, 2)
    uniform = [np.full(20, 1 / 20)] * 3
    theirs = ot.lp.free_support_barycenter(list(sets.numpy()), uniform, sets[0].numpy())
    own = aligned(sets).mean(0).numpy()
    costs = [sum(ot.emd2([], [], ot.dist(centre, each)) for each in sets.numpy()) for centre in (own, theirs)]
    assert costs[0] <= 1.01 * costs[1]
    assert len(simplex_grid(3, 4)) == 15 and torch.equal(simplex_grid(3, 4).sum(1), torch.ones(15))


def test_a_stored_map_carries_unseen_points_as_the_gaussian_map_does(tmp_path):
    stretch, shift = torch.tensor([2.0, 0.5]), torch.tensor([3.0, -1.0])
    geoviz.TransportMap.fit(torch.randn(800, 2), torch.randn(800, 2) * stretch + shift, 0.001).save(tmp_path / "map")
    carry, unseen = geoviz.TransportMap.load(tmp_path / "map"), 0.6 * torch.randn(200, 2)
    assert (carry(unseen) - (unseen * stretch + shift)).norm(dim=1).mean() < 0.25
    torch.testing.assert_close(carry(unseen, t=0.5), (unseen + carry(unseen)) / 2)
    with pytest.raises(UserError, match="one shape"):
        carry(torch.zeros(3, 5))


def test_a_map_sends_its_own_sources_where_pot_s_plan_does():
    a, b = torch.randn(9, 3), torch.randn(7, 3)
    costs = ot.dist(a.double().numpy(), b.double().numpy())
    plan = ot.sinkhorn([], [], costs / costs.max(), 0.1)
    assert_close(geoviz.TransportMap.fit(a, b, 0.1)(a), (9 * plan @ b.numpy()).tolist(), 5e-3)


def test_a_resnet_pairs_in_its_features_and_the_images_move_in_pixels(store, sample, tmp_path):
    resnet = torchvision.models.resnet18().eval()
    save_file(resnet.state_dict(), tmp_path / "model.safetensors")
    settings, data = EmbeddingSettings(embedding="resnet", resnet_weights=str(tmp_path)), small(sample, 60, 60)
    embedding, (a, b) = finish(stored_embedding(store, data, settings)), (sample.test.of_class(c, 6) for c in (3, 8))
    resnet.fc, normalize = (
        torch.nn.Identity(),
        torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    )
    seen = (normalize(torch.nn.functional.interpolate(x, 64, mode="bilinear").repeat(1, 3, 1, 1)) for x in (a, b))
    features = (torch.nn.functional.normalize(resnet(x)).detach().double().numpy() for x in seen)
    partners = ot.emd([], [], ot.dist(*features)).argmax(1)
    torch.testing.assert_close(Geodesic.between(a, b, embedding, PairingSettings()).at(0.5), (a + b[partners]) / 2)
    trainer = prepared(data, store, method="geodesic", epochs=1, **settings.model_dump())
    trained(trainer)
    assert trainer.history.embedding == "resnet" and len(list(store.root.glob("embeddings/*features*"))) == 1


def test_weights_are_fetched_by_name_and_a_failure_says_what_to_do(store, sample, monkeypatch, tmp_path):
    asked, settings = [], EmbeddingSettings(embedding="resnet", resnet_weights="somebody/some-resnet")

    def offline(*request):
        asked.append(request)
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    assert not is_ready(store, sample, settings) and asked == []
    with pytest.raises(UserError, match=r"no route.*timm/resnet18"):
        finish(stored_embedding(store, sample, settings))
    assert asked == [("somebody/some-resnet", "model.safetensors")]
    save_file({"weight": torch.zeros(2)}, other := tmp_path / "other")
    with pytest.raises(UserError, match="is not a ResNet"):
        finish(stored_embedding(store, sample, settings.model_copy(update={"resnet_weights": str(other)})))
