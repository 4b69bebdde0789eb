"""Connections, transactions, locks and migrations."""

import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, IntegrityError

from walkgate.core.errors import BusyError, StoreError
from walkgate.store import engines, schema
from walkgate.store.location import said_by, without_secrets

_MOVED = sa.select(schema.moved.c.destination)


def _release(engine: sa.Engine, owner: list[int]) -> None:
    """A forked child must drop its parent's connections without closing them."""
    engine.dispose(close=owner[0] == os.getpid())
    owner[0] = os.getpid()


class Database:
    def __init__(self, engine: sa.Engine, url: str) -> None:
        self._engine, self._url, self._owner = engine, url, [os.getpid()]
        self.shared = engines.is_postgres(engine)
        """Whether other hosts may use it too."""
        self.name = without_secrets(url) if self.shared else url
        weakref.finalize(self, _release, engine, self._owner)

    @classmethod
    def at(cls, path: Path | None, *, create: bool = True) -> Self:
        """A SQLite file, or with None a database in memory."""
        return cls(engines.sqlite_engine(path, create=create), str(path))

    @classmethod
    def on_server(cls, url: str) -> Self:
        return cls(engines.postgres_engine(url), url)

    def close(self) -> None:
        _release(self._engine, self._owner)

    def _connect(self) -> sa.Connection:
        if self._owner[0] != os.getpid():
            self.close()
        return self._engine.connect()

    def _failure(self, error: DBAPIError, doing: str) -> StoreError:
        advice = (
            "Nothing acknowledged was lost. Check the server and the `store` URL, then run this again."
            if self.shared
            else "Nothing was changed. Check the free space and the permissions; if the database is damaged, `restore` a backup."
        )
        return StoreError(f"Cannot {doing} {self.name}: {said_by(error.orig or error, self._url)}. {advice}")

    @contextmanager
    def unchecked(self, access: engines.Access) -> Iterator[sa.Connection]:
        """A transaction on a database that may have no tables, or whose project may have moved."""
        try:
            with self._connect() as connection, connection.begin():
                engines.begin(connection, access)
                yield connection
        except IntegrityError:
            raise BusyError("Another job changed the project at the same moment. Run this again.") from None
        except DBAPIError as error:
            raise self._failure(error, "read" if access == "read" else "write to") from None

    @contextmanager
    def transaction(self, *, writes: bool = False, appends: bool = False) -> Iterator[sa.Connection]:
        """All of it or none of it, and one view of the database throughout."""
        with self.unchecked("write" if writes else "append" if appends else "read") as connection:
            if destination := connection.scalar(_MOVED):
                raise StoreError(f"The project has moved from {self.name} to {destination}. Point `store` there.")
            yield connection

    @contextmanager
    def alone(self, job: str, wait_seconds: float = 0) -> Iterator[None]:
        """Keeps other hosts from the same job. A restart frees it, so each write still checks what it replaces."""
        stack = ExitStack()
        try:
            try:
                if self.shared:
                    engines.lock(stack.enter_context(self._connect()), job, wait_seconds)
            except DBAPIError as error:
                if engines.timed_out(error.orig):
                    raise BusyError(f"Another {job} is running on {self.name}. Wait for it to finish.") from None
                raise self._failure(error, "lock") from None
            yield
        finally:
            with suppress(DBAPIError):
                stack.close()

    def format(self) -> str | None:
        """The revision of the tables; None if there are none."""
        with self.unchecked("read") as connection:
            stamped = sa.inspect(connection).has_table(schema.STAMP)
            return connection.scalar(sa.text(f"SELECT version_num FROM {schema.STAMP}")) if stamped else None

    def migrate(self) -> None:
        """Bring the tables to today's format."""
        if (found := self.format()) == schema.REVISION:
            return
        if found is not None and found > schema.REVISION:
            raise StoreError(
                f"{self.name} has format {found}; this walkgate reads up to {schema.REVISION}. Upgrade walkgate."
            )
        from alembic import command
        from alembic.config import Config

        with self.unchecked("write") as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "walkgate.store:migrations")
            command.upgrade(config, "head")


def copy_tables(source: sa.Connection, target: sa.Connection) -> None:
    """Copy every row into empty tables."""
    for table in schema.metadata.sorted_tables:
        size = 1_000 if table is schema.decision_batches else 8
        for batch in source.execute(table.select().execution_options(yield_per=size)).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in batch])
        engines.continue_counter(target, table)


def put(connection: sa.Connection, table: sa.Table, **values: Any) -> None:
    """Insert a row in place of any with the same primary key."""
    (key,) = table.primary_key
    connection.execute(table.delete().where(key == values[key.name]))
    connection.execute(table.insert().values(values))
