"""One-off changes in real processes: Run now with no scheduler, and SIGTERM in the middle."""

import pytest

from runbell import At, Sql, Task
from runbell.model.run import Hold
from tests.support import add_soon, eventually, run_in_state, soon, until

VIEW = "UPDATE ads SET views = views + 1 WHERE id = 1"


def test_run_now_takes_the_place_of_the_time_and_says_so(scheduler, program, database):
    scheduler.add(Task("view", At(soon(3600)), Sql(database.url, VIEW)))
    status, _, err = program.finish(program.launch("run", "view"))
    assert (status, err.partition(",")[0]) == (0, "It will not run again at its time")
    assert (scheduler.task("view").state, database.views()) == ("done", 1)


def test_with_no_scheduler_changes_run_one_at_a_time(scheduler, program, database):
    names = ["first", "second", "third"]
    scheduler.add(*(Task(name, At(soon(3600)), Sql(database.url, VIEW)) for name in names))
    database.hold()
    program.launch("run", "first")
    eventually(database.is_holding_one_up)
    for name in names[1:]:
        scheduler.run_now(name)
    until(scheduler, lambda: [r.hold for r in scheduler.runs()][:2] == [Hold.EARLIER_CHANGE] * 2)
    database.release()
    first, second, third = (run_in_state(scheduler, name) for name in names)
    assert first.ended <= second.started < second.ended <= third.started


@pytest.mark.parametrize("how", ["exactly_once", "safe_to_repeat"])
def test_a_change_that_sigterm_cuts_short_is_applied_at_the_next_start(
    scheduler, program, database, how
):
    action = Sql(database.url, VIEW, exactly_once=how == "exactly_once")
    database.hold()
    first = program.serve()
    add_soon(scheduler, "view", action, safe_to_repeat=how == "safe_to_repeat")
    eventually(database.is_holding_one_up)
    first.terminate()
    assert program.finish(first)[0] == 0
    database.release()
    program.serve()
    run_in_state(scheduler, "view")
    assert [run.state for run in scheduler.runs()] == ["succeeded", "stopped"]
    assert database.views() == 1
