"""The lines of two outputs side by side, with what differs marked."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QKeyEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QHeaderView, QScrollBar, QStyle, QStyleOptionViewItem

from runbell.gui import theme
from runbell.gui.theme import Tone
from runbell.gui.widgets.painting import LEFT, RIGHT, draw_text, faded
from runbell.gui.widgets.table import PADDING, Cell, CellDelegate, Index, RowModel, RowTable
from runbell.gui.widgets.text_fields import code_font
from runbell.model.comparison.rows import Kind, Line, Row, Span
from runbell.model.wording import shortened

_TONES = (Tone.BAD, Tone.GOOD)
_SIGNS = ("\N{MINUS SIGN}", "+")
_DIFFERING = (Kind.CHANGED, Kind.REMOVED, Kind.ADDED, Kind.LEFT_OUT)
_LONGEST_TIP = 1000
_LEAD = 12
"""Characters that stay in view before a difference."""
_STEP = 8


class _Model(RowModel[Row]):
    def key(self, row: Row) -> int:
        return id(row)

    def cell(self, row: Row, column: int) -> Cell:
        if row.kind is Kind.FOLDED:
            return Cell(self.tr("{0} lines with no real difference").format(f"{row.count:,}"))
        if row.kind is Kind.LEFT_OUT:
            return Cell(self.tr("{0} lines not shown, with differences").format(f"{row.count:,}"))
        line = _line(row, column)
        return Cell(line.text if line else "", state=row.kind if row.kind in _DIFFERING else "")

    def tip(self, row: Row, column: int) -> str:
        return shortened(self.cell(row, column).text, _LONGEST_TIP)


class _Delegate(CellDelegate):
    def __init__(self, model: _Model, table: "ComparisonTable") -> None:
        super().__init__(model, table)
        self._view = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        style: Any = option
        area, palette, column = style.rect, self._view.palette(), index.column()
        row = self._model.rows[index.row()]
        line, is_marked = _line(row, column), row.kind in _DIFFERING
        painter.fillRect(area, palette.base() if line else palette.window())
        if line and is_marked:
            painter.fillRect(area, faded(theme.color(_TONES[column]), 0.1))
        if style.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area.x(), area.y(), 4, area.height(), palette.accent())
        painter.fillRect(area.right(), area.y(), 1, area.height(), palette.mid())
        if line:
            self._paint_line(painter, area, line, column, is_marked=is_marked)
        elif words := self._model.cell(row, column).text:
            ink = theme.color(Tone.WARNING if is_marked else Tone.MUTED)
            draw_text(painter, area, words, ink, Qt.AlignmentFlag.AlignCenter)

    def _paint_line(
        self, painter: QPainter, area: QRect, line: Line, column: int, *, is_marked: bool
    ) -> None:
        view, tone, muted = self._view, theme.color(_TONES[column]), theme.color(Tone.MUTED)
        gutter = QRect(area.x(), area.y(), view.gutter, area.height())
        number = f"{line.number} {_SIGNS[column] if is_marked else ' '} "
        draw_text(painter, gutter, number, tone if is_marked else muted, RIGHT)
        room, inks = area.adjusted(view.gutter, 0, -2, 0), {Kind.NOISE: muted}
        for text, kind in _in_view(line.spans, view.sideways.value(), view.characters()):
            width = min(painter.fontMetrics().horizontalAdvance(text), room.width())
            if width <= 0:
                continue
            if kind is Kind.CHANGED:
                painter.fillRect(
                    room.x(), room.y() + 1, width, room.height() - 2, faded(tone, 0.22)
                )
            painter.setPen(inks.get(kind, view.palette().text().color()))
            painter.drawText(room, LEFT, text)
            room.setLeft(room.left() + width)


class ComparisonTable(RowTable):
    """Its owner finds a place for `sideways`, which moves the text of both sides together."""

    def __init__(self) -> None:
        self._lines = _Model(["", ""])
        super().__init__(self._lines, self.tr("The two outputs"))
        self._lines.setParent(self)
        self.sideways = QScrollBar(Qt.Orientation.Horizontal)
        self.differences: list[int] = []
        """The first row of each stretch that differs."""
        self.gutter = self._longest = self._longest_wide = 0
        self.setFont(code_font(self))
        self.setItemDelegate(_Delegate(self._lines, self))
        self.horizontalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setMinimumSectionSize(0)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.sideways.setSingleStep(_STEP)
        self.sideways.valueChanged.connect(lambda: self.viewport().update())
        self.horizontalHeader().sectionResized.connect(self._fit_sideways)

    def show_rows(self, rows: Sequence[Row]) -> None:
        self._lines.set_rows(list(rows))
        self.selectionModel().clear()
        marked = {place for place, row in enumerate(rows) if row.kind in _DIFFERING}
        self.differences = sorted(place for place in marked if place - 1 not in marked)
        lines = [line for row in rows for line in (row.old, row.new) if line]
        last = max((line.number for line in lines), default=0)
        self.gutter = self.fontMetrics().horizontalAdvance(f"{last} + ") + PADDING
        texts = [line.text for line in lines]
        self._longest = max(map(len, texts), default=0)
        self._longest_wide = max((len(t) for t in texts if "\t" in t or not t.isascii()), default=0)
        self._fit_sideways()
        self.sideways.setValue(0)
        self.scrollToTop()
        self.go(forward=True)

    def characters(self) -> int:
        """How many fit on one side."""
        width = self.fontMetrics().horizontalAdvance("0" * 100) / 100
        return max(int((self.columnWidth(0) - self.gutter - 2) / width), 1)

    def place(self) -> int:
        """Which difference it has reached, counting from 1."""
        return bisect_right(self.differences, self.currentIndex().row())

    def go(self, *, forward: bool) -> None:
        """To the next difference or the one before, and round at the ends."""
        if not self.differences:
            return
        here = self.currentIndex().row()
        place = self.place() if forward else bisect_left(self.differences, here) - 1
        index = self._lines.index(self.differences[place % len(self.differences)], 0)
        self.setCurrentIndex(index)
        self.scrollTo(index, self.ScrollHint.PositionAtCenter)
        row = self._lines.rows[index.row()]
        start = min((_first_change(line) for line in (row.old, row.new) if line), default=0)
        self.sideways.setValue(0 if start + _STEP < self.characters() else start - _LEAD)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right) and self.sideways.maximum():
            self.sideways.event(event)
        else:
            super().keyPressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if abs(event.angleDelta().x()) > abs(event.angleDelta().y()):
            self.sideways.event(event)
        else:
            super().wheelEvent(event)

    def _fit_sideways(self) -> None:
        self.sideways.setPageStep(self.characters())
        # A tab or a wide letter takes two places.
        room = self.characters()
        hidden = max(self._longest - room, self._longest_wide - room // 2)
        self.sideways.setRange(0, max(hidden, 0))
        self.sideways.setVisible(hidden > 0)


def _line(row: Row, column: int) -> Line | None:
    return row.new if column else row.old


def _first_change(line: Line) -> int:
    before = list(takewhile(lambda span: span.kind is not Kind.CHANGED, line.spans))
    return sum(len(span.text) for span in before)


def _in_view(spans: Sequence[Span], first: int, count: int) -> Iterator[tuple[str, Kind]]:
    """A line can be megabytes long, and only these characters are measured."""
    for span in spans:
        if text := span.text[max(first, 0) : first + count]:
            yield text.replace("\t", "  "), span.kind
        first -= len(span.text)
        if first + count <= 0:
            return
