"""The papers' claims, each with our verdict and the figures from the gallery's sweeps that it rests on."""

import tomllib
from typing import Literal

from geoviz.paths import ASSETS
from geoviz.settings import Record
from geoviz.store import Store
from geoviz.sweeps.running import StoredSweep
from geoviz.sweeps.summary import Difference, Estimate, differences_of, rows_of


class Evidence(Record):
    row: str
    measure: str
    control: str = ""  # for a paired difference
    found: Estimate | Difference | None = None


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


def claims(store: Store) -> list[Claim]:
    listed = [Claim(**each) for each in tomllib.loads((ASSETS / "claims.toml").read_text("utf-8"))["claims"]]
    gallery = {job.id: job for job in store.gallery_jobs(StoredSweep.kind)}
    return [_with_figures(claim, StoredSweep.read(gallery[claim.sweep])) if claim.sweep else claim for claim in listed]


def _with_figures(claim: Claim, stored: StoredSweep) -> Claim:
    estimates = {row.title: row.estimates for row in rows_of(stored)}
    differences = {(each.row, each.control, each.measure): each for each in differences_of(stored)}
    evidence = []
    for each in claim.evidence:
        found = differences[each.row, each.control, each.measure] if each.control else estimates[each.row][each.measure]
        evidence.append(each.model_copy(update={"found": found}))
    return claim.model_copy(update={"evidence": tuple(evidence), "command": claim.command or stored.command})
