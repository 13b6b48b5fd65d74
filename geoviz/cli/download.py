import click

from geoviz.cli import options
from geoviz.cli.output import report
from geoviz.data.catalog import CATALOG


@click.command()
@click.argument("name", type=click.Choice(list(CATALOG), case_sensitive=False))
@options.as_json
def command(name: str, as_json: bool) -> None:
    from geoviz.cli.work.subjects import named_data

    data = named_data(name)
    sizes = {"train": len(data.train), "test": len(data.test)}
    report(as_json, {"data": name, **sizes}, f"{data.title} is ready: {len(data.train):,} + {len(data.test):,} images.")
