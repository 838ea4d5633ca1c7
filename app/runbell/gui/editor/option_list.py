"""Many options, of which only those in use have a row. The rest are in a list to search."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from PySide6.QtCore import QEvent, QMargins, QModelIndex, QObject, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from runbell.gui.widgets.accessibility import announce_row
from runbell.gui.widgets.controls import LinkButton
from runbell.gui.widgets.form import Field, Page
from runbell.gui.widgets.labels import Hint, embolden
from runbell.gui.widgets.layouts import column, control_height, em, flatten, gap
from runbell.gui.widgets.list_fields import RowsField
from runbell.gui.widgets.part_list import PartRow
from runbell.gui.widgets.top_level import Dialog

_NAME = Qt.ItemDataRole.UserRole
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class Option(NamedTuple):
    name: str
    title: str
    heading: str
    about: str
    make: Callable[[], Field[Any]]


class OptionList(Page[None]):
    """Its owner loads and reads `fields`, and finds a place for `add_button`."""

    added = Signal(str)
    removed = Signal(str)
    """These two carry an option's name, and tell only of what the user does."""

    def __init__(self, options: Iterable[Option]) -> None:
        """Options with the same heading must be neighbours."""
        super().__init__()
        self.options = {option.name: option for option in options}
        self.fields: dict[str, Any] = {}
        """Those that have a row."""
        self.add_button = LinkButton(self.tr("Add option&s…"), "plus")
        self._rows: dict[str, PartRow] = {}
        self._headings: dict[str, Hint] = {}
        self._layout = column(self)
        self.add_button.clicked.connect(self._on_add)
        self.hide()

    def reveal(self, name: str) -> Field[Any]:
        """The option's field, which is given a row if it has none."""
        if name not in self._rows:
            self._make_row(self.options[name])
        return self._rows[name].field

    def remove(self, name: str) -> None:
        del self.fields[name]
        unwanted: list[QWidget] = [self._rows.pop(name)]
        heading = self.options[name].heading
        if all(self.options[other].heading != heading for other in self._rows):
            unwanted.append(self._headings.pop(heading))
        for widget in unwanted:
            self._layout.removeWidget(widget)
            widget.hide()
            widget.deleteLater()
        self.setVisible(bool(self._rows))

    def _make_row(self, option: Option) -> None:
        field = self.fields[option.name] = option.make()
        field.set_name(option.title)
        row = self._rows[option.name] = PartRow(option.title, field)
        row.remove.setAccessibleName(self.tr("Remove “{}”").format(option.title))
        row.remove.setToolTip(row.remove.accessibleName())
        row.remove.clicked.connect(partial(self._on_remove, option.name))
        self.follow(field)
        if isinstance(field, RowsField):
            # Each of its lines has a button for that, and the option goes with the last.
            row.remove.hide()
            field.emptied.connect(row.remove.click)
        if option.heading not in self._headings:
            heading = self._headings[option.heading] = Hint(option.heading, wrap=False)
            embolden(heading, 0.9)
            heading.setContentsMargins(0, gap(self), 0, 0)
            self._insert(heading)
        self._insert(row)
        if self.parentWidget():
            self.show()

    def _insert(self, widget: QWidget) -> None:
        order: list[QWidget] = []
        shown = (option for option in self.options.values() if option.name in self._rows)
        for heading, options in groupby(shown, attrgetter("heading")):
            order += [self._headings[heading], *(self._rows[option.name] for option in options)]
        self._layout.insertWidget(order.index(widget), widget)
        widget.show()

    def _on_add(self) -> None:
        picker = OptionPicker(list(self.options.values()), self.add_button)
        picker.chosen.connect(self._on_chosen)
        picker.open()

    def _on_chosen(self, name: str) -> None:
        is_new, field = name not in self._rows, self.reveal(name)
        if is_new:
            self.added.emit(name)
        if isinstance(field, RowsField):
            field.add_button.click()
        else:
            field.setFocus(Qt.FocusReason.TabFocusReason)
            # Qt would do so, but the focus comes only once the window is active again.
            if edit := field.findChild(QLineEdit):
                edit.selectAll()
        self.changed.emit()

    def _on_remove(self, name: str) -> None:
        self.add_button.setFocus()
        self.remove(name)
        self.removed.emit(name)
        self.changed.emit()


class OptionPicker(Dialog):
    """It opens at `button`. The keyboard stays in its search, and steers the list from there.

    It is a dialog, since Qt leaves a popup out of what screen readers see.
    """

    chosen = Signal(str)

    def __init__(self, options: Sequence[Option], button: QWidget) -> None:
        super().__init__(button, self.tr("Add options"))
        self._options = options
        self.search = QLineEdit()
        self.search.setAccessibleName(self.tr("Find an option"))
        self.search.setPlaceholderText(self.tr("Find an option"))
        self.search.setMinimumHeight(control_height(self))
        self.list = self._make_list()
        self.nothing = Hint(self.tr("No option has those words."))
        column(self, self.search, self.nothing, self.list).setContentsMargins(*[gap(self)] * 4)
        self.search.textChanged.connect(self._fill)
        self.search.installEventFilter(self)
        self.list.clicked.connect(self._choose)
        self.list.currentItemChanged.connect(self._announce)
        self._fill("")
        self._place_at(button)
        self.search.setFocus()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QKeyEvent) and event.type() is QEvent.Type.KeyPress):
            return False
        if event.key() in _LIST_KEYS:
            QApplication.sendEvent(self.list, event)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(self.list.currentIndex())
        else:
            return False
        return True

    def _make_list(self) -> QTableWidget:
        view = QTableWidget()
        view.setAccessibleName(self.tr("Options"))
        view.setColumnCount(2)
        view.setColumnWidth(0, em(self) * 9)
        view.horizontalHeader().setStretchLastSection(True)
        view.horizontalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(round(em(self) * 1.5))
        view.verticalHeader().hide()
        view.setShowGrid(False)
        view.setWordWrap(False)
        view.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        view.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        view.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        view.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        flatten(view)
        return view

    def _place_at(self, button: QWidget) -> None:
        room = button.screen().availableGeometry().marginsRemoved(QMargins(*[gap(self)] * 4))
        self.resize(QSize(em(self) * 46, em(self) * 26).boundedTo(room.size()))
        corner = button.mapToGlobal(QPoint(0, button.height()))
        if corner.y() + self.height() > room.bottom():
            corner -= QPoint(0, button.height() + self.height())
        # The button may be scrolled out of sight, and have been pressed by its key.
        self.move(
            max(min(corner.x(), room.right() - self.width()), room.left()),
            max(min(corner.y(), room.bottom() - self.height()), room.top()),
        )

    def _fill(self, typed: str) -> None:
        self.list.clearSpans()
        self.list.setRowCount(0)
        words = typed.casefold().replace("-", " ").split()
        found = [option for option in self._options if _has_all(words, _words_of(option))]
        items: dict[str, QTableWidgetItem] = {}
        for heading, options in groupby(found, attrgetter("heading")):
            self._add_heading(heading)
            items |= {option.name: self._add_option(option) for option in options}
        self.nothing.setVisible(not found)
        if found:
            best = max(found, key=partial(_likeness, words))
            self.list.setCurrentItem(items[best.name])

    def _add_heading(self, title: str) -> None:
        item, font = QTableWidgetItem(title), self.font()
        font.setBold(True)
        item.setFont(font)
        item.setFlags(Qt.ItemFlag.NoItemFlags)
        item.setForeground(self.palette().placeholderText())
        (spanned := QTableWidgetItem()).setFlags(Qt.ItemFlag.NoItemFlags)
        self._add_row(item, spanned)
        self.list.setRowHeight(item.row(), control_height(self))
        self.list.setSpan(item.row(), 0, 1, 2)

    def _add_option(self, option: Option) -> QTableWidgetItem:
        item, about = QTableWidgetItem(option.title), QTableWidgetItem(option.about)
        item.setData(_NAME, option.name)
        item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, option.about)
        about.setForeground(self.palette().placeholderText())
        self._add_row(item, about)
        return item

    def _add_row(self, *items: QTableWidgetItem) -> None:
        self.list.insertRow(row := self.list.rowCount())
        for place, item in enumerate(items):
            self.list.setItem(row, place, item)

    def _announce(self, item: QTableWidgetItem | None) -> None:
        """Screen readers follow the focus, which the list never has."""
        if item and self.isVisible():
            announce_row(self.list, item.row())
        about = item and item.data(Qt.ItemDataRole.AccessibleDescriptionRole)
        told = f"{item.text()}: {about}" if item else self.nothing.text()
        self.search.setAccessibleDescription(told)

    def _choose(self, index: QModelIndex) -> None:
        if name := index.siblingAtColumn(0).data(_NAME):
            self.close()
            self.chosen.emit(name)


def _words_of(option: Option) -> str:
    """Its name is among them, for those who know it from a flag or from TOML."""
    return f"{option.title} {option.about} {option.heading} {option.name}"


def _has_all(words: Sequence[str], text: str) -> bool:
    return all(word in text.casefold() for word in words)


def _likeness(words: Sequence[str], option: Option) -> tuple[bool, bool, bool]:
    """A match in the title counts for most, and one in the heading for least."""
    starts = option.title.casefold().startswith(" ".join(words))
    return starts, _has_all(words, option.title), _has_all(words, f"{option.about} {option.name}")
