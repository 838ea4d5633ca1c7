"""Reach the user's database: check its URL, and open one transaction on it."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, OperationalError

from runbell.model.errors import InputError
from runbell.system.paths import absolute

DIALECTS = {"sqlite": "sqlite", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}
"""sqlglot's name for each kind of database."""

_LOCK_SECONDS = 30
_STEPS_BETWEEN_STOP_CHECKS = 100_000


def read_url(text: str) -> URL:
    """Check a URL, and make a SQLite path absolute. A bare path means a SQLite file."""
    try:
        url = make_url(text) if "://" in text else URL.create("sqlite", database=text)
    except (ArgumentError, ValueError):
        raise InputError(
            "The database URL cannot be read. Write one as sqlite:///ads.db."
        ) from None
    if url.get_backend_name() not in DIALECTS:
        raise InputError(
            f'"{url.drivername}" is not a kind of database that Runbell knows. '
            "Use sqlite, postgresql, mysql or mariadb."
        )
    if url.password or {"password", "passwd"} & url.query.keys():
        raise InputError(
            "The database URL holds a password, which would be stored as plain text. "
            "Keep it in the database's own password file, such as ~/.pgpass."
        )
    if url.get_backend_name() != "sqlite":
        return url
    if url.host or url.query or url.database in (None, "", ":memory:"):
        raise InputError(
            "A SQLite URL names a file and nothing else: sqlite:///relative.db, "
            "or sqlite:////absolute/path.db."
        )
    return URL.create("sqlite", database=str(absolute(url.database or "").resolve()))


def problem(url: URL) -> str | None:
    """Why the database cannot be reached, as far as can be told without connecting."""
    if url.get_backend_name() == "sqlite":
        return _sqlite_problem(Path(url.database or ""))
    try:
        url.get_dialect().import_dbapi()
    except (ImportError, ArgumentError) as error:
        return f"The driver for {url.drivername} is not installed: {error}."
    return None


@contextmanager
def connect(url: URL, cancel: threading.Event) -> Iterator[Connection]:
    """Each statement stands alone until `begin`. After that, all is committed or none."""
    engine = _engine(url, cancel)
    try:
        with engine.connect() as connection:
            if connection.dialect.name != "sqlite":
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection
    finally:
        engine.dispose()


def begin(connection: Connection, cancel: threading.Event) -> None:
    if connection.dialect.name == "sqlite":
        _lock_sqlite(connection, cancel)
    else:
        connection.commit()
        connection.execution_options(isolation_level=connection.default_isolation_level)


def _sqlite_problem(path: Path) -> str | None:
    if not os.access(path, os.F_OK):
        return f"The database file {path} does not exist."
    try:
        with closing(_open_existing(path, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        if not _is_busy(error):
            return f"{path} cannot be opened as a SQLite database: {error}."
    return None


def _open_existing(path: Path, timeout: float) -> sqlite3.Connection:
    # The driver's own transactions leave out CREATE and WITH, so we send BEGIN ourselves.
    address = f"{path.as_uri()}?mode=rw"
    return sqlite3.connect(address, uri=True, isolation_level=None, timeout=timeout)


def _is_busy(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _engine(url: URL, cancel: threading.Event) -> Engine:
    if url.get_backend_name() != "sqlite":
        return create_engine(url, poolclass=NullPool)

    def open_stoppable() -> sqlite3.Connection:
        connection = _open_existing(Path(url.database or ""), timeout=_LOCK_SECONDS)
        connection.set_progress_handler(cancel.is_set, _STEPS_BETWEEN_STOP_CHECKS)
        return connection

    return create_engine("sqlite://", creator=open_stoppable, poolclass=NullPool)


def _lock_sqlite(connection: Connection, cancel: threading.Event) -> None:
    """Wait for other writers in short spells, because SQLite's own wait cannot be stopped."""
    deadline = time.monotonic() + _LOCK_SECONDS
    connection.exec_driver_sql("PRAGMA busy_timeout = 200")
    while True:
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            break
        except OperationalError as error:
            if not _is_busy(error.orig) or cancel.is_set() or time.monotonic() > deadline:
                raise
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_SECONDS * 1000}")
