"""A session with PostgreSQL, through psycopg.

A pooler such as PgBouncer lends a server's connection to others between transactions, with all that
was set on it. So through a pooler a transaction is always left open. That keeps the connection ours
from one step to the next, and has the pooler close it when we leave.
"""

import re
import selectors
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain, islice
from typing import cast

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.errors import Diagnostic
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult
from psycopg.types.string import TextLoader

from runbell.model.addresses import Address, Dialect
from runbell.runners.sql.sessions import url_options
from runbell.runners.sql.sessions.base import (
    GRACE_SECONDS,
    AccessError,
    BadValueError,
    ConstraintError,
    DatabaseError,
    GaveUpError,
    JsonText,
    LockError,
    Result,
    Row,
    ServerSession,
    in_format_style,
)
from runbell.runners.sql.statements import Statement

# Python has no such values as 'infinity', and a run must not fail for want of showing one.
_SHOWN_AS_TEXT = ("date", "time", "timetz", "timestamp", "timestamptz", "interval", "json", "jsonb")
_SAVED_AS_THEY_ARE = ("bool", "int2", "int4", "int8", "float4", "float8", "numeric", "bytea")
_ROWS_AT_A_TIME = 100
# The warnings that a right was not revoked, or not granted.
_RIGHTS_UNCHANGED = ("01006", "01007")
# All that a VACUUM or an ANALYZE can say without naming a table.
_WHOLE_DATABASE = {"VACUUM", "ANALYZE", "ANALYSE", "FULL", "FREEZE", "VERBOSE", "(", ")"}


class _JsonLoader(Loader):
    def load(self, data: Buffer) -> JsonText:
        return JsonText(data, "utf-8")


class PostgresSession(ServerSession):
    dialect = Dialect.POSTGRES
    driver_errors = (psycopg.Error,)
    version_query = "SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)"

    _connection: psycopg.Connection
    _is_alone = True
    """Whether the task's next statement is to be outside any transaction."""
    _statement: Statement | None = None
    _fault: str | None = None

    def begin(self, *, writing: bool) -> None:
        mode = "ISOLATION LEVEL REPEATABLE READ READ ONLY" if self._read_only else ""
        self._is_alone = False
        with self._translating_errors():
            self._connection.execute(f"{'COMMIT; ' * self._is_in_transaction}BEGIN {mode}")

    def commit(self) -> None:
        with self._uncancelled():
            if self._is_pooled:
                # If the commit itself were refused, the pooler would take its connection back.
                self._connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
            self._end("COMMIT")

    def roll_back(self) -> bool:
        with self._uncancelled():
            self._end("ROLLBACK")
        return True

    @contextmanager
    def recoverable(self) -> Iterator[None]:
        self.send("SAVEPOINT runbell_query")
        try:
            yield
        except Exception:
            # If this fails too, the first error says why.
            with suppress(DatabaseError):
                self.send("ROLLBACK TO runbell_query")
                self.send("RELEASE runbell_query")
            raise
        self.send("RELEASE runbell_query")

    @property
    def _is_in_transaction(self) -> bool:
        return self._connection.info.transaction_status is not TransactionStatus.IDLE

    def _end(self, verb: str) -> None:
        self._is_alone = True
        self._connection.execute(f"{verb}; BEGIN" if self._is_pooled else verb)

    def _connect(self, address: Address) -> int:
        arguments = url_options.for_postgres(address)
        arguments.setdefault("application_name", "Runbell")
        arguments.update(autocommit=True, prepare_threshold=None, client_encoding="utf8")
        self._connection = psycopg.connect(**arguments)
        try:
            self._set_up()
        except psycopg.Error:
            self._connection.close()
            raise
        return self._connection.fileno()

    def _set_up(self) -> None:
        for name in _SHOWN_AS_TEXT:
            self._connection.adapters.register_loader(name, TextLoader)
        self._connection.add_notice_handler(self._on_notice)
        # A pooler greets its clients with a process id of its own making.
        process = self._connection.execute("SELECT pg_backend_pid()").fetchone()
        self._is_pooled = process != (self._connection.info.backend_pid,)
        if not self._is_pooled:
            # Have the server drop the statement of a client that has died. Not every server can.
            with suppress(psycopg.Error):
                self._connection.execute("SET client_connection_check_interval = '1s'")

    def _on_notice(self, notice: Diagnostic) -> None:
        if notice.sqlstate == psycopg.errors.ActiveSqlTransaction.sqlstate:
            # It is of a BEGIN of our own.
            return
        if self._statement and _is_refusal(notice, self._statement):
            self._fault = self._fault or notice.message_primary
        parts = {
            notice.severity: notice.message_primary,
            "DETAIL": notice.message_detail,
            "HINT": notice.message_hint,
        }
        self.listener("\n".join(f"{label}: {text}" for label, text in parts.items() if text))

    def _cancel_statement(self) -> None:
        self._connection.cancel_safe(timeout=GRACE_SECONDS)

    def _perform(self, statement: Statement, values: list[object], keep: int) -> Result:
        self._statement, self._fault = statement, None
        run = self._run_in_pooler if self._is_pooled and self._is_alone else self._run
        return run(statement, values, keep)._replace(fault=self._fault)

    def _run_in_pooler(self, statement: Statement, values: list[object], keep: int) -> Result:
        text = psycopg.ClientCursor(self._connection).mogrify(
            statement.for_driver("format").encode(), values
        )
        answer = _run_between_transactions(self._connection, text)
        return (
            self._result(_columns_of(answer), _rows_of(answer), keep)
            if answer.nfields
            else Result()
        )

    def _prepare(self, statement: Statement, values: list[object]) -> None:
        if statement.is_change or statement.is_query:
            self._connection.execute(
                f"EXPLAIN {statement.for_driver('format')}".encode(), values, binary=True
            )
            return
        # Of other statements, only the grammar is checked ahead of running them.
        answer = self._connection.pgconn.prepare(b"", "NULL".join(statement.pieces).encode())
        if answer.status != ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(answer)

    def _run(self, statement: Statement, values: list[object], keep: int) -> Result:
        text = statement.for_driver("format").encode()
        with self._connection.cursor() as cursor:
            if _returns_rows(statement) or self._is_writing_rows:
                result = self._streamed(cursor, text, values, keep)
                count = result.returned
            else:
                # Asking for binary results makes the server accept only a single statement.
                cursor.execute(text, values, binary=True)
                columns, count = [each.name for each in cursor.description or ()], cursor.rowcount
                result = Result(columns, cursor.fetchmany(keep), count) if columns else Result()
        return result._replace(changed=count if statement.is_change else None)

    def _streamed(
        self, cursor: psycopg.Cursor, text: bytes, values: list[object], keep: int
    ) -> Result:
        if self._is_writing_rows:
            _load_for_saving(cursor)
        size = _ROWS_AT_A_TIME if psycopg.capabilities.has_stream_chunked() else 1
        # It holds the connection until it is closed, also if a row cannot be written.
        with closing(cast("Generator[Row]", cursor.stream(text, values, size=size))) as rows:
            try:
                first = list(islice(rows, 1))
            except psycopg.ProgrammingError as error:
                # Only running a CALL or an EXECUTE shows that it has no result. It has succeeded.
                if "didn't produce a result" in str(error) and not error.sqlstate:
                    return Result()
                raise
            columns = [column.name for column in cursor.description or ()]
            if self._is_writing_rows and not first:
                # psycopg learns the columns from the first row.
                columns = _columns_of(self._connection.pgconn.describe_prepared(b""))
            return self._result(columns, chain(first, rows), keep)

    def _stream(self, text: str, values: Sequence[object]) -> Iterable[Row]:
        with self._connection.cursor() as cursor:
            yield from cursor.stream(in_format_style(text).encode(), values)

    def _interpret(self, error: Exception) -> tuple[type[DatabaseError], str]:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return LockError, str(error)
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return AccessError, str(error)
        if isinstance(error, psycopg.DataError):
            return BadValueError, str(error)
        words = str(error).removeprefix("connection failed: ")
        # A statement that is past one of the server's limits is at fault.
        is_past_a_limit = (getattr(error, "sqlstate", None) or "").startswith("54")
        if isinstance(error, psycopg.OperationalError) and not is_past_a_limit:
            return GaveUpError, words
        is_constraint = isinstance(error, psycopg.IntegrityError)
        return ConstraintError if is_constraint else DatabaseError, words

    def _without_values(self, error: Exception) -> str:
        if not (isinstance(error, psycopg.Error) and error.sqlstate):
            return "the connection is lost" if self._connection.broken else type(error).__name__
        found = error.diag
        if found.source_function == "exec_stmt_raise":
            return "a trigger or a function refused a row"
        kind = re.sub(r"\B(?=[A-Z])", " ", type(error).__name__).lower()
        name = found.constraint_name or found.column_name or found.table_name
        return f"{kind}{f' in {name}' if name else ''} (error {error.sqlstate})"


def _is_refusal(notice: Diagnostic, statement: Statement) -> bool:
    """For want of rights, PostgreSQL only warns that it has left these undone.

    A VACUUM of a whole database always passes over the server's own tables, which is no fault.
    """
    if notice.sqlstate in _RIGHTS_UNCHANGED:
        return True
    # The warning has no code of its own, and its words may be translated.
    is_of_rights = (notice.source_function or "").startswith("vacuum_is_")
    return is_of_rights and not _WHOLE_DATABASE.issuperset(statement.outline.split())


def _load_for_saving(cursor: psycopg.Cursor) -> None:
    """Python's own kinds of range, address and the like are not spelled as the server does."""
    for kind in psycopg.postgres.types:
        if kind.name not in _SAVED_AS_THEY_ARE:
            is_json = kind.name in ("json", "jsonb")
            cursor.adapters.register_loader(kind.oid, _JsonLoader if is_json else TextLoader)


def _returns_rows(statement: Statement) -> bool:
    """psycopg streams only what returns rows, and tells the count only of what it does not."""
    if statement.is_change:
        return " RETURNING " in statement.outline
    is_query = statement.is_query and " INTO " not in statement.outline
    return is_query or statement.keyword in ("SHOW", "EXPLAIN", "FETCH")


def _run_between_transactions(connection: psycopg.Connection, text: str) -> PGresult:
    """Run it outside any transaction, without a pooler taking the connection back.

    PgBouncer takes it when the server is idle and no request is waiting. So the statement is sent
    together with the BEGIN that follows it. psycopg's own pipelines cannot send on past an error.
    """
    wire = connection.pgconn
    before = ["COMMIT"] * (wire.transaction_status != TransactionStatus.IDLE)
    # BEGIN and COMMIT commit what a procedure has left open. An error skips the rest of a batch.
    batches = ([*before, text, "BEGIN", "COMMIT", "BEGIN"], ["BEGIN"])
    wire.enter_pipeline_mode()
    for batch in batches:
        for command in batch:
            wire.send_query_params(command.encode(), None)
        wire.pipeline_sync()
    answers = list(_answers(wire, len(batches)))
    wire.exit_pipeline_mode()
    for answer in answers:
        if answer.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(answer)
    return answers[len(before)]


def _answers(wire: PGconn, batches: int) -> Iterator[PGresult]:
    """libpq's own wait would keep Python's other threads from running."""
    with selectors.DefaultSelector() as selector:
        selector.register(wire.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
        while wire.flush():
            selector.select()
            wire.consume_input()
        selector.modify(wire.socket, selectors.EVENT_READ)
        while batches:
            while wire.is_busy():
                selector.select()
                wire.consume_input()
            if answer := wire.get_result():
                batches -= answer.status == ExecStatus.PIPELINE_SYNC
                yield answer
            elif wire.status != psycopg.pq.ConnStatus.OK:
                raise psycopg.OperationalError("The connection is lost")


def _columns_of(answer: PGresult) -> list[str]:
    return [_text(answer.fname(place)) or "" for place in range(answer.nfields)]


def _rows_of(answer: PGresult) -> Iterator[Row]:
    for row in range(answer.ntuples):
        yield [_text(answer.get_value(row, place)) for place in range(answer.nfields)]


def _text(value: bytes | None) -> str | None:
    return None if value is None else value.decode()
