from datetime import timedelta

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton

from runbell import At, RunState, Scheduler, Sql, Task
from runbell.gui.theme import Tone
from runbell.gui.timeline.pane import x_of
from tests.gui.driver import LEAP_DAY, click, click_row, column, grid
from tests.gui.editor.driver import Driver
from tests.support import VirtualClock, ended, utc

PUBLISH = "UPDATE ads SET live = 1 WHERE id = 7"
UNDO = "Undo in the database…"


@pytest.fixture
def after_run(launch, scheduler, sqlite):
    def after_run(text=PUBLISH, **options):
        ui = launch(Task("advert", LEAP_DAY, Sql(sqlite.url, text, **options)))
        ended(scheduler, scheduler.run_now("advert"))
        result = ui.detail.runs.result
        ui.until(lambda: result.rows.isVisible() or result.note.isVisible())
        return ui

    return after_run


def answered(ui):
    dialog = ui.dialog()
    ui.until(lambda: dialog.status.tone is not Tone.ACCENT)
    return dialog


def test_the_friday_to_sunday_advert_is_made_previewed_run_and_taken_back(
    launch, qtbot, home, sqlite
):
    clock = VirtualClock("2027-01-08T17:59")
    ui = launch(on=Scheduler(home, clock=clock, catch_up_delay="0s"))
    ui.until(ui.window.welcome.isVisible)
    click(ui.window, "New task…")
    editor = Driver(qtbot, ui.dialog())
    editor.type("Name", "advert")
    editor.pick("SQL")
    editor.type("Database", sqlite.url)
    editor.type("SQL", PUBLISH)
    editor.choose("Undo", "At a set time")
    editor.type("Undo at", "Sunday")
    editor.type("Time", "23:00")
    editor.pick("Once")
    editor.type("On", "08/01/2027")
    undone = "The change is undone on Sun 10 Jan 2027 23:00."
    assert editor.preview.undo.text() == undone
    editor.click("Preview")
    assert editor.note(Tone.GOOD)[1] == "It matches 1 row now."
    old_and_new = [
        ["Row", "id", "live before", "live after", "code", "views"],
        ["Updated", "7", "0", "1", "ad_7", "0"],
    ]
    assert (grid(editor.control("Rows that would change")), sqlite.live()) == (old_and_new, [])
    editor.click("Save")
    ui.expect(lambda: column(ui.table, 2), ["in 1 min"])
    ui.until(lambda: ui.detail.summary.why.text().endswith(undone))

    clock.tick(timedelta(minutes=1))
    ui.expect(lambda: grid(ui.detail.runs.result.rows.table), old_and_new)
    assert sqlite.live() == [7]
    ui.expect(ui.detail.in_force.words.text, "Its change is in force until Sunday at 23:00")
    ui.expect(lambda: column(ui.table, 2), ["In force, for 2 days"])
    click(ui.window, "Timeline")
    timeline = ui.browser.timeline
    saturday = x_of(utc("2027-01-09T02:00"), timeline.lanes.span, timeline.table.lane_area())
    span = "Its change is in force from today at 18:00 until Sunday at 23:00"
    ui.expect(lambda: timeline.table.describe(QPoint(saturday, 10)), span)

    click(ui.detail, "Undo now…")
    dialog = answered(ui)
    assert dialog.status.text() == "1 row will be put back. No newer work is in the way."
    click(dialog, "Put the rows back")
    ui.until(lambda: column(ui.history, 1)[0].startswith("Undone"))
    assert sqlite.live() == []
    ui.expect(ui.detail.in_force.isVisible, False)
    assert ui.window.tasks.undo.text() == "&Undo adding “advert”"


def test_each_table_of_a_cascade_can_be_chosen_and_all_come_back(after_run, sqlite):
    sqlite.add_clicks()
    ui = after_run("DELETE FROM ads WHERE id = 7")
    rows = ui.detail.runs.result.rows
    assert sorted(each.title for each in rows.grids) == ["ads: 1 row", "clicks: 10 rows"]
    rows.chooser.setCurrentText("clicks: 10 rows")
    assert grid(rows.table)[1] == ["Deleted", "701", "7", "0"]
    click(ui.detail, UNDO)
    click(answered(ui), "Put the rows back")
    ui.expect(lambda: sqlite.count("clicks"), 100)
    ui.until(lambda: "undone" in column(ui.history, 1)[-1])
    click_row(ui.history, 1)
    ui.expect(ui.detail.runs.result.note.text, "This change has been undone.")
    assert not ui.detail.runs.result.undo.isVisible()


@pytest.mark.parametrize(("live", "words"), [(1, "Undone"), (2, "Undo failed")])
def test_the_result_of_an_undo_never_reads_as_that_of_the_change(after_run, sqlite, live, words):
    ui = after_run()
    click(ui.detail, UNDO)
    dialog = answered(ui)
    sqlite.execute(f"UPDATE ads SET live = {live} WHERE id = 7")
    click(dialog, "Put the rows back")

    def expect_in(table, number):
        ui.expect(lambda: "".join(column(table, number)[:1]).split(",")[0], words)

    expect_in(ui.history, 1)
    expect_in(ui.table, 3)
    ui.press("Ctrl+3")
    expect_in(ui.browser.run_list.table, 2)


def test_newer_work_is_shown_and_only_a_click_overwrites_it(after_run, sqlite, scheduler):
    ui = after_run()
    sqlite.execute("UPDATE ads SET live = NULL WHERE id = 7")
    click(ui.detail, UNDO)
    dialog = answered(ui)
    assert grid(dialog.table)[1:] == [["ads", "id = 7", "live", "1", "NULL"]]
    QTest.keyClick(dialog.focusWidget(), Qt.Key.Key_Return)
    ui.settle()
    assert len(scheduler.runs()) == 1
    click(ui.detail, UNDO)
    click(answered(ui), "Overwrite the newer work")
    ui.expect(ui.detail.runs.result.note.text, "This undo was forced, and overwrote newer work.")
    assert grid(ui.detail.runs.result.rows.table)[1][:4] == ["Updated", "7", "NULL", "0"]


def test_an_undo_that_needs_another_rows_unique_value_cannot_be_forced(after_run, sqlite):
    sqlite.execute("CREATE UNIQUE INDEX one_code ON ads (code)")
    ui = after_run("UPDATE ads SET code = 'new' WHERE id = 7")
    sqlite.execute("UPDATE ads SET code = 'ad_7' WHERE id = 6")
    click(ui.detail, UNDO)
    dialog = answered(ui)
    assert grid(dialog.table)[1][:3] == ["ads", "id = 6", "code"]
    assert not dialog.confirm.isEnabled()
    dialog.reject()


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [("DROP TABLE ads", {}, "cannot be undone"), (PUBLISH, {"keep_rows": False}, "keep")],
)
def test_a_run_that_kept_nothing_says_why(after_run, text, options, words):
    result = after_run(text, **options).detail.runs.result
    assert words in result.note.text()
    assert (result.undo.isVisible(), result.output.isVisible()) == (False, True)


def test_an_undo_that_failed_is_plain_until_the_change_is_left_in_place(
    after_run, sqlite, scheduler
):
    ui = after_run(undo_after=timedelta(hours=1))
    sqlite.execute("UPDATE ads SET live = 2 WHERE id = 7")
    scheduler.replace(
        Task("advert", LEAP_DAY, Sql(sqlite.url, PUBLISH, undo_after=timedelta(seconds=1)))
    )
    ui.expect(lambda: column(ui.table, 2), ["Not undone"])
    ui.until(lambda: ui.detail.in_force.words.text().startswith("Its change is still in force"))
    refusal = (
        "There is newer work in 1 row of ads, which only “Undo in the database” can overwrite, "
        "if you confirm that. Nothing was written."
    )
    ui.expect(ui.window.notices.body.text, refusal)
    assert column(ui.history, 1)[0].endswith(refusal)
    assert refusal in ui.detail.summary.why.text()
    assert ui.detail.summary.why.text().count("runbell") == 0
    click(ui.detail, "Leave it in place…")
    click(ui.dialog(), "Leave it in place")
    ui.until(lambda: not ui.detail.in_force.isVisible())
    assert sqlite.column("SELECT live FROM ads WHERE id = 7") == [2]
    ui.until(ui.detail.runs.result.undo.isVisible)


def test_a_change_in_force_fits_a_small_screen_with_one_button_for_its_undo(after_run):
    ui = after_run(undo_after=timedelta(hours=1))
    ui.until(ui.detail.in_force.isVisible)
    ui.window.resize(1024, 500)
    ui.press("Ctrl+2")
    ui.settle()
    assert ui.window.size().toTuple() == (1024, 500)
    assert not ui.detail.runs.result.undo.isVisible()


def test_the_notice_of_a_late_change_offers_its_undo(launch, home, sqlite):
    clock = VirtualClock()
    scheduler = Scheduler(home, clock=clock, catch_up_delay="0s")
    scheduler.add(Task("advert", At(utc("2027-01-04T00:30")), Sql(sqlite.url, PUBLISH)))
    clock.tick(timedelta(days=3))
    ui = launch(on=scheduler)
    ui.expect(ui.window.notices.title.text, "advert ran 3 days late")
    click(ui.window.notices, UNDO)
    click(answered(ui), "Put the rows back")
    ui.until(lambda: scheduler.runs()[0].undoes and scheduler.runs()[0].state is RunState.SUCCEEDED)
    assert sqlite.live() == []
    ui.expect(ui.window.notices.body.text, "It has been undone since.")
    buttons = ui.window.notices.findChildren(QAbstractButton)
    assert next(each.text() for each in buttons if each.isVisible()) == "Show"


def test_the_notice_of_a_failed_undo_says_when_it_has_been_forced(
    after_run, sqlite, scheduler, launch
):
    ui = after_run(undo_after=timedelta(hours=1))
    sqlite.execute("UPDATE ads SET live = 2 WHERE id = 7")
    scheduler.replace(
        Task("advert", LEAP_DAY, Sql(sqlite.url, PUBLISH, undo_after=timedelta(seconds=1)))
    )
    ui.expect(ui.window.notices.title.text, "advert was not undone")
    click(ui.window.notices, UNDO)
    click(answered(ui), "Overwrite the newer work")
    ui.expect(ui.window.notices.body.text, "It has been undone since.")
    scheduler.replace(Task("advert", LEAP_DAY, Sql(sqlite.url, "SELECT 1")))
    ended(scheduler, scheduler.run_now("advert"))
    ui.close()
    ui = launch()
    bar = ui.window.notices
    ui.until(bar.isVisible)
    assert bar.body.text() == "It has been undone since."
    assert [bar.model.cell(row, 1).tone for row in bar.model.rows] == [Tone.GOOD]
