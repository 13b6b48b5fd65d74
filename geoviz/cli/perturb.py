from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import Subject
from geoviz.cli.output import report, show_progress
from geoviz.data.cifar10c import SEVERITIES, benchmark_mean
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import share, wilson_interval
from geoviz.evaluation.perturbations import SUITES, suite_for, suites_for
from geoviz.evaluation.perturbed import cifar10c_accuracies, perturbed_hits
from geoviz.experiments.imports import load_model
from geoviz.figures.table import Cell, Table


@click.command()
@options.model
@click.option(
    "--suite",
    "suites",
    type=click.Choice(list(SUITES), case_sensitive=False),
    multiple=True,
    help="By default all that fit.",
)
@click.option("--severity", type=click.FloatRange(0, 2), default=1.0, show_default=True, help="Scales every amount.")
@click.option(
    "--cifar10c",
    metavar="FOLDER",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Measure on the real CIFAR-10-C files in this folder instead.",
)
@options.data
@options.limit(2000)
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of every random draw.")
@options.device
@options.as_json
def command(model: str, data: str | None, device: str, cifar10c: Path | None, as_json: bool, **flags: Any) -> None:
    if cifar10c:
        network = load_model(model, data).to(pick_device(device))
        found = show_progress(cifar10c_accuracies(network, cifar10c, flags["limit"]))
        columns, mean = [f"Severity {level + 1}" for level in range(SEVERITIES)], benchmark_mean(found)
        table = Table(
            ["Corruption", *columns], [[n, *each] for n, each in found.items()], dict.fromkeys(columns, ".1%")
        )
        summary = {"model": model, "data": "CIFAR-10-C", "accuracy": found, "mean_accuracy": mean}
        report(as_json, summary, f"{model} on CIFAR-10-C", table, f"Mean, without the extras: {mean:.1%}")
        return
    subject = Subject.named(model, data, device)
    test, spec, rates = subject.data.test.limited(flags["limit"]), subject.data.spec, {}
    for name in flags["suites"] or suites_for(spec):
        if suite := suite_for(name, spec):
            rates[name] = share(perturbed_hits(subject.model, test, suite.at(flags["severity"]), flags["seed"]))
    if not rates:
        raise UserError(f"The perturbations are for images and 3-D clouds, and {subject.data.title} has neither.")
    rows: list[list[Cell]] = [[name, rate, *wilson_interval(rate, len(test))] for name, rate in rates.items()]
    columns = ["Accuracy", "95% from", "95% to"]
    report(
        as_json,
        subject.names() | {"severity": flags["severity"], "examples": len(test), "accuracy": rates},
        f"{subject.heading(len(test))}, under geoviz's own perturbations",
        Table(["Suite", *columns], rows, dict.fromkeys(columns, ".1%")),
    )
