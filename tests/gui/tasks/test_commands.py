from unittest.mock import patch

import pytest
from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from runbell import RunState, Scheduler
from runbell.gui.tasks.catalog import Column
from runbell.model.errors import StoreError
from runbell.model.record import TaskState
from tests.gui.driver import LEFT, PLAIN, click, click_row, column, retype, task, waiting_for
from tests.support import VirtualClock, run_in_state, soon, utc


def paused(scheduler):
    return [record.name for record in scheduler.tasks() if record.state is TaskState.PAUSED]


def test_run_now_and_stop(launch, tmp_path):
    ui = launch(task("long", waiting_for(tmp_path / "never")))
    assert not ui.window.tasks.stop.isEnabled()
    click(ui.window, "Run now")
    ui.expect(lambda: column(ui.table, Column.NAME), ["long, Running"])
    click(ui.window, "Run now")
    ui.until(lambda: ui.told().startswith("“long” did not start."))
    click(ui.window, "Stop")
    ui.expect(lambda: column(ui.table, Column.RECENT), ["Skipped, Stopped"])


def test_undoing_a_removal_brings_back_the_history(launch, scheduler):
    ui = launch(task("a"), task("b"), task("c"))
    scheduler.run_now("a")
    run_in_state(scheduler, "a")
    ui.select("a", "c")
    ui.press("Del")
    ui.expect(ui.names, ["b"])
    assert ui.told() == "Removed 2 tasks."
    click(ui.window.status, "Undo")
    ui.expect(ui.names, ["a", "b", "c"])
    assert [run.state for run in scheduler.runs("a")] == [RunState.SUCCEEDED]


def test_after_a_removal_the_arrow_keys_go_on_from_the_same_place(launch):
    ui = launch(*map(task, "abcd"))
    ui.select("c")
    ui.press("Del")
    ui.expect(ui.names, ["a", "b", "d"])
    assert ui.selected() == []
    ui.press("Down")
    assert ui.selected() == ["d"]


def test_delete_in_the_search_field_removes_no_task(launch, scheduler):
    ui = launch(task("a"))
    ui.press("Ctrl+F")
    ui.press("Del")
    ui.settle()
    assert len(scheduler.tasks()) == 1


def test_an_undo_that_cannot_be_done_says_why(launch, scheduler):
    ui = launch(task("<a>"))
    ui.press("Del")
    ui.expect(ui.names, [])
    ui.until(ui.window.tasks.undo.isEnabled)
    scheduler.add(task("<a>", "true"))
    ui.undo()
    assert (
        ui.dialog()
        .text()
        .startswith('Could not undo removing “<a>”. A different task is already called "<a>".')
    )


def test_pause_and_resume_can_each_be_undone(launch, scheduler):
    ui = launch(task("a"), task("b"))
    until = soon(3600)
    scheduler.pause("b", until=until)
    ui.until(lambda: "Paused, 1" in ui.views())
    ui.select("a", "b")
    ui.press("Ctrl+P")
    ui.until(lambda: "Paused, 2" in ui.views())
    ui.press("Ctrl+Shift+P")
    ui.until(lambda: "Paused, 0" in ui.views())
    ui.undo()
    ui.expect(lambda: paused(scheduler), ["a", "b"])
    ui.undo()
    ui.expect(lambda: paused(scheduler), ["b"])
    assert scheduler.task("b").progress.paused_until == until


def test_pause_until_reads_a_typed_time(launch, home):
    on = Scheduler(home, clock=VirtualClock("2027-01-04T12:00"))
    ui = launch(task("a"), on=on)
    ui.press("Ctrl+U")
    dialog = ui.dialog()
    retype(dialog.time.lineEdit(), "today 9:00")
    assert dialog.reading.text() == "Mon 4 Jan 2027 09:00 is in the past."
    assert not dialog.confirm.isEnabled()
    retype(dialog.time.lineEdit(), "in 3h")
    QTest.keyClick(dialog.time, Qt.Key.Key_Return)
    ui.expect(lambda: column(ui.table, Column.NEXT), ["Paused, for 3 h"])
    assert on.task("a").progress.paused_until == utc("2027-01-04T15:00")


@pytest.mark.parametrize(
    ("locale", "typed"),
    [
        ("en_GB", "Thu 04/03/2027 18:30"),
        ("en_GB", "4/3/27 6:30pm"),
        ("en_US", "Thu 3/4/27 6:30 PM"),
        ("de_DE", "Do. 04.03.27 18:30"),
        ("de_DE", "Thu 4 Mar 2027 18:30"),
    ],
)
def test_pause_until_reads_a_date_as_the_window_prints_it(launch, home, locale, typed):
    QLocale.setDefault(QLocale(locale))
    on = Scheduler(home, clock=VirtualClock("2027-01-04T12:00"))
    ui = launch(task("a"), on=on)
    ui.press("Ctrl+U")
    retype(ui.dialog().time.lineEdit(), typed + "\r")
    ui.expect(lambda: on.task("a").progress.paused_until, utc("2027-03-04T18:30"))


def renamed_in_the_editor(launch):
    ui = launch(task("old"))
    QTest.mouseDClick(ui.table.viewport(), LEFT, PLAIN, click_row(ui.table, 0))
    dialog = ui.dialog()
    [name] = [field for field in dialog.findChildren(QLineEdit) if field.text() == "old"]
    retype(name, "new")
    click(dialog, "Save")
    ui.expect(ui.selected, ["new"])
    return ui


def test_an_edit_can_be_undone(launch):
    ui = renamed_in_the_editor(launch)
    ui.undo()
    ui.expect(ui.names, ["old"])


def test_undoing_an_edit_keeps_a_later_change_to_another_part(launch, scheduler):
    ui = renamed_in_the_editor(launch)
    scheduler.replace(task("new", retries=3))
    ui.undo()
    ui.expect(ui.names, ["old"])
    assert scheduler.task("old").task.retries == 3


def test_undoing_an_edit_does_not_overwrite_a_later_change(launch, scheduler):
    ui = renamed_in_the_editor(launch)
    scheduler.replace(task("newer"), "new")
    ui.undo()
    assert ui.dialog().text() == (
        "Could not undo renaming “old” to “new”. "
        "“newer” has been changed elsewhere since, and that change would be lost."
    )
    assert [record.name for record in scheduler.tasks()] == ["newer"]


def test_an_undo_that_the_store_refuses_can_be_tried_again(launch, scheduler):
    ui = launch(task("a"))
    ui.press("Del")
    ui.expect(ui.told, "Removed “a”.")
    with patch.object(scheduler, "restore", side_effect=StoreError("The store is busy.")):
        ui.undo()
        click(ui.dialog(), "OK")
    ui.expect(ui.names, [])
    ui.undo()
    ui.expect(ui.names, ["a"])


def test_a_duplicate_gets_a_free_name_and_is_brought_into_view(launch):
    ui = launch(task("a"), task("a copy"))
    ui.press("Ctrl+D")
    dialog = ui.dialog()
    ui.browser.search.setText("nothing like it")
    click(dialog, "Save")
    ui.expect(ui.selected, ["a copy 2"])


def test_the_context_menu_offers_what_the_selection_allows(launch, qapp):
    ui = launch(task("a"))
    point = click_row(ui.table, 0)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, point)
    qapp.sendEvent(ui.table.viewport(), event)
    menu = qapp.activePopupWidget()
    enabled = [each for each in menu.actions() if each.isEnabled() and each.text()]
    offered = [each.text().replace("&", "") for each in enabled]
    menu.close()
    assert offered == [
        *("Run now", "Run with values…", "Skip the next run", "Move the next run…"),
        *("Pause", "Pause until…", "Edit…", "Tags…", "Duplicate…", "Add a next step…", "Remove"),
    ]


def test_the_way_back_from_pause_all_resumes_only_what_it_paused(launch, scheduler):
    first = launch(task("a"), task("by hand before"), task("by hand since"))
    scheduler.pause("by hand before")
    first.window.tasks.pause_all.trigger()
    first.expect(first.told, "Paused 2 tasks.")
    first.close()
    scheduler.resume("by hand since")
    scheduler.pause("by hand since")
    second = launch()
    second.window.tasks.resume_all.trigger()
    second.expect(second.told, "Resumed “a”.")
    assert paused(scheduler) == ["by hand before", "by hand since"]
    assert not second.window.tasks.resume_all.isVisible()


def test_undoing_a_pause_follows_the_task_and_not_its_name(launch, scheduler):
    ui = launch(task("a"), task("gone"))
    ui.select("a", "gone")
    ui.press("Ctrl+P")
    ui.expect(ui.told, "Paused 2 tasks.")
    scheduler.replace(task("renamed"), "a")
    scheduler.remove("gone")
    scheduler.add(task("a"), paused=True)
    ui.undo()
    ui.expect(lambda: paused(scheduler), ["a"])


def test_saving_says_that_the_computer_cannot_be_woken(launch):
    ui = launch(task("job", wake=True))
    ui.press("Ctrl+E")
    editor = ui.dialog()
    editor.form.name.edit.insert("early job")
    editor.save_button.click()
    ui.expect(ui.told, "Saved “early job”.")
    assert ui.dialog().text().startswith("This computer cannot be woken from here")
