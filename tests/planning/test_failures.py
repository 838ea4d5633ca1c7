import pytest

from runbell import At, Cron, Every, Remind, Task
from runbell.planning.lifecycle import retry_delay
from tests.simulation import FAILURE, FOR_EVER, SUCCESS
from tests.support import seconds, utc

ONCE = At(utc("2027-01-04T00:00:10"))


def test_a_failure_is_not_retried_by_default(sim):
    sim.add("job", ONCE, outcome=FAILURE)
    sim.start()
    sim.run_for(minutes=2)
    assert sim.history("job") == ["00:00:10 failed"]


def test_each_retry_is_its_own_record_after_a_doubling_delay(sim):
    sim.add("job", ONCE, outcome=FAILURE, retries=3)
    sim.start()
    sim.run_for(minutes=10)
    assert sim.starts() == ["00:00:10", "00:00:40", "00:01:40", "00:03:40"]
    assert [(run.attempt, run.state) for run in sim.scheduler.runs()] == [
        (attempt, "failed") for attempt in (4, 3, 2, 1)
    ]


@pytest.mark.parametrize(
    ("first", "attempt", "delay"), [(30, 5, 480), (30, 6, 900), (30, 1000, 900), (3600, 3, 3600)]
)
def test_the_delay_stops_doubling_at_fifteen_minutes(first, attempt, delay):
    task = Task("job", ONCE, Remind("hello"), retry_delay=seconds(first))
    assert retry_delay(task, attempt) == seconds(delay)


def test_a_pending_retry_survives_a_crash_and_holds_no_thread(simulate):
    sim = simulate(workers=1)
    sim.add("job", ONCE, outcome=FAILURE, retries=1)
    sim.add("other", At(utc("2027-01-04T00:00:11")))
    sim.start()
    sim.run_for(seconds=12)
    sim.crash()
    sim.outcomes["job"] = SUCCESS
    sim.start()
    sim.run_for(minutes=1)
    assert sim.starts() == ["00:00:10", "00:00:11", "00:00:40"]
    assert sim.history("job") == ["00:00:10 failed", "00:00:10 succeeded"]


def test_a_newer_due_time_replaces_a_pending_retry(sim):
    sim.add("job", Every(seconds(20)), outcome=FAILURE, retries=1)
    sim.start()
    sim.run_for(seconds=40)
    assert sim.history("job") == [
        "00:00:20 failed",
        "00:00:20 skipped",
        "00:00:40 failed",
        "00:00:40 waiting",
    ]


def test_a_timeout_stops_the_job_and_can_be_retried(sim):
    sim.add("job", ONCE, takes=FOR_EVER, timeout=seconds(7), retries=1)
    sim.start()
    sim.run_for(minutes=2)
    assert sim.history("job") == ["00:00:10 timed_out"] * 2
    assert sim.scheduler.runs()[0].duration == seconds(7)


def test_time_asleep_does_not_count_towards_a_timeout(sim):
    sim.add("job", ONCE, takes=5, timeout=seconds(7))
    sim.start()
    sim.run_for(seconds=11)
    sim.clock.sleep(hours=8)
    sim.run_for(seconds=10)
    assert sim.history("job") == ["00:00:10 succeeded"]


def test_a_run_that_was_stopped_is_not_retried(sim):
    sim.add("job", ONCE, takes=FOR_EVER, retries=3)
    sim.start()
    sim.run_for(seconds=11)
    sim.scheduler.stop_run("job")
    sim.run_for(minutes=2)
    assert sim.history("job") == ["00:00:10 stopped"]


def crash_during_a_run(sim):
    sim.run_for(seconds=20)
    sim.crash()
    sim.start()


def test_a_run_in_flight_at_a_crash_is_interrupted_announced_and_not_repeated(sim):
    sim.add("job", ONCE, takes=FOR_EVER, retries=3)
    sim.start()
    crash_during_a_run(sim)
    sim.run_for(minutes=2)
    assert sim.history("job") == ["00:00:10 interrupted"]
    assert sim.told() == ["job was interrupted"]


def test_an_interrupted_run_shows_as_such_before_any_scheduler_is_back(sim):
    sim.add("job", ONCE, takes=FOR_EVER)
    sim.start()
    sim.run_for(seconds=11)
    assert sim.history("job") == ["00:00:10 running"]
    sim.crash()
    assert sim.history("job") == ["00:00:10 interrupted"]


def test_a_run_that_is_safe_to_repeat_is_repeated_but_not_for_ever(sim):
    sim.add("job", ONCE, takes=FOR_EVER, safe_to_repeat=True)
    sim.start()
    for _ in range(15):
        crash_during_a_run(sim)
    assert sim.history("job") == ["00:00:10 interrupted"] * 11


def test_a_crash_in_a_burst_loses_no_run_and_doubles_none(simulate):
    sim = simulate(workers=4)
    for number in range(20):
        sim.add(str(number), Cron("10 0 0 * * *"), takes=1)
    sim.start()
    sim.run_for(seconds=11.5)
    sim.crash()
    sim.start()
    sim.run_for(seconds=30)
    assert sorted(int(run.task) for run in sim.started) == list(range(20))
    assert sorted(run.state for run in sim.scheduler.runs()) == (
        ["interrupted"] * 4 + ["succeeded"] * 16
    )


def test_quitting_stops_jobs_and_starts_nothing_more(simulate):
    sim = simulate(workers=1)
    sim.add("first", ONCE, takes=FOR_EVER)
    sim.add("second", ONCE)
    sim.start()
    sim.run_for(seconds=11)
    sim.quit()
    assert sim.history("first") + sim.history("second") == ["00:00:10 stopped", "00:00:10 waiting"]
