from functools import partial
from pathlib import Path
from typing import Any

from geoviz.cli.inputs import Inputs
from geoviz.cli.options import Declared
from geoviz.cli.output import report, show_progress
from geoviz.cli.work.subjects import (
    Result,
    facts_in_json,
    facts_lines,
    heading,
    named_subject,
    names_in_json,
    report_on_readings,
)
from geoviz.data.cifar10c import SEVERITIES, benchmark_mean
from geoviz.devices import pick_device
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import wilson_interval
from geoviz.evaluation.benchmark_accuracy import cifar10c_accuracies
from geoviz.evaluation.deepwdc_suites import suites_for
from geoviz.library.opening import Subject, load_model
from geoviz.measures.agreement import as_agreement
from geoviz.measures.deepwdc_suites import Perturbed
from geoviz.measures.measure import measured
from geoviz.models.classifier import ModelCard
from geoviz.store import Store
from geoviz.views.table import Cell, Table
from geoviz.views.wording import wording


def run_suites(inputs: Inputs, suites: tuple[str, ...], device: str, as_json: bool, **flags: Any) -> None:
    subject = named_subject(inputs, device)
    measure = Perturbed(suites=suites or suites_for(subject.data.spec), **flags)
    if not measure.suites:
        raise UserError(f"The perturbations are for images and 3-D clouds, and {subject.data.title} has neither.")
    report_on_readings(as_json, subject, partial(_result, measure))


def _result(measure: Perturbed, subject: Subject) -> Result:
    measurement = show_progress(measured(Store.default(), subject, measure))
    count = len(measurement)
    rates = {name: statistic.value for name, statistic in measure.statistics(measurement).items()}
    rows: list[list[Cell]] = [[name, rate, *wilson_interval(rate, count)] for name, rate in rates.items()]
    columns = [wording(subject.data.labelled).accuracy, "95% from", "95% to"]
    figures = {"severity": measure.severity, "examples": count, "accuracy": rates}
    if not subject.data.labelled:
        figures = as_agreement(figures, accuracy="perturbed")
    title = f"{heading(subject, count)}, under geoviz's own perturbations"
    return names_in_json(subject) | figures, [title, Table(["Suite", *columns], rows, dict.fromkeys(columns, ".1%"))]


def run_cifar10c(
    model: str, data: str | None, declared: Declared, folder: Path, limit: int, device: str, as_json: bool
) -> None:
    hints: dict[str, Any] = declared.hints.model_dump() | {"class_names": declared.class_names}
    network = load_model(model, data, model=declared.factory, **hints).to(pick_device(device))
    accuracies = show_progress(cifar10c_accuracies(network, folder, limit))
    _report_cifar10c(model, network.card, accuracies, as_json)


def _report_cifar10c(model: str, card: ModelCard, accuracies: dict[str, list[float]], as_json: bool) -> None:
    columns = [f"Severity {level + 1}" for level in range(SEVERITIES)]
    rows: list[list[Cell]] = [[name, *rates] for name, rates in accuracies.items()]
    mean = benchmark_mean(accuracies)
    report(
        as_json,
        {"model": model, "data": "CIFAR-10-C", "accuracy": accuracies, "mean_accuracy": mean} | facts_in_json(card),
        *facts_lines(card),
        f"{model} on CIFAR-10-C",
        Table(["Corruption", *columns], rows, dict.fromkeys(columns, ".1%")),
        f"Mean, without the extras: {mean:.1%}",
    )
