"""A clock that is wrong for a while, in either direction."""

from datetime import timedelta

import pytest

from runbell import After, At, Cron, Every, MainsPower, Task
from runbell.model.record import Saving
from tests.simulation import FAILURE, JOB, restore_from_backup
from tests.support import seconds, utc

SOON = utc("2027-01-04T00:01")
LATER = utc("2027-01-04T00:10")
TEN_YEARS = timedelta(days=3653)
BEHIND = pytest.mark.parametrize("hours", [4, 24 * 365, 24 * 365 * 57])


def be_wrong(sim, *, lasting=7, restarting=False, **by):
    for sign, length in ((1, lasting), (-1, 20)):
        if restarting:
            sim.quit()
        sim.clock.jump(seconds=sign * timedelta(**by).total_seconds())
        if restarting:
            sim.start()
        sim.run_for(seconds=length)


@pytest.fixture
def over(sim):
    """One-offs that are over without having run."""
    sim.unmet.add(MainsPower())
    sim.add("stopped", At(SOON), needs=[MainsPower()])
    sim.add("late", At(SOON), needs=[MainsPower()], latest=seconds(5))
    sim.add("skipped", At(SOON))
    sim.scheduler.pause("skipped")
    sim.start()
    sim.run_for(minutes=2)
    sim.scheduler.stop_run("stopped")
    sim.scheduler.resume("skipped")
    sim.scheduler.save([Saving(Task("imported", At(SOON), JOB), restored=True)])
    sim.unmet.clear()
    return sim


@BEHIND
@pytest.mark.parametrize("restarting", [False, True])
def test_what_is_over_stays_over_when_the_clock_is_briefly_behind(over, hours, restarting):
    history = over.scheduler.runs()
    be_wrong(over, hours=-hours, restarting=restarting)
    assert over.scheduler.runs() == history
    assert {record.state for record in over.scheduler.tasks()} == {"done"}
    assert over.scheduler.unconfirmed_date() is None


def test_what_is_over_stays_over_when_its_time_is_lived_through_again(over):
    over.clock.jump(hours=-4)
    over.run_for(seconds=5)
    over.clock.sleep(hours=3, minutes=58)
    over.run_for(minutes=3)
    assert over.started == []


def test_what_was_ended_by_hand_stays_over_when_the_clock_proves_to_have_been_ahead(sim):
    sim.add("skipped", At(SOON))
    sim.scheduler.pause("skipped")
    sim.start()
    sim.clock.jump(minutes=9)
    sim.run_for(seconds=1)
    sim.scheduler.resume("skipped")
    sim.scheduler.save([Saving(Task("imported", At(SOON), JOB), restored=True)])
    sim.run_for(seconds=1)
    sim.clock.jump(minutes=-9)
    sim.run_for(minutes=2)
    assert (sim.started, sim.history("skipped")) == ([], ["00:01:00 skipped"])


def test_a_one_off_that_a_jump_took_past_its_pause_can_still_be_resumed(sim):
    sim.add("job", At(SOON))
    sim.scheduler.pause("job", until=LATER)
    sim.start()
    be_wrong(sim, days=1)
    sim.scheduler.resume("job")
    sim.run_for(minutes=1)
    assert sim.starts() == ["00:01:00"]


@BEHIND
def test_waiting_runs_outlast_a_clock_that_is_briefly_behind(sim, hours):
    sim.unmet.add(MainsPower())
    sim.add("parent", At(SOON))
    for name, when in ("after", After("parent")), ("once", At(SOON)), ("daily", Cron("1 0 * * *")):
        sim.add(name, when, needs=[MainsPower()], missed="skip")
    sim.start()
    sim.run_for(seconds=70)
    be_wrong(sim, hours=-hours)
    sim.unmet.clear()
    sim.run_for(seconds=5)
    assert [sim.history(name) for name in ("after", "once", "daily")] == [
        ["00:01:00 succeeded"]
    ] * 3


@BEHIND
def test_a_clock_that_is_briefly_behind_raises_no_false_alarm(sim, hours):
    sim.add("job", Cron("1 0 * * *"), warn_after=seconds(3600))
    sim.start()
    sim.run_for(minutes=2)
    be_wrong(sim, hours=-hours)
    assert [title for title in sim.told() if "clock" not in title] == []


@BEHIND
@pytest.mark.parametrize("restarting", [False, True])
@pytest.mark.parametrize("minutes", [0.2, 40])
def test_a_clock_that_is_a_little_behind_is_waited_for_again_after_a_wrong_date(
    sim, hours, restarting, minutes
):
    sim.add("job", Cron("*/10 * * * *"), warn_after=seconds(3600))
    sim.start()
    sim.clock.jump(minutes=-minutes)
    sim.run_for()
    be_wrong(sim, hours=-hours, restarting=restarting)
    assert (sim.history("job"), sim.scheduler.task("job").next_due) == ([], LATER)
    assert [title for title in sim.told() if "clock" not in title] == []


def test_steps_back_are_put_right_together(sim):
    sim.add("job", Cron("*/10 * * * *"))
    sim.start()
    for minutes in (-40, -240, 280):
        sim.clock.jump(minutes=minutes)
        sim.run_for(seconds=15)
    assert (sim.history("job"), sim.scheduler.task("job").next_due) == ([], LATER)


def test_a_clock_that_is_briefly_back_within_a_pause_changes_nothing(sim):
    sim.add("job", Cron("*/10 * * * *"), warn_after=seconds(3600))
    sim.scheduler.pause("job", until=utc("2027-01-04T00:25"))
    sim.start()
    sim.run_until("2027-01-04T01:31")
    history = sim.scheduler.runs()
    be_wrong(sim, hours=-4)
    assert (sim.scheduler.runs(), sim.scheduler.task("job").state) == (history, "active")
    assert sim.told() == ["The clock was set back by 4 h"]


@pytest.mark.parametrize("when", [At(SOON), Cron("* * * * *")])
def test_what_a_restore_left_in_doubt_does_not_start_by_a_clock_set_back(sim, when):
    sim.add("job", when)
    restore_from_backup(sim, sim.clock.now())
    sim.clock.tick(seconds(150))
    sim.start()
    sim.clock.jump(hours=-4)
    sim.run_for(seconds=1)
    sim.clock.sleep(hours=3, minutes=57, seconds=50)
    sim.run_for(minutes=2)
    assert [run.due for run in sim.started if run.due >= SOON] == []


@pytest.mark.parametrize("restarting", [False, True])
def test_a_restore_under_a_clock_that_is_behind_repeats_nothing(sim, restarting):
    sim.add("job", At(SOON))
    restore_from_backup(sim, sim.clock.now())
    sim.clock.tick(seconds(150))
    sim.clock.jump(hours=-4)
    sim.start()
    if restarting:
        sim.quit()
    sim.clock.jump(hours=4)
    if restarting:
        sim.start()
    sim.run_for(seconds=20)
    assert sim.history("job") == ["00:01:00 missed"]


def test_a_follower_that_waits_in_a_restored_copy_does_not_start_by_a_clock_that_is_behind(sim):
    sim.unmet.add(MainsPower())
    sim.add("parent", At(SOON))
    sim.add("job", After("parent"), needs=[MainsPower()])
    sim.start()
    sim.run_for(seconds=70)
    sim.crash()
    restore_from_backup(sim, sim.clock.now())
    sim.unmet.clear()
    sim.clock.jump(minutes=-3)
    sim.start()
    sim.run_for(minutes=4)
    assert sim.history("job") == ["00:01:00 missed"]


AHEAD = pytest.mark.parametrize("minutes", [20, 120, 24 * 60, 24 * 60 * 300])
EITHER_WAY = pytest.mark.parametrize("restarting", [False, True])


@AHEAD
@EITHER_WAY
def test_a_pause_is_back_once_a_clock_that_was_ahead_is(sim, minutes, restarting):
    sim.add("job", Cron("*/5 * * * *"))
    sim.scheduler.pause("job", until=utc("2027-01-04T00:12"))
    sim.start()
    be_wrong(sim, minutes=minutes, restarting=restarting)
    assert sim.scheduler.task("job").progress.paused_until == utc("2027-01-04T00:12")
    sim.run_until("2027-01-04T00:16")
    assert sim.starts() == ["00:15:00"]
    assert [(run.state, run.count) for run in sim.scheduler.runs() if run.count] == [
        ("succeeded", 1),
        ("skipped", 2),
    ]


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_pause_is_back_although_the_step_back_matches_no_jump(sim, is_restored):
    sim.add("job", Cron("*/5 * * * *"))
    sim.scheduler.pause("job", until=LATER)
    sim.start()
    sim.quit()
    sim.clock.jump(minutes=-40)
    if is_restored:
        restore_from_backup(sim, utc("2027-01-04T00:00"))
        sim.start()
    be_wrong(sim, days=1, restarting=True)
    assert sim.scheduler.task("job").progress.paused_until == LATER


def test_a_pause_is_back_although_shorter_ones_lie_within_it(sim):
    sim.add("job", Cron("*/5 * * * *"))
    sim.scheduler.pause("job", until=LATER)
    for start in (1, 3):
        start = sim.clock.now() + seconds(start)
        sim.scheduler.pause("job", start=start, until=start + seconds(1))
    sim.start()
    be_wrong(sim, days=1)
    sim.run_until("2027-01-04T00:11")
    assert sim.starts() == ["00:10:00"]


def test_a_date_long_before_a_pause_does_not_bring_it_back(sim):
    sim.add("job", Cron("*/5 * * * *"))
    sim.scheduler.pause("job", until=SOON)
    sim.start()
    sim.run_for(minutes=2)
    sim.clock.jump(days=-365)
    sim.run_for(minutes=4)
    assert sim.starts() == ["00:05:00"]


@pytest.mark.parametrize(("ahead", "back"), [(6, 12), (180, 180), (3600, 3600), (86400, 86400)])
def test_a_clock_that_is_behind_is_still_waited_for_after_a_jump_and_its_undoing(
    either, ahead, back
):
    sim = either
    sim.add("ran", Cron("*/10 * * * *"), missed="skip")
    sim.add("skipped", Cron("*/10 * * * *"), missed="skip")
    sim.scheduler.pause("skipped", until=utc("2027-01-04T00:45"))
    sim.start()
    sim.run_until("2027-01-04T00:46")
    for step in (-2400, ahead, -back):
        sim.clock.jump(seconds=step)
        sim.run_for(seconds=1)
    sim.run_until("2027-01-04T00:51")
    assert sim.starts("skipped") == ["00:50:00"]
    assert [run.count for run in sim.scheduler.runs("skipped") if run.count] == [1, 4]
    assert not any("ran early" in notice.body for notice in sim.scheduler.notices())


def test_the_undoing_of_an_old_jump_does_not_end_the_wait_for_a_later_step_back(sim):
    sim.add("job", Cron("* * * * *"))
    sim.scheduler.pause("job")
    sim.start()
    sim.clock.jump(seconds=6)
    sim.run_until("2027-01-04T00:05:30")
    sim.scheduler.resume("job")
    for step in (-180, -6):
        sim.clock.jump(seconds=step)
        sim.run_for(seconds=1)
    sim.run_until("2027-01-04T00:06:30")
    assert sim.history("job") == ["00:01:00 skipped x5", "00:06:00 succeeded"]


def test_a_one_off_that_is_given_its_time_while_the_clock_is_behind_outlasts_a_jump(sim):
    sim.add("job", Cron("0 2 * * *"))
    sim.start()
    for step in (-2400, 20):
        sim.clock.jump(seconds=step)
        sim.run_for(seconds=1)
    sim.scheduler.replace(Task("job", At(utc("2027-01-03T23:25")), JOB, missed="skip"))
    be_wrong(sim, minutes=9)
    sim.run_for(minutes=5)
    assert sim.starts() == ["23:25:00"]


@EITHER_WAY
def test_a_catch_up_outlasts_a_clock_that_is_briefly_ahead(sim, restarting):
    sim.add("job", Cron("0 2 * * *"))
    sim.start()
    sim.clock.sleep(hours=8)
    sim.run_for(seconds=1)
    be_wrong(sim, days=2, restarting=restarting)
    assert [run.due for run in sim.started] == [utc("2027-01-04T02:00")]
    assert sum(run.count for run in sim.scheduler.runs()) == 1


@AHEAD
@EITHER_WAY
def test_a_one_off_that_only_seemed_too_late_runs_at_its_time(sim, minutes, restarting):
    sim.add("job", At(LATER), latest=seconds(60))
    sim.start()
    be_wrong(sim, minutes=minutes, restarting=restarting)
    assert sim.scheduler.why("job") == "It has not been due yet. It is next due Mon 00:10."
    sim.run_until("2027-01-04T00:11")
    assert sim.scheduler.why("job", LATER) == "Due Mon 00:10. It ran Mon 00:10 and succeeded."


def test_a_one_off_whose_time_came_while_the_clock_was_ahead_catches_up(sim):
    sim.add("job", At(SOON), latest=seconds(600))
    sim.start()
    be_wrong(sim, days=1, lasting=90)
    assert sim.starts() == ["00:01:30"]


@pytest.mark.parametrize("hours_off", [0, 9])
def test_a_wrong_date_at_boot_loses_no_one_off_and_no_pause(sim, hours_off):
    tomorrow = utc("2027-01-05T00:00")
    sim.add("job", At(tomorrow), missed="skip")
    sim.add("paused", Cron("0 * * * *"))
    sim.scheduler.pause("paused", until=tomorrow)
    sim.clock.tick(timedelta(hours=hours_off))
    sim.clock.jump(days=30)
    sim.start()
    sim.clock.jump(days=-30)
    sim.run_for(seconds=20)
    assert sim.scheduler.task("paused").state == "paused"
    sim.clock.sleep(seconds=(tomorrow - sim.clock.now()).total_seconds() - 5)
    sim.run_for(seconds=10)
    assert sim.scheduler.why("job", tomorrow) == "Due Tue 00:00. It ran Tue 00:00 and succeeded."


@AHEAD
def test_the_notice_names_what_ran_early_and_that_does_not_run_again(sim, minutes):
    sim.add("publish", At(LATER))
    sim.add("untouched", At(LATER + TEN_YEARS))
    sim.start()
    be_wrong(sim, minutes=minutes, lasting=20)
    sim.run_until("2027-01-04T00:11")
    assert len(sim.started) == 1
    assert sim.scheduler.notices()[0].body.endswith("These ran early, while it was ahead: publish.")


def test_why_does_not_call_a_later_success_missed(sim):
    sim.add("job", Cron("* * * * *"))
    sim.start()
    be_wrong(sim, days=2, lasting=20)
    sim.run_until("2027-01-04T00:02:30")
    assert sim.scheduler.why("job", SOON) == "Due Mon 00:01. It ran Mon 00:01 and succeeded."
    assert "missed" not in {run.state for run in sim.scheduler.runs()}


def test_a_followers_retry_does_not_wait_for_the_wrong_date_to_come(sim):
    sim.add("parent", At(SOON + timedelta(days=100)))
    sim.add("job", After("parent"), takes=10, outcome=FAILURE, retries=1)
    sim.start()
    be_wrong(sim, days=200, lasting=20)
    sim.run_for(minutes=1)
    assert len(sim.starts("job")) == 2


@pytest.fixture(params=["first start", "restart", "jump"])
def ten_years_on(request, sim):
    sim.add("publish", At(LATER), notify="never")
    sim.add("often", Every(seconds(20)))
    if request.param != "first start":
        sim.start()
    if request.param == "restart":
        sim.quit()
    sim.clock.jump(days=TEN_YEARS.days)
    if request.param != "jump":
        sim.start()
    sim.run_for(seconds=50)
    return sim


def test_after_a_gap_of_over_a_year_only_what_is_on_time_runs(ten_years_on):
    sim = ten_years_on
    sim.quit()
    sim.start()
    sim.run_for(seconds=19)
    assert sim.starts() == ["00:00:20", "00:00:40", "00:01:00"]
    assert sim.told() == ["Is the date right?"]
    assert sim.scheduler.unconfirmed_date().end == utc("2037-01-04T00:00")
    assert sim.scheduler.why("publish").endswith(
        'It is waiting for you to confirm the date, with "runbell confirm-date".'
    )


def test_confirming_the_date_lets_runs_catch_up(ten_years_on):
    sim = ten_years_on
    assert sim.scheduler.confirm_date() == 1
    sim.run_for(seconds=1)
    assert sim.starts("publish") == ["00:00:50"]
    assert sim.scheduler.unconfirmed_date() is None


def test_putting_the_date_right_leaves_a_one_off_to_its_time(ten_years_on):
    sim = ten_years_on
    sim.clock.jump(days=-TEN_YEARS.days)
    sim.run_for(seconds=1)
    assert sim.scheduler.unconfirmed_date() is None
    sim.run_until("2027-01-04T00:11")
    assert sim.starts("publish") == ["00:10:00"]


def test_the_same_wrong_date_is_doubted_again(ten_years_on):
    sim = ten_years_on
    for sign in (-1, 1):
        sim.clock.jump(days=sign * TEN_YEARS.days)
        sim.run_for(seconds=20)
    assert sim.starts("publish") == []


def test_the_date_can_be_confirmed_before_the_start(sim):
    sim.add("job", At(LATER))
    sim.clock.tick(timedelta(days=400))
    assert sim.scheduler.confirm_date() == 0
    sim.start()
    sim.run_for(seconds=15)
    assert len(sim.started) == 1


def test_a_known_sleep_of_over_a_year_needs_no_confirming(sim):
    sim.add("job", At(LATER))
    sim.start()
    sim.clock.sleep(days=400)
    sim.run_for(seconds=15)
    assert len(sim.started) == 1


def test_a_clock_that_came_back_across_a_restart_was_never_ahead(sim):
    sim.add("job", At(SOON))
    sim.scheduler.pause("job")
    sim.start()
    be_wrong(sim, hours=-4, restarting=True)
    sim.run_for(minutes=1)
    sim.scheduler.resume("job")
    be_wrong(sim, hours=-4)
    assert sim.history("job") == ["00:01:00 skipped"]


def test_times_that_pass_while_runbell_is_off_after_a_step_back_are_on_record(sim):
    sim.clock.jump(hours=5)
    sim.add("job", Cron("30 * * * *"), missed="all")
    sim.start()
    sim.clock.jump(hours=-5)
    sim.run_for(seconds=5)
    sim.quit()
    sim.clock.tick(timedelta(hours=7))
    sim.start()
    sim.run_for(seconds=20)
    assert [run.due.hour for run in sim.started] == list(range(7))


@pytest.mark.parametrize("ahead", [timedelta(hours=2), timedelta(days=1), TEN_YEARS])
def test_a_clock_that_is_ahead_for_seconds_after_a_night_off_changes_nothing(sim, ahead):
    sim.add("daily", Cron("0 2 * * *"))
    sim.add("once", At(utc("2027-01-04T09:00")), latest=seconds(600))
    sim.start()
    sim.quit()
    sim.clock.tick(timedelta(hours=8))
    sim.clock.wall += ahead
    sim.start()
    sim.clock.wall -= ahead
    sim.run_for(seconds=15)
    sim.clock.sleep(minutes=59)
    sim.run_for(minutes=1)
    assert [(run.task, run.due.hour) for run in sim.started] == [("daily", 2), ("once", 9)]
    assert [run.count for run in sim.scheduler.runs() if not run.started and run.count] == []


def test_what_was_over_at_a_start_stays_over_when_the_clock_is_then_briefly_behind(sim):
    five = utc("2027-01-04T05:00")
    sim.add("hourly", Cron("0 * * * *"))
    sim.add("missed", At(five), missed="skip")
    sim.add("skipped", At(five))
    sim.scheduler.pause("skipped")
    sim.clock.tick(timedelta(hours=8, minutes=1))
    sim.scheduler.resume("skipped")
    sim.scheduler.save([Saving(Task("imported", At(five), JOB), restored=True)])
    sim.start()
    sim.run_for(seconds=20)
    be_wrong(sim, hours=-4)
    assert [(run.task, run.due.hour) for run in sim.started] == [("hourly", 8)]
    assert sum(run.count for run in sim.scheduler.runs("hourly")) == 8


@pytest.mark.parametrize("is_right", [False, True])
def test_a_pause_does_not_end_by_a_date_that_is_in_doubt(sim, is_right):
    sim.add("job", Every(seconds(5)))
    sim.scheduler.pause("job", until=LATER)
    sim.start()
    sim.clock.jump(days=TEN_YEARS.days)
    sim.run_for(seconds=30)
    assert (sim.started, sim.told()) == ([], ["Is the date right?"])
    if is_right:
        sim.scheduler.confirm_date()
    else:
        sim.clock.jump(days=-TEN_YEARS.days)
    sim.run_for(seconds=10)
    progress = sim.scheduler.task("job").progress
    assert (bool(sim.started), progress.paused_until) == (is_right, None if is_right else LATER)


def test_a_backup_from_a_wrong_date_makes_no_restore_of_later_starts(sim):
    restore_from_backup(sim, sim.clock.now() + TEN_YEARS)
    sim.start()
    sim.add("job", At(LATER))
    sim.quit()
    sim.clock.tick(timedelta(hours=1))
    sim.start()
    sim.run_for(seconds=15)
    assert sim.history("job") == ["00:10:00 succeeded"]


@pytest.mark.parametrize("is_looked_at_first", [False, True])
def test_a_run_that_was_going_in_a_restored_copy_sets_nothing_off(sim, is_looked_at_first):
    sim.add("parent", At(SOON), takes=100, safe_to_repeat=True)
    sim.add("rollback", After("parent", "failure"))
    sim.start()
    sim.run_for(seconds=70)
    sim.crash()
    restore_from_backup(sim, sim.clock.now())
    sim.clock.tick(timedelta(hours=1))
    if is_looked_at_first:
        sim.scheduler.tasks()
    sim.start()
    sim.run_for(seconds=20)
    assert (len(sim.started), sim.history("rollback")) == (1, ["00:01:00 missed"])
    assert sim.scheduler.notices()[-1].body.endswith("It is not repeated.")


@pytest.mark.parametrize("restarting", [True, False])
@pytest.mark.parametrize("runs_in_between", [True, False])
@pytest.mark.parametrize("has_a_later_time", [True, False])
def test_what_was_over_before_a_small_step_back_stays_over_after_a_wrong_date(
    sim, restarting, runs_in_between, has_a_later_time
):
    now = sim.clock.now()
    later = [At(now + timedelta(days=2))] * has_a_later_time
    sim.add("job", [At(now + timedelta(seconds=1)), *later])
    sim.scheduler.pause("job")
    sim.start()
    sim.run_for(seconds=2)
    sim.scheduler.resume("job")
    sim.crash()
    sim.clock.jump(seconds=-12)
    if runs_in_between or not restarting:
        sim.start()
    for sign in (1, -1):
        if restarting and sim.loop:
            sim.quit()
        sim.clock.jump(days=sign * 3653)
        if not sim.loop:
            sim.start()
        sim.run_for(seconds=2)
    sim.run_for(minutes=5)
    assert sim.started == []
