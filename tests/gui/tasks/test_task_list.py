import sqlite3
from contextlib import closing
from datetime import timedelta

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QAbstractItemModelTester, QTest

from runbell import At, Cron, Every, Scheduler
from runbell.gui.tasks.catalog import Column
from runbell.model.events import EventsLost
from tests.gui.driver import LEFT, PLAIN, click, column, task, waiting_for
from tests.support import VirtualClock, in_time, soon


def click_header(ui, number):
    header = ui.table.horizontalHeader()
    point = QPoint(header.sectionViewportPosition(number) + 20, 10)
    QTest.mouseClick(header.viewport(), LEFT, PLAIN, point)


def test_a_row_says_the_state_the_schedule_and_the_time_left(launch, home):
    on = Scheduler(home, clock=VirtualClock("2027-01-04T01:48"))
    ui = launch(task("backup", when=Cron("0 2 * * *")), on=on)
    assert [column(ui.table, number)[0] for number in range(4)] == [
        "backup, Scheduled",
        "At 02:00 every day",
        "in 12 min",
        "Not run yet",
    ]
    assert ui.window.status.next.text() == "Next: backup, in 12 min"


def test_the_strip_holds_the_results_in_order(launch, tmp_path):
    ui = launch(task("job", f"test -e {tmp_path}/there"))
    ui.press("Ctrl+R")
    ui.expect(lambda: column(ui.table, Column.RECENT), ["Failed"])
    (tmp_path / "there").touch()
    ui.press("Ctrl+R")
    ui.expect(lambda: column(ui.table, Column.RECENT), ["Failed, Succeeded"])


def test_accents_count_neither_in_the_order_nor_in_a_search(launch):
    names = ["Abend", "Ärger", "Büro", "éclair", "Zebra"]
    ui = launch(*(task(name, tags=[name]) for name in reversed(names)))
    assert ui.names() == names
    assert [view.split(",")[0] for view in ui.views()[-5:]] == names
    for typed in ("buro", "BÜRO", "Bu\N{COMBINING DIAERESIS}ro"):
        ui.browser.search.setText(typed)
        ui.expect(ui.names, ["Büro"])


def test_changes_made_elsewhere_appear(launch, home):
    ui, elsewhere = launch(task("a")), Scheduler(home)
    QAbstractItemModelTester(ui.browser.model, ui.window)
    elsewhere.add(task("b"))
    ui.expect(ui.names, ["a", "b"])
    elsewhere.replace(task("c"), "a")
    ui.expect(ui.names, ["b", "c"])
    elsewhere.remove("b")
    ui.expect(ui.names, ["c"])


def test_only_the_changed_row_is_updated(launch, scheduler, qtbot):
    ui = launch(task("a"), task("b"), task("c"))
    model = ui.browser.model
    with qtbot.assertNotEmitted(model.layoutChanged), qtbot.waitSignal(model.dataChanged) as change:
        scheduler.pause("b")
    assert [index.row() for index in change.args[:2]] == [1, 1]


def test_everything_is_read_again_when_events_were_lost(launch, scheduler, qtbot):
    ui = launch(task("a"))
    with qtbot.waitSignal(ui.application.catalog.loaded):
        scheduler._writer.subscriptions.publish(EventsLost())
    assert ui.selected() == ["a"]


def test_views_count_and_narrow(launch, scheduler, tmp_path):
    ui = launch(
        task("failing", "false", tags=("work",)),
        task("busy", waiting_for(tmp_path / "never"), tags=("work", "Home")),
        task("resting"),
    )
    in_time(lambda: scheduler.add(task("once", "true", when=At(soon(0.3)))))
    scheduler.run_now("failing")
    scheduler.run_now("busy")
    scheduler.pause("resting")
    ui.expect(
        ui.views,
        [
            "All, 4",
            "Needs attention, 1",
            "Running, 1",
            "Waiting, 0",
            "Paused, 1",
            "Done, 1",
            "Home, 1",
            "work, 2",
        ],
    )
    shown = {}
    for view in ("Needs attention", "Running", "Paused", "Done", "work"):
        ui.choose_view(view)
        shown[view] = ui.names()
    assert list(shown.values()) == [
        ["failing"],
        ["busy"],
        ["resting"],
        ["once"],
        ["busy", "failing"],
    ]


def test_a_tag_that_goes_gives_way_to_all(launch, scheduler):
    ui = launch(task("a", tags=("old",)), task("b"))
    ui.choose_view("old")
    scheduler.replace(task("a"))
    ui.expect(ui.names, ["a", "b"])


def test_search_finds_every_word_in_names_commands_and_tags(launch):
    ui = launch(task("Backup", "restic backup", tags=("nas",)), task("Check", "restic check"))
    ui.press("Ctrl+F")
    QTest.keyClicks(ui.browser.search, "RESTIC")
    assert ui.names() == ["Backup", "Check"]
    QTest.keyClicks(ui.browser.search, " nas")
    assert ui.names() == ["Backup"]
    ui.press("Esc")
    assert ui.names() == ["Backup", "Check"]
    assert ui.table.hasFocus()


def test_typing_in_the_table_searches(launch):
    ui = launch(task("alpha"), task("zulu"))
    ui.press("Z")
    assert ui.names() == ["zulu"]
    assert ui.browser.search.hasFocus()


def test_home_and_end_go_to_the_first_and_last_task(launch):
    ui = launch(task("a"), task("b"), task("c"))
    ui.press("End")
    assert ui.selected() == ["c"]
    ui.press("Shift+Home")
    assert ui.selected() == ["a", "b", "c"]


def test_a_task_out_of_view_is_no_longer_selected(launch):
    ui = launch(task("alpha"), task("omega"))
    ui.select("alpha", "omega")
    QTest.keyClicks(ui.browser.search, "omega")
    assert ui.selected() == ["omega"]


def test_sorting_keeps_the_selection(launch):
    hours = {"job 10": 1, "job 2": 3, "Job 1": 2}
    ui = launch(*(task(name, when=Every(timedelta(hours=h))) for name, h in hours.items()))
    assert ui.names() == ["Job 1", "job 2", "job 10"]
    ui.select("Job 1", "job 2")
    click_header(ui, Column.NEXT)
    assert ui.names() == ["job 10", "Job 1", "job 2"]
    click_header(ui, Column.NEXT)
    assert ui.names() == ["job 2", "Job 1", "job 10"]
    assert ui.selected() == ["job 2", "Job 1"]


def test_size_columns_and_sort_are_remembered_in_the_home(launch, home):
    first = launch(task("a"), task("b"))
    first.window.resize(790, 600)
    first.table.setColumnWidth(Column.NEXT, 77)
    click_header(first, Column.NAME)
    first.close()
    second = launch()
    assert second.window.height() == 600
    assert second.table.columnWidth(Column.NEXT) == 77
    assert second.names() == ["b", "a"]
    assert (home / "window.json").exists()


def test_a_damaged_saved_state_is_ignored(launch, home):
    (home / "window.json").write_text('{"layout": 7')
    assert launch(task("a")).names() == ["a"]


def test_a_broken_task_shows_its_cause_and_can_be_edited(launch, scheduler):
    scheduler.add(task("odd"))
    with closing(sqlite3.connect(scheduler.home.store)) as store, store:
        store.execute("UPDATE tasks SET definition = '{'")
    ui = launch()
    assert column(ui.table, Column.NAME) == ["odd, Broken"]
    ui.until(lambda: "does not run until it is edited" in ui.detail.summary.why.text())
    assert not ui.window.tasks.run.isEnabled()
    ui.press("Return")
    assert ui.dialog().windowTitle().lower() == "edit task"


def test_users_text_is_never_rich_text(launch):
    ui = launch(task("<b>bold</b> & co", "echo '<i>'"))
    tip = ui.browser.model.index(0, Column.NAME).data(Qt.ItemDataRole.ToolTipRole)
    assert "&lt;b&gt;bold&lt;/b&gt; &amp; co" in tip
    title = ui.detail.summary.title
    ui.expect(title.text, "<b>bold</b> & co")
    assert title.textFormat() is Qt.TextFormat.PlainText


def test_the_first_launch_offers_templates(launch, scheduler):
    ui = launch()
    welcome = ui.window.welcome
    assert welcome.isVisible()
    [reminder] = [card for card in welcome.templates if card.accessibleName() == "Remind me"]
    QTest.mouseClick(reminder, LEFT)
    QTest.keyClicks(ui.dialog().focusWidget(), "Stretch")
    click(ui.dialog(), "Save")
    ui.expect(ui.selected, ["Stretch"])
    assert not welcome.isVisible()


def test_in_a_narrow_window_the_last_results_make_room_for_the_schedule(launch):
    ui = launch(task("a"))
    words = ui.table.fontMetrics().horizontalAdvance("Every 2 hours from 00:00 to 22:00")
    ui.window.resize(1024, 640)
    ui.until(lambda: ui.table.isColumnHidden(Column.RECENT))
    ui.until(lambda: ui.table.columnWidth(Column.SCHEDULE) > words + 15)
    ui.window.resize(1400, 640)
    ui.until(lambda: ui.table.columnWidth(Column.RECENT))
