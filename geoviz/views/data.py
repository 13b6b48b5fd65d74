"""A look at a data set."""

from geoviz.data.dataset import Dataset
from geoviz.data.pictures import thumbnail_uri
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.views.table import Cell, Table

_MOST_PICTURES = 20


def class_counts(data: Dataset) -> Table:
    parts = {"Images": data.test} if data.undivided else {"Training": data.train, "Test": data.test}
    counts = [split.labels.bincount(minlength=len(data.class_names)).tolist() for split in parts.values()]
    rows: list[list[Cell]] = [[*row] for row in zip(data.class_names, *counts, strict=True)]
    return Table(["Class", *parts], rows)


def class_pictures(data: Dataset) -> str:
    firsts = ((name, data.train.of_class(label, 1)) for label, name in enumerate(data.class_names[:_MOST_PICTURES]))
    return picture_row(
        [Tile(thumbnail_uri(images[0]), [name]) for name, images in firsts if len(images) and images.dim() == 4]
    )
