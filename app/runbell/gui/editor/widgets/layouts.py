"""Layouts whose sizes come from the font, and a tab order that follows them."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QBoxLayout, QLayout, QScrollArea, QSplitter, QWidget

from runbell.gui.widgets.frames import Part, down


def em(widget: QWidget) -> int:
    return widget.fontMetrics().height()


def gap(widget: QWidget) -> int:
    """The space between neighbouring controls."""
    return round(em(widget) * 0.45)


def control_height(widget: QWidget) -> int:
    """One height for every one-line control, so that labels line up with all of them."""
    return round(em(widget) * 1.85)


def column(owner: QWidget, *parts: Part, spacing: int | None = None) -> QBoxLayout:
    """Lay `owner` out from top to bottom."""
    layout = down(*parts, spacing=gap(owner) if spacing is None else spacing)
    owner.setLayout(layout)
    return layout


def order_tab_stops(window: QWidget) -> None:
    """Qt orders tab stops by when they were made, which misplaces those that are made later."""
    for first, second in pairwise(_tab_stops(window)):
        QWidget.setTabOrder(first, second)


def _tab_stops(widget: QWidget) -> Iterator[QWidget]:
    if isinstance(widget, QScrollArea) and (content := widget.widget()):
        yield from _tab_stops(content)
    elif isinstance(widget, QSplitter):
        for pane in filter(None, map(widget.widget, range(widget.count()))):
            yield from _tab_stops(pane)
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
