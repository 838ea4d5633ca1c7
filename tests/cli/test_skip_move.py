import pytest


@pytest.fixture
def cli(cli):
    cli('add job --cron "0 9 * * *" --start 2099-01-01 -- true')
    return cli


def test_skips_moves_and_planned_pauses_show_in_json_and_in_the_next_times(cli):
    assert cli("skip job").out.startswith(
        '"job" will skip Thu 1 Jan 2099 09:00. It is next due Fri'
    )
    assert cli('move job --at 2099-01-02 --to "2099-01-02 15:00"').status == 0
    assert "will be paused from" in cli("pause job --from 2099-01-03 --until 2099-01-05").out
    task = cli("show job --json").json
    assert [time[5:16] for time in task["next"]] == ["01-02T15:00", "01-05T09:00", "01-06T09:00"]
    assert task["skipped"] == ["2099-01-01T09:00:00+00:00"]
    assert task["moved"] == [
        {"due": "2099-01-02T09:00:00+00:00", "to": "2099-01-02T15:00:00+00:00"}
    ]
    assert task["planned_pauses"] == [
        {"from": "2099-01-03T00:00:00+00:00", "until": "2099-01-05T00:00:00+00:00"}
    ]
    assert "skips Thu 1 Jan 2099 09:00; 1 more skipped or moved; paused from" in cli("list").out
    assert "is moved to Fri 2 Jan 2099 15:00, on request." in cli("show job").out


def test_a_moved_run_that_a_pause_covers_is_not_promised(cli):
    cli("move job --to 2099-01-02T15:00")
    assert "will be skipped" not in cli("show job").out
    cli("pause job --from 2099-01-02 --until 2099-01-03")
    for command in ("show job", "why job --at 2099-01-02T15:00"):
        assert "The task is paused then, so that run will be skipped." in cli(command).out


def test_unskip_and_resume_take_them_back(cli):
    cli("skip job")
    cli("pause job --from 2099-01-02")
    assert cli("unskip job").status == 0
    assert "No pause is planned any more." in cli("resume job").out
    assert len(cli("show job --json").json["next"]) == 3
    assert cli("unskip job").status == 2


def test_a_day_with_several_times_is_refused(cli):
    cli("add often --cron @hourly -- true")
    assert "due more than once that day" in cli("skip often --at 2099-01-01").err


def test_a_skip_follows_a_time_that_is_edited_in_an_export(cli, tmp_path):
    cli('add wages --cron "0 9 * * *" -- true')
    cli("skip wages --at 2099-01-05")
    (tmp_path / "tasks.toml").write_text(cli("export wages").out.replace("0 9 *", "30 9 *"))
    assert "1 changed" in cli("import tasks.toml").out
    assert "Changes to" not in cli("import tasks.toml").out
    assert [time[:16] for time in cli("show wages --json").json["skipped"]] == ["2099-01-05T09:30"]
