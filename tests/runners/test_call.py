import sys
from datetime import datetime

import pytest

from runbell import Call, Cron, InputError, Remind, Scheduler, Task
from tests import jobs
from tests.support import ended, run_in_state, seconds, until

DAILY = Cron("@daily")


def test_a_function_is_stored_by_path_and_called_with_its_arguments(scheduler, perform):
    _, output = perform(Call(jobs.echo, args=[1, "two"], kwargs={"three": [3]}))
    assert output == "((1, 'two'), {'three': [3]})\n"
    assert scheduler.task("job").task.action.function == "tests.jobs:echo"


def test_a_coroutine_function_is_awaited(perform):
    assert perform(Call(jobs.answer))[1] == "42\n"


def test_a_parameter_named_context_gets_the_due_time(perform):
    run, output = perform(Call(jobs.describe))
    assert output == f"job {run.due.isoformat()} 1\n"


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (jobs.fail, "It raised ValueError: no good."),
        (jobs.leave, "It raised SystemExit: 3."),
        (jobs.leave_later, "It raised SystemExit: 3."),
        (
            "gone:run",
            "\"gone:run\" cannot be imported: ModuleNotFoundError: No module named 'gone'.",
        ),
    ],
)
def test_whatever_a_call_raises_fails_its_run_and_nothing_else(perform, function, reason):
    run, output = perform(Call(function))
    assert (run.state, run.reason) == ("failed", reason)
    assert output.startswith("Traceback")
    assert perform(Call(jobs.nothing), name="next")[0].state == "succeeded"


@pytest.mark.parametrize("function", [jobs.wait_to_be_stopped, jobs.never_return])
def test_a_timeout_reaches_a_call(perform, function):
    assert perform(Call(function), timeout=seconds(0.1))[0].state == "timed_out"


def test_a_call_that_does_not_listen_stays_running_until_it_returns(scheduler, begin, perform):
    run = begin(Call(jobs.wait_for, args=["deaf"]))
    run_in_state(scheduler, "job", "running")
    scheduler.stop_run("job")
    perform(Call(jobs.nothing), name="meanwhile")
    assert scheduler.refresh(run).state == "running"
    jobs.signals["deaf"].set()
    assert ended(scheduler, run).state == "stopped"


def test_modules_of_one_name_in_two_folders_are_kept_apart(perform, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in ("north", "south"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "chores.py").write_text(f"def run(): return {name!r}")
        assert perform(Call("chores:run", folder=tmp_path / name), name)[1] == f"{name}\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (Call(lambda: None), "lambda"),
        (Call([].append, args=[1]), "cannot be imported by name"),
        (Call(jobs.echo, args=[datetime(2027, 1, 1)]), "stored as JSON"),
        (Call("tests.jobs.echo"), "module:function"),
    ],
)
def test_a_call_that_cannot_be_stored_is_refused(scheduler, call, message):
    with pytest.raises(InputError, match=message):
        scheduler.add(Task("job", DAILY, call))


def test_a_scheduler_in_memory_takes_any_callable_with_any_arguments():
    first, second, token = [], [], object()
    with Scheduler() as scheduler:
        for _ in range(2):
            scheduler.add(
                Task("first", DAILY, Call(first.append, args=[token])),
                Task("second", DAILY, Call(list.append, args=[second, token])),
            )
        for name in ("first", "second"):
            ended(scheduler, scheduler.run_now(name))
    assert first == second == [token]


def test_a_reminder_becomes_a_notice_with_its_text(scheduler, begin):
    begin(Remind("Stretch <b>now</b>"), name="Break", notify="never")
    (notice,) = until(scheduler, scheduler.notices)
    assert (notice.title, notice.body, notice.trouble) == ("Break", "Stretch <b>now</b>", False)
