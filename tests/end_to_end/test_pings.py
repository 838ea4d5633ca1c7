import signal

import pytest

from runbell import Call, OnRequest, RunState, Shell, Task
from tests.support import ended, eventually

PRINTS_THE_ADDRESS = "import os; print(os.environ['RUNBELL_PING'])"


def paths(web):
    return [each.path.partition("?")[0] for each in web.received]


def add(program, web, line):
    address = f"http://localhost:{web.server_port}/t0ken"
    program.scheduler.add(Task("job", OnRequest(), Shell(line), ping=address))


@pytest.mark.parametrize(("line", "last"), [("exit 0", "/t0ken"), ("exit 3", "/t0ken/fail")])
def test_run_with_no_scheduler_gets_its_last_ping_out(program, web, line, last):
    add(program, web, line)
    _, _, complaints = program.finish(program.launch("run", "job"))
    assert paths(web) == ["/t0ken/start", last]
    assert "Traceback" not in complaints


def test_run_sends_its_verdict_and_ends_although_the_service_hangs(program, web):
    web.may_answer.clear()
    add(program, web, "exit 0")
    assert program.finish(program.launch("run", "job"))[0] == 0
    assert paths(web) == ["/t0ken/start", "/t0ken"]


def test_a_program_that_does_not_wait_for_its_run_still_reports_it(program, web, home):
    add(program, web, "exit 0")
    code = f"import runbell; runbell.Scheduler({str(home)!r}).run_now('job')"
    assert program.finish(program.python("-c", code)) == (0, "", "")
    assert paths(web) == ["/t0ken/start", "/t0ken"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["term", "int"])
@pytest.mark.parametrize("command", ["serve", "run"])
def test_a_run_that_a_quit_stops_is_reported(program, web, command, number):
    add(program, web, "sleep 60")
    if command == "serve":
        process = program.serve()
        program.scheduler.run_now("job")
    else:
        process = program.launch("run", "job")
    eventually(lambda: web.received)
    process.send_signal(number)
    program.finish(process)
    assert paths(web) == ["/t0ken/start", "/t0ken/fail"]


def test_the_command_that_finds_a_crash_reports_it(program, web):
    add(program, web, "sleep 60")
    process = program.serve()
    program.scheduler.run_now("job")
    eventually(lambda: web.received)
    process.kill()
    program.finish(process)
    eventually(lambda: program.json("history")[0]["state"] == RunState.INTERRUPTED)
    assert paths(web) == ["/t0ken/start", "/t0ken/fail"]


def test_the_schedulers_address_is_set_used_and_forgotten(program, web, home):
    program.finish(program.launch("ping", "set", f"{web.url}/alive"))
    assert (home / "settings.toml").read_text() == 'ping = "${secret:scheduler.ping}"\n'
    assert "the scheduler's ping" in program.finish(program.launch("secret", "list"))[1]
    program.serve()
    eventually(lambda: paths(web) == ["/alive"])
    program.finish(program.launch("ping", "remove"))
    assert program.scheduler.secrets.names() == {}


@pytest.mark.parametrize(
    ("address", "finding"),
    [
        ("https://hc.invalid/t0ken", 'as plain text. Make it a secret with "runbell ping set".'),
        ("${secret:gone}", 'The scheduler cannot ping. The secret "gone" is not set.'),
    ],
)
def test_doctor_looks_at_the_schedulers_address(program, home, address, finding):
    (home / "settings.toml").write_text(f'ping = "{address}"')
    said = " ".join(program.finish(program.launch("doctor"))[1].split())
    assert finding in said
    assert "t0ken" not in said


def test_a_job_does_not_get_the_schedulers_address(program, web):
    scheduler = program.scheduler
    scheduler.add(Task("job", OnRequest(), Shell("echo ${RUNBELL_PING:-none}")))
    program.serve(RUNBELL_PING=f"{web.url}/alive")
    assert scheduler.output(ended(scheduler, scheduler.run_now("job"))) == b"none\n"
    eventually(lambda: paths(web) == ["/alive"])


def test_a_call_that_prints_its_variables_does_not_show_the_schedulers_address(program, web):
    scheduler = program.scheduler
    scheduler.add(Task("job", OnRequest(), Call("builtins:exec", [PRINTS_THE_ADDRESS])))
    program.serve(RUNBELL_PING=f"{web.url}/t0ken")
    assert scheduler.output(ended(scheduler, scheduler.run_now("job"))).split() == [b"***"]


def test_an_imported_address_moves_to_the_vault(program, tmp_path):
    typed = ("add", "job", "--on-request", "--ping", "https://hc.invalid/t0ken", "--remind", "Tea")
    status, said, _ = program.finish(program.launch(*typed))
    assert (status, 'the secret "ping.job"' in said, "t0ken" in said) == (0, True, False)
    exported = program.finish(program.launch("export"))[1]
    assert 'ping = "${secret:ping.job}"' in exported
    file = tmp_path / "tasks.toml"
    file.write_text(exported.replace("${secret:ping.job}", "https://hc.invalid/0ther"))
    status, *said = program.finish(program.launch("import", file))
    assert (status, "0ther" in str(said)) == (0, False)
    assert program.scheduler.task("job").task.ping == "${secret:ping.job-2}"
    assert program.scheduler.secrets.get("ping.job-2") == "https://hc.invalid/0ther"
