"""A function that is declared in code, in a deploy that has not reached every worker."""

import os
from datetime import timedelta

import pytest

from runbell import Call, OnRequest, Task
from runbell.engine.declared_calls import may_wait_for_function
from tests import jobs
from tests.support import ended, until

REASON = 'Waiting for a worker on the queue "default" that can import its function.'


def declare(scheduler, **policies):
    scheduler.sync(Task("job", OnRequest(), Call("new_code:job"), queue="default", **policies))
    scheduler.start()
    return scheduler.run_now("job")


def test_its_run_is_left_to_a_worker_that_has_it(cluster, scheduler, tmp_path):
    cluster.worker()
    run = declare(scheduler)
    until(scheduler, lambda: scheduler.refresh(run).reason == REASON)
    assert ended(scheduler, cluster.run(Call(jobs.nothing), "other")).state == "succeeded"
    (release := tmp_path / "release").mkdir()
    (release / "new_code.py").write_text("def job(): pass")
    cluster.worker(PYTHONPATH=f"{release}{os.pathsep}{cluster.environment['PYTHONPATH']}")
    assert ended(scheduler, run).state == "succeeded"


@pytest.mark.parametrize(
    ("locks", "minutes", "may_wait"), [((), 600, True), ("disk", 4, True), ("disk", 5, False)]
)
def test_only_a_run_that_holds_a_lock_gives_up(locks, minutes, may_wait):
    task = Task("job", OnRequest(), Call("new_code:job"), locks=locks)
    assert may_wait_for_function(task, timedelta(minutes=minutes)) == may_wait
