"""Find the run whose change is meant, read the rows that it kept, and ask for its undo."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from runbell.model.actions import Sql
from runbell.model.changed_rows import ChangedRows
from runbell.model.errors import InputError, UndoError
from runbell.model.record import TaskRecord
from runbell.model.run import Run
from runbell.planning import edits, undo
from runbell.planning.draft import Draft
from runbell.service.deployment import Deployment
from runbell.service.editing import TaskWriter


class Changes(NamedTuple):
    """What one run did to a database."""

    run: Run | None
    """None if no run on record has changed any rows."""
    rows: ChangedRows | None
    """None if the run kept none, or they are no longer kept."""
    why_no_undo: str | None

    @property
    def can_undo(self) -> bool:
        """As far as Runbell's records show. Somebody may have changed the rows since."""
        return self.why_no_undo is None


class Undoing:
    def __init__(self, deployment: Deployment, writer: TaskWriter) -> None:
        self._deployment = deployment
        self._writer = writer
        self._store = deployment.store
        self._kept_rows = deployment.kept_rows

    def changes(self, record: TaskRecord, run: Run | None) -> Changes:
        if run and run.is_forced and (data := self._kept_rows.read(run.key)):
            overwritten = ChangedRows.from_bytes(data)
            if overwritten.count:
                return Changes(run, overwritten, "It is itself an undo.")
        return self._to_undo(record, run)

    def _to_undo(self, record: TaskRecord, run: Run | None) -> Changes:
        """Those that `run` stands for, or else the latest."""
        history = self._store.runs(record.id)
        change = self._meant_by(run, record, history) if run else self._latest_change(history)
        if change is None:
            why = f'No run of "{record.name}" that is on record has changed any rows.'
            return Changes(None, None, why)
        data = self._read(change)
        rows = None if data is None else ChangedRows.from_bytes(data)
        return Changes(change, rows, _why_no_undo(change, rows))

    def undoable(self, record: TaskRecord, run: Run | None) -> tuple[Run, ChangedRows]:
        change, rows, why_not = self._to_undo(record, run)
        if change is None:
            raise UndoError(why_not)
        if why_not or rows is None:
            raise UndoError(f'Run {change.id} of "{record.name}": {why_not}')
        return change, rows

    def request(self, record: TaskRecord, run: Run | None, *, force: bool) -> Run:
        change, rows = self.undoable(record, run)
        self._deployment.check_run_now(record.name, record.task)
        database = Sql(rows.url, "").database

        def request(draft: Draft) -> Run:
            edits.refuse_if_broken(draft.record)
            # It is read after the task, whose revision thus covers it.
            return undo.request(draft, self._store.run(change.key) or change, database, force=force)

        return self._writer.command_one(record, request)

    def _read(self, change: Run) -> bytes | None:
        return self._kept_rows.read(change.key) if undo.may_have_rows(change) else None

    def _meant_by(self, run: Run, record: TaskRecord, history: Sequence[Run]) -> Run:
        """An undo stands for the change that it takes back."""
        key = (run.task_id, run.undoes or run.number)
        meant = next((each for each in history if each.key == key), None)
        if meant is None:
            raise InputError(f'"{record.name}" has no run {key[0]}-{key[1]} on record.')
        return self._latest_change(_attempts_with(meant, history)) or meant

    def _latest_change(self, newest_first: Iterable[Run]) -> Run | None:
        """One that cannot be undone counts too, or an older change would be taken for it."""
        for run in newest_first:
            if run.kept and (run.kept.count or run.kept.why_no_undo):
                return run
            if not run.kept and self._read(run) is not None:
                return run
        return None


def _why_no_undo(change: Run, rows: ChangedRows | None) -> str | None:
    if change.is_open:
        return "It has not ended yet."
    if change.undone_by:
        return f"It has been undone already, by {change.task_id}-{change.undone_by}."
    if change.kept and change.kept.why_no_undo:
        return change.kept.why_no_undo
    if rows:
        return rows.why_no_undo
    if change.kept and change.kept.count:
        return "Its rows are no longer kept. The settings say for how long they are."
    return "It kept no changed rows."


def _attempts_with(run: Run, history: Sequence[Run]) -> list[Run]:
    """An attempt that recovers and those before it made one change between them."""
    same = [
        each
        for each in history
        if (each.origin, each.due, each.parent) == (run.origin, run.due, run.parent)
        and not each.undoes
    ]
    return same if any(each.recovers for each in same) else [run]
