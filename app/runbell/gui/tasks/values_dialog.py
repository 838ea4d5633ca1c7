"""The dialog that asks for the values of a run."""

from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.widgets.containers import Scroller
from runbell.gui.widgets.controls import ConfirmOrCancel
from runbell.gui.widgets.form import FieldError
from runbell.gui.widgets.labels import PlainLabel
from runbell.gui.widgets.layouts import down, em, panel
from runbell.gui.widgets.list_fields import PairsField
from runbell.gui.widgets.notations import TEXT, TRIMMED
from runbell.gui.widgets.text_fields import LineField
from runbell.gui.widgets.top_level import FormDialog
from runbell.model.errors import InputError
from runbell.model.values import checked_values


class ValuesDialog(FormDialog):
    chosen = Signal(object)
    """With a dict."""

    def __init__(self, advice: str, values: Mapping[str, str | None], parent: QWidget) -> None:
        """A value of None has to be typed, or its row removed."""
        super().__init__(parent, self.tr("Run with values"))
        self._unknown = [key for key, text in values.items() if text is None]
        self.values = PairsField(self.tr("Add a value"), TRIMMED, lambda: LineField(TEXT), "")
        self.values.set_name(self.tr("Values"))
        self.values.load({key: text or "" for key, text in values.items()} or {"": ""})
        rows = Scroller(panel(down(self.values, None)))
        buttons = ConfirmOrCancel(self, self.tr("Run"), self._on_confirmed)
        words = PlainLabel(advice)
        self.setLayout(down(words, (rows, 1), buttons, spacing=10, margins=(16, 14)))
        self.resize(em(self) * 36, em(self) * 17)
        first = self.values.rows[0]
        (first.content if values else first.name).setFocus()

    def _on_confirmed(self) -> None:
        try:
            with self.values.at_fault():
                values = {key: text for key, text in self.values.value().items() if key}
                checked_values(values)
                # To a command, an empty path can mean the current folder, or the root.
                if blank := next((key for key in self._unknown if values.get(key) == ""), None):
                    raise InputError(self.tr('Type the value "{0}".').format(blank))
        except FieldError as error:
            error.show()
        else:
            self.accept()
            self.chosen.emit(values)
