"""What Runbell asks of a connection to any kind of database, and how a server's is stopped."""

import math
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

from msgspec import msgpack

from runbell.model.addresses import Address, Dialect
from runbell.model.errors import InputError, RunbellError
from runbell.model.wording import sentence, shortened
from runbell.runners.sql.parameters.binding import bind, word_that_met_a_number
from runbell.runners.sql.statements import Statement, split
from runbell.secrets.masking import Masking
from runbell.system.background_thread import in_thread

Row = Sequence[Any]
RowWriter = Callable[[Sequence[str], Iterable[Row]], Iterable[Row]]
"""Is given a result's columns and rows, and gives each row back."""

MARK = "\0"
"""Stands for a value in the text that `Session.send` is given. No name can hold it."""

GRACE_SECONDS = 4
"""How long a server has to obey a cancel, before its connection is cut."""

_PACKER = msgpack.Encoder(enc_hook=bytes)
_POLL_SECONDS = 0.1
_SECONDS_BETWEEN_CANCELS = 0.5
# A server that has vanished is noticed after two minutes, and not the system's two hours.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
# PyMySQL does not check its arguments, and fails wherever it comes to use one.
_BAD_OPTION = (TypeError, ValueError, OSError, AttributeError, NotImplementedError)


class DatabaseError(RunbellError):
    """The database could not be reached, or could not do what was asked."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details or message


class ConstraintError(DatabaseError):
    """A row broke a constraint, such as a unique key."""


class BadValueError(DatabaseError):
    """A value does not suit the type that it must have."""


class AccessError(DatabaseError):
    """The account lacks a right."""


class GaveUpError(DatabaseError):
    """The server ended a statement that was not at fault, as it does in a deadlock."""


class LockError(GaveUpError):
    """The server gave up waiting for another transaction."""


class Result(NamedTuple):
    columns: Sequence[str] = ()
    rows: Sequence[Row] = ()
    """The first of those that it returned."""
    returned: int | None = None
    """How many it returned, if it is the kind that returns rows."""
    changed: int | None = None
    """How many it changed, if that is known."""
    fault: str | None = None
    """An error that it gave as one of its rows, as CHECK TABLE does."""


class JsonText(str):
    """A value of a JSON type, as the database spells it."""


class _Held:
    """Holds rows until there are `most`, or they have taken more than `room` bytes."""

    def __init__(self, room: float, most: float = math.inf) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self._room = room
        self._most = most

    def add(self, row: Row) -> None:
        if self._room >= 0 and len(self.rows) < self._most:
            self.rows.append(tuple(row))
            self._room -= size_of(row)


class _Returning(NamedTuple):
    expressions: Sequence[str]
    held: _Held

    def taken_from(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows, with only the columns that the statement itself returns."""
        own = -len(self.expressions)
        for row in rows:
            self.held.add(row[own:])
            yield row[:own]


class Session:
    """Each statement is committed by itself, except between `begin` and `commit`."""

    dialect: ClassVar[Dialect]
    driver_errors: ClassVar[tuple[type[Exception], ...]]
    version_query: ClassVar[str]
    name_quote: ClassVar[str] = '"'
    count_function: ClassVar[str | None] = None
    """The one that gives the number of rows that the last statement changed."""
    table_options: ClassVar[str] = ""
    """Ends a CREATE TABLE, for a table that takes part in transactions."""

    def __init__(self, secrets: Masking, cancel: threading.Event, *, read_only: bool) -> None:
        self._secrets = secrets
        self._cancel = cancel
        self._read_only = read_only
        self._count = 0
        self._is_count_lost = False
        self._returning: _Returning | None = None
        self._writer: RowWriter | None = None
        self._is_performing = False
        self.hides_values = False
        """Set to leave out the words of errors, which can quote any value of a row."""
        self.listener: Callable[[str | Result], object] = lambda _: None
        """Is given notices and warnings, and a procedure's results, as they come."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @classmethod
    def check(cls, address: Address) -> None:
        """Raise DatabaseError if this machine shows that the database cannot be reached."""

    def open(self, address: Address) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """What has not been committed is lost."""
        raise NotImplementedError

    def run(self, statement: Statement, params: Mapping[str, object], keep: int) -> Result:
        """Run it to its end, holding no more than the first `keep` of its rows."""
        with self._unless_cancelled():
            sent, values = bind(self._with_count(statement), params, self)
            self._is_performing = True
            try:
                if self._returning:
                    return self._perform_returning(sent, values, keep, self._returning.expressions)
                return self._perform(sent, values, keep)
            finally:
                self._is_performing = False

    def bound(
        self, statement: Statement, params: Mapping[str, object]
    ) -> tuple[Statement, list[object]]:
        """The statement as it would be sent, and a value for each of its marks."""
        with self._unless_cancelled():
            self._is_count_lost = True
            return bind(self._with_count(statement), params, self)

    @contextmanager
    def also_returning(
        self, expressions: Sequence[str], most: int, room: float
    ) -> Iterator[Sequence[Row]]:
        """Have a change give these, though its result does not.

        They are held for its first `most` rows, or until they have taken more than `room` bytes.
        """
        held = _Held(room, most)
        self._returning = _Returning(expressions, held) if expressions else None
        try:
            yield held.rows
        finally:
            self._returning = None

    @contextmanager
    def writing_rows(self, writer: RowWriter | None) -> Iterator[None]:
        """Within the block, each result of `run` passes through the writer as it arrives.

        Its values are None, booleans, numbers, bytes, lists, or the database's own text.
        """
        self._writer = writer
        try:
            yield
        finally:
            self._writer = None

    def prepare(self, statement: Statement, params: Mapping[str, object]) -> None:
        """Have the database check it, without running it."""
        with self._unless_cancelled():
            self._prepare(*bind(statement, params, self))

    def ask(self, text: str, params: Mapping[str, object] | None = None, keep: int = 1) -> Result:
        """Run a statement of Runbell's own making."""
        (statement,) = split.__wrapped__(text, self.dialect)
        self._is_count_lost = True
        with self._unless_cancelled():
            return self._run(*bind(statement, params or {}, self), keep)

    def fetch(self, text: str, **values: object) -> Sequence[Row]:
        """All the rows of a query of Runbell's own, whose values have the right types already."""
        (statement,) = split(text, self.dialect)
        self._is_count_lost = True
        with self._unless_cancelled():
            in_order = [values[name] for name in statement.parameters]
            return self._run(statement, in_order, sys.maxsize).rows

    def send(self, text: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Like `fetch`, for long texts and many rows: it is not parsed, and values are exact."""
        self._is_count_lost = True
        with self._unless_cancelled():
            return self._send(text, values)

    def send_within(
        self, room: float, text: str, values: Sequence[object]
    ) -> list[tuple[Any, ...]]:
        """Like `send`, but once its rows have taken more than `room` bytes, no more are held."""
        if room == math.inf:
            return self.send(text, values)
        self._is_count_lost = True
        held = _Held(room)
        with self._unless_cancelled():
            for row in self._stream(text, values):
                held.add(row)
        return held.rows

    def send_each(self, text: str, rows: Sequence[Sequence[object]]) -> None:
        """Make a change once for each row of values."""
        with self._unless_cancelled():
            self._send_each(text, rows)

    @contextmanager
    def recoverable(self) -> Iterator[None]:
        """The transaction can go on after a query in the block has failed."""
        yield

    def quoted(self, *names: str) -> str:
        """Spell a column's name, or a schema's and a table's, for a statement."""
        mark = self.name_quote
        return ".".join(f"{mark}{name.replace(mark, mark * 2)}{mark}" for name in names)

    def begin(self, *, writing: bool) -> None:
        raise NotImplementedError

    def commit(self) -> None:
        raise NotImplementedError

    def roll_back(self) -> bool:
        """Return whether all was undone. Raise DatabaseError if the connection is lost."""
        raise NotImplementedError

    def tables_without_rollback(self, names: Iterable[str]) -> list[str]:
        """The tables, among those names, whose changes no transaction can undo."""
        return []

    def check_not_cancelled(self) -> None:
        if self._cancel.is_set():
            raise DatabaseError("It was stopped.")

    def _with_count(self, statement: Statement) -> Statement:
        """After a query of our own, the count function would tell of that one."""
        if not (self.count_function and self._is_count_lost):
            return statement
        return with_result_of(self.count_function, self._count, statement)

    def _perform(self, statement: Statement, values: list[object], keep: int) -> Result:
        """Run one of the task's own statements."""
        return self._run(statement, values, keep)

    def _perform_returning(
        self, statement: Statement, values: list[object], keep: int, expressions: Sequence[str]
    ) -> Result:
        has_own = " RETURNING " in statement.outline
        ending = (", " if has_own else " RETURNING ") + ", ".join(expressions)
        longer = replace(
            statement,
            pieces=(*statement.pieces[:-1], statement.pieces[-1] + ending),
            outline=f"{statement.outline}RETURNING ",
        )
        result = self._perform(longer, values, keep)
        if not has_own:
            self._count = result.changed or 0
            return Result(changed=result.changed)
        return result

    @property
    def _is_writing_rows(self) -> bool:
        return self._is_performing and self._writer is not None

    def _result(self, columns: Sequence[str], rows: Iterable[Row], keep: int) -> Result:
        """Every row is fetched, since a statement has not finished until its last one."""
        if self._is_performing and self._returning:
            columns = columns[: -len(self._returning.expressions)]
            rows = self._returning.taken_from(rows)
        if self._is_performing and self._writer and columns:
            rows = self._writer(columns, rows)
        remaining = iter(rows)
        first = list(islice(remaining, keep))
        return Result(columns, first, len(first) + sum(1 for _ in remaining))

    def _run(self, statement: Statement, values: list[object], keep: int) -> Result:
        raise NotImplementedError

    def _send(self, text: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        raise NotImplementedError

    def _stream(self, text: str, values: Sequence[object]) -> Iterable[Row]:
        """A server's rows are fetched one at a time."""
        return self._send(text, values)

    def _send_each(self, text: str, rows: Sequence[Sequence[object]]) -> None:
        raise NotImplementedError

    def _prepare(self, statement: Statement, values: list[object]) -> None:
        raise NotImplementedError

    def _interpret(self, error: Exception) -> tuple[type[DatabaseError], str]:
        """The kind of a driver's error, and its words."""
        raise NotImplementedError

    def _without_values(self, error: Exception) -> str:
        """What a driver's error says by its code, and by the names of what it concerns."""
        raise NotImplementedError

    def _unless_cancelled(self) -> AbstractContextManager[None]:
        self.check_not_cancelled()
        return self._translating_errors()

    @contextmanager
    def _translating_errors(self, lead: str = "The database said") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise BadValueError(self._secrets.mask(str(error))) from None
        except self.driver_errors as error:
            kind, words = self._interpret(error)
            if explained := word_that_met_a_number(words, self.dialect):
                raise BadValueError(explained) from None
            if self.hides_values:
                words = self._without_values(error)
            details = self._secrets.mask(words).strip()
            summary = sentence(shortened(details.partition("\n")[0], 300))
            raise kind(f"{lead}: {summary}", details) from None


def with_result_of(function: str, result: int, statement: Statement) -> Statement:
    """With the number in place of each call of the function, whose name is in capitals."""
    text = statement.text
    # In the body of a trigger or a routine, it is for another time.
    if function not in text.upper() or statement.keyword in ("CREATE", "ALTER"):
        return statement
    words = statement.tokens
    for first, bracket, last in reversed([*zip(words, words[1:], words[2:], strict=False)]):
        if (first.key, bracket.key, last.key) == (function, "(", ")"):
            text = f"{text[: first.start]}({result}){text[last.end :]}"
    return split(text, statement.dialect)[0]


def size_of(row: Row) -> int:
    """How many bytes it takes when it is kept."""
    return len(_PACKER.encode(row))


def in_format_style(text: str) -> str:
    return text.replace("%", "%%").replace(MARK, "%s")


class ServerSession(Session):
    _connection: Any

    def open(self, address: Address) -> None:
        """No driver can be stopped while it connects, so that is left to another thread."""
        self._closed = threading.Event()
        self._is_uncancelled = False
        opening = in_thread("connect", lambda: self._open(address))
        while not wait([opening], _POLL_SECONDS).done:
            if self._cancel.is_set():
                opening.add_done_callback(self._close_unwanted)
                self.check_not_cancelled()
        opening.result()
        threading.Thread(target=self._watch, name="runbell-cancel", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._socket.close()
        with suppress(*self.driver_errors):
            self._connection.close()

    def _send(self, text: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        with self._connection.cursor() as cursor:
            cursor.execute(in_format_style(text), values)
            return list(cursor.fetchall()) if cursor.description else []

    def _send_each(self, text: str, rows: Sequence[Sequence[object]]) -> None:
        with self._connection.cursor() as cursor:
            cursor.executemany(in_format_style(text), rows)

    def _connect(self, address: Address) -> int:
        """Return the socket's descriptor."""
        raise NotImplementedError

    def _cancel_statement(self) -> None:
        """Called from another thread."""
        raise NotImplementedError

    @contextmanager
    def _uncancelled(self) -> Iterator[None]:
        """A cancel would make it harder to tell how a commit or a rollback ended."""
        self._is_uncancelled = True
        try:
            with self._translating_errors():
                yield
        finally:
            self._is_uncancelled = False

    def _open(self, address: Address) -> None:
        with self._translating_errors("The database could not be reached"):
            descriptor = self._connect_to(address)
        # A copy of our own cannot be closed by the driver, and its number then reused.
        self._socket = socket.socket(fileno=socket.dup(descriptor))
        self._keep_alive()

    def _close_unwanted(self, opening: Future[None]) -> None:
        if not opening.exception():
            self.close()

    def _connect_to(self, address: Address) -> int:
        try:
            return self._connect(address)
        except _BAD_OPTION as error:
            said = sentence(self._secrets.mask(str(error)))
            raise DatabaseError(f"An option in the database URL is wrong: {said}") from None

    def _keep_alive(self) -> None:
        # A Unix socket has no such options, and some systems lack some of them.
        with suppress(OSError, AttributeError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEPALIVE.items():
                self._socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def _watch(self) -> None:
        while not self._cancel.wait(_POLL_SECONDS):
            if self._closed.is_set():
                return
        threading.Thread(target=self._keep_cancelling, name="runbell-cancel", daemon=True).start()
        if not self._closed.wait(GRACE_SECONDS):
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _keep_cancelling(self) -> None:
        """A cancel that arrives just before its statement does is ignored."""
        deadline = time.monotonic() + GRACE_SECONDS
        while not self._closed.is_set() and time.monotonic() < deadline:
            if not self._is_uncancelled:
                with suppress(*self.driver_errors):
                    self._cancel_statement()
            self._closed.wait(_SECONDS_BETWEEN_CANCELS)
