import itertools

import pytest
import torch

import geoviz
from geoviz.errors import UserError
from geoviz.jobs.protocol import KINDS
from geoviz.jobs.running import run_job
from geoviz.jobs.worker import serve, submit
from geoviz.library.model_files import find_model
from geoviz.library.runs import Run
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.smoothing.settings import CertifySettings
from geoviz.steps import finish
from geoviz.training.config import TrainConfig
from tests.helpers import stop_worker, subject, wait_for

FAST = {"arch": "mlp", "validation": 0.5}


def request(store, sample, model="mnist-gaussian", **settings):
    return CertifyRequest.of(subject(store, model, sample), 20, CertifySettings(sigma=0.5, **settings))


def test_the_worker_queues_cancels_is_killed_and_resumes(store, sample):
    long, waiting, broken = (
        Run.create(store, TrainConfig(**FAST, **more)) for more in ({"epochs": 12}, {"epochs": 1}, {"data": "mnist"})
    )
    for job in (broken, long, waiting):
        submit(store, job)
    wait_for(lambda: Run.read(long).history.epochs)
    assert "not on this machine" in broken.status().message and waiting.status().state == "queued"
    store.cancel(waiting)
    stop_worker(store.root)
    assert (long.status().state, waiting.status().state) == ("interrupted", "cancelled")
    assert geoviz.load_model(long.id).card.arch == "mlp"

    submit(store, long)
    wait_for(lambda: long.status().state == "finished")
    unbroken = geoviz.train(**FAST, epochs=12)
    torch.testing.assert_close(
        *(geoviz.load_model(name).state_dict() for name in (long.id, unbroken.id)), rtol=0, atol=0
    )
    assert [epoch.number for epoch in Run.read(long).history.epochs] == list(range(1, 13))
    assert waiting.status().state == "cancelled"

    endless, proof = (
        Run.create(store, TrainConfig(**FAST, epochs=10_000)),
        StoredCertification.create(store, request(store, sample, n=500)),
    )
    submit(store, endless), submit(store, proof)
    wait_for(lambda: proof.status().state == "finished" and endless.status().state == "running")
    store.cancel(endless)
    wait_for(lambda: endless.status().state == "cancelled")


def test_a_job_runs_in_one_place_at_a_time(store):
    job = Run.create(store, TrainConfig(**FAST))
    next(first := run_job(store, job))
    with pytest.raises(UserError, match="already running"):
        next(run_job(store, job))
    first.close()
    assert job.status().state == "interrupted"


def test_a_stopped_certification_is_valid_resumes_and_is_then_free(store, sample):
    asked = request(store, sample, n=3000, live=True)
    job = StoredCertification.create(store, asked)
    steps = run_job(store, job)
    list(itertools.islice(steps, 10))
    store.cancel(job)
    assert finish(steps).state == "cancelled"
    early = StoredCertification.find(store, asked).certificate
    assert not early.finished and early.accuracy_at(0.5) > 0.8

    finish(run_job(store, StoredCertification.create(store, asked)))
    test = sample.test.limited(20)
    direct = geoviz.certify(geoviz.load_model("mnist-gaussian"), test.stored, test.labels, 0.5, n=3000, live=True)
    assert torch.equal(StoredCertification.find(store, asked).certificate.radii, direct.radii)
    assert list(run_job(store, StoredCertification.create(store, asked))) == []


def test_a_stored_result_follows_the_weights_not_the_name(store, sample, tmp_path):
    path = tmp_path / "m.safetensors"
    path.write_bytes(find_model(store, "mnist-gaussian").path.read_bytes())
    key = StoredCertification.id_for
    assert key(request(store, sample, path)) == key(request(store, sample)) != key(request(store, sample, seed=1))
    job = StoredCertification.create(store, request(store, sample, path))
    path.write_bytes(find_model(store, "mnist-erm").path.read_bytes())
    assert key(request(store, sample, path)) != job.id
    with pytest.raises(UserError, match="changed"):
        finish(run_job(store, job))


def test_a_job_that_can_t_start_fails_and_doesn_t_wait_for_ever(store, monkeypatch):
    monkeypatch.setitem(KINDS, "runs", "geoviz.no_such_module:Run")
    store.enqueue(job := Run.create(store, TrainConfig()))
    serve(store, idle_seconds=0.1)
    assert job.status().state == "failed" and not store.queue()


def test_a_job_of_low_priority_waits_for_the_others(store):
    requests = [
        CertifyRequest.of(subject(store, "mnist-erm"), 8, CertifySettings(sigma=0.5, n=n)) for n in (20, 20_000)
    ]
    short, long = (StoredCertification.create(store, request) for request in requests)
    short.low_priority_file.touch()
    for job in (short, long):
        store.enqueue(job)
    serve(store, idle_seconds=0.1)
    assert short.status().done and long.status().done and short.last_change() >= long.last_change()
