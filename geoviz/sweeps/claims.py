"""The papers' claims, each with our verdict and the figures from the gallery's sweeps that it rests on."""

import tomllib
from typing import Literal

from geoviz.paths import ASSETS
from geoviz.settings import Record
from geoviz.store import Store
from geoviz.sweeps.correlation import Correlation, rank_correlation
from geoviz.sweeps.running import StoredSweep
from geoviz.sweeps.summary import Difference, Estimate, differences_of, rows_of


class Evidence(Record):
    row: str = ""
    measure: str
    control: str = ""  # for a paired difference
    against: str = ""  # another measure, for a rank correlation over all rows
    found: Estimate | Difference | Correlation | None = None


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


def listed_claims() -> list[Claim]:
    """Without their figures, which take every study's results to compute."""
    return [Claim(**each) for each in tomllib.loads((ASSETS / "claims.toml").read_text("utf-8"))["claims"]]


def claims(store: Store) -> list[Claim]:
    listed = listed_claims()
    gallery = {job.id: job for job in store.gallery_jobs(StoredSweep.kind)}
    return [_with_figures(claim, StoredSweep.read(gallery[claim.sweep])) if claim.sweep else claim for claim in listed]


def _with_figures(claim: Claim, stored: StoredSweep) -> Claim:
    rows = rows_of(stored)
    estimates = {row.title: row.estimates for row in rows}
    differences = {(each.row, each.control, each.measure): each for each in differences_of(stored)}

    def figure(wanted: Evidence) -> Estimate | Difference | Correlation | None:
        if wanted.against:
            return rank_correlation(rows, wanted.measure, wanted.against)
        if wanted.control:
            return differences[wanted.row, wanted.control, wanted.measure]
        return estimates[wanted.row][wanted.measure]

    evidence = [each.model_copy(update={"found": figure(each)}) for each in claim.evidence]
    return claim.model_copy(update={"evidence": tuple(evidence), "command": claim.command or stored.command})
