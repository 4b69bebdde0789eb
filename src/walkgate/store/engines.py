"""All that differs between SQLite and PostgreSQL: connecting, locking and counters."""

import logging
import sqlite3
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError

from walkgate.core.errors import InputError
from walkgate.core.extras import require

Access = Literal["read", "append", "write"]
"""One transaction writes at a time. Those that only append may run beside each other."""

WAIT_SECONDS = 30

# Or the pool would print a traceback when Ctrl-C lands while it closes a connection.
logging.getLogger("sqlalchemy.pool").addHandler(logging.NullHandler())

# A host that vanishes is noticed within half a minute. Prepared statements would break behind a pooler.
_CONNECTION = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "application_name": "walkgate",
    "prepare_threshold": None,
}


def sqlite_engine(path: Path | None, *, create: bool) -> sa.Engine:
    # The default rollback journal, not WAL: a WAL database cannot even be read on a full disk.
    target = ":memory:" if path is None else f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
    return sa.create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(target, WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True),
        poolclass=sa.StaticPool if path is None else sa.NullPool,
        hide_parameters=True,
    )


def postgres_engine(url: str) -> sa.Engine:
    require("psycopg", "postgres")
    try:
        parsed = sa.make_url(url).set(drivername="postgresql+psycopg")
        options = {name: value for name, value in _CONNECTION.items() if name not in parsed.query}
        return sa.create_engine(
            parsed, connect_args=options, pool_size=1, max_overflow=-1, pool_pre_ping=True, hide_parameters=True
        )
    except (ArgumentError, ValueError):
        raise InputError(
            "The store's URL (not shown, as it may hold a password) has a bad host or port. "
            "Write it like postgresql://user:password@host:5432/database."
        ) from None


def is_postgres(connection: sa.Connection | sa.Engine) -> bool:
    return connection.dialect.name == "postgresql"


def begin(connection: sa.Connection, access: Access) -> None:
    """The first statement of a transaction. It gives both databases the same guarantees."""
    if not is_postgres(connection):
        connection.exec_driver_sql("BEGIN" if access == "read" else "BEGIN IMMEDIATE")
    elif access == "read":
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    else:
        lock(connection, "write", WAIT_SECONDS, shared=access == "append")


def lock(connection: sa.Connection, job: str, wait_seconds: float, *, shared: bool = False) -> None:
    """Start a PostgreSQL transaction with an advisory lock, held until it ends or its client dies."""
    # Under a stricter default level, the view would date from before the wait.
    connection.exec_driver_sql(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0; "
        f"SET LOCAL lock_timeout = {max(round(wait_seconds * 1000), 1)}; SET LOCAL tcp_keepalives_idle = 30; "
        "SET LOCAL tcp_keepalives_interval = 10; SET LOCAL tcp_keepalives_count = 3"
    )
    take = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
    connection.execute(sa.select(take(sa.func.hashtext(sa.func.current_schema()), sa.func.hashtext(f"walkgate {job}"))))


def timed_out(error: BaseException | None) -> bool:
    """Whether the driver's error is that of a lock that did not come free."""
    return getattr(error, "sqlstate", None) == "55P03"


def continue_counter(connection: sa.Connection, table: sa.Table) -> None:
    """After rows were copied in with their numbers, count on from the last, as SQLite does by itself."""
    if is_postgres(connection) and (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
