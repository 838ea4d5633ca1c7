from datetime import datetime

import pytest

from runbell import Cron, InputError, Sql, Task
from runbell.runners.statements import split
from tests.support import ended, run_in_state, seconds

PUBLISH = "UPDATE ads SET is_del = 0 WHERE ads_id = :id"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def test_a_change_is_committed_and_counted(perform, ads):
    run, output = perform(Sql(ads.url, PUBLISH, {"id": "ad_7"}))
    assert (run.state, output) == ("succeeded", "UPDATE: 1 row changed.\n")
    assert ads.column("SELECT ads_id FROM ads WHERE is_del = 0") == ["ad_7"]


def test_values_are_bound_as_typed_and_never_pasted(perform, ads):
    values = {"a": "007", "b": "42", "c": "x'); DROP TABLE ads; --"}
    perform(Sql(ads.url, "INSERT INTO ads VALUES (:a, :b), (:c, :b)", values))
    assert ads.column("SELECT ads_id FROM ads WHERE is_del = 42") == ["007", values["c"]]


@pytest.mark.parametrize(
    "first",
    [
        "DELETE FROM ads",
        "CREATE TABLE more (x)",
        "WITH one AS (SELECT 1) UPDATE ads SET is_del = 0",
    ],
)
def test_a_failing_statement_rolls_back_all_before_it(perform, ads, first):
    before = list(ads.connection.iterdump())
    run, _ = perform(Sql(ads.url, f"{first}; DELETE FROM nowhere"))
    assert (run.state, run.reason) == ("failed", "The database said: no such table: nowhere.")
    assert list(ads.connection.iterdump()) == before


def test_a_query_shows_its_first_rows_and_returning_is_committed(perform, ads):
    _, output = perform(Sql(ads.url, "UPDATE ads SET is_del = NULL RETURNING ads_id, is_del"))
    lines = output.splitlines()
    assert (lines[:2], lines[-1], len(lines)) == (
        ["ads_id\tis_del", "ad_0\tNULL"],
        "(100 rows)",
        22,
    )
    assert len(ads.updates()) == 100


def test_vacuum_runs_outside_a_transaction(perform, ads):
    assert perform(Sql(ads.url, "vacuum;"))[0].state == "succeeded"


def test_a_timeout_cancels_the_statement_and_rolls_back(perform, ads):
    run, _ = perform(Sql(ads.url, f"UPDATE ads SET is_del = 0; {ENDLESS}"), timeout=seconds(0.3))
    assert (run.state, ads.updates()) == ("timed_out", [])


def test_a_change_waits_for_a_locked_database_and_can_be_stopped_meanwhile(scheduler, begin, ads):
    ads.connection.execute("BEGIN EXCLUSIVE")
    runs = [begin(Sql(ads.url, PUBLISH, {"id": name}), name) for name in ("ad_1", "ad_2")]
    run_in_state(scheduler, "ad_1", "running")
    scheduler.stop_run("ad_1")
    assert ended(scheduler, runs[0]).state == "stopped"
    ads.connection.execute("COMMIT")
    assert (ended(scheduler, runs[1]).state, ads.updates()) == ("succeeded", ["ad_2"])


@pytest.mark.parametrize("url", ["sqlite:///ads.db", "ads.db", "sqlite+pysqlite:///./ads.db"])
def test_a_relative_path_is_made_absolute_when_saved(scheduler, ads, monkeypatch, url):
    monkeypatch.chdir(ads.path.parent)
    scheduler.add(Task("job", Cron("@daily"), Sql(url, "SELECT 1")))
    assert scheduler.task("job").task.action.url == ads.url


@pytest.mark.parametrize("name", ["my ads #1.db", "100%25?.db", "广告.db"])
def test_a_path_may_hold_any_character(perform, ads, name):
    path = ads.path.with_name(name)
    path.write_bytes(ads.path.read_bytes())
    assert perform(Sql(str(path), "DELETE FROM ads"))[1] == "DELETE: 100 rows changed.\n"


def test_a_database_that_goes_missing_fails_the_run_and_is_not_made_anew(scheduler, ads):
    scheduler.add(Task("job", Cron("@daily"), Sql(ads.url, "CREATE TABLE more (x)")))
    ads.path.unlink()
    run = ended(scheduler, scheduler.run_now("job"))
    assert run.reason == f"The database file {ads.path} does not exist."
    assert not ads.path.exists()


@pytest.mark.parametrize(
    ("url", "text", "message"),
    [
        ("sqlite:////no/such.db", "SELECT 1", "/no/such.db does not exist"),
        (f"sqlite:///{__file__}", "SELECT 1", "cannot be opened as a SQLite database"),
        ("sqlite://ads.db", "SELECT 1", "names a file and nothing else"),
        ("postgres://db/ads", "SELECT 1", "Use sqlite, postgresql"),
        ("postgresql://me:hunter2@db/ads", "SELECT 1", "holds a password"),
        ("postgresql://db/ads?password=hunter2", "SELECT 1", "holds a password"),
        ("mysql+nodriver://db/ads", "SELECT 1", "driver for mysql.nodriver is not installed"),
        (None, "SELECT :idd", 'uses :idd, which has no value. Did you mean "id"'),
        (None, "SELECT 'open", "never closed"),
        (None, "SELECT 1; pragma foreign_keys=1", "before the other statements"),
        (None, "-- nothing;", "no statement"),
        (None, "BEGIN; DELETE FROM ads; COMMIT", "Leave BEGIN out"),
    ],
)
def test_a_change_that_cannot_work_is_refused_when_saved(scheduler, ads, url, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        scheduler.add(Task("job", Cron("@daily"), Sql(url or ads.url, text, {"id": 1})))
    assert "hunter2" not in str(refusal.value)
    assert scheduler.tasks() == []


@pytest.mark.parametrize(
    ("dialect", "text", "statements"),
    [
        ("sqlite", """SELECT '{"a":1};', :x -- :no;\n; ;""", ["""SELECT '{"a":1};', ?"""]),
        ("sqlite", "SELECT :order, [a;:b], :limit", ["SELECT ?, [a;:b], ?"]),
        ("sqlite", "REPLACE INTO t VALUES (:x); VACUUM", ["REPLACE INTO t VALUES (?)", "VACUUM"]),
        ("sqlite", "EXPLAIN SELECT :x; PRAGMA optimize", ["EXPLAIN SELECT ?", "PRAGMA optimize"]),
        (
            "sqlite",
            "CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT 1; SELECT 2; END; SELECT 3",
            ["CREATE TRIGGER t AFTER INSERT ON a BEGIN SELECT 1; SELECT 2; END", "SELECT 3"],
        ),
        ("postgres", "SELECT :id::int, a[1:n], $$;:x$$", ["SELECT ?::int, a[1:n], $$;:x$$"]),
        ("postgres", "CALL publish(:id); SHOW timezone", ["CALL publish(?)", "SHOW timezone"]),
        ("mysql", "REPLACE INTO t VALUES (:x, 'a\\';')", ["REPLACE INTO t VALUES (?, 'a\\';')"]),
    ],
)
def test_statements_are_slices_of_the_users_own_text(dialect, text, statements):
    assert [statement.for_driver("qmark") for statement in split(text, dialect)] == statements


def test_percent_signs_are_doubled_for_drivers_that_format():
    (statement,) = split("SELECT '5%' LIKE :x", "postgres")
    assert statement.for_driver("pyformat") == "SELECT '5%%' LIKE %s"


def test_foreign_keys_can_be_switched_on_ahead_of_the_transaction(perform, ads):
    ads.connection.executescript(
        "CREATE TABLE views (ad REFERENCES ads ON DELETE CASCADE);INSERT INTO views VALUES ('ad_1')"
    )
    perform(Sql(ads.url, "PRAGMA foreign_keys = ON; DELETE FROM ads"))
    assert ads.column("SELECT * FROM views") == []


@pytest.mark.parametrize("value", [b"\0", float("inf"), datetime(2027, 1, 1), [1]])
def test_a_value_that_storing_would_change_is_refused(scheduler, ads, value):
    with pytest.raises(InputError, match="Convert it first"):
        scheduler.add(Task("job", Cron("@daily"), Sql(ads.url, "SELECT :x", {"x": value})))
