"""Transactions on the store's SQLite file, with its failures put in words."""

import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import cast

from msgspec import DecodeError
from sqlalchemy import Connection, Engine, NullPool, QueuePool, StaticPool, create_engine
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
_NO_ROOM_FOR_INDEX = (sqlite3.SQLITE_IOERR_SHMOPEN, sqlite3.SQLITE_IOERR_SHMSIZE)


class Database:
    """The file at `path`, or a database in memory if that is None."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        # Threads queue here, because SQLite makes a blocked writer sleep and try again.
        self._writer = threading.Lock()
        # The connection that was used last goes first: a write empties the caches of all others.
        queue = {"poolclass": QueuePool, "max_overflow": -1, "pool_use_lifo": True}
        # A database in memory belongs to its connection, so there is only one.
        pool = queue if path else {"poolclass": StaticPool}
        self._engine = create_engine("sqlite://", creator=partial(_connect, path), **pool)
        weakref.finalize(self, _dispose, self._engine, self._writer)
        # SQLite keeps one table of locks for a process. A child that inherited even an idle
        # connection would believe that it held the parent's locks, and could damage the file.
        forks.before(self.close)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection outside any transaction."""
        with forks.postponed:
            self._before_use()
            with self._reader_lock(), self._worded(), self._engine.connect() as connection:
                yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the store."""
        with forks.postponed:
            self._before_use()
            with self._reader_lock(), self._worded(), self._connect_to_read() as connection:
                driver(connection).execute("BEGIN")
                yield connection

    @contextmanager
    def write(self, timeout: float = WRITE_TIMEOUT) -> Iterator[Connection]:
        with forks.postponed:
            if not self._writer.acquire(timeout=timeout):
                raise self.error(_LOCKED)
            try:
                self._before_use()
                with self._worded(), self._engine.begin() as connection:
                    driver(connection).execute(f"PRAGMA busy_timeout = {timeout * 1000:.0f}")
                    driver(connection).execute("BEGIN IMMEDIATE")
                    yield connection
            finally:
                self._writer.release()

    def confirm(self) -> None:
        """Raise StoreError if the file is not to be used any more."""

    def close(self) -> None:
        if self.path:
            # The engine's own `dispose` would strand the connections that other threads are using.
            with forks.postponed:
                self._engine.pool.dispose()

    def error(self, complaint: str) -> StoreError:
        return StoreError(f"The store {self.path or 'in memory'} {complaint}")

    def damaged(self) -> DamagedStoreError:
        return DamagedStoreError(
            f"The store {self.path} is damaged, and was left as it is. "
            'Run "runbell doctor" to see how to restore a backup.'
        )

    def _before_use(self) -> None:
        self.confirm()

    def _connect_to_read(self) -> Connection:
        """Even on a full disk."""
        try:
            return self._engine.connect()
        except DBAPIError as error:
            if _code_of(error) not in _NO_ROOM_FOR_INDEX:
                raise
        alone = partial(_connect_alone, str(self.path))
        return create_engine("sqlite://", creator=alone, poolclass=NullPool).connect()

    def _reader_lock(self) -> AbstractContextManager[object]:
        return nullcontext() if self.path else self._writer

    @contextmanager
    def _worded(self) -> Iterator[None]:
        try:
            yield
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


def _dispose(engine: Engine, in_use: threading.Lock) -> None:
    # At exit, a subscriber's thread may still be reading the one connection in memory.
    if in_use.acquire(timeout=1):
        engine.dispose()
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
