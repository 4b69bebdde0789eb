"""Running independent fits side by side.

`each` runs jobs in threads, which suffice on one host, since the fitting libraries release the GIL. Inside `workers`,
those threads hand their fits to other processes with `afar`, and wait.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Generic, NamedTuple, ParamSpec, Protocol, TypeVar

from walkgate.core.errors import InputError, WalkgateError, shown

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
CORE = threading.BoundedSemaphore(CORES)
"""Held during a fit, so that nested parallel work never has more matrices in memory than there are cores."""

MAX_JOBS = 1024
_WAKE_SECONDS = 0.2


class WorkersFailed(BaseException):
    """Not an Exception, so that nothing records it as the failure of a recipe. `workers` makes an error of it."""


class Remote(Protocol):
    def run(self, job: Callable[[], Outcome]) -> Outcome: ...


class _Plan(NamedTuple):
    width: int
    remote: Remote | None = None


_DEFAULT = _Plan(CORES)
_PLAN = ContextVar("plan", default=_DEFAULT)


def width() -> int:
    """How many fits can run at once."""
    return _PLAN.get().width


def is_remote() -> bool:
    return _PLAN.get().remote is not None


def each(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """`function` of every item, in the items' order. Later items start first, since later folds are the larger."""
    todo = list(items)
    if len(todo) < 2 or (width() == 1 and not is_remote()):
        return [function(item) for item in todo]
    pool = ThreadPoolExecutor(min(len(todo), 2 * width() if is_remote() else width() + 1))
    try:
        started = [pool.submit(copy_context().run, function, item) for item in reversed(todo)]
        return [outcome_of(job) for job in started][::-1]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def outcome_of(job: Future[Outcome]) -> Outcome:
    # In short waits: under Polars' signal handler, and on Windows, Ctrl-C does not end an endless one.
    while not job.done():
        wait([job], _WAKE_SECONDS)
    return job.result()


@contextmanager
def meanwhile(job: Callable[[], Outcome]) -> Iterator[Callable[[], Outcome]]:
    """Start `job` beside the block, and yield a wait for its outcome. With one core, the wait runs it."""
    if width() == 1 and not is_remote():
        yield job
        return
    pool = ThreadPoolExecutor(1)
    try:
        yield functools.partial(outcome_of, pool.submit(copy_context().run, job))
    finally:
        pool.shutdown(wait=False)


class Once(Generic[Outcome]):
    """Outcomes or errors by key, each made once however many threads ask."""

    def __init__(self) -> None:
        self._jobs: dict[str, Future[Outcome]] = {}

    def get(self, key: str, make: Callable[[], Outcome]) -> Outcome:
        own = Future[Outcome]()
        if (job := self._jobs.setdefault(key, own)) is own:
            try:
                own.set_result(make())
            except BaseException as error:
                own.set_exception(error)
        return outcome_of(job)


def afar(job: Callable[[], Outcome]) -> Outcome:
    """Run `job` on a worker if there are any, or else here. It may run twice, and must change nothing."""
    remote = _PLAN.get().remote
    return job() if remote is None else remote.run(job)


@contextmanager
def _following(plan: _Plan) -> Iterator[None]:
    token = _PLAN.set(plan)
    try:
        yield
    finally:
        _PLAN.reset(token)


def on_workers(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Outcome]:
    """Run `function` on the workers that its keywords `jobs` and `cluster` ask for."""

    @functools.wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Outcome:
        asked: Any = keywords
        with workers(asked.get("jobs"), asked.get("cluster")):
            return function(*arguments, **keywords)

    return run


def serially(job: Callable[[], Outcome]) -> Outcome:
    with _following(_Plan(1)):
        return job()


@contextmanager
def workers(jobs: int | None = None, cluster: str | None = None) -> Iterator[None]:
    """Run the fits of this block in `jobs` processes, or on the Dask scheduler at `cluster`. Results do not change.

    `jobs=1` fits one model at a time, in this process. With neither, threads use every core.
    """
    if jobs is not None and (type(jobs) is not int or not 1 <= jobs <= MAX_JOBS):
        raise InputError(
            f"`jobs` is {shown(jobs)}, but must be a whole number from 1 to {MAX_JOBS}. This host has {CORES} cores."
        )
    if jobs is not None and cluster is not None:
        raise InputError("`jobs` uses this host and `cluster` uses others. Give one of them.")
    if cluster is None and (jobs is None or jobs == 1):
        with _following(_Plan(1) if jobs else _PLAN.get()):
            yield
        return
    from walkgate.core.remote import Cluster, Processes

    try:
        with closing(Processes(jobs) if jobs else Cluster(cluster)) as remote, _following(_Plan(remote.width, remote)):
            yield
    except WorkersFailed as failure:
        raise WalkgateError(f"{failure} Nothing was decided.") from None
