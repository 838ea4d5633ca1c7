"""Counts that guard what the window's benchmarks measure."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import QFileSystemWatcher, Qt, QTimer
from PySide6.QtWidgets import QComboBox, QWidget

from runbell import After, Cron, Every, RunState, Scheduler
from runbell.gui.editor.action_pages import ActionPage, RemindPage
from runbell.gui.editor.trigger_section import TriggerEditor
from runbell.gui.pipeline.graph import Graph
from runbell.gui.pipeline.panel import PipelinePanel
from runbell.gui.tasks.catalog import SORT_KEYS, Column, Entry, Group
from runbell.gui.tasks.table import TaskModel
from runbell.model.task import Task
from runbell.planning.draft import Draft
from runbell.service.deployment import open_deployment
from runbell.service.editing import TaskWriter
from runbell.store import coding
from runbell.system.clock import Clock
from runbell.system.instance_lock import Place
from tests.gui.driver import task


@pytest.fixture
def long_history(scheduler, home):
    """A task with 900 records, an hour apart."""
    scheduler.add(task("job"))
    deployment = open_deployment(home, Clock(), {})
    draft = Draft(scheduler.task("job"), TaskWriter(deployment).circumstances())
    for hours in range(900, 0, -1):
        due = draft.at.now - timedelta(hours=hours, minutes=-30)
        draft.add(due, RunState.SUCCEEDED, started=due, ended=due)
    deployment.store.commit([draft.change()])


@pytest.fixture
def readings(monkeypatch):
    """How many records each reading of a history has given."""
    lengths, runs = [], Scheduler.runs

    def counting(*arguments):
        found = runs(*arguments)
        lengths.append(len(found))
        return found

    monkeypatch.setattr(Scheduler, "runs", counting)
    return lengths


def spy_on(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


def test_opening_loads_no_library_that_the_first_rows_have_no_use_for(scheduler):
    scheduler.add(task("job"))
    program = """if True:
        import os, sys
        from runbell import Scheduler
        from runbell.gui.app.application import Application
        from runbell.gui.app.start import prepare_qt
        qt = prepare_qt()
        application = Application(qt, Scheduler(sys.argv[1]))
        application.catalog.loaded.connect(lambda: (print(*sys.modules, flush=True), os._exit(0)))
        application.open(hidden=False)
        qt.exec()
    """
    command = [sys.executable, "-c", program, scheduler.home.folder]
    loaded = set(subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split())
    heavy = "alembic apprise bs4 httpx keyring qtawesome qtpy sqlglot"
    assert "runbell.gui.main_window.window" in loaded
    ours = [
        *("transfer.importing", "transfer.exporting", "gui.transfer.import_dialog"),
        *("gui.editor.dialog", "gui.editor.save_task", "gui.settings", "gui.secrets"),
    ]
    ours = {f"runbell.{name}" for name in ours}
    assert all(map(find_spec, ours))
    assert loaded & {*heavy.split(), *ours} == set()


def test_an_entry_is_put_in_words_only_when_asked_and_only_once(scheduler):
    scheduler.add(task("job"))
    with spy_on(Task, "describe_schedule") as describe:
        now, zone = scheduler.clock.now(), scheduler.clock.zone()
        entry = Entry(scheduler.task("job"), now, zone, scheduler.calendars.current())
        assert describe.call_count == 0
        assert "february" in entry.searchable
        assert "february" in entry.schedule_key
        assert describe.call_count == 1


@pytest.fixture
def many(launch, monkeypatch):
    """More tasks than are put in words at once. `many.wording` lists the threads that did so."""
    monkeypatch.setattr("runbell.gui.tasks.catalog._WORDED_AT_ONCE", 2)
    threads, put_in_words = [], Entry.put_in_words

    def noting(entry):
        threads.append(threading.current_thread())
        put_in_words(entry)

    monkeypatch.setattr(Entry, "put_in_words", noting)
    hours = {"a": "0 9 1 3 *", "b": "0 7 1 5 *", "march": "0 8 1 6 *"}
    ui = launch(*(task(name, when=Cron(when)) for name, when in hours.items()), today=True)
    ui.wording = threads
    return ui


def test_the_first_search_matches_names_at_once_and_the_rest_from_another_thread(many, scheduler):
    many.until(lambda: scheduler.is_started)
    assert many.wording == []
    many.browser.search.setText("march")
    assert many.names() == ["march"]
    many.expect(many.names, ["a", "march"])
    many.browser.search.setText("may")
    assert many.names() == ["b"]
    assert len(many.wording) == 3
    assert threading.main_thread() not in many.wording


def test_a_search_does_not_say_that_nothing_matches_before_it_knows(many):
    many.browser.search.setText("nowhere")
    assert many.table._empty_text == "Searching…"
    many.expect(lambda: many.table._empty_text, "No task here matches the search.")


def test_the_first_sort_by_schedule_follows_once_the_words_are_there(many):
    many.table.sortByColumn(Column.SCHEDULE, Qt.SortOrder.AscendingOrder)
    many.expect(many.names, ["b", "march", "a"])
    assert threading.main_thread() not in many.wording


def test_after_a_search_what_changes_or_is_read_afresh_comes_with_its_words(many, scheduler, qtbot):
    many.browser.search.setText("march")
    scheduler.add(task("c", when=Cron("0 9 2 3 *")))
    many.expect(many.names, ["a", "c", "march"])
    with qtbot.waitSignal(many.application.catalog.loaded):
        many.application.catalog.reload()
    assert (many.names(), many.browser.model.awaits_words) == (["a", "c", "march"], False)
    assert threading.main_thread() not in many.wording


def test_the_window_and_its_scheduler_decode_each_task_once(launch, scheduler):
    scheduler.add(*(task(f"job {number}") for number in range(100)))
    with spy_on(coding, "_read_task") as decode:
        launch(today=True).until(lambda: scheduler.is_started)
    assert 100 <= decode.call_count < 110


def test_a_record_that_is_held_is_reused_only_while_it_is_current(scheduler):
    scheduler.add(task("same"), task("paused"), task("edited"))
    held = {record.id: record for record in scheduler.tasks()}
    scheduler.pause("paused")
    scheduler.replace(task("edited", retries=2))
    afresh = scheduler.tasks()
    scheduler.reuse_records(held.get)
    assert scheduler.tasks() == afresh
    assert [r.name for r in scheduler.tasks() if r.task is held[r.id].task] == ["same"]


def test_a_row_that_moves_is_compared_with_few_of_the_others(launch, scheduler):
    ui = launch(*(task(f"job {number}") for number in range(1024)))
    ui.table.sortByColumn(Column.NEXT, Qt.SortOrder.AscendingOrder)
    with spy_on(TaskModel, "_precedes") as compare, spy_on(TaskModel, "set_rows") as refill:
        scheduler.pause("job 500")
        ui.until(lambda: ui.browser.model.rows[-1].name == "job 500")
    assert refill.call_count == 0
    assert 0 < compare.call_count < 100
    assert ui.selected() == ["job 0"]


def test_rows_that_are_moved_one_by_one_stand_as_they_would_if_sorted_afresh(launch, scheduler):
    ui, names = launch(), ["a", "A", "b 2", "b 02", "b 10"]
    model, catalog = ui.browser.model, ui.application.catalog

    def change(name, hour):
        stored = name in [record.name for record in scheduler.tasks()]
        if hour:
            (scheduler.replace if stored else scheduler.add)(
                task(name, when=Cron(f"0 {hour} 29 2 *"))
            )
        elif stored:
            (scheduler.pause if hour is None else scheduler.remove)(name)

    @settings(max_examples=20)
    @given(
        st.sampled_from(list(SORT_KEYS)),
        st.sampled_from(Qt.SortOrder),
        st.sampled_from(["", "b", "01:00"]),
        st.lists(st.tuples(st.sampled_from(names), st.none() | st.integers(0, 2)), min_size=2),
    )
    def check(column, order, search, changes):
        model.narrow(Group.ALL, search)
        model.sort(column, order)
        for name, hour in changes:
            change(name, hour)
        records = scheduler.tasks()
        ui.expect(lambda: [e.record for _, e in sorted(catalog.entries.items())], records)
        moved = list(model.rows)
        model.sort(column, order)
        assert moved == model.rows
        assert [model.place(entry.id) for entry in moved] == list(range(len(moved)))
        due = sorted((r.progress.next_due, r.id) for r in records if r.progress.next_due)
        assert [(entry.next_due, entry.id) for entry in catalog.upcoming(9)] == due

    check()


def test_a_large_graph_has_few_boxes_and_words_only_the_step_that_changed(launch, scheduler):
    ui = launch(task("first"), *(task(f"step {n}", when=After("first")) for n in range(150)))
    graph = ui.detail.pipeline.graph
    ui.expect(lambda: len(graph.boxes), 100)
    with spy_on(PipelinePanel, "_story") as word:
        scheduler.pause("step 7")
        ui.until(lambda: word.called)
    assert [call.args[1].name for call in word.call_args_list] == ["step 7"]
    with spy_on(Graph, "_connect") as connect:
        graph.resize(graph.width(), graph.height() + 1)
    assert connect.call_count == 0


def test_a_history_is_read_once_and_further_as_it_is_scrolled(long_history, readings, launch):
    ui = launch()
    bar = ui.history.verticalScrollBar()
    for length in (100, 400, 900):
        ui.expect(ui.history.model().rowCount, length)
        ui.history.doItemsLayout()
        bar.setValue(bar.maximum())
    assert readings == [100, 400, 900]


def test_a_run_from_before_the_first_page_can_be_opened(long_history, launch):
    ui = launch()
    ui.until(lambda: ui.detail.runs.chosen)
    ui.browser.reveal(Place(ui.browser.model.rows[0].id, 3))
    ui.expect(lambda: ui.detail.runs.chosen.number, 3)


def test_a_lane_reads_only_as_far_back_as_it_shows(long_history, readings, launch):
    ui = launch()
    timeline, [entry] = ui.browser.timeline, ui.browser.model.rows

    def runs_shown():
        return sum(len(mark.runs) for mark in timeline.lanes.marks(entry))

    ui.expect(runs_shown, 12)
    assert readings == [100, 64]
    list(timeline.zooms.values())[-1].trigger()
    ui.expect(runs_shown, 360)
    assert readings == [100, 64, 64, 512]


def test_while_hidden_only_the_check_for_a_tray_keeps_a_timer(launch, tray):
    ui = launch(task("job"))

    def timed():
        parts = (ui.application, ui.window)
        timers = (timer for part in parts for timer in part.findChildren(QTimer))
        return {type(timer.parent()).__name__ for timer in timers if timer.isActive()}

    ui.window.close()
    ui.expect(timed, {"Visibility"})
    ui.application.visibility.show_window()
    ui.expect(timed, {"LocalScheduling", "MainWindow"})


def test_hidden_beside_another_scheduler_it_hears_of_changes_and_of_its_end_without_polling(
    launch, scheduler, home, tray, monkeypatch
):
    monkeypatch.setattr("runbell.service.subscriptions._RARE_POLL_SECONDS", 3600)
    with Scheduler(home) as other:
        ui = launch(task("job"), hidden=True)
        timers = ui.application.scheduling.findChildren(QTimer)
        ui.until(lambda: scheduler._writer.subscriptions._poll_seconds == 3600)
        for name in ("second", "third"):
            other.add(task(name))
            ui.until(partial(ui.application.catalog.named, name))
        ui.until(lambda: not any(timer.isActive() for timer in timers))
        assert not scheduler.is_started
    ui.until(lambda: scheduler.is_started)


def test_beside_another_scheduler_it_polls_if_the_home_cannot_be_watched(
    launch, home, tray, monkeypatch
):
    monkeypatch.setattr("runbell.service.subscriptions._RARE_POLL_SECONDS", 3600)
    monkeypatch.setattr(
        "runbell.gui.home_watch.QFileSystemWatcher", lambda _, parent: QFileSystemWatcher(parent)
    )
    with Scheduler(home) as other:
        ui = launch(task("job"), hidden=True)
        ui.until(lambda: ui.application.scheduling.status.other_pid)
        other.add(task("second"))
        ui.until(lambda: ui.application.catalog.named("second"))


def test_while_hidden_a_store_that_cannot_be_written_is_still_noticed(launch, scheduler, tray):
    ui = launch(task("job", when=Every(timedelta(seconds=1))), hidden=True)
    with closing(sqlite3.connect(scheduler.home.store)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        ui.expect(lambda: ui.application.tray.trouble, "Scheduling is off")
    ui.expect(lambda: ui.application.tray.trouble, "")


def test_the_editor_builds_what_is_on_show_and_builds_it_once(launch):
    ui = launch(task("job"))
    with spy_on(TriggerEditor, "load") as load:
        ui.window.tasks.edit.trigger()
    dialog = ui.dialog()
    assert load.call_count == 1
    assert [type(page) for page in dialog.findChildren(ActionPage)] == [RemindPage]
    assert {box.accessibleName() for box in dialog.findChildren(QComboBox)} == {"Kind of trigger"}
    # Its time goes on making widgets, at about a quarter of a millisecond each.
    assert len(dialog.findChildren(QWidget)) <= 220
    dialog.discard()


def test_the_editor_opens_without_reading_the_other_tasks(launch, scheduler):
    ui = launch(task("job", retries=2), task("other"))
    with spy_on(type(scheduler), "tasks") as read_all:
        ui.window.tasks.edit.trigger()
        dialog = ui.dialog()
        ui.until(lambda: dialog.preview.times.rows)
    assert read_all.call_count == 0
    dialog.discard()


def test_dialogs_are_imported_ahead_in_small_steps():
    program = """if True:
        import sys
        from importlib import import_module
        import runbell.gui.app.application
        from runbell.gui.app.preloading import MODULES
        for name in MODULES:
            before = set(sys.modules)
            import_module(f"runbell.{name}")
            print(sum(each.startswith("runbell") for each in sys.modules.keys() - before))
        assert "runbell.gui.editor.dialog" in sys.modules
    """
    steps = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert max(map(int, steps)) <= 10
