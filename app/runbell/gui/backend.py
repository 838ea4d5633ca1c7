"""The window's one way to the scheduler, so that the window itself never waits."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal, Slot

from runbell.model.errors import RunbellError
from runbell.scheduler import Scheduler

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Backend(QObject):
    failed = Signal(str)
    """A call went wrong, and its caller had no use for the error."""

    _answered = Signal(object)

    def __init__(self, scheduler: Scheduler, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.clock = scheduler.clock
        self.home = scheduler.home
        self._scheduler = scheduler
        self._thread = ThreadPoolExecutor(1, "runbell-window")
        self._closed = False
        self._answered.connect(self._on_answered, Qt.ConnectionType.QueuedConnection)

    def call(
        self,
        asker: QObject,
        work: Callable[[Scheduler], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[RunbellError], object] | None = None,
    ) -> None:
        """Do `work` in the background, in the order asked. Answer here, if `asker` still exists."""

        def perform() -> None:
            answer: Callable[[], object] | None
            try:
                result = work(self._scheduler)
                answer = partial(done, result) if done else None
            except Exception as error:
                answer = partial(failed or self._report, _worded(error))
            if answer:
                self._answered.emit((asker, answer))

        if not self._closed:
            self._thread.submit(perform)

    def close(self) -> None:
        """Finish what has been asked, and answer nothing more."""
        self._closed = True
        self._thread.shutdown()

    @Slot(object)
    def _on_answered(self, delivery: tuple[QObject, Callable[[], object]]) -> None:
        asker, answer = delivery
        if not self._closed and shiboken6.isValid(asker):
            answer()

    def _report(self, error: RunbellError) -> None:
        self.failed.emit(str(error))


def _worded(error: Exception) -> RunbellError:
    if isinstance(error, RunbellError):
        return error
    logger.error("A request from the window failed.", exc_info=error)
    return RunbellError(f"Runbell met an unexpected error: {error}")
