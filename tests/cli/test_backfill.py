RANGE = "--from 2025-03-01 --to 2025-03-03"


def test_with_no_scheduler_it_runs_each_time_here_with_its_own_due_time(cli, tmp_path):
    cli("""add job --cron "0 9 * * *" -- sh -c 'echo $RUNBELL_DUE >> dues'""")
    assert cli(f"backfill job {RANGE} --dry-run").out.startswith("Would backfill 3 due times")
    printed = cli(f"backfill job {RANGE}")
    assert (printed.status, printed.out.splitlines()[0]) == (0, 'Backfilling 3 due times of "job".')
    assert [line[:16] for line in (tmp_path / "dues").read_text().split()] == [
        "2025-03-01T09:00",
        "2025-03-02T09:00",
        "2025-03-03T09:00",
    ]
    assert cli(f"backfill job {RANGE}").out == 'Backfilling 0 due times of "job".\n'


def test_it_exits_1_if_a_time_fails_after_its_retries(cli):
    cli('add job --cron "0 9 1 * *" --retries 1 --retry-delay 1s -- false')
    assert cli(f"backfill job {RANGE}").status == 1
    assert [run["attempt"] for run in cli("history --json").json] == [2, 1]


def test_a_range_that_is_to_come_or_backwards_is_refused(cli):
    cli("add job --cron @daily -- true")
    assert "still to come" in cli("backfill job --from 2099-01-01 --to 2099-01-02").err
    assert "before it begins" in cli("backfill job --from 2025-01-02 --to 2025-01-01").err


def test_json_gives_the_times_that_it_takes_on_and_nothing_else(cli):
    cli('add job --cron "0 9 * * *" -- true')
    planned = cli(f"backfill job {RANGE} --dry-run --json").json
    assert [time[:13] for time in planned["times"]] == [f"2025-03-0{day}T09" for day in (1, 2, 3)]
    assert (planned["count"], cli("history --json").json) == (3, [])
    assert cli(f"backfill job {RANGE} --json").json == planned
    assert cli(f"backfill job {RANGE} --json").json == {"count": 0, "times": []}


def test_a_day_alone_is_the_tasks_own_day(cli, tmp_path):
    cli(
        """add job --cron "0 0 1 * *" --tz Pacific/Kiritimati --env 'DAY=${due:%F}' """
        """--shell 'echo $DAY >> days'"""
    )
    cli("backfill job --from 2025-03-01 --to 2025-04-30")
    assert (tmp_path / "days").read_text().split() == ["2025-03-01", "2025-04-01"]
    assert "and backfilled" in cli("why job --at 2025-04-01").out
    assert cli("skip job --at 2099-02-01").status == 0
    assert cli("show job --json").json["skipped"][0].startswith("2099-01-31")
