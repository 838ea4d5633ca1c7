"""Tasks that name one lock, on each store."""

import pytest

from runbell import After, At, Cron, Every, MainsPower, Remind, RunState, Sql, Task
from runbell.planning import edits, lifecycle
from runbell.planning.draft import Draft
from runbell.planning.locks import LONGEST_NAMED_LINE
from tests.simulation import CHANGED, FAILURE, FOR_EVER, JOB
from tests.store.records import AT
from tests.support import seconds, utc

CHANGE = Sql("postgresql://db.example.org/shop", "UPDATE ads SET live = 1 WHERE id = 1")


def at(second):
    return At(utc("2027-01-04T00:00:00") + seconds(second))


@pytest.fixture(params=["sqlite", "redis"])
def simulate_on_store(request, simulate):
    store = {"store": request.getfixturevalue("redis_url")} if request.param == "redis" else {}
    return lambda **settings: simulate(**store, **settings)


@pytest.fixture
def sim(simulate_on_store):
    return simulate_on_store()


def starts(sim):
    return [f"{run.task} {run.started:%M:%S}" for run in sim.started]


def reason(sim, name):
    return sim.scheduler.runs(name)[0].reason


def test_runs_take_a_lock_one_at_a_time_in_due_order(sim):
    sim.add("third", at(3), takes=10, locks=["disk"])
    sim.add("second", at(2), takes=10, locks=["DISK"])
    sim.add("first", at(1), takes=10, locks=["disk"])
    sim.add("other", at(2), takes=10, locks=["tape"])
    sim.start()
    sim.run_for(minutes=1)
    assert starts(sim) == ["first 00:01", "other 00:02", "second 00:11", "third 00:21"]


def test_as_many_run_together_as_the_lock_allows(sim):
    for name in "abcde":
        sim.add(name, at(1), takes=10, locks=["net:2"])
    sim.start()
    sim.run_for(seconds=5)
    assert reason(sim, "e") == 'Waiting for the lock "net", held by "a" and "b".'
    sim.run_for(minutes=1)
    assert starts(sim) == ["a 00:01", "b 00:01", "c 00:11", "d 00:11", "e 00:21"]


def test_no_run_has_more_company_than_its_own_number_allows(sim):
    for second, lock in enumerate((["net:3"], ["net:3", "Net"], ["net:3"], ["net:3"]), 1):
        sim.add(f"t{second}", at(second), takes=10, locks=lock)
    sim.start()
    sim.run_for(minutes=1)
    assert starts(sim) == ["t1 00:01", "t2 00:11", "t3 00:21", "t4 00:21"]


def test_the_reason_follows_the_holder(sim):
    for second, name in enumerate(("dump", "copy", "sweep"), 1):
        sim.add(name, at(second), takes=10, locks=["disk"])
    sim.start()
    sim.run_for(seconds=5)
    assert reason(sim, "sweep") == 'Waiting for the lock "disk", held by "dump".'
    sim.run_for(seconds=10)
    assert reason(sim, "sweep") == 'Waiting for the lock "disk", held by "copy".'


def test_a_run_with_two_locks_is_not_starved_by_those_that_need_one(sim):
    sim.add("left", Every(seconds(4)), takes=3, locks=["a"], overlap="queue")
    sim.add("right", Every(seconds(5)), takes=4, locks=["b"], overlap="queue")
    sim.add("both", at(6), takes=5, locks=["b", "a"])
    sim.start()
    sim.run_for(seconds=8.5)
    assert reason(sim, "left") == 'Waiting for the lock "a", behind "both".'
    sim.run_for(seconds=6)
    assert starts(sim) == ["left 00:04", "right 00:05", "both 00:09", "left 00:14", "right 00:14"]


def test_locks_that_are_named_in_a_circle_do_not_deadlock(sim):
    for name in ("ab", "bc", "ca"):
        sim.add(name, at(1), takes=10, locks=list(name))
    sim.start()
    sim.run_for(minutes=1)
    assert starts(sim) == ["ab 00:01", "bc 00:11", "ca 00:21"]


def test_a_run_that_waits_holds_no_thread_and_costs_no_write(simulate_on_store):
    sim = simulate_on_store(workers=2)
    sim.add("holder", at(1), takes=FOR_EVER, locks=["disk"])
    sim.add("waiter", at(2), locks=["disk"])
    sim.add("free", at(3))
    sim.start()
    sim.run_for(seconds=5)
    commits = sim.commits
    sim.run_for(minutes=1)
    assert (starts(sim), sim.commits) == (["holder 00:01", "free 00:03"], commits)


def test_a_reminder_which_needs_no_thread_takes_its_turn_too(sim):
    sim.add("holder", at(1), takes=10, locks=["disk"])
    sim.add("note", at(2), Remind("Look"), takes=5, locks=["disk:2"])
    sim.add("job", at(3), locks=["disk:2"])
    sim.start()
    sim.run_for(minutes=1)
    assert starts(sim) == ["holder 00:01", "note 00:11", "job 00:11"]


def test_a_lock_is_not_the_database_of_the_same_name(sim):
    sim.add("holder", at(1), CHANGE, takes=10)
    sim.add("other", at(2), locks=["shop"])
    sim.start()
    sim.run_for(seconds=5)
    assert starts(sim) == ["holder 00:01", "other 00:02"]


def test_a_change_that_waits_for_an_earlier_one_leaves_the_lock_to_it(sim):
    sim.add("earlier", at(1), CHANGE, locks=["disk"], needs=[MainsPower()])
    sim.add("later", at(2), CHANGE, locks=["disk"])
    sim.add("job", at(3), locks=["disk"])
    sim.unmet.add(MainsPower())
    sim.start()
    sim.run_for(seconds=10)
    assert starts(sim) == ["job 00:03"]
    sim.unmet.clear()
    sim.run_for(seconds=10)
    assert [run.task for run in sim.started] == ["job", "earlier", "later"]


def test_a_run_whose_condition_is_met_gets_its_place_back(sim):
    sim.add("fussy", at(1), takes=1, locks=["disk"], needs=[MainsPower()])
    sim.add("holder", at(2), takes=20, locks=["disk"])
    sim.add("last", at(3), locks=["disk"])
    sim.unmet.add(MainsPower())
    sim.start()
    sim.run_for(seconds=10)
    assert reason(sim, "fussy") == "Waiting for mains power."
    sim.unmet.clear()
    sim.run_for(seconds=5)
    assert reason(sim, "fussy") == 'Waiting for the lock "disk", held by "holder".'
    sim.run_for(seconds=20)
    assert starts(sim) == ["holder 00:02", "fussy 00:22", "last 00:23"]


def test_the_lock_is_free_between_attempts_and_between_steps(sim):
    sim.add(
        "flaky", at(1), takes=2, outcome=FAILURE, retries=1, retry_delay=seconds(30), locks=["disk"]
    )
    sim.add("parent", at(2), takes=2, locks=["disk"])
    sim.add("child", After("parent"), takes=2, locks=["disk"])
    sim.start()
    sim.run_for(minutes=1)
    assert starts(sim) == ["flaky 00:01", "parent 00:03", "child 00:05", "flaky 00:33"]


def test_due_times_that_the_wait_costs_name_the_lock(sim):
    sim.add("holder", at(1), takes=FOR_EVER, locks=["disk"])
    sim.add("often", Every(seconds(10)), locks=["disk"])
    sim.add("prompt", at(2), locks=["disk"], latest=seconds(5))
    sim.start()
    sim.run_for(seconds=45)
    assert sim.history("often") == ["00:00:10 waiting", "00:00:20 skipped x3"]
    assert reason(sim, "often").endswith('was still waiting for the lock "disk".')
    assert reason(sim, "prompt") == (
        'It was waiting for the lock "disk". This task starts at most 5 seconds late.'
    )


def test_each_run_of_a_task_that_may_overlap_waits_and_says_so(sim):
    sim.add("job", Every(seconds(10)), takes=35, locks=["disk"], overlap="allow")
    sim.start()
    sim.run_for(seconds=41)
    assert [run.reason for run in reversed(sim.scheduler.runs("job"))] == [
        None,
        'Waiting for the lock "disk", held by "job".',
        'Waiting for the lock "disk".',
        'Waiting for the lock "disk".',
    ]


@pytest.mark.parametrize("command", ["pause", "stop_run", "remove"])
def test_a_run_that_leaves_the_line_lets_the_next_go(sim, command):
    sim.add("holder", at(1), takes=FOR_EVER, locks=["a"])
    sim.add("both", at(2), locks=["a", "b"])
    sim.add("next", at(3), locks=["b"])
    sim.start()
    sim.run_for(seconds=5)
    getattr(sim.scheduler, command)("both")
    sim.run_for()
    assert starts(sim) == ["holder 00:01", "next 00:05"]


@pytest.mark.parametrize("ending", ["timeout", "remove", "restore", "edit"])
def test_a_holder_keeps_the_lock_until_its_job_has_ended(sim, ending):
    timeout = seconds(2) if ending == "timeout" else None
    sim.add("holder", at(1), takes=30, locks=["disk"], timeout=timeout)
    sim.add("waiter", at(2), locks=["disk"])
    sim.deaf.add("holder")
    sim.start()
    sim.run_for(seconds=5)
    if ending == "edit":
        sim.scheduler.replace(Task("holder", at(1), JOB))
    elif ending != "timeout":
        ids = sim.scheduler.remove("holder")
        sim.scheduler.restore(*ids if ending == "restore" else ())
    sim.run_for(minutes=1)
    assert starts(sim) == ["holder 00:01", "waiter 00:31"]


def test_a_lock_that_is_given_to_a_running_task_counts_at_once(sim):
    sim.add("holder", at(1), takes=30)
    sim.add("waiter", at(10), locks=["disk"])
    sim.start()
    sim.run_for(seconds=5)
    sim.scheduler.replace(Task("holder", at(1), JOB, locks=["disk"]))
    sim.run_for(minutes=1)
    assert starts(sim) == ["holder 00:01", "waiter 00:31"]


def test_after_a_crash_the_lock_is_free_and_the_order_holds(simulate):
    sim = simulate()
    sim.add("holder", at(1), takes=FOR_EVER, locks=["disk"])
    sim.add("third", at(3), takes=1, locks=["disk"])
    sim.add("second", at(2), takes=1, locks=["disk"])
    sim.start()
    sim.run_for(seconds=5)
    sim.crash()
    sim.start()
    sim.run_for(minutes=2)
    assert sim.scheduler.runs("holder")[0].state is RunState.INTERRUPTED
    assert [run.task for run in sim.started] == ["holder", "second", "third"]


def test_a_long_line_names_no_holder_until_it_is_short_again(sim):
    names = [f"job {number}" for number in range(LONGEST_NAMED_LINE + 3)]
    for second, name in enumerate(names, 1):
        sim.add(name, at(second), takes=60, locks=["disk"])
    sim.start()
    sim.run_for(seconds=100)
    assert {reason(sim, name) for name in names[2:]} == {'Waiting for the lock "disk".'}
    sim.run_for(seconds=30)
    assert {reason(sim, name) for name in names[3:]} == {
        'Waiting for the lock "disk", held by "job 2".'
    }


def test_a_run_in_a_long_line_is_written_only_to_wait_to_start_and_to_end(simulate):
    sim = simulate()
    sim.scheduler.add(*(Task(f"job {n}", at(1), JOB, locks=["disk"]) for n in range(400)))
    sim.start()
    sim.run_for(seconds=5)
    revisions = sorted(record.revision for record in sim.scheduler.tasks())
    assert [run.task for run in sim.started] == [f"job {n}" for n in range(400)]
    assert revisions[-LONGEST_NAMED_LINE - 2] == 4


def test_why_names_the_holder_however_long_the_line_is(sim):
    for number in range(LONGEST_NAMED_LINE + 5):
        sim.add(f"job {number}", at(1), takes=FOR_EVER, locks=["disk"])
    sim.start()
    sim.run_for(seconds=5)
    assert sim.scheduler.why("job 28").endswith(
        'It is waiting for the lock "disk". The lock "disk" is held by "job 0".'
    )


def test_a_long_wait_is_told_once(simulate):
    sim = simulate()
    sim.add("holder", at(1), takes=FOR_EVER, locks=["disk"])
    sim.add("waiter", at(2), locks=["disk"])
    sim.start()
    sim.run_for(minutes=59)
    assert sim.told() == []
    sim.run_for(hours=2)
    assert sim.told() == ['waiter is waiting for the lock "disk"']


def test_a_run_that_is_missed_in_a_sleep_names_the_lock_too(simulate):
    sim = simulate()
    sim.add("holder", at(1), takes=FOR_EVER, locks=["disk"])
    sim.add("waiter", at(2), locks=["disk"], missed="skip")
    sim.start()
    sim.run_for(minutes=5)
    sim.clock.sleep(hours=1)
    sim.run_for(minutes=1)
    assert sim.history("waiter") == ["00:00:02 missed"]
    assert reason(sim, "waiter").startswith('It was waiting for the lock "disk". The computer was')


def test_an_undo_waits_for_its_tasks_lock(sim):
    change = Sql(CHANGE.url, CHANGE.text, undo_after=seconds(10))
    sim.add("change", at(1), change, outcome=CHANGED, locks=["disk"])
    sim.add("holder", at(2), takes=30, locks=["disk"])
    sim.start()
    sim.run_for(minutes=1)
    assert starts(sim) == ["change 00:01", "holder 00:02", "change 00:32"]


def test_a_backfill_waits_for_the_lock_and_takes_turns_with_others(sim):
    sim.add("hourly", Cron("30 * * * *", tz="UTC"), takes=10, locks=["disk"])
    sim.add("holder", at(1), takes=10, locks=["disk"])
    sim.add("between", at(5), takes=10, locks=["disk"])
    sim.start()
    sim.run_for(seconds=2)
    sim.scheduler.backfill("hourly", utc("2027-01-03T22:00"), utc("2027-01-04T00:00"))
    sim.run_for(minutes=1)
    assert starts(sim) == ["holder 00:01", "hourly 00:11", "between 00:21", "hourly 00:31"]


def test_a_request_that_was_with_the_workers_takes_its_lock_afresh_when_it_is_restored():
    task = Task("job", Cron("@daily"), JOB, locks="disk", queue="default")
    draft = Draft(edits.new_record(task, AT), AT)
    lifecycle.queue_for_workers(draft, edits.request(draft))
    assert draft.record.waiting[0].holds
    edits.restore(draft)
    assert [(run.queue, run.holds) for run in draft.record.waiting] == [(None, ())]
