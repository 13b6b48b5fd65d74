import csv
import io
import zipfile

import pytest

from tests.browser import driving
from tests.browser.driving import choose, download, settle, wait_for_plot
from tests.helpers import wait_for

SWEEP = """title = "Noise <b>or</b> *not*"
seeds = [0, 1]
train = { arch = "mlp-small", epochs = 1 }
certify = { sigma = 1.0, n = 200, radii = [0, 1], limit = 100 }
variants = [
    { name = "Plain & 100%", method = "erm" },
    { name = "=Noisy", method = "gaussian", sigma = 1.0, controls = ["Plain & 100%"] },
]
"""


@pytest.mark.usefixtures("chromium")
def test_a_sweep_outlives_its_server_and_is_compared_and_exported(tmp_path, store):
    with driving.browser_page() as page:
        with driving.server(tmp_path) as address:
            page.goto(f"{address}/experiments?view=Start+a+sweep")
            page.get_by_text("trials, about").wait_for()
            choose(page, "recipe", "your own")
            (text := page.get_by_label("A sweep file, in TOML", exact=True)).fill(SWEEP.replace("epochs", "epohcs"))
            text.blur()
            page.get_by_text("Did you mean").wait_for()
            text.fill(SWEEP)
            text.blur()
            page.get_by_text("4 trials").wait_for()
            page.get_by_role("button", name="Start", exact=False).last.click()
            (job,) = wait_for(lambda: store.jobs("sweeps"))
            page.wait_for_url(f"**sweep={job.id}*")
            page.goto("about:blank")
        assert job.status().active
        with driving.server(tmp_path) as address:
            wait_for(lambda: job.status().done)
            page.goto(f"{address}/experiments?sweep={job.id}")
            page.get_by_role("heading", name="Noise <b>or</b> *not*").wait_for()
            wait_for_plot(page, "sweep-plot")
            settle(page)
            rows = list(csv.reader(download(page, "CSV").splitlines()))
            assert [row[0] for row in rows[1:]] == ["Plain & 100%", "'=Noisy"]
            assert r"Plain \& 100\%" in download(page, "LaTeX")
            page.get_by_text("Paired differences").wait_for()

            page.get_by_role("link", name="Runs").click()
            page.get_by_role("heading", name="All runs").wait_for()
            settle(page)
            with page.expect_download() as arrival:
                page.get_by_role("button", name="Export").click()
            with zipfile.ZipFile(io.BytesIO(arrival.value.path().read_bytes())) as archive:
                assert f"runs/{store.jobs('runs')[0].id}/model.safetensors" in archive.namelist()
            page.goto("about:blank")
