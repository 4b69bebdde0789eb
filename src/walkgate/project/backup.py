"""backup and restore: a whole project as one zip file."""

import shutil
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

from walkgate.core.atomic import replacing
from walkgate.core.errors import InputError
from walkgate.core.results import Result
from walkgate.live.journal import FOLDER
from walkgate.live.log import DecisionLog
from walkgate.store import decisions
from walkgate.store.archives import Archives
from walkgate.store.config import CONFIG, DATABASE, config_text
from walkgate.store.database import Database, copy_tables
from walkgate.store.home import Home
from walkgate.store.location import with_keys, without_secrets

_OWN_FILES = ("*.py", f"{FOLDER}/[0-9]*", "kits/**/[!.]*")


class Backup(Result, frozen=True):
    path: str
    files: tuple[str, ...]


def backup(home: Home, log: DecisionLog, path: Path) -> Backup:
    """The database is copied in one transaction, so imports and retrains may go on meanwhile.

    Whatever the store, the backup is a SQLite project that holds its own archives and names no server.
    """
    if path.suffix.lower() != ".zip":
        raise InputError(f"A backup is a zip file, and {path.name} is not named like one. End its name in .zip.")
    folder = home.folder
    with replacing(path) as draft, tempfile.TemporaryDirectory(dir=path.parent) as scratch, log.unmoved():
        with closing(Database.at(Path(scratch) / DATABASE)) as copy:
            copy.migrate()
            with home.database.transaction() as source, copy.transaction(writes=True) as target:
                copy_tables(source, target)
            _take_in_archives(copy, Archives(home.location.archive, folder))
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.write(Path(scratch) / DATABASE, DATABASE)
            archive.writestr(CONFIG, without_secrets(with_keys(config_text(folder), store=None, archive=None)))
            for own in sorted(found for pattern in _OWN_FILES for found in folder.glob(pattern) if found.is_file()):
                archive.write(own, own.relative_to(folder).as_posix())
            files = tuple(archive.namelist())
    return Backup(str(path), files)


def _take_in_archives(copy: Database, archives: Archives) -> None:
    for part in decisions.parts(copy):
        if isinstance(part, decisions.Archived):
            content = decisions.read_archive(copy, archives, part)
            with copy.transaction(writes=True) as connection:
                decisions.set_archive(connection, part, content)


def restore(path: Path, folder: Path) -> Backup:
    try:
        with zipfile.ZipFile(path) as archive:
            files = archive.namelist()
            if not {CONFIG, DATABASE} <= set(files) or archive.testzip():
                raise zipfile.BadZipFile("it lacks a part, or a part is damaged")
            if outside := [name for name in files if folder.resolve() not in (folder / name).resolve().parents]:
                raise zipfile.BadZipFile(f"it holds {outside[0]!r}, which is outside the project")
            if taken := [name for name in files if (folder / name).exists()]:
                raise InputError(
                    f"{folder} already has {taken[0]}, and restoring never overwrites. Restore to a new folder."
                )
            # The database comes last: a project opens only once it is there.
            for name in sorted(files, key=lambda name: name == DATABASE):
                with replacing(folder / name) as draft, archive.open(name) as source, draft.open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a whole walkgate backup: {error}. Give a file made by `walkgate backup`."
        ) from None
    return Backup(str(folder), tuple(files))
