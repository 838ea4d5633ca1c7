"""Timers, connected but not yet started."""

from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer


def repeating(parent: QObject, milliseconds: int, do: Callable[[], object]) -> QTimer:
    timer = QTimer(parent)
    timer.setInterval(milliseconds)
    timer.timeout.connect(do)
    return timer


def single_shot(parent: QObject, milliseconds: int, do: Callable[[], object]) -> QTimer:
    timer = repeating(parent, milliseconds, do)
    timer.setSingleShot(True)
    return timer
