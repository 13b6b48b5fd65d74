"""The papers' claims, with our verdicts."""

import streamlit as st

from app.widgets import layout
from geoviz.store import Store
from geoviz.sweeps.claims import Claim, claims
from geoviz.views.claim_board import claim_board
from geoviz.views.sweep_tables import claim_figures
from geoviz.views.table import Table

BADGES = {"reproduced": "green", "not reproduced": "red", "not run at full scale": "gray"}


@st.cache_resource(show_spinner=False)
def gallery_claims() -> list[Claim]:
    return claims(Store.default())


def show_verdict(claim: Claim) -> None:
    st.markdown(f":{BADGES[claim.verdict]}-badge[{claim.verdict}] **{layout.plain(claim.claim)}**")
    st.markdown(layout.plain(claim.finding))
    st.caption(f"Published: {layout.plain(claim.published)}")


def show_claims(store: Store) -> None:
    found = gallery_claims()
    st.html(claim_board(found))
    st.caption("Our figures are in points, with 95% intervals over seeds, or over examples where there is one seed.")
    for paper in dict.fromkeys(claim.paper for claim in found):
        layout.section(paper)
        for claim in (each for each in found if each.paper == paper):
            left, right = st.container(border=True).columns(2, gap="large")
            with left:
                show_verdict(claim)
            with right:
                st.markdown("\n".join(f"- {layout.plain(figure)}" for figure in claim_figures(claim)))
                st.caption(f"{layout.plain(claim.protocol)} `{claim.command}`")
    columns = ["paper", "claim", "published", "verdict", "finding", "protocol", "command"]
    rows = [[*(getattr(claim, name) for name in columns), "; ".join(claim_figures(claim))] for claim in found]
    layout.download("CSV", Table([*columns, "figures"], rows).csv(), "claims.csv")
