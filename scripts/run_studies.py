"""Run the studies behind docs/results.md, and copy their figures and the best models into the gallery.

The runs stay in GEOVIZ_HOME, so what is done there is not done again. Name studies to run only those.
"""

import re
import shutil
import sys

from geoviz.cli.output import show_progress
from geoviz.jobs.running import run_job
from geoviz.paths import ASSETS, UI_ROOT
from geoviz.settings import command_line
from geoviz.store import Job, Store
from geoviz.sweeps.claims import Claim, claims
from geoviz.sweeps.reading import read_sweep
from geoviz.sweeps.recipes import recipe_file, recipe_names
from geoviz.sweeps.running import StoredSweep, SweepRequest
from geoviz.views.sweep_tables import claim_figures

# By study and variant, the models that the gallery keeps.
KEPT_MODELS: dict[tuple[str, object], str] = {
    ("mnist-best", "Reach"): "mnist-best",
    ("mnist-baselines", "Gaussian"): "mnist-lenet-gaussian",
    ("mnist-baselines", "Consistency"): "mnist-lenet-consistency",
    ("cifar-start", None): "cifar-start",
    ("cifar-best", "Reach"): "cifar-best",
    ("cifar-best", "Gaussian"): "cifar-wide-gaussian",
}


def copy_to_gallery(job: Job, kind: str, name: str) -> None:
    shutil.copytree(
        job.folder, ASSETS / "gallery" / kind / name, ignore=shutil.ignore_patterns("lock"), dirs_exist_ok=True
    )


def claims_markdown(found: list[Claim]) -> str:
    lines = ["| Claim | Published | Verdict | Ours | Protocol and command |", "|---|---|---|---|---|"]
    for each in found:
        ours = "<br>".join([each.finding, *claim_figures(each)])
        cells = (each.claim, each.published, f"**{each.verdict}**", ours, f"{each.protocol}<br>`{each.command}`")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def is_study(name: str) -> bool:
    return name.startswith(("mnist-", "cifar-", "modelnet-", "transport-"))


def main() -> None:
    store = Store.default()
    for name in sys.argv[1:] or filter(is_study, recipe_names()):
        request = SweepRequest.of(
            read_sweep(recipe_file(name), "study"), command_line("reproduce", name, scale="study")
        )
        job = StoredSweep.create(store, request)
        status = show_progress(run_job(store, job))
        if status.state != "finished":
            sys.exit(status.message)
        job.write("config", request)
        copy_to_gallery(job, StoredSweep.kind, name)
        for trial in StoredSweep.read(job).results:
            if kept := KEPT_MODELS.get((name, trial.row.get("variant"))):
                copy_to_gallery(Job(store.root / "runs" / trial.run), "runs", kept)
    page = UI_ROOT / "docs" / "results.md"
    table = claims_markdown(claims(store))
    page.write_text(
        re.sub(r"\| Claim \|.*?\n\n", lambda _: f"{table}\n\n", page.read_text("utf-8"), count=1, flags=re.S), "utf-8"
    )


if __name__ == "__main__":
    main()
