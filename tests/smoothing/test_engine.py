import copy
import itertools
import sys

import numpy as np
import pytest
import torch
from scipy.stats import norm
from torch import nn

import geoviz
from geoviz.errors import UserError
from geoviz.graph import compiling, winograd
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.sampler import Sampler
from geoviz.smoothing.settings import CertifySettings, SmoothingSettings
from geoviz.smoothing.tally import Tally
from geoviz.steps import finish
from tests.helpers import Function, half_space

PROTOCOLS = [{}, {"live": True}, {"radii": [0, 0.5, 1]}]


@pytest.fixture(scope="module")
def digits(sample):
    test = sample.test.limited(12)
    return geoviz.load_model("mnist-gaussian"), test.inputs(), test.labels


def opaque(model):
    """The same function, which can't be recorded."""
    return Function(lambda x, inner: inner(x.split(len(x))[0]), model)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_votes_are_the_model_s_own_at_any_batch_size(digits, protocol, request):
    if not protocol:
        request.getfixturevalue("two_threads")
    model, images, labels = digits
    settings = CertifySettings(sigma=1.0, n=400, **protocol)
    runs = [
        Certification(m, images, labels, settings, size)
        for m, size in ((model, None), (model, 37), (opaque(model), 50))
    ]
    assert [run.sampler.engine for run in runs] == ["fast", "fast", "batched"]
    first, *others = (finish(run.steps()) for run in runs)
    for other in others:
        np.testing.assert_array_equal(other.tally.votes, first.tally.votes)
        assert torch.equal(other.radii, first.radii)
    assert not np.array_equal(geoviz.certify(*digits, 1.0, n=400, seed=1, **protocol).tally.votes, first.tally.votes)


def test_the_model_itself_settles_ties():
    """Two classes differ only by rounding, which the rewritten model does in another order."""
    model = nn.Sequential(nn.Linear(6, 3), nn.BatchNorm1d(3)).eval()
    with torch.no_grad():
        model[0].weight[1], model[0].bias[1] = model[0].weight[0] * 3, model[0].bias[0] * 3
        model[1].weight[1] = 1 / 3
    points, settings = torch.randn(2, 6), CertifySettings(sigma=1)
    fast, slow = (Sampler(m, points, settings, None) for m in (model, opaque(model)))
    votes = [sampler.count_votes(0, torch.arange(2), 0, 2000) for sampler in (fast, slow)]
    assert fast.rewritten and votes[0][:, :2].min() > 50 and (votes[0] - votes[1]).abs().max() <= 20


@pytest.mark.filterwarnings("ignore:.*one input at a time")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_draw_is_used_twice_for_an_image_even_across_a_resume(protocol):
    seen = []

    def spy(x):
        seen.extend(tuple(row) for row in x.tolist() if row[1] != 0)  # Only the check of its state has no noise.
        return torch.stack([0 * x[:, 0], x[:, 0]], 1)

    points, settings = (
        torch.tensor([[0.6, 0, 0], [0.1, 0, 0]]).repeat(5, 1),
        CertifySettings(sigma=1, n=600, **protocol),
    )
    points[:, 2] = 100 * torch.arange(10)
    first = Certification(Function(spy), points, torch.ones(10), settings)
    whole = finish(Certification(Function(spy), points, torch.ones(10), settings).steps())
    seen.clear()
    list(itertools.islice(first.steps(), 3))
    before, halfway = list(seen), Certificate.of(settings, first.tally)
    second = Certification(
        Function(spy), points, torch.ones(10), settings, tally=Tally.from_json(first.tally.to_json())
    )
    seen[:] = before
    resumed = finish(second.steps())
    assert not halfway.finished and len(set(seen)) == len(seen) == resumed.samples_used.sum()
    assert torch.equal(resumed.radii, whole.radii) and (halfway.radii <= whole.radii).all()
    assert len({point[1] for point in seen}) > 2 * resumed.samples_used.max() * 0.6, "the groups' noise must differ"


def test_a_live_run_rises_and_its_hopes_fall(digits):
    run, history = Certification(*digits, CertifySettings(sigma=0.5, n=2000, live=True)), []
    for _ in run.steps():
        now = Certificate.of(run.settings, run.tally)
        history.append((now.accuracy_at(1.0), -round(now.accuracy_at(1.0) + now.open_at(1.0), 9)))
    for series in zip(*history, strict=True):
        assert list(series) == sorted(series) and series[0] < series[-1]
    assert now.open_at(1.0) == 0 and now.average_radius > 1


def test_stopping_gives_the_fixed_table_from_far_fewer_samples():
    points, radii = 1.2 + torch.special.ndtri((torch.arange(400) + 0.5) / 400)[:, None], [0, 0.5, 1, 2]
    fixed, early = (
        geoviz.certify(half_space([1.0]), points, torch.ones(400), 1.0, n=20_000, radii=r) for r in (None, radii)
    )
    assert [early.accuracy_at(r) for r in radii] == pytest.approx([fixed.accuracy_at(r) for r in radii], abs=0.0051)
    assert early.samples_used.sum() < fixed.samples_used.sum() / 6
    assert set(early.radii.tolist()) == set(radii) and early.average_radius is None
    with pytest.raises(UserError, match="full radius"):
        early.tsv()


@pytest.mark.parametrize("wrap", [lambda model: model, opaque])
def test_nan_counts_in_n_as_a_vote_for_nobody(wrap):
    model = wrap(Function(lambda x: torch.cat([x.sqrt() + 1, 0 * x], 1)))
    result = geoviz.certify(model, torch.tensor([[-9.0], [1.0], [9.0]]), [0, 0, 0], 1.0, n=5000)
    assert result.predictions.tolist() == [-1, 0, 0] and 0.88 < result.radii[1] < 1
    assert geoviz.predict(model, torch.tensor([[-9.0], [0.0], [9.0]]), 1.0).tolist() == [-1, -1, 0]


def test_the_caller_s_reduced_precision_is_ignored_and_restored(digits):
    model, images, labels = digits
    truth = geoviz.certify(opaque(model), images, labels, 1.0, n=500).tally.votes
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            np.testing.assert_array_equal(geoviz.certify(opaque(model), images, labels, 1.0, n=500).tally.votes, truth)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert not np.array_equal(geoviz.certify(*digits, 1.0, n=500, precision="bfloat16").tally.votes, truth)


@pytest.mark.usefixtures("two_threads")
def test_the_model_is_certified_in_eval_mode_and_left_as_it_was():
    model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    untouched, points, threads = copy.deepcopy(model).eval(), torch.randn(5, 3), torch.get_num_threads()
    state = torch.get_rng_state()
    results = [geoviz.certify(m, points, torch.zeros(5), 0.5, n=300).radii for m in (model, untouched)]
    assert torch.equal(*results) and model.training and torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == threads
    torch.testing.assert_close(model.state_dict(), untouched.state_dict(), rtol=0, atol=0)


def test_an_image_that_is_given_up_still_gets_its_class():
    result = geoviz.certify(half_space([1.0]), torch.full((20, 1), 0.5), torch.ones(20), 0.5, n=10_000, radii=[1.5])
    assert result.predictions.tolist() == [1] * 20 and result.abstention_rate is None


@pytest.mark.filterwarnings("ignore:.*one input at a time")
@pytest.mark.parametrize("last", [nn.Identity(), Function(lambda x: x + 0.1 * torch.randn_like(x))])
def test_a_model_whose_batch_mixes_is_refused(last):
    geoviz.certify(nn.Sequential(nn.Linear(3, 2), last), torch.randn(4, 3), torch.zeros(4), 1.0, n=100)
    model = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2, track_running_stats=False), last)
    with pytest.raises(UserError, match="not independent"):
        geoviz.certify(model, torch.randn(4, 3), torch.zeros(4), 1.0, n=100)


def test_a_constant_model_gets_the_largest_radius():
    result = geoviz.certify(Function(lambda x: torch.zeros(len(x), 2)), torch.zeros(1, 3), [0], 1.0, n=100)
    assert result.radii.tolist() == pytest.approx([1.50047502412])


def test_hopeless_requests_are_explained_before_any_work():
    never = Function(lambda x: pytest.fail("the model ran"))
    with pytest.raises(UserError, match="at least 10"):
        geoviz.certify(never, torch.zeros(1, 1), [0], 1.0, n=9)
    with pytest.raises(UserError, match="sigma"):
        geoviz.certify(never, torch.zeros(1, 1), [0], 0.0)
    with pytest.warns(UserWarning, match="no radius above 1.5 .* at least 301"):
        result = geoviz.certify(half_space([1.0]), torch.full((1, 1), 9.0), [1], 1.0, n=100, radii=[1, 2])
    assert (result.accuracy_at(1), result.accuracy_at(2)) == (1, 0)


def test_radii_agree_with_art_s(digits):
    smoothing = pytest.importorskip("art.estimators.certification.randomized_smoothing", reason="needs the peers extra")
    model, images, labels = digits
    np.random.seed(0)
    peer = smoothing.PyTorchRandomizedSmoothing(
        model, nn.CrossEntropyLoss(), (1, 28, 28), 10, scale=1.0, device_type="cpu", sample_size=100
    )
    classes, radii = peer.certify(images.numpy(), n=3000, batch_size=500)
    ours = geoviz.certify(model, images, labels, 1.0, n=3000)
    share = torch.special.ndtr(ours.radii).numpy()
    spread = np.sqrt(2 * share * (1 - share) / 3000) * np.sqrt(2 * np.pi) * np.exp(ours.radii.numpy() ** 2 / 2)
    assert (np.abs(ours.radii.numpy() - radii) < 4 * spread).all()
    assert (ours.predictions.numpy() == classes)[radii > 0.1].all() and (radii > 0.1).sum() > 6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_cpu_and_with_the_model_itself(digits):
    model, images, labels = digits
    on_cpu, on_gpu, unrewritten = (
        geoviz.certify(m, images, labels, 0.5, n=20_000, device=device)
        for m, device in ((model, "cpu"), (model, "cuda"), (opaque(model), "cuda"))
    )
    assert np.abs(on_gpu.tally.votes - unrewritten.tally.votes).max() <= 1
    assert np.abs(on_gpu.tally.votes - on_cpu.tally.votes).max() < 400


@pytest.mark.parametrize("kernel", ["right", "wrong", "missing"])
@pytest.mark.usefixtures("two_threads", "usual_kernels")
def test_votes_are_the_same_before_and_after_compiling(monkeypatch, sample, kernel):
    model, images = geoviz.load_model("mnist-lenet-gaussian"), sample.test.limited(6).stored
    monkeypatch.setattr("geoviz.smoothing.sampler.kernel_is_loaded", lambda: False)
    monkeypatch.setattr("geoviz.smoothing.sampler._SECONDS_BEFORE_COMPILING", 0)
    calls, real = [], winograd.convolve

    def watched(*given):
        calls.append(real(*given))
        given[-1][:] *= 1 if kernel == "right" else 0.9

    monkeypatch.setattr(winograd, "convolve", watched)
    if kernel == "missing":
        monkeypatch.setitem(sys.modules, winograd.__name__, None)
        monkeypatch.setattr(compiling, "load_kernel", compiling.load_kernel.__wrapped__)
    sampler = Sampler(model, images, SmoothingSettings(sigma=1), None)
    first = sampler.count_votes(0, torch.arange(6), 0, 300)
    assert not calls
    sampler.compile_if_due()
    assert torch.equal(sampler.count_votes(0, torch.arange(6), 0, 300), first) and sampler.rewritten
    assert {"right": len(calls) > 1, "wrong": len(calls) == 1, "missing": not calls}[kernel]
    assert ("winograd" in sampler.network.backend) == (kernel == "right")


@pytest.mark.usefixtures("two_threads")
def test_in_bfloat16_one_function_of_the_noisy_image_casts_every_vote():
    model = nn.Sequential(nn.Linear(1, 2, bias=False))
    model[0].weight.data = torch.tensor([[0.0], [1.0]])
    model.append(Function(lambda logits: logits - torch.tensor([0.0, 64.2])))
    # Near 64, bfloat16 has steps of 0.5. So the boundary lies at 64.25, and the parts of a sum can't be rounded apart.
    points = torch.tensor([[64.24], [64.3]])
    certificate = geoviz.certify(model, points, [0, 1], 0.05, n=4000, precision="bfloat16")
    assert certificate.predictions.tolist() == [0, 1]
    np.testing.assert_allclose(certificate.tally.votes / 4000, norm.cdf([0.2, 1]), atol=0.025)
    deployed = geoviz.Smoothed(model, 0.05, precision="bfloat16").certificate(points[1:])
    for each in (certificate.summary(), deployed.summary()):
        assert (each["engine"], each["backend"], each["audited_votes"]) == ("fast", "torch", 0)


def test_votes_in_bfloat16_are_resumed_by_the_engine_that_cast_them(digits):
    model, images, labels = digits
    settings = CertifySettings(sigma=1.0, n=300, precision="bfloat16")
    stopped = Certification(opaque(model), images, labels, settings)
    next(stopped.steps())
    draws = stopped.tally.draws.sum()
    resumed = Certification(model, images, labels, settings, tally=stopped.tally)
    assert resumed.sampler.engine == "batched" and resumed.tally.draws.sum() == draws > 0

    stopped = Certification(model, images, labels, settings)
    next(stopped.steps())
    assert Certification(opaque(model), images, labels, settings, tally=stopped.tally).tally.draws.sum() == 0
