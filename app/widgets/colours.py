"""Each model's colour, the same on every page."""

from geoviz.palette import BLUE, GREEN, GREY, MORE_COLOURS, ORANGE, PINK, SKY, VERMILION
from geoviz.store import Store

# Models that are shown together differ.
_GALLERY = {
    "mnist-erm": VERMILION,
    "mnist-pgd": SKY,
    "mnist-geodesic": GREEN,
    "cifar-erm": VERMILION,
    "cifar-pgd": SKY,
    "cifar-geodesic": GREEN,
    "cifar-gaussian": ORANGE,
    "cifar-best": PINK,
    "cifar-wide-gaussian": BLUE,
    "cifar-wdc": BLUE,
    "cifar-softmax": ORANGE,
    "mnist-best": GREEN,
    "mnist-gaussian-geodesic": PINK,
    "mnist-gaussian-geodesic-sigma1": BLUE,
    "mnist-gaussian-sigma1": ORANGE,
    "mnist-lenet-gaussian": VERMILION,
    "mnist-lenet-consistency": SKY,
    "mnist-wdc": BLUE,
    "solids-wdc": BLUE,
    "mnist-softmax": ORANGE,
    "solids-softmax": ORANGE,
}


def model_colours(store: Store) -> dict[str, str]:
    """Runs take their colours in order of age, so a new run changes no other's."""
    gallery = {job.id: _GALLERY.get(job.id, GREY) for job in store.gallery_jobs("runs")}
    imports = {job.id: MORE_COLOURS[-1 - i % len(MORE_COLOURS)] for i, job in enumerate(store.jobs("imports")[::-1])}
    runs = {job.id: MORE_COLOURS[i % len(MORE_COLOURS)] for i, job in enumerate(store.jobs("runs")[::-1])}
    return gallery | imports | runs
