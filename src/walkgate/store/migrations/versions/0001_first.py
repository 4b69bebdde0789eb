"""The first format."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "0001"
down_revision = None


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _counted(table: str, *columns: Column[Any]) -> None:
    op.create_table(table, Column("number", Integer, primary_key=True), *columns, sqlite_autoincrement=True)


def upgrade() -> None:
    op.create_table(
        "documents",
        Column("name", Text, primary_key=True),
        *_required(Integer, "revision"),
        *_required(LargeBinary, "body"),
    )
    op.create_table(
        "imports",
        Column("number", Integer, primary_key=True, autoincrement=False),
        *_required(BigInteger, "at", "added", "updated", "labelled", "corrected"),
    )
    _counted(
        "row_parts",
        *_required(Integer, "last_import"),
        *_required(BigInteger, "rows"),
        *_required(LargeBinary, "content"),
    )
    _counted("versions", *_required(Text, "checksum"), *_required(LargeBinary, "manifest", "content"))
    op.create_table(
        "forecasts", Column("trial", Integer, primary_key=True, autoincrement=False), *_required(LargeBinary, "content")
    )
    _counted("events", *_required(LargeBinary, "body"))
    op.create_table(
        "fit_cache",
        Column("key", Text, primary_key=True),
        *_required(Text, "checksum"),
        *_required(LargeBinary, "content"),
    )
    op.create_table(
        "decision_batches",
        Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *_required(Integer, "day"),
        Column("digest", Text, nullable=False, unique=True),
        *_required(LargeBinary, "content"),
        sqlite_autoincrement=True,
    )
    op.create_index("decision_batches_by_day", "decision_batches", ["day", "number"])
    op.create_table(
        "decision_archives",
        Column("day", Integer, primary_key=True, autoincrement=False),
        *_required(Text, "name", "checksum"),
        *_required(BigInteger, "entries"),
        Column("content", LargeBinary),
    )
    op.create_table("moved", Column("destination", Text, primary_key=True))
