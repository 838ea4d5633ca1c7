import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from runbell import RunState
from tests.gui.driver import CTRL, click, click_row, column, task
from tests.support import ended


@pytest.fixture
def run(launch, scheduler, tmp_path):
    """Have a task print a text and end with a code. The window is `run.ui`."""
    ui = launch(task("job", f"cd '{tmp_path}'; cat text; exit $(cat code)"))

    def run(text, code=0):
        (tmp_path / "text").write_text(text)
        (tmp_path / "code").write_text(str(code))
        key = scheduler.run_now("job").key
        ui.until(lambda: any(r.key == key and not r.is_open for r in ui.detail.runs.model.rows))

    run.ui = ui
    return run


def compared(ui):
    click(ui.detail, "Compare")
    dialog = ui.dialog()
    ui.until(dialog.verdict.text)
    return dialog


def sides(dialog):
    return list(zip(column(dialog.table, 0), column(dialog.table, 1), strict=True))


def test_a_run_is_compared_with_the_last_success_before_it(run):
    run("start 02:00:02\n<b>copied</b> 1207 files\n")
    assert not run.ui.detail.runs.compare.isEnabled()
    run("an earlier failure\n", 1)
    run("start 02:00:09\n<b>copied</b> 0 files\ndisk full\n", 1)
    dialog = compared(run.ui)
    assert sides(dialog) == [
        ("start 02:00:02", "start 02:00:09"),
        ("<b>copied</b> 1207 files, changed", "<b>copied</b> 0 files, changed"),
        ("added", "disk full, added"),
    ]
    assert (dialog.verdict.text(), dialog.position.text()) == ("2 lines differ.", "1 of 1")
    assert "&lt;b&gt;" in dialog.table.currentIndex().data(Qt.ItemDataRole.ToolTipRole)
    assert dialog.new.ending.text() == "It exited with code 1."


def test_two_selected_runs_are_compared_and_either_can_be_exchanged(run):
    for word in ("apple", "berry", "cherry", "damson"):
        run(word)
    click_row(run.ui.history, 1)
    click_row(run.ui.history, 3, CTRL)
    dialog = compared(run.ui)
    assert (dialog.old.run().number, dialog.new.run().number) == (1, 3)
    QTest.keyClick(dialog.new.choice, Qt.Key.Key_End)
    run.ui.expect(dialog.verdict.text, "The outputs have no real difference.")
    assert sides(dialog) == [("apple", "apple")]


def test_of_100_000_lines_the_equal_ones_are_folded_and_f3_visits_the_others(run):
    lines = [f"file {number}" for number in range(100_000)]
    run("\n".join(lines))
    lines[20_000] += " is gone"
    lines[70_000] += " is locked"
    run("\n".join(lines))
    dialog = compared(run.ui)
    assert column(dialog.table, 0)[3] == "19,994 lines with no real difference"
    visited = []
    for modifier in (Qt.KeyboardModifier.NoModifier,) * 2 + (Qt.KeyboardModifier.ShiftModifier,):
        QTest.keyClick(dialog.table, Qt.Key.Key_F3, modifier)
        visited.append((dialog.position.text(), dialog.table.currentIndex().data()))
    assert visited == [("2 of 2", "file 70000"), ("1 of 2", "file 20000"), ("2 of 2", "file 70000")]


def test_a_difference_far_along_a_line_is_brought_into_view(run):
    run("word " * 200 + "old")
    run("word " * 200 + "new")
    table = compared(run.ui).table
    assert table.sideways.value() < 1000 < table.sideways.value() + table.characters() - 2


def test_an_old_run_is_shown_with_the_command_that_it_ran(launch, scheduler):
    ui = launch(task("job", "echo '<i>one'"))
    ui.press("Ctrl+R")
    ui.until(lambda: [run for run in scheduler.runs() if run.state is RunState.SUCCEEDED])
    command = ui.detail.runs.command
    scheduler.replace(task("job", "echo two"))
    ui.expect(command.text, "Before an edit, it ran: echo '<i>one'")
    assert command.isVisible()
    ui.press("Ctrl+R")
    ui.expect(ui.printed, "two\n")
    assert not command.isVisible()
    dialog = compared(ui)
    assert (dialog.old.command.text(), dialog.new.command.text()) == ("echo '<i>one'", "echo two")


def test_the_title_has_the_whole_of_a_name_that_looks_like_qts_mark(launch, scheduler):
    ui = launch(task("copy [*]", "true"))
    for _ in range(2):
        ended(scheduler, scheduler.run_now("copy [*]"))
    ui.until(ui.detail.runs.compare.isEnabled)
    assert compared(ui).windowHandle().title() == "Compare runs of “copy [*]”"
