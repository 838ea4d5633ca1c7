from datetime import timedelta

import pytest

from runbell import After, At, Cron, MainsPower, OnStart, Sql, Task
from runbell.model.calendars.calendar import Calendar
from tests.simulation import CHANGED, FAILURE, JOB
from tests.support import VirtualClock, utc

BEFORE = At(utc("2027-01-04T00:59"))


@pytest.fixture
def sim(sim):
    sim.scheduler.calendars.set(Calendar("freeze", hours="01:00-03:00"))
    return sim


def test_a_catch_up_waits_for_the_end_and_says_so(sim):
    sim.add("job", BEFORE, except_="freeze")
    sim.start()
    sim.clock.sleep(hours=1.5)
    sim.run_for(minutes=10)
    reason = sim.scheduler.runs("job")[0].reason
    assert reason.startswith("Waiting until Mon 4 Jan 2027 03:00 for its excluded time to end. ")
    assert reason.endswith('in the calendar "freeze".')
    assert reason in sim.scheduler.why("job")
    sim.run_for(hours=2)
    assert sim.starts() == ["03:00:00"]


def test_a_retry_waits_even_if_it_is_of_run_now_which_goes_ahead(sim):
    sim.add("job", At(utc("2027-02-01")), except_="freeze", outcome=FAILURE, retries=1)
    sim.start()
    assert sim.scheduler.blackout("job") is None
    sim.run_for(hours=1.5)
    assert sim.scheduler.blackout("job").until == utc("2027-01-04T03:00")
    sim.scheduler.run_now("job")
    sim.run_for(hours=2)
    assert sim.starts() == ["01:30:00", "03:00:00"]


def test_a_run_that_a_condition_has_delayed_waits(sim):
    sim.unmet = {MainsPower()}
    sim.add("job", BEFORE, except_="freeze", needs=[MainsPower()])
    sim.start()
    sim.run_for(hours=1.5)
    sim.unmet.clear()
    sim.run_for(hours=2)
    assert sim.starts() == ["03:00:00"]


@pytest.mark.usefixtures("steady_clock")
def test_a_run_that_a_full_pool_has_delayed_waits(simulate):
    sim = simulate(workers=1)
    sim.add("long", At(utc("2027-01-04T23:00")), takes=7200)
    sim.add("job", At(utc("2027-01-04T23:30")), except_="2027-01-05")
    sim.start()
    sim.run_for(days=2.1)
    assert [run.started for run in sim.started[1:]] == [utc("2027-01-06")]


def test_on_start_waits(sim):
    sim.add("job", OnStart(), except_="freeze")
    sim.clock.sleep(hours=2)
    sim.clock.boots += 1
    sim.start()
    sim.run_for(hours=2)
    assert sim.starts() == ["03:00:00"]


@pytest.mark.parametrize(("missed", "runs"), [("once", 1), ("skip", 1), ("all", 4)])
def test_followers_that_pile_up_give_one_run_unless_all_are_wanted(sim, missed, runs):
    sim.add("parent", Cron("10,40 1,2 * * *"))
    sim.add("job", After("parent"), except_="freeze", missed=missed)
    sim.start()
    sim.run_for(hours=2.75)
    sim.clock.sleep(minutes=10)
    sim.run_for(hours=1)
    assert (sim.starts("job"), len(sim.history("job"))) == (["03:00:00"] * runs, 4)


def test_a_due_time_at_the_end_takes_the_place_of_the_run_that_waited(sim):
    sim.add("job", Cron("0,59 0,3 * * *"), except_="freeze", overlap="allow")
    sim.start()
    sim.clock.sleep(hours=1.5)
    sim.run_for(hours=2)
    assert sim.history("job") == ["00:59:00 missed", "03:00:00 succeeded"]


def test_latest_ends_the_wait(sim):
    sim.add("job", BEFORE, except_="freeze", latest=timedelta(hours=1))
    sim.clock.sleep(hours=1.5)
    sim.start()
    sim.run_for(hours=2)
    assert sim.scheduler.runs("job")[0].reason.endswith(
        "Then it was waiting for its excluded time to end. This task starts at most 1 hour late."
    )


@pytest.mark.parametrize(("hours", "start"), [("01:00-04:00", "04:00"), ("05:00-06:00", "02:00")])
def test_a_waiting_run_follows_a_change_of_its_calendar(sim, hours, start):
    sim.add("job", BEFORE, except_="freeze")
    sim.clock.sleep(hours=1.5)
    sim.start()
    sim.run_for(minutes=30)
    sim.scheduler.calendars.set(Calendar("freeze", hours=hours))
    sim.run_for(hours=3)
    assert sim.starts() == [f"{start}:00"]


def test_a_waiting_run_starts_when_the_task_no_longer_leaves_the_time_out(sim):
    sim.add("job", BEFORE, except_="freeze")
    sim.clock.sleep(hours=1.5)
    sim.start()
    sim.run_for(minutes=30)
    sim.scheduler.replace(Task("job", BEFORE, JOB))
    sim.run_for(hours=3)
    assert sim.starts() == ["02:00:00"]


def test_an_undo_keeps_its_time(sim):
    action = Sql("${secret:ads}", "DELETE FROM ads WHERE id = 1", undo_after=timedelta(hours=1))
    sim.add("job", BEFORE, action, except_="freeze", outcome=CHANGED)
    sim.start()
    sim.run_for(hours=4)
    assert sim.starts() == ["00:59:00", "01:59:00"]


def test_a_weekend_or_a_skip_is_no_silence_to_warn_of(sim):
    sim.add("job", Cron("0 9 * * *"), only="workdays:US", warn_after=timedelta(hours=26))
    sim.scheduler.skip("job", utc("2027-01-06T09:00"))
    sim.start()
    sim.run_for(hours=10)
    for _ in range(9):
        sim.clock.sleep(hours=22.9)
        sim.run_for(hours=0.2)
        sim.clock.sleep(hours=0.9)
    assert [title for title in sim.told() if "no success" in title] == []


def test_excluded_time_excuses_a_silence_only_once(sim):
    sim.add("parent", At(utc("2028-01-01")))
    sim.add("job", After("parent"), except_="freeze", warn_after=timedelta(hours=2))
    sim.start()
    sim.run_for(hours=4.9)
    assert sim.told() == []
    sim.run_for(hours=0.2)
    assert sim.told() == ["job has had no success for 2 hours"]


def test_the_end_of_the_holiday_data_is_told_beforehand_and_needs_attention(simulate):
    sim = simulate(clock=VirtualClock("2035-11-30"))
    sim.add("job", Cron("0 9 * * *"), only="workdays:IN")
    sim.start()
    assert (sim.told(), sim.scheduler.task("job").needs_attention) == ([], False)
    sim.clock.sleep(days=3)
    sim.run_for(minutes=5)
    assert "job will stop running" in sim.told()
    assert sim.scheduler.task("job").needs_attention
    sim.clock.sleep(days=40)
    sim.run_for(minutes=5)
    record = sim.scheduler.task("job")
    assert (record.state, record.needs_attention) == ("active", True)
    assert [title for title in sim.told() if "stop" in title] == [
        "job will stop running",
        "job has stopped running",
    ]
    assert "known only until the end of 2035. So nothing starts" in sim.scheduler.why("job")
    sim.scheduler.replace(Task("job", Cron("0 9 * * *"), JOB))
    assert not sim.scheduler.task("job").needs_attention
