"""What Ctrl+C takes from a table."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from tests.gui.driver import CTRL, LEFT, PLAIN, task
from tests.history import add_runs, add_tasks
from tests.support import utc


@pytest.fixture
def failed(launch, scheduler):
    add_tasks(scheduler, backup=())
    add_runs(scheduler, "backup", "failed", utc("2020-01-04T18:00"), why="The disk is full.")
    return launch()


def copy(ui, table):
    QTest.keyClick(table, Qt.Key.Key_C, CTRL)
    return ui.qapp.clipboard().text()


def copy_cell(ui, table, number):
    ui.until(table.model().rowCount)
    middle = table.visualRect(table.model().index(0, number)).center()
    QTest.mouseClick(table.viewport(), LEFT, PLAIN, middle)
    return copy(ui, table)


def test_a_result_is_copied_with_its_reason(failed):
    assert copy_cell(failed, failed.history, 1) == "Failed 0 ms · The disk is full."
    failed.press("Ctrl+3")
    assert copy_cell(failed, failed.browser.run_list.table, 3) == "The disk is full."


def test_a_name_is_copied_without_its_remark(launch, scheduler):
    ui = launch(task("backup", "false"))
    ui.press("Ctrl+R")
    ui.until(lambda: "Needs attention, 1" in ui.views())
    ui.press("Ctrl+B")
    ui.until(lambda: ui.browser.model.rows[0].record.is_acknowledged)
    assert copy_cell(ui, ui.table, 0) == "backup"


def test_each_selected_row_gives_a_line_from_the_top(launch):
    ui = launch(task("a"), task("b"), task("c"), task("d"))
    ui.select("d", "a", "b")
    assert copy(ui, ui.table) == "a\nb\nd"
