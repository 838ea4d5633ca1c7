import threading

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from runbell import Http, Scheduler, Shell, Task
from runbell.gui.secrets import SecretsDialog
from runbell.model.calendars.calendar import Calendar, Ics
from tests.gui.driver import LEAP_DAY, click, click_row, column, task


def using(name, secret):
    return Task(name, LEAP_DAY, Shell("true", env={"TOKEN": f"${{secret:{secret}}}"}))


def open_secrets(ui):
    ui.window.secrets.trigger()
    ui.settle()
    return ui.dialog()


def rows(dialog):
    return list(zip(*(column(dialog.table, number) for number in range(3)), strict=True))


def enter(ui, value, name=""):
    ui.until(lambda: not isinstance(ui.dialog(), SecretsDialog))
    dialog = ui.dialog()
    name_field, value_field = dialog.findChildren(QLineEdit)
    QTest.keyClicks(name_field, name)
    value_field.insert(value)
    assert value not in value_field.displayText()
    click(dialog, "Save")
    return dialog


def test_it_lists_where_each_is_kept_and_what_uses_it(launch, scheduler):
    scheduler.secrets.set("api", "hunter2")
    scheduler.secrets.set("spare", "hunter3")
    ui = launch(using("a", "api"), using("b", "api"), using("c", "lost"))
    assert rows(open_secrets(ui)) == [
        ("api", "In a private file", "a, b"),
        ("lost", "Not set", "c"),
        ("spare", "In a private file", "Nothing"),
    ]


def test_a_calendar_counts_as_a_use(launch, scheduler):
    scheduler.secrets.set("feed", "hunter2")
    scheduler.calendars.set(Calendar("away", ics=[Ics("${secret:feed}", events=())]))
    assert rows(open_secrets(launch())) == [("feed", "In a private file", "the calendar away")]


def test_a_new_one_is_kept_as_pasted_less_its_last_line_break(launch, scheduler):
    ui = launch()
    dialog = open_secrets(ui)
    click(dialog, "New…")
    enter(ui, " two\nlines \n", "key")
    ui.expect(lambda: column(dialog.table, 0), ["key"])
    assert scheduler.secrets.get("key") == " two\nlines "
    assert f"is kept in {scheduler.home.secrets}, which only you" in dialog.status.text()


def test_a_new_one_does_not_take_the_place_of_another(launch, scheduler):
    scheduler.secrets.set("key", "first")
    ui = launch()
    click(open_secrets(ui), "New…")
    asking = enter(ui, "second", "key")
    ui.expect(asking.status.text, 'A secret is already called "key". Choose another name.')
    assert scheduler.secrets.get("key") == "first"


def test_one_that_a_task_lacks_can_be_set_and_removing_it_names_that_task(launch, scheduler):
    ui = launch(using("report", "api"))
    dialog = open_secrets(ui)
    click_row(dialog.table, 0)
    click(dialog, "Set value…")
    enter(ui, "hunter2")
    ui.expect(lambda: rows(dialog), [("api", "In a private file", "report")])
    click(dialog, "Remove")
    ui.until(lambda: ui.dialog() is not dialog)
    assert ui.dialog().text().endswith("These will fail without it: report")
    click(ui.dialog(), "Remove")
    ui.expect(lambda: rows(dialog), [("api", "Not set", "report")])


def test_removing_one_names_a_task_that_came_after_the_list_was_read(launch, scheduler):
    scheduler.secrets.set("api", "hunter2")
    ui = launch(task("a"))
    dialog = open_secrets(ui)
    ui.settle()
    click_row(dialog.table, 0)
    scheduler.add(using("report", "api"))
    click(dialog, "Remove")
    ui.until(lambda: ui.dialog() is not dialog)
    assert ui.dialog().text().endswith("These will fail without it: report")


def test_the_list_is_read_again_when_the_user_comes_back_to_it(launch, scheduler):
    ui = launch(task("a"))
    dialog = open_secrets(ui)
    click(dialog, "New…")
    ui.until(lambda: ui.dialog() is not dialog)
    scheduler.add(using("report", "api"))
    click(ui.dialog(), "Cancel")
    dialog.activateWindow()
    ui.expect(lambda: rows(dialog), [("api", "Not set", "report")])


def test_a_keyring_that_blocks_holds_up_neither_the_window_nor_quitting(
    launch, scheduler, monkeypatch
):
    asked, unlocked = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "runbell.secrets.vault._put_in_keyring", lambda *_: asked.set() or unlocked.wait()
    )
    ui = launch(task("a"))
    click(open_secrets(ui), "New…")
    enter(ui, "hunter2", "key")
    ui.until(asked.is_set)
    ui.settle()
    ui.close()
    assert scheduler.secrets.names() == {}
    unlocked.set()
    ui.until(scheduler.secrets.names)


def test_after_a_save_the_user_is_told_where_a_typed_password_went(launch, scheduler):
    ui = launch(Task("ping", LEAP_DAY, Http("https://example.org/")))
    ui.press("Ctrl+E")
    editor = ui.dialog()
    editor.form.what.page.url.enter("https://ann:hunter2@example.org/")
    click(editor, "Save")
    ui.expect(ui.told, "Saved “ping”.")
    assert ui.dialog().text() == (
        'A password or key has moved out of the task, into the secret "example.org.ann". It is '
        f"kept in {scheduler.home.secrets}, which only you can read, "
        "because there is no system keyring."
    )
    assert scheduler.secrets.get("example.org.ann") == "hunter2"


def open_alerts(ui):
    ui.press("Ctrl+,")
    settings = ui.dialog()
    click(settings, "Set up alerts…")
    ui.until(lambda: ui.dialog() is not settings)
    ui.settle()
    return ui.dialog()


def test_an_alert_is_added_tried_and_removed(launch, scheduler, web):
    ui = launch()
    dialog = open_alerts(ui)
    QTest.keyClicks(dialog.url.edit, f"json://{web.address}/hook\r")
    ui.expect(lambda: column(dialog.table, 0), ["json"])
    assert dialog.url.edit.text() == ""
    click(dialog, "Send a test")
    ui.expect(dialog.status.text, 'A message has been sent to "json".')
    assert [request.path for request in web.received] == ["/hook"]
    click(dialog, "Remove")
    click(ui.dialog(), "Remove")
    ui.expect(lambda: column(dialog.table, 0), [])
    assert scheduler.secrets.names() == {}


def test_a_url_that_is_no_alert_stays_to_be_mended(launch):
    ui = launch()
    dialog = open_alerts(ui)
    QTest.keyClicks(dialog.url.edit, "ann@example.org\r")
    ui.until(lambda: dialog.status.text().startswith("That is not one URL that Apprise can use."))
    assert dialog.url.edit.text() == "ann@example.org"


def test_an_alerts_secret_is_listed_as_in_use(launch, scheduler, web):
    scheduler.alerts.add(f"json://{web.address}")
    assert rows(open_secrets(launch())) == [("alert.json", "In a private file", "the alert json")]


def test_the_secrets_of_pings_are_not_called_unused(launch, home):
    scheduler = Scheduler(home, ping="${secret:scheduler.ping}")
    ui = launch(task("job", ping="${secret:job.ping}"), on=scheduler)
    ui.window.secrets.trigger()
    table = ui.dialog().table
    ui.expect(lambda: column(table, 2), ["job", "the scheduler's ping"])
