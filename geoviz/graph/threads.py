"""Threads that each run whole batches. Small layers keep cores busier that way than split between them."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait

import torch

CACHED_VALUES = 500_000  # in the widest layer of a batch that stays in one core's cache
_MOST_THREADS = 8  # Past this, they queue for the interpreter.


def batch_threads() -> tuple[ThreadPoolExecutor, int]:
    """A pool that shares out the cores that torch may use, and its size."""
    return _pool(torch.get_num_threads(), os.getpid())


def on_batch_threads[T](tasks: Iterable[Callable[[], T]]) -> list[T]:
    """Their results, in order. Even if one fails, all have ended, so that none runs on outside eval mode."""
    pool, _ = batch_threads()
    running = [pool.submit(task) for task in tasks]
    wait(running)
    return [each.result() for each in running]


@functools.cache
def _pool(cores: int, process: int) -> tuple[ThreadPoolExecutor, int]:
    size = max(count for count in range(1, _MOST_THREADS + 1) if cores % count == 0)
    pool = ThreadPoolExecutor(size, "geoviz-batch")
    all_started = threading.Barrier(size)

    def take_a_share(_: int) -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, which would undo the next line.
        torch.set_num_threads(cores // size)
        all_started.wait()

    list(pool.map(take_a_share, range(size)))
    torch.set_num_threads(cores)  # The calls above also changed the default for threads yet to start.
    # Freeing one large block makes glibc keep such memory for reuse, and not fault it in anew for every batch.
    torch.empty(30 * 2**20, dtype=torch.uint8)
    return pool, size
