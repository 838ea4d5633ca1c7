from datetime import timedelta

import pytest

from runbell import At, Cron, Every, RunState, Watch
from runbell.model.run import Outcome
from runbell.notifications.notifier import gathered
from tests.simulation import FAILURE, FOR_EVER, SUCCESS
from tests.support import seconds, utc

MINUTELY = Cron("* * * * *")


def of_the_task(titles):
    return [title for title in titles if title.startswith("job")]


def test_a_failing_task_is_told_of_once_then_daily_then_on_recovery(sim):
    sim.add("job", MINUTELY, outcome=FAILURE)
    sim.start()
    sim.run_for(minutes=5)
    assert sim.told() == ["job failed"]
    sim.clock.sleep(hours=23, minutes=54)
    sim.run_for(seconds=110)
    assert of_the_task(sim.told()) == ["job failed"]
    sim.run_for(minutes=3)
    sim.outcomes["job"] = SUCCESS
    sim.run_for(minutes=3)
    assert of_the_task(sim.told()) == ["job failed", "job is still failing", "job has recovered"]
    assert not sim.scheduler.task("job").needs_attention


def test_a_failure_notice_has_the_reason_the_last_line_and_the_run(sim):
    outcome = Outcome(RunState.FAILED, "It exited with code 2.", last_line="disk full")
    sim.add("job", MINUTELY, outcome=outcome)
    sim.start()
    sim.run_for(minutes=1)
    (notice,) = sim.scheduler.notices()
    assert (notice.body, notice.run_number) == ("It exited with code 2.\ndisk full", 1)


def test_a_failure_is_not_told_again_after_a_restart(sim):
    sim.add("job", MINUTELY, outcome=FAILURE)
    for _ in range(2):
        sim.start()
        sim.run_for(minutes=1)
        sim.quit()
    assert sim.told() == ["job failed"]


def test_a_failure_that_a_retry_mends_is_not_told(sim):
    sim.add("job", At(utc("2027-01-04T00:00:01")), outcome=FAILURE, retries=1)
    sim.start()
    sim.run_for(seconds=2)
    sim.outcomes["job"] = SUCCESS
    sim.run_for(minutes=1)
    assert sim.told() == []


def test_a_failure_is_told_if_its_retry_can_never_come(sim):
    sim.add("job", Every(seconds(10)), outcome=FAILURE, retries=5)
    sim.start()
    sim.run_for(minutes=1)
    assert sim.told() == ["job failed"]


def test_always_tells_of_each_run_and_never_of_none(sim):
    sim.add("loud", MINUTELY, notify="always")
    sim.add("quiet", MINUTELY, notify="never", outcome=FAILURE)
    sim.start()
    sim.run_for(minutes=2)
    assert sim.told() == ["loud succeeded"] * 2


def test_a_run_that_blocks_the_next_is_told_of_once(sim):
    sim.add("job", MINUTELY, takes=FOR_EVER)
    sim.start()
    sim.run_for(minutes=5)
    assert sim.told() == ["job is still running"]


def test_no_success_for_a_while_is_told_when_asked_for(sim):
    sim.add("job", Cron("0 0 1 1 *"), warn_after=timedelta(hours=48))
    sim.start()
    sim.clock.sleep(hours=47, minutes=59)
    sim.run_for(seconds=59)
    assert sim.told() == []
    sim.run_for(minutes=5)
    assert sim.told() == ["job has had no success for 2 days"]


def test_no_success_is_not_told_if_the_catch_up_succeeds(sim):
    sim.add("job", Cron("@daily"), warn_after=timedelta(hours=48))
    sim.start()
    sim.clock.sleep(days=5, hours=1)
    sim.run_for(minutes=1)
    assert of_the_task(sim.told()) == []


def test_a_wake_gets_one_summary_however_many_tasks_were_due(sim):
    for number in range(300):
        sim.add(f"job {number}", Cron("0 * * * *"))
    sim.start()
    sim.clock.sleep(hours=3, minutes=30)
    sim.run_for(minutes=1)
    (notice,) = sim.scheduler.notices()
    assert notice.title == "Catching up on 300 runs; 600 runs missed"
    assert notice.body == (
        "The computer was asleep from Mon 4 Jan 2027 00:00 to Mon 4 Jan 2027 03:30. "
        "Due in that time: job 0, job 1, job 2 and 297 more."
    )


def missed_on_record(sim):
    return sum(run.count for run in sim.scheduler.runs() if run.state is RunState.MISSED)


def restart_after(sim, **length):
    sim.start()
    sim.quit()
    sim.clock.sleep(**length)
    sim.start()


@pytest.mark.parametrize(
    ("when", "policies", "title", "missed"),
    [
        (Every(seconds(5)), {}, "Catching up on 1 run; 731 runs missed", 731),
        (MINUTELY, {}, "Catching up on 1 run; 60 runs missed", 60),
        (MINUTELY, {"jitter": seconds(30)}, "Catching up on 1 run; 60 runs missed", 60),
        (Cron("@hourly"), {"latest": seconds(55)}, "1 run missed", 1),
    ],
)
def test_the_summary_counts_what_is_missed_while_catching_up_waits(
    sim, when, policies, title, missed
):
    sim.add("job", when, **policies)
    restart_after(sim, hours=1, seconds=49)
    sim.run_for(minutes=1)
    assert (sim.told(), missed_on_record(sim)) == ([title], missed)


def test_the_summary_does_not_wait_if_nothing_can_change_it(sim):
    sim.add("job", Cron("@hourly"))
    restart_after(sim, hours=2, minutes=30)
    sim.run_for(seconds=1)
    assert sim.told() == ["Catching up on 1 run; 1 run missed"]


def test_a_summary_that_waits_is_not_lost_to_another_sleep_or_a_quit(sim):
    sim.add("job", MINUTELY)
    restart_after(sim, hours=1, seconds=49)
    sim.run_for(seconds=1)
    assert sim.told() == []
    sim.clock.sleep(minutes=10)
    sim.run_for(seconds=1)
    sim.quit()
    assert sim.told() == [f"Catching up on 1 run; {count} runs missed" for count in (59, 10)]
    assert missed_on_record(sim) == 69


def test_a_wake_with_nothing_due_is_not_told(sim):
    sim.add("job", Cron("0 12 * * *"))
    sim.start()
    sim.clock.sleep(hours=8)
    sim.run_for(minutes=1)
    assert sim.told() == []


def test_dismissed_notices_go_and_later_ones_stay(sim):
    sim.add("job", MINUTELY, notify="always")
    sim.start()
    sim.run_for(minutes=3)
    sim.scheduler.dismiss_notices(sim.scheduler.notices()[1])
    assert [notice.run_number for notice in sim.scheduler.notices()] == [3]


def test_a_failure_is_told_when_its_retry_is_too_late_to_start(sim):
    sim.add("job", Cron("1 * * * *"), outcome=FAILURE, retries=5, latest=seconds(60))
    sim.start()
    sim.run_for(minutes=3)
    assert sim.told() == ["job failed"]


def test_a_one_offs_failure_is_told_even_after_a_failed_trial(sim):
    sim.add("job", At(utc("2027-01-04T00:01")), outcome=FAILURE)
    sim.start()
    sim.scheduler.run_now("job")
    sim.run_for(minutes=2)
    assert sim.told() == ["job failed"] * 2


def test_a_flood_is_folded_into_one_notification_but_reminders_keep_their_text(sim):
    for number in range(6):
        sim.add(f"bad {number}", MINUTELY, outcome=FAILURE)
        sim.add(f"tea {number}", MINUTELY, outcome=Outcome(RunState.SUCCEEDED, reminder="Tea"))
    sim.start()
    sim.run_for(minutes=1)
    *reminders, folded = gathered(sim.scheduler.notices())
    assert ([notice.body for notice in reminders], folded.title) == (
        ["Tea"] * 6,
        "6 notices from Runbell",
    )


def fail_with(sim, last_line, minutes):
    sim.outcomes["job"] = Outcome(RunState.FAILED, "It exited with code 1.", 1, last_line=last_line)
    sim.run_for(minutes=minutes)


def test_a_new_cause_of_failure_is_announced_at_most_hourly(sim):
    sim.add("job", Every(seconds(600)))
    sim.start()
    fail_with(sim, "No space left on device", 10)
    fail_with(sim, "Permission denied", 10)
    fail_with(sim, "Connection refused", 50)
    assert sim.told() == ["job failed", "job failed for a new reason"]
    sim.run_for(minutes=10)
    assert sim.scheduler.notices()[0].body == "It exited with code 1.\nConnection refused"


def test_a_time_or_an_id_in_the_message_is_no_new_cause(sim):
    sim.add("job", Every(seconds(600)))
    sim.start()
    fail_with(sim, "00:10:00 request a81f failed with 503", 10)
    fail_with(sim, "00:20:00 request 07c2 failed with 503", 10)
    assert len(sim.told()) == 1
    fail_with(sim, "00:30:00 request 9d11 failed with 401", 10)
    assert len(sim.told()) == 2


def test_a_one_off_whose_retry_a_pause_cancels_is_said_to_have_failed(sim):
    sim.add("job", At(utc("2027-01-04T00:01")), outcome=FAILURE, retries=1)
    sim.start()
    sim.run_for(seconds=61)
    sim.scheduler.pause("job")
    sim.scheduler.resume("job")
    assert sim.told() == ["job failed"]


def test_a_file_that_fails_is_told_first_and_named_when_it_recovers(sim, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    sim.add("job", Watch(inbox, each_file=True))
    sim.start()
    sim.run_for(seconds=5)

    def drop(name, outcome):
        sim.outcomes["job"] = outcome
        (inbox / name).write_text(str(outcome))
        sim.run_for(seconds=5)

    drop("bad.pdf", FAILURE)
    drop("good.pdf", SUCCESS)
    assert sim.scheduler.why("job").startswith('It has failed for "bad.pdf". ')
    drop("bad.pdf", SUCCESS)
    (recovery,) = (n for n in sim.scheduler.notices() if n.title == "job has recovered")
    assert recovery.body.startswith('The file is "bad.pdf". The run due ')


def test_a_failure_whose_retry_was_slept_through_is_told_with_its_cause(sim):
    down = Outcome(RunState.FAILED, "The answer was 503.")
    sim.add("job", Cron("*/5 * * * *"), outcome=down, retries=2, retry_delay=timedelta(minutes=1))
    sim.start()
    sim.run_for(seconds=320)
    assert sim.told() == []
    sim.clock.sleep(minutes=6)
    sim.run_for(seconds=6)
    [told] = [notice.body for notice in sim.scheduler.notices() if notice.title == "job failed"]
    assert told.startswith("The answer was 503. Its retry did not start.")
