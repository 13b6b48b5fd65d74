from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from geoviz.cli import options
from geoviz.cli.inputs import SIGMA_HELP, Subject
from geoviz.cli.output import note, output_file, report, show_progress
from geoviz.errors import UserError
from geoviz.experiments.certifications import CertifyRequest, StoredCertification, certification_job
from geoviz.experiments.jobs import run_job
from geoviz.figures.tables import radius_table
from geoviz.smoothing.certificate import Certificate
from geoviz.smoothing.settings import CertifySettings, round_down
from geoviz.store.files import write_atomically


@click.command()
@options.model
@options.options_for(CertifySettings.model_fields, sigma=SIGMA_HELP)
@options.data
@options.limit(500)
@click.option("--tsv", metavar="FILE", callback=output_file, help="Write each image's radius, in Cohen's log format.")
@options.device
@options.as_json
def command(
    model: str, data: str | None, limit: int, tsv: Path | None, device: str, as_json: bool, **flags: Any
) -> None:
    if tsv and flags["radii"]:
        raise UserError("--tsv needs every image's full radius, which --radii cuts short. Leave out one of them.")
    subject, values = Subject.named(model, data, device), options.given(flags)
    settings = CertifySettings(**(values if "sigma" in values else values | {"sigma": subject.sigma}))
    if explanation := settings.out_of_reach():
        note(f"Note: {explanation}")
    request = CertifyRequest.of(subject.file, subject.data, limit, settings)
    with suppress(KeyboardInterrupt):
        show_progress(run_job(subject.store, certification_job(subject.store, request), device))
    stored = StoredCertification.read(subject.store, request)
    finished = stored.certificate is not None and stored.certificate.finished
    if tsv and finished:
        write_atomically(tsv, stored.tsv().encode())
    if stored.certificate and (finished or settings.live or settings.radii):
        heading = (
            f"{subject.heading(request.images)}; sigma {settings.sigma:g}, n {settings.n:,}, alpha {settings.alpha:g}"
        )
        table = radius_table({model: stored.certificate}).without(
            "Model", *["Still open", "Not certifiable"] * finished
        )
        report(as_json, stored.summary(), heading, table, _closing(stored.certificate))
    if not finished:
        note("\nStopped. The same command goes on from here.")
        raise SystemExit(130)


def _closing(certificate: Certificate) -> str:
    average, abstains = certificate.average_radius, certificate.abstention_rate
    return (
        ("" if abstains is None else f"Abstains on {abstains:.1%}. ")
        + ("" if average is None else f"Average certified radius {round_down(average):g}. ")
        + f"This n can prove at most {round_down(certificate.settings.largest_radius):g}. "
        + f"{int(certificate.samples_used.sum()):,} samples.\n"
        + "The certificates hold for the smoothed classifier, in l2 and pixel units."
    )
