"""Copies of the store file."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from runbell.store.database import Database
from runbell.system.home import Home

DAILY_BACKUPS_KEPT = 7


def back_up_daily(
    database: Database, home: Home, now: datetime, amend: Callable[[Database], None]
) -> None:
    today = home.daily_backup(now)
    if today.exists():
        return
    copy_database(database, today, amend)
    others = [backup for backup in home.daily_backups() if backup != today]
    for old in others[: 1 - DAILY_BACKUPS_KEPT]:
        old.unlink()


def copy_database(
    database: Database, target: Path, amend: Callable[[Database], None] | None = None
) -> None:
    """Write a whole, sound copy at `target`, or nothing. VACUUM fails on a damaged source."""
    partial = target.with_name("unfinished.sqlite")
    copy = Database(partial)
    try:
        with database.connect() as connection:
            partial.unlink(missing_ok=True)
            partial.touch(mode=0o600)
            connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        if amend:
            amend(copy)
        with copy.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        copy.close()
        partial.replace(target)
    finally:
        copy.close()
        partial.unlink(missing_ok=True)
