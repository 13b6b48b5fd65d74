"""From listed image files to a data set. Only a small one is decoded now."""

from dataclasses import replace

import numpy as np
import torch

from geoviz.data.classes import OrderedBy
from geoviz.data.dataset import Dataset
from geoviz.data.files.arrays import scaled_images
from geoviz.data.files.class_labels import classes_of
from geoviz.data.files.images import read_images
from geoviz.data.files.layout import Example
from geoviz.data.files.listing import File
from geoviz.data.files.survey import Survey, survey_of
from geoviz.data.image_files import FileSplit, Folder


def labelled_images(
    name: str, title: str, parts: list[list[Example]], ordered_by: OrderedBy, notes: list[str]
) -> Dataset:
    classes = classes_of([np.array([example.class_name for example in part]) for part in parts])
    folders = _folders([[example.file for example in part] for part in parts])
    splits = [
        FileSplit(folder, torch.arange(len(labels)), torch.from_numpy(labels))
        for folder, labels in zip(folders, classes.labels, strict=True)
    ]
    return Dataset(
        name,
        title,
        classes.names,
        train=splits[0],
        test=splits[-1],
        undivided=len(splits) == 1,
        ordered_by=ordered_by,
        notes=(*notes, *folders[0].notes, *classes.notes),
    )


def unlabelled_images(name: str, title: str, files: list[File]) -> Dataset:
    (folder,) = _folders([files])
    split = FileSplit(folder, torch.arange(len(files)), labels=None)
    return Dataset(name, title, (), train=split, test=split, undivided=True, labelled=False, notes=folder.notes)


def _folders(parts: list[list[File]]) -> list[Folder]:
    survey = survey_of(parts)
    if survey.is_small:
        return _read_whole(parts, survey)
    notes = tuple(survey.notes_on(survey.decoder))
    return [Folder(files, survey, survey.decoder, notes) for files in parts]


def _read_whole(parts: list[list[File]], survey: Survey) -> list[Folder]:
    """Every image has its say, and the notes count them."""
    _, height, width = survey.decoder.shape
    pixels, notes = read_images([file for part in parts for file in part], (width, height))
    if (pixels == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    batches, scale_notes = scaled_images(np.split(pixels.transpose(0, 3, 1, 2), [len(part) for part in parts[:-1]]))
    notes += scale_notes
    decoder = replace(survey.decoder, shape=tuple(batches[0].shape[1:]))
    return [Folder(files, survey, decoder, tuple(notes), batch) for files, batch in zip(parts, batches, strict=True)]
