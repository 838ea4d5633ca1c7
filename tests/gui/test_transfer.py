import socket
import sys

import pytest
from PySide6.QtCore import QLibraryInfo, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QFileDialog, QLineEdit, QMessageBox

from runbell import Cron, Shell, Sql, Task
from runbell.gui.transfer import import_work
from runbell.gui.transfer.import_review import words_of
from runbell.model.calendars.calendar import Calendar
from runbell.system import cron
from runbell.system.accounts import current_user
from runbell.transfer.exporting import export
from runbell.transfer.importing import Text, read_import
from runbell.transfer.takeover import handover
from tests.gui.driver import LEFT, PLAIN, click, click_row, column, task
from tests.support import move_user_to
from tests.transfer.importing.workbooks import ods, xlsx

CRONTAB = "# <b>Leap</b> day\n0 0 29 2 * true\n0 25 * * * true\nMAILTO=me\n@reboot false\n"


@pytest.fixture(autouse=True)
def _a_user_of_its_own(monkeypatch, tmp_path):
    move_user_to(tmp_path, monkeypatch)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "xdg"))
    monkeypatch.setattr(handover, "_SAFE_SECONDS", range(60))


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def drop(widget, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    offered = Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
    # Newer Qt deprecates the only kind of point that older Qt takes here.
    place = QPoint(9, 9) if QLibraryInfo.version().minorVersion() < 12 else QPointF(9, 9)
    for kind in (QDragEnterEvent, QDropEvent):
        event = kind(place, offered, data, LEFT, Qt.KeyboardModifier.ShiftModifier)
        QApplication.sendEvent(widget, event)
        assert (event.isAccepted(), event.dropAction()) == (True, Qt.DropAction.CopyAction)


def once_read(ui):
    dialog = ui.dialog()
    ui.until(dialog.activity.isHidden)
    return dialog


def dropped(ui, *paths):
    drop(ui.window, *paths)
    return once_read(ui)


def message(ui):
    ui.until(lambda: isinstance(ui.dialog(), QMessageBox))
    return ui.dialog()


def tick(box):
    QTest.keyClick(box, Qt.Key.Key_Space)


def states(scheduler):
    return {record.name: record.state for record in scheduler.tasks()}


def test_a_dropped_file_shows_each_entry_before_anything_is_saved(launch, scheduler, saved):
    ui = launch()
    dialog = dropped(ui, saved("jobs.txt", CRONTAB), saved("notes.txt", "Buy milk"))
    table = dialog.review.table
    assert list(zip(column(table, 0), column(table, 3), strict=True)) == [
        ("jobs.txt, line 4", "Note"),
        ("<b>Leap</b> day, ticked", "New"),
        ("jobs.txt, line 3", "Not imported"),
        ("false, ticked", "New"),
        ("notes.txt", "Not imported"),
    ]
    assert column(table, 1)[1] == "At 00:00 on day 29 of February"
    assert "hours run from 0 to 23" in column(table, 1)[2]
    detail = dialog.review.detail.toPlainText()
    assert detail.startswith("<b>Leap</b> day\njobs.txt, line 2\nWhat\ntrue\n")
    assert detail.count("29/02/") == 5
    assert dialog.review.tally.text() == "2 new · 2 cannot be imported"
    tick(dialog.review.only_problems)
    assert column(table, 3) == ["Note", "Not imported", "Not imported"]
    assert scheduler.tasks() == []
    click(dialog, "Import")
    ui.expect(ui.told, "Tasks imported: 2.")
    assert states(scheduler) == {"<b>Leap</b> day": "paused", "false": "paused"}


def test_all_or_none_are_ticked_at_a_click_and_the_ticks_are_counted(launch, scheduler, saved):
    ui = launch()
    dialog = dropped(ui, saved("crontab", "@yearly one\n0 25 * * * bad\n@yearly two\n"))
    box, table = dialog.review.tick_all, dialog.review.table

    def shown():
        return box.text().replace("&", ""), box.checkState().name, dialog.confirm.isEnabled()

    assert shown() == ("2 of 2 ticked", "Checked", True)
    tick(box)
    assert shown() == ("0 of 2 ticked", "Unchecked", False)
    assert column(table, 0) == ["one, left out", "crontab, line 2", "two, left out"]
    tick(table)
    assert shown() == ("1 of 2 ticked", "PartiallyChecked", True)
    tick(box)
    assert shown() == ("2 of 2 ticked", "Checked", True)
    tick(box)
    tick(table)
    click(dialog, "Import")
    ui.expect(lambda: states(scheduler), {"one": "paused"})


@pytest.mark.skipif(sys.platform == "win32", reason="It has no cron.")
def test_the_system_crontabs_are_read_at_a_click(launch, scheduler, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(cron, "SYSTEM_CRONTAB", tmp_path / "etc/crontab")
    monkeypatch.setattr(cron, "SYSTEM_CRONTABS_FOLDER", tmp_path / "etc/cron.d")
    ui = launch()
    dialog = dropped(ui, saved("empty", ""))
    dialog.origin.take((), is_system=True)
    assert column(once_read(ui).review.table, 0) == []
    saved("etc/crontab", f"0 0 29 2 * {current_user()} true\n")
    saved("etc/cron.d/their-job", "0 0 29 2 * somebody false\n")
    for unread in ("their-job.dpkg-old", "their-job~", ".placeholder", "folder/job"):
        saved(f"etc/cron.d/{unread}", "0 0 29 2 * somebody old\n")
    monkeypatch.setattr(import_work, "read_own", lambda *_, **__: import_work.Reading())
    click(dialog, "Your own")
    click(dialog, "System crontabs")
    assert column(once_read(ui).review.table, 0) == ["true, ticked", "false, ticked"]
    assert dialog.options.take_over.isHidden()
    tick(dialog.options.activate)
    assert "run twice unless you take them out of cron" in dialog.status.text()
    click(dialog, "Import")
    ui.expect(lambda: states(scheduler), {"true": "active", "false": "paused"})


def test_entries_can_be_left_out_and_the_rest_arrive_as_chosen(launch, scheduler, saved):
    ui = launch()
    dialog = dropped(ui, saved("crontab", "@yearly one\n@yearly two\n@yearly three\n"))
    table = dialog.review.table
    click_row(table, 0)
    tick(table)
    on_the_tick = table.visualRect(table.model().index(2, 0)).topLeft() + QPoint(15, 10)
    QTest.mouseClick(table.viewport(), LEFT, PLAIN, on_the_tick)
    tick(dialog.options.activate)
    tick(dialog.options.catch_up)
    assert dialog.status.text() == "They will run twice unless you take them out of cron."
    assert not dialog.options.take_over.isVisible()
    click(dialog, "Import")
    ui.expect(lambda: states(scheduler), {"two": "active"})
    assert scheduler.task("two").task.missed == "once"


def test_files_can_be_chosen_and_their_format_named(launch, saved):
    ui = launch()
    click(ui.window.welcome, "Import…")
    dialog = once_read(ui)
    assert (column(dialog.review.table, 0), dialog.confirm.isEnabled()) == ([], False)
    click(dialog, "Choose files…")
    chooser = dialog.findChild(QFileDialog)
    chooser.findChild(QLineEdit, "fileNameEdit").setText(str(saved("etc", "@daily root true\n")))
    chooser.accept()
    ui.expect(lambda: column(dialog.review.table, 3), ["Not imported"])
    dialog.origin.kind.combo.setCurrentText("System crontab")
    ui.expect(lambda: column(dialog.review.table, 0), ["true, ticked"])


def test_toml_shows_what_will_change(launch, scheduler, saved):
    ui = launch(task("kept"), task("edited", "echo old"))
    file = saved("tasks.toml", export(scheduler).text.replace("echo old", "echo new"))
    dialog = dropped(ui, file)
    table = dialog.review.table
    assert sorted(column(table, 3)) == ["Unchanged", "Will change"]
    click_row(table, column(table, 3).index("Will change"))
    assert '"echo old" → "echo new"' in dialog.review.detail.toPlainText()
    assert not dialog.options.activate.isVisible()
    click(dialog, "Import")
    ui.until(lambda: scheduler.task("edited").task.action.line == "echo new")


def test_a_calendar_in_a_file_is_shown_and_imported_though_no_task_changes(
    launch, scheduler, saved
):
    scheduler.calendars.set(Calendar("away", dates="2027-08-02"))
    ui = launch()
    dialog = dropped(ui, saved("tasks.toml", export(scheduler).text.replace("08-02", "08-03")))
    assert 'Changes to the calendar "away"' in dialog.review.detail.toPlainText()
    click(dialog, "Import")
    ui.until(lambda: scheduler.calendars.get("away") == Calendar("away", dates="2027-08-03"))


def test_a_csv_file_asks_for_its_statement_and_is_saved_whole_or_not_at_all(
    launch, scheduler, saved, ads
):
    ads.connection.execute("DROP TRIGGER IF EXISTS note")
    ui = launch()
    dialog = dropped(ui, saved("changes.csv", "name;at;id\nup;04/07/2087 18:00;007\n"))
    form, table = dialog.rows_form, dialog.review.table
    assert (form.isVisible(), column(table, 0)) == (True, [])
    form.sql.load(Sql(ads.url, ""))
    form.sql.main.enter("UPDATE ads SET is_del = 0 WHERE ads_id = :id")
    ui.expect(lambda: column(table, 3), ["Not imported"])
    assert "whole or not at all" in dialog.status.text()
    assert not dialog.confirm.isEnabled()
    form.sql.min_rows.enter(0)
    form.dates.combo.setCurrentIndex(1)
    ui.expect(lambda: column(table, 1), ["Once, on Fri 4 Jul 2087 18:00"])
    assert "id = 007" in dialog.review.detail.toPlainText()
    click(dialog, "Import")
    ui.until(scheduler.tasks)
    action = scheduler.task("up").task.action
    assert (action.params, action.min_rows) == ({"id": "007"}, 0)


@pytest.mark.parametrize("book", [xlsx, ods])
def test_a_dropped_workbook_takes_a_sheet_tags_and_policies(launch, scheduler, tmp_path, ads, book):
    ads.connection.execute("DROP TRIGGER IF EXISTS note")
    header = ["name", "at", "id"]
    spring, autumn = ([header, [name, "2087-07-04", "ad_1"]] for name in ("up", "down"))
    (tmp_path / "ads").write_bytes(book(Spring=spring, Autumn=autumn))
    ui = launch()
    dialog = dropped(ui, tmp_path / "ads")
    form, table, sheet = dialog.rows_form, dialog.review.table, dialog.origin.sheet
    form.sql.load(Sql(ads.url, ""))
    form.sql.main.enter("UPDATE ads SET is_del = 0 WHERE ads_id = :id")
    ui.expect(lambda: column(table, 3), ["Not imported"])
    assert '"Spring" and "Autumn". Choose one.' in dialog.review.detail.toPlainText()
    ui.until(sheet.isVisible)
    QTest.keyClicks(sheet, "Autumn")
    ui.expect(lambda: column(table, 0), ["down, ticked"])
    QTest.keyClicks(form.policies.reveal("tags").edit, "ads, autumn")
    form.policies.reveal("retries").enter(2)
    ui.until(dialog.confirm.isEnabled)
    click(dialog, "Import")
    ui.expect(
        lambda: [(r.task.tags, r.task.retries) for r in scheduler.tasks()], [(("ads", "autumn"), 2)]
    )


def test_a_table_asks_for_its_database_and_shows_when_a_row_is_undone(launch, saved, sqlite):
    ui = launch()
    dialog = dropped(ui, saved("ads.csv", "at,undo at,id\n2087-07-04 9:00,2087-07-06 9:00,7\n"))
    assert dialog.focusWidget().accessibleName() == "Database"
    dialog.rows_form.sql.load(Sql(sqlite.url, ""))
    dialog.rows_form.sql.main.enter("UPDATE ads SET live = 1 WHERE id = :id")
    undone = "The change is undone on Sun 6 Jul 2087 09:00."
    ui.until(lambda: undone in dialog.review.detail.toPlainText())


def test_a_row_whose_task_has_other_values_is_marked(launch, scheduler, saved, ads):
    statement = Sql(ads.url, "UPDATE ads SET is_del = :n WHERE ads_id = 'ad_1'")
    file = saved("ads.csv", "at,n\n2087-07-04,1.10\n2087-07-05,2\n")
    read_import(scheduler, [file], statement=statement).save(scheduler)
    ui = launch()
    dialog = dropped(ui, saved("ads.csv", "at,n\n2087-07-04,1.1\n2087-07-05,2\n"))
    dialog.rows_form.sql.load(Sql(ads.url, ""))
    dialog.rows_form.sql.main.enter(statement.text)
    ui.until(lambda: column(dialog.review.table, 3))
    respelt, same = column(dialog.review.table, 3)
    assert ("has other values than the row" in respelt, same) == (True, "Already imported")


def test_a_server_is_not_connected_to_while_its_address_is_being_typed(launch, saved, qtbot):
    ui = launch()
    dialog = dropped(ui, saved("changes.csv", "at,id\n2087-07-04,ad_1\n"))
    page, table = dialog.rows_form.sql, dialog.review.table
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        page.main.enter("DELETE FROM ads WHERE ads_id = :id")
        page.connection.url.edit.setFocus()
        QTest.keyClicks(
            page.connection.url.edit, f"postgresql://127.0.0.1:{held.getsockname()[1]}/ads"
        )
        with qtbot.waitSignal(dialog._typing.timeout):
            pass
        assert (column(table, 0), dialog.activity.isHidden()) == ([], True)
        table.setFocus()
        ui.until(dialog.confirm.isEnabled)


def test_a_corrected_csv_file_asks_what_becomes_of_the_earlier_task(
    launch, scheduler, tmp_path, ads
):
    file, statement = tmp_path / "ads.csv", Sql(ads.url, "DELETE FROM ads WHERE ads_id = :id")
    file.write_text("name,at,id\nup,2087-07-04,Łódź\n", "cp1250")
    read_import(scheduler, [file], statement=statement).save(scheduler)
    ui = launch()
    dialog = dropped(ui, file)
    dialog.rows_form.sql.load(Sql(ads.url, ""))
    dialog.rows_form.sql.main.enter(statement.text)
    ui.expect(lambda: column(dialog.review.table, 3)[-1:], ["Already imported"])
    assert 'gives "£ódŸ". If that is wrong, name its encoding.' in column(dialog.review.table, 1)[0]
    QTest.keyClicks(dialog.origin.encoding.combo, "Central")
    ui.until(dialog.options.earlier.isVisible)
    assert (dialog.confirm.isEnabled(), "--" in dialog.status.text()) == (False, False)
    QTest.keyClicks(dialog.options.earlier.combo, "Remove")
    ui.until(dialog.confirm.isEnabled)
    click(dialog, "Import")
    ui.expect(lambda: [r.task.action.params for r in scheduler.tasks()], [{"id": "Łódź"}])


@pytest.mark.posix
def test_another_users_job_stays_paused(launch, scheduler, saved):
    ui = launch()
    dialog = dropped(ui, saved("etc", f"@daily nobody true\n@yearly {current_user()} false\n"))
    dialog.origin.kind.combo.setCurrentText("System crontab")
    ui.until(lambda: "".join(column(dialog.review.table, 3)).startswith("Stays paused"))
    assert "nobody" in dialog.review.detail.toPlainText()
    tick(dialog.options.activate)
    click(dialog, "Import")
    ui.expect(lambda: states(scheduler), {"true": "paused", "false": "active"})


def test_the_users_own_jobs_are_found_taken_over_and_given_back(launch, scheduler, saved, crontab):
    text = "0 0 29 2 * backup now\n0 1 29 2 * stays\n"
    crontab.install(text)
    saved("xdg/systemd/user/backup now.timer", "[Timer]\nOnCalendar=yearly\n")
    saved("xdg/systemd/user/backup now.service", "[Service]\nExecStart=/bin/true\n")
    ui = launch()
    ui.press("Ctrl+I")
    dialog = once_read(ui)
    click_row(dialog.review.table, 1)
    tick(dialog.review.table)
    tick(dialog.options.take_over)
    click(dialog, "Import")
    assert "Runbell has taken over." in message(ui).text()
    assert crontab.jobs == ["0 1 29 2 * stays"]
    assert states(scheduler) == {"backup now": "active", "backup now (2)": "paused"}
    click(message(ui), "OK")
    ui.window.transfers.give_back.trigger()
    click(message(ui), "Give them back")
    ui.until(lambda: "from the next minute" in message(ui).text())
    assert (crontab.content.decode(), states(scheduler)["backup now"]) == (text, "paused")


def test_a_take_over_can_be_called_off_while_it_waits(launch, scheduler, crontab, monkeypatch):
    crontab.install("@yearly true\n")
    monkeypatch.setattr(handover, "_SAFE_SECONDS", range(5, 5))
    ui = launch()
    ui.press("Ctrl+I")
    dialog = once_read(ui)
    tick(dialog.options.take_over)
    click(dialog, "Take over")
    ui.until(lambda: "Waiting" in dialog.activity.words.text())
    click(dialog, "Cancel")
    ui.until(lambda: not ui.qapp.activeModalWidget())
    assert (crontab.jobs, scheduler.tasks()) == (["@yearly true"], [])


def test_a_save_that_fails_says_why_and_shows_the_entries_afresh(launch, scheduler, crontab):
    crontab.install("@yearly true\n")
    ui = launch()
    ui.press("Ctrl+I")
    dialog = once_read(ui)
    crontab.install("@yearly false\n")
    tick(dialog.options.take_over)
    click(dialog, "Take over")
    ui.expect(lambda: column(dialog.review.table, 0), ["false, ticked"])
    assert "changed since it was read" in dialog.failure.text()
    assert scheduler.tasks() == []


def save_as(ui, name, kind):
    chooser = ui.dialog()
    kinds = chooser.findChild(QComboBox, "fileTypeCombo")
    QTest.keyClicks(kinds, kind)
    chooser.findChild(QLineEdit, "fileNameEdit").setText(name)
    chooser.accept()


def test_all_tasks_are_exported_as_toml(launch, scheduler, tmp_path):
    ui = launch(task("a"), task("b"))
    ui.window.transfers.export_all.trigger()
    save_as(ui, "mine", "Runbell")
    ui.expect(ui.told, f"Exported to {tmp_path / 'mine.toml'}.")
    assert (tmp_path / "mine.toml").read_text() == export(scheduler).text


@pytest.mark.posix
def test_selected_tasks_are_exported_as_a_crontab_with_what_it_lacks(launch, tmp_path):
    ui = launch(Task("a", Cron("@yearly"), Shell("date +%F")), task("b"), task("c", "other"))
    ui.select("a", "b")
    ui.window.transfers.export_selected.trigger()
    save_as(ui, "jobs", "Crontab")
    assert '"b" is left out. Cron runs only commands' in message(ui).text()
    written = (tmp_path / "jobs").read_text()
    assert ("@yearly date +\\%F\n" in written, "other" in written) == (True, False)


def test_the_dialog_names_no_flags_of_the_command_line(launch, saved):
    dialog = dropped(launch(), saved("system.txt", "0 2 * * * root run-parts /x\n"))
    assert dialog.review.detail.toPlainText().endswith("system crontab. Import it as one.")


def test_an_ambiguous_date_points_to_the_dialogs_own_field(scheduler, ads):
    statement = Sql(ads.url, "SELECT :id")
    found = read_import(scheduler, [Text("ads.csv", "at,id\n04/07/2099,1")], statement=statement)
    assert words_of(found.problems[0]).endswith(", or choose the order under “Dates”.")


def test_a_toml_file_is_pruned_after_showing_what_would_go(launch, scheduler, saved):
    scheduler.add(task("kept"), task("dropped"))
    whole, fewer = (export(scheduler, names)[0] for names in (["kept", "dropped"], ["kept"]))
    scheduler.remove("kept", "dropped")
    read_import(scheduler, [saved("tasks.toml", whole)]).save(scheduler)
    ui = launch(task("own"))
    dialog = dropped(ui, saved("tasks.toml", fewer))
    assert not dialog.confirm.isEnabled()
    dialog.options.prune.click()
    ui.expect(lambda: column(dialog.review.table, 3), ["Will be removed", "Unchanged"])
    assert dialog.status.text() == "This removes “dropped”."
    click(dialog, "Import")
    ui.expect(ui.names, ["kept", "own"])
    assert ui.told() == "Tasks imported: 0. Removed: 1."
    ui.undo()
    ui.expect(ui.names, ["dropped", "kept", "own"])


def test_the_dialog_leaves_room_on_a_small_screen_for_its_title_bar(launch, saved):
    dialog = dropped(launch(), saved("crontab", CRONTAB))
    room = dialog.screen().availableSize()
    assert dialog.width() < room.width()
    assert dialog.height() <= room.height() - 4 * dialog.fontMetrics().height()
