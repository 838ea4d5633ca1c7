import sqlite3
from contextlib import closing

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QPalette, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QWidget

from runbell import Scheduler
from runbell.gui.backend import Backend
from runbell.gui.editor.dialog import TaskDialog
from runbell.gui.theme import Tone
from runbell.model.actions import Command, Remind, Shell
from runbell.model.task import Task
from runbell.model.triggers import Cron
from tests.gui.editor.driver import CONTROL, Driver, plain

STRETCH = Task("stretch", Cron("0 15 * * *"), Remind("Stand up"))


def name_of(control):
    return control.accessibleName() or (
        isinstance(control, QAbstractButton) and plain(control.text())
    )


def tab_stops(editor):
    editor.control("Name").setFocus()
    stops = []
    while (stop := editor.dialog.focusWidget()) not in stops:
        stops.append(stop)
        editor.press(Qt.Key.Key_Tab)
    return stops


@pytest.mark.posix
def test_a_nightly_backup_takes_a_name_a_command_and_a_time(open_editor, scheduler, user):
    editor = open_editor()
    editor.wait(lambda: "/from/profile" in editor.dialog.form.what.page.details.summary.text())
    editor.type("Name", "Nightly backup")
    editor.type("Command", "cp -r ~/Documents /mnt")
    editor.type("At", "2330")
    task = editor.save()
    action = Shell(
        "cp -r ~/Documents /mnt", cwd=str(user), env={"PATH": "/from/profile:/usr/bin:/bin"}
    )
    assert task == Task("Nightly backup", Cron("30 23 * * *"), action)
    assert scheduler.task("Nightly backup").task == task
    assert editor.dialog.result() == TaskDialog.DialogCode.Accepted


def test_a_cron_task_needs_no_mouse(open_editor):
    editor = open_editor()
    keys = {Qt.Key.Key_C: "ls", Qt.Key.Key_R: "*/5 * * * *", Qt.Key.Key_N: "sync"}
    for letter, text in keys.items():
        editor.press(letter, Qt.KeyboardModifier.AltModifier)
        QTest.keyClicks(editor.dialog.focusWidget(), text)
    editor.press(Qt.Key.Key_Return)
    (task,) = editor.wait(lambda: editor.saved)
    assert (task.name, task.action.argv, task.triggers) == ("sync", ["ls"], (Cron("*/5 * * * *"),))


def test_a_mnemonic_scrolls_its_field_into_sight(editor):
    name = editor.control("Name")
    editor.add_options("Wait for", "Locks", "Must print", "Must write", "Timeout", "Note", "Tags")
    editor.control("Tags").setFocus()
    editor.wait(lambda: name.visibleRegion().isEmpty())
    editor.press(Qt.Key.Key_N, Qt.KeyboardModifier.AltModifier)
    assert editor.wait(lambda: not name.visibleRegion().isEmpty())


def test_enter_breaks_a_long_text_and_control_enter_saves(open_editor):
    editor = open_editor(STRETCH)
    editor.type("Message", "a")
    editor.press(Qt.Key.Key_Return)
    editor.press(Qt.Key.Key_B)
    editor.press(Qt.Key.Key_Return, CONTROL)
    assert editor.wait(lambda: editor.saved)[0].action == Remind("a\nb")


def test_an_empty_name_is_refused_at_its_field(editor):
    editor.type("Name", " ")
    editor.control("Command").setFocus()
    assert editor.fail_to_save() == ("Name", "The name is empty.")
    assert editor.control("Name").hasFocus()


def test_a_complaint_goes_when_its_field_is_mended(editor):
    editor.type("Name", "")
    editor.fail_to_save()
    editor.type("Name", "j")
    assert not editor.notes(Tone.BAD)


def test_a_taken_name_is_refused_even_for_an_equal_task(open_editor, scheduler):
    scheduler.add(STRETCH)
    editor = open_editor(STRETCH)
    complaint = ("Name", 'A task is already called "stretch". Choose another name.')
    assert editor.fail_to_save() == complaint
    editor.type("Name", "体操 <b>2</b>")
    assert editor.save().action == STRETCH.action
    assert [record.name for record in scheduler.tasks()] == ["stretch", "体操 <b>2</b>"]


def test_renaming_keeps_the_same_stored_task(edit, scheduler):
    editor = edit(STRETCH)
    stored_id = scheduler.task("stretch").id
    editor.type("Name", "walk")
    editor.save()
    assert [(record.id, record.name) for record in scheduler.tasks()] == [(stored_id, "walk")]


def test_renaming_to_a_taken_name_is_refused(edit, scheduler):
    scheduler.add(Task("walk", Cron("@daily"), Remind("Walk")))
    editor = edit(STRETCH)
    editor.type("Name", "walk")
    assert editor.fail_to_save()[0] == "Name"


def test_a_task_removed_meanwhile_can_be_added_again(edit, scheduler):
    editor = edit(STRETCH)
    scheduler.remove("stretch")
    assert "removed meanwhile" in editor.fail_to_save()[1]
    assert editor.save() == STRETCH


def test_a_broken_task_is_written_afresh_under_its_name(qtbot, home):
    scheduler = Scheduler(home)
    scheduler.add(STRETCH)
    with closing(sqlite3.connect(scheduler.home.store)) as store, store:
        store.execute("UPDATE tasks SET definition = '{'")
    with closing(Backend(scheduler)) as backend:
        dialog = TaskDialog(backend, replacing=scheduler.task("stretch"))
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
        dialog.open()
        editor = Driver(qtbot, dialog)
        assert "so the form starts afresh" in editor.note(Tone.WARNING)[1]
        editor.type("Command", "ls")
        editor.save()
    dialog.deleteLater()
    assert scheduler.task("stretch").task.action.argv == ["ls"]


def test_escape_closes_an_untouched_dialog_at_once(open_editor):
    editor = open_editor()
    editor.wait_for_words("At 09:00 every day")
    editor.press(Qt.Key.Key_Escape)
    assert not editor.dialog.isVisible()


def test_escape_does_not_ask_about_a_change_that_was_taken_back(edit):
    editor = edit(STRETCH)
    editor.type("Name", "other")
    editor.type("Name", "stretch")
    editor.press(Qt.Key.Key_Escape)
    assert not editor.dialog.isVisible()


@pytest.mark.parametrize("way", ["escape", "cancel", "close"])
def test_leaving_with_changes_asks_first(editor, scheduler, way):
    leave = {
        "escape": lambda: editor.press(Qt.Key.Key_Escape),
        "cancel": lambda: editor.click("Cancel"),
        "close": editor.dialog.close,
    }[way]
    leave()
    assert editor.question() == "Discard your changes to this task?"
    editor.click("Keep editing")
    assert editor.text("Command") == "true"
    leave()
    editor.click("Discard")
    assert not editor.dialog.isVisible()
    assert scheduler.tasks() == []


def test_tab_goes_from_top_to_bottom_also_through_pages_made_later(editor):
    editor.pick("Reminder")
    editor.pick("Monthly")
    editor.type("Day of the month", "15")
    editor.wait(lambda: "15" in editor.preview.words.text())
    assert [name_of(stop) for stop in tab_stops(editor)] == [
        *("Name", "Kind of action", "Message"),
        *("When", "Kind of trigger", "At", "On", "Day of the month"),
        *("More", "Except or only on…", "Add another trigger", "Add options…"),
        *("Next month", "Due days in January 2027: 15", "Test run", "Save", "Cancel"),
    ]


def test_every_control_has_a_name_for_screen_readers(editor):
    editor.click("Details")
    editor.add_options("Starts", "Note")
    for title in (
        "Once",
        "Every",
        "Weekly",
        "Monthly",
        "Rule",
        "After",
        "Watch",
        "SQL",
        "HTTP",
        "Python",
    ):
        editor.pick(title)
        stops = (w for w in editor.visible(QWidget) if w.focusPolicy() & Qt.FocusPolicy.TabFocus)
        assert [stop for stop in stops if not (stop.focusProxy() or name_of(stop))] == []


def test_users_text_is_never_read_as_rich_text(open_editor):
    mark = "<b>x"
    editor = open_editor(Task("a", Cron("@daily"), Command([mark], env={mark: ""}), tags=(mark,)))
    editor.note(Tone.WARNING)
    editor.type("Cron", mark)
    labels = [label for label in editor.visible(QLabel) if mark in label.text()]
    assert [label.textFormat() for label in labels] == [Qt.TextFormat.PlainText] * 3


def test_long_words_do_not_widen_the_dialog(editor):
    narrowest = editor.dialog.minimumSizeHint().width()
    editor.type("Command", "é" * 500)
    editor.note(Tone.WARNING)
    assert editor.dialog.minimumSizeHint().width() == narrowest


def test_a_complaint_changes_its_colour_with_the_scheme(editor, qapp):
    editor.type("Cron", "wrong")
    (note,) = editor.notes(Tone.BAD)
    light = qapp.palette()
    try:
        qapp.setPalette(QPalette(QColor("black")))
        assert editor.wait(lambda: note.palette().windowText().color() == QColor(Tone.BAD.value[1]))
    finally:
        qapp.setPalette(light)


def test_the_wheel_does_not_change_a_control_that_it_passes_over(editor):
    at, place = editor.control("At"), QPointF(5, 5)
    still = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase)
    QApplication.sendEvent(at, QWheelEvent(place, place, QPoint(), QPoint(0, 120), *still, False))
    assert editor.text("At") == "09:00"
