"""Rows of a database, old beside new. A value is put in words only when it is painted."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from PySide6.QtCore import QObject, QRect
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QWidget

from runbell.gui import theme
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import ComboBox
from runbell.gui.widgets.labels import let_shrink
from runbell.gui.widgets.layouts import down
from runbell.gui.widgets.painting import faded
from runbell.gui.widgets.table import Cell, CellDelegate, RowModel, RowTable
from runbell.model.changed_rows import ChangedTable, Shown, ShownRow, Values, shown
from runbell.model.wording import counted

Pair = tuple[Values | None, Values | None]
"""A row before and after."""

_LONGEST_VALUE = 500


class Side(IntEnum):
    """A place in a `Pair`."""

    BEFORE = 0
    AFTER = 1


class Column(NamedTuple):
    name: str
    place: int
    side: Side | None
    """None if no update changed it, so that it is shown once."""


class Grid(NamedTuple):
    """One table's rows, and the order in which its columns are shown."""

    title: str
    table: ChangedTable
    columns: list[Column]


_EMPTY = Grid("", ChangedTable("", "", (), (), []), [])


def grids_of(tables: Sequence[ChangedTable]) -> list[Grid]:
    """It reads every row, so call it off the window's thread."""
    names = [table.name for table in tables]
    grids = []
    for table in tables:
        name = table.name if names.count(table.name) == 1 else f"{table.schema}.{table.name}"
        if table.rows:
            grids.append(grid_of(f"{name}: {counted(len(table.rows), 'row')}", table))
    return grids


def grid_of(title: str, table: ChangedTable) -> Grid:
    """The key comes first and then what changed, so that neither needs scrolling for."""
    updates = [(before, after) for before, after in table.rows if before and after]
    columns = []
    for place, name in enumerate(table.columns):
        if name not in table.hidden:
            differs = any(before[place] != after[place] for before, after in updates)
            columns += [Column(name, place, side) for side in (Side if differs else [None])]
    columns.sort(key=lambda column: (column.name not in table.key, column.side is None))
    return Grid(title, table, columns)


def tables_of(rows: Iterable[ShownRow]) -> list[ChangedTable]:
    by_table = defaultdict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Pair]](list)
    for row in rows:
        before, after = (tuple(side.values()) if side else None for side in (row.before, row.after))
        by_table[row.table, tuple(row.before or row.after or ()), row.key].append((before, after))
    return [ChangedTable("", *table, pairs) for table, pairs in by_table.items()]


def value_cell(value: Shown, other: Shown = None) -> Cell:
    """Text stands in quotes where it could pass for NULL, for nothing, or for the `other` value."""
    if value is None:
        return Cell("", aside="NULL")
    text = str(value)
    is_twin = not isinstance(other, str) and text == str(other) and other is not None
    if isinstance(value, str) and (text in ("", "NULL") or text != text.strip() or is_twin):
        text = f'"{text}"'
    cut = "…" if len(text) > _LONGEST_VALUE else ""
    return Cell(text[:_LONGEST_VALUE].replace("\n", "↵") + cut)


class _GridModel(RowModel[Pair]):
    """Its first column says what happened to the row."""

    def __init__(self, parent: QObject) -> None:
        super().__init__([], parent)
        self._grid = _EMPTY
        self._titles_of_sides = {
            None: "{0}",
            Side.BEFORE: self.tr("{0} before"),
            Side.AFTER: self.tr("{0} after"),
        }

    def show(self, grid: Grid) -> None:
        self.beginResetModel()
        self._grid = grid
        titles = (self._titles_of_sides[each.side].format(each.name) for each in self._grid.columns)
        self._titles, self.rows = [self.tr("Row"), *titles], self._grid.table.rows
        self.endResetModel()

    def cell(self, row: Pair, column: int) -> Cell:
        if column == 0:
            return self._happened(row)
        side = self._side(row, column)
        if row[side] is None:
            return Cell("")
        return value_cell(self._value(row, column, side), self._value(row, column, 1 - side))

    def copied(self, row: Pair, column: int) -> str:
        """The whole of the value, however little of it shows."""
        if column == 0 or row[side := self._side(row, column)] is None:
            return self.cell(row, column).text
        value = self._value(row, column, side)
        return "NULL" if value is None else str(value)

    def tone(self, row: Pair, column: int) -> Tone | None:
        """That of a value which an update took away, or put in its place."""
        if column == 0 or None in row:
            return None
        if self._value(row, column, Side.BEFORE) == self._value(row, column, Side.AFTER):
            return None
        return Tone.GOOD if self._side(row, column) is Side.AFTER else Tone.BAD

    def _side(self, row: Pair, column: int) -> Side:
        side = self._grid.columns[column - 1].side
        return Side(row[Side.BEFORE] is None) if side is None else side

    def _value(self, row: Pair, column: int, side: int) -> Shown:
        name, place, _ = self._grid.columns[column - 1]
        values = row[side]
        return shown(values[place], is_float=name in self._grid.table.floats) if values else None

    def _happened(self, row: Pair) -> Cell:
        before, after = row
        if before is None:
            return Cell(self.tr("Inserted"), "plus", Tone.GOOD)
        if after is None:
            return Cell(self.tr("Deleted"), "minus", Tone.BAD)
        if before == after:
            return Cell(self.tr("Matches"), "check", Tone.MUTED)
        return Cell(self.tr("Updated"), "pencil-outline", Tone.ACCENT)


class _TintingDelegate(CellDelegate):
    def __init__(self, model: _GridModel, table: RowTable) -> None:
        super().__init__(model, table)
        self._tone = model.tone

    def paint_content(self, painter: QPainter, area: QRect, row: Pair, column: int) -> None:
        if tone := self._tone(row, column):
            painter.fillRect(area.adjusted(1, 2, -1, -3), faded(theme.color(tone), 0.16))
        super().paint_content(painter, area, row, column)


class RowsView(QWidget):
    """One table at a time. Its owner finds a place for `chooser`, which shows for several."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.chooser = ComboBox()
        self._model = _GridModel(self)
        self.table = RowTable(self._model, name)
        self.grids: Sequence[Grid] = ()
        # Qt's own corner, between the two scroll bars, has a frame.
        self.table.setCornerWidget(QWidget())
        self.table.setItemDelegate(_TintingDelegate(self._model, self.table))
        self.table.setSelectionBehavior(RowTable.SelectionBehavior.SelectItems)
        self.chooser.setAccessibleName(self.tr("Table"))
        self.chooser.currentIndexChanged.connect(self._on_chosen)
        let_shrink(self.chooser)
        self.setLayout(down(self.table))

    def show_grids(self, grids: Sequence[Grid]) -> None:
        self.chooser.clear()
        self.grids = grids
        self.chooser.addItems([grid.title for grid in grids])
        self.chooser.setVisible(len(grids) > 1)

    def _on_chosen(self, index: int) -> None:
        self._model.show(self.grids[index] if index >= 0 else _EMPTY)
        self.table.fit_columns()
