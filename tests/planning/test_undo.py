"""Undo and changes for a while, on a virtual clock that begins on Monday at 00:00."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from runbell import (
    After,
    At,
    Cron,
    Ending,
    InputError,
    MainsPower,
    Remind,
    RunbellError,
    RunState,
    Sql,
    Task,
    UndoError,
)
from runbell.model.message import Say
from runbell.model.run import Outcome
from runbell.planning import lifecycle
from tests.simulation import CHANGED, FAILURE, SUCCESS
from tests.support import utc

HOUR = timedelta(hours=1)
CONFLICT = Outcome(RunState.FAILED, "1 row has been changed since.", is_final=True)


def at(time):
    return utc(f"2027-01-04T{time}")


def change(**fields):
    return Sql("${secret:ads}", "UPDATE ads SET live = 1 WHERE id = 1", **fields)


@pytest.fixture
def sim(simulate):
    return simulate(catch_up_delay="0s")


def add_advert(sim, *, outcome=CHANGED, **policies):
    sim.add("advert", At(at("00:10")), change(undo_at=at("00:30")), outcome=outcome, **policies)
    sim.start()


def edit(sim, **fields):
    task = sim.scheduler.task("advert").task
    sim.scheduler.replace(replace(task, action=replace(task.action, **fields)))


def test_a_change_for_a_while_is_not_done_until_it_is_undone(sim):
    add_advert(sim)
    sim.run_for(minutes=20)
    assert sim.scheduler.task("advert").state == "active"
    assert sim.scheduler.why("advert").endswith("is in force, and will be undone Mon 00:30.")
    sim.run_for(minutes=20)
    undo, made = sim.scheduler.runs("advert")
    assert sim.starts() == ["00:10:00", "00:30:00"]
    assert (undo.undoes, made.undone_by, sim.scheduler.task("advert").state) == (1, 2, "done")
    assert sim.scheduler.change_spans("advert") == [(at("00:10"), at("00:30"), made, undo)]
    assert sim.told() == []


@pytest.mark.parametrize("policies", [{}, {"missed": "skip"}, {"latest": timedelta(minutes=1)}])
def test_an_undo_catches_up_however_late_and_while_the_task_is_paused(sim, policies):
    add_advert(sim, **policies)
    sim.run_for(minutes=20)
    sim.scheduler.pause("advert")
    sim.crash()
    sim.clock.sleep(days=40)
    sim.start()
    assert sim.history("advert") == ["00:10:00 succeeded", "00:30:00 succeeded"]


def test_if_both_times_pass_while_runbell_is_off_neither_runs(sim):
    add_advert(sim)
    sim.quit()
    sim.clock.sleep(hours=1)
    sim.start()
    assert (sim.starts(), sim.history("advert")) == ([], ["00:10:00 missed"])
    assert sim.scheduler.why("advert").endswith("so neither it nor its undo ran.")
    assert "advert did not run" in sim.told()


def test_a_change_that_catches_up_is_undone_at_the_time_that_was_meant(sim):
    sim.add("advert", At(at("00:10")), change(undo_after=HOUR), outcome=CHANGED)
    sim.clock.sleep(minutes=40)
    sim.start()
    sim.run_for(hours=1)
    assert sim.starts() == ["00:40:00", "01:10:00"]


@pytest.mark.parametrize("outcome", [FAILURE, SUCCESS])
def test_a_run_that_changed_nothing_is_not_undone(sim, outcome):
    add_advert(sim, outcome=outcome)
    sim.run_for(minutes=40)
    assert (sim.starts(), sim.scheduler.task("advert").state) == (["00:10:00"], "done")


def test_an_interrupted_change_is_undone_in_case_it_was_made(sim):
    add_advert(sim, takes=60)
    sim.run_for(minutes=10, seconds=5)
    sim.crash()
    sim.start()
    sim.run_for(minutes=30)
    assert sim.history("advert") == ["00:10:00 interrupted", "00:30:00 succeeded"]
    assert sim.started[-1].recovers


def test_a_change_whose_result_arrives_after_its_undo_is_undone_again(sim):
    add_advert(sim, takes=60)
    sim.run_for(minutes=10, seconds=5)
    sim.crash()
    sim.start()
    sim.run_for(minutes=30)
    store, now = sim.deployment.store, sim.clock.now()
    sim.writer.revise(
        [1], lambda draft: lifecycle.finish(draft, 1, CHANGED, now, store.run, store.versions)
    )
    sim.run_for(minutes=2)
    assert [run.undoes for run in sim.started] == [None, 1, 1]


def test_a_one_off_whose_undo_failed_is_not_done_until_the_undo_is_cancelled(sim):
    add_advert(sim)
    sim.undo_outcomes["advert"] = CONFLICT
    sim.run_for(hours=1)
    record = sim.scheduler.task("advert")
    assert (record.state, record.needs_attention) == ("active", True)
    sim.scheduler.cancel_undo("advert")
    assert sim.scheduler.task("advert").state == "done"


def test_a_failed_undo_can_be_acknowledged_and_stays_failed(sim):
    add_advert(sim)
    sim.undo_outcomes["advert"] = CONFLICT
    sim.run_for(hours=1)
    (record,) = sim.scheduler.acknowledge("advert")
    assert (record.needs_attention, len(record.failed_undos)) == (False, 1)


def test_only_the_first_ten_failed_undos_are_held_on_to(sim):
    sim.add("advert", Cron("* * * * *"), change(undo_after=HOUR / 120), outcome=CHANGED)
    sim.undo_outcomes["advert"] = CONFLICT
    sim.start()
    sim.run_for(minutes=12, seconds=45)
    assert [each.number for each in sim.scheduler.task("advert").failed_undos] == [*range(1, 20, 2)]


def test_an_undo_that_waits_for_a_condition_is_announced(sim):
    action, needs = change(undo_after=HOUR / 2), [MainsPower()]
    sim.add("advert", Cron("0 * * * *"), action, outcome=CHANGED, needs=needs)
    sim.start()
    sim.run_for(minutes=70)
    sim.unmet.add(MainsPower())
    sim.run_for(minutes=25)
    assert sim.told() == ["advert is waiting for mains power"]


@pytest.mark.parametrize(
    ("is_put_forward_again", "undone"), [(False, "01:20:00"), (True, "01:10:00")]
)
def test_a_clock_that_is_set_back_a_year_does_not_prolong_a_change(
    sim, is_put_forward_again, undone
):
    sim.add("advert", At(at("00:10")), change(undo_after=HOUR), outcome=CHANGED)
    sim.start()
    sim.run_for(minutes=20)
    sim.clock.jump(days=-365)
    sim.run_for(seconds=10)
    if is_put_forward_again:
        sim.clock.jump(days=365)
    sim.run_for(minutes=65)
    assert sim.starts() == ["00:10:00", undone]


def test_only_a_timed_undo_is_retried(sim):
    add_advert(sim, retries=1)
    sim.undo_outcomes["advert"] = FAILURE
    sim.run_for(minutes=15)
    sim.scheduler.undo("advert")
    sim.run_for(minutes=30)
    assert sim.starts() == ["00:10:00", "00:15:00", "00:30:00", "00:30:30"]


def test_an_interrupted_undo_is_repeated_even_if_a_newer_time_is_due(sim):
    sim.add("advert", Cron("0 * * * *"), change(undo_after=HOUR / 2), outcome=CHANGED, takes=9)
    sim.start()
    sim.run_for(minutes=90, seconds=5)
    sim.crash()
    sim.clock.sleep(minutes=40)
    sim.start()
    sim.run_for(minutes=1)
    assert sim.history("advert")[1:] == [
        "01:30:00 interrupted",
        "01:30:00 succeeded",
        "02:00:00 succeeded",
    ]
    assert [run.undoes for run in sim.started] == [None, 1, 1, None]


def test_a_time_that_comes_while_the_change_is_in_force_is_skipped(sim):
    task = Task("advert", Cron("*/10 * * * *"), change(undo_after=timedelta(minutes=20)))
    assert any("before its change is undone" in text for text in sim.scheduler.warnings(task))
    sim.add("advert", task.when, task.action, outcome=CHANGED, overlap="allow")
    sim.start()
    sim.run_for(minutes=31)
    assert [(f"{run.due:%M}", run.undoes) for run in sim.started] == [
        ("10", None),
        ("30", 1),
        ("30", None),
    ]
    assert sim.history("advert")[1] == "00:20:00 skipped"


def test_an_undo_sets_off_no_follower(sim):
    add_advert(sim)
    sim.add("follower", After("advert", Ending.ALWAYS))
    sim.run_for(minutes=40)
    assert sim.history("follower") == ["00:10:00 succeeded"]


def test_a_timed_undo_that_fails_is_announced_and_stands_out_until_it_is_forced(sim):
    add_advert(sim, retries=3)
    sim.undo_outcomes["advert"] = CONFLICT
    sim.run_for(minutes=40)
    assert sim.told() == ["advert was not undone"]
    assert sim.scheduler.task("advert").needs_attention
    assert "is still in force" in sim.scheduler.why("advert")
    sim.undo_outcomes.clear()
    sim.scheduler.undo("advert", force=True)
    sim.run_for()
    assert sim.started[-1].is_forced
    assert not sim.scheduler.task("advert").needs_attention


def test_an_undo_on_request_takes_the_place_of_the_timed_one_and_happens_once(sim):
    add_advert(sim)
    sim.run_for(minutes=15)
    sim.scheduler.undo("advert")
    with pytest.raises(UndoError, match="is being undone already, by 1-2"):
        sim.scheduler.undo("advert")
    sim.run_for(minutes=30)
    with pytest.raises(UndoError, match="has been undone already, by 1-2"):
        sim.scheduler.undo("advert")
    assert sim.starts() == ["00:10:00", "00:15:00"]


def test_an_undo_leaves_a_one_offs_pending_time_alone(sim):
    sim.add("advert", [At(at("00:10")), At(at("00:50"))], change(), outcome=CHANGED)
    sim.start()
    sim.run_for(minutes=15)
    sim.scheduler.undo("advert")
    sim.run_for(hours=1)
    assert sim.starts() == ["00:10:00", "00:15:00", "00:50:00"]


def test_a_change_can_be_undone_after_its_task_has_become_another_kind(sim):
    add_advert(sim)
    sim.run_for(minutes=15)
    sim.scheduler.replace(Task("advert", At(at("00:10")), Remind("Look.")))
    sim.run_for(minutes=30)
    assert [run.undoes for run in sim.started] == [None, 1]


def test_editing_the_time_moves_the_undo_of_the_change_in_force(sim):
    add_advert(sim)
    sim.run_for(minutes=15)
    edit(sim, undo_at=None, undo_after=HOUR)
    sim.run_for(hours=1)
    assert sim.starts() == ["00:10:00", "01:10:00"]


def test_an_undo_can_be_taken_off_and_put_on_again_after_the_change(sim):
    add_advert(sim)
    sim.run_for(minutes=15)
    edit(sim, undo_at=None)
    assert sim.scheduler.task("advert").state == "done"
    edit(sim, undo_at=at("00:45"))
    sim.run_for(hours=1)
    assert sim.starts() == ["00:10:00", "00:45:00"]


def test_while_a_change_is_in_force_its_task_is_neither_removed_nor_run_again(sim):
    add_advert(sim)
    sim.run_for(minutes=15)
    with pytest.raises(InputError, match="has yet to be undone, so nothing was removed"):
        sim.scheduler.remove("advert")
    with pytest.raises(RunbellError, match="is in force until"):
        sim.scheduler.run_now("advert")
    assert sim.scheduler.cancel_undo("advert")
    sim.run_for(minutes=30)
    with pytest.raises(RunbellError, match="has passed"):
        sim.scheduler.run_now("advert")
    assert sim.scheduler.remove("advert") == [1]


def test_a_late_undo_keeps_its_place_among_the_changes_to_its_database(sim):
    add_advert(sim, takes=3)
    sim.add("later", At(at("00:35")), change(), takes=3)
    sim.add("earlier", At(at("00:25")), change(), takes=3)
    sim.run_for(minutes=15)
    sim.clock.sleep(hours=1)
    sim.run_for(minutes=1)
    assert [run.task for run in sim.started] == ["advert", "earlier", "advert", "later"]
    assert sim.starts()[1:] == ["01:15:00", "01:15:03", "01:15:06"]


@pytest.mark.parametrize(("hours", "told"), [(24, False), (49, True)])
def test_a_change_that_ran_over_a_day_late_is_announced_with_the_offer_to_undo(sim, hours, told):
    sim.add("my advert", At(at("00:10")), change(), outcome=CHANGED)
    sim.clock.sleep(hours=hours)
    sim.start()
    offers = [n for n in sim.scheduler.notices() if "runbell undo 'my advert' --run 1-1" in n.body]
    assert [(n.title, n.run_number) for n in offers] == [("my advert ran 2 days late", 1)] * told


@pytest.mark.parametrize(
    ("when", "fields", "field"),
    [
        (At(at("00:10")), {"undo_at": at("00:10")}, "undo_at"),
        (Cron("0 * * * *"), {"undo_at": at("00:10")}, "undo_at"),
        (At(at("00:10")), {"undo_at": at("00:30"), "undo_after": HOUR}, "undo_after"),
        (At(at("00:10")), {"undo_after": timedelta()}, "undo_after"),
        (At(at("00:10")), {"undo_after": HOUR, "keep_rows": False}, "keep_rows"),
    ],
)
def test_an_undo_that_makes_no_sense_is_refused_at_its_field(sim, when, fields, field):
    with pytest.raises(InputError) as refusal:
        sim.add("advert", when, change(**fields))
    assert refusal.value.field_path == ("action", field)


def test_an_undo_cannot_be_set_before_a_moved_or_shifted_change(sim):
    add_advert(sim)
    sim.scheduler.move("advert", at("00:20"))
    with pytest.raises(InputError, match="which is moved to Mon 4 Jan 2027 00:20"):
        edit(sim, undo_at=at("00:15"))
    rules = {"except_": "2027-01-04", "shift": "next"}
    with pytest.raises(InputError, match="which is shifted to Tue 5 Jan 2027 09:00"):
        sim.add("sale", At(at("09:00")), change(undo_at=at("20:00")), **rules)


def test_a_change_that_a_crash_kept_from_being_made_does_not_end_as_a_success(sim):
    add_advert(sim, takes=60)
    sim.run_until("2027-01-04T00:10:30")
    sim.crash()
    sim.takes["advert"] = 0
    sim.undo_outcomes["advert"] = Outcome(RunState.SUCCEEDED, why=Say.NOTHING_TO_UNDO())
    sim.start()
    sim.run_for(minutes=30)
    record = sim.scheduler.task("advert")
    assert sim.history("advert") == ["00:10:00 interrupted", "00:30:00 succeeded"]
    assert (record.last_result, record.needs_attention) == ("interrupted", True)
