"""What keeps a fork safe, as gunicorn and `multiprocessing` make them.

A child has a copy of all memory, but only the thread that forked. So a fork waits for whatever it
must not cut in half, and in the child each part lets go of what belongs to the parent.
"""

import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable
from itertools import count
from types import MethodType
from typing import Any
from weakref import ref

logger = logging.getLogger(__name__)

# A thread that is already inside may be waiting for the newcomer.
_SECONDS_TO_GIVE_WAY = 1

_Callback = Callable[[], object]


class _Callbacks:
    """A method does not keep its object alive."""

    def __init__(self) -> None:
        self._references: dict[int, Callable[[], _Callback | None]] = {}
        self._keys = count()

    def add(self, callback: _Callback) -> None:
        key, references = next(self._keys), self._references
        if isinstance(callback, MethodType):
            # Not a WeakMethod, which raises at exit if its function goes first.
            owner, function = (
                ref(callback.__self__, lambda _: references.pop(key)),
                callback.__func__,
            )
            references[key] = lambda: None if (it := owner()) is None else MethodType(function, it)
        else:
            references[key] = lambda: callback

    def call_each(self) -> None:
        for reference in self._references.copy().values():
            try:
                if callback := reference():
                    callback()
            except Exception:
                logger.exception("Runbell met an error while the process forked.")


class _Postponed:
    """Any number of threads may be inside at once. A fork waits until no other thread is."""

    def __init__(self) -> None:
        self._depths: dict[int, int] = {}
        self._forking: list[int] = []
        self._changed = threading.Condition()

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            if self._forking and thread not in (*self._depths, *self._forking):
                self._changed.wait_for(lambda: not self._forking, _SECONDS_TO_GIVE_WAY)
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            if depth := self._depths.pop(thread) - 1:
                self._depths[thread] = depth
            elif self._forking:
                self._changed.notify_all()

    def close(self) -> None:
        """The lock stays taken through the fork, which keeps every other thread out."""
        thread = threading.get_ident()
        self._changed.acquire()
        self._forking.append(thread)
        self._changed.wait_for(lambda: self._depths.keys() <= {thread})
        _before.call_each()

    def open_in_parent(self) -> None:
        if (thread := threading.get_ident()) in self._forking:
            self._forking.remove(thread)
            self._changed.notify_all()
            self._changed.release()

    def open_in_child(self) -> None:
        self._forking, self._changed = [], threading.Condition()
        _in_child.call_each()


_before, _in_child = _Callbacks(), _Callbacks()

postponed = _Postponed()
"""Within `with forks.postponed:`, no other thread forks."""


def before(callback: _Callback) -> None:
    """Have it called before each fork, once no other thread is postponing that."""
    _before.add(callback)


def in_child(callback: _Callback) -> None:
    """Have it called in each child, before the fork returns there."""
    _in_child.add(callback)


class EndingChildren:
    """A child that is forked in the block ends with it, and takes up no work of the parent."""

    def __enter__(self) -> None:
        self._process = os.getpid()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if os.getpid() != self._process:
            status = 1
            try:
                status = 0 if error is None else _status_after(error)
                sys.stdout.flush()
            finally:
                # `sys.exit` would end only the thread.
                os._exit(status)


def _status_after(error: BaseException) -> int:
    if isinstance(error, SystemExit) and isinstance(error.code, int | None):
        return error.code or 0
    traceback.print_exception(error)
    return 1


def wait_before_other_hooks() -> None:
    """The latest hook runs first. One that stopped a thread inside `postponed` would deadlock."""
    if sys.platform != "win32":
        os.register_at_fork(before=postponed.close, after_in_parent=postponed.open_in_parent)


def _adopt_foreign_thread() -> None:
    """Or a child that `multiprocessing` forks from a job exits with 1: CPython's gh-102512."""
    main: Any = threading.main_thread()
    if getattr(main, "_tstate_lock", True) is None:
        main._set_tstate_lock()


in_child(_adopt_foreign_thread)
wait_before_other_hooks()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=postponed.open_in_child)
