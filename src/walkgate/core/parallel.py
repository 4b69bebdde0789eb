"""Running independent fits side by side. Threads suffice: the fitting libraries release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CORE = threading.BoundedSemaphore(CORES)
"""Held during a fit, so that nested parallel work never has more matrices in memory than there are cores."""


def each(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`function` of every item, in the items' order. Later items start first, since later folds are the larger."""
    todo = list(items)
    if len(todo) < 2 or CORES == 1:
        return [function(item) for item in todo]
    pool = ThreadPoolExecutor(min(len(todo), CORES + 1))
    try:
        return list(pool.map(function, reversed(todo)))[::-1]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
