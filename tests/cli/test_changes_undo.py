from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from runbell import Scheduler


@pytest.fixture
def add(cli, sqlite):
    text = "UPDATE ads SET code = 'secret words' WHERE id = 1"
    return lambda flags="": cli(f'add ad --at "in 1h" --db {sqlite.url} --sql "{text}" {flags}')


def code(sqlite):
    return sqlite.column("SELECT code FROM ads WHERE id = 1")[0]


def test_a_change_is_shown_and_undone_once(cli, add, sqlite):
    add()
    assert cli("changes ad --json").json["rows"] == []
    assert cli("undo ad").status == 1
    cli("run ad")
    shown = cli("changes ad --json").json
    row = {"id": 1, "code": "ad_1", "live": 0, "views": 0}
    assert shown["can_undo"]
    assert shown["rows"] == [
        {"table": "ads", "before": row, "after": row | {"code": "secret words"}}
    ]
    line = cli("changes ad").out.splitlines()[-1]
    assert line.split() == ["ads", "id=1", "updated", "code", '"ad_1"', '"secret', 'words"']
    assert (cli("undo ad").status, code(sqlite)) == (0, "ad_1")
    again = cli("undo ad")
    assert (again.status, "undone already, by 1-3" in again.err) == (1, True)
    assert not cli("changes ad --json").json["can_undo"]
    assert "Undo of 1-1." in cli("history ad").out
    assert cli("undo ad --run 1-9").status == 2


def test_a_conflict_is_shown_but_not_recorded_and_force_is_the_way_past(cli, add, sqlite, home):
    add()
    cli("run ad")
    sqlite.execute("UPDATE ads SET code = 'their text' WHERE id = 1")
    refused = cli("undo ad")
    assert (refused.status, code(sqlite)) == (1, "their text")
    assert 'code is now "their text"' in refused.out
    assert "--force" in refused.err
    assert "their text" not in cli("history --json").out + cli("output ad").out
    assert Scheduler(home).notices() == []
    assert (cli("undo ad --force").status, code(sqlite)) == (0, "ad_1")
    assert "their text" in cli("changes ad --run 1-4").out


def test_force_is_not_offered_for_a_unique_value_that_is_in_use_again(cli, add, sqlite):
    sqlite.execute("CREATE UNIQUE INDEX codes ON ads (code)")
    add()
    cli("run ad")
    sqlite.execute("UPDATE ads SET code = 'ad_1' WHERE id = 2")
    refused = cli("undo ad")
    assert (refused.status, "that an old row needs" in refused.out) == (1, True)
    assert "--force" not in refused.err


def test_a_change_that_somebody_has_put_back_by_hand_is_undone_already(cli, add, sqlite):
    add()
    cli("run ad")
    sqlite.execute("UPDATE ads SET code = 'ad_1' WHERE id = 1")
    refused = cli("undo ad")
    assert (refused.status, "is undone already" in refused.err) == (1, True)


def test_a_change_that_keeps_no_rows_says_so(cli, add):
    add("--no-keep-rows")
    cli("run ad")
    assert (cli("undo ad").status, cli("changes ad --json").json["can_undo"]) == (1, False)


def test_a_change_in_force_is_plain_to_see_and_can_be_left_in_place(cli, add):
    assert "It is undone after 2 days." in add("--undo-after 2d").out
    assert "Its change will be undone" in cli("run ad").err
    assert cli("list").out.splitlines()[1].split()[:3] == ["ad", "active", "undo"]
    assert "Its change is in force" in cli("show ad").out
    assert [each["run"] for each in cli("show ad --json").json["pending_undos"]] == ["1-1"]
    assert "Its change will be undone" in cli("pause ad").out
    assert cli("remove ad").status == 2
    assert cli("undo ad --cancel").status == 0
    assert cli("remove ad").status == 0


def test_each_flag_can_be_taken_off_and_passes_through_toml(cli, add, home, tmp_path):
    def action():
        return Scheduler(home).task("ad").task.action

    add("--no-keep-rows")
    plain = replace(action(), keep_rows=True)
    assert cli("edit ad --undo-after 1h").status == 2
    for flags in ("--keep-rows --undo-after 1h", '--undo-at "in 3h"'):
        assert cli(f"edit ad {flags}").status == 0
        saved = action()
        (tmp_path / "ad.toml").write_text(cli("export").out)
        cli("remove ad")
        assert cli("import ad.toml").status == 0
        assert action() == saved != plain
    assert saved.undo_after is None
    cli("edit ad --undo-at none")
    assert action() == plain
    assert cli('add other --at "in 1h" --remind x --undo-after 1h').status == 2


def test_an_edit_reads_the_undo_in_the_same_zone_as_the_time(cli, sqlite, home):
    sql = f"--db {sqlite.url} --sql 'UPDATE ads SET live = 1 WHERE id = 1'"
    cli(f"add ad --cron '0 9 * * *' --tz Pacific/Kiritimati {sql}")
    assert cli("edit ad --at '2127-01-02 09:00' --undo-at '2127-01-02 10:00'").status == 0
    task = Scheduler(home).task("ad").task
    assert task.triggers[0].when == datetime(2127, 1, 1, 19, tzinfo=UTC)
    assert task.action.undo_at == datetime(2127, 1, 1, 20, tzinfo=UTC)
