"""Qt's controls, fitted to a form that scrolls."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtWidgets import QComboBox, QPushButton, QToolButton, QWidget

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
