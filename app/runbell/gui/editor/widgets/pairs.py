"""Names with values, a row each: environment variables and SQL parameters."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.editor.widgets.controls import IconButton, LinkButton
from runbell.gui.editor.widgets.layouts import column, em, gap
from runbell.gui.editor.widgets.notations import Notation
from runbell.gui.editor.widgets.page import Field
from runbell.gui.editor.widgets.text import LineField
from runbell.gui.widgets.frames import across
from runbell.model.errors import InputError

T = TypeVar("T")


class Pair(QWidget, Generic[T]):
    unwanted = Signal(object)

    def __init__(self, name: LineField[str], content: Field[T]) -> None:
        super().__init__()
        self.name = name
        self.content = content
        self.remove = IconButton("close", self.tr("Remove this row"))
        name.set_name(self.tr("Name"))
        name.edit.setPlaceholderText(self.tr("Name"))
        name.setFixedWidth(em(self) * 8)
        content.set_name(self.tr("Value"))
        line = across(name, content, self.remove)
        for widget in (name, content, self.remove):
            line.setAlignment(widget, Qt.AlignmentFlag.AlignTop)
        column(self, line)
        self.remove.clicked.connect(self._on_remove)

    def _on_remove(self) -> None:
        self.unwanted.emit(self)


class PairsField(Field[Mapping[str, T]]):
    """A row with no name and a `blank` value is left out."""

    def __init__(
        self, add_title: str, names: Notation[str], new_field: Callable[[], Field[T]], blank: T
    ) -> None:
        self.add_button = LinkButton(add_title, "plus")
        super().__init__(self.add_button, fill=False)
        self.pairs: list[Pair[T]] = []
        self._names, self._new_field, self._blank = names, new_field, blank
        self.stack.setSpacing(gap(self))
        self.add_button.clicked.connect(self._on_add)

    def set_name(self, name: str) -> None:
        self.setAccessibleName(name)

    def _show(self, value: Mapping[str, T]) -> None:
        for pair in list(self.pairs):
            self._remove(pair)
        for name, content in value.items():
            self._append(name, content)

    def _shown(self) -> list[tuple[str, type, T]]:
        # With its type, because 1, 1.0 and True are equal.
        rows = ((pair.name.value(), pair.content.value()) for pair in self.pairs)
        return [(name, type(content), content) for name, content in rows]

    def _read(self) -> dict[str, T]:
        values: dict[str, T] = {}
        for name, _, content in self._shown():
            if name in values:
                raise InputError(self.tr('"{}" is there twice. Remove one.').format(name))
            if name:
                values[name] = content
            elif content != self._blank:
                raise InputError(self.tr("A value has no name. Give it one, or remove its row."))
        return values

    def _append(self, name: str, content: T) -> Pair[T]:
        pair = Pair(LineField(self._names), self._new_field())
        pair.name.load(name)
        pair.content.load(content)
        pair.unwanted.connect(self._remove)
        self.follow(pair.name, pair.content)
        self.stack.insertWidget(len(self.pairs), pair)
        self.pairs.append(pair)
        return pair

    def _remove(self, pair: Pair[T]) -> None:
        if pair.remove.hasFocus():
            self.add_button.setFocus()
        self.pairs.remove(pair)
        pair.hide()
        pair.deleteLater()
        self.changed.emit()

    def _on_add(self) -> None:
        pair = self._append("", self._blank)
        pair.show()
        pair.name.setFocus()
