"""Pages edit a value. Fields are the smallest pages, and a form sets them in labelled rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import shiboken6
from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QFormLayout, QHBoxLayout, QLabel, QSizePolicy, QWidget

from runbell.gui.theme import Tone
from runbell.gui.widgets.labels import Heading, Note
from runbell.gui.widgets.layouts import across, column, control_height, em, gap
from runbell.model.errors import InputError

T = TypeVar("T")
F = TypeVar("F", bound="Field[Any]")


class Page(QWidget, Generic[T]):
    changed = Signal()
    """The user has changed something. `load` does not emit it."""

    def load(self, value: T) -> None:
        raise NotImplementedError

    def value(self) -> T:
        """Raise FieldError if what is typed stands for no value."""
        raise NotImplementedError

    def follow(self, *pages: "Page[Any]") -> None:
        """Count a change of any of `pages` as a change of this one."""
        for page in pages:
            page.changed.connect(self.changed)


class Field(Page[T]):
    """Gives back the very value that it was loaded with, for as long as it shows the same.

    Controls round times and normalise text, and that must not change a task that is only opened.
    """

    def __init__(self, *controls: QWidget, fill: bool = True) -> None:
        super().__init__()
        self.note = Note()
        self.row = QHBoxLayout()
        self.row.setSpacing(gap(self))
        for control in controls:
            control.setMinimumHeight(control_height(self))
            self.row.addWidget(control)
        if not fill:
            self.row.addStretch()
        self.stack = column(self, self.row, self.note, spacing=gap(self) // 2)
        self.setFocusProxy(controls[0])
        self.changed.connect(self.note.clear)
        self._loaded: tuple[object, T] | None = None

    def load(self, value: T) -> None:
        with QSignalBlocker(self):
            self._show(value)
        self._loaded = (self._shown(), value)
        self.note.clear()

    def enter(self, value: T) -> None:
        """Load a value that the user chose by other means than typing it."""
        self.load(value)
        self.changed.emit()

    def value(self) -> T:
        if self._loaded and self._loaded[0] == self._shown():
            return self._loaded[1]
        with self.at_fault():
            return self._read()

    def put_beside(self, *widgets: QWidget) -> None:
        """Continue the row after its controls."""
        last = self.row.itemAt(self.row.count() - 1)
        has_stretch = bool(last and last.spacerItem())
        for widget in widgets:
            widget.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
            widget.setMinimumHeight(control_height(self))
            self.row.insertWidget(self.row.count() - has_stretch, widget)
            if isinstance(widget, Field):
                # Its own note would be as narrow as it is.
                widget.note = self.note
                widget.changed.connect(self.note.clear)

    def set_name(self, name: str) -> None:
        """Name it for screen readers."""
        (self.focusProxy() or self).setAccessibleName(name)

    def complain(self, error: InputError) -> None:
        self.note.complain(str(error))

    @contextmanager
    def at_fault(self) -> Iterator[None]:
        """Make any InputError of the block a FieldError of this field."""
        try:
            yield
        except FieldError:
            raise
        except InputError as error:
            raise FieldError(self, error) from None

    def _show(self, value: T) -> None:
        raise NotImplementedError

    def _shown(self) -> object:
        """The state of its controls."""
        raise NotImplementedError

    def _read(self) -> T:
        raise NotImplementedError


class FieldError(InputError):
    """An error, and the field in which to mend it."""

    def __init__(self, field: Field[T], cause: InputError) -> None:
        super().__init__(str(cause))
        self.field: QWidget = field
        self._note = field.note
        self._complain = field.complain
        self._cause = cause

    def show(self) -> None:
        self._complain(self._cause)

    def hide(self) -> None:
        if shiboken6.isValid(self._note) and self._note.tone is Tone.BAD:
            self._note.clear()

    def is_in_sight(self) -> bool:
        """Whether its field is still part of what the form shows."""
        return shiboken6.isValid(self.field) and self.field.isVisibleTo(self.field.window())

    def shares_note_with(self, other: "FieldError") -> bool:
        return self._note is other._note


def label_width(widget: QWidget) -> int:
    return round(em(widget) * 6.5)


class Header(QWidget):
    """The first row of a section."""

    def __init__(self, title: str, widget: QWidget) -> None:
        super().__init__()
        self.title = Heading(title)
        self.title.setFixedSize(label_width(self), control_height(self))
        line = across(self.title, widget, spacing=gap(self))
        line.setAlignment(self.title, Qt.AlignmentFlag.AlignTop)
        column(self, line)


class Form(QWidget):
    """`owner` changes whenever one of the form's fields does."""

    def __init__(self, owner: Page[Any]) -> None:
        super().__init__()
        self._changed = owner.changed
        self._rows = QFormLayout()
        self._rows.setSpacing(gap(self))
        self._rows.setLabelAlignment(Qt.AlignmentFlag.AlignLeft)
        self._rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        column(self, self._rows)

    def add(self, title: str, field: Field[Any]) -> None:
        self.add_widget(title, field)
        field.changed.connect(self._changed)
        if title:
            field.set_name(title.replace("&", ""))

    def add_widget(self, title: str, widget: QWidget) -> None:
        label = QLabel(title, self)
        label.setFixedWidth(label_width(self))
        label.setWordWrap(label.sizeHint().width() > label_width(self))
        if not label.wordWrap():
            label.setFixedHeight(control_height(self))
        # A mnemonic ignores a buddy that takes the focus only by proxy.
        label.setBuddy(widget.focusProxy() or widget)
        self._rows.addRow(label, widget)

    def set_shown(self, widget: QWidget, shown: bool) -> None:
        self._rows.setRowVisible(widget, shown)


class FormPage(Page[T]):
    """A page that is a form. By default it edits a struct, with a field for each part it shows."""

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}
        self._form = Form(self)
        self._layout = column(self, self._form)

    def load(self, value: T) -> None:
        self._loaded: Any = value
        for name, field in self.fields.items():
            field.load(getattr(value, name))

    def value(self) -> T:
        value: T = replace(self._loaded, **{name: f.value() for name, f in self.fields.items()})
        return value

    def _add(self, name: str, title: str, field: F) -> F:
        self.fields[name] = field
        self._form.add(title, field)
        return field
