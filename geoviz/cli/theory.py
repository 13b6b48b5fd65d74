from typing import Any

import click

from geoviz.cli import options
from geoviz.errors import UserError
from geoviz.settings import Settings, flag
from geoviz.theory.settings import (
    ModelSettings,
    RegularizerPathSettings,
    TheorySettings,
    TransportSettings,
    WorstCaseSettings,
)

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
    _run(TheorySettings(**options.given(flags)), as_json)


def _run(settings: Settings, as_json: bool) -> None:
    from geoviz.cli.work.theory import run_topic

    run_topic(settings, as_json)


def _add_topic(name: str, text: str, settings: type[Settings]) -> None:
    @command.command(name, help=text)
    @options.options_for(settings.model_fields)
    @_device
    @options.as_json
    def topic(as_json: bool, **flags: Any) -> None:
        _run(settings(**options.given(flags)), as_json)


_add_topic("transport", "The geodesic between two Gaussians.", TransportSettings)
_add_topic("benefit", "Where augmentation helps (Theorem 4.3).", ModelSettings)
_add_topic("worst-case", "The worst Gaussian (Proposition 3.1).", WorstCaseSettings)
_add_topic("regularizer", "Its path (Proposition 3.3).", RegularizerPathSettings)
