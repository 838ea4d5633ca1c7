"""What dialogs and windows share."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QDialog, QWidget

from runbell.gui.widgets.layouts import em, order_tab_stops


class Dialog(QDialog):
    """It is deleted once it has closed."""

    def __init__(self, parent: QWidget | None, title: str) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        set_title(self, title)


class FormDialog(Dialog):
    """Tab follows its layout, even as rows come and go."""

    def focusNextPrevChild(self, next: bool) -> bool:  # noqa: A002
        order_tab_stops(self)
        return super().focusNextPrevChild(next)


def set_title(window: QWidget, title: str) -> None:
    """Qt takes "[*]" for the place of a mark, unless it is doubled."""
    window.setWindowTitle(title.replace("[*]", "[*][*]"))


def resize_to_fit(window: QWidget, width: int, height: int) -> None:
    """To a size in ems, as far as the screen has room for that, a title bar and a panel."""
    room = window.screen().availableSize() - QSize(1, 5) * em(window)
    window.resize((QSize(width, height) * em(window)).boundedTo(room))


def bring_forward(window: QWidget, dialog: QWidget | None = None) -> None:
    """A `dialog` that is open over it gets the keys in its place."""
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.show()
    window.raise_()
    (dialog or window).activateWindow()
