import pytest

from runbell import After, At, Cron, InputError, RunState, Sql
from runbell.model.run import Outcome
from runbell.model.values import Values
from runbell.runners.job import Job
from tests.simulation import FAILURE, FOR_EVER, SUCCESS
from tests.support import seconds, utc

ONE = At(utc("2027-01-04T01:00"))
GIVES_A_PATH = Outcome(RunState.SUCCEEDED, values=Values({"path": "a.sql", "level": "1"}))


def break_the_middle(sim, **policies):
    sim.add("dump", ONE, outcome=GIVES_A_PATH)
    sim.add("compress", After("dump"), outcome=FAILURE, **policies)
    sim.add("index", After("dump"))
    sim.add("copy", [After("compress"), After("index")], join="all", latest=seconds(600))
    sim.add("report", After("copy"))
    sim.start()
    sim.run_until("2027-01-04T03:00")
    sim.outcomes["compress"] = SUCCESS


def test_the_pipeline_goes_on_from_the_step_that_is_run_again(either):
    break_the_middle(either, latest=seconds(600))
    either.scheduler.pause("compress")
    run = either.scheduler.run_again("compress", values={"level": "9"})
    either.run_for(minutes=1)
    assert (run.attempt, run.parent) == (2, "1-1")
    assert run.received.texts == {"path": "a.sql", "level": "9"}
    assert either.history("report") == ["01:00:00 skipped", "01:00:00 succeeded"]
    assert either.starts("index") == ["01:00:00"]
    assert either.scheduler.why("compress", utc("2027-01-04T01:00")).endswith(
        "Attempt 2 ran Mon 03:00 and succeeded."
    )


@pytest.mark.parametrize("outcome", [SUCCESS, FAILURE])
@pytest.mark.parametrize("method", ["run_now", "run_again"])
def test_a_step_that_runs_alone_leaves_its_followers_as_they_are(sim, method, outcome):
    break_the_middle(sim)
    sim.outcomes["compress"] = outcome
    getattr(sim.scheduler, method)("compress", alone=True)
    sim.run_for(minutes=1)
    assert sim.starts("compress") == ["01:00:00", "03:00:00"]
    assert sim.history("copy") == ["01:00:00 skipped"]


@pytest.mark.parametrize("join", ["all", "any"])
def test_the_top_of_a_diamond_again_runs_its_last_step_once_more(either, join):
    either.add("top", ONE)
    either.add("left", After("top"))
    either.add("right", After("top"), takes=60)
    either.add("bottom", [After("left"), After("right")], join=join)
    either.start()
    either.run_for(hours=2)
    either.scheduler.run_again("top")
    either.run_for(hours=1)
    assert either.history("bottom") == ["01:00:00 succeeded"] * 2


def test_a_due_time_keeps_its_key_in_the_ledger(sim, ads):
    change = Sql(ads.url, "UPDATE ads SET is_del = 1 WHERE ads_id = 'ad_1'", exactly_once=True)
    sim.add("first", ONE, change)
    sim.add("second", After("first"), change)
    sim.start()
    sim.run_for(hours=2)
    for name in ("first", "second", "first"):
        sim.scheduler.run_again(name)
        sim.run_for(minutes=1)
    records = {record.name: record for record in sim.scheduler.tasks()}
    jobs = [Job(r, records[r.task].task, records[r.task].progress.created) for r in sim.started]
    assert (len(jobs), len({job.identity for job in jobs})) == (7, 2)


@pytest.mark.usefixtures("steady_clock")
def test_a_waiting_retry_is_brought_forward(sim):
    break_the_middle(sim, retries=1, retry_delay=seconds(86400))
    sim.scheduler.run_again("compress")
    sim.run_for(days=2)
    assert sim.starts("compress") == ["01:00:00", "03:00:00"]
    assert sim.history("report") == ["01:00:00 succeeded"]


def test_a_failure_is_the_usual_run_until_something_succeeds(sim):
    sim.add("job", Cron("0 * * * *"), outcome=FAILURE)
    sim.start()
    sim.run_until("2027-01-04T01:30")
    sim.scheduler.skip("job")
    sim.run_until("2027-01-04T02:30")
    assert sim.scheduler.run_again("job").due == utc("2027-01-04T01:00")
    sim.run_for(minutes=1)
    sim.outcomes["job"] = SUCCESS
    sim.run_until("2027-01-04T03:30")
    assert sim.scheduler.run_again("job").due == utc("2027-01-04T03:00")


def test_what_cannot_be_run_again_says_why(sim):
    break_the_middle(sim)
    sim.add("new", Cron("0 * * * *"), takes=FOR_EVER)
    again = sim.scheduler.run_again
    with pytest.raises(InputError, match=r'"compress" failed\. Run that step again'):
        again("report")
    with pytest.raises(InputError, match="has not run yet"):
        again("new")
    with pytest.raises(InputError, match='is one of "dump", and not of "new"'):
        again("new", sim.scheduler.runs("dump")[0])
    sim.run_for(hours=3)
    skipped, running = sim.scheduler.runs("new")
    with pytest.raises(InputError, match="stands for 2 due times"):
        again("new", skipped)
    with pytest.raises(InputError, match="has not ended"):
        again("new", running)


def test_a_parent_that_runs_alone_meanwhile_counts_by_its_last_ending(sim):
    break_the_middle(sim)
    sim.takes["index"] = FOR_EVER
    sim.scheduler.run_again("index", alone=True)
    sim.scheduler.run_again("compress")
    sim.run_for(minutes=1)
    assert sim.history("copy") == ["01:00:00 skipped", "01:00:00 succeeded"]


def test_a_due_time_that_was_run_early_goes_on_through_a_join_at_once(sim):
    sim.add("dump", Cron("0 2 * * *"))
    sim.add("compress", After("dump"), outcome=FAILURE)
    sim.add("copy", [After("dump"), After("compress")], join="all")
    sim.scheduler.move("dump", utc("2027-01-04T00:30"))
    sim.start()
    sim.run_until("2027-01-04T01:00")
    sim.outcomes["compress"] = SUCCESS
    sim.scheduler.run_again("compress")
    sim.run_for(minutes=1)
    assert sim.history("copy") == ["02:00:00 skipped", "02:00:00 succeeded"]
