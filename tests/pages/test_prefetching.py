import threading

from app.server import backend, prefetching
from geoviz.errors import UserError


def test_the_next_choices_of_a_class_need_no_pass_of_a_model(open_page, monkeypatch):
    tasks, computed, real = [], [], backend.curve_of_logits
    monkeypatch.setattr(prefetching, "start", tasks.extend)
    monkeypatch.setattr(backend, "curve_of_logits", lambda *given: computed.append(given[1]) or real(*given))
    app = open_page("geodesics", models="mnist-erm", pairs="5", points="3", seed="918")
    for task in tasks:
        task()
    assert sorted(computed) == [(3, far) for far in range(10) if far != 3]
    assert not app.selectbox(key="to").set_value("5").run().exception and len(computed) == 9

    tasks.clear()
    app.selectbox(key="from").set_value("1").run()
    tasks[0]()
    assert computed[9:] == [(1, 5), (0, 5)]


def test_it_goes_past_a_refusal_and_ends_when_it_is_stopped(monkeypatch):
    monkeypatch.setattr(prefetching, "_SECONDS_FOR_THE_BROWSER", 0)
    stopped, done = threading.Event(), []

    def refuse():
        raise UserError("No.")

    prefetching._run([refuse, lambda: done.append(1), stopped.set, lambda: done.append(2)], stopped)
    assert done == [1]
