"""Locks between processes. The system releases one when its process dies, so a crash leaves nothing to clean up."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from walkgate.core.errors import BusyError, StoreError


@contextmanager
def alone(folder: Path, job: str, wait_seconds: float = 0) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / f"{job}.lock", timeout=wait_seconds)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another {job} is running in {folder}. Wait for it to finish.") from None
    except OSError as error:
        raise StoreError(f"Cannot lock {folder}: {error.strerror}. Check its permissions and free space.") from None
    try:
        yield
    finally:
        lock.release()
