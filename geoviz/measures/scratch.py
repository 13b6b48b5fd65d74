"""Keeping the measurements of a model that has no digest, for as long as one command or call needs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from geoviz.library.opening import Subject
from geoviz.store import Store


@contextmanager
def store_for(subject: Subject) -> Iterator[tuple[Store, Subject]]:
    """The user's store. Their own code may change, so what it gives goes to a temporary one."""
    if subject.digest is not None:
        yield Store.default(), subject
        return
    with TemporaryDirectory() as folder:
        yield Store(Path(folder)), replace(subject, digest="")
