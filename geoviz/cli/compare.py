from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.declaring import BY_ITS_ID, DECLARING
from geoviz.cli.gate import require_option
from geoviz.cli.inputs import data_files, named_model
from geoviz.cli.output_files import output_file, refuse_to_replace
from geoviz.data.names import existing_name
from geoviz.errors import UserError
from geoviz.reports.requirements import COMPARE_FIGURES, Requirement
from geoviz.reports.settings import CompareSettings, check_model_count


def _refuse_facts(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise UserError(f"Facts such as --arch or --mean would not say which model they are about. {BY_ITS_ID}")


@click.command()
@click.argument("models", nargs=-1, required=True, metavar="BASELINE MODEL...")
@click.option("--data", help="A data set's name, or an .npz, CSV, folder or zip; by default the baseline's own.")
@options.options_for(CompareSettings.model_fields)
@click.option("--strict", is_flag=True, help="Refuse a model about which anything is guessed.")
@click.option(*DECLARING, "facts", hidden=True, expose_value=False, callback=_refuse_facts)
@click.option("--report", "out", metavar="FILE", callback=output_file, help="Write the comparison as one HTML file.")
@require_option(COMPARE_FIGURES, "clean_accuracy>=-0.02", "A bound on each later model's figure less the baseline's")
@options.device
@options.as_json
def command(
    models: tuple[str, ...],
    data: str | None,
    strict: bool,
    out: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
    **flags: Any,
) -> None:
    check_model_count(len(models))
    settings = CompareSettings(**options.given(flags))
    files = []
    for model in models:
        files.append(named_model(model))
        refuse_to_replace(out, files[-1].paths())
    if data:
        existing_name(data)
        refuse_to_replace(out, data_files(data))

    from geoviz.cli.work.compare import run_compare

    run_compare(files, data, settings, strict, out, requirements, device, as_json)
