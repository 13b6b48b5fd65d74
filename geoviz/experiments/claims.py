"""The papers' claims, each with our verdict and the figures from the gallery's sweeps that it rests on."""

import tomllib
from typing import Literal

from geoviz.experiments.sweeps.running import SWEEPS, StoredSweep
from geoviz.experiments.sweeps.summary import differences_of, rows_of
from geoviz.figures.sweep_tables import shown
from geoviz.paths import ASSETS
from geoviz.settings import Record
from geoviz.store import Store


class Evidence(Record):
    row: str
    measure: str
    control: str = ""  # for a paired difference


class Claim(Record):
    paper: str
    claim: str
    published: str
    verdict: Literal["reproduced", "not reproduced", "not run at full scale"]
    finding: str
    protocol: str
    sweep: str = ""
    evidence: tuple[Evidence, ...] = ()
    command: str = ""  # if not the sweep's own
    figures: tuple[str, ...] = ()


def claims(store: Store) -> list[Claim]:
    listed = [Claim(**each) for each in tomllib.loads((ASSETS / "claims.toml").read_text("utf-8"))["claims"]]
    gallery = {job.id: job for job in store.gallery_jobs(SWEEPS)}
    return [_measured(claim, StoredSweep.read(gallery[claim.sweep])) if claim.sweep else claim for claim in listed]


def _measured(claim: Claim, stored: StoredSweep) -> Claim:
    rows, figures = {row.title: row.estimates for row in rows_of(stored)}, []
    differences = {(each.row, each.control, each.measure): each for each in differences_of(stored)}
    for each in claim.evidence:
        if each.control:
            gap = differences[each.row, each.control, each.measure]
            value = shown(gap.mean, gap.over_seeds or gap.over_examples, gap.is_share, "+")
            figures.append(f"{each.measure}, {each.row}, against {each.control}: {value}")
        else:
            own = rows[each.row][each.measure]
            figures.append(f"{each.measure}, {each.row}: {shown(own.mean, own.half_width, own.is_share)}")
    return claim.model_copy(update={"figures": tuple(figures), "command": claim.command or stored.command})


def claims_markdown(found: list[Claim]) -> str:
    lines = ["| Claim | Published | Verdict | Ours | Protocol and command |", "|---|---|---|---|---|"]
    for each in found:
        ours = "<br>".join([each.finding, *each.figures])
        cells = (each.claim, each.published, f"**{each.verdict}**", ours, f"{each.protocol}<br>`{each.command}`")
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
