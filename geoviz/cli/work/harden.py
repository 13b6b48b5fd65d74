from pathlib import Path

from geoviz.cli.inputs import Inputs, data_files
from geoviz.cli.output import note, report, show_progress
from geoviz.cli.output_files import refuse_to_replace, write_output
from geoviz.cli.work.jobs import finished_job
from geoviz.cli.work.subjects import facts_lines, named_subject
from geoviz.errors import UserError
from geoviz.library.model_files import find_model
from geoviz.library.opening import Subject
from geoviz.library.original_keys import under_original_keys, weights_file
from geoviz.models.library_networks import OnnxNetwork
from geoviz.reports.hardening import Hardening
from geoviz.reports.hardening_job import HardenRequest, StoredHardening, harden_in_memory, notes_on_training
from geoviz.reports.settings import HardenSettings
from geoviz.store import Store
from geoviz.views.hardening import hardening_notes, hardening_summary, terminal_hardening


def run_harden(
    inputs: Inputs, settings: HardenSettings, out: Path | None, weights_out: Path | None, device: str, as_json: bool
) -> None:
    store = Store.default()
    subject = named_subject(inputs, device)
    refuse_to_replace(weights_out, data_files(subject.data.name))
    _check_formats(subject, out, weights_out)
    for text in notes_on_training(subject, settings):
        note(f"Note: {text}")

    if inputs.declared.factory:
        hardening, files = _harden_own_class(store, subject, settings, [out, weights_out])
    else:
        hardening, files = _harden_stored(store, subject, settings, out, weights_out)
    for path, content in files.items():
        write_output(path, content)

    for text in hardening_notes(hardening):
        note(f"Note: {text}")
    parts = terminal_hardening(hardening, with_weights=weights_out in files or bool(inputs.declared.factory))
    closing = [f"Stored as {hardening.run}."] if hardening.run else []
    closing += [f"Wrote {path}." for path in files]
    if hardening.weights_file and not weights_out:
        closing.append("For weights under the original keys, repeat this with --weights-out FILE.")
    summary = hardening_summary(hardening) | {"files": [str(path) for path in files]}
    report(as_json, summary, *facts_lines(subject.model.card), *parts, " ".join(closing))
    if weights_out and weights_out not in files:
        raise UserError(f"{weights_out} was not written, for the reason in the note above.")


def _check_formats(subject: Subject, out: Path | None, weights_out: Path | None) -> None:
    """Before the minutes are spent. A name such as model.pt would promise what the file isn't."""
    if weights_out and not subject.model.is_imported:
        raise UserError(f"{subject.name} was trained here, so it has no other keys. Leave out --weights-out.")
    is_onnx = isinstance(subject.model.core, OnnxNetwork)
    suffix = ".onnx" if is_onnx else ".safetensors"
    if weights_out and weights_out.suffix.lower() != suffix:
        raise UserError(f"The weights are written as {suffix[1:]}. End the name in {suffix} (--weights-out).")
    if out and out.suffix.lower() not in ("", ".safetensors"):
        note(f"Note: {out.name} will be a safetensors file, whatever its name.")


def _harden_stored(
    store: Store, subject: Subject, settings: HardenSettings, out: Path | None, weights_out: Path | None
) -> tuple[Hardening, dict[Path, bytes]]:
    request = HardenRequest.of(subject, settings)
    if_stopped = "The hardening was stopped. Repeat the command to go on."
    try:
        stored = finished_job(StoredHardening, store, request, lambda stored: stored.harden(store, subject), if_stopped)
    except KeyboardInterrupt:
        note("\nStopped. Repeat the command to go on.")
        raise SystemExit(130) from None
    assert stored.result
    if stored.status.message:
        note(stored.status.message)
    sources = [(out, stored.model_path), (weights_out, stored.weights_path)]
    files = {path: source.read_bytes() for path, source in sources if path and source}
    return stored.result.model_copy(update={"run": stored.run_name}), files


def _harden_own_class(
    store: Store, subject: Subject, settings: HardenSettings, paths: list[Path | None]
) -> tuple[Hardening, dict[Path, bytes]]:
    note("Note: no geoviz file can hold your own class, so you get its weights, and a stopped run starts again.")
    hardened, hardening = show_progress(harden_in_memory(store, subject, settings))
    content = weights_file(under_original_keys(find_model(store, subject.name).path, subject.model, hardened))
    return hardening, {path: content for path in paths if path}
