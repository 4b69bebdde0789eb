"""move and join: a project from one store to another, and another host for a project on a server."""

import socket
from pathlib import Path

import sqlalchemy as sa

from walkgate.core.durations import NEVER
from walkgate.core.errors import InputError
from walkgate.core.locks import alone
from walkgate.core.results import Result
from walkgate.live.log import DecisionLog
from walkgate.live.rotation import rotate
from walkgate.store import documents, schema
from walkgate.store.config import CONFIG, DATABASE, config_text, read_config, read_location, write_config
from walkgate.store.database import Database, copy_tables
from walkgate.store.home import new_database, open_database, share_settings
from walkgate.store.location import SQLITE, checked_store, overridden, variable, with_keys, without_secrets

_WAIT_SECONDS = 600


class Moved(Result, frozen=True):
    store: str
    """Without its password."""
    reason: str


def _with_store(config: str, url: str | None) -> str:
    """A password stays out of the file if the environment supplies it."""
    return with_keys(config, store=without_secrets(url) if url and url == overridden("store") else url)


def move(folder: Path, given: str | None) -> Moved:
    """The old store keeps its rows, but is marked, so that nothing is written to it after the copy."""
    read_config(folder)
    named, local = read_location(folder).store, (folder / DATABASE).exists()
    old, new = None if local else named, named if given is None else checked_store(given)
    if without_secrets(old or "") == without_secrets(new or ""):
        raise InputError(
            f"The project is on {without_secrets(old or SQLITE)} already. Give a postgresql:// URL, or {SQLITE}, to move it to."
        )
    if overridden("store") and checked_store(overridden("store")) != new:
        raise InputError(
            f"{variable('store')} names another store, and would hide the move. Put its URL in {CONFIG}, and unset it."
        )
    source, config = open_database(folder, old), _with_store(config_text(folder), new)
    name = without_secrets(new) if new else f"{folder / DATABASE} on {socket.gethostname()}"
    with (
        alone(folder, "retrain"),
        source.alone("retrain"),
        alone(folder, "rotation", _WAIT_SECONDS),
        source.alone("rotation", _WAIT_SECONDS),
        source.transaction(writes=True) as leaving,
    ):
        with new_database(folder, new) as target, target.alone("retrain"), target.unchecked("write") as arriving:
            _make_room(target, arriving, leaving)
            copy_tables(leaving, arriving)
            share_settings(arriving, folder)
        write_config(folder, config)
        leaving.execute(schema.moved.insert().values(destination=name))
    source.close()
    if local:
        (folder / DATABASE).replace(folder / f"{DATABASE}.moved")
    rotate(DecisionLog(folder), -NEVER)  # no day is old enough, so this only sends on what the folder holds
    left = f"{DATABASE}.moved" if local else source.name
    return Moved(name, f"The project is now in {name}. {left} is no longer used; remove it when you are satisfied.")


def _make_room(target: Database, arriving: sa.Connection, leaving: sa.Connection) -> None:
    """The tables must be empty, or hold what this project left behind when it moved away."""
    origin = sa.select(schema.documents.c.body).where(schema.documents.c.name == "origin")
    if (found := arriving.scalar(origin)) is None:
        return
    if found != leaving.scalar(origin) or not arriving.scalar(schema.moved.select()):
        raise InputError(
            f"{target.name} already holds a project, and a move never overwrites one. Use an empty database."
        )
    for table in schema.metadata.sorted_tables:
        arriving.execute(table.delete())


def join(given: str | None, folder: Path) -> Moved:
    if (url := checked_store(given or overridden("store"))) is None:
        raise InputError(f"Joining needs the project's postgresql:// URL. Give it, or set {variable('store')}.")
    if taken := [name for name in (CONFIG, DATABASE) if (folder / name).exists()]:
        raise InputError(f"{folder} already has {taken[0]}, and joining never overwrites. Use a new folder.")
    database = open_database(folder, url)
    with database.transaction() as connection:
        settings, _ = documents.read(connection, "settings", str)
    write_config(folder, _with_store(settings, url))
    return Moved(database.name, f"{folder} now uses {database.name}, with the {CONFIG} of its last retrain or move.")
