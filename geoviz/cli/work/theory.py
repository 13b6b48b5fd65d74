from collections.abc import Callable
from typing import Any

from geoviz.cli.output import report
from geoviz.settings import Record, Settings
from geoviz.theory.benefit import augmentation_benefit
from geoviz.theory.curves import gaussian_errors
from geoviz.theory.regularization import regularizer_path
from geoviz.theory.settings import (
    ModelSettings,
    RegularizerPathSettings,
    TheorySettings,
    TransportSettings,
    WorstCaseSettings,
)
from geoviz.theory.transport import gaussian_transport
from geoviz.theory.worst_case import worst_case
from geoviz.views import theory_tables as tables
from geoviz.views.table import Table

_TOPICS: dict[type[Settings], tuple[Callable[..., Record], Callable[[Any], Table]]] = {
    TheorySettings: (gaussian_errors, tables.errors_table),
    TransportSettings: (gaussian_transport, tables.transport_table),
    ModelSettings: (augmentation_benefit, tables.benefit_table),
    WorstCaseSettings: (worst_case, tables.worst_case_table),
    RegularizerPathSettings: (regularizer_path, tables.regularizer_table),
}


def run_topic(settings: Settings, as_json: bool) -> None:
    """Each topic has a class of settings of its own."""
    compute, table = _TOPICS[type(settings)]
    result = compute(**settings.model_dump(exclude_unset=True))
    report(as_json, result.model_dump(mode="json"), table(result))
