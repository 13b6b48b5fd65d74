import asyncio
from urllib.parse import urlsplit

import pytest
from starlette.responses import PlainTextResponse

from app.server import visitor
from app.server.gate import VISITOR_COOKIE, Gate
from geoviz.errors import UserError
from geoviz.jobs.worker import serve
from geoviz.library.runs import Run
from geoviz.paths import CLASSROOM_VARIABLE
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from tests.cli.test_cli import run
from tests.pages.test_pages import button


def request(token, address="/", kind="http", **headers):
    """The status and the headers that come back through the gate, in this process."""
    parts, sent = urlsplit(f"http://room{address}"), []
    scope = {"type": kind, "path": parts.path, "raw_path": parts.path.encode(), "query_string": parts.query.encode()}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in ({"host": "room"} | headers).items()]

    async def app(scope, receive, send):
        await PlainTextResponse("inside")(scope | {"type": "http"}, receive, send)

    async def send(message):
        sent.append(message)

    asyncio.run(Gate(app, token)(scope, None, send))
    answer = [(name.decode(), value.decode()) for name, value in sent[0].get("headers", [])]
    cookies = "; ".join(value.partition(";")[0] for name, value in answer if name == "set-cookie")
    return sent[0].get("status", "closed"), dict(answer).get("location"), cookies


def test_nothing_passes_without_the_token():
    for address in ("/", "/media/a.csv", "/_stcore/upload_file/a/b", "/?token=wrong", "/?token=", "/?token=%C3%A9"):
        assert request("abcd", address)[0] == 401
    assert request("abcd", "/_stcore/stream", "websocket")[0] == "closed"
    assert request("abcd", cookie=f"geoviz_pass=abcd; {VISITOR_COOKIE}={'a' * 32}")[0] == 401


def test_the_token_gives_a_cookie_and_leaves_the_address():
    status, location, cookies = request("abcd", "/theory?t=0.2&token=+ABCD")
    assert (status, location) == (303, "/theory?t=0.2") and cookies != request("abcd", "/?token=abcd")[2]
    assert request("abcd", cookie=cookies)[0] == request("abcd", kind="websocket", cookie=cookies)[0] == 200
    assert request("other", cookie=cookies)[0] == 401 and request("abcd", "//elsewhere?token=abcd")[1] == "/elsewhere"
    # With a new token next week, a visitor still has the same store.
    assert request("other", "/?token=other", cookie=cookies)[2].split("; ")[1] == cookies.split("; ")[1]


def test_an_open_classroom_still_tells_visitors_apart_and_other_sites_are_always_refused():
    assert VISITOR_COOKIE in request("")[2] and request(None) == (200, None, "")
    assert request(None, kind="websocket", origin="http://room")[0] == 200
    assert request(None, kind="websocket", origin="http://elsewhere.invalid")[0] == "closed"


@pytest.mark.parametrize("words", ["--host 127.0.0.1", "--no-token"])
def test_serving_others_takes_the_flag(words):
    assert "Add --classroom" in run(words).stderr


def test_visitors_share_a_worker_and_its_queue_is_bounded(store, monkeypatch):
    monkeypatch.setattr("geoviz.store.store.MOST_JOBS_WAITING", 9)
    first, second = (Store(store.root / "visitors" / name, hub=store.root) for name in "ab")
    config = TrainConfig(arch="mlp-small", epochs=1, train_limit=20)
    for own, count, cause in ((first, 8, "You have 8 jobs"), (second, 1, "9 jobs are waiting")):
        for _ in range(count):
            own.enqueue(Run.create(own, config))
        with pytest.raises(UserError, match=cause):
            own.enqueue(Run.create(own, config))
    serve(store, idle_seconds=0.1)
    assert [sum(job.status().done for job in own.jobs("runs")) for own in (first, second, store)] == [8, 1, 0]


@pytest.fixture
def enter(monkeypatch):
    monkeypatch.setenv(CLASSROOM_VARIABLE, "token")
    return lambda name: monkeypatch.setattr(visitor, "_name", lambda: name)


def test_a_visitor_s_uploads_and_runs_are_their_own(open_page, enter, store):
    enter("first")
    app = open_page("train", preset="Plain", arch="mlp")
    app.file_uploader(key="data_file").upload("mine.csv", b"a,b,label\n" + b"1,2,0\n3,4,1\n" * 9).run()
    button(app, "Start training").click().run()
    name, data = app.selectbox(key="run").value, app.selectbox(key="data").value
    serve(store, idle_seconds=0.1)
    assert visitor.store().job("runs", name).status().done and data.startswith("mine")
    sweep = f"[train]\ndata = '{data}'\narch = 'mlp'"
    for page, query in [
        ("train", {"run": name, "data": data, "preset": "Plain", "arch": "mlp"}),
        ("certify", {"models": name, "data": data}),
        ("inspection", {"model": name, "data": data}),
        ("jobs", {}),
        ("experiments", {"view": "Runs"}),
        ("experiments", {"view": "Start a sweep", "recipe": "your own", "toml": sweep}),
    ]:
        app = open_page(page, **query)
        shown = [str(element.proto) for element in app.main if hasattr(element, "proto") and element.type != "form"]
        assert not app.error and not app.toast and not [text for text in shown if ".visitors" in text], page
    enter("second")
    app = open_page("train", run=name, data=data)
    assert name not in app.selectbox(key="run").options and data not in app.selectbox(key="data").options
    assert not app.text_input and store.jobs("runs") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[train]\ndata = '{folder}'", "data is one of"),
        ("[train]\nmethod = 'geodesic'\nresnet_weights = '{folder}'", "be changed"),
        ("[geodesic]\nresnet_weights = '{folder}'", "be changed"),
        ("[train]\nepochs = 9000", "a classroom allows"),
        ("[train]\ninit = '{folder}/weights.pt'", "model is one of"),
    ],
)
def test_a_typed_sweep_reaches_no_path_and_can_t_hog_the_server(open_page, enter, tmp_path, text, cause):
    enter("first")
    app = open_page("experiments", view="Start a sweep", recipe="your own")
    app.text_area(key="toml").set_value(text.format(folder=tmp_path)).run()
    if not app.error:
        button(app, "Start").click().run()
    assert cause in app.error[0].value and visitor.store().jobs("sweeps") == []
