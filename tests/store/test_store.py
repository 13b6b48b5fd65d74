import threading

import pytest
import torch

from geoviz.errors import UserError
from geoviz.settings import Record
from geoviz.store import Status
from geoviz.store.files import read_header, read_json, read_tensors, write_json, write_tensors


class Config(Record):
    value: int = 1


def test_a_reader_never_sees_a_half_written_file(tmp_path):
    path = tmp_path / "state.json"
    write_json(path, {"items": [0] * 20_000})
    writers = [
        threading.Thread(target=lambda n=n: [write_json(path, {"items": [n] * 20_000}) for _ in range(15)])
        for n in (1, 2)
    ]
    for writer in writers:
        writer.start()
    seen = [read_json(path)["items"]]
    while any(writer.is_alive() for writer in writers):
        seen.append(read_json(path)["items"])
    assert all(len(items) == 20_000 and len(set(items)) == 1 for items in seen)
    assert [file.name for file in tmp_path.iterdir()] == ["state.json"]


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 2}', "newer geoviz"), ('{"form', "damaged"), ("[]", "damaged")]
)
def test_unreadable_json_names_the_cause(tmp_path, text, cause):
    (tmp_path / "x.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_json(tmp_path / "x.json")


def test_tensors_round_trip_and_a_cut_file_is_refused(tmp_path):
    path, weight = tmp_path / "w.safetensors", torch.rand(4, 3, 2, 2).contiguous(memory_format=torch.channels_last)
    write_tensors(path, {"w": weight}, {"note": "é"})
    tensors, header = read_tensors(path)
    assert torch.equal(tensors["w"], weight) and header == {"note": "é"}
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(UserError, match="not a whole"):
        read_tensors(path)


def test_running_with_a_free_lock_means_interrupted(store):
    job = store.create("runs", "a", Config())
    with job.claimed():
        job.write("status", Status(state="running"))
        assert job.status().state == "running"
    assert job.status().state == "interrupted"


def test_the_queue_keeps_order_and_takes_a_job_once(store):
    first, second = (store.create("runs", name, Config()) for name in ("z", "a.b"))
    for job in (first, second, first):
        store.enqueue(job)
    assert list(store.queue().values()) == [first, second]
    store.cancel(first)
    assert [job.status().state for job in (first, second)] == ["cancelled", "queued"]


def test_creating_a_job_twice_keeps_the_first(store):
    store.create("runs", "a", Config(value=1))
    assert store.create("runs", "a", Config(value=2)).read("config", Config).value == 1
    assert [job.id for job in store.jobs("runs")] == ["a"]


@pytest.mark.parametrize("name", ["../runs/mnist-erm", "..", "", "x" * 5000, "a\0b"])
def test_a_name_is_never_a_path(store, name):
    assert store.job("runs", name) is None


def test_a_header_is_read_only_from_a_file_that_safetensors_itself_accepts(tmp_path):
    path = tmp_path / "model.safetensors"
    write_tensors(path, {"a": torch.ones(3), "b": torch.zeros(2, 2, dtype=torch.uint8)}, {"answer": 42})
    whole = path.read_bytes()
    assert read_header(path) == read_tensors(path)[1] == {"answer": 42}
    for content in [*(whole[:length] for length in range(len(whole))), whole + b" ", b"PK\x03\x04" + whole]:
        path.write_bytes(content)
        assert read_header(path) is None
        with pytest.raises(UserError):
            read_tensors(path)
