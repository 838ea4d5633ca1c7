from unittest.mock import patch

import pytest

from runbell import Cron, Notify, OnRequest, RunState, Shell, Task
from runbell.model.run import Outcome
from runbell.model.usual import Usual
from tests.support import ended, until

NOTICE = "backup is taking far longer than usual"


def wrote(size):
    return Outcome(RunState.SUCCEEDED, sizes={"db.gz": size})


def after_ten_runs(sim, **policies):
    """The eleventh is due in half an hour."""
    sim.add("backup", Cron("0 */4 * * *"), takes=600, outcome=wrote(50_000), **policies)
    sim.start()
    with patch.object(sim.clock, "is_steady", True):
        while len(sim.started) < 10:
            sim.run_for(hours=1)
    due = sim.scheduler.task("backup").progress.next_due
    sim.run_for(seconds=(due - sim.clock.now()).total_seconds() - 1800)


@pytest.mark.parametrize(("notify", "told"), [(Notify.FAILURE, [NOTICE]), (Notify.NEVER, [])])
def test_a_long_run_is_pointed_out_once_while_it_runs(sim, notify, told):
    after_ten_runs(sim, notify=notify)
    sim.takes["backup"] = 3600
    sim.run_for(minutes=59)
    assert not sim.scheduler.runs("backup")[0].is_unusual
    sim.run_for(minutes=2)
    run = sim.scheduler.runs("backup")[0]
    assert (run.state, run.is_unusual, sim.told()) == ("running", True, told)
    assert run.reason == (
        "It has been running for over 30 min. The longest of its recent successes took 10 min."
    )
    sim.run_for(hours=6)
    following, run = sim.scheduler.runs("backup")[:2]
    assert (run.state, run.is_unusual, following.is_unusual) == ("succeeded", True, False)
    assert run.reason.startswith("It ran for 60 min, which is unusual")
    assert sim.told() == told


def test_time_asleep_does_not_count(sim):
    after_ten_runs(sim)
    sim.run_for(minutes=35)
    sim.clock.sleep(hours=2)
    sim.run_for(minutes=10)
    run = sim.scheduler.runs("backup")[0]
    assert (run.state, run.is_unusual) == ("succeeded", False)
    assert sim.scheduler.task("backup").progress.usual.longest == 600


def test_a_small_file_is_a_success_with_a_remark(sim):
    after_ten_runs(sim)
    sim.outcomes["backup"] = wrote(20)
    sim.run_for(hours=1)
    run = sim.scheduler.runs("backup")[0]
    assert (run.state, run.is_unusual) == ("succeeded", True)
    assert run.reason == "It wrote only 20 bytes to db.gz, where 50,000 bytes is usual."
    assert sim.told() == ["backup wrote far less than usual"]


def test_a_run_with_no_scheduler_is_pointed_out_too(scheduler, monkeypatch):
    monkeypatch.setattr(Usual, "too_long", 0.2)
    scheduler.add(Task("backup", OnRequest(), Shell("sleep 60")))
    known = Usual(longest=1)
    scheduler._writer.revise([scheduler.task("backup").id], lambda draft: draft.note(usual=known))
    run = scheduler.run_now("backup")
    until(scheduler, lambda: scheduler.refresh(run).is_unusual)
    scheduler.stop_run("backup")
    assert ended(scheduler, run).is_unusual
    assert scheduler.notices()[-1].title == NOTICE
