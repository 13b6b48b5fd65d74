"""Downloads work while their pages are redrawn again and again."""

import csv
import io
import json
import tomllib
import zipfile

import safetensors.torch

from geoviz.library.runs import Run
from tests.browser import driving
from tests.browser.controls import Tab
from tests.browser.driving import download, open_expanders, wait_for_plot
from tests.helpers import wait_for

SWEEP = """seeds = [0]
train = { arch = "mlp-small", train_limit = 200 }
grid = { epochs = [1, 9000] }
"""
CHECKS = {
    "csv": lambda content: len(list(csv.reader(content.decode().splitlines()))) > 1,
    "tsv": lambda content: content.startswith(b"idx\t"),
    "tex": lambda content: rb"\end{tabular}" in content,
    "toml": lambda content: tomllib.loads(content.decode()),
    "json": json.loads,
    "gif": lambda content: content.startswith(b"GIF89a"),
    "png": lambda content: content.startswith(b"\x89PNG"),
    "html": lambda content: b"<h1" in content,
    "zip": lambda content: zipfile.ZipFile(io.BytesIO(content)).namelist(),
    "safetensors": safetensors.torch.load,
}


def download_all(page):
    """Returns the files' names."""
    open_expanders(page)
    names = []
    for address in page.locator("button.download").evaluate_all("all => all.map(each => each.dataset.address)"):
        with page.expect_download() as arrival:
            page.locator(f"[data-address='{address}']").click()
        name = arrival.value.suggested_filename
        assert CHECKS[name.rpartition(".")[2]](arrival.value.path().read_bytes()), name
        names.append(name)
    return names


def stop(store, job):
    """One that has been live all along."""
    assert job.status().active
    store.cancel(job)
    wait_for(lambda: not job.status().active)


def test_every_download_works_during_live_work(page, store):
    tab = Tab(page)
    start = page.locator(".st-key-job-start button")

    tab.do(lambda: page.goto("/experiments?view=Start+a+sweep&recipe=your+own"))
    for text in ("[train", SWEEP):  # Neither is waited for.
        page.get_by_label("A sweep file, in TOML", exact=True).fill(text)
        assert download(page, "sweep.toml") == text
    start.click()
    wait_for_plot(page, "sweep-plot")
    assert {"results.csv", "results.tex", "sweep.toml"} <= set(download_all(page))
    stop(store, *store.jobs("sweeps"))

    swept = store.jobs("runs")
    tab.do(lambda: page.goto("/train?preset=Plain&arch=mlp-small&epochs=9000&train_limit=200&seed=1"))
    start.dblclick()
    (run,) = wait_for(lambda: set(store.jobs("runs")) - set(swept))
    page.wait_for_url(f"**run={run.id}*")
    wait_for(lambda: Run.read(run).history.epochs)
    page.locator("summary", has_text="Epochs").wait_for()
    assert f"{run.id}-epochs.csv" in download_all(page)
    tab.do(lambda: page.goto(f"/experiments?view=Runs&runs={run.id}"))
    assert "runs.zip" in download_all(page) and len(store.jobs("runs")) == len(swept) + 1
    stop(store, run)

    tab.do(lambda: page.goto("/certify?models=mnist-gaussian&n=10000000&images=20"))
    start.dblclick()
    page.locator("button.download", has_text="LaTeX").wait_for()
    for _ in range(3):
        assert {"certified-accuracy.csv", "certified-accuracy.tex"} <= set(download_all(page))

    (live,) = store.jobs("certifications")
    names = []
    links = page.get_by_test_id("stSidebarNavLink")
    tab.do(lambda: page.goto("/"))
    for link in links.all()[1:]:
        tab.do(link.click)
        names += download_all(page)
        for view in page.locator("nav.views a").all()[1:]:
            tab.do(view.click)
            names += download_all(page)
    assert {"runs.zip", "claims.csv", "mnist-erm.html", "points.csv", "curves.csv"} <= set(names)
    assert live.status().active

    tab.do(lambda: page.goto("/certify"))  # Its certification has other settings, and can still be stopped.
    page.get_by_role("button", name="Stop").dblclick()
    driving.go_to(page, "Jobs")
    page.locator(".st-key-recently").get_by_text("n = 10,000,000").wait_for()
    assert live.status().state == "cancelled"
