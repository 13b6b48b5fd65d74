"""Playground networks train on one background thread, so that a page never waits for them."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import streamlit as st
from torch import Tensor

from geoviz.lessons.playground import Game, Recording
from geoviz.lessons.smoothed_point import SmoothedPoint, smoothed_classes, smoothed_point
from geoviz.store import Store

_ABANDONED_SECONDS = 3


@dataclass
class _SharedRecording:
    recording: Recording
    last_requested: float = 0
    work: Future[None] | None = None

    def train(self) -> None:
        for _ in self.recording.record():
            if time.monotonic() - self.last_requested > _ABANDONED_SECONDS:
                return


@st.cache_resource(show_spinner=False)
def _thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1)


@st.cache_resource(max_entries=256, show_spinner=False)
def _shared(key: str, _game: Game) -> _SharedRecording:
    """The key holds all that decides a recording, so visitors who ask for the same can share it."""
    return _SharedRecording(Recording(_game, Store.default()))


def recording(game: Game) -> Recording:
    """As far as it has come. Training goes on for as long as somebody keeps asking."""
    shared = _shared(game.key, game)
    shared.last_requested = time.monotonic()
    if shared.work and shared.work.done():
        shared.work.result()
    if shared.recording.model is None and (shared.work is None or shared.work.done()):
        shared.work = _thread().submit(shared.train)
    return shared.recording


@st.cache_resource(max_entries=64, show_spinner=False)
def _smoothed(key: str, sigma: float, _recording: Recording) -> tuple[Tensor, Tensor]:
    assert _recording.model
    return smoothed_classes(_recording.model, sigma)


@st.cache_resource(max_entries=1024, show_spinner=False)
def point_under_noise(key: str, place: tuple[float, float], sigma: float, _recording: Recording) -> SmoothedPoint:
    assert _recording.model
    return smoothed_point(_recording.model, place, sigma, _smoothed(key, sigma, _recording))
