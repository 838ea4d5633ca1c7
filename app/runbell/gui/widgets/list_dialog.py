"""A dialog that lists stored things, such as secrets, with buttons that act on the chosen one."""

from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.labels import Hint, Note
from runbell.gui.widgets.layouts import Part, across, column, em
from runbell.gui.widgets.table import RowModel, RowTable
from runbell.gui.widgets.top_level import Dialog, resize_to_fit
from runbell.model.errors import RunbellError
from runbell.scheduler import Scheduler

Row = TypeVar("Row")


class ListDialog(Dialog, Generic[Row]):
    """`read_rows` is called off the window's thread, at first and after each change.

    It is also called when the user comes back from another window, such as a terminal.
    """

    def __init__(
        self,
        backend: Backend,
        parent: QWidget,
        title: str,
        model: RowModel[Row],
        read_rows: Callable[[Scheduler], list[Row]],
    ) -> None:
        super().__init__(parent, title)
        self._backend = backend
        self._model = model
        self._read_rows = read_rows
        self.table = RowTable(model, title)
        self.status = Note()
        model.setParent(self)
        self.table.selectionModel().selectionChanged.connect(self._enable)
        self._read()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() is QEvent.Type.ActivationChange and self.isActiveWindow():
            self._read()

    def _enable(self) -> None:
        """Enable the buttons that suit the chosen row."""
        raise NotImplementedError

    def _lay_out(self, advice: str, buttons: list[Button], *above: Part) -> None:
        close = Button(self.tr("Close"))
        close.clicked.connect(self.reject)
        parts = (Hint(advice), *above, (self.table, 1), self.status, across(*buttons, None, close))
        column(self, *parts, spacing=em(self) * 2 // 3).setContentsMargins(*[em(self)] * 4)
        resize_to_fit(self, 48, 26)
        self.table.setColumnWidth(0, em(self) * 18)
        self._enable()

    def _chosen(self) -> Row | None:
        rows = self.table.selectionModel().selectedRows()
        return self._model.rows[rows[0].row()] if rows else None

    def _do(self, doing: str, work: Callable[[Scheduler], object], done: str) -> None:
        self.status.say(doing, Tone.ACCENT)
        self._backend.call_apart(self, work, lambda _: self._on_done(None, done), self._on_refused)

    def _on_done(self, name: str | None, told: str) -> None:
        self.status.say(told, Tone.GOOD)
        self._read(name)

    def _on_refused(self, error: RunbellError) -> None:
        self.status.complain(str(error))
        self._enable()

    def _read(self, choose: str | None = None) -> None:
        self._backend.call(self, self._read_rows, partial(self._on_read, choose), self._on_refused)

    def _on_read(self, choose: str | None, rows: list[Row]) -> None:
        self._model.set_rows(rows)
        if (place := self._model.place(choose)) is not None:
            self.table.selectRow(place)
        self._enable()
