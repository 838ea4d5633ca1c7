import sqlite3
from contextlib import closing
from importlib.resources import files
from zoneinfo import ZoneInfo

from PySide6.QtWidgets import QSystemTrayIcon

from runbell import Cron, Every, Remind, RunState, Scheduler, Task
from tests.gui.desk import click, retype, task, waiting_for
from tests.support import VirtualClock, seconds


def tray_menu(desk):
    menu = desk.application.tray.menu
    menu.aboutToShow.emit()
    return {each.text(): each for each in menu.actions() if each.text() and each.isVisible()}


def busy_desk(launch, file):
    desk = launch(task("long", waiting_for(file)))
    desk.press("Ctrl+R")
    desk.until(lambda: "Running, 1" in desk.views())
    desk.press("Ctrl+Q")
    return desk


def quits(desk):
    return desk.qtbot.waitSignal(desk.application.quitter.finished, timeout=30_000)


def test_it_works_beside_another_scheduler_and_takes_over(launch, home, scheduler):
    with Scheduler(home):
        desk = launch(task("job", "echo ran"))
        desk.until(lambda: "in process" in desk.window.status.duty.text())
        desk.press("Ctrl+R")
        desk.expect(desk.printed, "ran\n")
        assert not scheduler.is_started
    desk.expect(desk.window.status.duty.text, "Scheduling is on")
    assert scheduler.is_started


def test_closing_goes_to_the_tray_and_says_so_once(launch, scheduler, tray):
    for _ in range(2):
        desk = launch()
        with desk.qtbot.waitSignal(desk.application.presence.went_to_tray):
            desk.window.close()
        assert scheduler.is_started
        desk.application.tray.activated.emit(QSystemTrayIcon.ActivationReason.Trigger)
        assert desk.window.isVisible()
        desk.close()
    assert [title for title, _ in tray] == ["Runbell is still running"]


def test_with_no_tray_closing_asks_and_leaves_it_within_reach(launch, scheduler):
    desk = launch()
    desk.window.close()
    click(desk.dialog(), "Keep running, minimised")
    assert desk.window.isVisible()
    assert desk.window.isMinimized()
    assert scheduler.is_started


def test_with_no_tray_hidden_means_minimised(launch):
    window = launch(hidden=True).window
    assert window.isVisible()
    assert window.isMinimized()


def test_it_comes_back_when_the_tray_goes(launch, tray, monkeypatch):
    desk = launch(hidden=True)
    assert not desk.window.isVisible()
    monkeypatch.setattr(QSystemTrayIcon, "isSystemTrayAvailable", lambda: False)
    desk.until(desk.window.isVisible)


def test_the_tray_lists_the_next_runs(launch, home):
    tasks = task("R&D", when=Cron("0 9 * * *")), task("soon", when=Cron("0 2 * * *"))
    desk = launch(*tasks, on=Scheduler(home, clock=VirtualClock()))
    assert list(tray_menu(desk)) == [
        "&Open Runbell",
        "Today 02:00 – soon",
        "Today 09:00 – R&&D",
        "Pause &all",
        "&Quit",
    ]
    tray_menu(desk)["Today 02:00 – soon"].trigger()
    assert desk.selected() == ["soon"]


def test_the_tray_shows_trouble_and_leads_to_it(launch, scheduler):
    desk = launch(task("fine"), task("failing", "false"))
    icon = desk.application.tray
    calm = icon.icon().pixmap(32).toImage()
    scheduler.run_now("failing")
    desk.expect(icon.toolTip, "Runbell\n1 task needs attention")
    assert icon.icon().pixmap(32).toImage() != calm
    tray_menu(desk)["1 task needs attention"].trigger()
    assert desk.names() == ["failing"]


def test_quitting_with_nothing_running_asks_nothing(launch, scheduler):
    desk = launch()
    with quits(desk):
        desk.press("Ctrl+Q")
    assert scheduler.pid() is None


def test_quitting_can_be_cancelled(launch, scheduler, tmp_path):
    desk = busy_desk(launch, tmp_path / "never")
    assert "• long" in desk.dialog().text()
    click(desk.dialog(), "Cancel")
    desk.settle()
    assert scheduler.is_started


def test_quitting_can_wait_for_a_job(launch, scheduler, tmp_path):
    desk = busy_desk(launch, tmp_path / "go")
    click(desk.dialog(), "Wait, then quit")
    desk.until(lambda: scheduler.pid() is None)
    assert desk.window.status.duty.text() == "Scheduling is off. Runbell is quitting."
    desk.window.quit.trigger()
    desk.settle()
    with quits(desk):
        (tmp_path / "go").touch()
    assert scheduler.runs("long")[0].state is RunState.SUCCEEDED


def test_waiting_can_change_to_stopping(launch, scheduler, tmp_path):
    desk = busy_desk(launch, tmp_path / "never")
    click(desk.dialog(), "Wait, then quit")
    with quits(desk):
        click(desk.dialog(), "Stop and quit")
    assert scheduler.runs("long")[0].state is RunState.STOPPED


def test_quitting_from_the_tray_asks_once_about_an_unsaved_task(launch, scheduler):
    desk = launch()
    desk.press("Ctrl+N")
    editor = desk.dialog()
    retype(editor.form.name.edit, "unsaved")
    for _ in range(2):
        tray_menu(desk)["&Quit"].trigger()
    click(desk.dialog(), "Keep editing")
    assert desk.qapp.activeModalWidget() is editor
    assert scheduler.is_started
    tray_menu(desk)["&Quit"].trigger()
    with quits(desk):
        click(desk.dialog(), "Discard and quit")


def test_the_status_bar_names_the_next_task_as_soon_as_the_table_does(launch, scheduler):
    desk = launch(task("first", when=Cron("0 0 * * *")), task("later", when=Cron("0 0 29 2 *")))
    shown = []
    desk.application.catalog.changed.connect(lambda: shown.append(desk.window.status.next.text()))
    scheduler.remove("first")
    desk.expect(desk.names, ["later"])
    assert shown[-1].startswith("Next: later, in ")


def test_the_status_bar_says_when_the_store_cannot_be_written(launch, scheduler, qtbot):
    duty = launch(Task("job", Every(seconds(1)), Remind("hello"))).window.status.duty
    qtbot.waitUntil(lambda: duty.text() == "Scheduling is on", timeout=30_000)
    with closing(sqlite3.connect(scheduler.home.store)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        off = "Scheduling is off. The store cannot be written."
        qtbot.waitUntil(lambda: duty.text() == off, timeout=30_000)
    qtbot.waitUntil(lambda: duty.text() == "Scheduling is on", timeout=30_000)


def test_a_change_of_zone_is_noticed_though_its_name_stays(launch, home):
    def copied(name):
        with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
            return ZoneInfo.from_file(file, key="local")

    clock, berlin, tokyo = VirtualClock(), copied("Europe/Berlin"), copied("Asia/Tokyo")
    clock.zone = lambda: berlin
    desk = launch(on=Scheduler(home, clock=clock))
    with desk.qtbot.waitSignal(desk.application.keeper.zone_changed, timeout=30_000):
        clock.zone = lambda: tokyo
