"""Writing the folder of `--examples`."""

from pathlib import Path

from geoviz.cli.example_folder import earlier_examples
from geoviz.cli.output import note
from geoviz.data.dataset import Dataset
from geoviz.reports.examples import Examples
from geoviz.store.files import write_atomically
from geoviz.views.example_files import example_files, examples_text
from geoviz.views.example_index import INDEX
from geoviz.wording import counted


def write_examples(folder: Path, found: Examples, data: Dataset) -> dict[str, object]:
    """Returns what the JSON says about them."""
    if earlier := earlier_examples(folder):
        note(f"Replacing the {counted(len(earlier) - 1, 'example')} in {folder}.")
    for name in earlier:
        (folder / name).unlink()
    files = example_files(found, data)
    for name in (INDEX, *files):  # The index first, so that a folder that was left half written is known as ours.
        write_atomically(folder / name, files[name])
    note(f"{folder}: {examples_text(found, data)}")
    saved = len(files) - 1
    return {"folder": str(folder), "saved": saved, "lost_to_rounding": len(found.examples) - saved}
