import csv

from geoviz.library.runs import Run
from tests.browser.driving import choose, download, go_to, scrub, settle, traces, type_into, wait_for_plot
from tests.helpers import wait_for


def test_train_see_and_certify(page, store):
    wait_for_plot(page, "tour-attack")

    go_to(page, "Train")
    type_into(page, "Epochs", 3)
    page.wait_for_url("**epochs=3*")
    page.get_by_role("button", name="Start training").click()
    (job,) = wait_for(lambda: store.jobs("runs"))
    page.wait_for_url(f"**run={job.id}*")
    wait_for(lambda: Run.read(job).history.losses)
    assert job.status().state == "running" and Run.read(job).config.method == "gaussian+geodesic"
    page.reload()
    page.get_by_role("button", name="Stop").wait_for()
    page.get_by_text("Test accuracy").wait_for()
    settle(page)
    page.get_by_text(f"Test accuracy {Run.read(job).clean_accuracy:.1%}").wait_for()
    page.locator("figure:has-text('sees') img").nth(9).wait_for()

    page.get_by_role("link", name="See its geodesic").click()
    wait_for_plot(page, "geodesic")
    peaks = {trace["name"]: max(trace["y"]) for trace in traces(page, "geodesic") if "fill" not in trace}
    assert peaks[job.id] < peaks["mnist-erm"]
    settle(page)
    page.get_by_role("button", name="7 → 2:").click()
    page.get_by_text("from 7 to 2").wait_for()

    go_to(page, "Latent space")
    page.get_by_role("radio", name="Two classes").click()
    wait_for_plot(page, "latent")
    scrub(page, "latent")
    wait_for_plot(page, "latent", "JSON.stringify(data[3].x) == JSON.stringify(data[1].x)")

    go_to(page, "Certify")
    wait_for_plot(page, "certified")
    page.goto(f"/certify?models={job.id}&models=mnist-gaussian&images=50")
    type_into(page, "Draws n", 2000)
    page.get_by_text("With n = 2,000").wait_for()
    page.get_by_role("button", name="Certify").click()
    for name in (job.id, "mnist-gaussian"):
        page.get_by_role("button", name=f"TSV of {name}").wait_for()
    settle(page)
    rows = list(csv.DictReader(download(page, "CSV").splitlines()))
    assert [(row["Model"], row["σ"], row["n"]) for row in rows] == [
        (job.id, "0.25", "2000"),
        ("mnist-gaussian", "0.5", "2000"),
    ]
    assert all(float(row["r = 0"]) >= float(row["r = 0.5"]) > 0.7 for row in rows)
    assert r"\begin{tabular}" in download(page, "LaTeX")
    assert len(download(page, "TSV of mnist-gaussian").splitlines()) == 51

    go_to(page, "Train")
    choose(page, "preset", "Adversarial")
    page.get_by_text("Settings of pgd").wait_for()
