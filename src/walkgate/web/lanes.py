"""Calling the backend in another process."""

import asyncio
import contextlib
import importlib
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from walkgate.core.errors import StoreError

_PATIENCE = 0.5
_REMEMBERED = 64


def _start_quietly() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    # The server drains first, and then ends this process itself.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _call(name: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module("walkgate.web.backend"), name)(*arguments)


class Lane:
    """One process, started when it is first needed, that runs functions of `backend` one after another."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pool: ProcessPoolExecutor | None = None
        self._running: dict[str, asyncio.Task[Any]] = {}
        self._last: dict[str, Any] = {}

    async def call(self, name: str, *arguments: Any) -> Any:
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_quietly)
        try:
            return await asyncio.wrap_future(self._pool.submit(_call, name, self._folder, *arguments))
        except BrokenProcessPool:
            self._pool = None
            raise StoreError(
                "The process that reads the project has died, perhaps for lack of memory. Try again."
            ) from None

    async def recent(self, name: str, *arguments: Any) -> Any:
        """A fresh result or, if that takes over half a second, the last one while the fresh one is made."""
        key = repr((name, arguments))
        if (task := self._running.get(key)) is None:
            task = self._running[key] = asyncio.create_task(self._refresh(key, name, arguments))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        if key in self._last:
            last = self._last[key]
            await asyncio.wait([task], timeout=_PATIENCE)
            return task.result() if task.done() else last
        return await asyncio.shield(task)

    async def _refresh(self, key: str, name: str, arguments: tuple[Any, ...]) -> Any:
        try:
            result = await self.call(name, *arguments)
        finally:
            del self._running[key]
            self._last.pop(key, None)
        self._last[key] = result
        if len(self._last) > _REMEMBERED:
            del self._last[next(iter(self._last))]
        return result

    def close(self) -> None:
        if self._pool is not None:
            with contextlib.suppress(BrokenProcessPool):
                self._pool.shutdown(cancel_futures=True)
