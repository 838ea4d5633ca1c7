import random
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from runbell import At, Cron, Every, Missed, Task
from runbell.engine import loop
from runbell.model.downtime import Cause, Gap
from runbell.planning.agenda import plan
from runbell.planning.ahead import PlansAhead
from runbell.planning.deadlines import DeadlineQueue
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.edits import new_record
from tests.simulation import JOB
from tests.support import seconds, utc

BEFORE = Circumstances(utc("2027-01-04T00:00"), ZoneInfo("UTC"))
DUE = replace(BEFORE, now=utc("2027-01-04T00:01"))
AT_ONE_PAST = Cron("1 * * * *")


def taken(task, at):
    record, ahead = new_record(task, BEFORE), PlansAhead()
    ahead.make([record], DUE)
    return record, ahead.take(record, at)


@pytest.mark.parametrize("late", [0, 0.002, 3, 30])
@pytest.mark.parametrize("when", [AT_ONE_PAST, At(DUE.now), Every(timedelta(minutes=1))])
@pytest.mark.parametrize(
    "policies",
    [{}, {"missed": Missed.SKIP}, {"jitter": timedelta(days=30)}, {"latest": seconds(40)}],
)
def test_a_plan_made_ahead_is_the_one_that_would_be_made_on_time(when, policies, late):
    at = replace(DUE, now=DUE.now + seconds(late))
    record, draft = taken(Task("job", when, JOB, **policies), at)
    plan(afresh := Draft(record, at))
    assert draft.change() == afresh.change()


def test_a_scheduler_that_has_only_just_started_plans_ahead_too():
    due = replace(DUE, catch_up_at=DUE.now + seconds(30))
    record, ahead = new_record(Task("job", AT_ONE_PAST, JOB), BEFORE), PlansAhead()
    ahead.make([record], due)
    at = replace(due, now=due.now + seconds(1))
    plan(afresh := Draft(record, at))
    assert ahead.take(record, at).change() == afresh.change()


@pytest.mark.parametrize(
    ("when", "policies", "at"),
    [
        (AT_ONE_PAST, {}, replace(DUE, now=DUE.now - seconds(0.000001))),
        (AT_ONE_PAST, {}, replace(DUE, now=DUE.now + seconds(60))),
        (AT_ONE_PAST, {}, replace(DUE, zone=ZoneInfo("Asia/Tokyo"))),
        (AT_ONE_PAST, {}, replace(DUE, gaps=(Gap(Cause.ASLEEP, BEFORE.now, DUE.now),))),
        (AT_ONE_PAST, {"latest": seconds(2)}, replace(DUE, now=DUE.now + seconds(2))),
        (Cron("0,1 1 * * * *"), {}, replace(DUE, now=DUE.now + seconds(1))),
    ],
    ids=["early", "late", "zone", "sleep", "latest", "next time"],
)
def test_it_is_dropped_if_anything_has_happened_since(when, policies, at):
    assert taken(Task("job", when, JOB, **policies), DUE)[1] is not None
    assert taken(Task("job", when, JOB, **policies), at)[1] is None


def test_tasks_are_not_planned_once_their_time_has_come_unless_they_have_changed(sim, monkeypatch):
    for name in ("same", "edited", "paused", "removed"):
        sim.add(name, AT_ONE_PAST)
    sim.start()
    sim.run_for(seconds=58)
    assert sim.scheduler.runs() == []
    sim.scheduler.replace(Task("edited", AT_ONE_PAST, JOB, retries=2))
    sim.scheduler.pause("paused")
    sim.scheduler.remove("removed")
    sim.run_for(seconds=1)
    planned = []
    monkeypatch.setattr(loop, "plan", lambda draft: planned.append(draft.task.name) or plan(draft))
    sim.run_for(seconds=2)
    assert planned == ["edited"]
    assert [(run.task, run.version) for run in sim.started] == [("same", 1), ("edited", 2)]
    assert sim.starts() == ["00:01:00"] * 2


def test_a_queue_gives_all_the_tasks_that_share_its_first_deadline():
    chance, queue, deadlines = random.Random(1), DeadlineQueue(), {}
    for _ in range(2000):
        task_id = chance.randrange(40)
        if chance.random() < 0.4:
            queue.discard(task_id)
            deadlines.pop(task_id, None)
        else:
            deadlines[task_id] = DUE.now + seconds(chance.randrange(4))
            queue.set(task_id, deadlines[task_id], chance.randrange(4))
        first = min(deadlines.values(), default=None)
        assert sorted(queue.all_first()) == sorted(k for k in deadlines if deadlines[k] == first)
