"""Chains, watches and conditions, as the window shows and changes them."""

from runbell import Cron, Scheduler, Shell
from runbell.gui.tasks.catalog import Column
from runbell.model.conditions import KeyringReady, MainsPower, PathExists
from runbell.model.triggers import After, Watch
from tests.gui.driver import click, column, retype, task, waiting_for


def launch_chain(launch):
    return launch(task("backup"), task("verify", when=After("backup")))


def test_tasks_with_no_next_time_say_what_starts_them(launch, tmp_path):
    ui = launch(task("a", when=Watch(tmp_path / "in")), task("b", when=After("a")))
    assert column(ui.table, Column.NEXT) == ["On a change", "After a task"]


def test_a_chained_run_is_not_called_late_for_the_time_that_its_parent_took(launch, sim, home):
    sim.add("backup", Cron("0 2 * * *"), takes=600)
    sim.add("verify", After("backup"))
    sim.start()
    sim.run_for(hours=3)
    sim.quit()
    ui = launch(on=Scheduler(home, clock=sim.clock))
    ui.select("verify")
    ui.expect(lambda: column(ui.history, 1), ["Succeeded, 0 ms · after another task"])


def test_a_due_time_waits_for_the_keyring_only_if_it_has_secrets(launch, sim, home):
    sim.add("plain", Cron("0 * * * *"))
    sim.start()
    sim.run_for(hours=1, minutes=1)
    assert sim.probes == 0
    sim.add("sync", Cron("0 * * * *"), Shell("true", env={"KEY": "${secret:key}"}))
    sim.unmet.add(KeyringReady(("key",)))
    sim.run_for(hours=1)
    ui = launch(on=Scheduler(home, clock=sim.clock))
    assert column(ui.table, Column.NEXT)[ui.names().index("sync")] == "Waiting, for the keyring"
    assert ui.window.status.held.text() == "sync: Waiting for the system keyring to be unlocked."


def test_a_wait_for_power_is_told_wherever_one_looks(launch, sim, home):
    told = "3 missed, merged into one; waiting for mains power."
    sim.add("backup", Cron("0 * * * *"), needs=(MainsPower(),))
    sim.unmet.add(MainsPower())
    sim.start()
    sim.run_for(hours=3, minutes=1)
    ui = launch(on=Scheduler(home, clock=sim.clock))
    assert column(ui.table, Column.NEXT) == ["Waiting, for power"]
    assert "Waiting, 1" in ui.views()
    assert ui.window.status.held.text() == f"backup: {told}"
    menu = ui.application.tray.menu
    menu.aboutToShow.emit()
    assert f"backup: {told}" in [each.text() for each in menu.actions()]
    ui.until(lambda: told in ui.detail.summary.why.text())
    assert column(ui.history, 1)[0] == told


def test_a_drop_folder_shows_its_backlog(launch, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    watch = Watch(inbox, each_file=True)
    ui = launch(task("job", waiting_for(tmp_path / "go"), when=watch))
    for name in "abc":
        (inbox / name).write_text(name)
    ui.expect(lambda: column(ui.table, Column.NEXT), ["2 files to go"])
    ui.until(lambda: ui.detail.summary.why.text().count("It has 2 files to go.") == 1)
    (tmp_path / "go").touch()
    ui.expect(lambda: column(ui.table, Column.NEXT), ["On a change"])


def test_a_folder_that_is_out_of_reach_is_shown(launch, scheduler, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    ui = launch(task("job", when=Watch(inbox, each_file=True)))
    ui.until(lambda: (files := scheduler.task("job").progress.files) and files.folders)
    inbox.rmdir()
    ui.expect(lambda: column(ui.table, Column.NEXT), ["No folder"])
    ui.until(lambda: ui.detail.summary.caution.text().startswith(f"{inbox} has not been there"))
    assert "has not been there" not in ui.detail.summary.why.text()


def test_the_status_bar_forgets_a_wait_that_is_over(launch, tmp_path):
    ui = launch(task("sync", when=Cron("* * * * * *"), needs=(PathExists(tmp_path / "usb"),)))
    ui.until(ui.window.status.held.isVisible)
    ui.press("Ctrl+P")
    ui.until(ui.window.status.held.isHidden)


def test_removing_a_parent_names_what_follows_it_and_both_can_go_and_come_back(launch):
    ui = launch_chain(launch)
    ui.select("backup")
    ui.press("Del")
    assert ui.dialog().text().startswith('"verify" runs after "backup", so nothing was removed.')
    click(ui.dialog(), "OK")
    ui.select("backup", "verify")
    ui.press("Del")
    ui.expect(ui.names, [])
    ui.undo()
    ui.expect(ui.names, ["backup", "verify"])


def test_a_rename_and_its_undo_keep_the_chain(launch):
    ui = launch_chain(launch)
    ui.press("Ctrl+E")
    dialog = ui.dialog()
    retype(dialog.form.name.edit, "copy")
    click(dialog, "Save")
    ui.expect(lambda: column(ui.table, Column.SCHEDULE)[1], 'After "copy" succeeds')
    ui.undo()
    ui.expect(lambda: column(ui.table, Column.SCHEDULE)[1], 'After "backup" succeeds')


def test_a_duplicate_follows_the_same_task_and_is_not_followed(launch, scheduler):
    ui = launch_chain(launch)
    for name in ("backup", "verify"):
        ui.select(name)
        ui.press("Ctrl+D")
        click(ui.dialog(), "Save")
        ui.expect(ui.selected, [f"{name} copy"])
    assert {record.name: record.task.parents for record in scheduler.tasks()} == {
        "backup": [],
        "backup copy": [],
        "verify": ["backup"],
        "verify copy": ["backup"],
    }
