import sqlite3
import sys
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from runbell import Command, MainsPower, OnRequest, Remind, Scheduler, Shell, Task
from runbell.gui.edit_many.changes import LISTS, SHAREABLE, Part, new_warnings
from runbell.gui.edit_many.changes import save as save_many
from tests.gui.driver import LEAP_DAY, LEFT, click, column, retype, task
from tests.gui.editor.driver import open_picker

FOLDER_OF_PYTHON = str(Path(sys.executable).parent)
HOUR, MINUTE = timedelta(hours=1), timedelta(minutes=1)


def command(name, env=None, **policies):
    return Task(name, LEAP_DAY, Shell("true", env=env or {}), **policies)


def edit_all(ui, keys="Ctrl+E"):
    ui.select(*ui.names())
    ui.press(keys)
    return ui.dialog()


def toggle(field, start, times=1):
    [row] = [n for n, words in enumerate(column(field.table, 0)) if words.startswith(start)]
    field.table.selectRow(row)
    for _ in range(times):
        QTest.keyClick(field.table, Qt.Key.Key_Space)
    return column(field.table, 0)[row]


def add_option(ui, dialog, title):
    QTest.mouseClick(dialog.rows.add_button, LEFT)
    search = open_picker().search
    QTest.keyClicks(search, title)
    QTest.keyClick(search, Qt.Key.Key_Return)


def save(ui, dialog, told):
    click(dialog, "Save")
    ui.expect(ui.told, told)


def each(scheduler, field):
    return [getattr(record.task, field) for record in scheduler.tasks()]


def question(ui):
    ui.until(lambda: isinstance(ui.qapp.activeModalWidget(), QMessageBox))
    return ui.qapp.activeModalWidget()


@pytest.fixture(params=["sqlite", "redis"])
def either(request, home):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    return Scheduler(home, store=url)


def test_only_what_was_touched_changes_and_one_undo_takes_it_back(launch, either):
    tasks = [task("a", timeout=HOUR, retries=2), task("b", retries=2), task("c", retries=2)]
    ui = launch(*tasks, on=either)
    before = [record.task for record in either.tasks()]
    dialog = edit_all(ui)
    assert (dialog.windowTitle(), set(dialog.rows.fields)) == (
        "Edit 3 tasks",
        {"tags", "timeout", "retries"},
    )
    assert dialog.rows.fields["timeout"].mixed.text() == "Mixed: No limit (2) · 1 hour (1)"
    retype(dialog.rows.fields["retries"].inner.edit, "5")
    add_option(ui, dialog, "jitter")
    retype(dialog.rows.fields["jitter"].inner.edit, "1m")
    assert dialog.outcome.text() == "This changes: Jitter, Retries"
    save(ui, dialog, "Changed 3 tasks.")
    assert [r.task for r in either.tasks()] == [
        replace(t, retries=5, jitter=MINUTE) for t in before
    ]
    ui.undo()
    ui.expect(ui.told, "Undone: editing 3 tasks.")
    assert [record.task for record in either.tasks()] == before
    ui.press("Ctrl+Y")
    ui.expect(lambda: each(either, "retries"), [5, 5, 5])


def test_a_mixed_option_is_made_alike_on_request_and_can_be_left_again(launch, scheduler):
    ui = launch(task("a", timeout=HOUR, retries=1), task("b", retries=2), task("c"))
    dialog = edit_all(ui)
    timeout, retries = (dialog.rows.fields[name] for name in ("timeout", "retries"))
    for button in (timeout.set_all, retries.set_all, retries.leave):
        QTest.mouseClick(button, LEFT)
    save(ui, dialog, "Changed “a”.")
    assert (each(scheduler, "timeout"), each(scheduler, "retries")) == ([None] * 3, [1, 2, 0])


def test_an_option_that_is_taken_off_stays_in_sight(launch, scheduler):
    ui = launch(task("a", retries=1, locks=["db"]), task("b", retries=2, needs=(MainsPower(),)))
    dialog = edit_all(ui)
    for name in ("retries", "locks"):
        QTest.mouseClick(dialog.rows.fields[name].parentWidget().remove, LEFT)
    assert dialog.rows.fields["retries"].inner.edit.text() == "0"
    assert column(dialog.rows.fields["locks"].table, 0) == ["db, will be removed, not ticked"]
    assert toggle(dialog.rows.fields["needs"], "Mains") == "Mains power, will be added, ticked"
    save(ui, dialog, "Changed 2 tasks.")
    assert [each(scheduler, name) for name in ("retries", "locks", "needs")] == [
        [0, 0],
        [(), ()],
        [(MainsPower(),)] * 2,
    ]


def test_tags_come_and_go_without_flattening_the_rest(launch, scheduler):
    ui = launch(task("a", tags=("all", "some", "own")), task("b", tags=("all", "going")))
    dialog = edit_all(ui)
    tags = dialog.rows.fields["tags"]
    assert toggle(tags, "own", times=3) == "own, on 1 of 2, partly ticked"
    assert toggle(tags, "all", times=2) == "all, ticked"
    assert toggle(tags, "some") == "some, will be added, ticked"
    assert toggle(tags, "going", times=2) == "going, will be removed, not ticked"
    QTest.keyClicks(tags.inner.edit, "new")
    scheduler.edit(lambda t: replace(t, tags=(*t.tags, "theirs")), "b")
    save(ui, dialog, "Changed 2 tasks.")
    assert each(scheduler, "tags") == [
        ("all", "some", "own", "new"),
        ("all", "theirs", "some", "new"),
    ]


def test_variables_and_checks_go_only_to_the_kinds_that_have_them(launch, scheduler):
    ui = launch(command("a", {"A": "1", "B": "1", "C": "1"}), command("b", {"B": "2"}), task("c"))
    dialog = edit_all(ui)
    env = dialog.rows.fields["env"]
    assert env.reach.text().startswith("Only for 2 of the 3 tasks.")
    assert toggle(env, "A") == "A = 1, will be added, ticked"
    assert toggle(env, "B") == "B, with 2 different values, will be removed, not ticked"
    click(env, "Set a variable")
    QTest.keyClicks(env.inner.rows[0].name.edit, "EMPTY")
    add_option(ui, dialog, "must print")
    QTest.keyClicks(dialog.rows.fields["must_print"].inner.rows[0].fields[0].edit, "done")
    save(ui, dialog, "Changed 2 tasks.")
    assert [action.env for action in each(scheduler, "action")[:2]] == [
        {"A": "1", "C": "1", "EMPTY": ""},
        {"A": "1", "EMPTY": ""},
    ]
    assert each(scheduler, "must_print") == [("done",), ("done",), ()]


def test_a_typed_password_is_stored_in_no_task(launch, scheduler):
    ui = launch(command("a"), command("b"))
    dialog = edit_all(ui)
    dialog.rows.reveal("env").inner.enter({"DB_PASSWORD": "hunter2hunter2"})
    save(ui, dialog, "Changed 2 tasks.")
    [name] = scheduler.secrets.names()
    reference = {"DB_PASSWORD": f"${{secret:{name}}}"}
    assert [action.env for action in each(scheduler, "action")] == [reference] * 2


def test_tab_reaches_each_control_by_a_name_of_its_own(launch):
    ui = launch(task("a", timeout=HOUR, retries=1), task("b", retries=1))
    dialog, names = edit_all(ui), []
    QTest.mouseClick(dialog.rows.fields["timeout"].set_all, LEFT)
    for _ in range(6):
        names.append(ui.qapp.focusWidget().accessibleName() or ui.qapp.focusWidget().text())
        QTest.keyClick(ui.qapp.focusWidget(), Qt.Key.Key_Tab)
    assert names == [
        *("Timeout", "Leave “Timeout” as it was", "Remove “Timeout”"),
        *("Retries", "Remove “Retries”", "Save"),
    ]


def test_every_option_has_a_row_that_changes_nothing_by_being_shown(launch):
    dialog = edit_all(launch(command("a", locks=["db"]), command("b", ok_exit=[0, 24], wake=True)))
    assert set(dialog.rows.options) == {*SHAREABLE, *LISTS} - {"join", "queue", "host"}
    assert "ping" not in dialog.rows.options
    assert not any(dialog.rows.reveal(name).value() for name in dialog.rows.options)


def test_what_fits_none_of_the_tasks_is_not_offered(launch):
    dialog = edit_all(launch(task("a"), task("b")))
    assert not {"env", "ok_exit", "must_print"} & set(dialog.rows.options)


def test_if_one_task_refuses_none_is_changed_and_what_was_typed_stays(launch, scheduler):
    ui = launch(task("a"), task("b", latest=MINUTE))
    dialog = edit_all(ui)
    jitter = dialog.rows.reveal("jitter").inner
    retype(jitter.edit, "soon")
    click(dialog, "Save")
    assert "soon" in jitter.note.text()
    retype(jitter.edit, "5m")
    click(dialog, "Save")
    ui.until(lambda: dialog.problem.text().startswith('No task was changed, because of "b".'))
    assert each(scheduler, "jitter") == [None, None]
    retype(jitter.edit, "5s")
    save(ui, dialog, "Changed 2 tasks.")


@pytest.mark.parametrize(("answer", "retries"), [("Keep that change", 9), ("Overwrite it", 5)])
def test_the_same_option_changed_elsewhere_is_asked_about(launch, scheduler, answer, retries):
    ui = launch(task("a"), task("b"), task("gone"))
    dialog = edit_all(ui)
    retype(dialog.rows.reveal("retries").inner.edit, "5")
    retype(dialog.rows.reveal("timeout").inner.edit, "1h")
    scheduler.replace(task("renamed", retries=9, note="theirs"), "b")
    scheduler.remove("gone")
    click(dialog, "Save")
    assert "“renamed” had the same thing changed elsewhere: Retries." in question(ui).text()
    assert each(scheduler, "retries") == [0, 9]
    click(question(ui), answer)
    ui.expect(ui.told, "Changed 2 tasks.")
    assert (each(scheduler, "retries"), each(scheduler, "timeout")) == ([5, retries], [HOUR] * 2)
    ui.undo()
    ui.expect(lambda: each(scheduler, "retries"), [0, 9])
    assert each(scheduler, "note") == ["", "theirs"]


def test_a_change_in_the_moment_of_saving_is_not_overwritten(launch, scheduler, monkeypatch):
    ui = launch(task("a"), task("b"))
    dialog, edit = edit_all(ui), Scheduler.edit

    def late_edit(*arguments):
        scheduler.replace(task("b", retries=9))
        return edit(*arguments)

    monkeypatch.setattr(Scheduler, "edit", late_edit)
    retype(dialog.rows.reveal("retries").inner.edit, "5")
    click(dialog, "Save")
    ui.until(lambda: '"b"' in dialog.problem.text())
    assert each(scheduler, "retries") == [0, 9]


def test_a_task_that_cannot_be_read_is_left_out(launch, scheduler):
    scheduler.add(task("a"), task("b"), task("odd"))
    with closing(sqlite3.connect(scheduler.home.store)) as store, store:
        store.execute("UPDATE tasks SET definition = '{' WHERE name = 'odd'")
    ui = launch()
    dialog = edit_all(ui)
    assert dialog.advice.text().endswith("cannot be read: 1.")
    QTest.keyClicks(dialog.rows.fields["tags"].inner.edit, "x")
    save(ui, dialog, "Changed 2 tasks.")


def test_escape_asks_before_changes_are_lost(launch, scheduler):
    ui = launch(task("a"), task("b"))
    dialog = edit_all(ui)
    QTest.keyClicks(dialog.rows.fields["tags"].inner.edit, "x")
    QTest.keyClick(dialog, Qt.Key.Key_Escape)
    click(question(ui), "Discard")
    ui.until(lambda: ui.qapp.activeModalWidget() is None)
    assert each(scheduler, "tags") == [(), ()]


def test_the_keyboard_alone_gives_a_task_a_tag_that_another_has(launch, scheduler):
    ui = launch(task("a"), task("b", tags=("day", "night")))
    ui.select("a")
    ui.press("Ctrl+T")
    assert ui.dialog().windowTitle() == "Tags of “a”"
    for key in (Qt.Key.Key_N, Qt.Key.Key_Space, Qt.Key.Key_Return):
        QTest.keyPress(ui.qapp.focusWidget(), key)
    ui.expect(ui.told, "Changed “a”.")
    assert each(scheduler, "tags") == [("night",), ("day", "night")]


def test_what_an_edit_would_hinder_is_told_once_with_its_tasks(launch):
    ui = launch(*(Task(name, OnRequest(), Remind("hello")) for name in "ab"))
    dialog = edit_all(ui)
    add_option(ui, dialog, "wake")
    dialog.rows.fields["wake"].inner.enter(True)
    save(ui, dialog, "Changed 2 tasks.")
    assert question(ui).text() == (
        "“a” and “b”: It has no due time to wake the computer at, since it has no schedule."
    )


def test_only_an_obstacle_that_is_new_is_told(scheduler, tmp_path):
    for name, program in (("new", Path(sys.executable).name), ("old", "no-such-program")):
        scheduler.add(Task(name, LEAP_DAY, Command([program], env={"PATH": FOLDER_OF_PYTHON})))
    seen = {record.id: record for record in scheduler.tasks()}
    step = save_many(
        scheduler, "{0}", seen, {Part("env", "PATH"): str(tmp_path)}, keep_theirs=False
    )
    assert list(new_warnings(scheduler, step).values()) == [["new"]]
