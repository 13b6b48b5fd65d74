from collections.abc import Callable
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.output import report
from geoviz.errors import UserError
from geoviz.settings import Record, Settings, flag
from geoviz.theory.benefit import augmentation_benefit
from geoviz.theory.curves import gaussian_errors
from geoviz.theory.regularization import RegularizerPathSettings, regularizer_path
from geoviz.theory.settings import ModelSettings, TheorySettings
from geoviz.theory.transport import TransportSettings, gaussian_transport
from geoviz.theory.worst_case import WorstCaseSettings, worst_case
from geoviz.views import theory_tables as tables
from geoviz.views.table import Table

_device = click.option("--device", hidden=True, expose_value=False)  # Every command takes it; these need no GPU.


@click.group(invoke_without_command=True)
@options.options_for(TheorySettings.model_fields)
@_device
@options.as_json
@click.pass_context
def command(ctx: click.Context, as_json: bool, **flags: Any) -> None:
    """Compute the Gaussian model's errors, in closed form and by Monte Carlo, or one of the topics below."""
    if topic := ctx.invoked_subcommand:
        misplaced = list(options.given(flags))
        if as_json:
            misplaced.append("json")
        if misplaced:
            option = flag(misplaced[0])
            raise UserError(f"Put {option} after the topic: geoviz theory {topic} {option} ...")
        return
    result = gaussian_errors(**options.given(flags))
    report(as_json, result.model_dump(mode="json"), tables.errors_table(result))


def _add_topic(
    name: str, text: str, settings: type[Settings], compute: Callable[..., Record], table: Callable[[Any], Table]
) -> None:
    @command.command(name, help=text)
    @options.options_for(settings.model_fields)
    @_device
    @options.as_json
    def topic(as_json: bool, **flags: Any) -> None:
        result = compute(**options.given(flags))
        report(as_json, result.model_dump(mode="json"), table(result))


_add_topic(
    "transport", "The geodesic between two Gaussians.", TransportSettings, gaussian_transport, tables.transport_table
)
_add_topic(
    "benefit", "Where augmentation helps (Theorem 4.3).", ModelSettings, augmentation_benefit, tables.benefit_table
)
_add_topic(
    "worst-case", "The worst Gaussian (Proposition 3.1).", WorstCaseSettings, worst_case, tables.worst_case_table
)
_add_topic(
    "regularizer", "Its path (Proposition 3.3).", RegularizerPathSettings, regularizer_path, tables.regularizer_table
)
