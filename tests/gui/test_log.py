"""The Log tab, reverting, restoring, and a task's note."""

from datetime import timedelta

import pytest
from PySide6.QtTest import QTest

from runbell import Scheduler
from runbell.gui.theme import Tone
from tests.gui.driver import CTRL, click, click_row, column, task
from tests.gui.editor.driver import Driver


@pytest.fixture(params=["sqlite", "redis"])
def window_scheduler(request, home):
    store = request.getfixturevalue("redis_server").url if request.param == "redis" else ""
    made = Scheduler(home, via="window", store=store)
    yield made
    made.stop()


def deeds(ui):
    return column(ui.detail.log.table, 1)


def open_log(ui):
    ui.press("Ctrl+L")
    ui.until(ui.detail.log.isVisible)
    return ui.detail.log


def open_removed(ui):
    ui.window.removed.trigger()
    dialog = ui.dialog()
    ui.settle()
    return dialog


def test_the_log_is_live_and_names_the_window_for_undo_too(launch, window_scheduler):
    ui = launch(task("job"), on=window_scheduler)
    log = open_log(ui)
    ui.press("Ctrl+P")
    ui.expect(lambda: deeds(ui), ["Paused", "Added"])
    ui.undo()
    ui.expect(lambda: deeds(ui), ["Resumed", "Paused", "Added"])
    entry = window_scheduler.log("job")[0]
    assert log.story.text() == f"By {entry.user} on {entry.host}, in the window."


def test_an_earlier_version_is_shown_and_reverted_to_as_a_step(launch, window_scheduler):
    first = task("job", "echo '<b>one</b>'", timeout=timedelta(hours=2))
    ui = launch(first, on=window_scheduler)
    window_scheduler.replace(task("job", "echo two", timeout=timedelta(minutes=10)))
    log = open_log(ui)
    ui.until(lambda: "echo two" in log.version.toPlainText())
    assert (log.versions.currentText(), log.revert.isEnabled()) == ("Version 2 (now)", False)
    click_row(log.table, 1)
    ui.until(log.revert.isEnabled)
    assert log.version.toPlainText().splitlines()[:5] == [
        "Since this version",
        "The command was changed.",
        "The timeout was changed from 2 h to 10 min.",
        "What",
        "echo '<b>one</b>'",
    ]
    click(log, "Revert to this version")
    ui.expect(ui.told, "Reverted “job” to version 1.")
    assert window_scheduler.task("job").task.timeout == timedelta(hours=2)
    ui.expect(log.versions.currentText, "Version 3 (now)")
    ui.undo()
    ui.expect(ui.told, "Undone: reverting “job”.")
    assert window_scheduler.task("job").task.timeout == timedelta(minutes=10)


def test_the_log_follows_the_selection_and_gives_way_to_a_run(launch, scheduler):
    ui = launch(task("a"), task("b"))
    scheduler.pause("b")
    open_log(ui)
    ui.select("b")
    ui.expect(lambda: deeds(ui), ["Paused", "Added"])
    ui.press("Ctrl+R")
    ui.until(ui.history.isVisible)
    assert ui.detail.log.isHidden()


def test_a_long_log_is_read_as_it_is_scrolled(launch, scheduler):
    scheduler.add(task("job"))
    for _ in range(101):
        scheduler.pause("job")
        scheduler.resume("job")
    ui = launch()
    log = open_log(ui)
    assert len(log.model.rows) == 200
    log.table.scrollToBottom()
    ui.expect(lambda: len(log.model.rows), 203)


def test_removed_tasks_are_restored_together_as_a_step(launch, window_scheduler):
    ui = launch(task("a"), task("b"), task("c"), on=window_scheduler)
    window_scheduler.remove("a", "b")
    dialog = open_removed(ui)
    assert column(dialog.table, 0) == ["b, hello", "a, hello"]
    click_row(dialog.table, 0)
    click_row(dialog.table, 1, CTRL)
    click(dialog, "Restore")
    ui.expect(ui.names, ["a", "b", "c"])
    ui.expect(lambda: column(dialog.table, 0), [])
    dialog.reject()
    ui.undo()
    ui.expect(ui.names, ["c"])


def test_a_task_whose_name_is_taken_is_restored_under_another(launch, scheduler):
    scheduler.add(task("job"))
    scheduler.remove("job")
    ui = launch(task("job"))
    dialog = open_removed(ui)
    click_row(dialog.table, 0)
    click(dialog, "Restore")
    ui.expect(dialog.status.text, "Restored as “job restored”, since another task has its name.")
    ui.expect(ui.names, ["job", "job restored"])
    ui.expect(ui.selected, ["job restored"])


def test_a_note_is_typed_shown_as_text_and_found(launch, qtbot):
    ui = launch(task("job"), task("other"))
    ui.press("Ctrl+E")
    editor = Driver(qtbot, ui.dialog())
    editor.add_options("Note")
    editor.type("Note", "Ask <b>Ann</b>\nfirst")
    assert editor.save().note == "Ask <b>Ann</b>\nfirst"
    ui.expect(ui.detail.summary.note.text, "Ask <b>Ann</b>\nfirst")
    QTest.keyClicks(ui.browser.search, "ann")
    assert ui.names() == ["job"]


def test_a_note_written_elsewhere_is_named_and_kept(launch, scheduler, qtbot):
    ui = launch(task("job"))
    ui.press("Ctrl+E")
    editor = Driver(qtbot, ui.dialog())
    scheduler.replace(task("job", note="Ask Ann"))
    editor.type("Name", "renamed")
    editor.click("Save")
    assert "• Note: Ask Ann" in editor.wait(editor.question)
    editor.click("Save both")
    assert editor.wait(lambda: editor.saved)[0].note == "Ask Ann"


def test_a_duplicate_keeps_the_note_and_says_that_it_has_no_ping(launch, qtbot):
    ui = launch(task("job", note="Ask Ann", ping="${secret:job-ping}"))
    ui.press("Ctrl+D")
    editor = Driver(qtbot, ui.dialog())
    assert editor.note(Tone.WARNING)[1].startswith("The copy has no ping")
    copy = editor.save()
    assert (copy.name, copy.note, copy.ping) == ("job copy", "Ask Ann", None)
