from random import Random

import pytest
from msgspec.structs import replace

from runbell import After, At, Cron, InputError, RunState
from runbell.model.run import Outcome
from runbell.model.values import Values
from runbell.planning import lifecycle
from tests.simulation import FAILURE, FOR_EVER, SUCCESS, Team
from tests.support import seconds, utc

HOURLY = Cron("0 * * * *")
ONE = At(utc("2027-01-04T01:00"))


def giving(**texts):
    return Outcome(RunState.SUCCEEDED, values=Values(texts))


def add_diamond(sim, when=ONE, slow=60):
    sim.add("top", when)
    sim.add("left", After("top"))
    sim.add("right", After("top"), takes=slow)
    sim.add("join", [After("left"), After("right")], join="all")


def add_pair(sim, first, second):
    sim.add("a", Cron(first))
    sim.add("b", Cron(second), takes=60)
    sim.add("join", [After("a"), After("b")], join="all")


def edit(sim, name, /, **fields):
    sim.scheduler.replace(replace(sim.scheduler.task(name).task, **fields), name)


def test_a_join_names_what_it_waits_for_and_then_runs_once(either):
    add_diamond(either)
    either.outcomes |= {"left": giving(a="1"), "right": giving(b="2")}
    either.start()
    either.run_until("2027-01-04T01:00:30")
    assert either.scheduler.task("join").awaited_parents == ["right"]
    assert 'It is waiting for "right".' in either.scheduler.why("join")
    either.run_for(hours=1)
    (run,) = either.scheduler.runs("join")
    assert (either.starts("join"), run.received.texts) == (["01:01:00"], {"a": "1", "b": "2"})
    assert run.parents == ("3-1", "2-1")
    assert either.scheduler.task("join").progress.joins == ()


def test_half_a_join_that_a_removal_dropped_is_run_again_only_from_a_parent(sim):
    add_diamond(sim)
    sim.outcomes |= {"left": giving(a="1"), "right": giving(b="2")}
    sim.start()
    sim.run_until("2027-01-04T01:00:30")
    sim.scheduler.remove("join")
    sim.run_for(hours=1)
    sim.scheduler.restore("join")
    with pytest.raises(InputError, match="Run one of those again"):
        sim.scheduler.run_again("join")
    sim.scheduler.run_again("left")
    sim.run_for(minutes=5)
    run = sim.scheduler.runs("join")[0]
    assert (run.state, run.received.texts) == ("succeeded", {"a": "1", "b": "2"})


def test_half_a_join_survives_a_crash(sim):
    add_diamond(sim)
    edit(sim, "right", safe_to_repeat=True)
    sim.start()
    sim.run_until("2027-01-04T01:00:30")
    sim.crash()
    sim.start()
    sim.run_for(hours=1)
    assert sim.history("join") == ["01:00:00 succeeded"]


def test_two_machines_join_each_due_time_once(tmp_path, redis_url):
    team = Team(tmp_path, redis_url)
    east, west = team.join("east"), team.join("west")
    east.add("top", Cron("*/5 * * * * *"))
    east.add("left", After("top"), host="east")
    east.add("right", After("top"), host="west")
    east.add("join", [After("left"), After("right")], join="all")
    east.start(), west.start()
    team.run_for(18)
    east.crash(), west.crash()
    assert east.history("join") == [f"00:00:{second:02} succeeded" for second in (5, 10, 15)]


@pytest.mark.parametrize("failing", [["top"], ["left"], ["right"], ["left", "right"]])
@pytest.mark.usefixtures("steady_clock")
def test_the_last_step_of_a_diamond_has_one_record_of_a_failure(either, failing):
    add_diamond(either)
    either.outcomes |= dict.fromkeys(failing, FAILURE)
    either.start()
    either.run_for(hours=2)
    (run,) = either.scheduler.runs("join")
    assert run.reason == f'The earlier step "{failing[0]}" failed.'
    assert either.scheduler.task("join").progress.joins == ()


def test_due_times_in_flight_together_keep_their_own_values(sim):
    add_diamond(sim, slow=10)
    sim.start()
    for number in range(30):
        sim.run_for(seconds=1)
        sim.scheduler.run_now("top", values={"n": number})
    sim.run_for(minutes=10)
    given = [run.received.texts for run in sim.started if run.task == "join"]
    assert given == [{"n": str(number)} for number in range(30)]


def test_the_halves_of_two_due_times_make_no_whole(sim):
    add_diamond(sim, HOURLY)
    sim.start()
    for left, right in ((FAILURE, SUCCESS), (SUCCESS, FAILURE)):
        sim.outcomes |= {"left": left, "right": right}
        sim.run_for(minutes=65)
    sim.scheduler.run_now("left")
    sim.run_for(minutes=5)
    assert sim.history("join") == ["01:00:00 skipped", "02:00:00 skipped"]


def test_a_backfill_joins_each_of_its_times(sim):
    add_diamond(sim, HOURLY)
    sim.start()
    sim.scheduler.backfill("top", utc("2027-01-03T01:00"), utc("2027-01-03T03:00"))
    sim.run_for(minutes=10)
    assert sim.history("join") == [f"0{hour}:00:00 succeeded" for hour in (1, 2, 3)]


@pytest.mark.usefixtures("steady_clock")
def test_parents_on_different_schedules_join_when_each_has_succeeded_since(either):
    add_pair(either, "10 * * * *", "30 2,5 * * *")
    either.start()
    either.run_until("2027-01-04T02:20")
    assert either.scheduler.task("join").awaited_parents == ["b"]
    assert len(either.scheduler.task("join").progress.joins) == 1
    either.run_until("2027-01-04T06:00")
    assert either.history("join") == ["02:30:00 succeeded", "05:30:00 succeeded"]


def test_a_success_still_counts_when_that_parent_has_failed_since(sim):
    add_pair(sim, "10 * * * *", "30 2 * * *")
    sim.start()
    sim.run_until("2027-01-04T00:30")
    sim.outcomes["a"] = FAILURE
    sim.run_until("2027-01-04T03:30")
    assert sim.history("join") == ["02:30:00 succeeded", "03:10:00 skipped"]


def test_a_join_gets_the_values_of_the_success_and_not_of_a_failure_since(either):
    add_pair(either, "10 * * * *", "30 2 * * *")
    either.start()
    for outcome in (giving(dump="old"), giving(dump="good")):
        either.outcomes["a"] = outcome
        either.run_for(hours=1)
    either.outcomes["a"] = Outcome(RunState.FAILED, values=Values({"dump": "half", "error": "1"}))
    either.run_for(hours=1)
    (run,) = either.scheduler.runs("join")
    assert (run.received.texts, run.parents) == ({"dump": "good"}, ("2-1", "1-2"))


def test_steps_that_are_each_run_by_hand_join(sim):
    add_diamond(sim, slow=0)
    sim.start()
    for name in ("left", "right"):
        sim.run_for(minutes=1)
        sim.scheduler.run_now(name)
    sim.run_for(minutes=1)
    assert sim.history("join") == ["00:02:00 succeeded"]


def test_equal_schedules_stay_in_step_after_a_failure(sim):
    add_pair(sim, "0 * * * *", "0 * * * *")
    sim.outcomes["a"] = FAILURE
    sim.start()
    sim.run_until("2027-01-04T01:30")
    sim.outcomes["a"] = SUCCESS
    sim.run_until("2027-01-04T03:30")
    assert sim.history("join") == ["01:00:00 skipped", "02:00:00 succeeded", "03:00:00 succeeded"]
    assert sim.starts("join") == ["02:01:00", "03:01:00"]


def test_schedules_that_coincide_wait_for_the_run_of_that_time(sim):
    add_pair(sim, "0 2 * * *", "0 * * * *")
    sim.start()
    sim.run_until("2027-01-04T03:30")
    assert sim.starts("join") == ["02:01:00"]


def test_a_run_on_request_makes_each_parent_succeed_anew(sim):
    add_pair(sim, "10 0 * * *", "30 0 * * *")
    sim.start()
    sim.run_until("2027-01-04T00:20")
    sim.scheduler.run_now("join")
    sim.run_for(hours=1)
    assert (sim.starts("join"), sim.scheduler.task("join").awaited_parents) == (["00:20:00"], ["a"])


def test_a_join_may_wait_for_a_task_and_for_its_follower(sim):
    add_diamond(sim)
    sim.add("last", [After("top"), After("join")], join="all")
    sim.start()
    sim.run_for(hours=2)
    assert (sim.history("last"), sim.starts("last")) == (["01:00:00 succeeded"], ["01:01:00"])


def test_a_join_that_waits_for_a_failure_has_no_record_of_a_success(sim):
    add_diamond(sim)
    edit(sim, "join", when=[After("left", "failure"), After("right")])
    sim.start()
    sim.run_for(hours=2)
    assert (sim.history("join"), sim.scheduler.task("join").progress.joins) == ([], ())


def test_a_success_that_arrives_after_its_interruption_completes_the_join(sim):
    add_diamond(sim, slow=FOR_EVER)
    sim.start()
    sim.run_until("2027-01-04T01:05")
    sim.crash()
    right = sim.scheduler.task("right")

    def finish(draft):
        store = sim.writer.store
        lifecycle.finish(draft, 1, SUCCESS, sim.clock.now(), store.run, store.versions)

    sim.writer.revise([right.id], finish)
    assert sim.history("join") == ["01:00:00 skipped", "01:00:00 waiting"]


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (lambda sim: edit(sim, "left", name="west"), "succeeded"),
        (lambda sim: edit(sim, "right", name="east"), "succeeded"),
        (lambda sim: edit(sim, "join", retries=1), "succeeded"),
        (
            lambda sim: edit(sim, "join", when=[After("left"), After("right", "always")]),
            "succeeded",
        ),
        (lambda sim: edit(sim, "join", when=[After("left", "always"), After("right")]), "skipped"),
        (lambda sim: edit(sim, "join", when=After("left")), "skipped"),
        (lambda sim: sim.scheduler.pause("join"), "skipped"),
    ],
)
@pytest.mark.usefixtures("steady_clock")
def test_an_edit_keeps_half_a_join_or_puts_it_on_record(sim, change, state):
    add_diamond(sim)
    sim.start()
    sim.run_until("2027-01-04T01:00:30")
    change(sim)
    sim.run_for(hours=1)
    assert sim.history("join") == [f"01:00:00 {state}"]
    assert sim.scheduler.task("join").progress.joins == ()


@pytest.mark.parametrize("links", [("top", "top:failure"), ("left", "alarm")])
def test_a_join_that_can_never_be_met_is_refused(sim, links):
    add_diamond(sim)
    sim.add("alarm", After("top", "failure"))
    with pytest.raises(InputError, match='"top" must both succeed and fail'):
        sim.add("never", list(map(After.of, links)), join="all")


@pytest.mark.parametrize("name", ["left", "west"])
def test_an_earlier_edit_that_leaves_a_join_no_way_to_be_met_is_refused(either, name):
    add_diamond(either)
    either.add("middle", After("left"))
    edit(either, "join", when=[After("middle"), After("right")])
    with pytest.raises(InputError, match=r'"join" would never run.*"top" must both succeed'):
        edit(either, "left", name=name, when=After("top", "failure"))
    assert either.scheduler.task("left").task.triggers == (After("top"),)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_each_due_time_reaches_each_join_once(sim, seed):
    chance, steps = Random(seed), {"b": "a", "c": "a", "d": "c", "e": "bd", "f": "bc", "g": "aef"}
    sim.add("a", Cron("*/10 * * * * *"))
    for name, parents in steps.items():
        sim.add(name, list(map(After, parents)), join="any" if name == "f" else "all")
    sim.start()
    for _ in range(30):
        name = chance.choice("abcdef")
        sim.takes[name] = chance.choice([0, 3, 25])
        sim.outcomes[name] = chance.choice([SUCCESS, SUCCESS, SUCCESS, FAILURE])
        sim.run_for(seconds=chance.randrange(1, 15))
        if chance.random() < 0.15:
            sim.crash()
            sim.clock.tick(seconds(chance.choice([0, 45])))
            sim.start()
    sim.scheduler.pause("a")
    sim.run_for(minutes=30)

    def times(name, state=None):
        runs = (run for run in sim.scheduler.runs(name) if state in (None, run.state))
        return sorted(run.due + seconds(10 * n) for run in runs for n in range(run.count))

    for name, parents in steps.items():
        combine = set.union if name == "f" else set.intersection
        due = combine(*(set(times(parent, "succeeded")) for parent in parents))
        assert sorted(run.due for run in sim.started if run.task == name) == sorted(due)
        assert (times(name), sim.scheduler.task(name).progress.joins) == (times("a"), ())
