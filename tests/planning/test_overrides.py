from datetime import timedelta

import pytest

from runbell import After, At, Cron, InputError, Sql, Task
from runbell.model.record import Saving
from tests.simulation import CHANGED, FAILURE, JOB, Simulation
from tests.support import VirtualClock, utc

HOURLY = Cron("0 * * * *")


def at(time):
    return utc(f"2027-01-04T{time}")


@pytest.fixture
def job(sim):
    sim.add("job", HOURLY)
    return sim.scheduler


def test_a_skipped_time_goes_on_record_when_it_passes(sim, job):
    sim.start()
    assert job.skip("job").due == at("01:00")
    assert (job.task("job").progress.next_due, sim.history("job")) == (at("02:00"), [])
    sim.run_until(at("01:00:01").isoformat())
    assert job.why("job", at("01:00")) == (
        "Due Mon 01:00. It was skipped. It was skipped on request."
    )
    sim.run_for(hours=1)
    assert sim.history("job") == ["01:00:00 skipped", "02:00:00 succeeded"]


def test_a_time_skipped_during_sleep_has_its_own_record_among_the_missed(sim, job):
    sim.start()
    job.skip("job", at("03:00"))
    sim.clock.sleep(hours=6.5)
    sim.run_for(minutes=5)
    assert sim.history("job") == [
        "01:00:00 missed x2",
        "03:00:00 skipped",
        "04:00:00 missed x2",
        "06:00:00 succeeded",
    ]


@pytest.mark.parametrize(
    ("to", "starts"),
    [
        ("00:30", ["00:30:00", "01:00:00", "03:00:00"]),
        ("03:10", ["01:00:00", "03:00:00", "03:10:00"]),
        ("03:00", ["01:00:00", "03:00:00", "03:00:05"]),
    ],
)
def test_a_moved_run_keeps_its_due_time_and_runs_once_across_restarts(sim, to, starts):
    sim.add("job", HOURLY, takes=5, latest=timedelta(minutes=5))
    sim.scheduler.move("job", at(to), at("02:00"))
    for _ in range(8):
        sim.start()
        sim.run_for(minutes=26)
        sim.quit()
    assert sim.starts() == starts
    assert [run.due for run in sim.started if run.moved_to] == [at("02:00")]


def test_a_moved_run_is_not_overtaken_after_sleep(sim, job):
    job.move("job", at("01:30"))
    sim.start()
    sim.clock.sleep(hours=3.5)
    sim.run_for(minutes=5)
    assert sorted(sim.history("job")) == [
        "01:00:00 succeeded",
        "02:00:00 missed",
        "03:00:00 succeeded",
    ]


def test_a_moved_run_is_missed_by_a_task_that_skips_missed_runs(sim):
    sim.add("job", At(at("01:00")), missed="skip")
    sim.scheduler.move("job", at("01:30"))
    sim.clock.sleep(hours=2)
    sim.start()
    assert (sim.history("job"), sim.told()[-1]) == (["01:00:00 missed"], "job did not run")


def test_its_retries_and_followers_count_from_its_new_time(sim):
    soon = timedelta(minutes=10)
    sim.add("job", At(at("01:00")), outcome=FAILURE, retries=1, latest=soon)
    sim.add("next", After("job", "always"), latest=soon)
    sim.scheduler.move("job", at("05:00"))
    sim.start()
    sim.run_for(hours=6)
    assert (len(sim.starts("job")), sim.history("next")) == (2, ["01:00:00 succeeded"])


def test_unskip_takes_back_a_skip_and_a_move(sim, job):
    job.skip("job")
    job.move("job", at("00:10"))
    assert [job.unskip("job", at("00:10")).due, job.unskip("job").due] == [at("02:00"), at("01:00")]
    sim.start()
    sim.run_for(hours=2)
    assert sim.starts() == ["01:00:00", "02:00:00"]


def test_a_move_whose_own_time_has_passed_can_be_skipped_but_not_taken_back(sim, job):
    job.move("job", at("01:50"))
    sim.start()
    sim.run_for(minutes=70)
    with pytest.raises(InputError, match="Move it again, or skip it"):
        job.unskip("job")
    job.skip("job")
    sim.run_for(minutes=45)
    assert sim.history("job") == ["01:00:00 skipped"]


def test_a_move_outlasts_an_edit_of_the_triggers_and_a_pause(sim, job):
    job.move("job", at("02:10"))
    job.skip("job", at("03:00"))
    sim.start()
    job.pause("job", until=at("02:05"))
    job.replace(Task("job", Cron("30 * * * *"), JOB))
    sim.run_for(hours=3.1)
    assert (sim.starts(), sim.history("job")[-1]) == (
        ["02:10:00", "02:30:00"],
        "02:30:00 succeeded",
    )


def test_a_run_whose_new_time_falls_in_a_pause_is_skipped(sim, job):
    job.move("job", at("00:20"))
    job.pause("job", until=at("00:30"))
    sim.start()
    sim.run_for(hours=1.5)
    assert (sim.history("job"), sim.starts()) == (["01:00:00 skipped"], [])


def test_a_skipped_one_off_is_done_and_needs_no_attention(sim):
    sim.add("job", At(at("01:00")))
    sim.scheduler.skip("job")
    assert sim.scheduler.task("job").state == "active"
    sim.start()
    sim.run_for(hours=2)
    record = sim.scheduler.task("job")
    assert (record.state, record.needs_attention, sim.told()) == ("done", False, [])


def test_a_moved_one_off_that_is_given_a_new_time_runs_only_then(sim):
    sim.add("job", At(at("01:00")))
    sim.scheduler.move("job", at("02:00"))
    sim.scheduler.replace(Task("job", At(at("03:00")), JOB))
    sim.start()
    sim.run_for(hours=4)
    assert sim.starts() == ["03:00:00"]


def change(**undo):
    return Sql("${secret:ads}", "DELETE FROM ads WHERE id = 1", **undo)


def test_run_now_takes_the_place_of_a_moved_change(sim):
    sim.add("job", At(at("01:00")), change(), outcome=CHANGED)
    sim.scheduler.move("job", at("03:00"))
    sim.start()
    sim.run_for(hours=2)
    sim.scheduler.run_now("job")
    sim.run_for(hours=2)
    assert (sim.starts(), sim.scheduler.task("job").state) == (["02:00:00"], "done")


def test_a_moved_change_is_in_force_for_as_long_from_its_new_time(sim):
    sim.add("job", At(at("01:00")), change(undo_after=timedelta(hours=1)), outcome=CHANGED)
    sim.scheduler.move("job", at("03:00"))
    sim.start()
    sim.run_for(hours=5)
    assert sim.starts() == ["03:00:00", "04:00:00"]


def test_a_change_cannot_be_moved_past_its_undo(sim):
    sim.add("job", At(at("01:00")), change(undo_at=at("02:00")))
    with pytest.raises(InputError, match="to be undone Mon 4 Jan 2027 02:00"):
        sim.scheduler.move("job", at("02:00"))


@pytest.mark.parametrize("hours", [24, 24 * 3653])
def test_skips_moves_and_planned_pauses_are_still_to_come_after_a_wrong_clock(sim, job, hours):
    job.skip("job")
    job.move("job", at("02:30"))
    job.pause("job", start=at("03:00"), until=at("04:00"))
    sim.start()
    for sign in (1, -1):
        sim.clock.jump(hours=sign * hours)
        sim.run_for(seconds=5)
    assert job.task("job").state == "active"
    sim.run_until(at("04:01").isoformat())
    assert sim.starts() == ["02:30:00", "04:00:00"]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (lambda job: job.skip("job", at("01:30")), "not due Mon 4 Jan 2027 01:30. The due time af"),
        (lambda job: job.skip("job", utc("2027-01-03")), "has passed"),
        (lambda job: job.skip("job", utc("2027-01-05")), ": The task leaves out"),
        (lambda job: job.move("job", utc("2027-01-03")), "is in the past"),
        (lambda job: job.move("job", utc("2027-01-05T10:00")), "cannot start Tue 5 Jan 2027 10:00"),
        (lambda job: job.unskip("job"), "has no skipped or moved time to come"),
        (lambda job: job.pause("job", start=at("02:00"), until=at("01:00")), "must end after"),
    ],
)
def test_a_time_that_cannot_be_meant_is_refused(sim, how, message):
    sim.add("job", HOURLY, except_="2027-01-05")
    before = sim.scheduler.task("job")
    with pytest.raises(InputError, match=message):
        how(sim.scheduler)
    assert sim.scheduler.task("job") == before


def test_a_planned_pause_begins_and_ends_by_itself(sim, job):
    job.pause("job", start=at("02:00"), until=at("04:00"))
    sim.start()
    sim.run_for(hours=2.5)
    assert job.task("job").state == "paused"
    sim.run_for(hours=2)
    assert sim.history("job") == ["01:00:00 succeeded", "02:00:00 skipped x2", "04:00:00 succeeded"]


def test_planned_pauses_that_pass_during_sleep_are_on_record(sim, job):
    job.pause("job", start=at("02:00"), until=at("03:30"))
    job.pause("job", start=at("04:30"), until=at("05:30"))
    sim.start()
    sim.clock.sleep(hours=6.5)
    sim.run_for(minutes=5)
    assert sim.history("job") == [
        "01:00:00 missed",
        "02:00:00 skipped x2",
        "04:00:00 missed",
        "05:00:00 skipped",
        "06:00:00 succeeded",
    ]


@pytest.mark.parametrize(
    ("missed", "before"),
    [
        ("once", ["01:00:00 missed", "02:00:00 succeeded"]),
        ("all", ["01:00:00 succeeded", "02:00:00 succeeded"]),
        ("skip", ["01:00:00 missed x2"]),
    ],
)
def test_what_was_due_before_a_pause_that_was_slept_through_follows_the_policy(sim, missed, before):
    sim.add("job", Cron("0 * * * *"), missed=missed)
    sim.scheduler.pause("job", start=at("03:00"), until=at("04:30"))
    sim.start()
    sim.clock.sleep(hours=4.75)
    sim.run_for(minutes=5)
    assert sim.history("job") == [*before, "03:00:00 skipped x2"]


def test_a_run_that_was_moved_to_before_a_pause_that_was_slept_through_catches_up(sim, job):
    job.move("job", at=at("01:00"), to=at("01:30"))
    job.pause("job", start=at("02:00"), until=at("02:30"))
    sim.start()
    sim.clock.sleep(hours=2.75)
    sim.run_for(minutes=5)
    assert sim.history("job") == ["01:00:00 succeeded", "02:00:00 skipped"]


def test_resume_ends_the_pause_in_force_and_then_those_that_are_planned(job):
    job.pause("job", start=at("01:00"))
    job.pause("job")
    job.resume("job")
    assert job.task("job").progress.next_due is None
    job.resume("job")
    assert job.task("job").progress.next_due == at("01:00")


def test_plans_go_to_another_store_and_a_time_run_early_does_not_run_there(sim, job, tmp_path):
    job.move("job", at("00:10"))
    job.skip("job", at("02:00"))
    job.move("job", at("03:30"), at("03:00"))
    job.pause("job", start=at("04:00"))
    sim.start()
    sim.run_for(minutes=20)
    record, other = job.task("job"), Simulation(tmp_path / "other", sim.clock)
    other.scheduler.save([Saving(record.task, plans=record.progress.plans)])
    other.start()
    other.run_for(hours=6)
    other.crash()
    assert other.starts() == ["03:30:00"]


@pytest.fixture
def travelled(simulate):
    sim = simulate(VirtualClock("2027-01-04T12:00", "Europe/Berlin"))
    sim.add("job", Cron("0 9 * * *"))
    sim.scheduler.skip("job", utc("2027-01-05T08:00"))
    sim.scheduler.move("job", utc("2027-01-06T20:00"), utc("2027-01-06T08:00"))
    sim.clock.zone_name = "America/New_York"
    return sim


def test_a_forecast_in_a_new_zone_has_the_skips_and_moves_at_the_same_time_of_day(travelled):
    found = travelled.scheduler.forecast("job", start=utc("2027-01-05"), end=utc("2027-01-07"))
    assert [(each.due, each.starts) for each in found] == [
        (utc("2027-01-05T14:00"), None),
        (utc("2027-01-06T14:00"), utc("2027-01-06T20:00")),
    ]


@pytest.mark.usefixtures("steady_clock")
def test_skips_and_moves_follow_the_task_into_a_new_zone(travelled):
    travelled.start()
    travelled.run_for(days=3, hours=3)
    assert [(run.due, run.state) for run in travelled.scheduler.runs("job")][::-1] == [
        (utc("2027-01-04T14:00"), "succeeded"),
        (utc("2027-01-05T14:00"), "skipped"),
        (utc("2027-01-06T14:00"), "succeeded"),
        (utc("2027-01-07T14:00"), "succeeded"),
    ]
