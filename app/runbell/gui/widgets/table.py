"""The model and the view behind every table here: a list of rows, each shown as cells."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QFocusEvent,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QPalette,
)
from PySide6.QtWidgets import (
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from runbell.gui import theme
from runbell.gui.theme import Tone
from runbell.gui.widgets.labels import tooltip
from runbell.gui.widgets.layouts import flatten
from runbell.gui.widgets.painting import draw_icon, draw_text, faded

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex

_ROOT = QModelIndex()
_Role = Qt.ItemDataRole


PADDING = 10

_DEEPEST = 4
_ROWS_MEASURED = 20
_WIDEST_IN_LINES = 14


class Cell(NamedTuple):
    text: str
    icon: str | None = None
    tone: Tone | None = None
    """Of the icon."""
    aside: str = ""
    """Follows the text, in a quieter colour."""
    state: str = ""
    """What the icon says, where the text does not."""
    depth: int = 0
    """How far it is indented, under the row that it follows."""
    kind: tuple[str, str] | None = None
    """The words and the icon for what the row is. Screen readers get them as its description."""

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.text, self.aside, self.state)))


class RowModel(QAbstractTableModel, Generic[Row]):
    rearranging = Signal()
    """Rows are about to come, go or move. This comes before Qt's own signal."""
    rearranged = Signal()

    def __init__(self, titles: Sequence[str], parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.rows: list[Row] = []
        self._titles = titles

    def key(self, row: Row) -> Hashable:
        """What makes it the same row after it has changed."""
        raise NotImplementedError

    def cell(self, row: Row, column: int) -> Cell:
        raise NotImplementedError

    def tip(self, row: Row, column: int) -> str:
        return str(self.cell(row, column))

    def copied(self, row: Row, column: int) -> str:
        """What Copy takes from the cell."""
        cell = self.cell(row, column)
        return " ".join(filter(None, (cell.text, cell.aside))) or cell.state

    def place(self, key: Hashable) -> int | None:
        return next((place for place, row in enumerate(self.rows) if self.key(row) == key), None)

    def set_rows(self, rows: list[Row]) -> None:
        with self._rearrangement():
            self.rows = rows

    @contextmanager
    def _rearrangement(self) -> Iterator[None]:
        """Qt keeps its place through a change of layout, which it would not through a reset."""
        self.rearranging.emit()
        self.layoutAboutToBeChanged.emit()
        held = self.persistentIndexList()
        keys = [self.key(self.rows[index.row()]) for index in held]
        yield
        # The header holds an index for each column of the first row.
        places = map({key: self.place(key) for key in set(keys)}.get, keys)
        moved = [
            _ROOT if place is None else self.index(place, index.column())
            for place, index in zip(places, held, strict=True)
        ]
        self.changePersistentIndexList(held, moved)
        self.layoutChanged.emit()
        self.rearranged.emit()

    def update_row(self, place: int, row: Row) -> None:
        self.rows[place] = row
        self.dataChanged.emit(self.index(place, 0), self.index(place, len(self._titles) - 1))

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self._titles)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> str | None:
        if role == _Role.DisplayRole:
            return self.cell(self.rows[index.row()], index.column()).text
        if role == _Role.AccessibleTextRole:
            return str(self.cell(self.rows[index.row()], index.column())) or self.tr("Empty")
        if role == _Role.AccessibleDescriptionRole:
            kind = self.cell(self.rows[index.row()], index.column()).kind
            return kind[0] if kind else None
        if role == _Role.ToolTipRole:
            return tooltip(self.tip(self.rows[index.row()], index.column()))
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole
    ) -> str | None:
        titled = role == _Role.DisplayRole and orientation is Qt.Orientation.Horizontal
        return self._titles[section] if titled else None


class CellDelegate(QStyledItemDelegate):
    """Reads the model directly. Qt's own delegate would call into Python seven times a cell."""

    def __init__(self, model: RowModel[Any], table: QTableView) -> None:
        super().__init__(table)
        self._model = model
        self._table = table

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        # PySide's stubs leave out the fields of style options.
        style: Any = option
        area, palette = style.rect, self._table.palette()
        painter.fillRect(area, palette.base())
        if style.state & QStyle.StateFlag.State_Selected:
            # A tint, so that the colours of the states can still be read on it.
            strength = 0.26 if self._table.hasFocus() else 0.14
            painter.fillRect(area, faded(palette.accent().color(), strength))
        painter.fillRect(area.x(), area.bottom(), area.width(), 1, palette.midlight())
        self.paint_content(painter, area, self._model.rows[index.row()], index.column())

    def paint_content(self, painter: QPainter, area: QRect, row: Any, column: int) -> None:
        cell = self._model.cell(row, column)
        area = area.adjusted(PADDING, 0, -PADDING // 2, 0)
        if cell.depth:
            size = painter.fontMetrics().height()
            area.setLeft(area.left() + min(cell.depth, _DEEPEST) * size + 2)
            x, y = area.x() - size // 2, area.center().y()
            draw_icon(painter, x, y, size, "subdirectory-arrow-right", Tone.MUTED)
        if cell.icon:
            _lead_with_icon(painter, area, cell.icon, cell.tone)
        if cell.kind:
            _lead_with_icon(painter, area, cell.kind[1], Tone.MUTED)
        if cell.text:
            width = draw_text(painter, area, cell.text, self._table.palette().text().color())
            area.setLeft(area.left() + width + 8)
        if cell.aside and area.width() > 3 * PADDING:
            draw_text(painter, area, cell.aside, theme.color(Tone.MUTED))


def _lead_with_icon(painter: QPainter, area: QRect, icon: str, tone: Tone | None) -> None:
    """Draw it at the start of `area`, and take its room from that."""
    size = painter.fontMetrics().height() + 3
    draw_icon(painter, area.x() + size // 2, area.center().y() + 1, size, icon, tone)
    area.setLeft(area.left() + size + 6)


class FlatHeader(QHeaderView):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(Qt.Orientation.Horizontal, parent)
        self.viewport().setBackgroundRole(QPalette.ColorRole.Base)
        self.setMinimumSectionSize(self.fontMetrics().height() * 3)

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height() + 12)

    def paintSection(self, painter: QPainter, rect: QRect, logicalIndex: int) -> None:  # noqa: N803
        palette = self.palette()
        painter.fillRect(rect, palette.base())
        painter.fillRect(rect.x(), rect.bottom(), rect.width(), 1, palette.mid())
        if rect.x() > 0:
            painter.fillRect(rect.x(), rect.y() + 6, 1, rect.height() - 12, palette.midlight())
        painter.setFont(self.font())
        self.paint_title(painter, rect, logicalIndex)

    def paint_title(self, painter: QPainter, area: QRect, column: int) -> None:
        title = self.model().headerData(column, Qt.Orientation.Horizontal)
        area = area.adjusted(PADDING, 0, 0, 0)
        width = draw_text(painter, area, title, theme.color(Tone.MUTED))
        if self.isSortIndicatorShown() and self.sortIndicatorSection() == column:
            rising = self.sortIndicatorOrder() is Qt.SortOrder.AscendingOrder
            size, arrow = painter.fontMetrics().height(), "arrow-up" if rising else "arrow-down"
            x = area.x() + width + size * 3 // 4
            draw_icon(painter, x, area.center().y() + 1, size, arrow, Tone.MUTED)


class RowTable(QTableView):
    typed = Signal(str)

    def __init__(self, model: RowModel[Any], name: str, header: FlatHeader | None = None) -> None:
        super().__init__()
        self._row_model = model
        self._empty_text = ""
        self.setAccessibleName(name)
        self.setHorizontalHeader(header or FlatHeader())
        self.setModel(model)
        self.setItemDelegate(CellDelegate(model, self))
        flatten(self)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setStretchLastSection(True)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 14)

    def setSelectionModel(self, selection: QItemSelectionModel) -> None:
        super().setSelectionModel(selection)
        # A header that shares the selection asks about every selected row each time it is painted.
        header = self.horizontalHeader()
        header.setSelectionModel(QItemSelectionModel(self.model(), header))

    def moveCursor(self, move: QTableView.CursorAction, held: Qt.KeyboardModifier) -> QModelIndex:
        """Home and End go to the first and last row, as in a list, and not along the row."""
        if move in (QTableView.CursorAction.MoveHome, QTableView.CursorAction.MoveEnd):
            held |= Qt.KeyboardModifier.ControlModifier
        return super().moveCursor(move, held)

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Qt puts an unseen cursor on the first row, which Down would then pass over."""
        had_cursor = self.currentIndex().isValid()
        super().focusInEvent(event)
        if not had_cursor:
            self.selectionModel().clearCurrentIndex()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self._copy()
        else:
            super().keyPressEvent(event)

    def _copy(self) -> None:
        """The cursor's column, with a line for each selected row."""
        cursor, model = self.currentIndex(), self._row_model
        selection = self.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        places = {place for span in spans for place in range(span.top(), span.bottom() + 1)}
        if not places and cursor.isValid():
            places = {cursor.row()}
        column = cursor.column() if cursor.isValid() else 0
        if lines := [model.copied(model.rows[place], column) for place in sorted(places)]:
            QGuiApplication.clipboard().setText("\n".join(lines))

    def keyboardSearch(self, search: str) -> None:
        self.typed.emit(search)

    def show_current(self) -> None:
        if self.selectionModel().hasSelection():
            self.scrollTo(self.currentIndex())

    def fit_columns(self) -> None:
        """To their titles and first rows, within a limit."""
        model, metrics = self._row_model, self.fontMetrics()
        for column in range(model.columnCount()):
            cells = [model.cell(row, column) for row in model.rows[:_ROWS_MEASURED]]
            texts = (model.headerData(column, Qt.Orientation.Horizontal) or "", *map(str, cells))
            icon = metrics.height() + 9 if any(cell.icon for cell in cells) else 0
            width = max(map(metrics.horizontalAdvance, texts)) + icon + 2 * PADDING
            self.setColumnWidth(column, min(width, metrics.height() * _WIDEST_IN_LINES))

    def fit_height(self, most_rows: int) -> None:
        lines = min(len(self._row_model.rows), most_rows) + 1
        bar = self.horizontalScrollBar().sizeHint().height()
        self.setFixedHeight(lines * self.verticalHeader().defaultSectionSize() + bar)

    def set_empty_text(self, text: str) -> None:
        self._empty_text = text
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.model().rowCount():
            with QPainter(self.viewport()) as painter:
                area, ink = self.viewport().rect(), theme.color(Tone.MUTED)
                draw_text(painter, area, self._empty_text, ink, Qt.AlignmentFlag.AlignCenter)
