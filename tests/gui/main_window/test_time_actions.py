from datetime import timedelta

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from runbell import Cron, RunState, Scheduler
from runbell.engine.retention import prune
from runbell.gui.tasks.catalog import Column
from runbell.gui.theme import Tone
from runbell.gui.timeline.pane import x_of
from runbell.model.calendars.calendar import Calendar
from tests.gui.driver import LEFT, PLAIN, click, column, retype, task
from tests.simulation import Simulation
from tests.support import VirtualClock, utc


@pytest.fixture
def scheduler(home):
    """It is Monday 4 January 2027, 08:00."""
    made = Scheduler(home, clock=VirtualClock("2027-01-04T08:00"), catch_up_delay="0s")
    yield made
    made.stop()


@pytest.fixture
def ui(launch):
    return launch(task("job", when=Cron("0 10,14 * * *")))


def at(time):
    return utc(f"2027-01-04T{time}")


def overrides(scheduler, name="job"):
    return [
        (f"{each.due:%H:%M}", each.to and f"{each.to:%H:%M}")
        for each in scheduler.task(name).progress.overrides_to_come
    ]


def expect_next(ui, *words):
    ui.expect(lambda: column(ui.table, Column.NEXT), list(words))


def entries(menu):
    menu.aboutToShow.emit()
    return {each.text(): each for each in menu.actions() if each.text()}


def point_at(ui, time):
    timeline = ui.browser.timeline
    return QPoint(x_of(at(time), timeline.lanes.span, timeline.table.lane_area()), 10)


def expect_mark(ui, time, words):
    ui.expect(lambda: ui.browser.timeline.table.describe(point_at(ui, time)), words)


def drag(ui, start, end, *, escape=False):
    table = ui.browser.timeline.table
    QTest.mousePress(table.viewport(), LEFT, PLAIN, point_at(ui, start))
    QTest.mouseMove(table.viewport(), point_at(ui, end))
    table.grab()
    if escape:
        QTest.keyClick(table, Qt.Key.Key_Escape)
    QTest.mouseRelease(table.viewport(), LEFT, PLAIN, point_at(ui, end))
    ui.settle()


def choose_at(ui, time, words):
    point = point_at(ui, time)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, point)
    ui.qapp.sendEvent(ui.browser.timeline.table.viewport(), event)
    menu = ui.qapp.activePopupWidget()
    entries(menu)[words].trigger()
    menu.close()


def test_a_skip_is_a_step_whose_undo_keeps_a_later_skip(ui, scheduler):
    ui.press("Ctrl+Shift+S")
    expect_next(ui, "in 6 h, after a skip")
    assert ui.told() == "“job” will skip today at 10:00."
    scheduler.skip("job")
    ui.undo()
    ui.expect(lambda: overrides(scheduler), [("14:00", None)])
    ui.until(ui.window.tasks.redo.isEnabled)
    ui.press("Ctrl+Y")
    ui.expect(lambda: overrides(scheduler), [("10:00", None), ("14:00", None)])


def test_several_tasks_skip_together(launch, scheduler):
    ui = launch(task("a", when=Cron("0 10 * * *")), task("b", when=Cron("0 11 * * *")))
    ui.select("a", "b")
    ui.press("Ctrl+Shift+S")
    ui.expect(ui.told, "2 tasks will skip their next runs.")
    assert overrides(scheduler, "a") + overrides(scheduler, "b") == [
        ("10:00", None),
        ("11:00", None),
    ]


def test_a_refused_move_is_mended_in_its_dialog_and_taken_back_from_the_menu(ui, scheduler):
    ui.press("Ctrl+M")
    dialog = ui.dialog()
    retype(dialog.to.time.edit, "7:00\r")
    ui.expect(dialog.problem.text, "Mon 4 Jan 2027 07:00 is in the past. Move it to a later time.")
    retype(dialog.to.time.edit, "11:00\r")
    expect_next(ui, "in 3 h, moved")
    entries(ui.window.tasks.times.plans)["The move of today at 10:00 to today at 11:00"].trigger()
    expect_next(ui, "in 2 h")
    ui.undo()
    ui.expect(lambda: overrides(scheduler), [("10:00", "11:00")])


def test_a_move_is_not_undone_once_its_own_time_has_passed(ui, scheduler):
    ui.application.commands.move(scheduler.task("job"), at("10:00"), at("12:00"))
    expect_next(ui, "in 4 h, moved")
    scheduler.clock.tick(timedelta(hours=3))
    ui.undo()
    assert ui.dialog().text().endswith("The time that this run of “job” had has passed.")
    assert overrides(scheduler) == [("10:00", "12:00")]


def test_a_mark_is_dragged_to_a_round_time_unless_escape_lets_go(ui, scheduler):
    ui.press("Ctrl+2")
    expect_mark(ui, "14:00", "Due today at 14:00")
    drag(ui, "14:00", "17:00", escape=True)
    drag(ui, "14:00", "14:09")
    assert overrides(scheduler) == []
    drag(ui, "14:00", "16:33")
    expect_mark(ui, "16:30", "Moved from today at 14:00 to today at 16:30")
    drag(ui, "16:30", "18:00")
    assert overrides(scheduler) == [("14:00", "18:00")]
    ui.undo()
    ui.expect(lambda: overrides(scheduler), [("14:00", "16:30")])


def test_a_mark_is_skipped_and_taken_back_by_its_own_menu(ui):
    ui.press("Ctrl+2")
    expect_mark(ui, "14:00", "Due today at 14:00")
    choose_at(ui, "14:00", "Skip the run of today at 14:00")
    expect_mark(ui, "14:00", "Today at 14:00 will be skipped, on request")
    choose_at(ui, "14:00", "Take back the skip")
    expect_mark(ui, "14:00", "Due today at 14:00")


def test_the_tray_skips_and_takes_back(ui, scheduler):
    tray = entries(ui.application.tray.menu)
    entries(tray["&Skip"].menu())["Today at 10:00 – “job”"].trigger()
    expect_next(ui, "in 6 h, after a skip")
    tray = entries(ui.application.tray.menu)
    entries(tray["Take &back"].menu())["The skip of today at 10:00 – “job”"].trigger()
    expect_next(ui, "in 2 h")


def test_a_pause_is_planned_shown_taken_back_and_brought_back(ui, scheduler):
    ui.press("Ctrl+U")
    dialog = ui.dialog()
    retype(dialog.start.edit, "9:00")
    retype(dialog.time.edit, "8:30")
    assert not dialog.confirm.isEnabled()
    retype(dialog.time.edit, "12:00\r")
    expect_next(ui, "in 6 h, after a pause")
    ui.press("Ctrl+2")
    expect_mark(ui, "10:00", "Left out, today at 10:00\nThe task is paused then.")
    entries(ui.window.tasks.times.plans)["The pause from today at 09:00"].trigger()
    expect_next(ui, "in 2 h")
    ui.undo()
    expect_next(ui, "in 6 h, after a pause")
    ui.undo()
    expect_next(ui, "in 2 h")


def test_the_table_pane_and_timeline_follow_a_named_calendar(launch, scheduler):
    scheduler.calendars.set(Calendar("away", dates=["2027-01-04"]))
    ui = launch(task("job", when=Cron("0 10 * * *"), except_=["away"]))

    def next_time():
        return ui.detail.summary.next_times.text().split("\n")[0]

    ui.expect(next_time, "Tomorrow 10:00")
    ui.press("Ctrl+2")
    ui.until(lambda: '"away"' in ui.browser.timeline.table.describe(point_at(ui, "10:00")))
    scheduler.calendars.set(Calendar("away", dates=["2027-01-05"]))
    expect_mark(ui, "10:00", "Due today at 10:00")
    ui.expect(next_time, "Today 10:00")
    expect_next(ui, "in 2 h")


def test_the_file_menu_opens_the_named_calendars(ui, scheduler):
    scheduler.calendars.set(Calendar("away", dates=["2027-01-04"]))
    ui.window.calendars.trigger()
    ui.expect(lambda: column(ui.dialog().table, 0), ["away"])


def test_run_now_asks_first_in_excluded_time(launch, scheduler):
    ui = launch(task("job", when=Cron("0 10 * * *"), except_=["2027-01-04"]))
    ui.press("Ctrl+R")
    question = ui.dialog()
    assert question.text().startswith("“job” is not meant to run now: The task leaves out")
    assert scheduler.runs() == []
    click(question, "Run now")
    ui.expect(lambda: [run.state for run in scheduler.runs()], [RunState.SUCCEEDED])


def test_undoing_an_edit_brings_back_the_skip_that_it_dropped(ui, scheduler):
    scheduler.skip("job")
    old = scheduler.task("job")
    scheduler.replace(task("job", when=Cron("0 11 * * *")))
    ui.application.commands.note_saved(old, scheduler.task("job"))
    assert overrides(scheduler) == []
    ui.undo()
    ui.expect(lambda: overrides(scheduler), [("10:00", None)])


def test_a_backfill_past_the_history_needs_a_tick(launch, home):
    past = Simulation(home, history_limit=3)
    past.add("job", Cron("0 * * * *"))
    past.start()
    past.run_for(hours=6, minutes=30)
    past.quit()
    prune(past.deployment, None)
    ui = launch(on=past.scheduler)
    ui.window.tasks.times.backfill.trigger()
    dialog = ui.dialog()
    ui.until(dialog.force.isVisible)
    assert (dialog.status.tone, dialog.confirm.isEnabled()) == (Tone.WARNING, False)
    QTest.keyClick(dialog.force, Qt.Key.Key_Space)
    click(dialog, "Run them")
    ui.expect(ui.told, "Backfilling 28 due times. Stop ends it.")


def test_a_backfill_is_counted_and_then_run(ui, scheduler):
    ui.window.tasks.times.backfill.trigger()
    dialog = ui.dialog()
    ui.expect(dialog.status.text, "2 due times will run.")
    retype(dialog.start.day, "02/02/2027")
    ui.until(lambda: dialog.status.tone is Tone.BAD)
    assert not dialog.confirm.isEnabled()
    retype(dialog.start.day, "02/01/2027")
    ui.expect(dialog.status.text, "4 due times will run.")
    click(dialog, "Run them")
    ui.expect(lambda: [run.state for run in scheduler.runs()], [RunState.SUCCEEDED] * 4)


def test_the_days_of_a_backfill_are_the_tasks_own(launch):
    ui = launch(task("job", when=Cron("0 0 1 * *", tz="Asia/Tokyo")))
    ui.window.tasks.times.backfill.trigger()
    dialog = ui.dialog()
    retype(dialog.start.day, "01/01/2027")
    ui.expect(dialog.status.text, "1 due time will run.")
    assert dialog.start.value() == utc("2026-12-31T15:00")


def test_a_weekday_in_a_backfill_is_the_last_one(ui):
    ui.window.tasks.times.backfill.trigger()
    dialog = ui.dialog()
    retype(dialog.start.day, "Friday")
    ui.expect(dialog.status.text, "6 due times will run.")


def test_the_label_of_a_move_is_not_clipped(ui):
    ui.press("Ctrl+M")
    (label,) = (each for each in ui.dialog().findChildren(QLabel) if each.text() == "&To")
    assert label.width() > label.fontMetrics().horizontalAdvance("To")
