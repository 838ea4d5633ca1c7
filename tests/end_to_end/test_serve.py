import os
import signal
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import psutil
import pytest

from runbell import At, Call, Cron, Every, Remind, Shell, Sql, Task
from tests import jobs
from tests.support import (
    FAMILY,
    add_soon,
    eventually,
    is_alive,
    pids_in,
    run_in_state,
    seconds,
    soon,
    until,
)

YEARLY = Cron("@yearly")


@pytest.mark.linux
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_serve_takes_changes_from_the_command_line_and_quits_cleanly(
    program, scheduler, tmp_path, number
):
    serve = program.serve()
    assert program.json("status") == {"running": True, "pid": serve.pid}
    added = program.finish(program.launch("add", "job", "--at", "in 1s", "--shell", FAMILY))
    assert "No scheduler" not in added[1]
    pids = pids_in(tmp_path / "pids", 4)
    serve.send_signal(number)
    status, _, log = program.finish(serve)
    assert (status, any(map(is_alive, pids))) == (0, False)
    assert program.json("history")[0]["state"] == "stopped"
    assert "Traceback" not in log
    assert "job: stopped." in scheduler.home.log.read_text()


def test_of_two_serves_at_once_one_schedules_and_the_other_says_so(program, scheduler):
    both = [program.launch("serve") for _ in range(2)]
    loser = eventually(lambda: next((serve for serve in both if serve.poll() is not None), None))
    status, _, err = program.finish(loser)
    assert (status, err.count("\n"), "already running" in err) == (1, 1, True)
    add_soon(scheduler, "job", Remind("hello"))
    assert run_in_state(scheduler, "job")


def test_twenty_adds_at_once_on_a_new_home_all_land(program, tmp_path):
    home = str(tmp_path / "new")
    adds = [
        program.launch("--home", home, "add", f"job {n}", "--every", "1h", "--", "true")
        for n in range(20)
    ]
    assert {program.finish(add)[::2] for add in adds} == {(0, "")}
    assert len(program.json("--home", home, "list")) == 20


@pytest.mark.linux
def test_kill_9_leaves_no_process_and_the_run_is_interrupted_once(program, scheduler, tmp_path):
    serve = program.serve()
    add_soon(scheduler, "job", Shell(f"trap '' TERM; {FAMILY}", cwd=tmp_path))
    pids = pids_in(tmp_path / "pids", 4)
    pids += [child.pid for child in psutil.Process(serve.pid).children()]
    serve.kill()
    eventually(lambda: not any(map(is_alive, pids)))
    program.serve()
    add_soon(scheduler, "later", Remind("hello"))
    run_in_state(scheduler, "later")
    assert [run.state for run in scheduler.runs("job")] == ["interrupted"]
    assert "job was interrupted" in [notice.title for notice in scheduler.notices()]


@pytest.mark.linux
@pytest.mark.parametrize(("name", "state"), [("SIGINT", "stopped"), ("SIGKILL", "interrupted")])
def test_ending_run_ends_its_processes(program, scheduler, tmp_path, name, state):
    scheduler.add(Task("job", YEARLY, Shell(FAMILY, cwd=tmp_path)))
    run = program.launch("run", "job")
    pids = pids_in(tmp_path / "pids", 4)
    run.send_signal(signal.Signals[name])
    assert program.finish(run)[0] != 0
    eventually(lambda: not any(map(is_alive, pids)))
    assert [run.state for run in scheduler.runs()] == [state]


@pytest.mark.posix
def test_a_hundred_timed_changes_are_each_applied_once_in_order_across_a_relaunch(
    program, scheduler, ads
):
    def publish(number, when):
        statement = "UPDATE ads SET is_del = 0 WHERE ads_id = :id"
        return Task(f"publish {number}", At(when), Sql(ads.url, statement, {"id": f"ad_{number}"}))

    serve = program.serve()
    start = soon(1.5)
    tasks = [publish(number, start + seconds(number / 25)) for number in reversed(range(100))]
    scheduler.add(*tasks, Task("far", At(start + timedelta(days=40)), tasks[0].action))
    run_in_state(scheduler, "publish 10")
    serve.terminate()
    program.finish(serve)
    program.serve()
    run_in_state(scheduler, "publish 99")
    assert ads.updates() == [f"ad_{number}" for number in range(100)]
    runs = scheduler.runs()
    assert [(run.state, run.started >= run.due) for run in runs] == [("succeeded", True)] * 100
    assert any(run.late_because for run in runs)
    assert scheduler.task("far").state == "active"


@pytest.mark.linux
def test_with_the_disk_full_nothing_starts_and_work_resumes_afterwards(
    program, scheduler, tmp_path
):
    serve, starts = program.serve(), tmp_path / "starts"
    scheduler.add(Task("job", Every(seconds(1)), Call(jobs.append, args=[str(starts)])))
    run_in_state(scheduler, "job")
    # The store's files are longer than this already; the job's own file stays shorter.
    process = psutil.Process(serve.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (4000, psutil.RLIM_INFINITY))
    told = next(line for line in serve.stderr if "cannot start runs" in line)
    assert "the disk is full" in told
    assert len(starts.read_text().splitlines()) == sum(1 for r in scheduler.runs() if r.started)
    last = scheduler.runs()[0].number
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    missed = until(
        scheduler,
        lambda: next(
            (r for r in scheduler.runs() if r.state == "missed" and r.number > last), None
        ),
    )
    assert missed.reason.startswith("The store could not be written")
    assert until(scheduler, lambda: scheduler.runs("job")[0].state == "succeeded")


@pytest.mark.linux
def test_jumps_of_the_clock_under_faketime(program, scheduler, tmp_path):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None and not os.environ.get("CI"):
        pytest.skip("Debian's faketime is not installed")
    offset = tmp_path / "offset"

    def set_clock(text):
        (tmp_path / "next").write_text(text)
        (tmp_path / "next").replace(offset)

    def successes():
        return [run.due for run in scheduler.runs("job") if run.state == "succeeded"]

    set_clock("+0")
    program.serve(
        LD_PRELOAD=str(library),
        FAKETIME_TIMESTAMP_FILE=str(offset),
        FAKETIME_NO_CACHE="1",
        FAKETIME_DONT_FAKE_MONOTONIC="1",
    )
    scheduler.add(Task("job", Every(seconds(1)), Call(jobs.nothing)))
    run_in_state(scheduler, "job")
    set_clock("+7d")
    missed = until(scheduler, lambda: next((r for r in scheduler.runs() if r.count > 1000), None))
    assert (missed.state, abs(missed.count - 604_800) < 60) == ("missed", True)
    assert "asleep, or its clock jumped" in missed.reason
    until(scheduler, lambda: successes()[0] > soon(86_400))
    set_clock("+0")
    until(scheduler, lambda: successes()[0] < soon(86_400))
    assert len(set(successes())) == len(successes())
    assert "The clock was set back by 7 days" in [notice.title for notice in scheduler.notices()]


@pytest.mark.linux
def test_with_no_display_the_window_points_to_serve(program):
    status, _, err = program.finish(program.launch())
    assert (status, "runbell serve" in err) == (1, True)


def test_list_loads_neither_qt_nor_alembic(program, scheduler):
    scheduler.add(Task("job", YEARLY, Remind("hello")))
    _, out, imports = program.finish(program.python("-X", "importtime", "-m", "runbell", "list"))
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert ("job" in out, "sqlalchemy" in loaded) == (True, True)
    assert not loaded & {"PySide6", "alembic", "sqlglot", "croniter", "bs4"}


@pytest.mark.linux
def test_a_change_of_the_machines_zone_moves_its_tasks(program, scheduler, tmp_path):
    def move_to(name):
        (tmp_path / "zone").write_bytes((files("tzdata.zoneinfo") / name).read_bytes())

    def next_hour():
        return scheduler.task("job").progress.next_due.hour

    move_to("Asia/Tokyo")
    scheduler.add(Task("job", Cron("0 12 * * *"), Remind("hello")))
    program.serve(TZ=f":{tmp_path}/zone")
    until(scheduler, lambda: next_hour() == 3)
    move_to("America/Bogota")
    assert until(scheduler, lambda: next_hour() == 17)


@pytest.mark.posix
def test_a_call_that_has_forked_does_not_keep_commands_alive_after_kill_9(
    program, scheduler, tmp_path
):
    serve = program.serve(PYTHONWARNINGS="ignore")
    scheduler.add(
        Task("command", YEARLY, Shell("echo $$ > pid; exec sleep 100", cwd=tmp_path)),
        Task("call", YEARLY, Call(jobs.fork_and_wait, args=["fork"])),
    )
    scheduler.run_now("command")
    (command,) = pids_in(tmp_path / "pid", 1)
    scheduler.run_now("call")
    (fork,) = pids_in(tmp_path / "fork", 1)
    serve.kill()
    assert eventually(lambda: not is_alive(command))
    os.kill(fork, signal.SIGKILL)


@pytest.mark.linux
def test_serve_hears_a_signal_that_lands_on_another_thread(program, scheduler):
    serve = program.serve()
    add_soon(scheduler, "job", Remind("hello"))
    run_in_state(scheduler, "job")
    os.kill(max(thread.id for thread in psutil.Process(serve.pid).threads()), signal.SIGTERM)
    assert program.finish(serve)[0] == 0
