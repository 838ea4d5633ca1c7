import pytest

from runbell import Cron, InputError, Sql, Task
from tests.support import add_soon, ended, until

MISTYPED = "UPDATE ads SET live = 1 WHERE id = 77"


@pytest.fixture
def once(scheduler):
    def once(action):
        add_soon(scheduler, "once", action)
        scheduler.start()
        return ended(scheduler, until(scheduler, lambda: scheduler.runs("once"))[0])

    return once


def test_a_one_off_that_matches_no_row_fails(once, database):
    run = once(Sql(database.url, f"{MISTYPED}; DELETE FROM ads WHERE id = 78; SELECT * FROM ads"))
    assert (run.state, run.reason[:17]) == ("failed", "It matched no row")


def test_a_row_that_has_the_value_already_is_matched(once, database):
    assert once(Sql(database.url, "UPDATE ads SET live = 0 WHERE id = 1")).state == "succeeded"


@pytest.mark.parametrize(
    ("text", "min_rows"),
    [
        (MISTYPED, 0),
        (f"{MISTYPED}; INSERT INTO ads (id) VALUES (77)", None),
        (f"{MISTYPED}; VACUUM; DELETE FROM ads WHERE id = 1", None),
        ("INSERT OR IGNORE INTO ads (id) VALUES (1)", None),
    ],
)
def test_other_one_offs_succeed(once, sqlite, text, min_rows):
    assert once(Sql(sqlite.url, text, min_rows=min_rows)).state == "succeeded"


def test_a_change_inside_a_with_must_match_too(once, postgres):
    assert once(Sql(postgres.url, f"WITH few AS ({MISTYPED}) SELECT 1")).state == "failed"


def test_a_task_that_repeats_may_match_nothing(perform, sqlite):
    assert perform(Sql(sqlite.url, MISTYPED))[0].reason == "0 rows changed."


def test_too_few_rows_roll_all_back(perform, database):
    text = "UPDATE ads SET live = 1 WHERE id < 3"
    run, _ = perform(Sql(database.url, text, min_rows=3, exactly_once=True))
    told = "It would have changed 2 rows, but must change at least 3, so it was rolled back."
    assert (run.reason, database.live(), database.count("runbell_ledger")) == (told, [], 0)
    assert perform(Sql(database.url, text, min_rows=2), "again")[0].state == "succeeded"


@pytest.mark.parametrize(("min_rows", "live"), [(2, [1, 2]), (3, [])])
def test_the_rows_of_a_procedure_count(perform, served, min_rows, live):
    body = "UPDATE ads SET live = 1 WHERE id < 3"
    ending = f"LANGUAGE sql AS '{body}'" if served.kind == "postgres" else body
    served.execute(f"CREATE PROCEDURE p() {ending}")
    run, _ = perform(Sql(served.url, "CALL p()", min_rows=min_rows))
    assert (run.state, served.live()) == ("succeeded" if live else "failed", live)


def test_a_limit_that_no_run_could_reach_is_refused(scheduler, sqlite):
    with pytest.raises(InputError, match="every run would fall short"):
        scheduler.add(Task("job", Cron("@daily"), Sql(sqlite.url, "SELECT 1; VACUUM", min_rows=1)))
