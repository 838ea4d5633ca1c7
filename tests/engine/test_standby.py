"""Each Scheduler here stands for a process of one application."""

import pytest

from runbell import At, Call, InputError, OnRequest, Scheduler, Task
from runbell.model.run import Hold
from tests.support import VirtualClock, ended, eventually, seconds


@pytest.fixture(params=["sqlite", "redis"])
def process(request, home):
    store = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    made = []

    def make(*functions):
        made.append(scheduler := Scheduler(home, store=store))
        scheduler.sync(*(Task(each, OnRequest(), Call(f"os:{each}")) for each in functions))
        scheduler.start(standby=True)
        return scheduler

    yield make
    for scheduler in made:
        scheduler.stop()


def test_one_schedules_and_the_next_takes_over(process):
    first, stopped, last = process("getpid"), process("getpid"), process("getpid")
    assert [each.is_started for each in (first, stopped, last)] == [True, False, False]
    stopped.stop()
    first.stop()
    eventually(lambda: last.is_started)
    assert ended(last, last.run_now("getpid")).state == "succeeded"
    assert (first.is_started, stopped.is_started) == (False, False)


@pytest.mark.parametrize(("length", "is_catching_up"), [(1.5, False), (3, True)])
def test_what_falls_due_in_a_brief_take_over_starts_as_usual(home, length, is_catching_up):
    clock = VirtualClock()
    first, second = Scheduler(home, clock=clock), Scheduler(home, clock=clock)
    first.add(Task("job", At(clock.now() + seconds(1)), Call("os:getpid")))
    try:
        first.start(standby=True)
        second.start(standby=True)
        with second._lifecycle._standby._looking:
            first.stop()
            clock.tick(seconds(length))
        (run,) = eventually(lambda: second.runs("job"))
    finally:
        first.stop()
        second.stop()
    assert (run.late_because is not None) == is_catching_up


def test_old_code_gives_way_to_new_for_as_long_as_that_lives(process):
    old, new = process("getpid"), process("getpid", "getcwd")
    eventually(lambda: new.is_started)
    assert not old.is_started
    new.stop()
    eventually(lambda: old.is_started)


def test_it_waits_for_a_scheduler_that_is_not_on_standby(scheduler, home):
    scheduler.start()
    (waiting := Scheduler(home)).start(standby=True)
    try:
        assert not waiting.is_started
        scheduler.stop()
        eventually(lambda: waiting.is_started)
    finally:
        waiting.stop()


def test_the_window_gives_way_to_an_application_while_that_is_up(scheduler, home):
    scheduler.start_if_free()
    application = Scheduler(home)
    application.sync(Task("job", OnRequest(), Call("os:getpid")))
    application.start(standby=True)
    try:
        assert scheduler.is_started
        scheduler.start_if_free()
        scheduler.start_if_free()
        eventually(lambda: application.is_started)
    finally:
        application.stop()
    scheduler.start_if_free()
    assert scheduler.is_started


def test_a_process_that_soon_exits_leaves_a_catch_up_waiting(home, monkeypatch):
    monkeypatch.setenv("RUNBELL_CATCH_UP_DELAY", "1h")
    Scheduler(home, clock=(clock := VirtualClock())).add(
        Task("job", At(clock.now() + seconds(60)), Call("os:getpid"))
    )
    clock.sleep(hours=1)
    command = Scheduler(home, clock=clock)
    command.start(standby=True)
    try:
        eventually(lambda: command.runs("job"))
    finally:
        command.stop()
    assert [(run.state, run.hold) for run in command.runs("job")] == [("waiting", Hold.CATCH_UP)]


@pytest.mark.parametrize(("stood_by", "waits"), [(0, 15), (10, 5), (60, 0)])
def test_the_time_on_standby_counts_towards_the_catch_up_delay(simulate, stood_by, waits):
    sim = simulate(catch_up_delay=seconds(15))
    sim.add("job", At(sim.clock.now() + seconds(60)))
    sim.clock.sleep(hours=1)
    taken_over = sim.clock.now()
    sim.deployment.on_standby_since = taken_over - seconds(stood_by)
    sim.start()
    sim.run_for(minutes=1)
    assert [run.started for run in sim.started] == [taken_over + seconds(waits)]


def test_it_starts_once_redis_is_back(redis_server, home, caplog):
    redis_server.kill()
    (scheduler := Scheduler(home, store=redis_server.url)).start(standby=True)
    try:
        assert "will be tried again" in caplog.text
        redis_server.start()
        eventually(lambda: scheduler.is_started)
    finally:
        scheduler.stop()


def test_a_schedule_in_memory_cannot_stand_by():
    with pytest.raises(InputError, match="Give it a folder"):
        Scheduler().start(standby=True)
