"""What a database says besides its rows and errors."""

from contextlib import closing

import pytest

from runbell import Sql
from tests.databases.servers import PASSWORD, USER
from tests.support import seconds


def test_notices_are_in_the_output_in_order_and_masked(perform, postgres):
    block = f"RAISE NOTICE 'one' USING HINT = '{PASSWORD}'; RAISE WARNING 'two'; RAISE 'three'"
    _, output = perform(Sql(postgres.url, f"DO $$ BEGIN {block}; END $$"))
    assert output.splitlines()[:4] == ["NOTICE: one", "HINT: ***", "WARNING: two", "three"]


def test_a_verbose_vacuum_is_heard(perform, postgres):
    assert "INFO: vacuuming" in perform(Sql(postgres.url, "VACUUM VERBOSE ads"))[1]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("VACUUM pg_catalog.pg_authid", "failed"),
        ("VACUUM (ANALYZE) ads, pg_authid", "failed"),
        ("ANALYZE pg_authid", "failed"),
        ("GRANT SELECT ON pg_class TO PUBLIC", "failed"),
        ("REVOKE SELECT ON pg_class FROM PUBLIC", "failed"),
        ("VACUUM (ANALYZE, SKIP_LOCKED)", "succeeded"),
        ("ANALYZE", "succeeded"),
    ],
)
def test_what_is_skipped_for_want_of_rights_fails_unless_it_was_not_asked_for(
    perform, postgres, text, state
):
    run, output = perform(Sql(postgres.url, text))
    assert (run.state, "WARNING" in output) == (state, True)


@pytest.mark.parametrize("guards", [{}, {"max_rows": 5}])
def test_warnings_are_in_the_output(perform, mariadb, guards):
    text = "INSERT IGNORE INTO ads (id) VALUES (1); SELECT 1 / 0"
    run, output = perform(Sql(mariadb.url, text, **guards))
    assert (run.state, output.count("Warning")) == ("succeeded", 2)
    assert "Warning 1062: Duplicate entry '1'" in output
    assert "Warning 1365: Division by 0" in output


@pytest.mark.parametrize("verb", ["OPTIMIZE", "CHECK", "ANALYZE", "REPAIR", "CHECKSUM"])
def test_an_error_among_the_rows_fails_the_run(perform, mariadb, verb):
    run, _ = perform(Sql(mariadb.url, f"{verb} TABLE ads, nosuch"))
    assert (run.state, "nosuch' doesn't exist" in run.reason) == ("failed", True)
    assert perform(Sql(mariadb.url, f"{verb} TABLE ads"), "sound")[0].state == "succeeded"


def test_a_corrupt_table_fails_its_check(perform, mariadb):
    mariadb.execute("ALTER TABLE ads ENGINE = MyISAM", "FLUSH TABLES")
    (mariadb.server.data / mariadb.name / "ads.MYD").write_bytes(b"")
    assert perform(Sql(mariadb.url, "CHECK TABLE ads"))[0].state == "failed"


@pytest.mark.parametrize("check", ["integrity_check", "main.quick_check", "foreign_key_check"])
def test_a_check_of_sqlite_fails_when_it_finds_something(perform, sqlite, check):
    sqlite.add_clicks(", CHECK (paid = 0)")
    assert perform(Sql(sqlite.url, f"PRAGMA {check}"), "sound")[0].state == "succeeded"
    sqlite.execute("PRAGMA ignore_check_constraints = ON", "INSERT INTO clicks VALUES (1, 77, 1)")
    run, _ = perform(Sql(sqlite.url, f"PRAGMA {check}"))
    assert (run.state, "clicks" in run.reason) == ("failed", True)


@pytest.fixture
def reader(sqlite):
    """A connection that is still reading what was there before the log's last change."""
    sqlite.execute("PRAGMA journal_mode = WAL")
    with closing(sqlite.connect()) as connection:
        for statement in sqlite.holding:
            connection.execute(statement).fetchall()
        sqlite.execute("UPDATE ads SET live = 1")
        yield connection


@pytest.mark.usefixtures("reader")
def test_a_checkpoint_that_stays_blocked_fails(perform, sqlite, monkeypatch):
    monkeypatch.setattr("runbell.runners.sql.sessions.sqlite._LOCK_SECONDS", 0)
    run, _ = perform(Sql(sqlite.url, "PRAGMA main.wal_checkpoint(TRUNCATE)"))
    assert (run.state, "checkpoint" in run.reason) == ("failed", True)


def test_a_checkpoint_waits_for_a_reader(perform, sqlite, reader):
    checkpoint = Sql(sqlite.url, "PRAGMA wal_checkpoint(TRUNCATE)")
    assert perform(checkpoint, "blocked", timeout=seconds(0.5))[0].state == "timed_out"
    reader.rollback()
    assert perform(checkpoint)[0].state == "succeeded"
    assert sqlite.path.with_name(f"{sqlite.path.name}-wal").stat().st_size == 0


def test_every_result_of_a_procedure_is_shown(perform, mariadb):
    mariadb.execute("CREATE PROCEDURE p() BEGIN SELECT 1 AS a; SELECT 2 AS b; END")
    _, output = perform(Sql(mariadb.url, "CALL p()"))
    assert output.splitlines() == ["a", "1", "(1 row)", "b", "2", "(1 row)", "CALL: done."]


@pytest.mark.parametrize("wait", ["DO sleep(3)", "SELECT sleep(3)"])
def test_a_procedure_with_several_results_obeys_its_timeout(perform, mariadb, wait):
    body = f"SELECT 1; SELECT 2; {wait}; UPDATE ads SET live = 1; COMMIT"
    mariadb.execute(f"CREATE DEFINER = {USER} PROCEDURE p() BEGIN {body}; END")
    run, _ = perform(Sql(mariadb.url, "CALL p()"), timeout=seconds(1))
    assert (run.state, mariadb.is_running("sleep"), mariadb.live()) == ("timed_out", False, [])


def test_a_procedure_that_the_account_may_not_cancel_is_rolled_back(perform, mariadb):
    body = "SELECT 1; SELECT 2; DO sleep(1.5); UPDATE ads SET live = 1"
    mariadb.execute(f"CREATE DEFINER = root@localhost PROCEDURE p() BEGIN {body}; END")
    run, _ = perform(Sql(mariadb.url, "CALL p()"), timeout=seconds(0.5))
    assert (run.state, mariadb.live()) == ("timed_out", [])
