"""The list of keys."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QDialogButtonBox, QLineEdit, QWidget

from runbell.gui.main_window.command_list import Command
from runbell.gui.widgets.actions import on_key
from runbell.gui.widgets.focus_ring import FocusRing
from runbell.gui.widgets.layouts import down, em, gap
from runbell.gui.widgets.table import Cell, RowModel, RowTable
from runbell.gui.widgets.top_level import Dialog


class _Line(NamedTuple):
    title: str
    keys: str
    place: str


class KeysDialog(Dialog):
    def __init__(self, commands: Sequence[Command], parent: QWidget) -> None:
        super().__init__(parent, self.tr("Keys"))
        # The icon's text stays "Undo", whatever there is to undo.
        self._lines = [
            _Line(
                each.action.iconText().removesuffix("…"),
                self.tr(" or ").join(each.keys),
                each.place,
            )
            for each in commands
        ]
        self.search = QLineEdit()
        self.search.setPlaceholderText(self.tr("Search the keys"))
        self.search.setAccessibleName(self.tr("Search the keys"))
        self._model = _LineModel([self.tr("Command"), self.tr("Keys"), self.tr("Where")], self)
        self.table = RowTable(self._model, self.tr("Keys"))
        self.table.set_empty_text(self.tr("No key matches the search."))
        self.table.setColumnWidth(0, em(self) * 17)
        self.table.setColumnWidth(1, em(self) * 12)
        buttons = QDialogButtonBox(self)
        buttons.addButton(self.tr("Close"), QDialogButtonBox.ButtonRole.RejectRole)
        buttons.rejected.connect(self.reject)
        parts = (self.search, self.table, buttons)
        self.setLayout(down(*parts, spacing=gap(self), margins=(gap(self), gap(self))))
        self.resize(QSize(em(self) * 40, em(self) * 36).boundedTo(parent.size()))
        FocusRing(self)
        on_key(self.search, "Down", self.table.setFocus)
        self.search.textChanged.connect(self._list)
        self.search.setFocus()
        self._list()

    def _list(self) -> None:
        words = self.search.text().casefold().split()
        self._model.set_rows(
            [line for line in self._lines if all(w in " ".join(line).casefold() for w in words)]
        )


class _LineModel(RowModel[_Line]):
    def key(self, row: _Line) -> Hashable:
        return row

    def cell(self, row: _Line, column: int) -> Cell:
        return Cell(row[column])
