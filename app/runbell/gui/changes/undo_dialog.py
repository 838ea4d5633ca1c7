"""Ask before a change is undone in its database, and show any newer work that is in the way."""

import threading
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QLayout, QWidget

from runbell.gui.backend import Backend, reread
from runbell.gui.changes.rows import value_cell
from runbell.gui.lookup import CancellableLookup
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import ConfirmOrCancel
from runbell.gui.widgets.labels import Heading, Hint, Note, quoted
from runbell.gui.widgets.layouts import down, em
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.gui.widgets.top_level import Dialog
from runbell.model.changed_rows import Conflict, ConflictKind, UndoCheck
from runbell.model.errors import RunbellError, UndoError
from runbell.model.record import TaskRecord
from runbell.model.run import Run
from runbell.model.times import describe_time
from runbell.model.wording import counted
from runbell.scheduler import Scheduler

_ROWS_IN_SIGHT = 8


class _Found(NamedTuple):
    change: Run
    check: UndoCheck | RunbellError
    """An error if the database could not be asked."""
    rows_in_conflict: int = 0


class _Conflicts(RowModel[Conflict]):
    def __init__(self, parent: QObject) -> None:
        where = [self.tr("Table"), self.tr("Row"), self.tr("Column")]
        super().__init__([*where, self.tr("The run wrote"), self.tr("Now")], parent)
        self._kinds = {
            ConflictKind.DELETED: self.tr("The row has been deleted"),
            ConflictKind.TAKEN: self.tr("It has a key or value that is needed"),
            ConflictKind.REFERS: self.tr("It refers to a row that would go"),
        }

    def cell(self, row: Conflict, column: int) -> Cell:
        key = ", ".join(f"{name} = {value_cell(value)}" for name, value in row.key.items())
        if row.kind is ConflictKind.CHANGED:
            values = value_cell(row.written, row.now), value_cell(row.now, row.written)
        else:
            values = Cell(""), Cell("", aside=self._kinds[row.kind])
        return (Cell(row.table), Cell(key), Cell(row.column or ""), *values)[column]


class UndoDialog(Dialog):
    """For the change of the run with that `number`, or else the task's latest."""

    requested = Signal(object)
    """With the run that is to undo it."""

    def __init__(
        self, backend: Backend, record: TaskRecord, number: int | None, parent: QWidget
    ) -> None:
        super().__init__(parent, self.tr("Undo in the database"))
        self._backend = backend
        self._record = record
        self._change: Run | None = None
        self.which, self.status = Hint(), Note()
        self._conflicts = _Conflicts(self)
        self.table = RowTable(self._conflicts, self.tr("Newer work"))
        self._buttons = ConfirmOrCancel(self, self.tr("Put the rows back"), self._on_confirmed)
        self.confirm = self._buttons.confirm
        self._lay_out()
        self._check = CancellableLookup(backend, self)
        self._check.answered.connect(self._on_found)
        self._check.failed.connect(self._on_refused)
        self._check.start(partial(_check, record, number))
        self.status.say(self.tr("Looking at the database…"), Tone.ACCENT)

    def _lay_out(self) -> None:
        question = self.tr("Undo the change of {0}?").format(quoted(self._record.name))
        heading = Heading(question, scale=1.1, wrap=True)
        heading.setFixedWidth(em(self) * 38)
        parts = (heading, self.which, self.status, self.table, self._buttons)
        layout = down(*parts, spacing=10, margins=(16, 14))
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)
        self.confirm.setEnabled(False)
        self.which.hide()
        self.table.hide()

    def _on_found(self, found: _Found) -> None:
        change, check = found.change, found.check
        self._change = change
        made = describe_time(change.started or change.due, self._backend.clock.zone())
        self.which.setText(self.tr("It was made on {0}, by run {1}.").format(made, change.id))
        self.which.show()
        self.confirm.setEnabled(True)
        if isinstance(check, RunbellError):
            told = self.tr("{0} You can still ask for the undo, which overwrites no newer work.")
            self.status.warn(told.format(check))
        elif check.conflicts:
            self._show_conflicts(check.conflicts, found.rows_in_conflict)
            return
        elif check.to_restore:
            told = self.tr("{0} will be put back. No newer work is in the way.")
            self.status.say(told.format(counted(check.to_restore, "row")), Tone.GOOD)
        else:
            self.status.say(self.tr("The rows are as they were already."), Tone.GOOD)
        self.confirm.setFocus()

    def _show_conflicts(self, conflicts: list[Conflict], rows: int) -> None:
        told = self.tr(
            "There is newer work in {0}. An undo would overwrite it, "
            "and the history would then show what was overwritten."
        )
        self.status.warn(told.format(counted(rows, "row")))
        self._conflicts.set_rows(conflicts)
        self.table.fit_columns()
        self.table.fit_height(_ROWS_IN_SIGHT)
        self.table.setFixedWidth(em(self) * 38)
        self.table.show()
        self.confirm.setText(self.tr("&Overwrite the newer work"))
        self._buttons.prefer_cancel()
        if not all(conflict.can_be_forced for conflict in conflicts):
            told = self.tr("Another row has a unique value that is needed. Change or delete it.")
            self.status.warn(told)
            self.confirm.setEnabled(False)

    def _on_refused(self, error: RunbellError) -> None:
        self.status.complain(str(error))

    def _on_confirmed(self) -> None:
        record, change, force = self._record, self._change, bool(self._conflicts.rows)
        self.confirm.setEnabled(False)
        self._backend.call(
            self,
            lambda scheduler: scheduler.undo(reread(scheduler, record).name, change, force=force),
            self._on_requested,
            self._on_refused,
        )

    def _on_requested(self, run: Run) -> None:
        self.requested.emit(run)
        self.accept()


def _check(
    record: TaskRecord, number: int | None, scheduler: Scheduler, cancel: threading.Event
) -> _Found:
    name, meant = reread(scheduler, record).name, None
    if number is not None:
        meant = next((run for run in scheduler.runs(name) if run.number == number), None)
        if meant is None:
            raise UndoError(f'The run {record.id}-{number} of "{name}" is no longer on record.')
    change, _, why_no_undo = scheduler.changes(name, meant)
    if change is None or why_no_undo:
        raise UndoError(why_no_undo)
    try:
        check = scheduler.check_undo(name, change, cancel=cancel)
    except UndoError:
        raise
    except RunbellError as error:
        # With workers, this machine may not reach the database.
        return _Found(change, error)
    rows = {(conflict.table, *conflict.key.values()) for conflict in check.conflicts}
    return _Found(change, check, len(rows))
