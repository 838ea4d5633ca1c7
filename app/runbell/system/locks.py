"""File locks, which the system lets go of when their process dies, however it dies."""

import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from runbell.model.errors import RunbellError, StoreError
from runbell.system import forks, native
from runbell.system.files import discard, make_folder
from runbell.system.home import Home

if TYPE_CHECKING:
    from filelock import BaseFileLock

SECONDS_TO_RENEW = 10
"""Twice as long as a scheduler goes without looking at its locks."""


def try_lock(path: Path, timeout: float = 0) -> "BaseFileLock | None":
    """Take the lock, or return None if somebody still holds it after `timeout` seconds."""
    filelock = _filelock()
    lock: BaseFileLock = filelock.FileLock(path, mode=0o600, thread_local=False)
    try:
        lock.acquire(timeout=timeout, poll_interval=0.01)
    except filelock.Timeout:
        return None
    except OSError as error:
        raise _cannot_be_made(path, error) from None
    return lock


@contextmanager
def holding(path: Path, timeout: float, busy: RunbellError) -> Iterator[None]:
    """Hold the lock, or raise `busy` if somebody still holds it after `timeout` seconds."""
    lock = try_lock(path, timeout)
    if lock is None:
        raise busy
    try:
        yield
    finally:
        lock.release()


@cache
def _filelock() -> ModuleType:
    """It closes its descriptors in a forked child, and stops other threads for each fork."""
    import filelock

    forks.wait_before_other_hooks()
    return filelock


class HeldLock:
    """A lock that can tell if its file has been removed, which lets anybody take a new one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: tuple[BaseFileLock, os.stat_result] | None = None

    @property
    def is_intact(self) -> bool:
        held = self._held
        try:
            return held is not None and os.path.samestat(held[1], self._path.stat())
        except OSError:
            return False

    def take(self) -> bool:
        self.release()
        with suppress(OSError):
            make_folder(self._path.parent)
        if lock := try_lock(self._path):
            try:
                self._held = lock, self._path.stat()
            except OSError as error:
                lock.release()
                raise _cannot_be_made(self._path, error) from None
        return lock is not None

    def release(self) -> None:
        if held := self._held:
            self._held = None
            held[0].release()


class Owner:
    """Proof that whoever claimed a run is alive.

    A lock serves better than a process id, which is reused, and than a process's start time,
    which moves with the clock.
    """

    def __init__(self, home: Home) -> None:
        self.name = f"{secrets.token_hex(8)}-{_first_filled(home)}"
        self._home = home
        self._path = _owner_path(home, self.name)
        self._lock = HeldLock(self._path)
        self._lock.take()
        self.is_released = False
        self._changing = threading.Lock()
        forks.in_child(self._leave_to_the_parent)

    def renew(self) -> None:
        """Take the lock again, if its file has been removed."""
        with self._changing, suppress(StoreError):
            if not (self.is_released or self._lock.is_intact):
                _first_filled(self._home)
                self._lock.take()

    def release(self) -> None:
        with self._changing:
            if not self.is_released:
                self.is_released = True
                self._lock.release()
                discard(self._path)

    def _leave_to_the_parent(self) -> None:
        self.is_released, self._changing = True, threading.Lock()


def is_alive(home: Home, owner: str) -> bool:
    path = _owner_path(home, owner)
    if not path.exists():
        return _may_yet_renew(home, owner)
    lock = try_lock(path)
    if lock is None:
        return True
    discard(path)
    lock.release()
    return False


def wait_for_end(home: Home, owner: str) -> None:
    """Sleep while the owner lives. This can return early, so ask `is_alive` afterwards."""
    with suppress(OSError):
        native.wait_for_unlock(_owner_path(home, owner))


def _may_yet_renew(home: Home, owner: str) -> bool:
    """Whether the folder of locks was emptied after the owner took its own, and only just now."""
    then, now = owner.partition("-")[2], _first_filled(home)
    return then not in ("", str(now)) and abs(time.time() - now / 1e9) < SECONDS_TO_RENEW


def _first_filled(home: Home) -> int:
    """When the folder of locks was first used, since it was last emptied."""
    marker = home.locks / "since"
    with suppress(OSError):
        make_folder(home.locks)
        marker.touch(mode=0o600, exist_ok=False)
    with suppress(OSError):
        return marker.stat().st_mtime_ns
    return 0


def _owner_path(home: Home, owner: str) -> Path:
    return home.locks / f"{owner}.owner"


def _cannot_be_made(path: Path, error: OSError) -> StoreError:
    return StoreError(f"The lock {path} cannot be made: {error.strerror}.")
