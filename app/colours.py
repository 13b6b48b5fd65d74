"""Each model's colour, the same on every page."""

from geoviz.figures.style import MORE_COLOURS, PALETTE
from geoviz.store import Store


def model_colours(store: Store) -> dict[str, str]:
    """Runs take their colours in order of age, so a new run changes no other's."""
    gallery = {job.id: PALETTE[index % len(PALETTE)] for index, job in enumerate(store.gallery_jobs("runs"))}
    imports = {job.id: MORE_COLOURS[-1 - i % len(MORE_COLOURS)] for i, job in enumerate(store.jobs("imports")[::-1])}
    return (
        gallery
        | imports
        | {job.id: MORE_COLOURS[index % len(MORE_COLOURS)] for index, job in enumerate(store.jobs("runs")[::-1])}
    )
