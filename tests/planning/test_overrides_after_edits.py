"""A skip or a move follows its run to a new due time. The clock begins on Monday 4 January."""

import pytest

from runbell import At, Calendar, Cron, InputError, Task
from runbell.model.record import Saving
from tests.simulation import JOB
from tests.support import utc


def at(day_and_time):
    return utc(f"2027-01-{day_and_time}")


def starts(scheduler, until="31T00:00"):
    listed = scheduler.forecast("job", end=at(until))
    return sorted(f"{each.starts:%d %H:%M}" for each in listed if each.starts)


def take_off(scheduler, day):
    scheduler.calendars.set(Calendar("off", dates=[f"2027-01-{day}"]))


@pytest.fixture
def daily(sim):
    sim.add("job", Cron("0 9 * * *"))
    sim.scheduler.skip("job", at("05T09:00"))
    sim.scheduler.move("job", at("06T15:00"), at("06T09:00"))
    return sim.scheduler


@pytest.mark.parametrize(
    ("when", "time"), [(Cron("30 9 * * *"), "09:30"), (Cron("0 9 * * *", "Europe/Berlin"), "08:00")]
)
def test_they_follow_a_new_time_of_day(daily, when, time):
    daily.replace(Task("job", when, JOB))
    assert starts(daily, "08T00:00") == [f"04 {time}", "06 15:00", f"07 {time}"]


def test_they_do_not_if_the_day_now_has_several_times(daily):
    daily.replace(Task("job", Cron("0 8,20 5,6 * *"), JOB))
    assert starts(daily) == ["05 08:00", "05 20:00", "06 08:00", "06 15:00", "06 20:00"]


def test_an_export_whose_time_is_edited_does_not_take_them_back(sim, daily):
    saving = Saving(Task("job", Cron("30 9 * * *"), JOB), plans=daily.task("job").progress.plans)
    for _ in range(3):
        daily.save([saving])
        assert starts(daily, "08T00:00") == ["04 09:30", "06 15:00", "07 09:30"]


@pytest.mark.parametrize(
    "rules",
    [
        {"when": Cron("0 9 20 * *"), "shift": "next"},
        {"when": At(at("20T09:00")), "shift": "previous"},
        {"when": Cron("0 9 20-28 * *"), "nth": 1},
    ],
    ids=["shifted", "one-off", "counted"],
)
@pytest.mark.parametrize("to", [None, at("27T10:00")], ids=["skipped", "moved"])
def test_they_follow_a_run_that_a_calendar_puts_on_another_day_and_back(either, rules, to):
    scheduler = either.scheduler
    take_off(scheduler, "10")
    either.add("job", except_="off", **rules)
    if to:
        scheduler.move("job", to)
    else:
        scheduler.skip("job")
    for day in ("20", "11"):
        take_off(scheduler, day)
        assert starts(scheduler) == (["27 10:00"] if to else [])
    assert scheduler.unskip("job").due == at("20T09:00")


def test_a_run_that_was_moved_earlier_does_not_come_again(sim):
    take_off(sim.scheduler, "10")
    sim.add("job", Cron("0 9 20 * *"), except_="off", shift="next")
    sim.scheduler.move("job", at("04T00:01"))
    sim.start()
    sim.run_for(minutes=2)
    take_off(sim.scheduler, "20")
    assert starts(sim.scheduler) == ["04 00:01"]


def test_a_skip_does_not_take_a_run_that_was_due_anyway(daily):
    daily.replace(Task("job", Cron("0 9 * * *"), JOB, except_="2027-01-05", shift="previous"))
    assert starts(daily, "07T00:00") == ["04 09:00", "06 15:00"]


def test_a_shifted_one_off_that_is_given_a_new_time_runs_only_then(sim):
    rules = {"except_": "2027-01-20", "shift": "next"}
    sim.add("job", At(at("20T09:00")), **rules)
    sim.scheduler.move("job", at("27T10:00"))
    sim.scheduler.replace(Task("job", At(at("21T12:00")), JOB, **rules))
    assert starts(sim.scheduler) == ["21 12:00"]


def test_skipping_a_time_that_is_shifted_names_its_new_day(sim):
    sim.add("job", Cron("0 9 20 * *"), except_="2027-01-20", shift="previous")
    with pytest.raises(InputError, match="That run is due Tue 19 Jan 2027 09:00 instead"):
        sim.scheduler.skip("job", at("20T09:00"))
