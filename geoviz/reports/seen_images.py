"""A few of the images as the model sees them, so that a wrong resize, crop or class name is noticed at a glance."""

from geoviz.data.previews import preview_uri
from geoviz.library.opening import Subject
from geoviz.models.calling import device_of, logits_of, top_class
from geoviz.settings import Record

_SHOWN = 6


class SeenImage(Record):
    picture: str  # a data URI
    label: int | None
    answer: int  # -1 for NaN


def seen_images(subject: Subject) -> list[SeenImage]:
    if subject.data.spec.kind != "image":
        return []
    test = subject.data.test.limited(_SHOWN)
    images = test.inputs()
    answers = top_class(logits_of(subject.model, images.to(device_of(subject.model)))).tolist()
    labels = test.labels.tolist() if subject.data.labelled else [None] * len(test)
    return [
        SeenImage(picture=preview_uri(image), label=label, answer=answer)
        for image, label, answer in zip(images, labels, answers, strict=True)
    ]
