from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.output import report
from geoviz.figures.tables import theory_table
from geoviz.theory.curves import gaussian_errors
from geoviz.theory.settings import TheorySettings


@click.command()
@options.options_for(TheorySettings.model_fields)
@click.option("--device", hidden=True, expose_value=False)  # Every command takes it; this one needs no GPU.
@options.as_json
def command(as_json: bool, **flags: Any) -> None:
    result = gaussian_errors(**options.given(flags))
    report(as_json, result.model_dump(mode="json"), theory_table(result))
