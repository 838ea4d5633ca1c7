"""Ask the backend about what is being typed, without asking at every key."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from runbell.gui.backend import Backend
from runbell.gui.timers import single_shot
from runbell.scheduler import Scheduler


class Lookup(QObject):
    """Only the latest question is asked, and only its answer is passed on."""

    answered = Signal(object)
    refused = Signal(object)

    def __init__(self, backend: Backend, parent: QObject, *, delay_ms: int) -> None:
        super().__init__(parent)
        self._backend = backend
        self._question: Callable[[Scheduler], object] | None = None
        self._timer = single_shot(self, delay_ms, self._on_timeout)

    def ask(self, question: Callable[[Scheduler], object]) -> None:
        self._question = question
        self._timer.start()

    def cancel(self) -> None:
        self._question = None

    def _on_timeout(self) -> None:
        if question := self._question:
            done, failed = partial(self._on_done, question), partial(self._on_failed, question)
            self._backend.call(self, question, done, failed)

    def _on_done(self, question: object, answer: object) -> None:
        if question is self._question:
            self.answered.emit(answer)

    def _on_failed(self, question: object, error: Exception) -> None:
        if question is self._question:
            self.refused.emit(error)
