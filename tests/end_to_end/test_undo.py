"""`kill -9` on each side of a change's commit and of its undo's, and undos that race."""

import pytest

from runbell import OnRequest, Sql, Task
from tests.support import add_soon, eventually, soon

VIEW = "UPDATE ads SET views = views + 1 WHERE id = 1"
KILLED_AT_THE_COMMIT = """
import os, signal, sys
from runbell.cli.main import main
from runbell.runners.sql import connections

side, session_class = sys.argv.pop(1), connections._session_class

def dying_class(dialect):
    class Dying(session_class(dialect)):
        def commit(self):
            if side == "after":
                super().commit()
            os.kill(os.getpid(), signal.SIGKILL)
    return Dying

connections._session_class = dying_class
main()
"""

pytestmark = pytest.mark.posix
sides = pytest.mark.parametrize("side", ["before", "after"])


def killed(program, side, *arguments):
    assert program.finish(program.python("-c", KILLED_AT_THE_COMMIT, side, *arguments))[0] == -9


def status(program, *arguments):
    return program.finish(program.launch(*arguments))[0]


def history(scheduler):
    return [(run.state, run.undoes) for run in reversed(scheduler.runs("view"))]


@sides
def test_a_change_for_a_while_that_is_killed_is_taken_back(scheduler, program, database, side):
    scheduler.add(Task("view", OnRequest(), Sql(database.url, VIEW, undo_at=soon(3600))))
    killed(program, side, "run", "view")
    assert database.views() == (side == "after")
    assert [row.after["views"] for row in scheduler.changes("view").rows.shown()] == [1]
    assert status(program, "edit", "view", "--undo-after", "1s") == 0
    with scheduler:
        eventually(lambda: history(scheduler) == [("interrupted", None), ("succeeded", 1)])
    assert database.views() == 0


@sides
def test_an_undo_that_is_killed_is_finished_by_the_next_command(scheduler, program, database, side):
    scheduler.add(Task("view", OnRequest(), Sql(database.url, VIEW)))
    assert status(program, "run", "view") == 0
    killed(program, side, "undo", "view")
    assert database.views() == (side == "before")
    assert status(program, "undo", "view") == 0
    assert history(scheduler) == [("succeeded", None), ("interrupted", 1), ("succeeded", 1)]
    assert database.views() == 0


@sides
def test_a_timed_undo_that_is_killed_is_finished_after_a_restart(scheduler, program, sqlite, side):
    scheduler.add(Task("view", OnRequest(), Sql(sqlite.url, VIEW, undo_at=soon(3600))))
    assert status(program, "run", "view") == 0
    assert status(program, "edit", "view", "--undo-after", "1s") == 0
    killed(program, side, "serve")
    with scheduler:
        eventually(lambda: history(scheduler)[1:] == [("interrupted", 1), ("succeeded", 1)])
    assert sqlite.views() == 0


@sides
def test_a_change_that_was_recovered_exactly_once_can_be_undone(scheduler, program, sqlite, side):
    add_soon(scheduler, "view", Sql(sqlite.url, VIEW, exactly_once=True))
    killed(program, side, "serve")
    with scheduler:
        eventually(lambda: history(scheduler) == [("interrupted", None), ("succeeded", None)])
    changes = [scheduler.changes("view", run).run.number for run in scheduler.runs("view")]
    assert changes == ([1, 1] if side == "after" else [2, 2])
    assert (sqlite.views(), status(program, "undo", "view"), sqlite.views()) == (1, 0, 0)


def test_of_several_undos_at_once_one_is_made(scheduler, program, sqlite):
    scheduler.add(Task("view", OnRequest(), Sql(sqlite.url, VIEW)))
    assert status(program, "run", "view") == 0
    racing = [program.launch("undo", "view") for _ in range(3)]
    assert sorted(program.finish(process)[0] for process in racing) == [0, 1, 1]
    assert history(scheduler) == [("succeeded", None), ("succeeded", 1)]
