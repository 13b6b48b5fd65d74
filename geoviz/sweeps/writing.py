"""A sweep as a file that asks for it again."""

import tomlkit

from geoviz.sweeps.plan import Sweep


def sweep_toml(sweep: Sweep) -> str:
    """With its protocol and its scale written out, so that it stands alone."""
    tables = sweep.model_dump(mode="json", exclude_defaults=True)
    return tomlkit.dumps({"title": sweep.title, "seeds": list(sweep.seeds)} | tables)
