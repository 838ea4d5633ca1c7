"""Runs on real workers, with a scheduler in this process."""

import os
import signal
from itertools import pairwise

import psutil
import pytest

from runbell import After, At, Call, RunState, Scheduler, Shell, Sql, Task
from tests import jobs
from tests.support import (
    FAMILY,
    ended,
    eventually,
    in_time,
    is_alive,
    pids_in,
    run_in_state,
    seconds,
    soon,
    until,
)


def test_a_queued_run_starts_on_the_worker_and_its_output_is_live(cluster, scheduler, tmp_path):
    cluster.worker(RUNBELL_HOST="far")
    line = "echo first; until [ -e go ]; do sleep 0.02; done; echo last"
    run = cluster.run(Shell(line, cwd=tmp_path))
    eventually(lambda: scheduler.output(run) == b"first\n")
    (tmp_path / "go").touch()
    run = ended(scheduler, run)
    assert (run.state, run.host, scheduler.output(run)) == ("succeeded", "far", b"first\nlast\n")


def test_stop_and_a_timeout_end_a_workers_processes(cluster, scheduler, tmp_path):
    cluster.worker(slots=2)
    stopped = cluster.run(Shell(FAMILY, cwd=tmp_path))
    slow = cluster.run(Shell("sleep 100"), "slow", timeout=seconds(0.2))
    pids = pids_in(tmp_path / "pids", 4)
    assert ended(scheduler, slow).state == "timed_out"
    scheduler.stop_run("job")
    assert (ended(scheduler, stopped).state, any(map(is_alive, pids))) == ("stopped", False)


def test_a_failure_is_retried_and_then_sets_off_its_chain(cluster, scheduler):
    cluster.worker()
    in_time(
        lambda: scheduler.add(
            Task(
                "job",
                At(soon()),
                Call(jobs.fail),
                retries=1,
                retry_delay=seconds(0),
                queue="default",
            ),
            Task("mend", After("job", "failure"), Call(jobs.nothing), queue="default"),
        )
    )
    scheduler.start()
    run_in_state(scheduler, "mend")
    assert [(r.attempt, r.state) for r in scheduler.runs("job")] == [(2, "failed"), (1, "failed")]


def test_a_free_slot_does_not_let_a_task_overlap_itself(cluster, scheduler):
    cluster.worker(slots=2)
    first = cluster.run(Call(jobs.wait_to_be_stopped), overlap="queue")
    run_in_state(scheduler, "job", RunState.RUNNING)
    second = scheduler.run_now("job")
    assert ended(scheduler, cluster.run(Call(jobs.nothing), "other")).state == "succeeded"
    assert scheduler.refresh(second).reason == "Waiting for the previous run to end."
    scheduler.stop_run("job", first)
    until(scheduler, lambda: scheduler.refresh(second).started)


def test_a_run_with_no_worker_waits_and_says_so(cluster, scheduler):
    cluster.worker("--queue", "other")
    run = cluster.run(Call(jobs.nothing))
    until(scheduler, lambda: scheduler.refresh(run).queue)
    assert scheduler.refresh(run).reason == 'Waiting for a worker on the queue "default".'
    assert "Start one with: runbell worker --queue default" in scheduler.why("job")
    cluster.worker("--queue", "other", "--queue", "default")
    assert ended(scheduler, run).state == "succeeded"


def test_a_secret_is_the_workers_own(cluster, scheduler, tmp_path):
    far = Scheduler(tmp_path / "far")
    far.secrets.set("word", "over there")
    scheduler.secrets.set("word", "over here")
    cluster.worker(RUNBELL_HOME=str(far.home.folder))
    action = Shell('echo "$WORD" | tee word', cwd=tmp_path, env={"WORD": "${secret:word}"})
    run = ended(scheduler, cluster.run(action))
    assert (tmp_path / "word").read_text() == "over there\n"
    assert b"over there" not in scheduler.output(run)


def test_a_job_gets_the_workers_environment_and_no_input(cluster, scheduler):
    cluster.worker()
    path = ended(scheduler, cluster.run(Shell('printf %s "$PYTHONPATH"')))
    asked = ended(scheduler, cluster.run(Call("builtins:input"), "ask"))
    assert scheduler.output(path).decode() == cluster.environment["PYTHONPATH"]
    assert asked.reason == "It raised EOFError: EOF when reading a line."


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_runs_and_leaves_nothing_behind(cluster, scheduler, tmp_path, number):
    worker = cluster.worker(slots=2)
    run = cluster.run(Shell(FAMILY, cwd=tmp_path))
    pids = pids_in(tmp_path / "pids", 4) + cluster.slots(worker)
    worker.send_signal(number)
    status, _, log = cluster.finish(worker)
    assert (status, "Traceback" in log, any(map(is_alive, pids))) == (0, False, False)
    assert scheduler.refresh(run).reason == "It was stopped because Runbell quit."
    assert [member.role for member in scheduler.members()] == ["scheduler"]


def test_a_killed_worker_leaves_no_process_and_its_run_is_interrupted(cluster, scheduler, tmp_path):
    worker = cluster.worker(slots=2)
    run = cluster.run(Shell(f"trap '' TERM; {FAMILY}", cwd=tmp_path))
    pids = pids_in(tmp_path / "pids", 4)
    pids += [child.pid for child in psutil.Process(worker.pid).children(recursive=True)]
    worker.kill()
    eventually(lambda: not any(map(is_alive, pids)))
    ended(scheduler, run)
    assert [run.state for run in scheduler.runs()] == ["interrupted"]


def test_a_dead_slot_is_replaced_and_a_run_that_is_safe_is_repeated(cluster, scheduler, tmp_path):
    worker = cluster.worker()
    line = "[ -e pids ] || { echo $$ > pids; sleep 100; }"
    cluster.run(Shell(line, cwd=tmp_path), safe_to_repeat=True)
    pids_in(tmp_path / "pids", 1)
    os.kill(cluster.slots(worker)[0], signal.SIGKILL)
    run_in_state(scheduler, "job")
    assert [run.state for run in scheduler.runs()] == ["succeeded", "interrupted"]


def test_a_job_that_outlasts_the_heartbeats_expiry_is_let_be(cluster, scheduler):
    cluster.worker()
    doomed = cluster.worker("--queue", "doomed")
    long = cluster.run(Call(jobs.wait_to_be_stopped))
    run_in_state(scheduler, "job", RunState.RUNNING)
    # The time that it takes to find this one dead is the expiry.
    marker = cluster.run(Call(jobs.wait_to_be_stopped), "marker", queue="doomed")
    run_in_state(scheduler, "marker", RunState.RUNNING)
    doomed.kill()
    assert ended(scheduler, marker).state == "interrupted"
    assert scheduler.refresh(long).state == "running"


def test_the_result_of_a_worker_that_was_taken_for_dead_is_accepted(cluster, scheduler, tmp_path):
    (slot,) = cluster.slots(cluster.worker())
    line = "echo $$ > pids; until [ -e go ]; do sleep 0.02; done"
    run = cluster.run(Shell(line, cwd=tmp_path))
    pids_in(tmp_path / "pids", 1)
    os.kill(slot, signal.SIGSTOP)
    try:
        assert ended(scheduler, run).state == "interrupted"
    finally:
        os.kill(slot, signal.SIGCONT)
    (tmp_path / "go").touch()
    assert run_in_state(scheduler, "job").id == run.id


def test_an_outage_that_spans_the_end_of_a_job_loses_nothing(
    cluster, scheduler, redis_server, tmp_path
):
    worker = cluster.worker()
    line = "echo $$ > pids; until [ -e go ]; do sleep 0.02; done; echo done; exit 7"
    run = cluster.run(Shell(line, cwd=tmp_path))
    pids_in(tmp_path / "pids", 1)
    redis_server.kill()
    (tmp_path / "go").touch()
    next(line for line in worker.stderr if "job: its result is kept for now." in line)
    redis_server.start()
    run = ended(scheduler, run)
    assert (run.state, run.exit_code, scheduler.output(run)) == ("failed", 7, b"done\n")
    assert ended(scheduler, cluster.run(Call(jobs.nothing), "next")).state == "succeeded"


def test_a_timeout_holds_while_redis_hangs(cluster, scheduler, redis_server, tmp_path):
    cluster.worker()
    run = cluster.run(Shell("echo $$ > pids; sleep 100", cwd=tmp_path), timeout=seconds(1))
    (pid,) = pids_in(tmp_path / "pids", 1)
    redis_server.freeze()
    try:
        eventually(lambda: not is_alive(pid))
    finally:
        redis_server.thaw()
    assert run_in_state(scheduler, "job", RunState.TIMED_OUT).id == run.id


def test_one_off_changes_keep_their_order_across_two_workers(cluster, scheduler, ads):
    for _ in range(2):
        cluster.worker(slots=2)
    names = [f"ad_{number}" for number in range(20)]
    statement = "UPDATE ads SET is_del = 0 WHERE ads_id = :id"

    def changes(first):
        for n, name in reversed(list(enumerate(names))):
            action = Sql(ads.url, statement, {"id": name})
            yield Task(name, At(first + seconds(n / 1000)), action, queue="default")

    in_time(lambda: scheduler.add(*changes(soon(0.5))))
    scheduler.start()
    run_in_state(scheduler, "ad_19")
    runs = sorted(scheduler.runs(), key=lambda run: run.due)
    assert ads.updates() == names
    assert all(earlier.ended <= later.started for earlier, later in pairwise(runs))
    assert len({run.owner for run in runs}) > 1
