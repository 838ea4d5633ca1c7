"""Ask the backend questions that may take seconds, apart from the window's other requests."""

import threading
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QObject, Signal, SignalInstance
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.timers import single_shot
from runbell.scheduler import Scheduler


class Lookup(QObject):
    """Only the latest question is asked, and only its answer is passed on.

    An answer may take seconds, as from a database. So questions are asked apart from the window's
    other requests, and one at a time.
    """

    answered = Signal(object)
    refused = Signal(object)

    def __init__(self, backend: Backend, parent: QObject, *, delay_ms: int) -> None:
        super().__init__(parent)
        self._backend = backend
        self._question: Callable[[Scheduler], object] | None = None
        self._is_asking = False
        self._timer = single_shot(self, delay_ms, self._on_timeout)

    def ask(self, question: Callable[[Scheduler], object]) -> None:
        self._question = question
        self._timer.start()

    def cancel(self) -> None:
        self._question = None

    def _on_timeout(self) -> None:
        if (question := self._question) and not self._is_asking:
            self._is_asking = True
            done = partial(self._on_ended, question, self.answered)
            failed = partial(self._on_ended, question, self.refused)
            self._backend.call_apart(self, question, done, failed)

    def _on_ended(self, question: object, signal: SignalInstance, outcome: object) -> None:
        self._is_asking = False
        if question is self._question:
            signal.emit(outcome)
        elif not self._timer.isActive():
            self._on_timeout()


class CancellableLookup(QObject):
    """It is given up, on the server too, when the next one starts or its owner is hidden."""

    answered = Signal(object)
    failed = Signal(object)
    dropped = Signal()

    def __init__(self, backend: Backend, owner: QWidget, *, is_quick: bool = False) -> None:
        """A quick one takes its turn with the window's other requests."""
        super().__init__(owner)
        self._call = backend.call if is_quick else backend.call_apart
        self._cancel: threading.Event | None = None
        owner.installEventFilter(self)

    def start(self, work: Callable[[Scheduler, threading.Event], object]) -> None:
        self.drop()
        cancel = self._cancel = threading.Event()
        self._call(
            self,
            lambda scheduler: work(scheduler, cancel),
            partial(self._on_ended, cancel, self.answered),
            partial(self._on_ended, cancel, self.failed),
        )

    def drop(self) -> None:
        if self._cancel:
            self._cancel.set()
            self._cancel = None
            self.dropped.emit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        # Minimising the window also hides it, and says so by being spontaneous.
        if event.type() is QEvent.Type.Hide and not event.spontaneous():
            self.drop()
        return False

    def _on_ended(self, cancel: threading.Event, signal: SignalInstance, result: object) -> None:
        if cancel is self._cancel:
            self._cancel = None
            signal.emit(result)
