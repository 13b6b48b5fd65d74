"""ModelNet10's meshes, sampled into clouds."""

from pathlib import Path

from geoviz.data.cache import cached
from geoviz.data.catalog import CATALOG
from geoviz.data.dataset import NamedSetFiles
from geoviz.data.files.folders import read_folder
from geoviz.errors import UserError
from geoviz.wording import listed

WANTED = "a folder for each class, with train/ and test/ folders of .off files,"
CLASSES = ("bathtub", "bed", "chair", "desk", "dresser", "monitor", "night_stand", "sofa", "table", "toilet")


def locate(folder: Path) -> list[Path] | None:
    return [folder] if next(folder.glob("*/t*/*.off"), None) else None


def read(paths: list[Path]) -> NamedSetFiles:
    (folder,) = paths
    entry = CATALOG["modelnet10"]
    _check_part(folder, "train", entry.train_size)
    _check_part(folder, "test", entry.test_size)

    def sampled() -> NamedSetFiles:
        data = read_folder("", folder)
        return NamedSetFiles(data.train, data.test, data.class_names)

    return cached(folder, sampled)


def _check_part(folder: Path, part: str, published_size: int) -> None:
    """The set has no list of its files. A deliberate sample has as many of each class, and a cut-off copy doesn't."""
    counts = {name: len(list((folder / name / part).glob("[!.]*.off"))) for name in CLASSES}
    if empty := [f"{name}/{part}" for name, count in counts.items() if count == 0]:
        problem = f"it has no meshes in {listed(empty)}"
    elif sum(counts.values()) != published_size and len(set(counts.values())) > 1:
        problem = f"its {part} folders hold {sum(counts.values()):,} meshes, and not {published_size:,}"
    else:
        return
    raise UserError(
        f"{folder} is not whole: {problem}. Delete it and download it again. "
        "If it is a selection of your own, rename it and give its path as the data."
    )
