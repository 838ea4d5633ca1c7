import re
from contextlib import redirect_stderr, redirect_stdout

import pytest

from tests.support import run_in_state


@pytest.mark.posix
def test_run_with_no_scheduler_runs_no_follower_and_says_so(cli):
    cli("add parent --every 1h -- true")
    cli("add child --after parent -- true")
    assert '"child" follows it, and will run once a scheduler is running' in cli("run parent").err
    assert [run["state"] for run in cli("history child --json").json] == ["waiting"]


def test_a_failure_is_not_retried_once_a_part_of_it_is_committed(cli, scheduler, ads):
    sql = "UPDATE ads SET is_del = is_del + 1 WHERE ads_id = 'ad_1'; VACUUM; SELECT nothing_such"
    assert cli(f'add job --every 1h --retries 2 --db {ads.url} --sql "{sql}"').status == 0
    assert cli("run job").status == 1
    assert (ads.updates(), scheduler.task("job").waiting) == (["ad_1"], [])


def on_one_screen(cli, line, folder):
    with (folder / "screen").open("w") as screen, redirect_stdout(screen), redirect_stderr(screen):
        cli(line)
    return (folder / "screen").read_text()


def test_the_reason_of_failed_sql_is_shown_once_and_is_never_lost(cli, database, tmp_path):
    cli(f"add job --every 1h --db {database.url} --sql 'SELECT id FROM ads WHERE nothing_such'")
    assert on_one_screen(cli, "run job", tmp_path).endswith('\n"job": failed.\n')
    assert "nothing_such" in cli("run job").err


def test_the_reason_of_a_failed_backup_is_shown_once(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    cli("add job --template backup --set folder=empty --set to=backups")
    assert on_one_screen(cli, "run job", tmp_path).count("No backup was made") == 1


@pytest.mark.posix
@pytest.mark.parametrize("scheduling", [False, True])
def test_run_shows_the_output_and_history_has_the_runs(cli, scheduler, scheduling):
    if scheduling:
        scheduler.start()
    cli("add job --cron @yearly --shell 'echo one'")
    assert cli("run job") == (0, "one\n", "")
    cli("edit job --shell 'echo two; exit 3'")
    assert cli("run job") == (
        1,
        "two\n",
        'Since it last worked, the command was changed.\n"job": failed. It exited with code 3.\n',
    )
    second, first = cli("history --json").json
    assert [second[key] for key in ("task", "state", "exit_code", "attempt", "count")] == [
        *("job", "failed", 3, 1, 1)
    ]
    assert (first["version"], second["version"], cli("show job --json").json["version"]) == (
        1,
        2,
        2,
    )
    assert cli("history job --limit 1 --json").json == [second]
    assert (cli("output job").out, cli(f"output job --run {first['id']}").out) == ("two\n", "one\n")
    assert "It exited with code 3." in cli("history").out
    assert "and it failed. It exited with code 3." in cli("why job --json").json["explanation"]


@pytest.mark.posix
def test_output_can_follow_a_run_to_its_end(cli, scheduler):
    cli("add job --cron @yearly --shell 'echo one; sleep 0.3; echo two'")
    scheduler.run_now("job")
    run_in_state(scheduler, "job", "running")
    assert cli("output job --follow").out == "one\ntwo\n"


@pytest.mark.posix
def test_stop_waits_for_the_run_to_end(cli, scheduler):
    cli("add job --cron @yearly -- sleep 100")
    assert cli("stop job").out == '"job" is not running.\n'
    scheduler.run_now("job")
    run_in_state(scheduler, "job", "running")
    assert cli("stop job").out == 'Stopped "job".\n'
    assert scheduler.runs()[0].state == "stopped"


@pytest.mark.posix
def test_a_password_that_an_edit_takes_out_is_masked_in_earlier_output(cli):
    cli("add job --cron @yearly --shell 'echo tool --password=hunter2'")
    cli("run job")
    cli("edit job --shell 'echo tool'")
    assert re.fullmatch(r"tool --password=\*+\n", cli("output job").out)


@pytest.fixture
def backup(cli, tmp_path):
    """Its second step fails until the file that is returned exists."""
    cli("add dump --every 1h -- echo dumped")
    cli(f"add compress --after dump -- test -e {tmp_path / 'mended'}")
    cli("add copy --after compress -- printenv RUNBELL_VALUE_DAY")
    return tmp_path / "mended"


@pytest.mark.posix
@pytest.mark.parametrize("scheduling", [False, True])
def test_run_sees_the_followers_through_and_says_how_each_ended(cli, scheduler, backup, scheduling):
    if scheduling:
        scheduler.start()
    failed = cli("run dump --followers --value day=mon")
    assert (failed.status, failed.out) == (1, "dumped\n")
    assert '"copy": skipped. The earlier step "compress" failed.' in failed.err
    backup.touch()
    mended = cli("run compress --again --followers")
    assert (mended.status, cli("output copy").out) == (0, "mon\n")
    assert '"copy": succeeded.' in mended.err


@pytest.mark.posix
def test_run_again_goes_on_with_no_scheduler_unless_it_is_alone(cli, backup):
    cli("run dump --followers --value day=mon")
    backup.touch()
    assert cli("run compress --again --alone").status == 0
    assert [run["state"] for run in cli("history copy --json").json] == ["skipped"]
    assert cli("run compress --again --run 2-1 --value day=a=b").status == 0
    assert cli("output copy").out == "a=b\n"


@pytest.mark.posix
def test_a_step_that_waits_for_its_retry_says_so_once(cli):
    cli("add a --every 1h -- true")
    cli("add b --after a --retries 1 -- false")
    assert '"b": Waiting until ' in cli("run a --followers").err


@pytest.mark.posix
def test_a_join_that_waits_is_named_by_run_and_list(cli):
    cli("add a --every 1h -- true")
    cli("add b --every 2h -- true")
    cli("add both --after a --after b --join all -- true")
    assert '"both" is waiting for "b".' in cli("run a --followers").err
    assert "waiting for b" in cli("list").out
    assert cli("show both --json").json["waiting_for"] == ["b"]
    assert '"both": succeeded.' in cli("run b --followers").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--value day", "Write KEY=VALUE"),
        ("--value a=1 --value a=2", '"a" twice'),
        ("--value =1", "cannot name a value"),
        ("--run 1-1", "Add --again"),
        ("--alone --followers", "Leave out one"),
    ],
)
def test_run_refuses_flags_that_make_no_sense(cli, flags, message):
    cli("add job --every 1h --remind hello")
    assert message in cli(f"run job {flags}").err
    assert cli("history job --json").json == []


@pytest.mark.posix
def test_output_says_when_the_run_was_of_another_command(cli):
    cli("add job --every 1h --shell 'echo one'")
    cli("run job")
    assert cli("output job").err == ""
    cli("edit job --shell 'echo two'")
    shown = cli("output job --run 1-1")
    assert (shown.out, shown.err.endswith("ran: echo one\n")) == ("one\n", True)
