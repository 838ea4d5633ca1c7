"""Today: what needs the user and what they have not seen, beside what is running and to come."""

from collections.abc import Hashable, Iterable
from datetime import timedelta
from functools import partial
from typing import Any

from PySide6.QtCore import QModelIndex, QRect, Qt, Signal
from PySide6.QtGui import QFocusEvent, QFont, QKeyEvent, QPainter, QShowEvent
from PySide6.QtWidgets import QStyle, QStyleOptionViewItem, QWidget

from runbell.gui.backend import Backend
from runbell.gui.rereading import Reading, Rereading
from runbell.gui.tasks.catalog import Catalog
from runbell.gui.today.happenings import Happenings, HappeningsReader
from runbell.gui.today.lines import Line, Wording
from runbell.gui.today.visits import Visits
from runbell.gui.widgets.layouts import across, em, gap
from runbell.gui.widgets.painting import faded
from runbell.gui.widgets.table import Cell, CellDelegate, Index, RowModel, RowTable
from runbell.model.errors import RunbellError

# A gap goes on record, and a store comes back, with no change to any task.
_READ_AT_LEAST_EVERY = timedelta(seconds=15)


class TodayPane(QWidget):
    followed = Signal(object)
    """With the `Target` of a line."""

    def __init__(self, backend: Backend, catalog: Catalog, visits: Visits) -> None:
        super().__init__()
        self.past = LineList(self.tr("What has happened"))
        self.ahead = LineList(self.tr("What is running and to come"))
        self._catalog = catalog
        self._clock = backend.clock
        self._visits = visits
        self._reader = HappeningsReader(visits.since)
        self._found: Happenings | str = self.tr("Reading…")
        self._asked_at = self._clock.now()
        self._rereading = Rereading(backend, self, self._prepare)
        self.setBackgroundRole(self.past.backgroundRole())
        self.setAutoFillBackground(True)
        self.setLayout(across((self.past, 3), (self.ahead, 2), margins=(gap(self), gap(self))))
        for lines in (self.past, self.ahead):
            lines.followed.connect(self.followed)
        self._rereading.answered.connect(self._on_read)
        self._rereading.failed.connect(self._on_failed)
        catalog.loaded.connect(self._begin_afresh)
        catalog.revised.connect(self._rereading.soon)
        visits.since_changed.connect(self._begin_afresh)
        visits.acted.connect(self._note_look)

    def tick(self) -> None:
        if abs(self._clock.now() - self._asked_at) > _READ_AT_LEAST_EVERY:
            self._rereading.soon()
        self._show()

    def showEvent(self, event: QShowEvent) -> None:
        self.tick()

    def _begin_afresh(self) -> None:
        self._reader, self._found = HappeningsReader(self._visits.since), self.tr("Reading…")
        self._rereading.now()
        self._show()

    def _prepare(self) -> Reading:
        self._asked_at = self._clock.now()
        records = [entry.record for entry in self._catalog.by_name]
        return partial(self._reader.read, records, self._asked_at)

    def _on_read(self, found: Happenings) -> None:
        if self._catalog.is_loaded:
            self._found = found
            self._show()

    def _on_failed(self, error: RunbellError) -> None:
        self._found = str(error)
        self._show()

    def _note_look(self) -> None:
        if self._rereading.is_shown and isinstance(self._found, Happenings):
            self._visits.last_look = self._found.look

    def _show(self) -> None:
        if self._rereading.is_shown and self._catalog.is_loaded:
            words = Wording(self._catalog, self._clock.now(), self._clock.zone())
            since = words.since(self._reader.since.at, self._found)
            self.past.show_lines([*words.needs_you(), *since])
            self.ahead.show_lines([*words.running(), *words.to_come()])


class _LineModel(RowModel[Line]):
    def key(self, row: Line) -> Hashable:
        return row.key

    def cell(self, row: Line, column: int) -> Cell:
        return row.cell


class LineList(RowTable):
    """A click or Enter follows a line."""

    followed = Signal(object)

    def __init__(self, name: str) -> None:
        self.lines = _LineModel([name])
        super().__init__(self.lines, name)
        self.lines.setParent(self)
        self.setItemDelegate(_LineDelegate(self.lines, self))
        self.horizontalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(em(self) + gap(self) + 2)
        self.setMouseTracking(True)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.clicked.connect(self._follow)
        self.entered.connect(self._on_entered)

    def show_lines(self, lines: Iterable[Line]) -> None:
        if (rows := list(lines)) != self.lines.rows:
            self.lines.set_rows(rows)
            height = self.verticalHeader().defaultSectionSize()
            for place, line in enumerate(rows):
                self.setRowHeight(place, height + gap(self) * bool(place and line.is_heading))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._follow(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Whoever comes by keyboard must see where they are."""
        super().focusInEvent(event)
        is_by_key = event.reason() is not Qt.FocusReason.MouseFocusReason
        if is_by_key and not self.selectionModel().hasSelection():
            self.selectRow(next((n for n, line in enumerate(self.lines.rows) if line.target), 0))

    def _follow(self, index: QModelIndex) -> None:
        if index.isValid() and (target := self.lines.rows[index.row()].target):
            self.followed.emit(target)

    def _on_entered(self, index: QModelIndex) -> None:
        leads = self.lines.rows[index.row()].target is not None
        shapes = Qt.CursorShape
        self.viewport().setCursor(shapes.PointingHandCursor if leads else shapes.ArrowCursor)


class _LineDelegate(CellDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        style: Any = option
        line: Line = self._model.rows[index.row()]
        area = QRect(style.rect)
        area.setTop(area.bottom() + 1 - self._table.verticalHeader().defaultSectionSize())
        painter.fillRect(style.rect, self._table.palette().base())
        is_current = style.state & QStyle.StateFlag.State_Selected and self._table.hasFocus()
        if is_current or (line.target and style.state & QStyle.StateFlag.State_MouseOver):
            accent = self._table.palette().accent().color()
            painter.fillRect(area, faded(accent, 0.26 if is_current else 0.1))
        font = self._table.font()
        if line.is_heading:
            font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        self.paint_content(painter, area, line, 0)
