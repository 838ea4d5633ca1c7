"""The summary, and when the user is taken to have seen it."""

from datetime import timedelta
from unittest.mock import patch

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from runbell import At, Cron, PathExists, Scheduler
from runbell.gui.today.lines import Wording
from runbell.model.downtime import Cause, Gap
from runbell.system.instance_lock import Place
from tests.gui.driver import click, click_row, column, task, waiting_for
from tests.history import add_runs, add_tasks
from tests.support import VirtualClock, ended, utc

EVENING = utc("2027-01-04T18:00")
NIGHT = utc("2027-01-05T02:00")


@pytest.fixture
def clock():
    return VirtualClock("2027-01-04T18:00")


@pytest.fixture
def scheduler(home, clock):
    made = Scheduler(home, clock=clock, catch_up_delay="0s", notifications=False)
    yield made
    made.stop()


def past(ui):
    return column(ui.browser.today.past, 0)


def news(ui):
    """The lines under "Since", less the gaps, which a scheduler notes when the test moves time."""
    lines = [
        str(row.cell)
        for row in ui.browser.today.past.lines.rows
        if "sleep" not in (row.cell.icon or "")
    ]
    return lines[next((n for n, line in enumerate(lines) if line.startswith("Since")), 0) :]


def act(ui):
    QTest.keyClick(ui.window.windowHandle(), Qt.Key.Key_Shift)


def look(ui):
    ui.until(lambda: past(ui) and "Reading…" not in past(ui))
    act(ui)


def follow(ui, start):
    ui.until(lambda: any(line.startswith(start) for line in past(ui)))
    click_row(ui.browser.today.past, [line.startswith(start) for line in past(ui)].index(True))


def test_it_opens_on_today_which_returns_whenever_nothing_is_selected(launch):
    ui = launch(task("report", when=Cron("0 9 * * *")), today=True)
    today = ui.browser.today
    ui.expect(
        lambda: past(ui), ["Nothing needs you", "Since yesterday at 18:00", "Nothing has run."]
    )
    assert column(today.ahead, 0) == ["Next", "report, Tomorrow 09:00"]
    for back in (lambda: ui.press("Esc"), lambda: click(ui.window, "Today")):
        click_row(today.ahead, 1)
        assert (ui.selected(), today.isVisible()) == (["report"], False)
        back()
        assert (ui.selected(), today.isVisible()) == ([], True)


def test_a_failure_and_a_running_job_lead_to_their_runs(launch, scheduler, tmp_path):
    ui = launch(task("bad", "echo oops; false"), task("slow", waiting_for(tmp_path / "end")))
    ended(scheduler, scheduler.run_now("bad"))
    scheduler.run_now("slow")
    ui.press("Ctrl+0")
    ui.expect(lambda: column(ui.browser.today.ahead, 0)[:2], ["Running", "slow, for 0 s"])
    ui.expect(lambda: past(ui)[:2], ["Needs you", "bad, It exited with code 1."])
    ui.press("Home")
    ui.press("Down")
    ui.press("Return")
    ui.expect(ui.printed, "oops\n")


def test_a_reminder_needs_the_user_until_it_is_snoozed(launch, scheduler):
    ui = launch(task("tea"), today=True)
    scheduler.run_now("tea")
    ui.expect(lambda: past(ui)[:2], ["Needs you", "tea, hello"])
    ui.window.reminders.snooze([scheduler.task("tea")])
    ui.expect(lambda: column(ui.browser.today.ahead, 0)[1], "tea, Today 18:10 · snoozed")
    assert past(ui)[0] == "Nothing needs you"


def test_a_snooze_that_waits_for_a_resume_has_no_time_to_come(launch, scheduler):
    ui = launch(task("tea"), today=True)
    scheduler.run_now("tea")
    ui.expect(lambda: past(ui)[0], "Needs you")
    scheduler.reminders.snooze("tea")
    scheduler.pause("tea")
    ui.expect(lambda: ui.window.reminders.snoozed() != [], True)
    ui.expect(lambda: "No task has a time" in column(ui.browser.today.ahead, 0)[1], True)


@pytest.mark.parametrize("due", ["2027-01-04T19:00", "2027-01-09T09:00"])
def test_a_moved_run_is_missed_at_its_new_time(launch, scheduler, clock, due):
    scheduler.add(task("report", when=At(utc(due)), missed="skip"))
    scheduler.move("report", to=NIGHT)
    clock.tick(timedelta(hours=28))
    ui = launch(today=True)
    ui.expect(lambda: news(ui)[-1].split(" · ")[0], "report, Missed today at 02:00")
    found = scheduler.find_runs(start=NIGHT, end=NIGHT)
    assert [run.due for run, _ in found] == [utc(due)]


def test_a_time_that_was_run_early_is_no_news_before_it_comes(launch, scheduler):
    add_tasks(scheduler, sale=())
    add_runs(scheduler, "sale", "skipped", NIGHT, why="It was run early.")
    add_runs(scheduler, "sale", "succeeded", EVENING)
    ui = launch(today=True)
    ui.expect(lambda: news(ui)[1:], ["sale, Succeeded today at 18:00"])


def test_the_morning_tells_of_the_night_even_in_a_window_left_open(launch, scheduler, clock):
    add_tasks(scheduler, a=(), b=(), c=())
    add_runs(scheduler, "a", "failed", EVENING - timedelta(hours=1))
    ui = launch(today=True)
    look(ui)
    ui.select("c")
    clock.tick(timedelta(hours=14))
    add_runs(scheduler, "a", "succeeded", NIGHT, times=2)
    add_runs(scheduler, "b", "succeeded", NIGHT)
    add_runs(scheduler, "b", "missed", NIGHT, count=4, last_due=NIGHT, why="It was off.")
    add_runs(scheduler, "c", "skipped", NIGHT, why="It was busy.")
    scheduler._store.commit([], gaps=[Gap(Cause.ASLEEP, NIGHT, NIGHT + timedelta(hours=4))])
    ui.expect(ui.selected, [])
    wanted = [
        "Since yesterday at 18:00",
        "b, Missed 4 times, last today at 02:00 · It was off.",
        "c, Skipped today at 02:00 · It was busy.",
        "2 tasks, Succeeded 3 times",
    ]
    ui.expect(lambda: news(ui), wanted)
    ui.until(lambda: "Asleep, from today at 02:00 to today at 06:00" in past(ui))
    act(ui)
    assert news(ui) == wanted
    follow(ui, "2 tasks")
    ui.expect(lambda: column(ui.browser.run_list.table, 1), ["b", "a", "a"])
    assert ui.window.as_runs.isChecked()


@pytest.mark.parametrize("unseen", ["hidden", "unattended", "behind a task"])
def test_what_nobody_has_seen_outlasts_a_restart(launch, scheduler, clock, tray, unseen):
    add_tasks(scheduler, a=())
    ui = launch(today=True)
    look(ui)
    if unseen == "hidden":
        ui.window.close()
    elif unseen == "behind a task":
        ui.select("a")
    clock.tick(timedelta(hours=1))
    add_runs(scheduler, "a", "stopped", EVENING + timedelta(minutes=10))
    wanted = ["Since today at 18:00", "a, Stopped today at 18:10"]
    if unseen == "unattended":
        ui.expect(lambda: news(ui), wanted)
    else:
        act(ui)
    ui.close()
    ui = launch(today=True)
    ui.expect(lambda: news(ui), wanted)
    act(ui)
    ui.close()
    ui = launch(today=True)
    ui.expect(lambda: news(ui), ["Since today at 19:00", "Nothing has run."])


def test_a_run_that_was_waiting_at_the_last_look_is_news_once_it_is_given_up(
    launch, scheduler, clock, tmp_path
):
    needs = (PathExists(str(tmp_path / "absent")),)
    ui = launch(task("copy", when=Cron("1 18 * * *"), needs=needs), today=True)
    ui.until(lambda: scheduler.is_started)
    clock.tick(timedelta(seconds=62))
    scheduler._writer.announce()
    ui.until(lambda: "Waiting" in column(ui.browser.today.ahead, 0))
    ui.until(lambda: act(ui) or ui.browser.visits.last_look.undecided)
    ui.close()
    scheduler.stop_run("copy")
    ui = launch(today=True)
    ui.until(lambda: news(ui) and news(ui)[-1].startswith("copy, Stopped today at 18:01"))


def test_a_count_that_history_cannot_prove_says_at_least(launch, scheduler):
    add_tasks(scheduler, a=())
    add_runs(scheduler, "a", "succeeded", EVENING, times=5)
    scheduler._store.prune_history(None, 3)
    ui = launch(today=True)
    ui.expect(lambda: news(ui)[1:], ["a, Succeeded at least 3 times, last today at 18:00"])


def test_a_notification_that_opens_the_window_in_the_morning_wins(launch, scheduler, clock, tray):
    ui = launch(task("a"), task("b"), hidden=True, today=True)
    clock.tick(timedelta(hours=14))
    ui.application.visibility.show_window(Place(scheduler.task("b").id, None))
    ui.browser.tick()
    assert ui.selected() == ["b"]


def test_many_troubles_are_a_few_lines_and_the_rest_is_a_click_away(launch, scheduler):
    ui = launch(*(task(f"bad {number}", "false") for number in range(6)), today=True)
    for number in range(6):
        scheduler.run_now(f"bad {number}")
    ui.expect(
        lambda: past(ui)[4:], ["3 more", "Since yesterday at 18:00", "6 tasks, Failed 6 times"]
    )
    follow(ui, "3 more")
    assert ui.browser.sidebar.currentItem().text() == "Needs attention"


def test_only_the_history_of_a_task_that_has_changed_is_read(launch, scheduler):
    add_tasks(scheduler, a=(), b=(), idle=())
    add_runs(scheduler, "a", "stopped", EVENING)
    read = Scheduler.brief_histories
    with patch.object(Scheduler, "brief_histories", autospec=True, side_effect=read) as runs:
        ui = launch(today=True)
        ui.expect(lambda: len(news(ui)), 2)
        add_runs(scheduler, "b", "stopped", EVENING)
        ui.expect(lambda: len(news(ui)), 3)
    assert [call.args[1] for call in runs.call_args_list] == [[scheduler.task(n).id] for n in "ab"]


@pytest.mark.parametrize("hide", ["select", "close"])
def test_while_hidden_neither_view_reads_or_words_anything(launch, scheduler, tray, hide):
    ui = launch(task("a"), task("b"), today=True)
    look(ui)
    ui.select("a") if hide == "select" else ui.window.close()
    with (
        patch.object(Scheduler, "gaps") as gaps,
        patch.object(Scheduler, "find_runs") as find,
        patch.object(Scheduler, "brief_histories") as count,
        patch.object(Wording, "needs_you") as words,
    ):
        scheduler.pause("b")
        ui.until(lambda: "Paused, 1" in ui.views())
        ui.browser.tick()
        ui.settle()
    assert [spy.call_count for spy in (gaps, find, count, words)] == [0, 0, 0, 0]


@pytest.mark.parametrize("page", ["Ctrl+1", "Ctrl+2", "Ctrl+3"])
@pytest.mark.parametrize("keys", ["Tab", "Shift+Tab"])
@pytest.mark.parametrize("today", [True, False])
def test_tab_goes_round_by_the_search_and_the_sidebar(launch, qapp, page, keys, today):
    ui = launch(task("job"), today=today)
    ui.press(page)
    first, names = qapp.focusWidget(), []
    while not names or (qapp.focusWidget() is not first and len(names) < 40):
        ui.press(keys)
        names.append(qapp.focusWidget().accessibleName())
    assert qapp.focusWidget() is first
    assert {"Search tasks", "Views"} <= set(names)
    assert ("What has happened" in names) == today
