import socket

import pytest

from runbell import (
    After,
    At,
    Command,
    HostAnswers,
    PathExists,
    RunState,
    Shell,
    Task,
    Watch,
)
from tests.support import in_time, run_in_state, soon, until

pytestmark = pytest.mark.posix


def test_a_saved_file_sets_off_a_chain_that_waits_for_its_conditions(program, scheduler, tmp_path):
    notes, drive = tmp_path / "not yet" / "notes.txt", tmp_path / "drive"
    with socket.socket() as nas:
        nas.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{nas.getsockname()[1]}"
        scheduler.add(
            Task("build", Watch(notes), Command(["cat", notes])),
            Task(
                "copy",
                After("build"),
                Command(["cp", notes, drive]),
                needs=[HostAnswers(address), PathExists(drive)],
            ),
        )
        program.serve()
        notes.parent.mkdir()
        notes.with_suffix(".tmp").write_text("saved")
        notes.with_suffix(".tmp").replace(notes)
        waiting = f"Waiting for {address} to answer."
        until(scheduler, lambda: [run.reason for run in scheduler.runs("copy")] == [waiting])
        nas.listen()
        drive.mkdir()
        assert run_in_state(scheduler, "copy").due == scheduler.runs("build")[0].due
    assert (drive / "notes.txt").read_text() == "saved"


def test_killed_between_two_tasks_of_a_chain_it_loses_neither(program, scheduler, tmp_path):
    gate = tmp_path / "gate"
    in_time(
        lambda: scheduler.add(
            Task("first", At(soon(0.3)), Shell("echo first >> log", cwd=tmp_path)),
            Task(
                "second",
                After("first"),
                Shell("echo second >> log", cwd=tmp_path),
                needs=[PathExists(gate)],
            ),
        )
    )
    serve = program.serve()
    run_in_state(scheduler, "first", RunState.SUCCEEDED)
    serve.kill()
    serve.wait()
    gate.touch()
    program.serve()
    run_in_state(scheduler, "second")
    assert (tmp_path / "log").read_text() == "first\nsecond\n"
