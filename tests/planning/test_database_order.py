"""The order of changes to one database, and Run now on a one-off change."""

from datetime import timedelta

import pytest

from runbell import After, At, Cron, Every, HostAnswers, MainsPower, Remind, Sql
from tests.simulation import CHANGED, FAILURE, FOR_EVER, SUCCESS
from tests.support import seconds, utc

TIME = utc("2027-01-04T00:10")


@pytest.fixture
def change(ads):
    return Sql(ads.url, "UPDATE ads SET is_del = is_del + 1 WHERE ads_id = 'ad_1'")


def order(sim):
    return [f"{run.task} {run.started:%M:%S}" for run in sim.started]


@pytest.mark.parametrize("delay", [0, 15])
def test_changes_that_catch_up_together_go_one_at_a_time_in_due_order(simulate, change, delay):
    sim = simulate(catch_up_delay=seconds(delay))
    sim.add("off", Cron("0 17 * * *"), change, takes=5)
    sim.add("once", At(utc("2027-01-04T12:00")), change, takes=5)
    sim.add("on", Cron("0 9 * * *"), change, takes=5)
    sim.start()
    sim.clock.sleep(hours=20)
    sim.run_for(minutes=1)
    assert order(sim) == [f"{n} 00:{delay + 5 * i:02}" for i, n in enumerate(["on", "once", "off"])]


def test_each_of_their_missed_times_keeps_its_place(sim, change):
    sim.add("off", Cron("0 17 * * *"), change, takes=1, missed="all")
    sim.add("on", Cron("0 9 * * *"), change, takes=1, missed="all")
    sim.start()
    sim.clock.sleep(days=3)
    sim.run_for(minutes=1)
    assert [run.task for run in sim.started] == ["on", "off"] * 3


def test_a_change_that_is_on_time_does_not_overtake_one_that_catches_up(sim, change):
    sim.add("off", Cron("0 17 * * *"), change)
    sim.add("on", Cron("0 9 * * *"), change, takes=5)
    sim.start()
    sim.clock.sleep(hours=16, minutes=59, seconds=55)
    sim.run_for(minutes=1)
    assert order(sim) == ["on 00:10", "off 00:15"]


def test_a_catch_up_keeps_its_place_through_a_retry(sim, change):
    sim.add("off", Cron("0 17 * * *"), change)
    sim.add("on", Cron("0 9 * * *"), change, outcome=FAILURE, retries=1)
    sim.start()
    sim.clock.sleep(hours=20)
    sim.run_for(minutes=1)
    assert order(sim) == ["on 00:15", "on 00:45", "off 00:45"]


def test_changes_that_waited_for_their_server_go_in_due_order(sim, change):
    server = HostAnswers("localhost:5432")
    sim.unmet.add(server)
    sim.add("off", Cron("2 0 * * *"), change, takes=5, needs=[server])
    sim.add("on", Cron("1 0 * * *"), change, takes=5, needs=[server])
    sim.start()
    sim.run_for(minutes=3)
    sim.unmet.clear()
    sim.run_for(minutes=1)
    on, off = sim.started
    assert (on.task, off.task) == ("on", "off")
    assert off.started >= on.started + seconds(5)


def test_a_catch_up_that_waits_for_a_condition_holds_up_no_other_task(sim, change):
    sim.unmet.add(MainsPower())
    sim.add("report", Cron("1 0 * * *"), change, needs=[MainsPower()])
    sim.add("first", At(utc("2027-01-04T00:02")), change, needs=[MainsPower()])
    sim.add("second", At(utc("2027-01-04T00:03")), change)
    sim.add("often", Cron("*/5 * * * *"), change)
    sim.start()
    sim.clock.sleep(minutes=6)
    sim.run_for(minutes=5)
    assert order(sim) == ["often 06:15", "often 10:00"]


def test_changes_that_are_on_time_run_side_by_side(sim, change):
    for name in "ab":
        sim.add(name, Every(seconds(10)), change, takes=8)
    sim.start()
    sim.clock.sleep(seconds=11)
    sim.run_until("2027-01-04T00:02")
    assert order(sim)[-2:] == ["a 02:00", "b 02:00"]


def test_why_names_the_change_that_is_in_the_way_now(sim, change):
    sim.add("first", At(TIME), change, takes=5)
    sim.add("second", At(TIME + seconds(1)), change, takes=FOR_EVER)
    sim.add("third", At(TIME + seconds(2)), change)
    sim.start()
    sim.run_until("2027-01-04T00:10:30")
    assert 'The change before it is "second". Due Mon 00:10:01.' in sim.scheduler.why("third")


def test_run_now_takes_the_place_of_a_one_off_changes_time(sim, change):
    sim.add("raise", At(TIME), change)
    sim.start()
    assert sim.scheduler.replaced_time("raise") == TIME
    sim.scheduler.run_now("raise")
    sim.run_for(minutes=11)
    record = sim.scheduler.task("raise")
    assert (len(sim.started), record.state, record.needs_attention) == (1, "done", False)
    assert sim.scheduler.why("raise", TIME) == (
        "Due Mon 00:10. It was skipped. It was run early, on request, on Mon 4 Jan 2027 00:00."
    )
    assert sim.scheduler.why("raise").endswith("That took the place of its time, Mon 00:10.")
    assert sim.told() == []


@pytest.mark.parametrize("overlap", ["skip", "queue", "allow"])
def test_it_does_so_too_if_the_time_comes_meanwhile(sim, change, overlap):
    sim.add("raise", At(TIME), change, takes=700, overlap=overlap)
    sim.start()
    sim.scheduler.run_now("raise")
    sim.run_for(minutes=15)
    assert sim.history("raise") == ["00:00:00 succeeded", "00:10:00 skipped"]


def test_it_does_so_for_a_change_that_waits_or_is_paused(sim, change):
    sim.unmet.add(MainsPower())
    sim.add("waits", At(utc("2027-01-04T00:01")), change, needs=[MainsPower()])
    sim.add("paused", At(TIME), change)
    sim.scheduler.pause("paused")
    sim.start()
    sim.run_for(minutes=2)
    for name in ("waits", "paused"):
        sim.scheduler.run_now(name)
        sim.run_for(seconds=1)
    sim.unmet.clear()
    sim.scheduler.resume("paused")
    sim.run_for(minutes=10)
    assert [run.origin for run in sim.started] == ["request", "request"]


@pytest.mark.parametrize("moved", [False, True])
def test_the_forecast_knows_that_a_time_was_run_early(sim, change, moved):
    sim.add("raise", At(TIME), change)
    if moved:
        sim.scheduler.move("raise", TIME + seconds(60))
    sim.start()
    sim.scheduler.run_now("raise")
    sim.run_for(seconds=1)
    (listed,) = sim.scheduler.forecast("raise")
    assert (listed.starts, listed.reason) == (None, "It was run early.")


def hold_up_a_raise(sim, change, **fields):
    sim.add("slow", At(TIME - seconds(1)), change, takes=100)
    sim.add("raise", At(TIME), change, **fields)
    sim.start()
    sim.run_until("2027-01-04T00:10:30")
    sim.scheduler.run_now("raise")


@pytest.mark.parametrize("overlap", ["skip", "queue", "allow", "replace"])
def test_it_does_so_for_a_change_that_waits_for_an_earlier_one(either, change, overlap):
    hold_up_a_raise(either, change, overlap=overlap)
    either.run_for(minutes=5)
    assert either.history("raise") == ["00:10:00 skipped", "00:10:30 succeeded"]


def test_its_retry_does_not_repeat_a_change_that_was_made_meanwhile(sim, change):
    hold_up_a_raise(sim, change, takes=5, outcome=FAILURE, retries=1)
    sim.add("next", After("raise"))
    sim.run_until("2027-01-04T00:11:46")
    sim.outcomes["raise"] = SUCCESS
    sim.run_for(minutes=5)
    assert sim.history("raise") == ["00:10:00 succeeded", "00:10:30 failed", "00:10:30 skipped"]
    assert sim.history("next") == ["00:10:00 succeeded"]
    assert not sim.scheduler.task("raise").needs_attention


@pytest.mark.parametrize(("then", "starts"), [(SUCCESS, 2), (FAILURE, 4)])
def test_only_a_success_does_so_also_that_of_a_retry(sim, change, then, starts):
    sim.add("raise", At(TIME), change, outcome=FAILURE, retries=1)
    sim.start()
    sim.scheduler.run_now("raise")
    sim.run_for(seconds=1)
    sim.outcomes["raise"] = then
    sim.run_for(minutes=11)
    assert len(sim.started) == starts


def test_a_time_that_was_run_early_stays_over_by_any_clock(sim, change):
    sim.add("raise", At(TIME), change)
    sim.start()
    sim.scheduler.run_now("raise")
    sim.run_for(seconds=1)
    for hours in (-4, 4, 24, -24):
        sim.clock.jump(hours=hours)
        sim.run_for(seconds=20)
    sim.run_for(minutes=11)
    assert len(sim.started) == 1


def test_run_now_leaves_the_times_of_any_other_task(sim, ads, change):
    sim.add("twice", [At(TIME), At(TIME + seconds(1))], change)
    sim.add("daily", Cron("10 0 * * *"), change)
    sim.add("query", At(TIME), Sql(ads.url, "SELECT count(*) FROM ads"))
    sim.add("reminder", At(TIME), Remind("hello"))
    sim.start()
    for record in sim.scheduler.tasks():
        sim.scheduler.run_now(record.name)
    sim.run_for(minutes=11)
    assert len(sim.started) == 4 + 5


def price(minutes=None):
    length = minutes and timedelta(minutes=minutes)
    return Sql("${secret:shop}", "UPDATE goods SET price = 5 WHERE id = 1", undo_after=length)


def changes_and_undos(sim):
    return [f"{'undo ' * bool(run.undoes)}{run.task}" for run in sim.started]


def once_or_hourly(minute):
    return [At(utc(f"2027-01-04T00:{minute}")), Cron(f"{minute} * * * *")]


@pytest.mark.parametrize("first", once_or_hourly(10), ids=["once", "hourly"])
@pytest.mark.parametrize("second", once_or_hourly(20), ids=["once", "hourly"])
@pytest.mark.parametrize("minutes_asleep", [0, 6])
def test_an_undo_ends_before_a_change_that_is_due_with_it(either, first, second, minutes_asleep):
    either.add("second", second, price(minutes=10), takes=5, outcome=CHANGED)
    either.add("first", first, price(minutes=10), takes=5, outcome=CHANGED)
    either.start()
    either.run_until("2027-01-04T00:15")
    either.clock.sleep(minutes=minutes_asleep)
    either.run_until("2027-01-04T00:25")
    assert changes_and_undos(either) == ["first", "undo first", "second"]
    assert either.started[2].started == either.started[1].started + seconds(5)


@pytest.mark.parametrize("outer", once_or_hourly(10), ids=["once", "hourly"])
@pytest.mark.parametrize("inner", once_or_hourly(15), ids=["once", "hourly"])
def test_of_two_changes_that_end_together_the_later_is_undone_first(sim, outer, inner):
    sim.add("outer", outer, price(minutes=10), takes=5, outcome=CHANGED)
    sim.add("inner", inner, price(minutes=5), takes=5, outcome=CHANGED)
    sim.start()
    sim.run_until("2027-01-04T00:21")
    assert order(sim) == ["outer 10:00", "inner 15:00", "inner 20:00", "outer 20:05"]


def test_that_order_holds_for_more_changes_than_one_turn_plans(sim):
    names = [f"old {number}" for number in range(40)]
    sim.add("new", At(TIME + seconds(600)), price())
    for name in names:
        sim.add(name, At(TIME), price(minutes=10), takes=1, outcome=CHANGED)
    sim.start()
    sim.run_until("2027-01-04T00:21")
    assert changes_and_undos(sim) == [*names, *(f"undo {name}" for name in names[::-1]), "new"]
