"""The real program, in a home that is meddled with or full, and with few means."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from runbell import At, Call, Cron, Every, Remind, Scheduler, Shell, StoreError, Task
from runbell.store.sqlite.opening import LocalMembership
from runbell.system import locks
from tests.support import (
    PATIENCE,
    add_soon,
    ended,
    eventually,
    in_time,
    run_in_state,
    seconds,
    soon,
)

pytestmark = pytest.mark.linux

YEARLY = Cron("@yearly")
WAITS = Shell("echo started; while [ ! -e go ]; do sleep 0.05; done")


def shell(line, folder):
    subprocess.run(["sh", "-ec", line], cwd=folder, check=True)


@pytest.mark.parametrize(
    ("line", "fate"),
    [
        ("mv home moved; cp -a moved home", "was "),
        ("mv home moved", "was moved or deleted"),
        ("rm home/store.sqlite*", "was moved or deleted"),
        ("cp home/backups/daily* new; mv new home/store.sqlite", "was replaced"),
        ("cp home/backups/daily* home/store.sqlite", "was replaced"),
        ("rm home/store.sqlite-wal", "was replaced"),
    ],
)
def test_serve_says_that_its_store_has_gone_and_starts_nothing_more(
    program, home, tmp_path, line, fate
):
    def starts():
        return (tmp_path / "starts").read_text().split()

    # This process lets go of the store, as if `serve` were alone with it.
    program.scheduler.add(Task("job", Every(seconds(1)), Shell("echo $RUNBELL_DUE >> starts")))
    program.scheduler._store.close()
    serve = program.serve()
    eventually(lambda: (tmp_path / "starts").exists() and list(home.glob("backups/daily*")))
    serve.send_signal(signal.SIGSTOP)
    shell(line, tmp_path)
    before = len(starts())
    serve.send_signal(signal.SIGCONT)
    status, _, log = program.finish(serve)
    assert (status, "Traceback" in log) == (1, False)
    assert f"Runbell has stopped scheduling: The store {home / 'store.sqlite'} {fate}" in log
    # One may have been on its way.
    assert len(starts()) <= before + 1
    after = Scheduler(home)
    after.check_store()
    assert (after.gaps()[-1].cause == "restored") == ("cp" in line)


def test_a_process_that_has_only_read_does_not_write_to_a_log_that_has_been_deleted(
    scheduler, home
):
    scheduler.add(Task("job", YEARLY, Remind("hello")))
    scheduler._store.close()
    scheduler.tasks()
    (home / "store.sqlite-wal").unlink()
    with pytest.raises(StoreError, match="was replaced"):
        scheduler.pause("job")


def test_a_store_that_is_moved_takes_its_last_writes_with_it(scheduler, home, tmp_path):
    scheduler.add(Task("job", YEARLY, Remind("hello")))
    (tmp_path / "other").mkdir()
    (home / "store.sqlite").rename(tmp_path / "other" / "store.sqlite")
    with pytest.raises(StoreError, match="was moved or deleted"):
        scheduler.run_now("job")
    assert [record.name for record in Scheduler(tmp_path / "other").tasks()] == ["job"]
    assert not (home / "store.sqlite").exists()


def test_run_lets_its_jobs_end_and_raises_and_can_go_on_once_the_home_is_back(
    scheduler, home, tmp_path
):
    moves = Shell("mv home moved; sleep 1.5; touch ended", cwd=tmp_path)
    in_time(
        lambda: scheduler.add(
            Task("moves", At(soon(0.5)), moves), Task("job", Every(seconds(1)), Remind("a"))
        )
    )
    with pytest.raises(StoreError, match="was moved or deleted"):
        scheduler.run()
    assert ((tmp_path / "ended").exists(), scheduler.is_started, home.exists()) == (
        True,
        False,
        False,
    )
    (tmp_path / "moved").rename(home)
    with scheduler:
        add_soon(scheduler, "later", Remind("a"))
        assert run_in_state(scheduler, "later")


@pytest.mark.parametrize("line", ["rm home/locks/*", "rm -r home/locks"])
def test_serve_takes_its_locks_again_and_its_run_is_not_taken_for_dead(
    program, scheduler, tmp_path, line
):
    serve = program.serve()
    in_time(
        lambda: scheduler.add(
            Task("waits", At(soon(0.2)), WAITS), Task("job", Every(seconds(1)), Remind("a"))
        )
    )
    run = run_in_state(scheduler, "waits", "running")
    serve.send_signal(signal.SIGSTOP)
    shell(line, tmp_path)
    assert scheduler.refresh(run).state == "running"
    serve.send_signal(signal.SIGCONT)
    eventually(lambda: scheduler.pid() == serve.pid)
    eventually((scheduler.home.locks / f"{run.owner}.owner").exists)
    assert "already running" in program.finish(program.launch("serve"))[2]
    (tmp_path / "go").touch()
    assert ended(scheduler, run).state == "succeeded"


def test_an_owner_that_does_not_take_its_lock_again_is_dead(scheduler, monkeypatch):
    membership = LocalMembership(scheduler.home, "here")
    owner = membership.register("worker")
    shutil.rmtree(scheduler.home.locks)
    eventually(lambda: soon(0).timestamp() > int(owner.name.partition("-")[2]) / 1e9 + 0.05)
    assert membership.dead_among([owner.name]) == set()
    monkeypatch.setattr(locks, "SECONDS_TO_RENEW", 0)
    assert membership.dead_among([owner.name]) == {owner.name}
    owner.release()


def test_serve_gives_way_to_one_that_got_in_while_its_locks_were_gone(program, scheduler, tmp_path):
    first = program.serve()
    add_soon(scheduler, "waits", WAITS)
    run = run_in_state(scheduler, "waits", "running")
    first.send_signal(signal.SIGSTOP)
    shell("rm home/locks/*", tmp_path)
    second = program.serve()
    first.send_signal(signal.SIGCONT)
    assert any("another scheduler has started" in line for line in first.stderr)
    (tmp_path / "go").touch()
    assert (first.wait(PATIENCE), scheduler.pid()) == (1, second.pid)
    assert [(r.id, r.state) for r in scheduler.runs()] == [(run.id, "succeeded")]


def test_run_keeps_its_lock_when_the_locks_are_emptied(program, scheduler, tmp_path):
    scheduler.add(Task("waits", YEARLY, WAITS))
    process = program.launch("run", "waits")
    run = run_in_state(scheduler, "waits", "running")
    shell("rm home/locks/*", tmp_path)
    eventually((scheduler.home.locks / f"{run.owner}.owner").exists)
    (tmp_path / "go").touch()
    assert program.finish(process) == (0, "started\n", "")


def test_runs_wait_for_file_descriptors_and_keep_the_users_limit(program, scheduler):
    limited = (
        "import resource, runpy; resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)); "
        "runpy.run_module('runbell', run_name='__main__')"
    )
    action = Shell("ulimit -n; sleep 0.3", input="a")
    in_time(lambda: scheduler.add(*(Task(f"job {n}", At(soon(1)), action) for n in range(50))))
    serve = program.python("-c", limited, "serve", RUNBELL_WORKERS="300")
    eventually(lambda: all(record.state == "done" for record in scheduler.tasks()))
    assert {(run.state, scheduler.output(run)) for run in scheduler.runs()} == {
        ("succeeded", b"128\n")
    }
    serve.terminate()
    assert 'not the 300 of "workers"' in program.finish(serve)[2]


def test_with_nobody_reading_its_output_serve_runs_its_jobs_and_quits(program, scheduler):
    serve = program.serve()
    scheduler.add(
        Task("prints", YEARLY, Call("builtins:print", args=["x" * 900_000])),
        Task("logs", YEARLY, Call("logging:error", args=["x" * 900_000])),
        Task("job", YEARLY, Remind("hello")),
    )
    for name in ("prints", "logs") * 6 + ("job",):
        assert ended(scheduler, scheduler.run_now(name)).state == "succeeded"
    serve.terminate()
    assert serve.wait(PATIENCE) == 0
    assert "job: succeeded" in scheduler.home.log.read_text()


def test_all_that_a_call_prints_reaches_somebody_who_reads(program, scheduler):
    serve = program.serve()
    add_soon(scheduler, "prints", Call("builtins:exec", args=["print('x' * 6000000)"]))
    assert serve.stdout.readline() == "x" * 6_000_000 + "\n"


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mounting = ["mount", "-t", "tmpfs", "-o", "size=2m", "none", disk]
    if os.geteuid() or subprocess.run(mounting, capture_output=True).returncode:
        pytest.skip("A file system cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("journals", ["none", "the log alone", "both"])
def test_reading_works_on_a_full_disk(program, small_disk, journals):
    def runbell(*arguments):
        return program.finish(program.launch("--home", small_disk, *arguments))

    runbell("add", "job", "--every", "1h", "--shell", "echo started; kill -9 $PPID")
    runbell("run", "job")
    if journals == "none":
        opening = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.execute('VACUUM')"
        subprocess.run([sys.executable, "-c", f"{opening}; c.close()", small_disk / "store.sqlite"])
    if journals == "the log alone":
        (small_disk / "store.sqlite-shm").unlink()
    assert len(list(small_disk.glob("store.sqlite-*"))) == {"none": 0, "both": 2}.get(journals, 1)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(3_000_000))
    commands = [["list"], ["export"], ["history"], ["why", "job"], ["status"], ["doctor"]]
    started = [program.launch("--home", small_disk, *command) for command in commands]
    answers = [program.finish(process) for process in started]
    assert [status for status, _, _ in answers] == [0, 0, 0, 0, 1, 1]
    assert answers[4][1:] == ("No scheduler is running.\n", "")
    assert all("job" in out for _, out, _ in answers[:3])
    assert "The store is sound" in answers[-1][1]
    (small_disk / "filler").unlink()
    assert "interrupted" in runbell("history")[1].lower()
