"""Counts that guard what the benchmarks measure."""

import cProfile
import json
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import runbell
from runbell import Call, Command, Cron, OnStart, Remind, RunState, Scheduler, Task
from runbell.engine.retention import prune
from runbell.model.cron import times
from runbell.model.run import Origin, Run
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.edits import new_record
from runbell.runners.job import Job
from runbell.service.deployment import open_deployment
from runbell.store.sqlite import database
from runbell.system.clock import Clock
from runbell.transfer.formats.toml.writing import write_toml
from tests.simulation import Simulation
from tests.support import ended, seconds, until, utc

YEARLY = Cron("0 0 1 6 *")


@pytest.fixture
def work(monkeypatch):
    """Counts the statements that stores are sent, and the steps that SQLite takes for them."""
    counts, connect = Counter(), database._connect

    def counting(path):
        connection = connect(path)
        connection.set_trace_callback(lambda _: counts.update(["statements"]))
        connection.set_progress_handler(lambda: counts.update(["steps"]), 1)
        return connection

    monkeypatch.setattr(database, "_connect", counting)
    return counts


def costs_among(others, folder, work):
    sim = Simulation(folder, history_limit=5)
    sim.add("job", YEARLY)
    sim.scheduler.add(*(Task(f"other {n}", YEARLY, Remind("hello")) for n in range(others)))
    drafts = [Draft(record, sim.writer.circumstances()) for record in sim.scheduler.tasks()]
    for draft in drafts * 5:
        draft.add(sim.clock.now(), RunState.SUCCEEDED, output_size=10)
    sim.deployment.store.commit([draft.change() for draft in drafts])
    sim.start()
    steps = {
        "fire": lambda: (sim.scheduler.run_now("job"), sim.run_for(), prune(sim.deployment, [1])),
        "edit": lambda: (sim.scheduler.replace(Task("job", YEARLY, Remind("new"))), sim.run_for()),
        "pause": lambda: (sim.scheduler.pause("job"), sim.run_for()),
        "history": lambda: (sim.scheduler.runs("job"), sim.scheduler.why("job")),
        "add": lambda: (sim.add("new", YEARLY), sim.run_for()),
        "remove": lambda: (sim.scheduler.remove("new"), sim.run_for()),
        "idle": lambda: sim.run_for(minutes=1),
    }
    costs = {}
    for name, step in steps.items():
        work.clear()
        step()
        costs[name] = dict(work)
    sim.crash()
    return costs


def test_what_concerns_one_task_costs_the_store_the_same_among_many(tmp_path, work):
    few, many = (costs_among(others, tmp_path / str(others), work) for others in (3, 300))
    assert few == many
    assert all(cost["steps"] for cost in few.values())


def test_tasks_that_differ_only_in_their_times_of_day_share_one_search(scheduler):
    times._due_day_after.cache_clear()
    leap_days = [Cron(f"{minute} 3 29 2 *") for minute in range(60)]
    scheduler.add(*(Task(when.expr, when, Call("os:getpid")) for when in leap_days))
    assert times._due_day_after.cache_info().misses == 1


def test_list_loads_no_library_that_it_has_no_use_for(scheduler):
    scheduler.add(Task("job", YEARLY, Remind("hello")))
    program = (
        "import json, sys; from runbell.cli.main import run; run(sys.argv[1:]); "
        "print(json.dumps(list(sys.modules)))"
    )
    command = [sys.executable, "-c", program, "list", "--home", scheduler.home.folder]
    loaded = set(json.loads(subprocess.check_output(command).splitlines()[-1]))
    heavy = (
        "PySide6 alembic croniter dateutil sqlglot httpx keyring apprise bs4 psutil rich.console "
        "pydantic"
    )
    assert {name for name in loaded if ".cli.commands." in name} == {
        "runbell.cli.commands.list_show"
    }
    assert loaded & {*heavy.split(), "runbell.transfer.importing"} == set()


def test_serve_loads_no_pydantic_and_leaves_import_as_it_was(scheduler, tmp_path):
    (tmp_path / "probe.py").write_text(
        "import sys\n"
        "def look(): return __import__.__name__, {'pydantic', 'plistlib'} & set(sys.modules)"
    )
    scheduler.add(Task("job", OnStart(), Call("probe:look", folder=tmp_path)))
    command = [sys.executable, "-m", "runbell", "--home", scheduler.home.folder, "serve"]
    with subprocess.Popen([*command, "--drain", "5s"], stderr=subprocess.DEVNULL) as process:
        try:
            until(scheduler, lambda: scheduler.task("job").last)
        finally:
            process.terminate()
    assert scheduler.output(scheduler.task("job").last) == b"('__import__', set())\n"


def calls_to_export(count, width):
    at = Circumstances(utc("2027-01-04"), ZoneInfo("UTC"))
    action = Call("os:getpid", [list(range(width)), {str(key): key for key in range(width)}])
    records = [new_record(Task(str(n), YEARLY, action), at) for n in range(count)]
    with cProfile.Profile() as profile:
        write_toml(records, at.zone)
    return sum(entry.callcount for entry in profile.getstats())


def test_an_export_costs_in_step_with_the_number_of_tasks_and_their_size():
    assert calls_to_export(200, 1) < 2.1 * calls_to_export(100, 1)
    assert calls_to_export(1, 400) < 2.1 * calls_to_export(1, 200)


def calls_to_perform(action, runners):
    """Those of libraries count too, since a walk through `os.environ` is made of them."""
    task = Task("job", YEARLY, action)
    run = Run(1, 1, "job", Origin.SCHEDULE, utc("2027-01-04"), RunState.RUNNING)
    runners.perform(Job(run, task))
    with cProfile.Profile() as profile:
        outcome = runners.perform(Job(run, task))
    assert outcome.state is RunState.SUCCEEDED
    return sum(entry.callcount for entry in profile.getstats())


@pytest.fixture
def runners(home):
    with closing(open_deployment(home, Clock(), {}).make_runners()) as runners:
        yield runners


def test_a_plain_call_takes_few_calls_however_many_variables_there_are(runners, monkeypatch):
    for number in range(500):
        monkeypatch.setenv(f"VARIABLE_{number}", "value")
    assert calls_to_perform(Call("tests.jobs:nothing"), runners) < 90


def test_a_plain_command_goes_through_the_variables_only_to_start(runners, monkeypatch):
    few = calls_to_perform(Command(["true"]), runners)
    for number in range(500):
        monkeypatch.setenv(f"VARIABLE_{number}", "value")
    # `Popen` takes nine calls to encode each.
    assert calls_to_perform(Command(["true"]), runners) - few < 500 * 14


def own_calls(work):
    """Those of libraries are left out, since they change from release to release."""
    with cProfile.Profile() as profile:
        work()
    source = Path(runbell.__file__).parent
    return sum(
        entry.callcount
        for entry in profile.getstats()
        if (file := Path(getattr(entry.code, "co_filename", ""))).is_relative_to(source)
        and not file.is_relative_to(source / "testing")
    )


def test_a_plain_task_takes_few_calls_to_add_and_to_run(tmp_path):
    sim = Simulation(tmp_path, workers=32)
    tasks = [Task(f"job {n}", Cron("1 * * * *"), Command(["job"])) for n in range(320)]
    to_add = own_calls(lambda: sim.scheduler.add(*tasks))
    sim.start()
    sim.run_for(seconds=59)
    to_run = own_calls(lambda: sim.run_for(seconds=2))
    sim.crash()
    assert len(sim.started) == 320
    assert to_add < 320 * 130
    assert to_run < 320 * 190


def test_a_plain_command_takes_few_calls_of_our_own(runners):
    task = Task("job", YEARLY, Command(["true"]))
    run = Run(1, 1, "job", Origin.SCHEDULE, utc("2027-01-04"), RunState.RUNNING)
    runners.perform(Job(run, task))
    assert own_calls(lambda: runners.perform(Job(run, task))) < 90


def test_tasks_that_ran_with_the_same_variables_hold_one_list_of_them(scheduler, home):
    scheduler.add(*(Task(name, YEARLY, Call("os:getpid")) for name in "ab"))
    for name in "ab":
        ended(scheduler, scheduler.run_now(name))
    one, other = (record.progress.worked_with.variables for record in Scheduler(home).tasks())
    assert "PATH=" in one
    assert one is other


def test_a_turn_sends_few_statements_however_many_jobs_it_starts(tmp_path, work):
    sim = Simulation(tmp_path, workers=32)
    sim.scheduler.add(*(Task(f"job {n}", Cron("1 * * * *"), Command(["job"])) for n in range(32)))
    sim.start()
    sim.run_for(seconds=59)
    sim.clock.tick(seconds(1))
    work.clear()
    sim.loop.step()
    statements = work["statements"]
    sim.crash()
    assert len(sim.started) == 32
    # The trigger that adds up output is reported for each run.
    assert statements - 32 < 18


def test_a_scheduler_that_has_started_lists_its_tasks_without_reading_them_again(scheduler):
    scheduler.add(*(Task(f"job {n}", YEARLY, Remind("hello")) for n in range(200)))
    stored = scheduler.tasks()
    scheduler.start()
    scheduler.replace(Task("job 0", YEARLY, Remind("new")))
    first, second = scheduler.tasks(), scheduler.tasks()
    assert first[0].task.action == Remind("new")
    assert [record.task for record in first[1:]] == [record.task for record in stored[1:]]
    assert all(one is other for one, other in zip(first[1:], second[1:], strict=True))


def test_the_tasks_that_a_scheduler_holds_are_listed_as_the_store_has_them(sim, home):
    for name in ("plain", "removed", "paused"):
        sim.add(name, Cron("* * * * *"))
    sim.start()
    sim.run_for(minutes=2)
    sim.scheduler.remove("removed")
    sim.scheduler.pause("paused")
    sim.add("new", YEARLY)
    store = sim.deployment.store
    assert [record.name for record in store.records()] == ["plain", "paused", "new"]
    assert store.records() == Scheduler(home).tasks()


def test_scheduling_loads_no_runner_or_library_that_its_tasks_do_not_use(scheduler):
    scheduler.add(Task("job", YEARLY, Call("os:getpid")))
    program = (
        "import json, sys; from runbell import Scheduler\n"
        "with Scheduler(sys.argv[1]): pass\n"
        "print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, scheduler.home.folder])
    unused = (
        "PySide6.QtGui alembic croniter dateutil sqlglot httpx keyring apprise holidays redis rq "
        "runbell.runners.command runbell.runners.sql runbell.runners.http runbell.transfer"
    )
    assert set(json.loads(output)).intersection(unused.split()) == set()
