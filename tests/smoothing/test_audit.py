import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import geoviz
from geoviz.models.calling import evaluating
from geoviz.models.precision import arithmetic
from geoviz.smoothing import sampler
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.certification import Certification
from geoviz.smoothing.settings import CertifySettings
from geoviz.smoothing.tally import Tally
from geoviz.steps import finish
from tests.helpers import Function, half_space
from tests.test_docs import blocks

POINTS, LABELS = torch.linspace(0.2, 1.5, 9)[:, None], torch.ones(9)
CPU = torch.device("cpu")


def spoil_engine(monkeypatch, is_spoiled):
    """After its first check, the engine favours class 1 on the rows that `is_spoiled` picks from their logits."""
    real = sampler.fastest_network

    def spoiled(*given, **named):
        network = real(*given, **named)

        def finish(images, noise):
            logits = network.finish(images, noise)
            logits[is_spoiled(logits), 1] += 9
            return logits

        return replace(network, finish=finish)

    monkeypatch.setattr(sampler, "fastest_network", spoiled)


def assert_same_findings(got, truth):
    for name in ("chosen", "draws", "votes", "proved", "open"):
        np.testing.assert_array_equal(getattr(got.tally, name), getattr(truth.tally, name))


def test_every_image_is_audited_on_one_draw_in_a_thousand():
    model, rows = half_space([1.0]), []
    run = Certification(model, POINTS + 20, LABELS, CertifySettings(sigma=1, n=10_000))
    model.register_forward_hook(lambda module, inputs, output: rows.append(len(output)))
    result = finish(run.steps())
    assert result.tally.audited.tolist() == [11] * 9 and sum(rows) == 99
    assert {"engine": "fast", "audited_votes": 99, "audit_failed": False}.items() <= result.summary().items()
    assert geoviz.certify(half_space([1.0]), POINTS, LABELS, 1.0, radii=[0.0], n=100).tally.audited.min() == 1


@pytest.mark.parametrize("protocol", [{}, {"live": True}, {"radii": [0, 0.5, 1]}])
@pytest.mark.usefixtures("two_threads")
def test_a_late_mismatch_discards_every_vote_of_the_engine_even_from_before_a_resume(monkeypatch, protocol):
    settings, model = CertifySettings(sigma=1, n=5000, **protocol), half_space([1.0])
    truth = finish(Certification(model, POINTS, LABELS, settings).steps())
    first = Certification(model, POINTS, LABELS, settings)
    list(itertools.islice(first.steps(), 2))
    first.tally.votes[:] = first.tally.draws  # as an engine might have counted, unnoticed
    spoil_engine(monkeypatch, lambda logits: logits[:, 1] < 5)
    with pytest.warns(UserWarning, match="failed its audit"):
        second = Certification(model, POINTS, LABELS, settings, tally=Tally.from_json(first.tally.to_json()))
        result = finish(second.steps())
    assert_same_findings(result, truth)
    assert {"engine": "batched", "audited_votes": 0, "audit_failed": True}.items() <= result.summary().items()
    third = Certification(model, POINTS, LABELS, settings, tally=Tally.from_json(result.tally.to_json()))
    assert third.sampler.engine == "batched" and not third.tally.open.any()


def test_predict_recounts_too(monkeypatch):
    """The engine is wrong on the first image only where no audit looks, and is caught on the second."""
    calls = itertools.count()
    spoil_engine(monkeypatch, lambda logits: torch.arange(len(logits)) >= (0 if next(calls) else 1))
    with pytest.warns(UserWarning, match="failed its audit"):
        assert geoviz.predict(half_space([1.0]), torch.full((2, 1), -3.0), 1.0, n=50).tolist() == [0, 0]


def test_a_tally_from_before_audits_opens_and_resumes():
    settings, model = CertifySettings(sigma=1, n=500, live=True), half_space([1.0])
    first = Certification(model, POINTS, LABELS, settings)
    list(itertools.islice(first.steps(), 3))
    new_fields = ("audited", "engine", "precision", "audit_failed")
    old = Tally.from_json({name: value for name, value in first.tally.to_json().items() if name not in new_fields})
    assert {"engine": None, "precision": "float32"}.items() <= Certificate(settings, old).summary().items()
    second = Certification(model, POINTS, LABELS, settings, tally=old)
    assert second.tally.draws.any()
    assert_same_findings(finish(second.steps()), geoviz.certify(model, POINTS, LABELS, 1.0, n=500, live=True))


def test_the_manual_s_example_prints_what_it_says(capsys):
    exec(blocks("certificates.md", "python")[0])
    assert capsys.readouterr().out.endswith("fast 40\n")


def tf32_setting():
    return torch.backends.cudnn.conv.fp32_precision


@pytest.mark.parametrize("other", ["float32", "tf32"])
def test_tf32_stays_off_when_an_earlier_hold_ends_first(other):
    before, first, second = tf32_setting(), arithmetic(other, CPU), arithmetic("float32", CPU)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    during = tf32_setting()
    second.__exit__(None, None, None)
    assert (before, during, tf32_setting()) == ("tf32", "ieee", "tf32")


def watched_certification(precision):
    """With the settings of TF32 under which its votes are cast."""
    model, seen = Function(lambda x, inner: inner(x.split(len(x))[0]), half_space([1.0])), set()
    run = Certification(model, POINTS, LABELS, CertifySettings(sigma=1, n=2000, live=True, precision=precision), 64)
    model.register_forward_hook(lambda *_: seen.add(tf32_setting()))
    return run.steps(), seen


@pytest.mark.parametrize("overlap", ["threads", "generators"])
def test_overlapping_certifications_each_keep_their_precision(overlap):
    runs, seen = zip(*map(watched_certification, ["float32", "tf32", "float32"]), strict=True)
    if overlap == "threads":
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(finish, runs))
    else:
        list(itertools.zip_longest(*runs))
    assert seen == ({"ieee"}, {"tf32"}, {"ieee"}) and tf32_setting() == "tf32"


def test_a_model_stays_in_eval_mode_while_another_thread_uses_it():
    model, entered, left = nn.Dropout(), threading.Event(), threading.Event()

    def later_user():
        with evaluating(model):
            entered.set()
            left.wait()
            return model.training

    with ThreadPoolExecutor(1) as pool:
        with evaluating(model):
            later = pool.submit(later_user)
            entered.wait()
        left.set()
        assert not later.result() and model.training
