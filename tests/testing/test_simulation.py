import asyncio
import gc
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from runbell import (
    After,
    At,
    Call,
    Command,
    Cron,
    Every,
    Http,
    InputError,
    MainsPower,
    OnRequest,
    OnStart,
    PathExists,
    Remind,
    RunbellError,
    RunChanged,
    Scheduler,
    Shell,
    Sql,
    Task,
    TaskChanged,
    UnknownTaskError,
)
from runbell.engine.loop import Loop
from runbell.templates import template
from runbell.testing import Simulation
from tests.support import utc

MONDAY = utc("2027-01-04T00:00")
NIGHTLY = Cron("0 2 * * *")
HOURLY = Cron("0 * * * *")
JOB = Command(["job"])


@pytest.fixture
def simulation():
    with Simulation(start=MONDAY) as made:
        yield made


@pytest.fixture
def add(simulation):
    def add(name, when=NIGHTLY, action=JOB, **policies):
        simulation.scheduler.add(Task(name, when, action, **policies))

    return add


def told(runs):
    return [f"{run.started or run.due:%H:%M:%S} {run.task} {run.state}" for run in runs]


def published(ads):
    return ads.column("SELECT ads_id FROM ads WHERE NOT is_del")


def history(simulation):
    return told(reversed(simulation.scheduler.history()))


def test_calls_run_in_order_with_their_due_times(simulation, add):
    calls = []
    note = Call(lambda context: calls.append((context.task, context.due, simulation.now)))
    add("nightly", NIGHTLY, note)
    add("weekly", Cron("0 12 * * wed"), note)
    simulation.advance(timedelta(days=7))
    expected = [("nightly", utc(f"2027-01-{day:02}T02:00")) for day in range(4, 11)]
    expected.insert(3, ("weekly", utc("2027-01-06T12:00")))
    assert calls == [(task, due, due) for task, due in expected]
    assert simulation.now == utc("2027-01-11T00:00")


def test_idle_time_and_an_unmet_condition_take_no_turns(simulation, add, monkeypatch):
    turns, step = [], Loop.step
    monkeypatch.setattr(Loop, "step", lambda loop: turns.append(1) or step(loop))
    add("nightly")
    add("plugged in", needs=[MainsPower()])
    simulation.set_condition(MainsPower(), met=False)
    assert [run.task for run in simulation.advance("7d")] == ["nightly"] * 7
    assert len(turns) < 100
    simulation.set_condition(MainsPower(), met=True)
    assert told(simulation.advance("1s")) == ["00:00:00 plugged in succeeded"]


def test_a_condition_is_known_by_its_path_as_typed(simulation, add):
    add("job", needs=[PathExists("inbox")])
    simulation.set_condition(PathExists("inbox"), met=False)
    assert simulation.advance("1d") == []


@pytest.mark.parametrize(
    "given",
    [
        {"start": datetime(2027, 3, 27), "tz": "Europe/Berlin"},
        {"start": datetime(2027, 3, 27, tzinfo=ZoneInfo("Europe/Berlin"))},
    ],
)
def test_triggers_follow_the_simulated_zone_through_daylight_saving(given):
    with Simulation(**given) as simulation:
        simulation.scheduler.add(Task("job", Cron("0 9 * * *"), JOB))
        runs = simulation.advance_to(datetime(2027, 3, 28, 9))
    assert [run.due for run in runs] == [utc("2027-03-27T08:00"), utc("2027-03-28T07:00")]


def test_nothing_but_calls_is_really_done(simulation, add, tmp_path, ads, web):
    (tmp_path / "papers").mkdir()
    (tmp_path / "copies").mkdir()
    add("shell", action=Shell(f"echo > {tmp_path / 'made'}"), must_print="never", ping=web.url)
    add("sql", action=Sql(ads.url, "UPDATE ads SET is_del = 0 WHERE ads_id = 'ad_1'"))
    add("http", action=Http(web.url, headers={"Key": "${secret:missing}"}))
    folders = {"folder": tmp_path / "papers", "to": tmp_path / "copies"}
    simulation.scheduler.add(template("backup").task(simulation.scheduler, "backup", **folders))
    runs = simulation.advance("1d")
    assert {run.task: run.state for run in runs} == dict.fromkeys(
        ["shell", "sql", "http", "backup"], "succeeded"
    )
    assert simulation.scheduler.output(runs[0]) == b"Simulated: the action was not run.\n"
    assert (ads.updates(), web.received, list(tmp_path.glob("copies/*"))) == ([], [], [])
    assert not (tmp_path / "made").exists()


def test_it_starts_no_thread_not_even_for_a_ping_or_an_alert(simulation, add, web):
    before = set(threading.enumerate())
    add("job", HOURLY, ping=web.url, wake=True, overlap="queue")
    add("plants", HOURLY, Remind("Water them"))
    simulation.scheduler.alerts.add(web.url.replace("http", "json"))
    simulation.scheduler.subscribe(lambda event: None)
    simulation.fail("job")
    simulation.set_duration("job", "90m")
    simulation.advance("4h")
    simulation.scheduler.stop_run("job")
    simulation.scheduler.send_notices()
    assert {"job failed", "plants"} <= {notice.title for notice in simulation.scheduler.notices()}
    assert set(threading.enumerate()) <= before


def test_it_loads_no_qt_and_leaves_nothing_behind_whatever_the_variables_say(tmp_path, web):
    program = """
import sys
from runbell import *
from runbell.testing import Simulation
with Simulation() as simulation:
    simulation.scheduler.secrets.set("key", "a long secret")
    simulation.scheduler.add(Task("job", Every("1h"), Call(print, ["hello"]), notify="always"))
    assert len(simulation.advance("2h")) == 2
assert not {"PySide6", "keyring", "jeepney", "redis"} & sys.modules.keys()
"""
    places = dict.fromkeys(["HOME", "USERPROFILE", "RUNBELL_HOME", "TMPDIR"], str(tmp_path))
    shared = {"RUNBELL_STORE": web.url.replace("http", "redis"), "RUNBELL_PING": web.url}
    subprocess.run([sys.executable, "-c", program], env=os.environ | places | shared, check=True)
    assert (list(tmp_path.iterdir()), web.received) == ([], [])


def test_its_scratch_folder_goes_with_it_even_if_a_job_refers_to_it():
    def simulate():
        with Simulation() as simulation:
            simulation.scheduler.add(Task("job", HOURLY, Call(id, [simulation])))
            simulation.advance("1h")
        return simulation.scheduler.home.folder

    folder = simulate()
    gc.collect()
    assert not folder.exists()


def test_an_action_can_really_run(simulation, add, ads):
    ads.connection.execute("DROP TRIGGER note")
    add("sql", action=Sql(ads.url, "UPDATE ads SET is_del = 0 WHERE ads_id = 'ad_1'"))
    simulation.really_run("sql")
    simulation.advance("1d")
    assert published(ads) == ["ad_1"]
    assert simulation.scheduler.undo("sql").state == "succeeded"
    assert published(ads) == []


def test_a_pretended_change_for_a_while_gets_its_undo(simulation, add, ads):
    ads.connection.execute("DROP TRIGGER note")
    change = "UPDATE ads SET is_del = 0 WHERE ads_id = 'ad_1'"
    add("sale", action=Sql(ads.url, change, undo_after="3h"))
    runs = simulation.advance("3h")
    assert published(ads) == []
    runs += simulation.advance("3h")
    assert told(runs) == ["02:00:00 sale succeeded", "05:00:00 sale succeeded"]
    assert runs[1].undoes == runs[0].number


def test_a_stand_in_gives_values_to_the_next_step(simulation, add):
    add("dump")
    add("copy", After("dump"), Call(lambda context: print("copying", context.values["file"])))
    simulation.stand_in("dump", lambda context: {"file": f"{context.due:%F}.sql"})
    simulation.set_duration("dump", "20m")
    runs = simulation.advance("1d")
    assert told(runs) == ["02:00:00 dump succeeded", "02:20:00 copy succeeded"]
    assert simulation.scheduler.output(runs[1]) == b"copying 2027-01-04.sql\n"


def test_failures_are_retried_after_their_delays(simulation, add):
    add("job", retries=3, retry_delay="1m")
    simulation.fail("job", times=2)
    assert told(simulation.advance("1d")) == [
        "02:00:00 job failed",
        "02:01:00 job failed",
        "02:03:00 job succeeded",
    ]


def test_a_job_that_takes_time_overlaps_and_times_out(simulation, add):
    add("job", HOURLY, timeout="90m")
    simulation.set_duration("job", "2h")
    simulation.advance("3h")
    assert history(simulation) == [
        "01:00:00 job timed_out",
        "02:00:00 job skipped",
        "03:00:00 job running",
    ]


def test_sleep_misses_times_unless_the_task_wakes_the_computer(simulation, add):
    add("hourly", HOURLY, missed="skip")
    add("waker", Cron("30 2 * * *"), wake=True)
    add("late", Cron("0 3 * * *"))
    assert told(simulation.sleep("4h30m")) == ["02:30:00 waker succeeded"]
    assert told(simulation.advance("1m")) == ["04:30:15 late succeeded"]
    missed = simulation.scheduler.runs("hourly")
    assert [(run.state, run.count) for run in missed] == [("missed", 2), ("missed", 2)]
    assert "asleep" in missed[0].reason


@pytest.mark.parametrize(("how", "state"), [("shut_down", "stopped"), ("crash", "interrupted")])
def test_downtime_ends_jobs_and_is_followed_by_a_boot(simulation, add, how, state):
    add("long", At(utc("2027-01-04T00:30")))
    add("nightly")
    add("boot", OnStart("1m"))
    simulation.set_duration("long", "5h")
    simulation.advance("1h")
    assert getattr(simulation, how)("2h") == []
    assert told(simulation.advance("5m")) == [
        "03:00:15 nightly succeeded",
        "03:01:00 boot succeeded",
    ]
    assert simulation.scheduler.runs("long")[0].state == state


@pytest.mark.parametrize(
    ("wait", "state", "time"),
    [(True, "succeeded", "01:00"), (timedelta(minutes=5), "stopped", "00:05")],
)
def test_a_stop_can_wait_for_jobs(simulation, add, wait, state, time):
    add("job", OnRequest())
    simulation.set_duration("job", "1h")
    run = simulation.scheduler.run_now("job")
    simulation.scheduler.stop(wait=wait)
    assert (simulation.scheduler.refresh(run).state, f"{simulation.now:%H:%M}") == (state, time)
    assert not simulation.scheduler.is_started


def test_run_now_and_its_followers_wait_for_nothing(simulation, add):
    add("first", OnRequest())
    add("second", After("first"))
    add("third", After("second"), needs=[MainsPower()])
    simulation.set_duration("second", "1h")
    simulation.set_condition(MainsPower(), met=False)
    run = simulation.scheduler.run_now("first")
    assert run.state == "succeeded"
    steps = simulation.scheduler.run_followers(run)
    assert [(step.task, step.state) for step in steps] == [
        ("second", "succeeded"),
        ("third", "waiting"),
    ]


def test_a_backfill_runs_as_time_advances(simulation, add):
    add("job")
    simulation.scheduler.backfill("job", utc("2027-01-01T00:00"), MONDAY)
    assert [run.due.day for run in simulation.advance("1m")] == [1, 2, 3]


def test_a_subscriber_hears_at_once_and_can_act(simulation, add):
    events = []

    def on_event(event):
        events.append(event)
        if isinstance(event, RunChanged) and event.run.state == "failed":
            simulation.scheduler.run_now("mend")

    unsubscribe = simulation.scheduler.subscribe(on_event)
    add("job")
    assert [type(event) for event in events] == [TaskChanged]
    add("mend", OnRequest())
    simulation.fail("job")
    assert told(simulation.advance("1d")) == ["02:00:00 job failed", "02:00:00 mend succeeded"]
    unsubscribe()
    assert told(simulation.advance("1d")) == ["02:00:00 job failed"]


def test_a_job_can_change_the_schedule_but_not_the_time(simulation, add):
    add("planner", action=Call(lambda: add("soon", At(simulation.now + timedelta(minutes=1)))))
    add("meddler", Cron("0 3 * * *"), Call(lambda: simulation.advance("1h")))
    runs = simulation.advance("1d")
    assert told(runs)[1:] == ["02:01:00 soon succeeded", "03:00:00 meddler failed"]
    assert "Do that from the test" in runs[2].reason


def test_coroutines_run_also_from_an_async_test(simulation, add):
    async def job():
        await asyncio.sleep(0)

    async def test():
        return simulation.advance("1d")

    add("job", action=Call(job))
    assert told(simulation.advance("1d") + asyncio.run(test())) == ["02:00:00 job succeeded"] * 2


def test_ctrl_c_in_a_job_reaches_the_test(simulation, add):
    def job():
        raise KeyboardInterrupt

    add("job", Every("1m"), Call(job))
    with pytest.raises(KeyboardInterrupt):
        simulation.advance("7d")


def test_an_applications_tasks_run_without_its_store_or_its_workers(simulation, home):
    application, calls = Scheduler(home), []

    @application.schedule(NIGHTLY, queue="reports", host="east")
    def report(context):
        calls.append(context.due)

    simulation.sync(application, Task("after", After("report"), JOB))
    assert [run.task for run in simulation.advance("1d")] == ["report", "after"]
    assert (calls, application.tasks()) == ([datetime(2027, 1, 4, 2, tzinfo=UTC)], [])


def test_mistakes_are_refused(simulation, add):
    add("backup")
    with pytest.raises(UnknownTaskError, match='Did you mean "backup"'):
        simulation.fail("bakup")
    for length in (7, timedelta(days=-1)):
        with pytest.raises(InputError, match="Give a length of time"):
            simulation.advance(length)
    with pytest.raises(InputError, match="cannot advance"):
        simulation.advance_to(utc("2027-01-03T00:00"))
    with pytest.raises(RunbellError, match="for ever"):
        simulation.scheduler.run()


def test_the_due_time_is_filled_in_by_the_simulated_zone():
    with Simulation(start=datetime(2027, 1, 18), tz="Asia/Kathmandu") as simulation:
        simulation.scheduler.add(Task("tea", Cron("0 9 * * *"), Remind("It is ${due:%H:%M}")))
        simulation.advance("10 hours")
        (notice,) = simulation.scheduler.notices()
        assert notice.body == "It is 09:00"
