"""The tables. Any change here needs a migration; docs/storage.md describes the format."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, MetaData, Table, Text

REVISION = "0001"

metadata = MetaData()

documents = Table(
    "documents",
    metadata,
    Column("name", Text, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
imports = Table(
    "imports",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("at", BigInteger, nullable=False),
    Column("added", BigInteger, nullable=False),
    Column("updated", BigInteger, nullable=False),
    Column("labelled", BigInteger, nullable=False),
    Column("corrected", BigInteger, nullable=False),
)
row_parts = Table(
    "row_parts",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("last_import", Integer, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("content", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
versions = Table(
    "versions",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("checksum", Text, nullable=False),
    Column("manifest", LargeBinary, nullable=False),
    Column("content", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
forecasts = Table(
    "forecasts",
    metadata,
    Column("trial", Integer, primary_key=True, autoincrement=False),
    Column("content", LargeBinary, nullable=False),
)
events = Table(
    "events",
    metadata,
    Column("number", Integer, primary_key=True),
    Column("body", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
fit_cache = Table(
    "fit_cache",
    metadata,
    Column("key", Text, primary_key=True),
    Column("checksum", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
