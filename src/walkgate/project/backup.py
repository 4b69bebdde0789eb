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
from walkgate.store.config import CONFIG, DATABASE
from walkgate.store.database import Database

_OWN_FILES = (CONFIG, "*.py", f"{FOLDER}/[0-9]*", "baseball/**/[!.]*")


class Backup(Result, frozen=True):
    path: str
    files: tuple[str, ...]


def backup(folder: Path, database: Database, log: DecisionLog, path: Path) -> Backup:
    """The database is copied in one transaction, so imports and retrains may go on meanwhile."""
    if path.suffix.lower() != ".zip":
        raise InputError(f"A backup is a zip file, and {path.name} is not named like one. End its name in .zip.")
    with replacing(path) as draft, tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with closing(Database.at(Path(scratch) / DATABASE)) as copy:
            database.copy_to(copy)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.write(Path(scratch) / DATABASE, DATABASE)
            with log.unmoved():
                for own in sorted(found for pattern in _OWN_FILES for found in folder.glob(pattern) if found.is_file()):
                    archive.write(own, own.relative_to(folder).as_posix())
            files = tuple(archive.namelist())
    return Backup(str(path), files)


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
