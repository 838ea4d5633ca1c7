"""What the window says of a failure or an unusual run, and acknowledging."""

import pytest

from runbell.gui.tasks.catalog import Column
from runbell.gui.theme import Tone
from tests.gui.driver import click, column, task, waiting_for
from tests.support import ended


def run(scheduler, name):
    return ended(scheduler, scheduler.run_now(name))


def states(ui):
    return column(ui.table, Column.NAME)


def tray_entries(ui):
    menu = ui.application.tray.menu
    menu.aboutToShow.emit()
    entries = [
        *menu.actions(),
        *(a for e in menu.actions() if e.menu() for a in e.menu().actions()),
    ]
    return {entry.text(): entry for entry in entries}


@pytest.fixture
def failing(launch, scheduler):
    ui = launch(task("a & b", "exit 1"), task("other", "exit 2"))
    run(scheduler, "a & b")
    ui.expect(lambda: states(ui), ["a & b, Needs attention", "other, Scheduled"])
    ui.until(ui.window.notices.isVisible)
    return ui


def test_a_failure_opens_with_what_has_changed(launch, scheduler):
    ui = launch(task("job", "true"))
    run(scheduler, "job")
    scheduler.replace(task("job", "false"))
    run(scheduler, "job")
    changed = "Since it last worked, the command was changed"
    ui.until(lambda: ui.detail.summary.why.text().startswith(changed))
    assert changed in column(ui.history, 1)[0]
    assert changed in ui.browser.model.tip(ui.browser.model.rows[0], Column.LAST)


def test_an_unusual_success_has_a_mild_mark_and_its_remark(launch, scheduler, tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    source.write_text("x" * 100_000)
    scheduler.add(task("job", f"cat '{source}' > '{copy}'", must_write=[str(copy)]))
    for _ in range(10):
        run(scheduler, "job")
    source.write_text("x")
    small = run(scheduler, "job")
    ui = launch()
    ui.expect(ui.detail.summary.caution.text, small.reason)
    assert small.reason not in ui.detail.summary.why.text() + ui.detail.runs.explanation.text()
    assert small.reason in scheduler.why("job")
    assert column(ui.table, Column.LAST) == ["Succeeded, unusual"]
    notices = ui.window.notices.model
    ui.expect(lambda: [notices.cell(each, 1).tone for each in notices.rows], [Tone.WARNING])
    history = ui.detail.runs.model
    assert [history.cell(each, 1).tone for each in history.rows[:2]] == [Tone.WARNING, Tone.GOOD]


def test_acknowledging_calms_the_tray_and_the_bar_but_it_still_reads_as_failed(failing):
    ui = failing
    click(ui.detail, "Acknowledge")
    ui.expect(lambda: states(ui)[0], "a & b, acknowledged, Failed")
    assert column(ui.table, Column.LAST)[0].startswith("Failed")
    assert (ui.application.tray.trouble, ui.window.notices.isVisible()) == ("", False)
    click(ui.detail, "Unacknowledge")
    ui.until(ui.window.notices.isVisible)
    assert ui.application.tray.trouble == "1 task needs attention"


def test_acknowledging_from_the_bar_is_a_step_of_undo(failing, scheduler):
    ui = failing
    click(ui.window.notices, "Acknowledge")
    ui.until(ui.window.notices.isHidden)
    assert ui.window.tasks.undo.text() == "&Undo acknowledging “a && b”"
    ui.undo()
    ui.until(ui.window.notices.isVisible)
    ui.press("Ctrl+Y")
    ui.until(ui.window.notices.isHidden)
    changes = [entry.change for entry in scheduler.log("a & b", 3)]
    assert changes == ["acknowledged", "unacknowledged", "acknowledged"]


def test_redo_does_not_acknowledge_a_new_failure(failing, scheduler):
    ui = failing
    ui.press("Ctrl+B")
    ui.until(ui.window.notices.isHidden)
    ui.undo()
    ui.until(ui.window.notices.isVisible)
    scheduler.replace(task("a & b", "exit 9"))
    run(scheduler, "a & b")
    ui.press("Ctrl+Y")
    assert ui.dialog().text().endswith("Something new has gone wrong with “a & b” since.")
    assert scheduler.task("a & b").needs_attention


def test_a_new_cause_ends_the_calm(failing, scheduler):
    ui = failing
    scheduler.acknowledge("a & b")
    ui.until(ui.window.notices.isHidden)
    scheduler.replace(task("a & b", "exit 9"))
    run(scheduler, "a & b")
    ui.until(ui.window.notices.isVisible)
    assert len(ui.window.notices.model.rows) == 1
    ui.expect(lambda: ui.application.tray.trouble, "1 task needs attention")


def test_an_earlier_recovery_is_not_left_in_the_bar(failing, scheduler):
    ui = failing
    for line in ("true", "exit 1"):
        scheduler.replace(task("a & b", line))
        run(scheduler, "a & b")
    ui.expect(lambda: len(ui.window.notices.model.rows), 3)
    scheduler.acknowledge("a & b")
    ui.until(ui.window.notices.isHidden)


def test_a_selection_is_acknowledged_in_one_step(failing, scheduler):
    ui = failing
    run(scheduler, "other")
    ui.expect(lambda: ui.application.tray.trouble, "2 tasks need attention")
    ui.select("a & b", "other")
    ui.press("Ctrl+B")
    ui.expect(ui.told, "Acknowledged 2 tasks, until something new goes wrong.")
    ui.undo()
    ui.expect(ui.told, "Undone: acknowledging 2 tasks.")
    assert [record.needs_attention for record in scheduler.tasks()] == [True, True]


def test_the_tray_acknowledges_one_task_or_all(failing, scheduler):
    ui = failing
    assert "Acknowledge “a && b”" in tray_entries(ui)
    run(scheduler, "other")
    ui.expect(lambda: ui.application.tray.trouble, "2 tasks need attention")
    tray_entries(ui)["All 2"].trigger()
    ui.expect(lambda: ui.application.tray.trouble, "")


def test_a_retry_that_gave_way_does_not_hide_the_failure(launch, scheduler, tmp_path):
    job = task("job", "exit 1", retries=1, retry_delay="1h", locks=["disk"])
    ui = launch(job, task("other", waiting_for(tmp_path / "go"), locks=["disk"]))
    scheduler.run_now("job")
    ui.until(lambda: any(each.attempt == 2 for each in scheduler.task("job").waiting))
    scheduler.run_now("other")
    ui.until(lambda: scheduler.task("other").running)
    scheduler.run_now("job")
    ui.expect(lambda: column(ui.table, Column.LAST)[0], "Failed, then skipped")
    (tmp_path / "go").touch()
