"""Transactions on the store's SQLite file, with its failures put in words."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import cast

from msgspec import DecodeError
from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from runbell.model.errors import DamagedStoreError, StoreError
from runbell.store.protocol import WRITE_TIMEOUT
from runbell.system import forks

_LOCKED = "is locked by another process, which must finish first."
_COMPLAINTS = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_FULL: "cannot be written, because the disk is full. Free some space.",
    sqlite3.SQLITE_IOERR: "cannot be used, because the disk is full or failing. Check the disk.",
    sqlite3.SQLITE_READONLY: "cannot be written, because it is read-only. Check its permissions.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check its permissions.",
}
_MOST_IDLE = 5
_NO_ROOM_FOR_INDEX = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


class Database:
    """The file at `path`, or a database in memory if that is None."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        # Threads queue here, because SQLite makes a blocked writer sleep and try again.
        self._writer = threading.Lock()
        self._engine = create_engine(
            "sqlite://", creator=partial(_connect, path), poolclass=NullPool
        )
        # Kept whole, since a pool's checking out and in would add a tenth to a start's lateness.
        # The last to be used goes first, since a write empties the caches of all the others.
        self._idle: list[Connection] = []
        weakref.finalize(self, _dispose, self._idle, self._writer)
        # SQLite keeps one table of locks for a process. A child that inherited even an idle
        # connection would believe that it held the parent's locks, and could damage the file.
        forks.before(self.close)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction."""
        with forks.postponed:
            self._before_use()
            with self._reader_lock(), self._using(self._open) as connection:
                yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the store."""
        with forks.postponed:
            self._before_use()
            with self._reader_lock(), self._using(self._open_to_read) as connection:
                driver(connection).execute("BEGIN")
                yield connection

    @contextmanager
    def write(self, timeout: float = WRITE_TIMEOUT) -> Iterator[Connection]:
        with forks.postponed:
            if not self._writer.acquire(timeout=timeout):
                raise self.error(_LOCKED)
            try:
                self._before_use()
                with self._using(self._open) as connection:
                    database = driver(connection)
                    database.execute(f"PRAGMA busy_timeout = {timeout * 1000:.0f}")
                    database.execute("BEGIN IMMEDIATE")
                    yield connection
                    database.commit()
            finally:
                self._writer.release()

    def confirm(self) -> None:
        """Raise StoreError if the file is not to be used any more."""

    def close(self) -> None:
        """It can be used again. A database in memory belongs to its connection, which stays."""
        if self.path:
            with forks.postponed:
                _close_all(self._idle)

    def error(self, complaint: str) -> StoreError:
        return StoreError(f"The store {self.path or 'in memory'} {complaint}")

    def damaged(self) -> DamagedStoreError:
        return DamagedStoreError(
            f"The store {self.path} is damaged, and was left as it is. "
            'Run "runbell doctor" to see how to restore a backup.'
        )

    def _before_use(self) -> None:
        self.confirm()

    def _open(self) -> Connection:
        connection = self._engine.connect()
        # We end transactions through the driver. SQLAlchemy and Alembic are to end none.
        connection.begin()
        return connection

    def _open_to_read(self) -> Connection:
        """Even on a full disk."""
        try:
            return self._open()
        except DBAPIError as error:
            if _code_of(error) not in _NO_ROOM_FOR_INDEX:
                raise
        alone = partial(_connect_alone, str(self.path))
        return create_engine("sqlite://", creator=alone, poolclass=NullPool).connect()

    def _put_back(self, connection: Connection) -> None:
        is_ours = connection.engine is self._engine and not connection.invalidated
        if is_ours and len(self._idle) < _MOST_IDLE:
            driver(connection).rollback()
            self._idle.append(connection)
        else:
            connection.close()

    def _reader_lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self.path else self._writer

    @contextmanager
    def _using(self, open_one: Callable[[], Connection]) -> Iterator[Connection]:
        """What is not committed in it is rolled back."""
        try:
            connection = _take(self._idle) or open_one()
            try:
                yield connection
            finally:
                self._put_back(connection)
        except (DBAPIError, sqlite3.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            primary_code = _code_of(error) & 0xFF
            if primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise self.damaged() from error
            raise self.error(_COMPLAINTS.get(primary_code, f"failed: {cause}.")) from error
        except DecodeError as error:
            raise self.damaged() from error
        except OSError as error:
            raise self.error(f"cannot be used: {error.strerror}.") from error


def driver(connection: Connection) -> sqlite3.Connection:
    return cast("sqlite3.Connection", connection.connection.dbapi_connection)


def _code_of(error: Exception) -> int:
    return getattr(error.orig if isinstance(error, DBAPIError) else error, "sqlite_errorcode", 0)


def _take(idle: list[Connection]) -> Connection | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _close_all(idle: list[Connection]) -> None:
    while connection := _take(idle):
        connection.close()


def _dispose(idle: list[Connection], in_use: threading.Lock) -> None:
    # At exit, a subscriber's thread may still be reading the one connection in memory.
    if in_use.acquire(timeout=1):
        _close_all(idle)
        in_use.release()


def _connect(path: Path | None) -> sqlite3.Connection:
    # The driver's own transactions leave some statements out, so we send BEGIN ourselves.
    connection = sqlite3.connect(
        path or ":memory:",
        timeout=WRITE_TIMEOUT,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,
    )
    try:
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _connect_alone(path: str) -> sqlite3.Connection:
    """One that shuts all others out keeps the log's index in memory, and so needs no room."""
    gives_up = time.monotonic() + WRITE_TIMEOUT
    while True:
        # Two that waited in SQLite would each keep the lock that the other waits for.
        connection = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            connection.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA schema_version")
            return connection
        except sqlite3.Error as error:
            connection.close()
            if _code_of(error) & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > gives_up:
                raise
        time.sleep(0.01)
