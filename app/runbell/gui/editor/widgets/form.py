"""Labelled rows. All forms share one label width, so that nested pages line up."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLabel, QWidget

from runbell.gui.editor.widgets.layouts import column, control_height, em, gap
from runbell.gui.editor.widgets.note import Heading
from runbell.gui.editor.widgets.page import Field, Page
from runbell.gui.widgets.frames import across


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
        label.setBuddy(_control_of(widget))
        self._rows.addRow(label, widget)

    def set_shown(self, widget: QWidget, shown: bool) -> None:
        self._rows.setRowVisible(widget, shown)


def _control_of(widget: QWidget) -> QWidget:
    """A label's mnemonic ignores a buddy that takes the focus only by proxy."""
    return widget.focusProxy() or widget
