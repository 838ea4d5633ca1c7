"""Tasks that are declared in code, on both stores. Each `deploy` is a new start of the program."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from runbell import (
    After,
    At,
    Call,
    Cron,
    DuplicateNameError,
    Every,
    InputError,
    Remind,
    RunState,
    Scheduler,
    Task,
    TaskState,
)
from runbell.transfer.exporting import export
from runbell.transfer.formats.detection import ExportFormat
from runbell.transfer.importing import Text, read_import
from tests.simulation import restore_from_backup
from tests.support import VirtualClock, ended, run_in_state, utc

HOUR = timedelta(hours=1)
NOON = utc("2027-01-04T12:00")


def clean_up():
    return "done"


def task(name, when=None, text="hello", **policies):
    return Task(name, when or Every(HOUR), Remind(text), **policies)


def names(scheduler):
    return sorted(record.name for record in scheduler.tasks())


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture(params=["sqlite", "redis"])
def program(request, home, clock, monkeypatch):
    store = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    # Redis's own clock is not the virtual one.
    monkeypatch.setattr("runbell.store.redis.store.RedisStore.skew", lambda *_: timedelta())
    return lambda: Scheduler(home, clock=clock, store=store, catch_up_delay="0s")


@pytest.fixture
def deploy(program):
    def deploy(*tasks, **options):
        scheduler = program()
        scheduler.sync(*tasks, **options)
        return scheduler

    return deploy


@pytest.fixture
def finished(deploy, clock):
    """The one-off "once", which has run at noon."""
    scheduler = deploy(task("once", At(NOON)))
    clock.tick(NOON - clock.now())
    with scheduler:
        run_in_state(scheduler, "once")
    return scheduler


def test_the_decorator_declares_a_task_and_gives_the_function_back(program):
    scheduler = program()
    assert scheduler.schedule(Cron("0 2 * * *", "UTC"), retries=2)(clean_up) is clean_up
    assert scheduler.tasks() == []
    scheduler.sync()
    expected = Task("clean_up", Cron("0 2 * * *", "UTC"), Call(f"{__name__}:clean_up"), retries=2)
    assert scheduler.task("clean_up").task == expected
    assert "It is declared in code, so the next sync undoes any edit." in scheduler.why("clean_up")


def test_mistakes_in_a_declaration_are_refused_where_they_are_made(scheduler):
    with pytest.raises(InputError, match='Did you mean "retries"'):
        scheduler.schedule(Every(HOUR), retrys=2)
    with pytest.raises(InputError, match="Say when it runs"):
        scheduler.schedule(clean_up)
    scheduler.schedule(Every(HOUR))(clean_up)
    with pytest.raises(InputError, match="declared already"):
        scheduler.schedule(Cron("@daily"))(clean_up)
    with pytest.raises(InputError, match="declared already"):
        scheduler.schedule(Every(HOUR), name="clean_up")(names)


def test_one_wrong_task_is_named_and_nothing_is_written(deploy):
    scheduler = deploy(task("old"))
    with pytest.raises(InputError, match='because of "wrong"'):
        deploy(task("new"), task("wrong", Cron("0 0 30 2 *")))
    with pytest.raises(InputError, match='declared as "new"'):
        deploy(task("new"), task("new", text="other"))
    assert names(scheduler) == ["old"]


def test_the_same_code_writes_nothing(deploy, clock):
    tasks = task("hourly"), task("daily", Cron("@daily")), task("once", At(NOON))
    scheduler = deploy(*tasks)
    before = scheduler.tasks(), scheduler._store.feed_position()
    clock.tick(timedelta(days=1, minutes=7))
    deploy(*tasks)
    assert (scheduler.tasks(), scheduler._store.feed_position()) == before


def test_a_change_keeps_the_phase_and_the_plans(deploy, clock):
    deploy(task("hourly")).skip("hourly")
    clock.tick(timedelta(minutes=7))
    record = deploy(task("hourly", text="changed")).task("hourly")
    assert (record.task.action.text, record.version) == ("changed", 2)
    assert record.progress.next_due == utc("2027-01-04T02:00")


@pytest.mark.parametrize("is_dropped_between", [False, True])
def test_history_and_a_pause_outlast_any_deploy(deploy, is_dropped_between):
    with deploy(task("job")) as scheduler:
        run = ended(scheduler, scheduler.run_now("job"))
    scheduler.pause("job")
    if is_dropped_between:
        assert names(deploy()) == []
    record = deploy(task("job", Cron("@daily", "UTC"))).task("job")
    assert (record.state, record.task.triggers) == (TaskState.PAUSED, (Cron("@daily", "UTC"),))
    assert scheduler.runs("job") == [run]


def test_only_the_groups_own_tasks_are_removed(deploy):
    deploy(task("first"), task("second", After("first"))).add(task("by hand"))
    deploy(task("billing"), group="billing")
    assert names(deploy()) == ["billing", "by hand"]


def test_a_decorated_task_stays_in_its_first_group(program):
    scheduler = program()
    scheduler.schedule(Every(HOUR))(clean_up)
    scheduler.sync(group="site")
    scheduler.sync(task("extra"), group="extras")
    assert [r.progress.declared_in for r in scheduler.tasks()] == ["site", "extras"]


def test_a_name_that_is_taken_is_refused(deploy):
    scheduler = deploy(task("theirs"), group="billing")
    scheduler.add(task("mine"))
    with pytest.raises(DuplicateNameError, match='"mine" exists, and was not declared in code'):
        deploy(task("mine", text="other"))
    with pytest.raises(DuplicateNameError, match='belongs to the group "billing"'):
        deploy(task("theirs"))
    deploy(task("mine"))
    assert names(deploy()) == ["mine", "theirs"]


def test_many_can_sync_at_once(deploy):
    deploy(task("back"), task("changed"))
    scheduler = deploy(task("changed"), task("dropped"))
    tasks = task("back"), task("changed", text="new"), task("new")
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda _: deploy(*tasks), range(6)))
    assert [(r.id, r.name, r.version) for r in scheduler.tasks()] == [
        (1, "back", 1),
        (2, "changed", 2),
        (4, "new", 1),
    ]


@pytest.mark.parametrize("when", [NOON, NOON + timedelta(days=400)])
@pytest.mark.parametrize("is_dropped_between", [False, True])
def test_a_finished_one_off_never_runs_again(deploy, finished, clock, when, is_dropped_between):
    if is_dropped_between:
        deploy()
    clock.tick(timedelta(days=90))
    finished._store.purge(clock.now())
    record = deploy(task("once", At(when), "changed")).task("once")
    assert (record.state, record.task.action.text) == (TaskState.DONE, "changed")
    assert [run.state for run in finished.runs("once")] == [RunState.SUCCEEDED]


def has_run_and_the_clock_is_set_back(sim):
    sim.run_for(minutes=2)
    sim.clock.jump(hours=-4)


def has_run_at_an_earlier_time(sim):
    sim.scheduler.move("once", utc("2027-01-04T00:00:10"))
    sim.run_for(seconds=20)


def may_have_run_before_a_restore(sim):
    sim.crash()
    restore_from_backup(sim, sim.clock.now())
    sim.clock.tick(HOUR)
    sim.start()


@pytest.mark.parametrize(
    "story",
    [has_run_and_the_clock_is_set_back, has_run_at_an_earlier_time, may_have_run_before_a_restore],
)
def test_a_one_off_that_is_over_in_an_unusual_way_gets_no_new_time(sim, story):
    sim.scheduler.sync(task("once", At(utc("2027-01-04T00:01"))))
    sim.start()
    story(sim)
    sim.run_for(seconds=1)
    sim.scheduler.sync(task("once", At(NOON)))
    assert sim.scheduler.task("once").next_due is None


def test_a_new_time_that_will_not_be_used_is_told_of(deploy, finished, caplog):
    deploy(task("once", At(NOON)))
    assert "has run already" not in caplog.text
    deploy(task("once", At(NOON + HOUR)))
    assert caplog.text.count('"once" has run already, so it will not run at its new time') == 1
    deploy(task("once", At(NOON + 2 * HOUR)))
    [notice] = [notice for notice in finished.notices() if notice.trouble]
    assert notice.title == "once will not run at its new time"
    assert notice.body.endswith("For another run, declare it under a new name.")
    assert finished.task("once").version == 1


def test_a_finished_one_off_does_not_run_again_in_the_store_that_it_moves_to(
    finished, clock, tmp_path
):
    moved = Scheduler(tmp_path / "new", clock=clock)
    read_import(moved, [Text("a.toml", export(finished, [], ExportFormat.TOML)[0])]).save(moved)
    moved.sync(task("once", At(NOON + HOUR)))
    assert moved.task("once").state == TaskState.DONE


def test_a_time_that_had_passed_when_it_was_declared_can_be_put_right(deploy, clock):
    clock.tick(NOON + HOUR - clock.now())
    deploy(task("once", At(NOON)))
    later = NOON + 2 * HOUR
    assert deploy(task("once", At(later))).task("once").progress.next_due == later


def test_a_one_off_that_has_not_run_can_be_moved(deploy):
    deploy(task("once", At(NOON)))
    assert deploy(task("once", At(NOON + HOUR))).task("once").progress.next_due == NOON + HOUR


def test_code_whose_time_has_passed_still_starts_and_runs_nothing(deploy, clock):
    clock.tick(timedelta(days=1))
    scheduler = deploy(task("once", At(NOON)), task("ended", Cron("@hourly", end=NOON)))
    assert [record.state for record in scheduler.tasks()] == [TaskState.DONE] * 2
    assert scheduler.task("once").needs_attention
