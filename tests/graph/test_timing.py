from types import SimpleNamespace

import pytest

from geoviz.graph import timing
from geoviz.graph.program import Node


@pytest.mark.parametrize(("rival_ticks", "rival_wins"), [(50, True), (95, False), (200, False)])
def test_a_rival_kernel_must_be_clearly_faster_once_warm(monkeypatch, rival_ticks, rival_wins):
    ticks = []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: sum(ticks)))

    def usual(inputs):
        ticks.append(100)

    def rival(inputs):
        ticks.append(rival_ticks if len(ticks) > 1 else 10_000)

    timer = timing.KernelTimer(rows=2)
    layer = Node(usual, [Node(None, [], (3,))], (4,))
    assert (timer(layer, usual, rival) is rival) == rival_wins
    runs = len(ticks)
    assert (timer(layer, usual, rival) is rival) == rival_wins and len(ticks) == runs


def test_a_kernel_that_fails_is_not_chosen():
    def broken(inputs):
        raise RuntimeError

    layer = Node(None, [Node(None, [], (3,))], (3,))
    assert timing.KernelTimer(2)(layer, broken, abs) is timing.KernelTimer(2)(layer, abs, broken) is abs
