"""Fields that are typed into."""

from collections.abc import Iterable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QFont, QFontDatabase, QKeyEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QPlainTextEdit, QSizePolicy, QWidget

from runbell.gui.editor.widgets.controls import ComboBox
from runbell.gui.editor.widgets.layouts import em
from runbell.gui.editor.widgets.notations import Notation
from runbell.gui.editor.widgets.page import Field

T = TypeVar("T")

# QLineEdit silently cuts text at 32,767 characters unless told otherwise.
_LONGEST_LINE = 2**31 - 1


def code_font(widget: QWidget) -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPointSizeF(widget.font().pointSizeF())
    return font


class LineField(Field[T]):
    def __init__(self, notation: Notation[T], placeholder: str = "") -> None:
        self.edit = QLineEdit()
        super().__init__(self.edit)
        self._notation = notation
        self.edit.setMaxLength(_LONGEST_LINE)
        self.edit.setPlaceholderText(placeholder)
        self.edit.textChanged.connect(self.changed)

    def _show(self, value: T) -> None:
        self.edit.setText(self._notation.write(value))
        self.edit.setCursorPosition(0)

    def _shown(self) -> str:
        return self.edit.text()

    def _read(self) -> T:
        return self._notation.read(self._shown())


class SuggestingField(Field[T]):
    """A line with a list of likely values."""

    def __init__(self, notation: Notation[T], likely: Iterable[T], placeholder: str = "") -> None:
        self.combo = ComboBox()
        self.edit = QLineEdit()
        super().__init__(self.combo, fill=False)
        self._notation = notation
        self.combo.setLineEdit(self.edit)
        self.combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.combo.setCompleter(None)  # type: ignore[arg-type, unused-ignore]
        self.combo.setFixedWidth(em(self) * 12)
        self.combo.addItems([notation.write(value) for value in likely])
        self.edit.setPlaceholderText(placeholder)
        self.combo.editTextChanged.connect(self.changed)

    def _show(self, value: T) -> None:
        text = self._notation.write(value)
        self.combo.setCurrentIndex(self.combo.findText(text))
        self.combo.setEditText(text)

    def _shown(self) -> str:
        return self.combo.currentText()

    def _read(self) -> T:
        return self._notation.read(self._shown())


class GrowingEdit(QPlainTextEdit):
    """As tall as its text, within limits. If it starts at one line, Enter is the dialog's."""

    _MOST_LINES = 8

    def __init__(self, lines: int) -> None:
        super().__init__()
        self._fewest_lines = lines
        self.setTabChangesFocus(True)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.document().documentLayout().documentSizeChanged.connect(self._on_resized)

    def text(self) -> str:
        # toPlainText would turn no-break spaces into spaces.
        return self.document().toRawText().replace("\u2029", "\n")

    def sizeHint(self) -> QSize:
        lines = min(max(self.document().lineCount(), self._fewest_lines), self._MOST_LINES)
        border = round(self.document().documentMargin()) + self.frameWidth()
        return QSize(em(self) * 10, lines * (self.fontMetrics().lineSpacing() + 1) + 2 * border)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif self._fewest_lines > 1 or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.insertPlainText("\n")
            self.ensureCursorVisible()
        else:
            event.ignore()

    def _on_resized(self) -> None:
        overflows = self.document().lineCount() > self._MOST_LINES
        policy = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(
            policy.ScrollBarAsNeeded if overflows else policy.ScrollBarAlwaysOff
        )
        self.updateGeometry()


class TextField(Field[T]):
    """Text that may run to several lines, in a fixed-width font if it is `code`."""

    def __init__(
        self, notation: Notation[T], placeholder: str = "", *, lines: int = 1, code: bool = True
    ) -> None:
        self.edit = GrowingEdit(lines)
        super().__init__(self.edit)
        self._notation = notation
        if code:
            self.edit.setFont(code_font(self))
        self.edit.setPlaceholderText(placeholder)
        self.edit.textChanged.connect(self.changed)

    def _show(self, value: T) -> None:
        self.edit.setPlainText(self._notation.write(value))

    def _shown(self) -> str:
        return self.edit.text()

    def _read(self) -> T:
        return self._notation.read(self._shown())
