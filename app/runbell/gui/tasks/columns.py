"""The columns of the task table that are off until they are chosen, and the menus of columns."""

from collections.abc import Callable, Collection
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from PySide6.QtCore import QCoreApplication, QPoint, Qt
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu

from runbell.gui import formatting
from runbell.gui.tasks.catalog import Column, Entry
from runbell.gui.tasks.kinds import kind_of
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.table import Cell

if TYPE_CHECKING:
    from runbell.gui.tasks.table import TaskTable

translate = QCoreApplication.translate

USUAL_COLUMNS = frozenset({Column.NAME, Column.SCHEDULE, Column.NEXT, Column.LAST, Column.RECENT})


class FurtherColumn(NamedTuple):
    title: str
    cell: Callable[[Entry], Cell]
    sort_key: Callable[[Entry], Any]
    width: int
    """In heights of a line."""


def further_columns() -> dict[int, FurtherColumn]:
    return {
        Column.KIND: _of_text(translate("Columns", "Kind"), _kind, 5),
        Column.ACTION: FurtherColumn(
            translate("Columns", "What it does"), _headline, _as_typed, 14
        ),
        Column.TAGS: _of_text(translate("Columns", "Tags"), _tags, 6),
        Column.DURATION: FurtherColumn(translate("Columns", "Duration"), _took, _longest_first, 5),
        Column.HOST: _of_text(translate("Columns", "Host"), _host, 6),
    }


def _of_text(title: str, text: Callable[[Entry], str], width: int) -> FurtherColumn:
    def sort_key(entry: Entry) -> tuple[bool, str]:
        words = text(entry)
        return not words, formatting.folded(words)

    return FurtherColumn(title, lambda entry: Cell(text(entry)), sort_key, width)


def _kind(entry: Entry) -> str:
    return kind_of(entry.record.task).words


def _headline(entry: Entry) -> Cell:
    return Cell(entry.record.task.action.headline() if entry.record.task else "")


def _as_typed(entry: Entry) -> tuple[bool, str]:
    """Scripts come last. Finding the headlines of thousands would hold up the window."""
    text = entry.action.strip()
    return "\n" in text, formatting.folded(text)


def _tags(entry: Entry) -> str:
    return ", ".join(entry.record.task.tags) if entry.record.task else ""


def _host(entry: Entry) -> str:
    """Where it runs now or ran last, or else the machine that it is for."""
    record = entry.record
    run = next(iter(record.running), record.last) if record.open_runs else record.last
    return (run and run.host) or (record.task and record.task.host) or ""


def _duration(entry: Entry) -> timedelta | None:
    return entry.record.last.duration if entry.record.last else None


def _took(entry: Entry) -> Cell:
    duration = _duration(entry)
    return Cell("" if duration is None else formatting.duration(duration))


def _longest_first(entry: Entry) -> timedelta:
    duration = _duration(entry)
    return timedelta.max if duration is None else -duration


class ColumnsMenu(QMenu):
    """It also opens on a right click on the table's headings."""

    def __init__(self, table: "TaskTable", *, has_many_hosts: bool) -> None:
        super().__init__(table)
        self.setTitle(self.tr("Colu&mns"))
        self._table = table
        left_out: Collection[Column] = (Column.NAME, Column.LANE)
        self._entries = {column: self._entry(column) for column in Column if column not in left_out}
        self._entries[Column.RECENT].setText(self.tr("Last ten, if there is room"))
        self._has_many_hosts = has_many_hosts
        usual = action(self, self.tr("The &usual columns"), partial(table.choose, USUAL_COLUMNS))
        fill(self, *self._entries.values(), None, usual)
        header = table.horizontalHeader()
        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(self._pop_up)
        table.columns_chosen.connect(self._tick)
        self._tick()

    def _entry(self, column: Column) -> QAction:
        title = self._table.model().headerData(column, Qt.Orientation.Horizontal)
        entry = action(self, title, lambda: self._table.choose(self._table.chosen ^ {column}))
        entry.setCheckable(True)
        return entry

    def _tick(self) -> None:
        for column, entry in self._entries.items():
            entry.setChecked(column in self._table.chosen)
        host = self._entries[Column.HOST]
        host.setVisible(self._has_many_hosts or host.isChecked())

    def _pop_up(self, point: QPoint) -> None:
        self.popup(self._table.horizontalHeader().viewport().mapToGlobal(point))


class SortMenu(QMenu):
    """What a click on a heading does, for the keyboard, which cannot reach the headings."""

    def __init__(self, table: "TaskTable") -> None:
        super().__init__(table)
        self.setTitle(self.tr("Sort &by"))
        self._table = table
        self._header = table.horizontalHeader()
        self._group = QActionGroup(self)
        self._entries = {column: self._entry(column) for column in Column if column != Column.LANE}
        self._reversed = action(self, self.tr("In &reverse order"), self._reverse)
        self._reversed.setCheckable(True)
        fill(self, *self._entries.values(), None, self._reversed)
        self.aboutToShow.connect(self._tick)

    def _entry(self, column: Column) -> QAction:
        title = self._table.model().headerData(column, Qt.Orientation.Horizontal)
        sort = partial(self._table.sortByColumn, column, Qt.SortOrder.AscendingOrder)
        entry = self._group.addAction(action(self, title, sort))
        entry.setCheckable(True)
        return entry

    def _reverse(self) -> None:
        orders = Qt.SortOrder
        order = orders.DescendingOrder if self._reversed.isChecked() else orders.AscendingOrder
        self._table.sortByColumn(self._header.sortIndicatorSection(), order)

    def _tick(self) -> None:
        for column, entry in self._entries.items():
            entry.setVisible(column in self._table.chosen)
            entry.setChecked(column == self._header.sortIndicatorSection())
        self._reversed.setChecked(self._header.sortIndicatorOrder() is Qt.SortOrder.DescendingOrder)
