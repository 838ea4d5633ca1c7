"""Schedulers and slots whose clocks leave Redis's while they run."""

from contextlib import ExitStack
from datetime import timedelta

import pytest

from runbell import At, Call, Cron, RunState, Scheduler, Task
from runbell.service.deployment import SharedDeployment, open_deployment
from runbell.system.clock import Clock
from runbell.workers.opening import link_to_queues
from runbell.workers.slot import Slot
from tests import jobs
from tests.support import add_soon, ended, eventually, run_in_state, seconds, soon
from tests.workers.conftest import HEARTBEAT


class WanderingClock(Clock):
    ahead = timedelta()

    def now(self):
        return super().now() + self.ahead


@pytest.fixture
def start(tmp_path, redis_server):
    with ExitStack() as stack:

        def start_one(host):
            options = {"store": redis_server.url, "heartbeat": HEARTBEAT, "catch_up_delay": "0s"}
            made = Scheduler(tmp_path / host, clock=WanderingClock(), host=host, **options)
            return stack.enter_context(made)

        yield start_one


def notice(scheduler, title):
    return eventually(lambda: [each for each in scheduler.notices() if each.title == title])[0]


def aside(scheduler):
    return [member.host for member in scheduler.members() if member.is_aside]


@pytest.mark.parametrize(("minutes", "words"), [(10, "ahead of"), (-10, "behind")])
def test_it_steps_aside_for_one_whose_clock_agrees_and_comes_back(start, minutes, words):
    east, west = start("east"), start("west")
    east.add(Task("later", At(soon(300)), Call(jobs.nothing)))
    west.clock.ahead = timedelta(minutes=minutes)
    body = notice(east, "Runbell on west has stepped aside").body
    assert body.startswith(f"Its clock is 10 min {words} Redis's.")
    eventually(lambda: aside(east) == ["west"])
    add_soon(east, "here", Call(jobs.nothing), host="west")
    assert (west.is_stalled, east.runs("later")) == (True, [])

    west.clock.ahead = timedelta()
    notice(east, "The clock of west agrees with Redis's again")
    assert run_in_state(east, "here").host == "west"
    eventually(lambda: not aside(east))
    assert (west.is_stalled, east.runs("later")) == (False, [])


def test_it_records_the_end_of_its_job_by_the_clock_of_redis(start):
    west = start("west")
    west.add(Task("job", Cron("@yearly"), Call(jobs.wait_to_be_stopped)))
    run = west.run_now("job")
    run_in_state(west, "job", RunState.RUNNING)
    east = start("east")
    west.clock.ahead = timedelta(days=2000)
    eventually(lambda: aside(east) == ["west"])
    east.stop_run("job")
    assert abs(ended(east, run).ended - soon()) < timedelta(minutes=1)
    assert len(east.runs()) == 1


def test_left_alone_it_goes_on_and_says_so(start):
    east, west = start("east"), start("west")
    west.clock.ahead = timedelta(minutes=10)
    eventually(lambda: aside(east) == ["west"])
    east.stop()
    assert "It goes on" in notice(west, "The clock of west disagrees with Redis's").body
    eventually(west.pid)
    west.add(Task("job", Cron("@yearly"), Call(jobs.nothing)))
    assert ended(west, west.run_now("job")).state == "succeeded"


def test_alone_and_hours_out_it_steps_aside_and_accounts_for_the_time(start, monkeypatch):
    west = start("west")
    with monkeypatch.context() as patch:
        # It is Redis's clock that has moved, so this machine's shows no jump.
        patch.setattr(SharedDeployment, "skew", lambda _: timedelta(hours=4))
        eventually(lambda: aside(west) == ["west"])
        due = add_soon(west, "job", Call(jobs.nothing), missed="skip", latest=seconds(1))
        eventually(lambda: soon(-1.1) > due)
        assert west.runs() == []
    missed = run_in_state(west, "job", RunState.MISSED)
    assert missed.reason.startswith("The scheduler's clock was far from Redis's from")


def test_a_slot_steps_aside_and_comes_back(cluster, scheduler, home, redis_server, caplog):
    clock = WanderingClock()
    deployment = open_deployment(home, clock, {"store": redis_server.url, "heartbeat": HEARTBEAT})
    slot = Slot(deployment, link_to_queues(deployment), ["default"])
    slot.start()
    try:
        clock.ahead = timedelta(hours=4)
        eventually(lambda: aside(scheduler))
        run = cluster.run(Call(jobs.nothing))
        eventually(lambda: redis_server.command("LLEN", "runbell:rq:queue:default"))
        clock.ahead = timedelta()
        assert abs(ended(scheduler, run).started - soon()) < timedelta(minutes=1)
    finally:
        slot.quit()
        slot.wait()
        deployment.store.close()
    assert "has stepped aside: Its clock is 4 h ahead of Redis's." in caplog.text
