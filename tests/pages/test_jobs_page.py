import html
import io
import re
import zipfile
from urllib.parse import parse_qs

import pytest
from PIL import Image

import geoviz
from geoviz.jobs.worker import serve
from geoviz.library.uploads import keep_log, kept_logs
from geoviz.store import Status
from geoviz.sweeps.reading import parse_sweep, read_sweep
from geoviz.sweeps.recipes import recipe_file, recipe_names
from geoviz.sweeps.writing import sweep_toml
from tests.cli.test_cli import run
from tests.pages.test_pages import button


def links(app):
    """The page and the settings of each link that has any."""
    found = (re.search(r'class="page-link" href="(\w+)\?([^"]*)', each.proto.body) for each in app.get("html"))
    return [(link[1], parse_qs(html.unescape(link[2]))) for link in found if link]


@pytest.mark.parametrize(
    ("flags", "page"),
    [("--live", "certify"), ("--alpha 0.01 --sigma 0.3 --seed 2", "certify"), ("--radii 0,0.3", "jobs")],
)
def test_a_past_certification_opens_from_the_list(open_page, figures, flags, page):
    run(f"certify mnist-gaussian --n 300 --limit 20 {flags}")
    ((name, query),) = links(open_page("jobs"))
    app = open_page(name, **query)
    assert name == page and not app.toast and figures(app)[0].data[1].y[0] >= 0.8


def test_a_job_of_each_kind_is_listed_stopped_and_resumed(open_page, store):
    button(open_page("train"), "Start training").click().run()
    button(open_page("certify", models="mnist-gaussian", n="300"), "Certify").click().run()
    button(open_page("experiments", view="Start a sweep", recipe="your own"), "Start").click().run()
    open_page("inspection", limit="30")
    app = open_page("jobs")
    assert [page for page, _ in links(app)] == ["train", "certify", "experiments", "inspection"]
    for _ in range(4):
        button(app, "Stop").click().run()
    assert not any(job.status().active for job in store.queue().values())
    button(open_page("jobs", kind="Certification"), "Resume").click().run()
    serve(store, idle_seconds=0.1)
    assert store.jobs("certifications")[0].status().done and not store.jobs("runs")[0].status().done


def test_a_running_job_says_at_once_that_it_is_stopping(open_page, store):
    button(open_page("certify", models="mnist-gaussian", n="300"), "Certify").click().run()
    (job,) = store.jobs("certifications")
    with job.claimed():
        job.write("status", Status(state="running"))
        app = open_page("jobs")
        assert app.get("progress")[0].proto.text == "Starting"
        button(app, "Stop").click().run()
        assert app.get("progress")[0].proto.text == "Stopping"


def test_a_second_click_starts_no_second_run_and_a_stopped_one_links_to_no_other_model(open_page, store):
    app = open_page("train")
    for _ in range(2):
        button(app, "Start training").click().run()
    (job,) = store.jobs("runs")
    store.cancel(job)
    assert not links(open_page("experiments", view="Runs"))


def test_the_gallery_s_run_can_be_linked_to_once_there_are_others(open_page):
    own = geoviz.train(arch="mlp-small", epochs=1, train_limit=100).id
    for query, shown in (({}, own), ({"run": "mnist-geodesic"}, "mnist-geodesic")):
        app = open_page("train", **query)
        assert app.selectbox(key="run").value == shown and shown in app.query_params["run"]


def test_a_zip_with_one_class_is_refused_before_the_start(open_page):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for shade in range(12):
            with archive.open(f"cats/{shade}.png", "w") as file:
                Image.new("L", (28, 28), shade).save(file, "png")
    app = open_page("train")
    app.file_uploader(key="data_file").upload("cats.zip", packed.getvalue()).run()
    assert "class" in app.error[0].value and not any(each.label == "Start training" for each in app.button)


@pytest.mark.parametrize("name", recipe_names())
def test_a_sweep_s_file_asks_for_the_same_sweep(name):
    sweep = read_sweep(recipe_file(name), "quick")
    assert parse_sweep(sweep_toml(sweep).encode()).model_dump(mode="json") == sweep.model_dump(mode="json")


def test_a_log_never_replaces_another_of_its_name(store):
    first, second = (f"idx\tradius\tcorrect\n0\t{radius}\t1\n".encode() for radius in (1, 2))
    names = [keep_log(store, "../a log.tsv", content) for content in (first, second, first)]
    assert names[0] == names[2] == "a-log.tsv"
    assert [kept_logs(store)[name].read_bytes() for name in names] == [first, second, first]
