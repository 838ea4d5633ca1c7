from datetime import date

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from runbell.gui.tasks.time_dialogs import MoveDialog
from runbell.model.actions import Remind
from runbell.model.record import Override
from runbell.model.task import Task
from runbell.model.triggers import At, Cron
from tests.support import utc

TEA = Task("tea", Cron("0 9 * * *"), Remind("Tea"), except_="2027-01-20")
THURSDAY, DUE = date(2027, 1, 7), utc("2027-01-07T08:00")


def overrides(scheduler):
    return scheduler.task("tea").progress.overrides


def wait_for_day(editor, words):
    editor.wait(lambda: editor.preview.day.words.text() == words)


@pytest.fixture
def skipping(edit):
    editor = edit(TEA)
    editor.pick_day(THURSDAY)
    editor.click("Skip")
    wait_for_day(editor, "Skipped")
    return editor


def test_a_skip_is_shown_at_once_and_stored_on_save(skipping, scheduler):
    assert skipping.next_times()[3] == "(Thu 07/01/2027 09:00) Skipped"
    assert overrides(scheduler) == ()
    assert skipping.save() == TEA
    assert overrides(scheduler) == (Override(DUE),)


def test_cancel_asks_and_then_drops_a_skip(skipping, scheduler):
    skipping.click("Cancel")
    skipping.click("Discard")
    assert overrides(scheduler) == ()


def test_a_skip_that_is_taken_back_leaves_nothing_to_save(skipping):
    skipping.click("Take back")
    wait_for_day(skipping, "Due")
    assert not skipping.dialog.has_unsaved_changes()


def test_a_skip_goes_with_its_due_time(skipping, scheduler):
    skipping.type("At", "1000")
    skipping.save()
    assert overrides(scheduler) == ()


def test_a_skip_whose_time_passes_before_saving_is_reported(skipping, clock, qtbot):
    clock.wall = utc("2027-01-07T08:30")
    with qtbot.waitSignal(skipping.dialog.saved) as saving:
        skipping.click("Save")
    assert saving.args[0].remark.startswith(
        "The task is saved, but one time is as it was: Thu 7 Jan 2027 09:00 has passed."
    )


def test_a_time_is_moved_but_not_into_excluded_time(edit, scheduler):
    editor = edit(TEA)
    editor.pick_day(THURSDAY)
    editor.click("Move…")
    editor.type("To", "20/01/2027")
    editor.click("Move")
    assert "The task leaves out 20 Jan 2027" in editor.complaint()[1]
    editor.type("To", "06/01/2027")
    editor.type("Time", "1800")
    editor.click("Move")
    wait_for_day(editor, "Moved to Wed 06/01/2027 18:00")
    assert not editor.visible(MoveDialog)
    assert editor.next_times()[3] == "Wed 06/01/2027 18:00 Moved from Thu 07/01/2027 09:00"
    editor.save()
    assert overrides(scheduler) == (Override(DUE, utc("2027-01-06T17:00")),)


def test_a_stored_move_is_taken_back_by_keyboard(scheduler, open_editor):
    scheduler.add(TEA)
    scheduler.move("tea", utc("2027-01-07T12:00"), DUE)
    editor = open_editor(replacing=scheduler.task("tea"))
    editor.wait(editor.next_times)
    editor.preview.month.grid.setFocus()
    for key in (Qt.Key.Key_Space, *[Qt.Key.Key_Right] * 3):
        editor.press(key)
    wait_for_day(editor, "Moved to Thu 07/01/2027 13:00")
    for key in (Qt.Key.Key_Tab, Qt.Key.Key_Tab, Qt.Key.Key_Space):
        QTest.keyClick(editor.dialog.focusWidget(), key)
    wait_for_day(editor, "Due")
    assert editor.dialog.focusWidget() is editor.preview.day.skip
    editor.save()
    assert overrides(scheduler) == ()


def test_all_the_times_of_a_day_are_skipped_at_a_click(edit, scheduler):
    editor = edit(Task("tea", Cron("0 9,15 * * *"), Remind("Tea")))
    editor.pick_day(THURSDAY)
    editor.click("Skip the day")
    editor.save()
    assert overrides(scheduler) == (Override(DUE), Override(utc("2027-01-07T14:00")))


def test_a_task_that_is_not_stored_has_nothing_to_skip(open_editor):
    editor = open_editor(TEA)
    editor.pick_day(THURSDAY)
    assert editor.preview.day.words.text() == "Due"
    assert not editor.preview.day.skip.isVisible()


def test_a_day_with_too_many_times_to_list_is_not_offered_whole(edit):
    editor = edit(Task("tea", Cron("* * * * *"), Remind("Tea")))
    editor.pick_day(THURSDAY)
    assert editor.control("Time of the picked day").count() == 300
    assert not editor.preview.day.skip_day.isVisible()


def test_a_click_makes_it_the_day_of_a_one_off(editor):
    editor.pick("Once")
    editor.type("Time", "18:30")
    editor.pick_day(THURSDAY)
    assert editor.text("On") == "07/01/2027"
    assert editor.text("When") == "Once, on Thu 7 Jan 2027 18:30"
    QTest.keyClick(editor.preview.month.grid, Qt.Key.Key_Down)
    assert editor.save().triggers == (At(utc("2027-01-14T18:30+01:00")),)


def test_the_one_off_is_due_on_the_day_clicked_though_its_zone_has_another(editor):
    editor.pick("Once")
    editor.type("Time zone", "Asia/Tokyo")
    editor.type("Time", "02:00")
    editor.type("On", "20/01/2027")
    editor.pick_day(THURSDAY)
    assert editor.save().triggers == (At(utc("2027-01-07T18:00+01:00")),)


@pytest.mark.parametrize("other", [Cron("0 9 * * 1"), At(DUE)])
def test_a_click_to_look_at_another_trigger_moves_no_one_off(edit, other):
    task = Task("tea", [At(utc("2027-01-05T08:00")), other], Remind("Tea"))
    editor = edit(task)
    editor.pick_day(THURSDAY)
    assert editor.save() == task
