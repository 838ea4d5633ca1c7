import pytest

from runbell import After, At, Call, Cron, Every, Task
from tests.simulation import FAILURE, FOR_EVER, JOB
from tests.support import ended, seconds, utc

HOURLY = Cron("0 * * * *")
ONE = At(utc("2027-01-04T01:00"))


def add_backup(sim, when=HOURLY, **first):
    sim.add("dump", when, **first)
    sim.add("compress", After("dump"))
    sim.add("copy", After("compress"))


def last(sim, name):
    return sim.scheduler.task(name).last


def test_each_step_after_a_failure_names_the_step_at_fault(either):
    add_backup(either)
    either.start()
    either.run_until("2027-01-04T01:30")
    either.outcomes["dump"] = FAILURE
    either.run_until("2027-01-04T02:30")
    dump, compress, copy = (last(either, name) for name in ("dump", "compress", "copy"))
    assert either.history("copy") == ["01:00:00 succeeded", "02:00:00 skipped"]
    assert (compress.parent, copy.parent, copy.at_fault) == (dump.id, compress.id, dump.id)
    assert either.scheduler.why("copy").startswith(
        'Due Mon 02:00. It was skipped. The earlier step "dump" failed.'
    )
    assert either.told() == ["dump failed"]


@pytest.mark.parametrize(
    ("policies", "act", "words"),
    [
        ({"outcome": FAILURE, "retries": 2}, lambda sim: None, "failed"),
        ({"takes": FOR_EVER, "timeout": seconds(5)}, lambda sim: None, "timed out"),
        ({"takes": FOR_EVER}, lambda sim: sim.scheduler.stop_run("dump"), "was stopped"),
        ({"takes": FOR_EVER}, lambda sim: (sim.crash(), sim.start()), "was interrupted"),
    ],
)
def test_every_bad_end_gives_one_record(sim, policies, act, words):
    add_backup(sim, ONE, **policies)
    sim.start()
    sim.run_until("2027-01-04T01:00:10")
    act(sim)
    sim.run_for(minutes=10)
    assert [r.reason for r in sim.scheduler.runs("copy")] == [f'The earlier step "dump" {words}.']


def test_a_time_that_is_skipped_on_request_or_paused_is_on_record_downstream(sim):
    add_backup(sim)
    sim.scheduler.skip("dump")
    sim.start()
    sim.run_until("2027-01-04T01:30")
    sim.scheduler.pause("dump", until=utc("2027-01-04T04:30"))
    sim.run_until("2027-01-04T05:30")
    assert sim.history("copy") == ["01:00:00 skipped", "02:00:00 skipped x3", "05:00:00 succeeded"]


def test_a_paused_step_is_at_fault_for_those_after_it(sim):
    add_backup(sim)
    sim.scheduler.pause("compress")
    sim.start()
    sim.run_until("2027-01-04T03:30")
    assert sim.history("copy") == ["01:00:00 skipped x3"]
    assert last(sim, "copy").reason == 'The earlier step "compress" was skipped.'


def test_the_run_that_catches_up_is_each_steps_last_word(either):
    add_backup(either, Every(seconds(1)))
    either.start()
    either.clock.sleep(minutes=10)
    either.run_for(seconds=15.5)
    missed, *runs = either.history("dump")
    assert missed.startswith("00:00:01 missed x6")
    assert either.history("copy") == [missed.replace("missed", "skipped"), *runs]
    assert last(either, "copy").state == "succeeded"


def test_a_follower_that_waits_for_a_failure_has_no_record_of_a_success(sim):
    sim.add("dump", HOURLY)
    sim.add("alarm", After("dump", "failure"))
    sim.add("page", After("alarm", "always"))
    sim.scheduler.skip("dump")
    sim.start()
    sim.run_for(hours=3)
    assert sim.history("alarm") == sim.history("page") == []


def test_overlap_skips_neither_flood_a_follower_nor_hide_its_result(either):
    add_backup(either, Every(seconds(1)), takes=9.5)
    either.start()
    either.run_for(seconds=18)
    assert either.history("copy") == [
        "00:00:02 skipped x9",
        "00:00:01 succeeded",
        "00:00:12 skipped x7",
    ]
    assert last(either, "copy").state == "succeeded"


@pytest.mark.usefixtures("steady_clock")
def test_a_parent_that_hangs_does_not_leave_yesterdays_success_showing(sim):
    add_backup(sim, Cron("0 2 * * *"))
    sim.start()
    sim.run_for(days=1)
    sim.takes["dump"] = FOR_EVER
    sim.run_for(days=2)
    assert last(sim, "copy").state == "skipped"


@pytest.mark.parametrize(
    ("failing", "state"),
    [(["left"], "succeeded"), (["left", "right"], "skipped"), (["top"], "skipped")],
)
@pytest.mark.usefixtures("steady_clock")
def test_a_follower_of_any_is_skipped_only_when_no_parent_can_set_it_off(either, failing, state):
    either.add("top", ONE)
    either.add("left", After("top"))
    either.add("right", After("top"), takes=60)
    either.add("bottom", [After("left"), After("right")])
    either.outcomes |= dict.fromkeys(failing, FAILURE)
    either.start()
    either.run_for(hours=2)
    assert either.history("bottom") == [f"01:00:00 {state}"]
    assert either.scheduler.task("bottom").progress.joins == ()


def test_a_follower_that_runs_by_its_own_clock_then_has_no_false_record(sim):
    sim.add("parent", ONE, outcome=FAILURE, takes=5)
    sim.add("job", [After("parent"), ONE])
    sim.add("next", After("job"))
    sim.start()
    sim.run_for(hours=2)
    assert sim.history("job") == sim.history("next") == ["01:00:00 succeeded"]


@pytest.mark.parametrize(
    ("other", "history"),
    [
        ("0 3 * * *", ["01:00:00 skipped x4", "03:00:00 succeeded"]),
        ("0 1 * * *", ["01:00:00 succeeded", "02:00:00 skipped x4"]),
        ("30 3 * * *", ["01:00:00 skipped x5", "03:30:00 succeeded"]),
    ],
)
@pytest.mark.parametrize("is_other_first", [True, False])
@pytest.mark.usefixtures("steady_clock")
def test_a_follower_of_any_has_a_record_of_the_times_that_no_parent_ran(
    sim, other, history, is_other_first
):
    sim.add("hourly", Cron("0 1-5 * * *"))
    sim.add("other", Cron(other), takes=0 if is_other_first else 5 * 3600)
    sim.add("job", [After("hourly"), After("other")])
    sim.scheduler.pause("hourly", until=utc("2027-01-04T05:30"))
    sim.start()
    sim.run_for(hours=12)
    assert sorted(sim.history("job")) == history
    (run,) = (each for each in sim.started if each.task == "job")
    assert "succeeded" in sim.scheduler.why("job", run.due)


def test_a_follower_of_any_reads_only_the_end_of_its_history(sim, monkeypatch):
    sim.add("a", Every(seconds(2)))
    sim.add("b", Every(seconds(3)), outcome=FAILURE)
    sim.add("job", [After("a"), After("b")])
    sim.start()
    sim.run_for(minutes=2)
    store, read = sim.deployment.store, []
    runs = store.runs
    monkeypatch.setattr(store, "runs", lambda *args: read.append(runs(*args)) or read[-1])
    sim.run_for(seconds=12)
    assert (len(sim.history("job")), max(map(len, read))) == (88, 8)


def test_an_edit_that_renames_and_retimes_a_step_reaches_its_followers(either):
    add_backup(either)
    either.add("last", [After("dump"), After("copy")], join="all")
    either.clock.tick(seconds(5400))
    either.scheduler.replace(Task("export", Cron("@daily"), JOB), "dump")
    for name in ("compress", "copy", "last"):
        assert either.history(name) == ["01:00:00 skipped"]
        assert last(either, name).reason == 'The earlier step "dump" was missed.'


def test_a_paused_follower_of_any_has_one_record_of_a_moved_time(sim):
    sim.add("top", ONE)
    sim.add("middle", After("top"), takes=60)
    sim.add("bottom", [After("top"), After("middle")])
    sim.scheduler.move("top", utc("2027-01-04T00:30"))
    sim.scheduler.pause("bottom")
    sim.start()
    sim.run_for(hours=2)
    assert sim.history("bottom") == ["01:00:00 skipped"]


@pytest.mark.parametrize(
    ("join", "after", "schedule"),
    [
        ("all", '"a" and "b"', '"a" succeeds and "b" ends'),
        ("any", "one of the tasks that it follows", '"a" succeeds; and after "b" ends'),
    ],
)
def test_why_tells_a_join_of_all_from_one_of_any(sim, join, after, schedule):
    sim.add("a", ONE)
    sim.add("b", ONE)
    sim.add("both", [After("a"), After("b", "always")], join=join)
    sim.start()
    sim.run_until("2027-01-04T01:30")
    why = sim.scheduler.why("both")
    assert why.startswith(f"Due Mon 01:00, after {after}.")
    assert why.endswith(f"It is due after {schedule}.")


def test_why_says_once_that_a_step_waits_for_a_scheduler(scheduler):
    scheduler.add(Task("dump", HOURLY, Call("os:getpid")), Task("copy", After("dump"), JOB))
    ended(scheduler, scheduler.run_now("dump"))
    assert scheduler.why("copy").endswith(" It is waiting, because Runbell is not running.")
