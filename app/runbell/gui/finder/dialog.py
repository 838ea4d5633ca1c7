"""The finder: a field, and below it what matches. The keys never leave the field."""

from collections.abc import Callable, Hashable
from functools import partial

from PySide6.QtCore import QModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QLineEdit, QWidget

from runbell.gui import theme
from runbell.gui.finder.offers import Offer
from runbell.gui.theme import Tone
from runbell.gui.widgets.accessibility import announce_row
from runbell.gui.widgets.actions import on_key
from runbell.gui.widgets.labels import Note
from runbell.gui.widgets.layouts import control_height, down, em, gap, rule
from runbell.gui.widgets.painting import RIGHT, draw_text
from runbell.gui.widgets.table import PADDING, Cell, CellDelegate, RowModel, RowTable
from runbell.gui.widgets.top_level import Dialog

_LONGEST_QUERY = 200
_PAGE = 8


class FinderDialog(Dialog):
    def __init__(self, matching: Callable[[str], list[Offer]], parent: QWidget) -> None:
        super().__init__(parent, self.tr("Find a task or command"))
        self._matching = matching
        self.field = QLineEdit()
        self.field.setAccessibleName(self.tr("Find a task or command"))
        self.field.setPlaceholderText(
            self.tr("A task, command, tag, template or page of the manual")
        )
        self.field.setMaxLength(_LONGEST_QUERY)
        self.field.setMinimumHeight(control_height(self))
        self.offers = _OfferModel([self.tr("Matches")], self)
        self.table = RowTable(self.offers, self.tr("Matches"))
        self.table.setItemDelegate(_OfferDelegate(self.offers, self.table))
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.horizontalHeader().hide()
        self.refusal = Note()
        top = down(self.field, self.refusal, spacing=gap(self), margins=(gap(self), gap(self)))
        self.setLayout(down(top, rule(), (self.table, 1)))
        self.resize(QSize(em(self) * 42, em(self) * 25).boundedTo(parent.size()))
        for keys, rows in {"Down": 1, "Up": -1, "PgDown": _PAGE, "PgUp": -_PAGE}.items():
            on_key(self.field, keys, partial(self._move, rows))
        # At once and not in the background, so that Enter never takes a match for older words.
        self.field.textChanged.connect(self._list)
        self.field.returnPressed.connect(lambda: self._choose(self.table.currentIndex()))
        self.table.clicked.connect(self._choose)
        self._list()

    def _list(self) -> None:
        self.offers.set_rows(self._matching(self.field.text()))
        self._point_at(0)

    def _move(self, rows: int) -> None:
        self._point_at(
            max(0, min(self.table.currentIndex().row() + rows, len(self.offers.rows) - 1))
        )
        announce_row(self.table, self.table.currentIndex().row())

    def _point_at(self, row: int) -> None:
        self.refusal.clear()
        self.table.setCurrentIndex(index := self.offers.index(row, 0))
        self.table.scrollTo(index)
        # A screen reader follows the focus, which stays in the field.
        self.field.setAccessibleDescription(str(self.offers.cell(self.offers.rows[row], 0)))

    def _choose(self, index: QModelIndex) -> None:
        offer = self.offers.rows[index.row()]
        if offer.obstacle:
            told = self.tr("“{0}” is not available. {1}.")
            self.refusal.warn(told.format(offer.title.removesuffix("…"), offer.obstacle))
        else:
            self.accept()
            offer.do()


class _OfferModel(RowModel[Offer]):
    def key(self, row: Offer) -> Hashable:
        return row.title, row.aside

    def cell(self, row: Offer, column: int) -> Cell:
        icon = "cancel" if row.obstacle else row.icon
        return Cell(row.title, icon, Tone.MUTED, row.obstacle or row.aside, row.keys)


class _OfferDelegate(CellDelegate):
    def paint_content(self, painter: QPainter, area: QRect, row: Offer, column: int) -> None:
        area = area.adjusted(0, 0, -PADDING, 0)
        keys = draw_text(painter, area, row.keys, theme.color(Tone.MUTED), RIGHT)
        super().paint_content(painter, area.adjusted(0, 0, -keys, 0), row, column)
