"""Run now asks before it takes the place of a time that is still to come."""

import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from runbell import At, Scheduler, Sql, Task
from runbell.model.record import TaskState
from tests.gui.driver import click, task
from tests.support import VirtualClock, utc


@pytest.fixture
def clock():
    return VirtualClock("2027-01-04T12:00")


@pytest.fixture
def scheduler(home, clock):
    made = Scheduler(home, clock=clock, catch_up_delay="0s")
    yield made
    made.stop()


@pytest.fixture
def change(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE t (id, price); INSERT INTO t VALUES (1, 100);")
    action = Sql(f"sqlite:///{tmp_path}/shop.db", "UPDATE t SET price = price + 1 WHERE id = 1")
    return lambda name, day: Task(name, At(utc(f"2027-03-{day:02}T09:00")), action)


def test_run_now_names_the_time_whose_place_it_would_take(launch, scheduler, change):
    ui = launch(change("rise", 4))
    ui.press("Ctrl+R")
    assert ui.dialog().text().startswith("“rise” is due on Thu 4 Mar 2027 09:00.")
    ui.qtbot.keyClicks(ui.dialog(), "\r")
    ui.settle()
    assert scheduler.runs() == []
    ui.press("Ctrl+R")
    click(ui.dialog(), "Run now")
    ui.expect(lambda: scheduler.task("rise").state, TaskState.DONE)


def test_of_several_tasks_none_runs_until_the_answer(launch, scheduler, change):
    ui = launch(change("a", 4), change("b", 5), task("c"))
    ui.select("a", "b", "c")
    ui.press("Ctrl+R")
    assert ui.dialog().text().split("\n  • ")[1:] == [
        "“a”: Thu 4 Mar 2027 09:00",
        "“b”: Fri 5 Mar 2027 09:00",
    ]
    assert scheduler.runs() == []
    click(ui.dialog(), "Run now")
    ui.expect(ui.told, "Asked 3 tasks to run.")


def test_a_time_that_changes_during_the_question_is_asked_about_again(launch, scheduler, change):
    ui = launch(change("a", 4))
    ui.press("Ctrl+R")
    question = ui.dialog()
    scheduler.replace(change("a", 5))
    click(question, "Run now")
    assert "Fri 5 Mar" in ui.dialog().text()
    assert scheduler.runs() == []


def test_undo_does_not_make_a_change_due_again_that_was_run_early(launch, scheduler, change):
    ui = launch(change("a", 4))
    ui.press("Ctrl+E")
    form = ui.dialog().form
    form.load(replace(form.value(), when=change("a", 5).when))
    click(ui.dialog(), "Save")
    ui.expect(ui.told, "Saved “a”.")
    scheduler.run_now("a")
    ui.expect(lambda: scheduler.task("a").state, TaskState.DONE)
    ui.undo()
    assert "could make it run twice" in ui.dialog().text()
