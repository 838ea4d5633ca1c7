import os
import signal
import sys
import tracemalloc

import psutil
import pytest

from runbell import Command, Cron, Shell, Task
from runbell.runners import command
from tests.support import FAMILY, ended, eventually, is_alive, pids_in, seconds

pytestmark = pytest.mark.posix


def test_arguments_pass_through_no_shell(perform):
    run, output = perform(Command(["printf", "%s|", "$HOME", "a b", "*", "; echo no"]))
    assert (run.state, run.exit_code, output) == ("succeeded", 0, "$HOME|a b|*|; echo no|")


def test_a_shell_line_keeps_both_streams_in_order_and_its_exit_code(perform):
    run, output = perform(Shell("echo one; echo two >&2; echo three | tr a-z A-Z; exit 3"))
    assert (run.state, run.exit_code, run.reason) == ("failed", 3, "It exited with code 3.")
    assert output == "one\ntwo\nTHREE\n"


def test_a_command_gets_its_folder_variables_and_the_runs_details(perform, tmp_path, monkeypatch):
    monkeypatch.setenv("INHERITED", "yes")
    line = 'echo "$PWD $INHERITED $OWN $RUNBELL_TASK $RUNBELL_RUN $RUNBELL_DUE"'
    run, output = perform(Shell(line, cwd=tmp_path, env={"OWN": "mine"}), name="$(id)")
    assert output == f"{tmp_path} yes mine $(id) {run.id} {run.due.isoformat()}\n"


@pytest.mark.parametrize("given", [None, "é" * 200_000], ids=["none", "more than a pipe holds"])
def test_input_is_empty_unless_given(perform, given):
    assert perform(Command(["cat"], input=given))[1] == (given or "")


@pytest.mark.parametrize(
    ("action", "problem"),
    [
        (Command(["no-such-program"]), '"no-such-program" was not found on the task\'s PATH'),
        (Command(["ls"], env={"PATH": "/nowhere"}), '"ls" was not found'),
        (Shell("A=1 no-such-program --now"), '"no-such-program" was not found'),
        (Command(["/etc/passwd"]), '"/etc/passwd" is not an executable file'),
        (Command(["true"], cwd="/no/such/folder"), "The folder /no/such/folder does not exist"),
    ],
)
def test_what_is_missing_draws_a_warning_and_fails_just_as_clearly(
    scheduler, perform, action, problem
):
    (warning,) = scheduler.warnings(Task("job", Cron("@daily"), action))
    run, _ = perform(action)
    assert problem in warning
    assert (run.state, run.reason) == ("failed", warning)


@pytest.mark.parametrize("line", ["cd / && ls", "if true; then :; fi", "$EDITOR", "f () { :; }; f"])
def test_a_shells_own_words_draw_no_warning(scheduler, line):
    assert scheduler.warnings(Task("job", Cron("@daily"), Shell(line))) == []


def test_a_command_that_closes_its_output_is_still_waited_for(perform):
    run, output = perform(Shell("echo first; exec >&- 2>&-; sleep 0.1; exit 3"))
    assert (run.exit_code, output) == (3, "first\n")


def test_a_signal_is_named(perform):
    assert perform(Shell("kill -9 $$"))[0].reason.startswith("It was ended by signal 9")


@pytest.mark.linux
def test_stop_ends_the_whole_tree(scheduler, begin, tmp_path):
    run = begin(Shell(FAMILY, cwd=tmp_path))
    pids = pids_in(tmp_path / "pids", 4)
    scheduler.stop_run("job")
    run = ended(scheduler, run)
    assert (run.state, run.reason) == ("stopped", "It was stopped on request.")
    assert not any(map(is_alive, pids))


def test_a_job_gets_term_first_and_what_it_says_then_is_kept(scheduler, begin, tmp_path):
    run = begin(
        Shell("trap 'echo tidying; exit 0' TERM; echo $$ > pid; sleep 100 & wait", cwd=tmp_path)
    )
    pids_in(tmp_path / "pid", 1)
    scheduler.stop_run("job")
    assert (ended(scheduler, run).state, scheduler.output(run)) == ("stopped", b"tidying\n")


def test_a_child_that_ignores_term_is_killed(scheduler, begin, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "SECONDS_BEFORE_KILL", 0.3)
    line = "sh -c 'trap \"\" TERM; echo $$ > pid; exec sleep 100' & wait"
    run = begin(Shell(line, cwd=tmp_path))
    (pid,) = pids_in(tmp_path / "pid", 1)
    scheduler.stop_run("job")
    assert ended(scheduler, run).state == "stopped"
    assert not is_alive(pid)


def test_a_timeout_ends_the_command(perform):
    run, _ = perform(Command(["sleep", "100"]), timeout=seconds(0.1))
    assert (run.state, run.reason) == (
        "timed_out",
        "It was stopped after its timeout of 0.1 seconds.",
    )


def test_removing_a_task_ends_its_command(scheduler, begin, tmp_path):
    begin(Shell("echo $$ > pid; exec sleep 100", cwd=tmp_path))
    (pid,) = pids_in(tmp_path / "pid", 1)
    scheduler.remove("job")
    assert eventually(lambda: not is_alive(pid))


def test_a_background_child_is_neither_waited_for_nor_killed_and_can_write_on(
    scheduler, perform, tmp_path
):
    os.mkfifo(tmp_path / "go")
    line = "(read x < go; head -c 1000000 /dev/zero && touch wrote) & echo started"
    run, output = perform(Shell(line, cwd=tmp_path))
    assert (run.state, output) == ("succeeded", "started\n")
    scheduler.stop()
    (tmp_path / "go").write_text("now\n")
    assert eventually((tmp_path / "wrote").exists)


def test_a_detached_command_is_started_and_let_go(scheduler, perform, tmp_path):
    run, output = perform(
        Shell("echo hi; echo $$ > pid; exec sleep 100", cwd=tmp_path, detach=True)
    )
    (pid,) = pids_in(tmp_path / "pid", 1)
    scheduler.stop()
    assert (run.state, output, is_alive(pid)) == ("succeeded", "", True)
    os.kill(pid, signal.SIGKILL)


def test_binary_output_is_kept_as_it_was_written(scheduler, begin):
    script = "import sys; sys.stdout.buffer.write(bytes(range(256))); sys.exit(1)"
    run = ended(scheduler, begin(Command([sys.executable, "-c", script])))
    assert scheduler.output(run) == bytes(range(256))


def test_a_gigabyte_of_output_keeps_its_start_and_end_in_flat_memory(perform):
    tracemalloc.start()
    try:
        run, output = perform(Shell("echo first; head -c 1000000000 /dev/zero; echo last"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (run.state, output[:6], output[-5:]) == ("succeeded", "first\n", "last\n")
    assert "[Runbell cut 998,000,111 bytes of output here]" in output
    assert len(output) == run.output_size <= 2_000_000
    assert peak < 30_000_000


def test_a_guard_that_dies_is_replaced(perform):
    def guards():
        children = [child for child in psutil.Process().children() if is_alive(child.pid)]
        return [child for child in children if child.cmdline()[-1].endswith("guard_program.py")]

    perform(Command(["true"]), name="first")
    (guard,) = guards()
    guard.kill()
    eventually(lambda: not is_alive(guard.pid))
    assert perform(Command(["true"]), name="second")[0].state == "succeeded"
    assert len(guards()) == 1


def test_a_job_that_a_shutdown_ends_a_moment_before_runbell_is_stopped_and_not_failed(
    scheduler, begin, tmp_path
):
    run = begin(Shell("echo $$ > pids; exec sleep 100", cwd=tmp_path), retries=1)
    (pid,) = pids_in(tmp_path / "pids", 1)
    os.kill(pid, signal.SIGTERM)
    eventually(lambda: not is_alive(pid))
    scheduler.stop()
    assert [(each.id, each.state) for each in scheduler.runs()] == [(run.id, "stopped")]
