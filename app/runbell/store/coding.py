"""Stored values as JSON, the same in every store, and what becomes of those that cannot be read.

A newer Runbell may have written a field, tag or enum value that this one does not know. If that
bears on how a task runs, the task is set aside and never written. Anything else is read as far as
it can be. JSON that is not sound breaks one task, or raises DecodeError.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, Struct, ValidationError, json
from msgspec.structs import fields, replace

from runbell.model.calendars.record import CalendarRecord, StoredCalendars
from runbell.model.downtime import Presence
from runbell.model.errors import InputError
from runbell.model.files import FileState, real_path
from runbell.model.log import LogEntry
from runbell.model.notice import Notice
from runbell.model.record import Change, Progress, TaskRecord
from runbell.model.run import Origin, Run, RunState, run_number
from runbell.model.task import Task
from runbell.model.zones import EPOCH, to_stamp

S = TypeVar("S", bound=Struct)

NEEDS_NEWER = "This task needs a newer Runbell, and is left as it is."

# How msgspec words an unknown field, enum value and tag.
_UNKNOWN = re.compile(r"Object contains unknown field|Invalid (enum )?value")
_NO_PROGRESS = Progress(added=EPOCH, position=EPOCH)
_decode_task = json.Decoder(Task).decode
_decode_progress = json.Decoder(Progress).decode
_decode_run = json.Decoder(Run).decode
# Their names, by the revision last seen. No two stores ever have the same one.
_newer_calendars: dict[str, set[str]] = {}


class _PartlyRead(Run, frozen=True):
    """A run from a newer Runbell. To write it back would erase the rest."""


def as_json(value: object) -> str:
    return json.encode(value).decode()


def sortable(instant: datetime) -> str:
    """As JSON has it, less the final Z, which would put a whole second after its fractions."""
    return as_json(instant).strip('"Z')


def started_as(run: Run) -> str | None:
    """The due time and attempt of a scheduled run that has started. No two of a task share it."""
    counts = run.started and run.origin is Origin.SCHEDULE
    return f"{to_stamp(run.due)}/{run.attempt}" if counts else None


def writable(changes: Iterable[Change]) -> list[Change]:
    """Without the tasks and runs that only a newer Runbell may write."""
    return [
        replace(change, runs=tuple(run for run in change.runs if type(run) is Run))
        if _PartlyRead in map(type, change.runs)
        else change
        for change in changes
        if not change.record.needs_newer
    ]


def refuse_newer(changes: Iterable[Change]) -> None:
    for change in changes:
        if change.record.needs_newer:
            raise InputError(
                f'"{change.record.name}" needs a newer Runbell, so nothing was changed. '
                "Upgrade Runbell, or remove the task."
            )


def read_record(row: tuple[Any, ...], open_runs: Sequence[Run]) -> TaskRecord:
    task_id, name, revision, definition, stored_progress, run_count, last = row
    last = last and read_run(name, last)
    task, progress, errors = _read_task(definition, stored_progress)
    runs = tuple(sorted(open_runs, key=run_number)) if open_runs else ()
    record = TaskRecord(task_id, name, revision, task, progress, run_count, runs, last)
    is_newer = type(last) is _PartlyRead or (runs and _PartlyRead in map(type, runs))
    if is_newer or (errors and any(map(_is_unknown_value, errors))):
        return _set_aside(record, NEEDS_NEWER)
    if errors:
        problem = f"This task cannot be read: {str(errors[0]).rstrip('.')}."
        return replace(record, task=None, problem=problem)
    return record


def _read_task(
    definition: bytes, stored_progress: bytes
) -> tuple[Task | None, Progress, list[Exception]]:
    task, progress = None, _NO_PROGRESS
    errors: list[Exception] = []
    try:
        progress = _decode_progress(stored_progress)
        if progress.position == EPOCH:
            raise InputError("its place in time was lost")
    except (DecodeError, UnicodeError, InputError) as error:
        errors.append(error)
    try:
        task = _decode_task(definition)
        task.check_triggers()
    except (DecodeError, UnicodeError, InputError) as error:
        errors.append(error)
    return task, progress, errors


def _set_aside(record: TaskRecord, problem: str) -> TaskRecord:
    # Its runs are for the newer Runbell to see to, but others must wait for what they hold.
    holding = tuple(run for run in record.open_runs if run.holds)
    return replace(record, task=None, open_runs=holding, problem=problem, needs_newer=True)


def heeding_calendars(
    records: list[TaskRecord], revision: Callable[[], str], read: Callable[[], StoredCalendars]
) -> list[TaskRecord]:
    """Set aside the tasks whose calendars only a newer Runbell can read."""
    if not any(map(names_a_calendar, records)):
        return records
    newer = _newer_calendars.get(revision())
    if newer is None:
        newer = _needing_newer(read())
    return [_heeding(record, newer) for record in records] if newer else records


def _needing_newer(stored: StoredCalendars) -> set[str]:
    return {name for name, record in stored.records.items() if record.needs_newer}


def _heeding(record: TaskRecord, newer: set[str]) -> TaskRecord:
    if names := newer.intersection(record.task.calendar_names if record.task else ()):
        problem = f'Its calendar "{min(names)}" needs a newer Runbell, so it is left as it is.'
        return _set_aside(record, problem)
    return record


def read_run(task_name: str, details: bytes) -> Run:
    try:
        run = _decode_run(details)
    except ValidationError:
        known = _known_fields(Run, details)
        if "state" not in known:
            # Of the states that there are, these claim least.
            known["state"] = RunState.INTERRUPTED if known.get("started") else RunState.SKIPPED
            known["reason"] = "Only a newer Runbell can tell what became of it."
        run = json.decode(as_json({"origin": Origin.REQUEST} | known), type=_PartlyRead)
    return run if run.task == task_name else replace(run, task=task_name)


def read_notice(notice_id: int, details: bytes) -> Notice:
    try:
        notice = json.decode(details, type=Notice)
    except ValidationError:
        unread = {"title": "A notice from a newer Runbell", "body": "Upgrade Runbell to read it."}
        notice = json.decode(as_json(unread | _known_fields(Notice, details)), type=Notice)
    return replace(notice, id=notice_id)


def read_entry(task_id: int, task_name: str, details: bytes) -> LogEntry:
    try:
        entry = json.decode(details, type=LogEntry)
    except ValidationError:
        entry = json.decode(as_json(_known_fields(LogEntry, details)), type=LogEntry)
    return replace(entry, task=task_name, task_id=task_id)


def read_files(rows: Iterable[tuple[bytes, bytes]]) -> dict[str, FileState]:
    decode = json.Decoder(FileState).decode
    return {real_path(path.decode(errors="replace")): decode(state) for path, state in rows}


def read_presence(details: bytes) -> Presence:
    try:
        return json.decode(details, type=Presence)
    except ValidationError:
        return json.decode(as_json(_known_fields(Presence, details)), type=Presence)


def read_calendars(revision: str, rows: Iterable[tuple[str, bytes]]) -> StoredCalendars:
    records = {name: _read_calendar(name, details) for name, details in sorted(rows)}
    stored = StoredCalendars(revision, records)
    _newer_calendars.clear()
    _newer_calendars[revision] = _needing_newer(stored)
    return stored


def _read_calendar(name: str, details: bytes) -> CalendarRecord:
    try:
        return json.decode(details, type=CalendarRecord)
    except (DecodeError, UnicodeError) as error:
        is_newer = _is_unknown_value(error)
        cause = "it needs a newer Runbell" if is_newer else str(error).rstrip(".")
        problem = f'The calendar "{name}" cannot be read: {cause}.'
        return CalendarRecord(name, None, problem=problem, needs_newer=is_newer)


def names_a_calendar(record: TaskRecord) -> bool:
    task = record.task
    return bool(task and (task.except_ or task.only) and task.calendar_names)


def read_known(kind: type[S], stored: Iterable[bytes | Raw]) -> list[S]:
    """Without those that hold a value which this Runbell does not know."""
    values = []
    for details in stored:
        with suppress(ValidationError):
            values.append(json.decode(details, type=kind))
    return values


def _is_unknown_value(error: Exception) -> bool:
    return isinstance(error, ValidationError) and bool(_UNKNOWN.match(str(error)))


def _known_fields(kind: type[Struct], details: bytes) -> dict[str, object]:
    """Those that can be read, by their keys in the JSON."""
    stored, known = json.decode(details, type=dict[str, Raw]), {}
    for field in fields(kind):
        with suppress(KeyError, ValidationError):
            known[field.encode_name] = json.decode(stored[field.encode_name], type=field.type)
    return known
