import threading

from PySide6.QtTest import QTest

from runbell import At, Cron, RunState, Scheduler
from runbell.gui.detail.reader import PIECE_BYTES, OutputReader
from tests.gui.desk import LEFT, PLAIN, click, click_row, column, task, waiting_for
from tests.simulation import Simulation
from tests.support import VirtualClock, ended, run_in_state, seconds, utc


def read_all(output):
    reader, text = OutputReader(), ""
    while True:
        piece = reader.next_piece(lambda start: output[start:])
        text += piece.lines
        if not piece.has_more:
            return text + piece.unfinished


def test_late_and_missed_runs_are_explained(launch, home):
    past = Simulation(home)
    past.add("hourly", Cron("0 * * * *"), takes=90)
    past.start()
    past.clock.sleep(hours=3, minutes=30)
    past.run_for(minutes=5)
    past.quit()
    desk = launch(on=past.scheduler)
    desk.expect(lambda: column(desk.history, 0), ["Today 03:00", "Today 01:00"])
    late, missed = column(desk.history, 1)
    assert late == "Succeeded, 1 min 30 s · 30 min late"
    assert missed.startswith("Missed, 2 times · The computer was asleep")
    assert desk.detail.summary.why.text() == past.scheduler.why("hourly")
    assert desk.detail.summary.next_times.text() == "Today 04:00\nToday 05:00\nToday 06:00"
    click_row(desk.history, 1)
    assert desk.detail.runs.story.isVisible()
    assert desk.detail.runs.story.text().startswith("Due 2 times from Mon 01:00 to Mon 02:00.")


def test_tomorrow_becomes_today_at_midnight(launch, home):
    clock = VirtualClock("2027-01-04T23:59")
    desk = launch(task("job", when=At(utc("2027-01-05T09:00"))), on=Scheduler(home, clock=clock))
    desk.expect(desk.detail.summary.next_times.text, "Tomorrow 09:00")
    clock.tick(seconds(120))
    desk.expect(desk.detail.summary.next_times.text, "Today 09:00")


def test_output_streams_without_terminal_escapes(launch, tmp_path):
    line = rf"printf '\033[31mred\033[0m\n10%%'; {waiting_for(tmp_path / 'go')}; printf '\rdone\n'"
    desk = launch(task("job", line))
    desk.press("Ctrl+R")
    desk.expect(desk.printed, "red\n10%")
    (tmp_path / "go").touch()
    desk.expect(desk.printed, "red\ndone\n")


def test_long_output_arrives_whole(launch):
    desk = launch(task("job", "seq 20000"))
    desk.press("Ctrl+R")
    desk.until(lambda: desk.printed().endswith("20000\n"))
    assert desk.printed().split() == [str(number) for number in range(1, 20001)]


def test_output_can_be_searched_and_copied(launch, qapp):
    desk = launch(task("job", "echo one fish; echo two FISH"))
    desk.press("Ctrl+R")
    desk.expect(desk.printed, "one fish\ntwo FISH\n")
    desk.press("Ctrl+Shift+F")
    QTest.keyClicks(desk.output.search, "fish")
    found = [desk.output.text.textCursor().selectedText()]
    for _ in range(2):
        desk.press("F3")
        found.append(desk.output.text.textCursor().selectedText())
    assert found == ["fish", "FISH", "fish"]
    QTest.keyClicks(desk.output.search, "y")
    assert desk.output.verdict.text() == "Not found"
    click(desk.output, "Copy the output")
    assert qapp.clipboard().text() == "one fish\ntwo FISH\n"


def test_the_latest_run_is_shown_until_another_is_chosen(launch, scheduler):
    desk = launch(task("job", "echo $RUNBELL_RUN"))
    for _ in range(2):
        ended(scheduler, scheduler.run_now("job"))
    desk.expect(desk.printed, "1-2\n")
    click_row(desk.history, 1)
    ended(scheduler, scheduler.run_now("job"))
    desk.until(lambda: len(column(desk.history, 0)) == 3)
    desk.expect(desk.printed, "1-1\n")


def test_a_running_run_is_shown_before_the_times_it_blocks(launch, scheduler, tmp_path):
    desk = launch(task("job", f"echo busy; {waiting_for(tmp_path / 'never')}"))
    scheduler.run_now("job")
    run_in_state(scheduler, "job", RunState.RUNNING)
    scheduler.run_now("job")
    desk.until(lambda: len(column(desk.history, 0)) == 2)
    desk.expect(desk.printed, "busy\n")


def test_the_chart_compares_durations_and_opens_a_run(launch, home):
    past = Simulation(home)
    past.add("job", Cron("* * * * *"), takes=10)
    past.start()
    past.run_for(seconds=90)
    past.takes["job"] = 20
    past.run_for(seconds=60)
    past.quit()
    desk = launch(on=past.scheduler)
    chart = desk.detail.runs.chart
    desk.until(lambda: chart.isVisible() and len(chart.bars()) == 2)
    (_, longer), (first, shorter) = chart.bars()
    assert abs(longer.height() - 2 * shorter.height()) <= 1
    QTest.mouseClick(chart, LEFT, PLAIN, shorter.center())
    assert desk.detail.runs.chosen == first


def test_several_selected_tasks_are_counted(launch):
    desk = launch(task("a"), task("b"))
    desk.press("Ctrl+A")
    assert desk.detail.hint.text() == "2 tasks are selected."
    assert desk.detail.hint.isVisible()


def test_an_escape_that_arrives_in_two_parts_is_removed():
    reader = OutputReader()
    reader.next_piece(lambda start: b"\x1b[3")
    assert reader.next_piece(lambda start: b"1mred\n").lines == "red\n"


def test_a_very_long_line_is_broken_between_characters():
    line = "語" * PIECE_BYTES
    assert read_all(line.encode()).replace("\n", "") == line


def test_a_line_that_is_redrawn_for_long_keeps_only_its_last_state():
    output = "".join(f"\r{done} files" for done in range(5000)) + "\n"
    assert read_all(output.encode()) == "4999 files\n"


def test_a_run_stays_on_show_when_it_ends_after_blocking_another(launch, scheduler, tmp_path):
    desk = launch(task("slow", f"{waiting_for(tmp_path / 'go')}; echo finished"))
    desk.press("Ctrl+R")
    desk.until(lambda: "Running, 1" in desk.views())
    scheduler.run_now("slow")
    (tmp_path / "go").touch()
    states = [RunState.SKIPPED, RunState.SUCCEEDED]
    desk.expect(lambda: [run.state for run in desk.detail.runs.model.rows], states)
    desk.expect(desk.printed, "finished\n")


def test_while_the_store_is_busy_no_other_task_is_shown_for_the_selected_one(launch):
    desk = launch(task("a"), task("b"))
    desk.expect(desk.detail.summary.title.text, "a")
    free = threading.Event()
    desk.application.backend.call(desk.window, lambda _: free.wait())
    try:
        desk.select("b")
        desk.until(lambda: not desk.detail.summary.isVisible())
        assert desk.detail.hint.text() == "Reading…"
    finally:
        free.set()
    desk.until(desk.detail.summary.isVisible)
    assert desk.detail.summary.title.text() == "b"


def test_the_chosen_run_stays_in_sight_when_the_history_shrinks(launch, scheduler):
    desk = launch(task("job"))
    first, *_ = [ended(scheduler, scheduler.run_now("job")) for _ in range(12)]
    desk.expect(desk.history.model().rowCount, 12)
    desk.detail.runs.open_run(first.task_id, first.number)
    height = desk.history.height()
    desk.browser.stacked.setSizes([10_000, 1])
    desk.until(lambda: desk.history.height() < height)
    row = desk.history.visualRect(desk.history.currentIndex())
    assert row.bottom() <= desk.history.viewport().height()
