"""A slot in this process, whose store or clock misbehaves at the claim."""

import threading

import pytest

from runbell import Call, Scheduler
from runbell.model.errors import StoreError
from runbell.service.deployment import open_deployment
from runbell.system.clock import Clock
from runbell.workers.opening import link_to_queues
from runbell.workers.slot import Slot
from tests import jobs
from tests.support import PATIENCE, add_soon, ended, run_in_state, seconds


@pytest.fixture
def start_slot(home, redis_server):
    slots = []

    def start(clock):
        deployment = open_deployment(home, clock, {"store": redis_server.url})
        slots.append(Slot(deployment, link_to_queues(deployment), ["default"]))
        slots[-1].start()
        return deployment

    yield start
    for slot in slots:
        slot.quit()
        slot.wait()
        slot.deployment.store.close()


def lose_an_answer(store, meanwhile=lambda: None):
    def commit(changes, **options):
        del store.commit
        store.commit(changes, **options)
        meanwhile()
        raise StoreError("The answer was lost.")

    store.commit = commit


def test_a_claim_whose_answer_was_lost_runs_once(cluster, scheduler, start_slot, tmp_path):
    lose_an_answer(start_slot(Clock()).store)
    run = ended(scheduler, cluster.run(Call(jobs.append, [str(tmp_path / "starts")])))
    assert (run.state, (tmp_path / "starts").read_text().count("\n")) == ("succeeded", 1)


def test_it_does_not_run_if_it_was_stopped_meanwhile(cluster, scheduler, start_slot, tmp_path):
    lose_an_answer(start_slot(Clock()).store, meanwhile=lambda: scheduler.stop_run("job"))
    run = ended(scheduler, cluster.run(Call(jobs.append, [str(tmp_path / "starts")])))
    assert (run.state, (tmp_path / "starts").exists()) == ("stopped", False)


class SlowClock(Clock):
    def now(self):
        return super().now() - seconds(0.3)


def test_a_slot_whose_clock_is_behind_holds_the_run_until_it_is_due(home, redis_server, start_slot):
    start_slot(SlowClock())
    # With so slow a heartbeat, no sweep would queue the run again.
    with Scheduler(home, store=redis_server.url, heartbeat="1h", catch_up_delay="0s") as scheduler:
        add_soon(scheduler, "job", Call(jobs.nothing), queue="default")
        run = run_in_state(scheduler, "job")
    assert run.started >= run.due


def test_a_run_whose_result_redis_has_lost_is_interrupted(
    cluster, scheduler, start_slot, redis_server
):
    store = start_slot(Clock()).store

    def forget_the_result(changes, **options):
        if changes[0].runs[0].is_open:
            return type(store).commit(store, changes, **options)
        forgotten.set()
        return set()

    forgotten = threading.Event()
    store.commit = forget_the_result
    run = cluster.run(Call(jobs.nothing))
    assert forgotten.wait(PATIENCE)
    redis_server.restart()
    assert ended(scheduler, run).state == "interrupted"
