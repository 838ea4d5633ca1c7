import asyncio
import logging
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Queue

import pytest

from runbell import (
    AlreadyRunningError,
    At,
    Call,
    Command,
    Cron,
    DuplicateNameError,
    EditConflictError,
    Every,
    InputError,
    Remind,
    RunChanged,
    Scheduler,
    Shell,
    StoreError,
    Task,
    TaskChanged,
    TaskRemoved,
    UnknownTaskError,
)
from tests import jobs
from tests.support import (
    PATIENCE,
    add_soon,
    ended,
    eventually,
    in_time,
    is_alive,
    pids_in,
    run_in_state,
    seconds,
    soon,
    until,
)

YEARLY = Cron("@yearly")
NOTHING = Call(jobs.nothing)


def test_a_task_runs_at_its_time_and_not_before(scheduler):
    with scheduler:
        due = add_soon(scheduler, "job", NOTHING)
        run = run_in_state(scheduler, "job")
    assert run.due == due <= run.started <= run.ended
    assert scheduler.task("job").state == "done"


def test_tasks_and_history_survive_a_relaunch(scheduler, home):
    task = Task("job", [YEARLY, Every(seconds(900))], Shell("echo hi"), retries=2, tags=("a",))
    scheduler.add(task)
    run = ended(scheduler, scheduler.run_now("job"))
    again = Scheduler(home)
    assert [record.task for record in again.tasks()] == [task]
    assert (again.runs(), again.output(run).splitlines()) == ([run], [b"hi"])


def test_a_program_can_add_its_tasks_again_even_after_their_time(sim):
    tasks = [
        Task("once", At(sim.clock.now() + seconds(5)), Call(jobs.echo, args=("a",))),
        Task("often", Every(seconds(60)), Command(("true",)), overlap="queue"),
    ]
    assert sim.scheduler.add(*tasks) == ["once", "often"]
    sim.scheduler.pause("often")
    before = sim.scheduler.tasks()
    sim.clock.tick(seconds(3600))
    assert sim.scheduler.add(*tasks) == []
    assert sim.scheduler.tasks() == before


@pytest.mark.parametrize(
    "bad",
    [
        Task("taken", Cron("@daily"), NOTHING),
        Task("good", Cron("@daily"), NOTHING),
        Task("never", Cron("0 0 30 2 *"), NOTHING),
        "not a task",
    ],
)
def test_one_refused_task_adds_none(scheduler, bad):
    scheduler.add(Task("taken", YEARLY, NOTHING))
    with pytest.raises(InputError):
        scheduler.add(Task("good", YEARLY, NOTHING), bad)
    assert [record.name for record in scheduler.tasks()] == ["taken"]


def test_renaming_onto_another_task_is_refused(scheduler):
    scheduler.add(Task("one", YEARLY, NOTHING), Task("two", YEARLY, NOTHING))
    with pytest.raises(DuplicateNameError):
        scheduler.replace(Task("two", YEARLY, NOTHING), "one")


def test_an_unknown_name_gets_the_nearest_and_changes_nothing(scheduler):
    scheduler.add(Task("backup", YEARLY, NOTHING))
    with pytest.raises(UnknownTaskError) as refusal:
        scheduler.pause("backup", "bakup")
    assert str(refusal.value) == 'No task is called "bakup". Did you mean "backup"?'
    assert scheduler.task("backup").state == "active"


def test_a_change_from_elsewhere_takes_effect_without_waiting_for_a_wake(home, monkeypatch):
    monkeypatch.setattr("runbell.engine.clock_watch.LONGEST_WAIT", 3600)
    with Scheduler(home):
        elsewhere = Scheduler(home)
        for name in ("first", "second"):
            add_soon(elsewhere, name, NOTHING)
            assert run_in_state(elsewhere, name)


def test_slow_and_failing_jobs_affect_no_other(scheduler):
    slow = [Task(f"slow {n}", YEARLY, Call(jobs.wait_to_be_stopped)) for n in range(20)]
    scheduler.add(*slow, Task("bad", YEARLY, Call(jobs.fail)), Task("good", YEARLY, NOTHING))
    with scheduler:
        for record in scheduler.tasks():
            scheduler.run_now(record.name)
        assert run_in_state(scheduler, "good")
    assert {scheduler.task(task.name).last.state for task in slow} == {"stopped"}


def test_with_no_tasks_it_waits_and_says_so(scheduler, caplog):
    with caplog.at_level(logging.INFO, "runbell"), scheduler:
        assert scheduler.is_started
    assert "no tasks yet" in caplog.text


def test_one_scheduler_per_home_and_any_number_of_homes(scheduler, home, tmp_path):
    with scheduler, Scheduler(tmp_path / "other") as other, Scheduler() as in_memory:
        with pytest.raises(AlreadyRunningError, match="already running"):
            Scheduler(home).start()
        for each in (scheduler, other, in_memory):
            add_soon(each, "job", NOTHING)
        assert all(run_in_state(each, "job") for each in (scheduler, other, in_memory))
    with Scheduler(home) as successor:
        assert successor.pid()
    assert scheduler.pid() is None


def test_the_default_is_shared_and_on_the_users_home(home, monkeypatch):
    monkeypatch.setenv("RUNBELL_HOME", str(home))
    monkeypatch.setattr(Scheduler, "_default", None)
    assert Scheduler.default() is Scheduler.default()
    assert Scheduler.default().home.folder == home


def test_run_blocks_until_a_job_stops_it_and_can_be_started_again():
    scheduler = Scheduler(catch_up_delay="0s")
    for name in ("first", "second"):
        add_soon(scheduler, name, Call(scheduler.stop))
        scheduler.run()
        assert scheduler.task(name).last.state == "succeeded"


@pytest.mark.posix
def test_stop_ends_running_commands(scheduler, tmp_path):
    scheduler.add(Task("job", YEARLY, Shell("echo $$ > pid; exec sleep 100", cwd=tmp_path)))
    with scheduler:
        scheduler.run_now("job")
        (pid,) = pids_in(tmp_path / "pid", 1)
    assert not is_alive(pid)
    assert scheduler.runs()[0].reason == "It was stopped because Runbell quit."


def test_stop_can_wait_for_jobs_while_another_scheduler_takes_over(scheduler, home):
    scheduler.add(Task("job", YEARLY, Call(jobs.wait_for, args=["handed over"])))
    scheduler.start()
    scheduler.run_now("job")
    run_in_state(scheduler, "job", "running")
    with ThreadPoolExecutor() as threads:
        stopping = threads.submit(scheduler.stop, wait=True)
        eventually(lambda: scheduler.pid() is None)
        with Scheduler(home) as successor:
            assert successor.run_now("job").state == "skipped"
            jobs.signals["handed over"].set()
            stopping.result(PATIENCE)
    assert [run.state for run in scheduler.runs()] == ["skipped", "succeeded"]


@pytest.mark.posix
def test_run_now_with_no_scheduler_runs_that_task_and_no_other(scheduler):
    in_time(
        lambda: scheduler.add(
            Task("overdue", At(soon(0.05)), NOTHING), Task("job", YEARLY, Shell("sleep 0.1"))
        )
    )
    assert ended(scheduler, scheduler.run_now("job")).state == "succeeded"
    assert (scheduler.runs("overdue"), scheduler.pid()) == ([], None)


def test_a_scheduler_that_starts_during_such_a_run_leaves_it_be_and_can_stop_it(scheduler, home):
    scheduler.add(Task("job", YEARLY, Call(jobs.wait_to_be_stopped)))
    run = scheduler.run_now("job")
    run_in_state(scheduler, "job", "running")
    with Scheduler(home) as newcomer:
        assert newcomer.run_now("job").state == "skipped"
        newcomer.stop_run("job")
        assert ended(newcomer, run).state == "stopped"


def test_under_asyncio_coroutines_run_on_the_programs_own_loop():
    async def program():
        scheduler, loops = Scheduler(), []

        async def job():
            loops.append(asyncio.get_running_loop())
            scheduler.stop()

        add_soon(scheduler, "job", Call(job))
        await scheduler.run_async()
        assert loops == [asyncio.get_running_loop()]
        return scheduler.runs()[0].state

    assert asyncio.run(program()) == "succeeded"


def test_cancelling_run_async_stops_the_scheduler_and_its_coroutines():
    async def program():
        scheduler, started = Scheduler(), asyncio.Event()

        async def job():
            started.set()
            await asyncio.Event().wait()

        add_soon(scheduler, "job", Call(job))
        running = asyncio.create_task(scheduler.run_async())
        await started.wait()
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
        return scheduler.is_started, scheduler.runs()[0].state

    assert asyncio.run(program()) == (False, "stopped")


def test_subscribers_hear_of_changes_from_anywhere(scheduler, home):
    events, elsewhere = Queue(), Scheduler(home)
    unsubscribe = scheduler.subscribe(events.put)
    elsewhere.add(Task("job", YEARLY, NOTHING))
    assert events.get(timeout=PATIENCE) == TaskChanged(scheduler.task("job"))
    run = ended(elsewhere, elsewhere.run_now("job"))
    while events.get(timeout=PATIENCE) != RunChanged(run):
        pass
    elsewhere.remove("job")
    assert events.get(timeout=PATIENCE) == TaskRemoved(run.task_id)
    unsubscribe()


def test_a_started_scheduler_tells_its_subscribers_without_their_polling(home, monkeypatch):
    monkeypatch.setattr("runbell.service.subscriptions._RARE_POLL_SECONDS", 3600)
    events, here, elsewhere = Queue(), Scheduler(home), Scheduler(home)
    unsubscribe = here.subscribe(events.put)
    [subscription] = here._writer.subscriptions._subscriptions
    with here:
        assert subscription.thread.every == 3600
        for name in ("first", "second", "third"):
            elsewhere.add(Task(name, YEARLY, NOTHING))
            assert events.get(timeout=PATIENCE).record.name == name
    for name in ("fourth", "fifth", "sixth"):
        elsewhere.add(Task(name, YEARLY, NOTHING))
        assert events.get(timeout=PATIENCE).record.name == name
    unsubscribe()


def test_a_subscriber_that_raises_or_hangs_affects_nobody(scheduler):
    heard, release = Queue(), threading.Event()

    def raises(event):
        heard.put(event)
        raise RuntimeError("no good")

    endings = [scheduler.subscribe(raises), scheduler.subscribe(lambda _: release.wait())]
    with scheduler:
        add_soon(scheduler, "job", NOTHING)
        run = run_in_state(scheduler, "job")
    while heard.get(timeout=PATIENCE) != RunChanged(run):
        pass
    release.set()
    for unsubscribe in endings:
        unsubscribe()


def test_a_job_can_use_its_own_scheduler():
    with Scheduler() as scheduler:

        def hand_over():
            add_soon(scheduler, "second", Remind("hello"))
            scheduler.pause("first")

        add_soon(scheduler, "first", Call(hand_over))
        until(scheduler, lambda: len(scheduler.tasks()) == 2)
        assert run_in_state(scheduler, "second")


@pytest.mark.parametrize("in_memory", [False, True])
def test_threads_that_add_remove_start_and_stop_together(home, in_memory):
    scheduler = Scheduler(None if in_memory else home, catch_up_delay="0s")

    def meddle(seed):
        chance = random.Random(seed)
        for _ in range(40):
            name = chance.choice("abc")
            with suppress(UnknownTaskError):
                chance.choice(
                    [
                        lambda name: scheduler.add(Task(name, Every(seconds(1)), NOTHING)),
                        scheduler.remove,
                        scheduler.pause,
                        scheduler.resume,
                        scheduler.run_now,
                        lambda _: scheduler.start(),
                        lambda _: scheduler.stop(),
                    ]
                )(name)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(meddle, range(8)))
    with scheduler:
        add_soon(scheduler, "afterwards", NOTHING)
        assert run_in_state(scheduler, "afterwards")
    assert not {run.state for run in scheduler.runs()} & {"running", "interrupted", "failed"}


def test_two_jobs_that_both_wait_for_the_scheduler_to_stop_do_not_wait_for_each_other():
    scheduler, both = Scheduler(), threading.Barrier(2)

    def job():
        both.wait()
        scheduler.stop(wait=True)

    in_time(lambda: scheduler.add(*(Task(name, At(soon(0.2)), Call(job)) for name in "ab")))
    scheduler.run()
    assert [run.state for run in scheduler.runs()] == ["succeeded"] * 2


def test_a_run_with_no_scheduler_keeps_its_result_until_the_store_takes_it(scheduler, monkeypatch):
    commit, refusals = scheduler._store.commit, [StoreError("locked")] * 2

    def flaky(changes, **options):
        if refusals and changes[0].runs[0].ended:
            raise refusals.pop()
        return commit(changes, **options)

    scheduler.add(Task("job", YEARLY, NOTHING))
    monkeypatch.setattr(scheduler._store, "commit", flaky)
    assert (ended(scheduler, scheduler.run_now("job")).state, refusals) == ("succeeded", [])


def test_a_run_names_the_version_that_it_ran_and_earlier_ones_are_kept(scheduler):
    scheduler.add(Task("job", YEARLY, NOTHING))
    first = scheduler.task("job")
    run = ended(scheduler, scheduler.run_now("job"))
    scheduler.replace(Task("renamed", YEARLY, NOTHING, retries=2), "job", version=first.version)
    with pytest.raises(EditConflictError):
        scheduler.replace(Task("renamed", YEARLY, NOTHING), version=first.version)
    assert (run.version, scheduler.task("renamed").version) == (1, 2)
    assert scheduler.versions("renamed") == {1: first.task}
