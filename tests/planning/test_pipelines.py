import pytest

from runbell import After, At, Cron, Every, InputError
from tests.simulation import FAILURE, SUCCESS
from tests.support import seconds, utc

HOURLY = Cron("0 * * * *")
ONE = At(utc("2027-01-04T01:00"))


def add_backup(sim, **of_compress):
    sim.add("dump", HOURLY, takes=60)
    sim.add("compress", After("dump"), takes=60, **of_compress)
    sim.add("copy", After("compress"), takes=60)
    sim.start()


def add_diamond(sim):
    sim.add("top", HOURLY)
    sim.add("quick", After("top"))
    sim.add("slow", After("top"), takes=600)
    sim.add("bottom", [After("quick"), After("slow")], join="all")
    sim.start()


def shown(sim, name, run=None):
    """Each step as "copy 01:00 succeeded", or as "copy to_come" if it has no run."""
    return [
        f"{step.name} {step.run.due:%H:%M} {step.state}"
        if step.run
        else f"{step.name} {step.state}"
        for step in sim.scheduler.pipeline(name, run).steps
    ]


def oldest(sim, name):
    return sim.scheduler.runs(name)[-1]


def test_each_step_comes_under_the_last_of_its_parents(sim):
    sim.add("z", HOURLY)
    sim.add("y", After("z"))
    sim.add("alert", After("z", "failure"))
    sim.add("x", [After("y"), After("y", "failure")])
    sim.add("other", ONE)
    sim.add("end", [After("other"), After("x")])
    sim.add("stranger", HOURLY)
    steps = sim.scheduler.pipeline("alert").steps
    assert [(step.name, step.depth, step.after) for step in steps] == [
        ("z", 0, {}),
        ("y", 1, {"z": "success"}),
        ("x", 2, {"y": "always"}),
        ("alert", 1, {"z": "failure"}),
        ("other", 0, {}),
        ("end", 3, {"x": "success", "other": "success"}),
    ]
    assert shown(sim, "stranger") == ["stranger not_run"]


@pytest.mark.parametrize("name", ["dump", "compress", "copy"])
def test_a_step_that_is_still_to_come_does_not_show_its_last_success(sim, name):
    add_backup(sim)
    sim.run_until("2027-01-04T02:00:30")
    assert shown(sim, name) == ["dump 02:00 running", "compress to_come", "copy to_come"]
    assert sim.scheduler.pipeline(name).steps[2].reason == 'Waiting for "compress".'


@pytest.mark.parametrize("name", ["dump", "compress", "copy"])
@pytest.mark.usefixtures("steady_clock")
def test_an_earlier_run_of_any_step_brings_back_its_own_due_time(sim, name):
    add_backup(sim)
    sim.run_until("2027-01-04T01:30")
    sim.outcomes["compress"] = FAILURE
    sim.run_until("2027-01-04T10:30")
    assert shown(sim, name) == [
        "dump 10:00 succeeded",
        "compress 10:00 failed",
        "copy 10:00 skipped",
    ]
    assert shown(sim, "copy", oldest(sim, name)) == [
        "dump 01:00 succeeded",
        "compress 01:00 succeeded",
        "copy 01:00 succeeded",
    ]


def test_a_retry_stands_for_its_step_unless_the_failed_attempt_is_chosen(sim):
    add_backup(sim, retries=1, retry_delay=seconds(300), outcome=FAILURE)
    sim.run_until("2027-01-04T01:03")
    assert shown(sim, "dump")[1:] == ["compress 01:00 waiting", "copy to_come"]
    sim.outcomes["compress"] = SUCCESS
    sim.run_until("2027-01-04T01:30")
    assert shown(sim, "dump")[1:] == ["compress 01:00 succeeded", "copy 01:00 succeeded"]
    failed = oldest(sim, "compress")
    assert shown(sim, "dump", failed)[1:] == ["compress 01:00 failed", "copy not_run"]


def test_a_run_that_is_made_again_leads_the_graph_though_later_ones_have_run(sim):
    add_backup(sim, outcome=FAILURE)
    sim.run_until("2027-01-04T01:30")
    sim.outcomes["compress"] = SUCCESS
    sim.run_until("2027-01-04T02:30")
    failed = oldest(sim, "compress")
    sim.scheduler.run_again("compress", failed)
    sim.run_for(seconds=30)
    assert shown(sim, "copy") == ["dump 01:00 succeeded", "compress 01:00 running", "copy to_come"]
    sim.run_for(minutes=5)
    assert shown(sim, "copy")[1:] == ["compress 01:00 succeeded", "copy 01:00 succeeded"]
    assert shown(sim, "copy", failed)[1:] == ["compress 01:00 failed", "copy 01:00 skipped"]


def test_nothing_waits_for_a_step_that_runs_alone(sim):
    add_backup(sim)
    sim.run_until("2027-01-04T03:30")
    sim.scheduler.run_again("compress", oldest(sim, "compress"), alone=True)
    sim.run_for(seconds=30)
    copy = sim.scheduler.pipeline("compress").steps[2]
    assert (copy.state, copy.reason) == ("succeeded", "It followed an earlier attempt.")


def test_a_step_that_is_run_by_hand_has_no_steps_before_it(sim):
    add_backup(sim)
    sim.run_until("2027-01-04T01:30")
    sim.scheduler.run_now("compress")
    sim.run_for(minutes=5)
    assert shown(sim, "copy") == [
        "dump not_run",
        "compress 01:30 succeeded",
        "copy 01:30 succeeded",
    ]


def test_the_join_of_a_diamond_names_the_branch_that_it_waits_for(sim):
    add_diamond(sim)
    sim.run_until("2027-01-04T02:05")
    for name in ("top", "quick", "bottom"):
        assert shown(sim, name)[1:] == [
            "quick 02:00 succeeded",
            "slow 02:00 running",
            "bottom to_come",
        ]
    assert sim.scheduler.pipeline("top").steps[3].waits_for == ("slow",)
    assert shown(sim, "top", oldest(sim, "quick"))[2:] == [
        "slow 01:00 succeeded",
        "bottom 01:00 succeeded",
    ]


@pytest.mark.usefixtures("steady_clock")
def test_parents_on_different_schedules_show_the_runs_that_were_joined(sim):
    sim.add("early", Cron("0 1 * * *"))
    sim.add("late", Cron("0 2 * * *"))
    sim.add("both", [After("early"), After("late")], join="all")
    sim.start()
    sim.run_until("2027-01-05T01:30")
    assert shown(sim, "both") == ["early 01:00 succeeded", "late not_run", "both to_come"]
    assert sim.scheduler.pipeline("both").steps[2].waits_for == ("late",)
    for name in ("early", "late", "both"):
        steps = sim.scheduler.pipeline(name, oldest(sim, name)).steps
        assert [step.run.due for step in steps] == [
            utc(f"2027-01-04T{time}") for time in ("01:00", "02:00", "02:00")
        ]


def test_a_parent_whose_run_is_pruned_says_so(sim):
    add_backup(sim)
    sim.run_until("2027-01-04T03:30")
    sim.deployment.store.prune_history([sim.scheduler.task("dump").id], 1)
    sim.deployment.store.prune_history([sim.scheduler.task("copy").id], 1)
    assert shown(sim, "copy", oldest(sim, "compress")) == [
        "dump pruned",
        "compress 01:00 succeeded",
        "copy pruned",
    ]


def test_a_run_of_another_pipeline_is_refused(sim):
    sim.add("stranger", ONE)
    add_backup(sim)
    sim.run_for(hours=2)
    with pytest.raises(InputError, match='"stranger", which is not in a pipeline with "copy"'):
        sim.scheduler.pipeline("copy", oldest(sim, "stranger"))


def test_the_latest_run_reads_little_of_a_long_history(sim, monkeypatch):
    sim.add("first", Every(seconds(10)))
    sim.add("second", After("first"))
    sim.add("alert", After("second", "failure"))
    sim.start()
    sim.run_for(seconds=1005)
    store, limits = type(sim.deployment.store), []
    runs = store.runs
    monkeypatch.setattr(store, "runs", lambda *given: limits.append(given[2]) or runs(*given))
    assert shown(sim, "first")[1:] == ["second 00:16 succeeded", "alert not_run"]
    assert limits == [8, 8]


def forecast(sim, *names, start=None, end="2027-01-05T23:00"):
    found = sim.scheduler.forecast(*names, start=start and utc(start), end=utc(end))
    return [(each.task, f"{each.due:%d %H:%M}", bool(each.starts), each.after) for each in found]


def test_steps_are_forecast_after_their_parents_but_not_after_a_failure(sim):
    sim.add("dump", ONE)
    sim.add("compress", After("dump"))
    sim.add("alert", After("dump", "failure"))
    sim.add("tidy", After("compress", "always"))
    assert forecast(sim) == [
        ("dump", "04 01:00", True, ()),
        ("compress", "04 01:00", True, ("dump",)),
        ("tidy", "04 01:00", True, ("compress",)),
    ]
    assert forecast(sim, "tidy") == [("tidy", "04 01:00", True, ("compress",))]


def test_nothing_is_forecast_after_a_skipped_time_or_a_paused_step(sim):
    sim.add("dump", Cron("0 1 * * *"))
    sim.add("compress", After("dump"))
    sim.add("copy", After("compress"))
    sim.scheduler.skip("dump")
    sim.scheduler.pause("compress")
    assert forecast(sim, "compress", "copy") == [("compress", "05 01:00", False, ("dump",))]


@pytest.mark.parametrize("join", ["any", "all"])
@pytest.mark.parametrize("now", ["00:00:30", "00:01:30", "00:02:10", "00:06:45"])
@pytest.mark.usefixtures("steady_clock")
def test_the_forecast_of_a_step_with_several_parents_is_what_then_happens(sim, join, now):
    sim.add("early", Cron("1,6 * * * *"))
    sim.add("late", Cron("2,6,9 * * * *"), takes=30)
    sim.add("then", After("late"))
    sim.add("both", [After("early"), After("then")], join=join)
    sim.start()
    sim.run_until(f"2027-01-04T{now}")
    first, last = utc("2027-01-04T00:07"), utc("2027-01-04T01:12")
    expected = [each.due for each in sim.scheduler.forecast("both", start=first, end=last)]
    sim.run_until("2027-01-04T01:12")
    happened = [run.due for run in sim.started if run.task == "both" and run.due >= first]
    assert expected == happened != []
