"""A session with a SQLite file."""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from runbell.model.addresses import Address, Dialect
from runbell.model.changed_rows import InvalidText
from runbell.runners.sql.sessions.base import MARK, ConstraintError, DatabaseError, Result, Session
from runbell.runners.sql.statements import Statement, TableName

ROW_LOG = "runbell_rows"
"""Begins the names of the temporary tables in which changed rows are noted."""

_LOCK_SECONDS = 30
# SQLite's own wait for a lock cannot be stopped, so it waits a little at a time.
_BUSY_SECONDS = 0.2
_STEPS_BETWEEN_STOP_CHECKS = 100_000
_CHECK = re.compile(r"PRAGMA (?:\S+ \. \.)?(INTEGRITY_CHECK|QUICK_CHECK|FOREIGN_KEY_CHECK) ")
_CHECKPOINT = re.compile(r"PRAGMA (?:\S+ \. \.)?WAL_CHECKPOINT ")
_VERBS = {
    sqlite3.SQLITE_INSERT: "INSERT",
    sqlite3.SQLITE_UPDATE: "UPDATE",
    sqlite3.SQLITE_DELETE: "DELETE",
    sqlite3.SQLITE_DROP_TABLE: "DROP",
}


class Write(NamedTuple):
    """Something that a statement may do to a table or a view."""

    verb: str
    table: TableName
    trigger: str | None
    """None for the statement itself, and for what a foreign key does."""


class SqliteSession(Session):
    dialect = Dialect.SQLITE
    driver_errors = (sqlite3.Error, OverflowError)
    version_query = "SELECT 'SQLite ' || sqlite_version()"
    count_function = "CHANGES"

    @classmethod
    def check(cls, address: Address) -> None:
        path = address.database
        if not os.access(path, os.F_OK):
            raise DatabaseError(f"The database file {path} does not exist.")
        try:
            with closing(_open_existing(path, "rw", timeout=0)) as connection:
                connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            if not _is_busy(error):
                raise DatabaseError(
                    f"{path} cannot be opened as a SQLite database: {error}."
                ) from None

    def open(self, address: Address) -> None:
        mode = "ro" if self._read_only else "rw"
        with self._translating_errors():
            self._connection = _open_existing(address.database, mode, _BUSY_SECONDS)
            self._connection.execute("PRAGMA foreign_keys = ON")
        self._address = address
        self._connection.text_factory = lambda data: data.decode(errors="replace")
        self._connection.set_progress_handler(self._cancel.is_set, _STEPS_BETWEEN_STOP_CHECKS)
        self._is_writing = False
        self._total = 0
        # SQLite's own would count the rows that Runbell writes too.
        self._connection.create_function("total_changes", 0, lambda: self._total)

    def close(self) -> None:
        self._connection.close()
        if self._read_only:
            # Only a connection that may write takes away the -wal and -shm files that ours made.
            with suppress(DatabaseError):
                self.check(self._address)

    def begin(self, *, writing: bool) -> None:
        with self._translating_errors():
            self._execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        self._is_writing = writing

    def commit(self) -> None:
        self._is_writing = False
        with self._translating_errors():
            self._execute("COMMIT")

    def roll_back(self) -> bool:
        self._is_writing = False
        with self._translating_errors():
            self._connection.rollback()
        return True

    def writes_of(self, statement: Statement) -> set[Write]:
        """All that it may write, through triggers and foreign keys too. It is not run."""
        self._is_count_lost = True
        writes = set()

        def note(
            code: int, table: str | None, _: object, schema: str | None, trigger: str | None
        ) -> int:
            if code in _VERBS and schema and table and not table.startswith(("sqlite_", ROW_LOG)):
                writes.add(Write(_VERBS[code], TableName(schema, table), trigger))
            return sqlite3.SQLITE_OK

        self._connection.set_authorizer(note)
        try:
            with self._translating_errors():
                self._prepare(statement, [None] * len(statement.parameters))
        finally:
            self._connection.set_authorizer(None)
        return writes

    @property
    def direct_count(self) -> int:
        """How many rows the task's last change itself wrote, without its triggers."""
        return self._count

    def leave_out_of_total(self, rows: int) -> None:
        """Temporary triggers of Runbell's wrote so many rows during the task's last change."""
        self._total -= rows

    def define(self, name: str, function: Callable[[int], None]) -> None:
        """Let temporary triggers call the function."""
        self._connection.create_function(name, 1, function)

    def _perform(self, statement: Statement, values: list[object], keep: int) -> Result:
        if self._read_only and statement.stands_alone:
            # Within a transaction, PRAGMA foreign_keys is ignored.
            self._connection.rollback()
        before = self._connection.total_changes
        deadline = time.monotonic() + _LOCK_SECONDS
        result = self._run(statement, values, keep)
        while _is_blocked_checkpoint(statement, result) and time.monotonic() < deadline:
            self._pause()
            result = self._run(statement, values, keep)
        self._total += self._connection.total_changes - before
        if statement.is_change:
            (self._count,) = self._execute("SELECT changes()").fetchone()
            self._is_count_lost = False
        return result._replace(fault=_fault_in(statement, result))

    def _prepare(self, statement: Statement, values: list[object]) -> None:
        # Many a pragma takes effect as soon as it is read.
        if not any(token.key == "PRAGMA" for token in statement.tokens[:4]):
            lead = "" if statement.keyword == "EXPLAIN" else "EXPLAIN "
            self._execute(lead + statement.for_driver("qmark"), values).close()

    def _run(self, statement: Statement, values: list[object], keep: int) -> Result:
        before = self._connection.total_changes
        with closing(self._execute(statement.for_driver("qmark"), values)) as cursor:
            columns = [column[0] for column in cursor.description or ()]
            result = self._result(columns, cursor, keep)
        changed = self._changed_since(before) if statement.is_change else None
        return result._replace(returned=result.returned if columns else None, changed=changed)

    def _send(self, text: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        usual = self._connection.text_factory
        try:
            # The driver's own decoding is much faster, but refuses what is not UTF-8.
            self._connection.text_factory = str
            cursor = self._execute(text.replace(MARK, "?"), values)
            try:
                return cursor.fetchall()
            except sqlite3.OperationalError as error:
                if hasattr(error, "sqlite_errorcode"):
                    raise
            cursor.close()
            self._connection.text_factory = _exact_text
            return self._execute(text.replace(MARK, "?"), values).fetchall()
        finally:
            self._connection.text_factory = usual

    def _send_each(self, text: str, rows: Sequence[Sequence[object]]) -> None:
        self._connection.executemany(text.replace(MARK, "?"), rows)

    def _changed_since(self, total: int) -> int:
        # The driver's row count misses WITH. A change to a view is all its triggers' work.
        (direct,) = self._execute("SELECT changes()").fetchone()
        return int(direct) or self._connection.total_changes - total

    def _execute(self, text: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                return self._connection.execute(text, values)
            except sqlite3.OperationalError as error:
                # Amid changes, being refused a lock may have rolled them back.
                if not _is_busy(error) or self._is_writing or time.monotonic() > deadline:
                    raise
            self._pause()

    def _pause(self) -> None:
        self._cancel.wait(_BUSY_SECONDS / 10)
        self.check_not_cancelled()

    def _interpret(self, error: Exception) -> tuple[type[DatabaseError], str]:
        is_constraint = isinstance(error, sqlite3.IntegrityError)
        return ConstraintError if is_constraint else DatabaseError, str(error)

    def _without_values(self, error: Exception) -> str:
        code, words = getattr(error, "sqlite_errorname", type(error).__name__), str(error)
        if code == "SQLITE_CONSTRAINT_TRIGGER":
            return "a trigger refused a row"
        # A function that fails, as on a bad JSON path, may quote what it was given.
        is_general = code in ("SQLITE_ERROR", "SQLITE_CONSTRAINT") or not code.startswith("SQLITE")
        return f"a statement, a trigger or a check failed ({code})" if is_general else words


def _open_existing(path: str, mode: str, timeout: float) -> sqlite3.Connection:
    # The driver's own transactions leave out CREATE and WITH, so we send BEGIN ourselves.
    # All is escaped, since SQLite would refuse the server in \\server\share as a URI's host.
    address = f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"
    # An EXPLAIN that was kept would not be compiled again when the tables have changed.
    return sqlite3.connect(
        address, uri=True, isolation_level=None, timeout=timeout, cached_statements=0
    )


def _exact_text(data: bytes) -> str | InvalidText:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return InvalidText(data)


def _is_blocked_checkpoint(statement: Statement, result: Result) -> bool:
    """It says so in its first column, and raises no error."""
    return bool(_CHECKPOINT.match(statement.outline) and result.rows and result.rows[0][0])


def _fault_in(statement: Statement, result: Result) -> str | None:
    if _is_blocked_checkpoint(statement, result):
        return "Another connection kept the checkpoint from finishing"
    check = _CHECK.match(statement.outline)
    if not (check and result.rows):
        return None
    first = result.rows[0]
    if check[1] == "FOREIGN_KEY_CHECK":
        return f"A row of {first[0]} refers to a row of {first[2]} that does not exist"
    return None if first[0] == "ok" else str(first[0])


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
