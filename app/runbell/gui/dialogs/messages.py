"""Message boxes that show plain text and never hold up the window's thread."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def complain(parent: QWidget, text: str) -> None:
    _box(parent, QMessageBox.Icon.Warning, text).open()


def inform(parent: QWidget, text: str) -> None:
    _box(parent, QMessageBox.Icon.Information, text).open()


def ask(parent: QWidget, text: str, answers: Mapping[str, Callable[[], object]]) -> None:
    """The first answer is the default. Cancel does nothing."""
    box = _box(parent, QMessageBox.Icon.Question, text)
    role = QMessageBox.ButtonRole.AcceptRole
    deeds = {box.addButton(words, role): do for words, do in answers.items()}
    box.setDefaultButton(next(iter(deeds)))
    box.addButton(QMessageBox.StandardButton.Cancel)

    def on_finished() -> None:
        for button, do in deeds.items():
            if button is box.clickedButton():
                do()

    box.finished.connect(on_finished)
    box.open()


def _box(parent: QWidget, icon: QMessageBox.Icon, text: str) -> QMessageBox:
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle("Runbell")
    box.setIcon(icon)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    return box
