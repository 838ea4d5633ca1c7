"""A scheduler or a worker that is told to quit gives its jobs time."""

import os
import signal
import threading

import pytest

from runbell import Call, Cron, RunState, Scheduler, Shell, Task
from tests import jobs
from tests.support import add_soon, ended, eventually, run_in_state, seconds, soon

UNTIL_GO = "touch started; until [ -e go ]; do sleep 0.02; done"
PROGRAM = """
import datetime, sys, runbell
runbell.Scheduler.default().run(drain=datetime.timedelta(seconds=float(sys.argv[1])))
"""


@pytest.fixture(params=["serve", "worker", "library"])
def drain(request, cluster, scheduler, tmp_path):
    """Start a job and send SIGTERM. Give the process and the run."""
    queue = "default" if request.param == "worker" else None

    def begin(length):
        if request.param == "library":
            process = cluster.python("-c", PROGRAM, str(length))
        else:
            process = cluster.launch(request.param, "--drain", f"{length}s")
        if queue:
            scheduler.start()
        eventually(scheduler.pid)
        scheduler.add(Task("job", Cron("@yearly"), Shell(UNTIL_GO, cwd=tmp_path), queue=queue))
        run = scheduler.run_now("job")
        eventually((tmp_path / "started").exists)
        process.terminate()
        return process, run

    begin.queue = queue
    return begin


def await_draining(scheduler):
    eventually(lambda: any(member.is_aside for member in scheduler.members()))


def test_the_job_finishes_and_nothing_more_starts(drain, cluster, scheduler, tmp_path):
    process, run = drain(3600)
    await_draining(scheduler)
    due = add_soon(scheduler, "next", Call(jobs.nothing), queue=drain.queue)
    eventually(lambda: soon(-0.5) > due)
    (tmp_path / "go").touch()
    assert cluster.finish(process)[0] == 0
    assert scheduler.refresh(run).state == "succeeded"
    assert not any(run.started for run in scheduler.runs("next"))


def test_a_job_that_outlasts_it_is_stopped(drain, cluster, scheduler):
    process, run = drain(0.3)
    assert cluster.finish(process)[0] == 0
    assert scheduler.refresh(run).reason == "It was stopped because Runbell quit."


def test_a_second_signal_stops_the_job_at_once(drain, cluster, scheduler):
    process, run = drain(3600)
    await_draining(scheduler)
    process.terminate()
    assert cluster.finish(process)[0] == 0
    assert scheduler.refresh(run).reason == "It was stopped because Runbell quit."


def test_a_signal_to_each_process_counts_as_one(cluster, scheduler, tmp_path):
    worker = cluster.worker("--drain", "1h")
    run = cluster.run(Shell(UNTIL_GO, cwd=tmp_path))
    eventually((tmp_path / "started").exists)
    os.kill(cluster.slots(worker)[0], signal.SIGTERM)
    await_draining(scheduler)
    worker.terminate()
    next(line for line in worker.stderr if "Quitting once the jobs have ended" in line)
    (tmp_path / "go").touch()
    assert ended(scheduler, run).state == "succeeded"


@pytest.mark.parametrize("is_shared", [False, True])
def test_the_next_scheduler_accounts_for_a_due_time_during_the_drain(
    home, redis_url, tmp_path, is_shared
):
    old, new = (Scheduler(home, store=redis_url if is_shared else "") for _ in range(2))
    old.add(Task("job", Cron("@yearly"), Shell(UNTIL_GO, cwd=tmp_path)))
    old.start()
    run = old.run_now("job")
    eventually((tmp_path / "started").exists)
    draining = threading.Thread(target=old.stop, args=(seconds(3600),))
    draining.start()
    try:
        eventually(lambda: new.pid() is None)
        due = add_soon(new, "meanwhile", Call(jobs.nothing), missed="skip", latest=seconds(1))
        eventually(lambda: soon(-1.1) > due)
        with new:
            missed = run_in_state(new, "meanwhile", RunState.MISSED)
    finally:
        (tmp_path / "go").touch()
        draining.join()
    assert missed.reason.startswith("Runbell was not running")
    assert new.refresh(run).state == "succeeded"


@pytest.mark.parametrize("command", ["serve", "worker"])
def test_a_drain_needs_a_unit(cluster, command):
    status, _, err = cluster.finish(cluster.launch(command, "--drain", "30"))
    assert (status, "needs a unit" in err) == (2, True)
