"""Works on an exam's clips side by side, which is faster than sharing each small network among the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import torch

from FocusPoseLib.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

MOST_THREADS = 4  # each holds a clip's frames, and Python's lock leaves little for more to gain


@cache
def _pool(threads: int, cores: int, _process: int) -> ThreadPoolExecutor:
    """Kept, since torch prepares its kernels anew in each thread. A forked process inherits none of the threads."""
    return ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(cores // threads,))


def side_by_side(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome | InputError]:
    """In the items' order, on the threads that torch would use. One bad file's error does not stop the rest."""

    def attempt(item: Item) -> Outcome | InputError:
        try:
            return work(item)
        except InputError as error:
            return error

    cores = torch.get_num_threads()
    threads = min(cores, len(items), MOST_THREADS)
    if threads < 2:
        yield from map(attempt, items)
        return
    pool = _pool(min(cores, MOST_THREADS), cores, os.getpid())
    started = deque[Future[Outcome | InputError]]()
    try:
        for item in items:
            started.append(pool.submit(attempt, item))
            if len(started) > 2 * threads:  # so that outcomes do not pile up
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        wait([future for future in started if not future.cancel()])
        torch.set_num_threads(cores)  # which a thread that starts takes as its own
