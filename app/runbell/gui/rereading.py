"""Keep a view up to date from the store, at a small share of the time and at none while hidden."""

import threading
import time
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.lookup import CancellableLookup
from runbell.gui.timers import single_shot
from runbell.scheduler import Scheduler

Reading = Callable[[Scheduler, threading.Event], object]

_QUICK_REST_MS = 100
_SHORTEST_REST_MS = 500
_LONGEST_REST_MS = 30_000
_REST_FOR_EACH_MS = 10


class Rereading(QObject):
    answered = Signal(object)
    failed = Signal(object)

    def __init__(
        self,
        backend: Backend,
        view: QWidget,
        prepare: Callable[[], Reading],
        *,
        is_quick: bool = False,
    ) -> None:
        """A quick one follows the user's own requests in turn, and rests only briefly."""
        super().__init__(view)
        self.is_shown = False
        """Unlike `isVisible`, it is false while the window is minimised."""
        self.is_reading = False
        self._prepare = prepare
        self._is_quick = is_quick
        self._is_stale = True
        self._began = 0.0
        self._lookup = CancellableLookup(backend, view, is_quick=is_quick)
        self._resting = single_shot(self, _SHORTEST_REST_MS, self._read_if_stale)
        self._lookup.answered.connect(self._on_answered)
        self._lookup.failed.connect(self._on_failed)
        view.installEventFilter(self)

    def soon(self) -> None:
        """Once any reading that is under way has ended, and a rest after it."""
        self._is_stale = True
        if not (self.is_reading or self._resting.isActive()):
            self._read_if_stale()

    def now(self) -> None:
        """In place of any reading that is under way."""
        self._is_stale = True
        self._read_if_stale()

    def stop(self) -> None:
        self._resting.stop()
        self._lookup.drop()
        self.is_reading = self._is_stale = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() is QEvent.Type.Show:
            self.is_shown = True
            self._read_if_stale()
        elif event.type() is QEvent.Type.Hide:
            is_stale = self._is_stale or self.is_reading
            self.stop()
            self.is_shown, self._is_stale = False, is_stale
        return False

    def _read_if_stale(self) -> None:
        if self._is_stale and self.is_shown:
            self.stop()
            self.is_reading, self._began = True, time.monotonic()
            self._lookup.start(self._prepare())

    def _on_answered(self, answer: object) -> None:
        self._rest()
        self.answered.emit(answer)

    def _on_failed(self, error: object) -> None:
        self._rest()
        self.failed.emit(error)

    def _rest(self) -> None:
        self.is_reading = False
        rest = round((time.monotonic() - self._began) * 1000 * _REST_FOR_EACH_MS)
        rest = min(max(rest, _SHORTEST_REST_MS), _LONGEST_REST_MS)
        self._resting.start(_QUICK_REST_MS if self._is_quick else rest)
