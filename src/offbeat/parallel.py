"""The thread pool that blocks of work run in. NumPy releases the interpreter lock, so threads are enough."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Watcher = Callable[[Iterable[Any], int], Iterable[Any]]

_LARGE_ALLOCATION = 30 << 20
"""Just under the 32 MiB up to which glibc adapts its threshold."""

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
watcher: ContextVar[Watcher] = ContextVar("watcher", default=lambda results, total: results)
"""Wraps the results of each `run` as they arrive, given their number. The command line draws progress with it."""


def thread_count() -> int:
    """The number set with `using`, else the CPUs that this process may run on."""
    return _threads.get() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@contextmanager
def using(threads: int | None) -> Iterator[None]:
    """Set the number of threads for everything inside the block; None leaves it as it is."""
    token = _threads.set(threads or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


@cache
def keep_freed_memory() -> None:
    """Have glibc keep the memory of one block's temporary arrays for the next block.

    It returns freed memory to the system until it has seen one large allocation freed. Faulting the same pages in
    again for every block would take as long as the arithmetic. The pages asked for here are never touched.
    """
    bytes(_LARGE_ALLOCATION)


def run(work: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Do every task and return the results in order. An error or Ctrl-C drops the tasks not yet begun."""
    keep_freed_memory()
    watch, threads = watcher.get(), min(thread_count(), len(tasks))
    if threads <= 1:
        return list(watch(map(work, tasks), len(tasks)))
    # A task that itself calls `run` stays on its thread: the pool already has every core busy.
    pool = ThreadPoolExecutor(threads, initializer=_threads.set, initargs=(1,))
    try:
        return list(watch(pool.map(work, tasks), len(tasks)))
    finally:
        pool.shutdown(cancel_futures=True)
