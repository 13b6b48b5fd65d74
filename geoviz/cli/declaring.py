"""Why a comparison takes no declared facts, and what to do instead."""

from geoviz.checkpoints.findings import Hints
from geoviz.settings import flag

DECLARING = [flag(name) for name in Hints.model_fields if name not in ("strict", "choices")] + ["--set"]
BY_ITS_ID = (
    "In a comparison, a model that needs declared facts is given by its stored id. `geoviz predict MODEL --limit 1`, "
    "with those facts and the data, stores it and prints the id."
)
