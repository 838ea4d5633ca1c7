"""Layouts whose sizes come from the font, and a tab order that follows them."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget


def em(widget: QWidget) -> int:
    return widget.fontMetrics().height()


def gap(widget: QWidget) -> int:
    """The space between neighbouring controls."""
    return round(em(widget) * 0.45)


def control_height(widget: QWidget) -> int:
    """One height for every one-line control, so that labels line up with all of them."""
    return round(em(widget) * 1.85)


def column(owner: QWidget, *items: QWidget | QLayout, spacing: int | None = None) -> QVBoxLayout:
    """Lay `owner` out from top to bottom, with no margin."""
    layout = QVBoxLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(gap(owner) if spacing is None else spacing)
    _fill(layout, items)
    return layout


def row(*items: QWidget | QLayout | None) -> QHBoxLayout:
    """Put items side by side. None takes up the spare room."""
    layout = QHBoxLayout()
    _fill(layout, items)
    return layout


def _fill(layout: QBoxLayout, items: tuple[QWidget | QLayout | None, ...]) -> None:
    for item in items:
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)


def order_tab_stops(window: QWidget) -> None:
    """Qt orders tab stops by when they were made, which misplaces those that are made later."""
    for first, second in pairwise(_tab_stops(window)):
        QWidget.setTabOrder(first, second)


def _tab_stops(widget: QWidget) -> Iterator[QWidget]:
    if isinstance(widget, QScrollArea) and (content := widget.widget()):
        yield from _tab_stops(content)
    elif widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
        yield widget
    elif layout := widget.layout():
        yield from _tab_stops_in(layout)


def _tab_stops_in(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        if inner := item.layout():
            yield from _tab_stops_in(inner)
        elif (widget := item.widget()) and not widget.isHidden():
            yield from _tab_stops(widget)


class Divider(QWidget):
    """A hairline between sections."""

    def __init__(self, *, upright: bool = False) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self.setBackgroundRole(QPalette.ColorRole.Mid)
        if upright:
            self.setFixedWidth(1)
        else:
            self.setFixedHeight(1)
