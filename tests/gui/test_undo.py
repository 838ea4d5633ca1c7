"""Every change made from the window is a step, on either store."""

from datetime import timedelta

import pytest
from msgspec.structs import replace
from PySide6.QtTest import QTest

from runbell import At, Every, Remind, Scheduler, Sql, Task
from runbell.gui import undo
from runbell.model.errors import StoreError
from runbell.model.record import TaskState
from runbell.transfer.importing import Import, read_import
from runbell.transfer.takeover import handover
from tests.gui.driver import LEAP_DAY, click, task
from tests.support import VirtualClock, add_soon, move_user_to, run_in_state, soon, utc

UNDO, REDO = "Ctrl+Z", "Ctrl+Shift+Z"
TOML = """
version = 1

[[task]]
name = "a"
when = { cron = "0 0 29 2 *" }
action.remind = "imported"
paused = true

[[task]]
name = "new"
when = { cron = "0 0 29 2 *" }
action.remind = "imported"
"""


@pytest.fixture(autouse=True)
def _a_user_of_its_own(monkeypatch, tmp_path):
    move_user_to(tmp_path, monkeypatch)
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "xdg"))
    monkeypatch.setattr(handover, "_SAFE_SECONDS", range(60))


@pytest.fixture(params=["sqlite", "redis"])
def either(request, tmp_path):
    is_shared = request.param == "redis"
    url = request.getfixturevalue("redis_server").url if is_shared else ""
    made = Scheduler(tmp_path / "either", store=url)
    yield made
    made.stop()


def held(scheduler):
    return {record.id: (record.task, record.state) for record in scheduler.tasks()}


def states(scheduler):
    return {record.name: record.state for record in scheduler.tasks()}


def menu(ui):
    return [entry.text() for entry in (ui.window.tasks.undo, ui.window.tasks.redo)]


def step(ui, keys):
    """Press the keys, and wait until a step has been made, undone or redone."""
    with ui.qtbot.waitSignal(ui.application.commands.told, check_params_cb=ends_a_step):
        ui.press(keys)
    ui.settle()


def ends_a_step(told, _):
    return not told.startswith("Changing")


def refusal(ui, keys=UNDO):
    ui.press(keys)
    box = ui.dialog()
    text = box.text()
    click(box, "OK")
    return text


def in_the_editor(ui, keys, change):
    ui.press(keys)
    dialog = ui.dialog()
    change(dialog.form)
    name = dialog.form.name.value()
    with ui.qtbot.waitSignal(ui.application.commands.told):
        click(dialog, "Save")
    ui.expect(ui.selected, [name])


def edit(ui, name, /, **changes):
    ui.select(name)
    in_the_editor(ui, "Ctrl+E", lambda form: form.load(replace(form.value(), **changes)))


def open_import(ui, *paths):
    ui.window.transfers.open_import(paths)
    dialog = ui.dialog()
    ui.until(dialog.activity.isHidden)
    return dialog


def confirm(ui, dialog):
    with ui.qtbot.waitSignal(ui.application.commands.told):
        dialog.confirm.click()


def test_each_change_is_named_undone_and_redone_in_order(launch, either, tmp_path):
    (tmp_path / "tasks.toml").write_text(TOML)
    ui = launch(task("a"), task("R&D {0}"), on=either)

    def on(name, keys):
        ui.select(name)
        ui.until(lambda: ui.browser.selection.entries()[0].record == either.task(name))
        step(ui, keys)

    def duplicate(name):
        ui.select(name)
        in_the_editor(ui, "Ctrl+D", lambda _: None)

    changes = {
        "editing “a”": lambda: edit(ui, "a", retries=2),
        "importing 2 tasks": lambda: confirm(ui, open_import(ui, tmp_path / "tasks.toml")),
        "renaming “new” to “b”": lambda: edit(ui, "new", name="b"),
        "adding “b copy”": lambda: duplicate("b"),
        "adding “c”": lambda: in_the_editor(ui, "Ctrl+N", lambda form: form.load(task("c"))),
        "pausing “R&&D {0}”": lambda: on("R&D {0}", "Ctrl+P"),
        "resuming “R&&D {0}”": lambda: on("R&D {0}", "Ctrl+Shift+P"),
        "removing “b”": lambda: on("b", "Del"),
    }
    stages = [held(either)]
    for title, change in changes.items():
        change()
        assert menu(ui) == [f"&Undo {title}", "&Redo"]
        stages.append(held(either))
    for _ in range(2):
        for title, stage in reversed(list(zip(changes, stages, strict=False))):
            step(ui, UNDO)
            assert (held(either), menu(ui)[1]) == (stage, f"&Redo {title}")
        assert not ui.window.tasks.undo.isEnabled()
        for stage in stages[1:]:
            step(ui, REDO)
            assert held(either) == stage
        assert not ui.window.tasks.redo.isEnabled()


def test_a_new_change_ends_redo(launch):
    ui = launch(task("a"))
    step(ui, "Ctrl+P")
    step(ui, UNDO)
    step(ui, "Del")
    assert menu(ui) == ["&Undo removing “a”", "&Redo"]


def test_quick_keys_count_in_the_order_in_which_they_were_pressed(launch, scheduler):
    ui = launch(task("a"))
    step(ui, "Ctrl+P")
    for entry in (ui.window.tasks.remove, ui.window.tasks.undo):
        entry.trigger()
    ui.expect(ui.told, "Undone: removing “a”.")
    assert states(scheduler) == {"a": "paused"}


def test_a_refusal_stops_the_presses_behind_it(launch, scheduler):
    ui = launch(task("a"))
    step(ui, "Ctrl+P")
    edit(ui, "a", retries=1)
    scheduler.replace(task("a", retries=2))
    ui.window.tasks.undo.trigger()
    ui.window.tasks.undo.trigger()
    click(ui.dialog(), "OK")
    ui.settle()
    assert (states(scheduler), menu(ui)[0]) == ({"a": "paused"}, "&Undo pausing “a”")


def test_an_import_takes_in_no_change_made_while_its_dialog_was_open(launch, scheduler, tmp_path):
    (tmp_path / "tasks.toml").write_text(TOML)
    ui = launch(task("a"))
    dialog = open_import(ui, tmp_path / "tasks.toml")
    scheduler.add(task("meanwhile"))
    confirm(ui, dialog)
    step(ui, UNDO)
    assert states(scheduler) == {"a": "active", "meanwhile": "active"}


@pytest.fixture
def pruned(launch, scheduler, tmp_path, ads):
    """An import has removed "old" and "up", and added another "up"."""
    file, statement = (
        tmp_path / "ads.csv",
        Sql(ads.url, "UPDATE ads SET is_del = :n WHERE ads_id > 0"),
    )
    file.write_text("name,at,n\nup,2087-07-04,1\nold,2087-07-05,1\n")
    read_import(scheduler, [file], statement=statement).save(scheduler, activate=True)
    file.write_text("name,at,n\nup,2087-07-04,0\n")
    ui, before = launch(), held(scheduler)
    dialog = open_import(ui, file)
    dialog.rows_form.sql.load(Sql(ads.url, ""))
    dialog.rows_form.sql.main.enter(statement.text)
    ui.until(dialog.options.earlier.isVisible)
    QTest.keyClicks(dialog.options.earlier.combo, "Remove")
    ui.until(dialog.confirm.isEnabled)
    confirm(ui, dialog)
    assert [record.task.action.params for record in scheduler.tasks()] == [{"n": "0"}]
    return ui, before


def test_a_row_does_not_come_back_once_its_correction_has_run(pruned, scheduler):
    scheduler.run_now("up")
    pruned[0].until(lambda: not scheduler.task("up").open_runs)
    assert "could make it run twice" in refusal(pruned[0])


def test_undoing_an_import_brings_back_what_it_removed(pruned, scheduler):
    (ui, before), after = pruned, held(scheduler)
    step(ui, UNDO)
    assert held(scheduler) == before
    step(ui, REDO)
    assert held(scheduler) == after


def test_a_step_is_undone_whole_or_not_at_all(pruned, scheduler):
    scheduler.add(task("old", retries=9))
    after = held(scheduler)
    assert 'A different task is already called "old"' in refusal(pruned[0])
    assert held(scheduler) == after


@pytest.mark.parametrize(
    "elsewhere",
    [
        lambda scheduler: scheduler.replace(task("a", retries=3)),
        lambda scheduler: scheduler.replace(task("renamed"), "a"),
        lambda scheduler: scheduler.pause("a"),
    ],
)
def test_an_added_task_that_has_been_changed_elsewhere_is_not_removed(launch, scheduler, elsewhere):
    ui = launch()
    in_the_editor(ui, "Ctrl+N", lambda form: form.load(task("a")))
    elsewhere(scheduler)
    assert "has been changed elsewhere since" in refusal(ui)
    assert len(scheduler.tasks()) == 1


def test_undoing_an_addition_spares_another_task_of_that_name(launch, scheduler):
    ui = launch()
    in_the_editor(ui, "Ctrl+N", lambda form: form.load(task("a")))
    scheduler.remove("a")
    scheduler.add(task("a"))
    assert refusal(ui) == "Could not undo adding “a”. Nothing of it is left to change."
    assert states(scheduler) == {"a": "active"}


@pytest.mark.parametrize("is_resumed_first", [False, True])
def test_a_pause_made_elsewhere_is_not_lifted(launch, scheduler, is_resumed_first):
    ui = launch(task("a"))
    step(ui, "Ctrl+P")
    if is_resumed_first:
        scheduler.resume("a")
    scheduler.pause("a", until=None if is_resumed_first else soon(3600))
    assert "has been changed elsewhere since" in refusal(ui)
    assert states(scheduler) == {"a": "paused"}


def test_redo_does_not_overwrite_a_change_either(launch, scheduler):
    ui = launch(task("a"))
    edit(ui, "a", retries=1)
    step(ui, UNDO)
    scheduler.replace(task("a", retries=2))
    assert refusal(ui, "Ctrl+Y").startswith("Could not redo editing “a”.")
    assert scheduler.task("a").task.retries == 2


def test_an_interval_keeps_its_phase_through_an_undone_edit(launch, home):
    clock = VirtualClock("2027-01-04T12:00")
    on = Scheduler(home, clock=clock)
    ui = launch(task("a", when=Every(timedelta(days=7))), on=on)
    clock.tick(timedelta(seconds=2))
    edit(ui, "a", when=LEAP_DAY)
    step(ui, UNDO)
    assert on.task("a").progress.next_due == utc("2027-01-11T12:00")


def test_a_one_off_that_has_run_is_not_given_its_old_time_back(launch, scheduler):
    ui = launch(Task("a", At(soon(3600)), Remind("once")))
    ui.select("a")
    in_the_editor(ui, "Ctrl+E", lambda form: form.load(replace(form.value(), when=At(soon(2)))))
    run_in_state(scheduler, "a")
    assert "has run or been due since" in refusal(ui)
    assert scheduler.task("a").state is TaskState.DONE


@pytest.mark.parametrize("paused", [False, True])
def test_a_postponed_one_off_is_not_given_back_a_time_that_has_passed(launch, home, paused):
    clock = VirtualClock("2027-01-04T12:00")
    on, later = Scheduler(home, clock=clock), At(utc("2027-02-01T09:00"))
    ui = launch(task("a", when=At(utc("2027-01-04T12:01"))), on=on)
    if paused:
        on.pause("a")
    edit(ui, "a", when=later)
    clock.tick(timedelta(minutes=2))
    assert refusal(ui) == (
        "Could not undo editing “a”. The time that “a” had has passed, so it would never run."
    )
    assert on.task("a").task.triggers == (later,)


def test_a_finished_one_off_that_was_given_a_new_time_can_be_finished_again(launch, scheduler):
    add_soon(scheduler, "a", Remind("hello"))
    ui = launch()
    run_in_state(scheduler, "a")
    edit(ui, "a", when=At(soon(3600)))
    step(ui, UNDO)
    assert (states(scheduler), len(scheduler.runs("a"))) == ({"a": "done"}, 1)


def test_pause_all_is_a_step_and_its_way_back_follows(launch, scheduler):
    ui = launch(task("a"), task("b"), task("by hand"))
    scheduler.pause("by hand")
    ui.window.tasks.pause_all.trigger()
    ui.expect(lambda: menu(ui)[0], "&Undo pausing 2 tasks")
    step(ui, UNDO)
    assert states(scheduler) == {"a": "active", "b": "active", "by hand": "paused"}
    assert not ui.window.tasks.resume_all.isVisible()
    step(ui, REDO)
    ui.window.tasks.resume_all.trigger()
    ui.expect(ui.told, "Resumed 2 tasks.")


@pytest.mark.parametrize("name", ["a", "renamed"])
def test_an_edit_between_undos_reading_and_its_writing_is_kept(launch, either, monkeypatch, name):
    ui = launch(task("a"), on=either)
    edit(ui, "a", name=name, action=Remind("mine"))
    write = undo.write

    def overtaken(*arguments):
        monkeypatch.setattr(undo, "write", write)
        either.replace(replace(either.task(name).task, tags=("theirs",)))
        write(*arguments)

    monkeypatch.setattr(undo, "write", overtaken)
    assert "was changed elsewhere" in refusal(ui)
    kept = either.task(name).task
    assert (kept.action, kept.tags) == (Remind("mine"), ("theirs",))
    step(ui, UNDO)
    undone = either.task("a").task
    assert (undone.action, undone.tags) == (Remind("hello"), ("theirs",))


LINE = "0 0 29 2 * backup now"


@pytest.fixture
def taken_over(launch, crontab):
    crontab.install(LINE + "\n")
    ui = launch()
    dialog = open_import(ui)
    dialog.options.take_over.click()
    confirm(ui, dialog)
    click(ui.dialog(), "OK")
    return ui


def test_a_take_over_and_giving_back_are_steps(taken_over, scheduler, crontab):
    ui = taken_over
    ui.window.transfers.give_back.trigger()
    click(ui.dialog(), "Give them back")
    ui.expect(lambda: menu(ui)[0], "&Undo giving the jobs back to cron")
    click(ui.dialog(), "OK")
    stages = [
        (UNDO, [], {"backup now": "active"}),
        (UNDO, [LINE], {}),
        (REDO, [], {"backup now": "active"}),
        (REDO, [LINE], {"backup now": "paused"}),
    ]
    for keys, jobs, tasks in stages:
        step(ui, keys)
        assert (crontab.jobs, states(scheduler)) == (jobs, tasks)


def test_undoing_a_take_over_loses_no_edit_of_the_crontab(taken_over, scheduler, crontab):
    crontab.install(crontab.content.decode() + "@yearly later\n")
    taken_over.press(UNDO)
    assert "Your crontab has been changed since" in taken_over.dialog().text()
    assert (crontab.jobs, states(scheduler)) == (["@yearly later"], {"backup now": "active"})


def test_an_edit_while_redo_waits_for_cron_is_kept(taken_over, scheduler, crontab, monkeypatch):
    step(taken_over, UNDO)

    def edit_meanwhile(*_):
        scheduler.replace(replace(scheduler.task("backup now").task, tags=("theirs",)))

    monkeypatch.setattr(handover, "await_safe_moment", edit_meanwhile)
    step(taken_over, REDO)
    assert (crontab.jobs, states(scheduler)) == ([], {"backup now": "active"})
    assert scheduler.task("backup now").task.tags == ("theirs",)


def test_a_take_over_is_a_step_though_the_rest_of_its_import_fails(
    launch, scheduler, crontab, monkeypatch
):
    crontab.install(LINE + "\n")
    save = Import.save

    def full_after_the_take_over(*arguments, **options):
        if not crontab.jobs:
            raise StoreError("The disk is full.")
        save(*arguments, **options)

    monkeypatch.setattr(Import, "save", full_after_the_take_over)
    ui = launch()
    dialog = open_import(ui)
    dialog.options.take_over.click()
    confirm(ui, dialog)
    assert dialog.failure.text() == "The disk is full."
    assert menu(ui)[0] == "&Undo taking over from cron"
    dialog.reject()
    step(ui, UNDO)
    assert (crontab.jobs, states(scheduler)) == ([LINE], {})
