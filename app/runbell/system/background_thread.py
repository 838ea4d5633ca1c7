"""Work that is done off the loop's thread, once, when poked or from time to time."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from runbell.model.errors import RunbellError

logger = logging.getLogger(__name__)

T = TypeVar("T")


def in_thread(name: str, work: Callable[[], T], *, daemon: bool = True) -> Future[T]:
    """For a call that cannot be interrupted. An executor would keep the process from ending."""
    future = Future[T]()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"runbell-{name}", daemon=daemon).start()
    return future


class BackgroundThread:
    """Does `work` at once, then when poked or after `every` seconds, but never within `rest`."""

    def __init__(
        self, name: str, work: Callable[[], None], *, every: float | None, rest: float
    ) -> None:
        self._work = work
        self.every = every
        self._rest = rest
        self._poked = threading.Event()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"runbell-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def poke(self) -> None:
        self._poked.set()

    def end(self, timeout: float) -> None:
        """Do the work one last time, waiting at most `timeout` seconds for that."""
        self._ending.set()
        self._poked.set()
        if threading.current_thread() is not self._thread:
            self._thread.join(timeout)

    def _run(self) -> None:
        while True:
            self._poked.clear()
            last = self._ending.is_set()
            try:
                self._work()
            except (RunbellError, OSError) as error:
                logger.warning("%s", error)
            except Exception:
                logger.exception("%s met an error, and will try again.", self._thread.name)
            if last:
                return
            # In this order, a round that nobody asked for costs one wake and not two.
            rested = time.monotonic() + self._rest
            self._poked.wait(self.every)
            self._ending.wait(rested - time.monotonic())
