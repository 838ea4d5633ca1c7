"""Read and write tasks and runs inside a transaction.

Each start and each listing waits for this, so it goes straight to the driver: SQLAlchemy takes
longer to bind a row or prepare a result than SQLite takes to do the work.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime
from functools import partial
from itertools import chain

from msgspec import json
from msgspec.structs import replace
from sqlalchemy import Connection

from runbell.model.files import FileNotes, FileState, stored_path
from runbell.model.log import Removal
from runbell.model.record import Change, TaskRecord
from runbell.model.run import FAILURE_STATES, Held, Run, RunKey, RunState
from runbell.model.zones import to_stamp
from runbell.store.coding import (
    as_json,
    heeding_calendars,
    read_files,
    read_record,
    read_run,
    sortable,
    started_as,
)
from runbell.store.protocol import BriefHistory
from runbell.store.sqlite import calendar_rows, log_rows, old_passwords
from runbell.store.sqlite.database import driver
from runbell.store.sqlite.schema import HOLDS, IS_KEPT, IS_OPEN
from runbell.store.versions import VERSIONS_KEPT, to_keep

AFTER_ALL_RUNS = 2**63 - 1

_RUNS_IN_PAGE = 500
_LISTED = "(SELECT value FROM json_each(?))"
# As bytes, so that text which is not UTF-8 breaks one task and not the query.
_TASKS = """
    SELECT tasks.id, name, revision, CAST(definition AS BLOB), CAST(progress AS BLOB), run_count,
        CAST(details AS BLOB)
    FROM tasks LEFT JOIN runs ON task_id = tasks.id AND number = last_run
"""
_RUNS = "SELECT name, CAST(details AS BLOB) FROM runs JOIN tasks ON task_id = tasks.id"
_ADD_TASK = """
    INSERT INTO tasks (name, definition, revision, progress, run_count) VALUES (?, ?, ?, ?, ?)
"""
# These take or give many rows at once. For each row that it is handed singly, the driver lets go
# of Python's lock, and then waits for it behind the jobs.
_ROWS_AT_ONCE = 64
_REVISIONS = f"SELECT json_group_object(id, revision) FROM tasks WHERE {IS_KEPT}"
_NEXT_REVISIONS = f"""
    SELECT json_group_object(id, revision + 1) FROM tasks WHERE {IS_KEPT} AND id IN {_LISTED}
"""
_PUT_PROGRESS = """
    UPDATE tasks
    SET revision = column2, progress = column3, run_count = column4, last_run = column5
    FROM (VALUES {}) WHERE id = column1
"""
_PUT_RUNS = """
    INSERT INTO runs (task_id, number, state, output_size, started_as, details, holds) VALUES {}
    ON CONFLICT (task_id, number) DO UPDATE SET state = excluded.state,
        output_size = excluded.output_size, started_as = excluded.started_as,
        details = excluded.details, holds = excluded.holds
"""
_HOLDING = f"""
    SELECT task_id, number, holds FROM runs INDEXED BY holding_runs
    CROSS JOIN tasks ON task_id = tasks.id WHERE {HOLDS} AND {IS_KEPT}
"""
_read_revisions = json.Decoder(dict[int, int]).decode


def read_records(
    connection: Connection, ids: Collection[int] | None, *, removed: bool = False
) -> list[TaskRecord]:
    return _heeding_calendars(connection, _records(connection, ids, removed=removed))


def read_all_records(
    connection: Connection, held: Callable[[int], TaskRecord | None]
) -> list[TaskRecord]:
    """Those that are `held` at their stored revision are not read again."""
    revisions = _read_revisions(driver(connection).execute(_REVISIONS).fetchone()[0])
    records = {
        task_id: record
        for task_id, revision in revisions.items()
        if (record := held(task_id)) and record.revision == revision and not record.problem
    }
    if others := revisions.keys() - records.keys():
        records |= {record.id: record for record in _records(connection, others)}
    return _heeding_calendars(connection, [records[task_id] for task_id in sorted(records)])


def _records(
    connection: Connection, ids: Collection[int] | None, *, removed: bool = False
) -> list[TaskRecord]:
    where = f"NOT {IS_KEPT}" if removed else str(IS_KEPT)
    values = []
    if ids is not None:
        where, values = f"{where} AND tasks.id IN {_LISTED}", [as_json(list(ids))]
    open_runs = defaultdict(list)
    for run in _runs(connection, f"WHERE {IS_OPEN} AND {where}", values):
        open_runs[run.task_id].append(run)
    rows = driver(connection).execute(f"{_TASKS} WHERE {where} ORDER BY tasks.id", values)
    return [read_record(row, open_runs.get(row[0], ())) for row in rows]


def _heeding_calendars(connection: Connection, records: list[TaskRecord]) -> list[TaskRecord]:
    return heeding_calendars(
        records, lambda: calendar_rows.revision(connection), lambda: calendar_rows.read(connection)
    )


def read_definitions(connection: Connection, task_id: int) -> dict[int, bytes]:
    query = "SELECT version, CAST(definition AS BLOB) FROM versions WHERE task_id = ?"
    return dict(driver(connection).execute(query, [task_id]))


def read_handled_files(connection: Connection, task_id: int) -> dict[str, FileState]:
    query = f"""
        SELECT CAST(path AS BLOB), CAST(state AS BLOB) FROM handled_files JOIN tasks ON task_id = id
        WHERE id = ? AND {IS_KEPT}
    """
    return read_files(driver(connection).execute(query, [task_id]))


def read_history(connection: Connection, task_id: int | None, limit: int | None) -> list[Run]:
    most = -1 if limit is None else limit
    if task_id is None:
        return _runs(connection, f"WHERE {IS_KEPT} ORDER BY runs.id DESC LIMIT ?", [most])
    clauses = f"WHERE {IS_KEPT} AND task_id = ? ORDER BY number DESC LIMIT ?"
    return _runs(connection, clauses, [task_id, most])


def read_history_page(
    connection: Connection, task_id: int | None, before: int
) -> tuple[list[Run], int | None]:
    """Newest first, and the `before` of the next page if there may be one."""
    place, of_task = ("runs.id", "") if task_id is None else ("number", "AND task_id = :task")
    query = f"""
        SELECT {place}, name, CAST(details AS BLOB) FROM runs CROSS JOIN tasks ON task_id = tasks.id
        WHERE {IS_KEPT} {of_task} AND {place} < :before ORDER BY {place} DESC LIMIT {_RUNS_IN_PAGE}
    """
    page = driver(connection).execute(query, {"task": task_id, "before": before}).fetchall()
    runs = [read_run(name, details) for _, name, details in page]
    return runs, page[-1][0] if len(page) == _RUNS_IN_PAGE else None


def read_brief_history(
    connection: Connection, task_id: int, since: datetime
) -> BriefHistory | None:
    of_task = f"WHERE {IS_KEPT} AND task_id = ?"
    oldest = _runs(connection, f"{of_task} ORDER BY number LIMIT 1", [task_id])
    if not oldest:
        return None
    others = f"{of_task} AND state != 'succeeded' ORDER BY number DESC"
    # Beside max(), SQLite takes a plain column from the row that has the maximum.
    counting = """
        SELECT count(*), number, max(rtrim(json_extract(details, '$.ended'), 'Z'))
        FROM runs WHERE task_id = ? AND state = 'succeeded'
            AND rtrim(json_extract(details, '$.ended'), 'Z') >= ?
    """
    count, number, _ = driver(connection).execute(counting, [task_id, sortable(since)]).fetchone()
    last = _runs(connection, f"{of_task} AND number = ?", [task_id, number])[0] if count else None
    return BriefHistory(oldest[0], _runs(connection, others, [task_id]), count, last)


def read_runs(connection: Connection, keys: Iterable[RunKey]) -> list[Run]:
    clauses = f"""
        JOIN json_each(?) ON task_id = json_extract(value, '$[0]')
            AND number = json_extract(value, '$[1]')
        WHERE {IS_KEPT} ORDER BY runs.id
    """
    return _runs(connection, clauses, [as_json(list(keys))])


def read_last_results(connection: Connection, ids: Collection[int]) -> list[Run]:
    latest = "SELECT number FROM runs WHERE task_id = value AND {} ORDER BY number DESC LIMIT 1"
    success = latest.format("state = 'succeeded'")
    states = ", ".join(f"'{state}'" for state in (RunState.SUCCEEDED, *sorted(FAILURE_STATES)))
    query = (
        f"SELECT value, ({success}), ({latest.format(f'state IN ({states})')}) FROM json_each(?)"
    )
    found = driver(connection).execute(query, [as_json(list(ids))])
    return read_runs(connection, {(id_, n) for id_, *numbers in found for n in numbers if n})


def ids_by_name(connection: Connection, names: Collection[str] | None) -> dict[str, int]:
    query = f"SELECT name, id FROM tasks WHERE {IS_KEPT}"
    if names is not None:
        query += f" AND name IN {_LISTED}"
    return dict(driver(connection).execute(query, [] if names is None else [as_json(list(names))]))


def read_owners(connection: Connection) -> dict[str, set[int]]:
    owned = defaultdict(set)
    for run in _runs(connection, f"WHERE {IS_OPEN} AND {IS_KEPT} AND state = 'running'", []):
        owned[str(run.owner)].add(run.task_id)
    return owned


def read_followers(connection: Connection, names: Iterable[str]) -> list[TaskRecord]:
    query = f"SELECT task_id FROM links WHERE parent IN {_LISTED}"
    ids = [task_id for (task_id,) in driver(connection).execute(query, [as_json(list(names))])]
    return read_records(connection, ids) if ids else []


def insert_records(connection: Connection, records: Sequence[TaskRecord]) -> list[TaskRecord]:
    """Return them with their ids."""
    database = driver(connection)
    (newest,) = database.execute("SELECT coalesce(max(id), 0) FROM tasks").fetchone()
    database.executemany(
        _ADD_TASK,
        [(r.name, as_json(r.task), r.revision, as_json(r.progress), r.run_count) for r in records],
    )
    ids = database.execute("SELECT id FROM tasks WHERE id > ? ORDER BY id", [newest])
    inserted = [replace(record, id=id_) for record, (id_,) in zip(records, ids, strict=True)]
    _link(connection, inserted)
    return inserted


def remove(connection: Connection, removals: Iterable[Removal]) -> None:
    database = driver(connection)
    hiding = f"UPDATE tasks SET removed = ? WHERE id = ? AND {IS_KEPT}"
    entries = [
        (each.task_id, each.entry)
        for each in removals
        if database.execute(hiding, [to_stamp(each.kept_until), each.task_id]).rowcount
    ]
    log_rows.append(connection, entries)


def bring_back(connection: Connection, records: Iterable[TaskRecord]) -> None:
    showing = f"UPDATE tasks SET removed = NULL, name = ? WHERE id = ? AND NOT {IS_KEPT}"
    driver(connection).executemany(showing, [(record.name, record.id) for record in records])


def write_changes(
    connection: Connection, changes: Sequence[Change], refused: Collection[int] = ()
) -> list[Change]:
    """Write those that follow on from the stored revision and are not `refused`. Return them."""
    database = driver(connection)
    ids = as_json([change.record.id for change in changes if change.record.id not in refused])
    next_revision = _read_revisions(database.execute(_NEXT_REVISIONS, [ids]).fetchone()[0])
    current = [c for c in changes if next_revision.get(c.record.id) == c.record.revision]
    current = _with_ties(current, changes)
    if any(run.holds and run.is_open for change in current for run in change.runs):
        current = _without_clashes(database, current)
    progress = [
        (r.id, r.revision, as_json(r.progress), r.run_count, r.last and r.last.number)
        for r in [change.record for change in current]
    ]
    _put(database, _PUT_PROGRESS, progress)
    _put(database, _PUT_RUNS, [_run_row(run) for change in current for run in change.runs])
    for change in current:
        if change.files:
            _note_files(database, change.record.id, change.files)
    log_rows.append(connection, [(c.record.id, entry) for c in current for entry in c.log])
    if redefined := [change.record for change in current if change.redefined]:
        _redefine(connection, redefined)
    return current


def _put(database: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[first : first + _ROWS_AT_ONCE]
        marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
        database.execute(statement.format(marks), list(chain.from_iterable(some)))


def _note_files(database: sqlite3.Connection, task_id: int, notes: FileNotes) -> None:
    handled = [(task_id, stored_path(p), as_json(state)) for p, state in notes.items() if state]
    _put(database, "REPLACE INTO handled_files VALUES {}", handled)
    forgotten = as_json([stored_path(path) for path, state in notes.items() if not state])
    forgetting = f"DELETE FROM handled_files WHERE task_id = ? AND path IN {_LISTED}"
    database.execute(forgetting, [task_id, forgotten])


def _with_ties(some: list[Change], of: Sequence[Change]) -> list[Change]:
    """Without any of the tied changes, unless all of them are there."""
    if len(some) < len(of) and sum(c.is_tied for c in some) < sum(c.is_tied for c in of):
        return [change for change in some if not change.is_tied]
    return some


def _without_clashes(database: sqlite3.Connection, changes: list[Change]) -> list[Change]:
    """Leave out those that would take what is held, once the others have let go of theirs."""
    rows = database.execute(_HOLDING)
    stored = {(id_, number): json.decode(holds, type=list[Held]) for id_, number, holds in rows}
    while True:
        runs = {run.key: run for change in changes for run in change.runs}
        kept = (key for key in stored if key not in runs or (runs[key].is_open and runs[key].holds))
        limits, clashing = defaultdict[str, list[int]](list), set()
        for name, most in chain.from_iterable(stored[key] for key in kept):
            limits[name].append(most)
        for run in runs.values():
            if not run.is_open or run.key in stored:
                continue
            if all(len(limits[name]) < min([most, *limits[name]]) for name, most in run.holds):
                for name, most in run.holds:
                    limits[name].append(most)
            else:
                clashing.add(run.task_id)
        if not clashing:
            return changes
        changes = _with_ties([c for c in changes if c.record.id not in clashing], changes)


def _redefine(connection: Connection, records: Sequence[TaskRecord]) -> None:
    database = driver(connection)
    old_passwords.note_leaving(connection, {r.id: r.task.action for r in records if r.task})
    for record in records:
        _keep_version(connection, record)
    database.executemany(
        "UPDATE tasks SET name = ?, definition = ? WHERE id = ?",
        [(record.name, as_json(record.task), record.id) for record in records],
    )
    ids = [(record.id,) for record in records]
    database.executemany("DELETE FROM links WHERE task_id = ?", ids)
    database.executemany("DELETE FROM calendar_users WHERE task_id = ?", ids)
    _link(connection, records)


def _keep_version(connection: Connection, record: TaskRecord) -> None:
    database, task_id = driver(connection), record.id
    stored = database.execute("SELECT CAST(definition AS BLOB) FROM tasks WHERE id = ?", [task_id])
    kept = to_keep(record, stored.fetchone()[0], partial(read_definitions, connection, task_id))
    database.executemany(
        "REPLACE INTO versions VALUES (?, ?, ?)", [(task_id, *each) for each in kept.items()]
    )
    database.execute(
        "DELETE FROM versions WHERE task_id = ? AND version < ?",
        [task_id, record.version - VERSIONS_KEPT],
    )


def _link(connection: Connection, records: Sequence[TaskRecord]) -> None:
    pairs = [(r.id, parent) for r in records if r.task for parent in r.task.parents]
    driver(connection).executemany("INSERT INTO links (task_id, parent) VALUES (?, ?)", pairs)
    pairs = [(r.id, name) for r in records if r.task for name in r.task.calendar_names]
    driver(connection).executemany("INSERT INTO calendar_users VALUES (?, ?)", pairs)


def _run_row(run: Run) -> tuple[object, ...]:
    holds = as_json(run.holds) if run.holds and run.is_open else None
    return *run.key, str(run.state), run.output_size, started_as(run), as_json(run), holds


def _runs(connection: Connection, clauses: str, values: Sequence[object]) -> list[Run]:
    return [read_run(*row) for row in driver(connection).execute(f"{_RUNS} {clauses}", values)]
