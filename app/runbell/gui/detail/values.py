"""The values that a run got, and those that it gave."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QCoreApplication

from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.model.run import Run
from runbell.model.values import Values, Withheld
from runbell.model.wording import shortened

_LONGEST_TIP = 1000


class _Value(NamedTuple):
    way: str
    key: str
    text: str
    remark: str


class _ValuesModel(RowModel[_Value]):
    def key(self, row: _Value) -> tuple[str, str]:
        return row.way, row.key

    def cell(self, row: _Value, column: int) -> Cell:
        return (Cell("", aside=row.way), Cell(row.key), Cell(row.text, aside=row.remark))[column]

    def copied(self, row: _Value, column: int) -> str:
        return row.text

    def tip(self, row: _Value, column: int) -> str:
        return shortened(super().tip(row, column), _LONGEST_TIP)


class ValuesTable(RowTable):
    def __init__(self) -> None:
        self._values = _ValuesModel([self.tr("The run"), self.tr("Name"), self.tr("Value")])
        super().__init__(self._values, self.tr("Values"))
        self._values.setParent(self)

    def show_run(self, run: Run | None) -> None:
        ways = {self.tr("Got"): run.received, self.tr("Gave"): run.gave} if run else {}
        rows = [row for way, values in ways.items() if values for row in _rows(way, values)]
        if rows != self._values.rows:
            self._values.set_rows(rows)
            self.fit_columns()
            # The last column stretches, but only from a width that fits.
            self.setColumnWidth(2, 0)


def _rows(way: str, values: Values) -> Iterator[_Value]:
    for key in {**values.texts, **values.withheld}:
        why = values.withheld.get(key)
        yield _Value(way, key, values.texts.get(key, ""), _remark(why) if why else "")


def _remark(why: Withheld) -> str:
    if why is Withheld.NULL:
        return "NULL"
    return QCoreApplication.translate("Values", "Left out: {0}").format(why.value.replace("_", " "))
