"""`kill -9` of the scheduler on either side of a commit."""

import sqlite3
from contextlib import closing

from msgspec.structs import replace

from runbell import Sql
from tests.databases.relay import COMMIT
from tests.support import PATIENCE, add_soon, eventually, run_in_state

VIEW = "UPDATE ads SET views = views + 1 WHERE id = 1"
APPLIED = "The ledger shows that it had already been applied, so it was not run again."


def schedule(scheduler, url):
    add_soon(scheduler, "view", Sql(url, VIEW, exactly_once=True))


def make_ledger(scheduler, database):
    with scheduler:
        add_soon(scheduler, "first", Sql(database.url, "SELECT 1", exactly_once=True))
        run_in_state(scheduler, "first")


def kill(process):
    process.kill()
    process.wait(PATIENCE)


def history(scheduler, name="view"):
    reason = run_in_state(scheduler, name).reason
    return [run.state for run in scheduler.runs(name)], reason


def test_a_change_killed_before_its_commit_is_applied_afterwards(scheduler, program, database):
    make_ledger(scheduler, database)
    database.hold()
    schedule(scheduler, database.url)
    first = program.serve()
    eventually(database.is_holding_one_up)
    kill(first)
    database.release()
    assert database.views() == 0
    program.serve()
    assert history(scheduler) == (["succeeded", "interrupted"], "1 row changed.")
    assert database.views() == 1


def test_a_change_killed_after_its_commit_is_not_applied_again(scheduler, program, database):
    make_ledger(scheduler, database)
    database.hold()
    schedule(scheduler, database.url)
    first = program.serve()
    eventually(database.is_holding_one_up)
    # While the store is locked, the result cannot be recorded.
    with closing(sqlite3.connect(scheduler.home.store, timeout=PATIENCE)) as store:
        store.execute("BEGIN IMMEDIATE")
        database.release()
        eventually(database.views)
        kill(first)
    scheduler.replace(replace(scheduler.task("view").task, name="renamed"), "view")
    program.serve()
    assert history(scheduler, "renamed") == (["succeeded", "interrupted"], APPLIED)
    assert database.views() == 1


def test_the_repeat_waits_for_a_dead_clients_commit(scheduler, program, served, relay):
    relay.trap = COMMIT
    schedule(scheduler, relay.url)
    first = program.serve()
    assert relay.sprung.wait(PATIENCE)
    kill(first)
    program.serve()
    eventually(lambda: served.is_running("INSERT INTO runbell_ledger"))
    relay.deliver()
    assert history(scheduler) == (["succeeded", "interrupted"], APPLIED)
    assert served.views() == 1
