"""Whose store a tab uses, and what it may ask for. Outside a classroom there is one user, with no limits."""

import hashlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from app.server.gate import VISITOR_COOKIE
from geoviz.errors import UserError
from geoviz.paths import CLASSROOM_VARIABLE, data_folder, home_folder
from geoviz.steps import duration
from geoviz.store import Store

if TYPE_CHECKING:
    from geoviz.transport.settings import EmbeddingSettings

_LONGEST_JOB_SECONDS = 600
_MOST_UPLOADED_BYTES = 500 * 2**20
_UPLOADS_FOLDER = re.compile(r"\.visitors/\w+/")


def in_classroom() -> bool:
    return CLASSROOM_VARIABLE in os.environ


def _name() -> str:
    """Not the cookie itself, which is the key to the store and mustn't show in a path."""
    cookie = st.context.cookies.get(VISITOR_COOKIE)
    if not cookie:
        raise UserError("This classroom needs a cookie to keep your work apart. Allow cookies, and reload the page.")
    return hashlib.sha256(cookie.encode()).hexdigest()[:24]


def store() -> Store:
    return Store(home_folder() / "visitors" / _name(), hub=home_folder()) if in_classroom() else Store.default()


def uploads_folder() -> Path:
    """Where this visitor's data files go."""
    return data_folder() / ".visitors" / _name() if in_classroom() else data_folder()


def data_files() -> list[str]:
    """The host's data files, and then the visitor's own, by the names that load them."""
    from geoviz.data.names import own_files, own_folders

    mine = sorted(uploads_folder().glob("[!.]*")) if in_classroom() else []
    return own_files() + own_folders() + [path.relative_to(data_folder()).as_posix() for path in mine]


def as_listed(text: str) -> str:
    """A data set's name, or text that holds some, without the folder that keeps a visitor's uploads apart."""
    return _UPLOADS_FOLDER.sub("", text)


def data_listed_as(name: str) -> str:
    """The name that loads it."""
    if not in_classroom():
        return name
    return {as_listed(each): each for each in data_files()}.get(name, name)


def check_duration(seconds: float) -> None:
    if in_classroom() and seconds > _LONGEST_JOB_SECONDS:
        limit = duration(_LONGEST_JOB_SECONDS)
        raise UserError(f"That would take about {duration(seconds)}, and a classroom allows {limit}. Ask for less.")


def check_embedding(settings: "EmbeddingSettings") -> None:
    """In a classroom, nothing typed may reach a path on the server or another host."""
    from geoviz.transport.pretrained import cached_weights
    from geoviz.transport.settings import DEFAULT_WEIGHTS

    if in_classroom() and settings.resnet_weights != DEFAULT_WEIGHTS:
        raise UserError("In a classroom, resnet_weights can't be changed. Remove it.")
    if in_classroom() and settings.embedding.startswith("resnet") and not cached_weights(DEFAULT_WEIGHTS):
        raise UserError("The ResNet is not on this server. Choose another embedding, or ask the host to fetch it.")


def check_upload(size: int) -> None:
    if in_classroom():
        folders = (uploads_folder(), store().root / "uploads")
        if size + sum(path.stat().st_size for each in folders for path in each.rglob("*")) > _MOST_UPLOADED_BYTES:
            raise UserError(f"A classroom keeps {_MOST_UPLOADED_BYTES >> 20} MB of each visitor's files, and no more.")
