"""Connections, transactions and migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, IntegrityError

from walkgate.core.errors import BusyError, InputError, StoreError
from walkgate.store import schema
from walkgate.store.config import DATABASE

_WAIT_SECONDS = 30


class Database:
    def __init__(self, engine: sa.Engine, name: str) -> None:
        self._engine, self.name = engine, name

    @classmethod
    def at(cls, path: Path | None) -> Self:
        """A SQLite file, or with None a database in memory."""
        # The default rollback journal, not WAL: a WAL database cannot even be read on a full disk.
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=None if path is None else str(path)),
            poolclass=sa.StaticPool if path is None else sa.NullPool,
            connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None, "check_same_thread": False},
            hide_parameters=True,
        )

        @sa.event.listens_for(engine, "begin")
        def begin(connection: sa.Connection) -> None:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
            )

        return cls(engine, str(path))

    @classmethod
    def of_project(cls, folder: Path) -> Self:
        if not (folder / DATABASE).exists():
            raise InputError(f"{folder} has no {DATABASE}. Run `walkgate init FILE` there, or `restore` a backup.")
        database = cls.at(folder / DATABASE)
        database.migrate()
        return database

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, writes: bool = False) -> Iterator[sa.Connection]:
        """All of it or none of it, and one view of the database throughout."""
        try:
            with self._engine.connect() as connection, connection.execution_options(writes=writes).begin():
                yield connection
        except IntegrityError:
            raise BusyError("Another job changed the project at the same moment. Run this again.") from None
        except DBAPIError as error:
            raise StoreError(
                f"Cannot {'write to' if writes else 'read'} {self.name}: {str(error.orig).splitlines()[0]}. Nothing was "
                "changed. Check the free space and the permissions; if the database is damaged, `restore` a backup."
            ) from None

    def migrate(self) -> None:
        """Bring the tables to today's format."""
        with self.transaction() as connection:
            stamped = sa.inspect(connection).has_table("alembic_version")
            found = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if stamped else None
        if found == schema.REVISION:
            return
        if found is not None and found > schema.REVISION:
            raise StoreError(
                f"{self.name} has format {found}; this walkgate reads up to {schema.REVISION}. Upgrade walkgate."
            )
        from alembic import command
        from alembic.config import Config

        with self.transaction(writes=True) as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "walkgate.store:migrations")
            command.upgrade(config, "head")

    def copy_to(self, other: "Database") -> None:
        """Copy one consistent view of every table into an empty database."""
        other.migrate()
        with self.transaction() as source, other.transaction(writes=True) as target:
            for table in schema.metadata.sorted_tables:
                blobs = any(isinstance(column.type, sa.LargeBinary) for column in table.columns)
                for batch in source.execute(table.select()).mappings().partitions(8 if blobs else 10_000):
                    target.execute(table.insert(), [dict(row) for row in batch])


def put(connection: sa.Connection, table: sa.Table, **values: Any) -> None:
    """Insert a row in place of any with the same primary key."""
    (key,) = table.primary_key
    connection.execute(table.delete().where(key == values[key.name]))
    connection.execute(table.insert().values(values))
