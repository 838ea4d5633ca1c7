"""The store in SQLite. `runbell.store.protocol` says what each method promises."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import datetime

from sqlalchemy import Connection, select

from runbell.model.calendars.record import CalendarChange, StoredCalendars
from runbell.model.downtime import Gap, Presence
from runbell.model.errors import DuplicateNameError, StaleError
from runbell.model.files import FileState
from runbell.model.log import LogEntry, Removal
from runbell.model.notice import Notice
from runbell.model.record import Change, TaskRecord
from runbell.model.run import Run, RunKey, run_number
from runbell.model.task import Task
from runbell.model.zones import to_stamp
from runbell.store.coding import names_a_calendar, refuse_newer, writable
from runbell.store.protocol import PAUSE_IF_RESERVED, WRITE_TIMEOUT, BriefHistory, Feed
from runbell.store.sqlite import (
    calendar_rows,
    feed,
    log_rows,
    old_passwords,
    presence_rows,
    retention,
    rows,
    upgrade,
)
from runbell.store.sqlite.backups import RestoreCheck, back_up_daily
from runbell.store.sqlite.database import Database
from runbell.store.sqlite.home_database import HomeDatabase, remove_foreign_journals
from runbell.store.sqlite.schema import deliveries, notices, tasks
from runbell.store.versions import read_versions
from runbell.system.home import Home

# Few enough that no claim waits long behind them.
_TASKS_PRUNED_AT_ONCE = 50


class SqliteStore:
    """The store in `home`, or one in memory if that is None."""

    def __init__(self, home: Home | None, on_use: Callable[[], object] = lambda: None) -> None:
        """`on_use` is called before each use of the home's file."""
        self._home = home
        self._held: Callable[[int], TaskRecord | None] | None = None
        self._restore_check: RestoreCheck | None = None
        if home is None:
            self._database = Database(None)
            upgrade.create(self._database)
            return
        self._database = database = HomeDatabase(home, on_use)
        remove_foreign_journals(home)
        upgrade.prepare(database, home)
        database.watch()
        self._restore_check = RestoreCheck(database, home)
        self._restore_check.presence()

    def confirm_file(self) -> None:
        """Raise LostStoreError if the home no longer has the file that was opened."""
        self._database.confirm()

    def save(
        self,
        added: Sequence[TaskRecord],
        changes: Sequence[Change] = (),
        calendars: Sequence[CalendarChange] = (),
        *,
        first_entries: Sequence[LogEntry] = (),
        removals: Sequence[Removal] = (),
        notices: Sequence[Notice] = (),
        planned_by: str | None = None,
    ) -> list[TaskRecord]:
        if not (added or changes or calendars or removals):
            return []
        refuse_newer(changes)
        with self._write() as connection:
            rows.remove(connection, removals)
            calendar_rows.refuse_stale(connection, planned_by, calendars)
            _refuse_taken_names(connection, [*added, *(change.record for change in changes)])
            if len(rows.write_changes(connection, writable(changes))) < len(changes):
                raise StaleError
            calendar_rows.write(connection, calendars)
            inserted = rows.insert_records(connection, added)
            posted = [*notices, *(notice for change in changes for notice in change.notices)]
            ids = [record.id for record in inserted]
            log_rows.begin(connection, zip(ids, first_entries, strict=False))
            ids += [removal.task_id for removal in removals]
            feed.append(connection, {task_id: [] for task_id in ids} | _touched(changes), posted)
        if changes and self._home:
            old_passwords.erase(self._database, self._home)
        return inserted

    def reserve(self, ids: Collection[int]) -> None:
        with self._write() as connection:
            presence_rows.reserve(connection, ids)

    def removed(self, ids: Collection[int] | None = None) -> list[TaskRecord]:
        with self._database.read() as connection:
            return rows.read_records(connection, ids, removed=True)

    def restore(self, changes: Sequence[Change], *, planned_by: str | None = None) -> None:
        with self._write() as connection:
            calendar_rows.refuse_stale(connection, planned_by)
            _refuse_taken_names(connection, [change.record for change in changes])
            rows.bring_back(connection, [change.record for change in changes])
            rows.write_changes(connection, writable(changes))
            feed.append(connection, _touched(changes))

    def purge(self, now: datetime) -> list[int]:
        expired = tasks.c.removed < to_stamp(now)
        with self._database.read() as connection:
            ids = list(connection.scalars(select(tasks.c.id).where(expired)))
        purged = []
        # A transaction for each task, so that no claim waits long behind this.
        for task_id in ids:
            with self._write() as connection:
                if connection.scalar(select(tasks.c.id).where(tasks.c.id == task_id, expired)):
                    old_passwords.note_leaving(connection, {task_id: None})
                    connection.execute(tasks.delete().where(tasks.c.id == task_id))
                    purged.append(task_id)
        if self._home:
            old_passwords.erase(self._database, self._home)
        return purged

    def commit(
        self,
        changes: Sequence[Change],
        *,
        notices: Sequence[Notice] = (),
        presence: Presence | None = None,
        gaps: Sequence[Gap] = (),
        author: str | None = None,
        planned_by: str | None = None,
        timeout: float = WRITE_TIMEOUT,
    ) -> set[int]:
        changes = writable(changes)
        with self._write(timeout) as connection:
            outdated = {c.record.id for c in changes if names_a_calendar(c.record)}
            if outdated and planned_by in (None, calendar_rows.revision(connection)):
                outdated.clear()
            reserved = presence_rows.reserved(connection)
            written = rows.write_changes(connection, changes, reserved.union(outdated))
            touched = _touched(written)
            posted = [*notices, *(notice for change in written for notice in change.notices)]
            feed.append(connection, touched, posted, author)
            if presence:
                presence_rows.write(connection, presence)
            presence_rows.add_gaps(connection, gaps)
        refused = {change.record.id for change in changes} - touched.keys()
        if refused & reserved:
            time.sleep(PAUSE_IF_RESERVED)
        return refused

    def records(self, ids: Collection[int] | None = None) -> list[TaskRecord]:
        with self._database.read() as connection:
            if ids is None and self._held:
                return rows.read_all_records(connection, self._held)
            return rows.read_records(connection, ids)

    def reuse_records(self, held: Callable[[int], TaskRecord | None]) -> None:
        self._held = held

    def ids_by_name(self, names: Collection[str] | None = None) -> dict[str, int]:
        with self._database.read() as connection:
            return rows.ids_by_name(connection, names)

    def followers(self, names: Collection[str]) -> list[TaskRecord]:
        with self._database.read() as connection:
            return rows.read_followers(connection, names)

    def versions(self, task_id: int) -> dict[int, Task]:
        with self._database.read() as connection:
            return read_versions(rows.read_definitions(connection, task_id))

    def log(self, task_id: int | None = None, limit: int | None = None) -> list[LogEntry]:
        with self._database.read() as connection:
            return log_rows.read(connection, task_id, limit)

    def last_entries(self, ids: Collection[int]) -> list[LogEntry]:
        with self._database.read() as connection:
            return [entry for task_id in ids for entry in log_rows.read(connection, task_id, 1)]

    def runs(self, task_id: int | None = None, limit: int | None = None) -> list[Run]:
        with self._database.read() as connection:
            return rows.read_history(connection, task_id, limit)

    def history(self, task_id: int | None = None) -> Iterator[Run]:
        before: int | None = rows.AFTER_ALL_RUNS
        while before is not None:
            with self._database.read() as connection:
                page, before = rows.read_history_page(connection, task_id, before)
            yield from page

    def brief_histories(self, ids: Collection[int], since: datetime) -> dict[int, BriefHistory]:
        with self._database.read() as connection:
            found = {each: rows.read_brief_history(connection, each, since) for each in ids}
        return {task_id: history for task_id, history in found.items() if history}

    def run(self, key: RunKey) -> Run | None:
        with self._database.read() as connection:
            return next(iter(rows.read_runs(connection, [key])), None)

    def handled_files(self, task_id: int) -> dict[str, FileState]:
        with self._database.read() as connection:
            return rows.read_handled_files(connection, task_id)

    def last_results(self, ids: Collection[int]) -> list[Run]:
        with self._database.read() as connection:
            return rows.read_last_results(connection, ids)

    def owners(self) -> dict[str, set[int]]:
        with self._database.read() as connection:
            return rows.read_owners(connection)

    def calendars(self) -> StoredCalendars:
        with self._database.read() as connection:
            return calendar_rows.read(connection)

    def calendar_revision(self) -> str:
        with self._database.read() as connection:
            return calendar_rows.revision(connection)

    def calendar_users(self, names: Collection[str]) -> set[int]:
        with self._database.read() as connection:
            return calendar_rows.users(connection, names)

    def feed_position(self) -> int:
        with self._database.read() as connection:
            return connection.scalar(feed.POSITION) or 0

    def feed(self, after: int, *, ignoring: str | None = None) -> Feed:
        with self._database.read() as connection:
            return feed.read(connection, after, ignoring)

    def presence(self) -> Presence:
        if self._restore_check:
            return self._restore_check.presence()
        with self._database.read() as connection:
            return presence_rows.read(connection)

    def gaps(self, limit: int | None = None) -> list[Gap]:
        with self._database.read() as connection:
            return presence_rows.read_gaps(connection, limit)

    def notices(self) -> list[Notice]:
        with self._database.read() as connection:
            return feed.read_notices(connection, ~notices.c.dismissed)[::-1]

    def dismiss_notices(self, up_to: int) -> None:
        with self._write() as connection:
            connection.execute(notices.update().where(notices.c.id <= up_to).values(dismissed=True))

    def take_unsent_notices(self) -> list[Notice]:
        unsent = ~notices.c.sent & ~notices.c.dismissed
        with self._write() as connection:
            taken = feed.read_notices(connection, unsent)
            connection.execute(notices.update().where(unsent).values(sent=True))
            return taken

    def undelivered_notices(self, service: str, sender: str | None = None) -> list[Notice]:
        # One process schedules a home, so there is no second sender.
        last = select(deliveries.c.last_notice).where(deliveries.c.service == service)
        with self._database.read() as connection:
            return feed.read_notices(connection, notices.c.id > (connection.scalar(last) or 0))

    def mark_delivered(self, service: str, up_to: int | None = None) -> None:
        marking = deliveries.insert().prefix_with("OR REPLACE")
        last = feed.NEWEST_NOTICE if up_to is None else up_to
        with self._write() as connection:
            connection.execute(marking.values(service=service, last_notice=last))

    def prune_history(self, ids: Collection[int] | None, keep: int) -> list[RunKey]:
        with self._database.read() as connection:
            overfull = retention.overfull_tasks(connection, ids, keep)
        dropped = []
        for first in range(0, len(overfull), _TASKS_PRUNED_AT_ONCE):
            with self._write() as connection:
                for task_id in overfull[first : first + _TASKS_PRUNED_AT_ONCE]:
                    dropped += retention.prune_history(connection, task_id, keep)
        return dropped

    def prune_output(self, keep_bytes: int) -> list[RunKey]:
        with self._database.read() as connection:
            if retention.total_output(connection) <= keep_bytes:
                return []
        with self._write() as connection:
            return retention.prune_output(connection, keep_bytes)

    def back_up(self, now: datetime) -> None:
        with self._database.read() as connection:
            has_tasks = connection.scalar(select(tasks.c.id).limit(1)) is not None
        if has_tasks and self._home:
            back_up_daily(self._database, self._home, now)

    def check(self) -> None:
        with self._database.read() as connection:
            if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
                raise self._database.damaged()

    def close(self) -> None:
        # A copy that is put back meanwhile gives the same revisions out again.
        self._held = None
        self._database.close()

    def _write(self, timeout: float = WRITE_TIMEOUT) -> AbstractContextManager[Connection]:
        if self._restore_check:
            self._restore_check.settle(timeout)
        return self._database.write(timeout)


def _refuse_taken_names(connection: Connection, records: Sequence[TaskRecord]) -> None:
    holders = rows.ids_by_name(connection, [record.name for record in records])
    seen = set()
    for record in records:
        if record.name in seen or holders.get(record.name, record.id) != record.id:
            raise DuplicateNameError(record.name)
        seen.add(record.name)


def _touched(changes: Sequence[Change]) -> dict[int, list[int]]:
    return {change.record.id: list(map(run_number, change.runs)) for change in changes}
