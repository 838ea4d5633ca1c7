import pytest

from runbell import After, Cron, InputError, Task
from runbell.engine.retention import prune
from runbell.runners.job import Job
from tests.simulation import FAILURE, JOB, SUCCESS
from tests.support import seconds, utc

HOURLY = Cron("0 * * * *")
YESTERDAY = utc("2027-01-03T01:00"), utc("2027-01-03T03:00")


def at(time):
    return utc(f"2027-01-04T{time}")


def backfilled(sim):
    return [f"{run.due:%H:%M}" for run in sim.started if run.origin == "backfill"]


def test_it_runs_in_order_one_at_a_time_and_each_has_its_followers(sim):
    sim.add("job", HOURLY, takes=10, overlap="allow", missed="skip", latest=seconds(5))
    sim.add("next", After("job"), latest=seconds(60))
    assert len(sim.scheduler.backfill("job", *YESTERDAY)) == 3
    assert sim.scheduler.backfill("job", *YESTERDAY) == []
    sim.start()
    sim.run_for(minutes=1)
    assert sim.starts("job") == ["00:00:00", "00:00:10", "00:00:20"]
    assert sim.history("next") == ["01:00:00 succeeded", "02:00:00 succeeded", "03:00:00 succeeded"]


def test_it_runs_what_failed_or_was_missed_and_nothing_else(sim):
    sim.add("job", HOURLY, takes=10)
    sim.start()
    sim.run_until("2027-01-04T01:30")
    sim.outcomes["job"] = FAILURE
    sim.run_until("2027-01-04T03:00:05")
    sim.crash()
    sim.outcomes["job"] = SUCCESS
    sim.clock.sleep(hours=3.5)
    sim.start()
    sim.scheduler.backfill("job", at("00:30"), at("23:00"))
    sim.run_for(minutes=5)
    assert backfilled(sim) == ["02:00", "04:00", "05:00"]
    assert sim.scheduler.why("job", at("04:00")).startswith("Due Mon 04:00, and backfilled.")
    assert sim.scheduler.backfill("job", at("00:30"), at("23:00")) == []


def test_a_time_that_no_scheduler_has_seen_does_not_catch_up_as_well(sim):
    sim.add("job", HOURLY)
    sim.clock.sleep(hours=2.5)
    assert sim.scheduler.backfill("job", at("00:30"), at("02:30")) == [at("01:00"), at("02:00")]
    sim.start()
    sim.run_for(minutes=5)
    assert [run.due for run in sim.started] == [at("01:00"), at("02:00")]


@pytest.mark.parametrize("overlap", ["skip", "replace"])
def test_the_usual_times_take_turns_with_it(sim, overlap):
    sim.add("job", HOURLY, takes=2400, overlap=overlap)
    sim.scheduler.backfill("job", *YESTERDAY)
    sim.start()
    sim.run_for(hours=2.9)
    assert [f"{run.due:%d %H}" for run in sim.started] == [
        "03 01",
        "03 02",
        "04 01",
        "03 03",
        "04 02",
    ]


def test_a_failed_time_is_tried_again_before_the_next_runs(sim):
    sim.add("job", HOURLY, outcome=FAILURE, retries=1)
    sim.scheduler.backfill("job", *YESTERDAY)
    sim.start()
    sim.run_for(minutes=30)
    assert backfilled(sim) == ["01:00", "01:00", "02:00", "02:00", "03:00", "03:00"]


def test_it_leaves_out_excluded_times_and_waits_for_the_end_of_one(sim):
    sim.add("job", Cron("0 9 * * *"), except_=["2027-01-02", "2027-01-04"])
    sim.scheduler.backfill("job", utc("2027-01-01"), utc("2027-01-04"))
    sim.start()
    sim.clock.sleep(hours=23)
    sim.run_for(hours=2)
    assert [(run.due.day, run.started.day) for run in sim.started] == [(1, 5), (3, 5)]


def test_an_exactly_once_ledger_knows_it_for_the_same_time(sim):
    sim.add("job", HOURLY, outcome=FAILURE)
    sim.start()
    sim.run_for(minutes=61)
    sim.scheduler.backfill("job", at("01:00"), at("01:00"))
    sim.run_for(minutes=1)
    first, again = (Job(run, Task("job", HOURLY, JOB)).identity for run in sim.started)
    assert first == again


@pytest.mark.parametrize(("how", "state"), [("stop_run", "stopped"), ("pause", "skipped")])
def test_the_rest_goes_on_record_when_it_is_stopped(sim, how, state):
    sim.add("job", HOURLY, takes=10)
    sim.scheduler.backfill("job", *YESTERDAY)
    sim.start()
    getattr(sim.scheduler, how)("job")
    sim.run_for(minutes=1)
    assert (backfilled(sim), sim.history("job")[1:]) == (["01:00"], [f"02:00:00 {state} x2"])


def test_ten_thousand_times_are_taken_on_and_one_more_is_refused(sim):
    sim.add("job", Cron("* * * * * *"))
    start = utc("2027-01-01")
    for end in (start + seconds(10_000), utc("2027-01-04")):
        with pytest.raises(InputError, match="at most 10,000"):
            sim.scheduler.backfill("job", start, end)
    assert len(sim.scheduler.backfill("job", start, start + seconds(9_999))) == 10_000
    assert len(sim.scheduler.task("job").open_runs) == 1


def test_a_range_whose_history_is_pruned_must_be_forced(simulate):
    sim = simulate(history_limit=2)
    sim.add("job", HOURLY)
    sim.start()
    sim.run_for(hours=4.5)
    prune(sim.deployment, None)
    assert sim.scheduler.backfill("job", at("03:00"), at("04:00")) == []
    with pytest.raises(InputError, match="up to Mon 4 Jan 2027 02:00 has been pruned"):
        sim.scheduler.backfill("job", at("01:00"), at("04:00"))
    forced = sim.scheduler.backfill("job", at("01:00"), at("04:00"), force=True)
    assert forced == [at("01:00"), at("02:00")]


def test_a_failure_that_outlasts_the_success_after_it_does_not_let_the_time_run_again(simulate):
    sim = simulate(history_limit=3)
    sim.add("job", HOURLY)
    sim.outcomes["job"] = FAILURE
    sim.start()
    sim.run_for(hours=1.5)
    sim.outcomes["job"] = SUCCESS
    assert sim.scheduler.backfill("job", at("01:00"), at("01:00")) == [at("01:00")]
    sim.run_for(hours=4)
    prune(sim.deployment, None)
    assert sim.history("job")[0] == "01:00:00 failed"
    with pytest.raises(InputError, match="up to Mon 4 Jan 2027 01:00 has been pruned"):
        sim.scheduler.backfill("job", at("01:00"), at("01:00"))


def test_the_rest_of_a_stopped_backfill_does_not_hide_a_pruned_success_within_it(simulate):
    sim = simulate(history_limit=3)
    sim.add("job", HOURLY, takes=10)
    sim.start()
    three, five = utc("2027-01-03T03:00"), utc("2027-01-03T05:00")
    sim.scheduler.backfill("job", three, three)
    sim.run_for(minutes=1)
    assert len(sim.scheduler.backfill("job", YESTERDAY[0], five)) == 4
    sim.run_for(seconds=5)
    sim.scheduler.stop_run("job")
    sim.run_for(hours=1.5)
    prune(sim.deployment, None)
    assert sim.history("job") == ["01:00:00 stopped", "02:00:00 stopped x3", "01:00:00 succeeded"]
    with pytest.raises(InputError, match="up to Sun 3 Jan 2027 03:00 has been pruned"):
        sim.scheduler.backfill("job", three, three)


def test_a_dry_run_writes_nothing(sim):
    sim.add("job", HOURLY)
    before = sim.scheduler.task("job")
    assert len(sim.scheduler.backfill("job", *YESTERDAY, dry_run=True)) == 3
    assert sim.scheduler.task("job") == before


def attempts(sim, name):
    return sorted(f"{run.due:%a %H:%M} #{run.attempt}" for run in sim.started if run.task == name)


def test_a_follower_has_its_retries_for_each_time(sim):
    sim.add("job", HOURLY, takes=1)
    sim.add("next", After("job"), takes=5, outcome=FAILURE, retries=1)
    sim.start()
    sim.scheduler.backfill("job", *YESTERDAY)
    sim.run_for(minutes=5)
    assert attempts(sim, "next") == [f"Sun 0{hour}:00 #{n}" for hour in "123" for n in "12"]


@pytest.mark.parametrize("asked", ["01:00:02", "01:00:10"], ids=["running", "waiting"])
def test_it_does_not_cost_a_follower_the_retry_of_a_usual_time(sim, asked):
    sim.add("job", HOURLY)
    sim.add("next", After("job"), takes=5, outcome=FAILURE, retries=1)
    sim.start()
    sim.run_to(at(asked))
    sim.scheduler.backfill("job", *YESTERDAY)
    sim.run_for(minutes=5)
    assert attempts(sim, "next")[:2] == ["Mon 01:00 #1", "Mon 01:00 #2"]
