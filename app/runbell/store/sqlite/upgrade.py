"""Bring a store file to the current schema, or refuse it and leave it untouched."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from runbell.model.errors import StoreError
from runbell.store.protocol import WRITE_TIMEOUT
from runbell.store.sqlite import presence_rows, schema
from runbell.store.sqlite.backups import as_restored, copy_database
from runbell.store.sqlite.database import Database
from runbell.system.home import Home
from runbell.system.instance_lock import InstanceLock
from runbell.system.locks import holding, is_alive

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).with_name("migrations")

_HOW_TO_END = {
    "window": "Choose Quit in its File menu, and then open Runbell again.",
    "scheduler": 'End it and start it again, as with "systemctl --user restart runbell".',
}

_VERSION_TABLE = """CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
)"""


def prepare(
    database: Database, home: Home, version: str = schema.VERSION, scripts: Path = MIGRATIONS
) -> None:
    """Create the file at `version`, or back it up and migrate it there."""
    if home.store.exists() and _version(database) == version:
        return
    busy = database.error("is being upgraded by another process. Try again in a moment.")
    with holding(home.locks / "schema.lock", WRITE_TIMEOUT, busy):
        if not home.store.exists():
            # SQLite gives its journal files the mode of the main one.
            home.store.touch(mode=0o600)
        found = _version(database)
        if found is None:
            create(database)
        elif found != version:
            _upgrade(database, home, found, version, scripts)


def create(database: Database) -> None:
    """Make the current schema directly, which spares a new home the cost of loading Alembic."""
    with database.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    with database.write() as connection:
        schema.metadata.create_all(connection, checkfirst=False)
        connection.exec_driver_sql(_VERSION_TABLE)
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (schema.VERSION,))


def migrate(connection: Connection, version: str, scripts: Path = MIGRATIONS) -> None:
    from alembic import command

    config = _config(scripts)
    config.attributes["connection"] = connection
    command.upgrade(config, version)


def _version(database: Database) -> str | None:
    """The file's schema version, or None if it is empty."""
    with database.read() as connection:
        tables = connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars().all()
        if not tables:
            return None
        if "alembic_version" not in tables:
            raise database.error("is some other program's database. Choose another home.")
        return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())


def _upgrade(database: Database, home: Home, found: str, version: str, scripts: Path) -> None:
    from alembic.script import ScriptDirectory

    known = ScriptDirectory.from_config(_config(scripts)).walk_revisions()
    if found not in {script.revision for script in known}:
        raise database.error(
            f"has format {found}, from a newer Runbell than this one. It was left as it is. "
            "Upgrade Runbell to open it."
        )
    _refuse_if_in_use(home)
    backup = home.backups / f"before-{version}.sqlite"
    # If the home has been through this upgrade before, an older store has been put back since.
    is_restored = backup.exists()
    copy_database(database, backup)
    with database.write() as connection:
        migrate(connection, version, scripts)
        if is_restored:
            presence_rows.write(connection, as_restored(connection))
        # One that opened the store before the commit would never learn of it.
        _refuse_if_in_use(home)


def _refuse_if_in_use(home: Home) -> None:
    """Each scheduler, window and run with no scheduler holds a lock for as long as it lives."""
    owners = {lock.stem for lock in home.locks.glob("*.owner")}
    for role, advice in _HOW_TO_END.items():
        if holder := InstanceLock(home, role).holder():
            # A window that is leaving a shared store for this one is no older than itself.
            if holder.pid != os.getpid() or role != "window":
                raise StoreError(
                    f"An older Runbell is still running its {role}, as process {holder.pid}. "
                    f"{advice} The new one then takes over all your tasks."
                )
            owners.discard(holder.owner)
    if any(is_alive(home, owner) for owner in owners):
        raise StoreError("An older Runbell is still running a task. Try again when that has ended.")


def _config(scripts: Path) -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(scripts).replace("%", "%%"))
    return config
