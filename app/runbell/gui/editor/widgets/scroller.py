"""A scroll area that follows the keyboard."""

from functools import partial

from PySide6.QtCore import Qt, QTimer, Slot
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QApplication, QScrollArea, QWidget

from runbell.gui.widgets.frames import flatten

# Layouts take a few turns of the event loop to make room for what has just been shown.
_SETTLING_MS = 30


class Scroller(QScrollArea):
    """QScrollArea follows only Tab, and not a mnemonic."""

    def __init__(
        self, content: QWidget, ground: QPalette.ColorRole = QPalette.ColorRole.Window
    ) -> None:
        super().__init__()
        self.setWidget(content)
        self.setWidgetResizable(True)
        flatten(self, ground)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._on_focus_changed)

    def reveal(self, widget: QWidget) -> None:
        QTimer.singleShot(_SETTLING_MS, widget, partial(self.ensureWidgetVisible, widget))

    @Slot(QWidget, QWidget)
    def _on_focus_changed(self, old: QWidget | None, new: QWidget | None) -> None:
        by_mouse = QApplication.mouseButtons() != Qt.MouseButton.NoButton
        if old and new and self.isAncestorOf(new) and not by_mouse:
            self.reveal(new)
