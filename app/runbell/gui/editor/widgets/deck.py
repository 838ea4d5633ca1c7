"""Pages of which one shows. Unlike QStackedWidget, it is only as tall as that one."""

from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.editor.widgets.layouts import column
from runbell.gui.editor.widgets.page import Page

K = TypeVar("K", bound=Hashable)
P = TypeVar("P", bound=Page[Any])


class Deck(QWidget, Generic[K, P]):
    """A page is made when it is first asked for, and keeps what is typed into it."""

    changed = Signal()

    def __init__(self, make: Callable[[K], P]) -> None:
        super().__init__()
        self.pages: dict[K, P] = {}
        self._make = make
        self._layout = column(self)

    def page(self, key: K) -> P:
        if key not in self.pages:
            page = self.pages[key] = self._make(key)
            page.hide()
            page.changed.connect(self.changed)
            self._layout.addWidget(page)
        return self.pages[key]

    def turn_to(self, key: K) -> P:
        wanted = self.page(key)
        for page in self.pages.values():
            if page is not wanted:
                page.hide()
        wanted.show()
        return wanted

    def discard(self, key: K) -> None:
        if page := self.pages.pop(key, None):
            page.hide()
            page.deleteLater()
