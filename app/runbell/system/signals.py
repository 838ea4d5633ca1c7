"""The signals that ask the program to end, and waiting without going deaf to them."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def ending_signals() -> list[signal.Signals]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under `nohup` the user has asked for a hangup to be ignored.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers


@contextmanager
def handling(numbers: Iterable[signal.Signals], handler: Callable[[], object]) -> Iterator[None]:
    """Within the block, each of these signals calls `handler` and does nothing else."""
    earlier = {number: signal.signal(number, lambda *_: handler()) for number in numbers}
    try:
        yield
    finally:
        for number, usual in earlier.items():
            signal.signal(number, usual)


def wait_for(event: threading.Event) -> None:
    # A signal that lands on another thread does not wake this one, which alone runs handlers.
    while not event.wait(1):
        pass
