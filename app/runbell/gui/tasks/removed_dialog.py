"""The removed tasks that can still be restored."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.detail.log import author_of
from runbell.gui.tasks.catalog import Catalog, Revision
from runbell.gui.tasks.commands import Commands
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.list_dialog import ListDialog
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.model.errors import RunbellError
from runbell.scheduler import Scheduler
from runbell.service.log import REMOVED_KEPT, RemovedTask
from runbell.system.clock import Clock


class _RemovedModel(RowModel[RemovedTask]):
    def __init__(self, clock: Clock) -> None:
        super().__init__([self.tr("Name"), self.tr("Removed")])
        self._clock = clock

    def key(self, row: RemovedTask) -> int:
        return row.record.id

    def cell(self, row: RemovedTask, column: int) -> Cell:
        record, removal = row
        if column == 0:
            return Cell(record.name, aside=record.task.action.headline() if record.task else "")
        if removal is None:
            return Cell("")
        at, clock = removal.at.replace(second=0), self._clock
        return Cell(formatting.date_time(at, clock.zone(), clock.now()), aside=author_of(removal))


class RemovedDialog(ListDialog[RemovedTask]):
    restored = Signal(str)
    """With the name of one of the tasks."""

    def __init__(
        self, backend: Backend, catalog: Catalog, commands: Commands, parent: QWidget
    ) -> None:
        model = _RemovedModel(backend.clock)
        super().__init__(backend, parent, self.tr("Removed tasks"), model, Scheduler.removed)
        self._catalog = catalog
        self._commands = commands
        self.restore = Button(self.tr("&Restore"), "delete-restore")
        self.table.setSelectionMode(RowTable.SelectionMode.ExtendedSelection)
        self.table.set_empty_text(self.tr("No removed task is kept."))
        advice = self.tr("A removed task is kept for {0} days, and comes back with its history.")
        self._lay_out(advice.format(REMOVED_KEPT.days), [self.restore])
        self.restore.clicked.connect(self._on_restore)
        catalog.revised.connect(self._on_revised)

    def succeed(self, told: str, name: str) -> None:
        self.restored.emit(name)
        self._on_done(None, told)

    def refuse(self, error: RunbellError) -> None:
        self._on_refused(error)

    def _enable(self) -> None:
        self.restore.setEnabled(self._chosen() is not None)

    def _on_revised(self, revisions: list[Revision]) -> None:
        if not all(old and new for old, new in revisions):
            self._read()

    def _on_restore(self) -> None:
        rows = self.table.selectionModel().selectedRows()
        records = [self._model.rows[index.row()].record for index in rows]
        rename = None
        if len(records) == 1 and self._catalog.named(records[0].name):
            rename = self._catalog.free_name(records[0].name, self.tr("{0} restored"))
        self.restore.setEnabled(False)
        self._commands.restore(records, rename, self)
