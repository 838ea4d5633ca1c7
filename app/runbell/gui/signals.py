"""Hear the signals that ask the program to end, while Qt's event loop is running."""

import signal
import socket
import sys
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
        earlier = {number: signal.signal(number, lambda *_: None) for number in _numbers()}
        try:
            yield notifier
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(earlier_wakeup)
            notifier.setEnabled(False)


def _numbers() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under `nohup` the user has asked for a hangup to be ignored.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers
