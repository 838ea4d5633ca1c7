"""Make backups, and notice that the store is a copy which has been put back, whatever made it."""

import os
from contextlib import AbstractContextManager, suppress
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import Connection

from runbell.model.downtime import Cause, Presence
from runbell.model.errors import StoreError
from runbell.store.protocol import WRITE_TIMEOUT
from runbell.store.sqlite import kept_rows, presence_rows
from runbell.store.sqlite.database import Database, driver
from runbell.store.sqlite.home_database import BACKUP, FileIdentity, HomeDatabase, count_of_writes
from runbell.store.sqlite.output import OutputFiles
from runbell.store.sqlite.presence_rows import Note
from runbell.system.home import Home
from runbell.system.locks import holding

DAILY_BACKUPS_KEPT = 7
UNFINISHED = "unfinished.sqlite"


def back_up_daily(database: Database, home: Home, now: datetime) -> None:
    today = home.daily_backup(now)
    if today.exists():
        return
    with changing_backups(home):
        copy_database(database, today, now)
        others = [backup for backup in home.daily_backups() if backup != today]
        _date_before(others, today.stat().st_mtime_ns)
        for old in others[: 1 - DAILY_BACKUPS_KEPT]:
            old.unlink()


def _date_before(backups: list[Path], limit: int) -> None:
    """One that was made under a date far ahead would otherwise pass for the latest for years."""
    for backup in reversed(backups):
        made = backup.stat().st_mtime_ns
        if made >= limit:
            made = limit - 10**9
            os.utime(backup, ns=(made, made))
        limit = made


def changing_backups(home: Home) -> AbstractContextManager[None]:
    busy = StoreError(f"Another process is changing the files in {home.backups}.")
    return holding(home.locks / "backups.lock", WRITE_TIMEOUT, busy)


def copy_database(database: Database, target: Path, now: datetime | None = None) -> None:
    """Write a whole, sound copy at `target`, or nothing. VACUUM fails on a damaged source."""
    partial = target.with_name(UNFINISHED)
    copy = Database(partial)
    try:
        with database.connect() as connection:
            partial.unlink(missing_ok=True)
            partial.touch(mode=0o600)
            connection.exec_driver_sql("VACUUM INTO ?", (str(partial),))
        with copy.write() as connection:
            # Whoever restores it, in any home, must not run again what has run since.
            presence_rows.write(connection, as_restored(connection, now))
            connection.exec_driver_sql(f"PRAGMA user_version = {BACKUP}")
        with copy.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        copy.close()
        partial.replace(target)
    finally:
        copy.close()
        partial.unlink(missing_ok=True)


class RestoreCheck:
    """It looks whenever the presence is read, as it is before any planning."""

    def __init__(self, database: HomeDatabase, home: Home) -> None:
        self._database = database
        self._home = home
        self._is_settled = True

    def presence(self) -> Presence:
        """It tells of a restore even if that cannot be written down, as on a full disk."""
        database = self._database
        with database.read() as connection:
            if _is_original(connection, database.mark.read()):
                return presence_rows.read(connection)
        self._is_settled = False
        with suppress(StoreError):
            self.settle(WRITE_TIMEOUT)
        with database.read() as connection:
            is_restored = _is_restored(connection, database.mark.read())
            return as_restored(connection) if is_restored else presence_rows.read(connection)

    def settle(self, timeout: float) -> None:
        """Write down what was found and give the store a new mark, before any other write."""
        if self._is_settled:
            return
        database = self._database
        # Each step looks again, since others may be opening it too. A crash between loses nothing.
        with database.write(timeout) as connection:
            if not _is_original(connection, marks := database.mark.read()):
                self._set_lost_output_aside(connection)
                if _is_restored(connection, marks):
                    presence_rows.write(connection, as_restored(connection))
        with database.write(timeout) as connection:
            if not _is_original(connection, database.mark.read()):
                presence_rows.write_note(connection, Note.MARK, database.mark.renew())
        self._is_settled = True

    def _set_lost_output_aside(self, connection: Connection) -> None:
        """New tasks and runs will take the numbers of those that the copy lacks."""
        database = driver(connection)
        counts = dict(database.execute("SELECT id, run_count FROM tasks"))
        waiting = set(database.execute("SELECT task_id, number FROM runs WHERE state = 'waiting'"))
        OutputFiles(self._home.output).set_aside(counts, waiting, self._home.backups)
        kept_rows.set_aside(self._home.kept_rows, counts, waiting, self._home.backups)


def as_restored(connection: Connection, made: datetime | None = None) -> Presence:
    """The presence of a copy, which was `made` then or knows of nothing after its last change."""
    left = presence_rows.read(connection)
    # Tasks can be added with no scheduler there to see it.
    changes = driver(connection).execute(
        "SELECT json_extract(progress, '$.added'), json_extract(progress, '$.changed_at') "
        "FROM tasks WHERE json_valid(progress)"
    )
    moments = (datetime.fromisoformat(text) for row in changes for text in row if text)
    seen = made or max(filter(None, (left.seen, *moments)), default=None)
    return replace(left, seen=seen, absence=Cause.RESTORED)


def _is_original(connection: Connection, marks: dict[int, FileIdentity]) -> bool:
    """`marks` must be read before the store is, or another's write could put them ahead."""
    noted = presence_rows.read_note(connection, Note.MARK, FileIdentity)
    if not (noted and marks):
        return False
    return max(marks) <= count_of_writes(connection) and all(map(noted.matches, marks.values()))


def _is_restored(connection: Connection, marks: dict[int, FileIdentity]) -> bool:
    """A new store is not, nor one from before there were marks, in a home that has had none."""
    has_tasks = driver(connection).execute("SELECT 1 FROM tasks").fetchone()
    noted = presence_rows.read_note(connection, Note.MARK, FileIdentity)
    return bool(has_tasks and (noted or any(marks))) and not _is_original(connection, marks)
