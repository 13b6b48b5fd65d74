import numpy as np
import pytest
import torch
from scipy.stats import norm

import geoviz
from geoviz.graph.host_traffic import HostTraffic
from geoviz.models.calling import placed
from geoviz.smoothing.noise import Noise
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import SmoothingSettings
from tests.helpers import Function, half_space


def own_votes(model, images, sampler, group, start, stop):
    """By the model itself, one image at a time, in float64 on the CPU."""
    noise = sampler.noise(group, start, stop).cpu().double()
    answers = [model.double()(image.double() + noise).argmax(dim=1) for image in images]
    return torch.stack([each.bincount(minlength=11) for each in answers])


def test_a_model_on_the_named_device_is_not_copied(lenet, device):
    assert placed(lenet.to(device), device.type) is lenet


def test_the_radius_of_a_half_space_is_its_distance(device):
    points = torch.tensor([[0.3, 0.0], [0.8, 5.0], [-0.5, 1.0]])
    certificate = geoviz.certify(half_space([1, 0]), points, torch.tensor([1, 1, 0]), 0.5, n=20_000, device=device)
    distances = points[:, 0].abs().numpy()
    assert certificate.tally.votes / 20_000 == pytest.approx(norm.cdf(distances / 0.5), abs=0.012)
    assert (certificate.tally.proved <= distances).all() and (certificate.tally.proved > distances - 0.06).all()


@pytest.mark.parametrize("batch_size", [None, 50])
def test_the_fast_engine_casts_the_models_own_votes(lenet, digits, device, batch_size):
    images = digits[0][:3]
    sampler = Sampler(placed(lenet, device), images, SmoothingSettings(sigma=0.6), batch_size)
    assert sampler.engine == "fast"
    for rows, start, stop in (([0, 1, 2], -20, 0), ([2, 0], 0, 16), ([2], 16, 90), ([0, 1, 2], 90, 1400)):
        counts = sampler.count_votes(1, torch.tensor(rows), start, stop)
        assert (counts - own_votes(lenet, images[rows], sampler, 1, start, stop)).abs().max() <= 1


def test_a_gpu_never_reuses_the_seeds_of_shorter_blocks(device):
    """Version 0.1 drew blocks of 64 on every device, and its runs can be resumed."""
    on_cpu, on_gpu = (Noise((10,), 1.0, 0, 1, each) for each in (torch.device("cpu"), device))
    assert on_cpu.block != on_gpu.block and abs(on_cpu._first_seed - on_gpu._first_seed) > 10**8


def test_looking_ahead_changes_no_certificate(lenet, digits, device):
    ahead, stepwise = (
        geoviz.certify(lenet, *digits, 0.4, n=600, radii=(0, 0.3, 0.6), device=device, batch_size=size).tally
        for size in (None, 16)
    )
    for name in ("chosen", "draws", "votes", "proved"):
        assert np.array_equal(getattr(ahead, name), getattr(stepwise, name))


def test_small_rounds_share_a_batch(lenet, digits, device):
    sampler = Sampler(placed(lenet, device), digits[0], SmoothingSettings(sigma=0.25), 1200)
    rows = torch.arange(3)
    sampler.count_votes(0, rows, 1, 20)
    with HostTraffic() as traffic:
        for start in range(20, 400, 20):
            sampler.count_votes(0, rows[: 3 - start // 200], start, start + 20)
    assert not traffic.syncs and not traffic.uploads


def test_batches_share_a_sync_and_upload_nothing(lenet, digits, device):
    sampler = Sampler(placed(lenet, device), digits[0], SmoothingSettings(sigma=0.1), 25)
    with HostTraffic() as traffic:
        sampler.count_votes(0, torch.arange(1), 1, 801)  # 32 batches
    assert traffic.syncs.total() <= 6 and traffic.uploads.total() == 1


def test_a_model_that_draws_is_certified_row_by_row(device):
    model = Function(lambda x, layer: layer(x + 0.5 * torch.randn_like(x)), half_space([1, 0]))
    with pytest.warns(match="one input at a time"):
        certificate = geoviz.certify(model, torch.tensor([[0.5, 0.0]]), torch.tensor([1]), 0.5, n=500, device=device)
    assert certificate.tally.votes[0] / 500 == pytest.approx(norm.cdf(0.5 / 0.5**0.5), abs=0.07)


@pytest.mark.parametrize("precision", ["float32", "tf32", "bfloat16"])
def test_commands_certify_and_predict(command, precision):
    options = f"mnist-gaussian --n 200 --limit 8 --precision {precision}"
    assert command(f"certify {options} --radii 0,0.25")["certified_accuracy"][0] >= 0.75
    assert command(f"predict {options}")["accuracy"] >= 0.75


def test_the_smoothed_module_answers_on_the_device(device):
    smoothed = geoviz.Smoothed(half_space([1, 0]), sigma=0.5, n=20_000, alpha=1e-6).to(device)
    predictions, radii = smoothed(torch.tensor([[0.0, 0.0], [-0.63, 1.0], [9.0, 0.0]], device=device))
    assert predictions.device == radii.device == device
    assert predictions.tolist() == [-1, 0, 1] and radii.tolist() == [0, 0.5, 1.5]
