import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from geoviz.cli.inputs import Inputs
from geoviz.cli.output import note, show_progress
from geoviz.cli.output_files import write_output
from geoviz.cli.work.gate import report_and_gate
from geoviz.cli.work.subjects import facts_in_json, heading, named_subject, sigma_for
from geoviz.jobs.running import run_job
from geoviz.measures.certificate import Certify, certificate_rows
from geoviz.measures.certification_job import CertifyRequest, StoredCertification
from geoviz.measures.scratch import store_for
from geoviz.reports.gate import Measured, check_measurements, refuse_unmeasured
from geoviz.reports.requirements import Requirement
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.views.per_image import csv_file, smoothed_rows_table
from geoviz.views.result_tables import radius_table


def run_certify(
    inputs: Inputs,
    chosen: dict[str, Any],
    limit: int,
    tsv: Path | None,
    per_image: Path | None,
    requirements: list[Requirement],
    device: str,
    as_json: bool,
) -> None:
    """`chosen` are the fields of `CertifySettings` that were given."""
    declared = inputs.declared
    subject = named_subject(inputs, device)
    store, subject = click.get_current_context().with_resource(store_for(subject))
    settings = CertifySettings(**chosen | {"sigma": sigma_for(subject, chosen.get("sigma"))})
    certify = Certify(**settings.model_dump(), limit=limit)
    refuse_unmeasured(requirements, subject, [certify])
    for remark in filter(None, [settings.units_note(subject.data.spec), settings.out_of_reach()]):
        note(f"Note: {remark}")
    request = CertifyRequest.of(subject, limit, settings)
    job = StoredCertification.create(store, request)
    with suppress(KeyboardInterrupt):
        show_progress(run_job(store, job, work=lambda: StoredCertification.read(job).certify(subject)))
    stored = StoredCertification.find(store, request)
    assert stored
    certificate = stored.certificate
    finished = certificate is not None and certificate.finished
    checks = []
    if certificate and finished:
        rows = certificate_rows(certificate, certify.examples(subject))
        checks = check_measurements(requirements, subject, [Measured(certify, rows)])
        if tsv:
            write_output(tsv, stored.tsv().encode())
        if per_image:
            write_output(per_image, csv_file(smoothed_rows_table(rows, subject.data)))
    if certificate and (finished or settings.live or settings.radii):
        protocol = f"sigma {settings.sigma:g}, n {settings.n:,}, alpha {settings.alpha:g}"
        table = radius_table({inputs.model: certificate}, request.labelled).without("Model", "Draws")
        if finished:
            table = table.without("Still open", "Not certifiable")
        title = f"{heading(subject, request.images)}; {protocol}"
        summary = stored.summary() | facts_in_json(subject.model.card)
        if declared.factory:
            summary["command"] = f"{summary['command']} {shlex.join(declared.flags())}"
        report_and_gate(as_json, (summary, [title, table, _closing(certificate)]), checks)
    if not finished:
        note("\nStopped." if declared.factory else "\nStopped. The same command goes on from here.")
        raise SystemExit(130)


def _closing(certificate: Certificate) -> str:
    sentences = []
    if not certificate.finished:
        sentences.append(f"Stopped after up to {certificate.tally.draws.max():,} draws an image.")
    elif certificate.abstention_rate is not None:
        sentences.append(f"Abstains on {certificate.abstention_rate:.1%}.")
    if certificate.average_radius is not None:
        sentences.append(f"Average certified radius {round_down(certificate.average_radius):g}.")
    sentences.append(f"This n can prove at most {round_down(certificate.settings.largest_radius):g}.")
    sentences.append(f"{int(certificate.samples_used.sum()):,} samples.")
    return " ".join(sentences) + "\nThe certificates hold for the smoothed classifier, in l2 and pixel units."
