"""Qt's controls, fitted to a form that scrolls."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import (
    QComboBox,
    QLineEdit,
    QPushButton,
    QToolButton,
    QWidget,
)

from runbell.gui import theme


class _WheelGuard(QObject):
    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        passing = isinstance(watched, QWidget) and not watched.hasFocus()
        if event.type() is QEvent.Type.Wheel and passing:
            event.ignore()
            return True
        return False


def guard_wheel(control: QWidget) -> None:
    """Let the wheel scroll the form past the control, and not change its value."""
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_WheelGuard(control))


class ComboBox(QComboBox):
    def __init__(self) -> None:
        super().__init__()
        guard_wheel(self)


class EditableComboBox(ComboBox):
    """Its text is short and is typed anew, so a first click selects all of it."""

    def __init__(self) -> None:
        super().__init__()
        self.edit = QLineEdit()
        self.setLineEdit(self.edit)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setCompleter(None)  # type: ignore[arg-type, unused-ignore]
        self.setMaxVisibleItems(12)

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if event.reason() is Qt.FocusReason.MouseFocusReason:
            # The click itself comes after this, and would clear the selection.
            QTimer.singleShot(0, self.edit, self.edit.selectAll)


class Button(QPushButton):
    """A button that does not take Enter away from Save."""

    def __init__(self, text: str, icon: str | None = None) -> None:
        super().__init__(text)
        self.setAutoDefault(False)
        if icon:
            self.setIcon(theme.icon(icon))


class IconButton(QToolButton):
    def __init__(self, icon: str, name: str) -> None:
        super().__init__()
        self.setIcon(theme.icon(icon))
        self.setAutoRaise(True)
        self.setAccessibleName(name)
        self.setToolTip(name)


class LinkButton(QToolButton):
    """A quiet button, for what few people need."""

    def __init__(self, text: str, icon: str) -> None:
        super().__init__()
        self.setText(text)
        self.setIcon(theme.icon(icon))
        self.setAutoRaise(True)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
