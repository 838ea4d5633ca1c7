"""Keep users' text as text. Qt guesses at rich text in labels, tooltips and message boxes."""

import html

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget


class PlainLabel(QLabel):
    def __init__(self, text: str = "", parent: QWidget | None = None, *, wrap: bool = True) -> None:
        super().__init__(parent)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setText(text)


def tooltip(text: str) -> str:
    """A tooltip has no plain mode, so it is made rich text that shows `text` as it is."""
    return f'<p style="white-space: pre-wrap">{html.escape(text)}</p>' if text else ""


def menu_text(text: str) -> str:
    """In a menu, a button or a tab, "&" would mark a shortcut."""
    return text.replace("&", "&&")
