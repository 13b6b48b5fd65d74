"""A look at a data set."""

import torch

from geoviz.data.dataset import Dataset
from geoviz.data.pictures import thumbnail_uri
from geoviz.views.model_facts import short_name
from geoviz.views.picture_rows import Tile, picture_row
from geoviz.views.table import Cell, Table

_MOST_PICTURES = 20


def class_counts(data: Dataset) -> Table:
    if not data.labelled:
        return Table(["Class", "Images"], [["No label", len(data.test)]])
    parts = {"Images": data.test} if data.undivided else {"Training": data.train, "Test": data.test}
    counts = [split.labels.bincount(minlength=len(data.class_names)).tolist() for split in parts.values()]
    rows: list[list[Cell]] = [[*row] for row in zip(data.class_names, *counts, strict=True)]
    return Table(["Class", *parts], rows)


def class_pictures(data: Dataset) -> str:
    """One image of each of the first classes or, with no labels, a few by their files' names."""
    if data.spec.kind != "image":
        return ""
    if data.labelled:
        labels = data.train.labels.unique()[:_MOST_PICTURES].tolist()
        shown = data.train.subset(torch.cat([data.train.rows_of_class(label, 1) for label in labels]))
        captions = [data.class_names[label] for label in labels]
    else:
        shown = data.test.limited(_MOST_PICTURES)
        captions = shown.example_names().tolist()
    pictures = zip(shown.inputs(), captions, strict=True)
    return picture_row([Tile(thumbnail_uri(image), [short_name(caption)]) for image, caption in pictures])
