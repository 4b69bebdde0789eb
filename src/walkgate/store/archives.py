"""Files at the `archive` URL, through fsspec."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from walkgate.core.errors import StoreError
from walkgate.core.extras import require
from walkgate.store.config import CONFIG
from walkgate.store.location import said_by, without_secrets


class Archives:
    def __init__(self, url: str | None, folder: Path) -> None:
        self.url = url if url is None or "://" in url else str(folder / url)

    @contextmanager
    def _file(self, name: str, doing: str) -> Iterator[tuple[Any, str]]:
        if self.url is None:
            raise StoreError(
                f"{name} is at the project's archive URL, and this host has none. Set `archive` in {CONFIG}."
            )
        fsspec = require("fsspec", "postgres")
        try:
            system, root = fsspec.url_to_fs(self.url)
            yield system, f"{root.rstrip('/')}/{name}"
        except Exception as error:  # each file system has errors of its own
            raise StoreError(
                f"Cannot {doing} {name} at {without_secrets(self.url)} ({type(error).__name__}: "
                f"{said_by(error, self.url)}). Check `archive`, and that this host may use it."
            ) from None

    def read(self, name: str) -> bytes:
        with self._file(name, "read") as (system, path):
            return bytes(system.cat_file(path))

    def write(self, name: str, content: bytes) -> None:
        """Reads it back, since the caller is about to drop the only other copy."""
        with self._file(name, "write") as (system, path):
            if system.exists(path) and system.cat_file(path) == content:
                return
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.pipe_file(path, content)
            if system.cat_file(path) != content:
                raise OSError("it reads back differently")
            if getattr(system, "local_file", False):
                with Path(path).open("rb+") as written:
                    os.fsync(written.fileno())

    def discard(self, name: str) -> None:
        """A file that stays behind wastes space and harms nothing."""
        with suppress(StoreError), self._file(name, "remove") as (system, path):
            system.rm_file(path)
