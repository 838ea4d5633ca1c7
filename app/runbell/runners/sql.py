"""Run SQL in one transaction, committed in the job's thread or rolled back whole."""

import math
import re
from functools import lru_cache
from itertools import pairwise

from msgspec.structs import replace
from sqlalchemy import Connection, CursorResult
from sqlalchemy.exc import DBAPIError

from runbell.model.actions import Sql
from runbell.model.errors import InputError, suggestion
from runbell.model.run import Outcome, RunState
from runbell.model.wording import counted, sentence, shortened
from runbell.runners import databases
from runbell.runners.capture import Capture
from runbell.runners.job import Job, Runner
from runbell.runners.statements import Statement, split

_ROWS_SHOWN = 20
_TRANSACTION_WORDS = {"BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT"}

_split = lru_cache(maxsize=32)(split)


class SqlRunner(Runner[Sql]):
    seconds_to_finish = 2

    def storable(self, action: Sql) -> Sql:
        """Refuse values that storing would turn into others."""
        for name, value in dict(action.params).items():
            plain = isinstance(value, str | int | None)
            if not (plain or (isinstance(value, float) and math.isfinite(value))):
                raise InputError(
                    f"The parameter {name} is {shortened(repr(value), 60)}, but only text, "
                    "finite numbers, booleans and None can be stored. Convert it first."
                )
        return action

    def resolved(self, action: Sql) -> Sql:
        _check_statements(_statements(action), action)
        url = databases.read_url(action.url)
        return replace(action, url=url.render_as_string())

    def check_new(self, action: Sql) -> None:
        for problem in self.warnings(action):
            raise InputError(problem)

    def warnings(self, action: Sql) -> list[str]:
        problem = databases.problem(databases.read_url(action.url))
        return [problem] if problem else []

    def run(self, action: Sql, job: Job, output: Capture) -> Outcome:
        if problems := self.warnings(action):
            return Outcome(RunState.FAILED, problems[0])
        statements = _statements(action)
        url = databases.read_url(action.url)
        begun = False
        try:
            with databases.connect(url, job.cancel) as connection:
                for statement in statements:
                    if not begun and not _precedes_transaction(statement):
                        databases.begin(connection, job.cancel)
                        begun = True
                    if not job.cancel.is_set():
                        output.print(_execute(connection, statement, action))
                if not job.cancel.is_set():
                    connection.commit()
                    return Outcome(RunState.SUCCEEDED)
        except DBAPIError as error:
            if not job.cancel.is_set():
                output.print(f"{error.orig}\nNothing was committed.")
                said = sentence(shortened(str(error.orig).partition("\n")[0], 300))
                return Outcome(RunState.FAILED, f"The database said: {said}")
        output.print("Nothing was committed.")
        return job.stopped()


def _statements(action: Sql) -> list[Statement]:
    backend = databases.read_url(action.url).get_backend_name()
    return _split(action.text, databases.DIALECTS[backend])


def _precedes_transaction(statement: Statement) -> bool:
    return bool(re.match(r"(?i)vacuum\b|pragma\s+foreign_keys\s*[=(]", statement.pieces[0]))


def _check_statements(statements: list[Statement], action: Sql) -> None:
    if not statements:
        raise InputError("The SQL holds no statement.")
    for earlier, later in pairwise(statements):
        if _precedes_transaction(later) and not _precedes_transaction(earlier):
            raise InputError(
                f'"{shortened(later.pieces[0], 40)}" does not work inside a transaction. '
                "Put it before the other statements."
            )
    for statement in statements:
        if statement.keyword in _TRANSACTION_WORDS:
            raise InputError(
                f"Leave {statement.keyword} out: Runbell runs all the statements in one "
                "transaction, and commits it."
            )
        for name in statement.parameters:
            if name not in action.params:
                hint = suggestion(name, action.params) or " Add a parameter of that name."
                raise InputError(f"The SQL uses :{name}, which has no value.{hint}")


def _execute(connection: Connection, statement: Statement, action: Sql) -> str:
    """Run one statement, and say what it did."""
    text = statement.for_driver(connection.dialect.paramstyle)
    values = tuple(action.params[name] for name in statement.parameters)
    with connection.exec_driver_sql(text, values) as result:
        if result.returns_rows:
            return _first_rows(result)
        if result.rowcount < 0:
            return f"{statement.keyword}: done."
        return f"{statement.keyword}: {counted(result.rowcount, 'row')} changed."


def _first_rows(result: "CursorResult[*tuple[object, ...]]") -> str:
    lines = ["\t".join(result.keys())]
    count = 0
    # Every row is fetched, since a statement has not finished until its last one.
    for count, row in enumerate(result, 1):
        if count <= _ROWS_SHOWN:
            lines.append("\t".join("NULL" if v is None else shortened(str(v), 200) for v in row))
    return "\n".join([*lines, f"({counted(count, 'row')})"])
