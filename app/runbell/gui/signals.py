"""Hear SIGINT and SIGTERM while Qt's event loop is running."""

import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QSocketNotifier


@contextmanager
def termination_signals() -> Iterator[QSocketNotifier]:
    """The notifier is activated by each signal. A Python handler alone would not wake the loop."""
    heard, told = socket.socketpair()
    with heard, told:
        told.setblocking(False)
        notifier = QSocketNotifier(heard.fileno(), QSocketNotifier.Type.Read)
        notifier.activated.connect(lambda: heard.recv(64))
        earlier_wakeup = signal.set_wakeup_fd(told.fileno())
        numbers = (signal.SIGINT, signal.SIGTERM)
        earlier = {number: signal.signal(number, lambda *_: None) for number in numbers}
        try:
            yield notifier
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(earlier_wakeup)
            notifier.setEnabled(False)
