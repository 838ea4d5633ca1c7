"""Copy what a Python call prints and logs to its run's output.

The program's streams and log handlers stay its own, and get all that they would have got. A context
variable says whose words these are, so calls that run together, and the program itself, stay apart.
"""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from runbell.runners.capture import Capture
from runbell.secrets.vault import on_reading
from runbell.system.streams import provide_streams

_LOG_LINE = logging.Formatter("%(levelname)s %(message)s")


class CopiedOutput:
    """Within the block, all that is printed or logged goes to `output` too."""

    def __init__(self, output: Capture, *, is_echoed: bool) -> None:
        """Unless it `is_echoed`, what is printed goes to the run alone."""
        self.is_echoed = is_echoed
        self._output: Capture | None = output
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._is_in_a_line = False
        self._hidden: set[str] = set()

    def __enter__(self) -> None:
        _listen_to_the_streams()
        _listen_to_the_log()
        self._entered = _current.set(self)
        self._reading = on_reading.set(self.hide)

    def __exit__(self, *exception: object) -> None:
        on_reading.reset(self._reading)
        _current.reset(self._entered)
        # An asyncio task that the call has left behind may go on printing.
        with self._lock:
            if self._is_in_a_line:
                self.write("\n")
            self._output = None

    def write(self, text: str) -> None:
        # A forked child shares the run's file or connection, and must leave it alone.
        if text and os.getpid() == self._process:
            with self._lock:
                if self._output:
                    self._output.write(text.encode(errors="backslashreplace"))
                    self._is_in_a_line = not text.endswith("\n")

    def hide(self, secret: str) -> None:
        if os.getpid() == self._process:
            with self._lock:
                if self._output and secret not in self._hidden:
                    self._hidden.add(secret)
                    self._output.secrets.hide_with_parts(secret)


_current: ContextVar[CopiedOutput | None] = ContextVar("call_output", default=None)


class _Write:
    """It takes the place of a stream's `write`, so all who hold that stream are heard."""

    def __init__(self, original: Callable[[str], int]) -> None:
        self._original = original

    def __call__(self, text: Any) -> int:
        if (copy := _current.get()) is None or not isinstance(text, str):
            return self._original(text)
        # This stream may write to another that is listened to.
        paused = _current.set(None)
        try:
            copy.write(text)
            return self._original(text) if copy.is_echoed else len(text)
        finally:
            _current.reset(paused)


def _listen_to_the_streams() -> None:
    if sys.stdin is None or sys.stdout is None or sys.stderr is None:
        # Without them, `print` would do nothing at all.
        provide_streams()
    # Two threads may both add a listener. The outer one then keeps the inner one from hearing.
    for stream in (sys.stdout, sys.stderr):
        if not isinstance(stream.write, _Write):
            with suppress(AttributeError):
                stream.write = _Write(stream.write)  # type: ignore[method-assign]


@cache
def _listen_to_the_log() -> None:
    """A handler on the root would make `basicConfig` do nothing, and miss some loggers."""
    original = logging.Logger.callHandlers

    def call_handlers(self: logging.Logger, record: logging.LogRecord) -> None:
        if (copy := _current.get()) is None:
            original(self, record)
            return
        paused = _current.set(None)
        try:
            # The handlers come first, since their filters may take secrets out of the record.
            original(self, record)
            if record.name.partition(".")[0] != "runbell":
                copy.write(f"{_line_of(record)}\n")
        finally:
            _current.reset(paused)

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign]


def _line_of(record: logging.LogRecord) -> str:
    try:
        return _LOG_LINE.format(record)
    except Exception:
        # To `logging`, arguments that do not fit their message are no reason to raise.
        return f"{record.levelname} {record.msg}"
