import geoviz
from geoviz.jobs.worker import serve
from geoviz.library.runs import Run
from geoviz.plugins import worker_name
from tests.plugins import LAB, loaded

BARE_ADD_ON = """
@geoviz.register_method
class Tilt(geoviz.Method):
    class Options(geoviz.Settings):
        tilt: float = -1
"""


def test_the_train_page_offers_what_is_registered(open_page, store, tmp_path):
    with loaded(tmp_path, LAB + BARE_ADD_ON):
        app = open_page("train", arch="tiny", base="soft", add_ons="tilt", softness=0.3, epochs=1, train_limit=99)
        assert not app.error and app.number_input(key="tilt").value == -1
        app.button(key="job-start").click().run()
        serve(store, idle_seconds=0.2, name=worker_name())
        run = Run.read(store.jobs("runs")[0])
        assert (run.status.state, run.config.method, run.config.softness) == ("finished", "soft+tilt", 0.3)


def test_pages_name_the_missing_plugin(open_page, tmp_path):
    with loaded(tmp_path):
        name = geoviz.train(arch="tiny", method="soft", epochs=1, train_limit=99).id
    for page, query in (("jobs", {}), ("train", {"run": name}), ("geodesics", {"models": name})):
        app = open_page(page, **query)
        assert any("GEOVIZ" in message.value for message in (*app.warning, *app.error)), page
