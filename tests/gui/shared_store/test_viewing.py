"""The window on a shared store, which others schedule."""

import psutil

from runbell import RunState
from runbell.gui.main_window.banners import LoginOffer
from runbell.gui.tasks.catalog import Column
from tests.gui.driver import click, column, task, waiting_for
from tests.gui.test_transfer import once_read
from tests.support import run_in_state


def tray_entries(ui):
    menu = ui.application.tray.menu
    menu.aboutToShow.emit()
    return [entry.text() for entry in menu.actions()]


def test_it_starts_no_scheduler_and_runs_nothing(launch, laptop):
    ui = launch(task("job", "true"), on=laptop)
    ui.expect(ui.window.status.summary.text, "Nobody is scheduling")
    assert ui.application.tray.toolTip() == "Runbell\nNobody is scheduling"
    ui.press("Ctrl+R")
    assert 'Run "runbell serve" on a machine that should.' in ui.dialog().text()
    assert (laptop.is_started, laptop.runs()) == (False, [])


def test_it_says_who_schedules_and_where_a_run_ran(launch, laptop, server):
    ui = launch(task("job", "echo done"), on=laptop)
    ui.expect(ui.window.status.summary.text, "Scheduled by alpha")
    assert "Scheduled by alpha" in tray_entries(ui)
    assert "Pause &all" not in tray_entries(ui)
    ui.press("Ctrl+R")
    ui.expect(ui.printed, "done\n")
    assert "on alpha" in column(ui.history, 1)[0]


def test_members_are_listed_as_they_come_and_fall_silent(launch, laptop, server, cluster):
    ui = launch(on=laptop)
    ui.expect(ui.window.status.members.text, "1 scheduler, 0 workers")
    click(ui.window.status, "1 scheduler, 0 workers")
    table = ui.dialog().table
    worker = cluster.worker("--queue", "heavy", "--queue", "mail", RUNBELL_HOST="beta")
    ui.expect(lambda: column(table, 2), ["", "heavy, mail"])
    assert [cell.split(",")[0] for cell in column(table, 0)] == ["alpha", "beta"]
    assert column(table, 1) == ["Scheduler", "Worker"]
    for pid in (worker.pid, *cluster.slots(worker)):
        psutil.Process(pid).kill()
    ui.expect(lambda: ["silent" in cell for cell in column(table, 3)], [False, True])


def test_a_run_with_no_worker_says_so(launch, laptop, server):
    ui = launch(task("job", "true", queue="gpu"), on=laptop)
    ui.press("Ctrl+R")
    told = 'job: Waiting for a worker on the queue "gpu".'
    ui.expect(ui.window.status.held.text, told)
    assert column(ui.table, Column.NEXT) == ["Waiting, for a worker"]
    assert told in tray_entries(ui)


def test_a_failure_elsewhere_reaches_this_desktop(launch, laptop, machine, daemon):
    ui = launch(task("job", "false"), on=laptop)
    with machine("alpha", notifications=False) as server:
        server.run_now("job")
        ui.until(daemon.shown.qsize)
    assert daemon.next_shown()[0] == "job failed"


def test_quitting_asks_nothing_and_leaves_the_teams_job(launch, laptop, server, qtbot, tmp_path):
    ui = launch(task("job", waiting_for(tmp_path / "go")), on=laptop)
    server.run_now("job")
    ui.until(lambda: ui.application.catalog.named("job").record.running)
    with qtbot.waitSignal(ui.application.quitter.finished):
        ui.press("Ctrl+Q")
    ui.close()
    (tmp_path / "go").touch()
    assert run_in_state(server, "job", RunState.SUCCEEDED).host == "alpha"


def test_neither_start_at_login_nor_a_take_over_is_offered(launch, laptop):
    ui = launch(on=laptop)
    laptop.add(task("first"))
    ui.expect(ui.names, ["first"])
    ui.settle()
    assert ui.window.findChild(LoginOffer).isHidden()
    assert not ui.window.transfers.give_back.isVisible()
    ui.press("Ctrl+I")
    assert not once_read(ui).options.take_over.isEnabled()


def test_pause_all_on_one_store_offers_no_way_back_on_another(launch, machine):
    ui = launch(task("mine"), on=machine("laptop", store=""))
    ui.window.tasks.pause_all.trigger()
    ui.until(ui.window.tasks.resume_all.isVisible)
    ui.close()
    assert not launch(task("ours"), on=machine("laptop")).window.tasks.resume_all.isVisible()


def test_a_failure_is_acknowledged_for_everybody_and_taken_back(launch, laptop, server):
    ui = launch(task("job", "exit 1"), on=laptop)
    ui.press("Ctrl+R")
    ui.until(lambda: ui.window.notices.isVisible() and ui.window.tasks.acknowledge.isVisible())
    ui.press("Ctrl+B")
    ui.until(ui.window.notices.isHidden)
    assert server.task("job").is_acknowledged
    ui.undo()
    ui.until(ui.window.notices.isVisible)
    assert server.task("job").needs_attention
