import os
import stat
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from runbell import Cron, Remind, RunbellError, RunState, Scheduler, Task
from runbell.model.run import Origin
from runbell.planning.draft import Draft
from tests.store.records import AT
from tests.support import VirtualClock, seconds, utc

MIDNIGHT = utc("2027-01-04")


@pytest.fixture(params=["sqlite", "redis"])
def schedule(request, home):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else ""
    made = Scheduler(home, store=url, clock=VirtualClock())
    made.add(Task("job", Cron("0 2 * * *", "UTC"), Remind("hi")))
    return made


def read(scheduler, task="job"):
    families = text_string_to_metric_families(scheduler.metrics().text())
    return {
        sample.labels.get("state") or sample.name.removeprefix("runbell_task_"): sample.value
        for family in families
        for sample in family.samples
        if sample.labels.get("task") == task
    }


def record(scheduler, state, *, late=None, took=0, **fields):
    draft = Draft(scheduler.task("job"), AT)
    if late is not None:
        fields |= {"started": MIDNIGHT + seconds(late), "ended": MIDNIGHT + seconds(late + took)}
    draft.add(MIDNIGHT, RunState(state), Origin.REQUEST, **fields)
    assert scheduler._store.commit([draft.change()]) == set()


def test_a_task_that_never_ran_has_no_duration_and_its_last_success_at_zero(schedule):
    assert read(schedule) == {
        "active": 1,
        "paused": 0,
        "done": 0,
        "broken": 0,
        "last_success_timestamp_seconds": 0,
        "overdue_seconds": 0,
        "next_run_timestamp_seconds": utc("2027-01-04T02:00").timestamp(),
        "running": 0,
    }


def test_the_last_success_outlasts_failures_skips_undos_and_pruning(schedule):
    record(schedule, "succeeded", late=1, took=9)
    for late in (20, 30):
        record(schedule, "failed", late=late, took=2.5)
    record(schedule, "skipped")
    schedule._store.prune_history(None, keep=1)
    expected = {
        "last_success_timestamp_seconds": MIDNIGHT.timestamp() + 10,
        "last_run_success": 0,
        "last_run_duration_seconds": 2.5,
        "last_run_lateness_seconds": 30,
    }
    assert read(schedule).items() >= expected.items()
    record(schedule, "succeeded", late=60, undoes=1)
    assert read(schedule).items() >= expected.items()


def test_with_no_scheduler_a_task_grows_overdue_once_its_pause_is_over(schedule):
    schedule.pause("job", until=utc("2027-01-05"))
    after_pause = {"next_run_timestamp_seconds": utc("2027-01-05T02:00").timestamp()}
    assert read(schedule).items() >= {"overdue_seconds": 0, **after_pause}.items()
    schedule.clock.tick(timedelta(hours=27))
    assert read(schedule).items() >= {"overdue_seconds": 3600, **after_pause}.items()


def test_with_no_scheduler_a_task_grows_overdue_unless_it_is_paused(schedule):
    schedule.clock.tick(timedelta(hours=3))
    assert read(schedule)["overdue_seconds"] == 3600
    assert read(schedule, task=None)["runbell_scheduler_running"] == 0
    schedule.pause("job")
    assert read(schedule).items() >= {"overdue_seconds": 0, "paused": 1, "active": 0}.items()


def test_a_broken_task_is_reported_as_such(scheduler):
    scheduler.add(Task("job", Cron("@daily"), Remind("hi")))
    with scheduler._store._database.write() as connection:
        connection.exec_driver_sql("UPDATE tasks SET definition = 'nonsense'")
    assert read(scheduler)["broken"] == 1
    assert "next_run_timestamp_seconds" not in read(scheduler)


def test_a_running_scheduler_is_reported(scheduler):
    scheduler.start()
    assert read(scheduler, task=None)["runbell_scheduler_running"] == 1


def test_any_name_is_a_safe_label(schedule):
    name = 'a"} 1 \\n\\ {x="y", # 漢'
    schedule.add(Task(name, Cron("@daily", "UTC"), Remind("hi")))
    assert read(schedule, name)["active"] == 1


@pytest.mark.linux
def test_the_file_is_replaced_whole_and_other_users_can_read_it(schedule, tmp_path, request):
    umask = os.umask(0o022)
    request.addfinalizer(lambda: os.umask(umask))
    (path := tmp_path / "runbell.prom").write_text("old")
    with path.open() as reader:
        schedule.metrics().write(path)
        assert reader.read() == "old"
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (
        schedule.metrics().text(),
        0o644,
    )
    with pytest.raises(RunbellError, match="cannot be written: No such file"):
        schedule.metrics().write(tmp_path / "none" / "runbell.prom")
