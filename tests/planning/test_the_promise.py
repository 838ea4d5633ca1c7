"""Each due time starts at most once, and each that did not start is on record with its reason.

A state machine with every feature on, for each store. It is seeded and short, unless
PROMISE_MINUTES says for how long it is to try fresh seeds on each.
"""

import faulthandler
import math
import os
import secrets
import shutil
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec.structs import replace

from runbell import (
    After,
    AllTasks,
    Cron,
    Every,
    HostAnswers,
    InputError,
    MainsPower,
    Missed,
    On,
    OnMount,
    OnStart,
    Overlap,
    Recur,
    Remind,
    RunbellError,
    RunState,
    Sql,
    Task,
    Watch,
)
from runbell.engine.computer_events import ComputerEvents
from runbell.model.calendars.calendar import Calendar
from runbell.model.record import Saving
from runbell.model.run import FAILURE_STATES, Outcome
from runbell.model.triggers import At, Frame
from runbell.system import drives
from runbell.system.computer.listening import News
from tests.simulation import CHANGED, FAILURE, JOB, SUCCESS, Simulation
from tests.support import VirtualClock, seconds

MINUTES = float(os.environ.get("PROMISE_MINUTES", "0"))
SPELLS = st.sampled_from([40, 17, 3, 0, 130])
MIDDLE = ["follower", "other follower"]
CHAIN = {"follower": ["a"], "other follower": ["a"], "join": MIDDLE, "join of all": MIDDLE}
LOCKED = ["other follower", "join", "after the advert", "advert", "tea", "inbox", "on start"]
LOCKED += ["on wake", "on mount"]
PAUSABLE = st.sampled_from(["a", "advert", "tea", "other follower"])
SHOWN = Outcome(RunState.SUCCEEDED, reminder="Tea")
NEVER_MET = HostAnswers("localhost:1")
NAMES = st.sampled_from(["a", "b"])
# Each begins a little before its zone's clocks change.
BEGINNINGS = [
    ("2027-03-28T00:50", "Europe/Berlin"),
    ("2027-10-31T00:50", "Europe/Berlin"),
    ("2027-04-03T14:50", "Australia/Lord_Howe"),
    ("2027-09-05T03:50", "America/Santiago"),
]
RECURRING = [
    Cron("*/8 * * * * *"),
    Cron("* * * * *"),
    Cron("0,15,30,45 0-3 * * *"),
    Cron("*/10 2 * * *", "Europe/Berlin"),
    Recur("FREQ=MINUTELY;INTERVAL=7"),
    Every(seconds(13)),
    Every(seconds(90.5)),
]
TRIGGERS = st.lists(st.sampled_from(RECURRING) | st.integers(1, 600), min_size=1, max_size=2)
POLICIES = st.fixed_dictionaries(
    {},
    optional={
        "missed": st.sampled_from(Missed),
        "overlap": st.sampled_from(Overlap),
        "latest": st.sampled_from([seconds(30), seconds(600)]),
        "jitter": st.just(seconds(20)),
        "timeout": st.just(seconds(25)),
        "retries": st.integers(1, 2),
        "safe_to_repeat": st.just(True),
        "needs": st.just([MainsPower()]),
    },
)

# A long run shows little unless chance has brought these about.
COMBINATIONS = {
    "a moved run in a blackout",
    "a backfill through a join",
    "a lock held across sleep",
    "an undo in a pause",
    "a snooze that ends",
    "a sync of a one-off that has run",
    "a run on waking",
    "a run on a mount",
}

# The minutes of each hour that a calendar leaves out, around the changes of the clocks.
BREAKS = st.sampled_from([((51, 53), (5, 20)), ((52, 59),), ((0, 1), (50, 51), (30, 45))])
BREAK_HOURS = (23, 0, 1, 2, 3)


class Ledger:
    """What one task has been due at, found by stepping through its triggers one time at a time."""

    def __init__(self, now):
        self.due = set()
        self.reached = now
        self.exact = True
        """Cleared once it has been counted afresh from an earlier time."""
        self.defined_after_jump = None
        """When it was last defined, if that was by a clock which may prove to have been ahead."""
        self.overrides = {}
        """For each due time that is skipped or moved, None or its new time."""

    def walk(self, record, now, zone, is_break):
        frame = Frame(zone, record.progress.added)
        for trigger in record.task.triggers:
            due = self.reached
            while (due := trigger.following(due, frame)) and due <= now:
                if not (record.task.except_ and is_break(due)):
                    self.due.add(due)
        self.reached = max(self.reached, now)


class Pauses:
    """When each task has been told to be paused, as (name, start, end or None)."""

    def __init__(self):
        self.spans = []

    def holds(self, name, moment):
        return any(
            each == name and start <= moment and not (end and end <= moment)
            for each, start, end in self.spans
        )

    def plan(self, name, start, end):
        self._drop(name, lambda old_start, old_end: old_start < end and start < (old_end or end))
        self.spans.append((name, start, end))

    def pause(self, name, now, end):
        self._drop(name, lambda start, _: start <= now)
        self.spans.append((name, now, end))

    def resume(self, name, now):
        is_paused = self.holds(name, now)
        self._drop(name, lambda start, _: start <= now or not is_paused)

    def _drop(self, name, is_dropped):
        self.spans = [s for s in self.spans if not (s[0] == name and is_dropped(*s[1:]))]


class Machine(Simulation):
    """One scheduler. `life` decides how its jobs go, and looks at each as it starts."""

    # 1,000 catch-ups that take no time, each with its followers, come at one moment.
    most_turns_at_once = 20_000

    def __init__(self, life, home, **place):
        super().__init__(home, life.clock, workers=2, **place)
        self.life = life
        for shared in ("takes", "outcomes", "undo_outcomes", "started", "unmet"):
            setattr(self, shared, getattr(life, shared))
        if place:
            # Heartbeats go by Redis's own clock, so here the dead are known without them.
            self.deployment.membership.dead_among = life.dead.intersection

    def start(self):
        self.awaited, self.next_look = {}, None
        self.events = ComputerEvents(self.writer, lambda: self._watcher.circumstances(), lambda: 0)
        super().start()

    def watch(self, watches):
        self.awaited = {each: ids for each, ids in watches.items() if not isinstance(each, Watch)}
        super().watch({each: ids for each, ids in watches.items() if isinstance(each, Watch)})

    def before_turn(self):
        super().before_turn()
        self.next_look = self.events.look(self.awaited, News([], of_mounts=True))

    def after_turn(self):
        return min(super().after_turn(), self.next_look or math.inf)

    def execute(self, job):
        self.life.check_start(job)
        super().execute(job)

    def crash(self):
        if self.loop:
            self.life.dead.add(self._owner.name)
        super().crash()


class Life(RuleBasedStateMachine):
    def __init__(self, redis_url=None, totals=None):
        """`totals` counts lives, steps, starts, and the lives that meet each combination."""
        super().__init__()
        self.totals, self.met = Counter() if totals is None else totals, set()
        self.declared, self.may_be_ahead = {}, False
        self.mounts, self.sleeps, self.drive = 0, 0, ""
        self.fake_drive = patch.object(drives, "mounting", lambda path: self.drive)
        self.fake_drive.start()
        self.store = redis_url and f"{redis_url}-{secrets.token_hex(4)}"
        self.folder = tempfile.TemporaryDirectory()
        self.machines = []
        self.takes, self.outcomes, self.undo_outcomes = {}, {}, {}
        self.started, self.unmet, self.dead = [], set(), set()
        self.ledgers, self.pauses = {}, Pauses()
        self.one_off_times, self.over = set(), set()
        self.one_offs = 0
        self.files = set()
        self.shown_until_done = 0
        """How many runs of the reminder had succeeded when it was last answered with Done."""
        self.snooze = None
        """The last one, as (start, end, how many runs had succeeded by then)."""

    @property
    def sim(self):
        return self.machines[0]

    @property
    def scheduler(self):
        return self.sim.scheduler

    def open_machines(self):
        places = [{"store": self.store, "host": host} for host in ("east", "west")]
        self.machines = [
            Machine(self, Path(self.folder.name, f"home-{number}"), **place)
            for number, place in enumerate(places if self.store else [{}])
        ]

    @initialize(
        beginning=st.sampled_from(BEGINNINGS),
        triggers=TRIGGERS,
        policies=POLICIES,
        has_breaks=st.booleans(),
    )
    def begin(self, beginning, triggers, policies, has_breaks=False):
        self.clock = VirtualClock(*beginning)
        self.first_zone = self.clock.zone()
        self.open_machines()
        self.change_the_calendar(((51, 53), (5, 20)))
        self.define("a", triggers, policies, takes=0, outcome=SUCCESS, has_breaks=has_breaks)
        for takes, (name, parents) in enumerate(CHAIN.items()):
            needs = [MainsPower()] * (name == "follower")
            breaks = ["breaks"] * (name == "other follower")
            after = list(map(After, parents))
            join, locks = "all" if name == "join of all" else "any", ["disk"] * (name in LOCKED)
            policies = {"needs": needs, "except_": breaks, "join": join, "locks": locks}
            self.sim.add(name, after, takes=takes, missed="all", **policies)
        self.define_advert(RECURRING[-1], lasts=60, policies={}, takes=5, undo=SUCCESS)
        self.sim.add("after the advert", After("advert"), takes=1, missed="all", locks=["disk"])
        both = {"locks": ["disk"], "except_": ["breaks"]}
        self.sim.add("tea", Cron("*/4 * * * *"), Remind("Tea"), outcome=SHOWN, **both)
        self.sim.add("on start", OnStart(), takes=20, outcome=FAILURE, retries=1, **both)
        self.sim.start()

    def teardown(self):
        self.totals.update(self.met, lives=1, starts=len(self.started))
        self.fake_drive.stop()
        for machine in self.machines:
            machine.crash()
            machine.deployment.store.close()
            machine.scheduler._store.close()
        self.folder.cleanup()

    @rule(
        name=NAMES,
        triggers=TRIGGERS,
        policies=POLICIES,
        takes=st.sampled_from([0, 5, 45]),
        outcome=st.sampled_from([SUCCESS, FAILURE]),
        has_breaks=st.booleans(),
    )
    def define(self, name, triggers, policies, takes, outcome, has_breaks):
        now = self.clock.now()
        when = [At(now + seconds(t)) if isinstance(t, int) else t for t in triggers]
        self.one_off_times |= {t.when for t in when if isinstance(t, At)}
        # A schedule that is left empty would be refused.
        has_breaks &= not any(isinstance(t, At) and self.is_break(t.when) for t in when)
        task = Task(name, when, JOB, except_=["breaks"] * has_breaks, **policies)
        self.sim.takes[name], self.sim.outcomes[name] = takes, outcome
        is_new = name not in self.ledgers
        was_one_off = not is_new and self.scheduler.task(name).task.is_one_off
        ledger = self.ledgers.setdefault(name, Ledger(now))
        ledger.exact &= ledger.reached <= now
        ledger.defined_after_jump = now if self.may_be_ahead else None
        if name == "b":
            self.declared[name] = task
            self.scheduler.sync(*self.declared.values())
        else:
            (self.scheduler.add if is_new else self.scheduler.replace)(task)
        self.forget_overrides_of_times_that_are_gone(name, was_one_off)

    @rule(then=SPELLS)
    def sync_as_a_program_does_at_each_start(self, then):
        """Its one-off is "in five seconds", which is another time whenever the code runs."""
        if any(run.task == "declared once" for run in self.started):
            self.met.add("a sync of a one-off that has run")
        once = Task("declared once", At(self.clock.now() + seconds(5)), JOB)
        self.scheduler.sync(once, group="one-offs")
        self.scheduler.sync(*self.declared.values())
        self.work(then)

    def forget_overrides_of_times_that_are_gone(self, name, was_one_off):
        record, overrides = self.scheduler.task(name), self.ledgers[name].overrides
        for due in overrides.keys() - {each.due for each in record.progress.overrides}:
            assert overrides.pop(due) is None or due in self.one_off_times or was_one_off

    @rule(breaks=BREAKS)
    def change_the_calendar(self, breaks):
        hours = [f"{h:02}:{a:02}-{h:02}:{b:02}" for h in BREAK_HOURS for a, b in breaks]
        with suppress(InputError):
            self.scheduler.calendars.set(Calendar("breaks", hours=hours, tz=self.first_zone.key))
            self.breaks = breaks
        for ledger in self.ledgers.values():
            ledger.exact &= ledger.reached <= self.clock.now()

    def is_break(self, moment):
        local = moment.astimezone(self.first_zone)
        is_near = local.hour in BREAK_HOURS
        return is_near and any(a <= local.minute < b for a, b in self.breaks)

    @rule(
        name=NAMES,
        which=st.integers(0, 2),
        how=st.sampled_from(["skip", "skip", "move", "move", "unskip"]),
        to=st.sampled_from([5, 70, 400]),
        then=st.none() | SPELLS,
    )
    def change_one_time(self, name, which, how, to, then):
        name = self.existing(name)
        overrides, now = self.ledgers[name].overrides, self.clock.now()
        listed = self.scheduler.forecast(name, limit=3)
        at = listed[which].due if which < len(listed) else None
        with suppress(InputError):
            if how == "unskip":
                due = self.scheduler.unskip(name).due
                assert due in overrides or not self.ledgers[name].exact
                overrides.pop(due, None)
            elif how == "skip":
                overrides[self.scheduler.skip(name, at).due] = None
            else:
                moved = self.scheduler.move(name, now + seconds(to + 0.125), at)
                overrides[moved.due] = moved.to
        if then is not None:
            self.work(then)

    @rule(name=NAMES, then=SPELLS)
    def move_a_time_and_then_exclude_it(self, name, then):
        self.change_one_time(name, 0, "move", to=5, then=None)
        minute = min(self.clock.now().astimezone(self.first_zone).minute, 57)
        self.change_the_calendar(((minute, minute + 2),))
        self.work(6 + then)

    @rule(
        name=PAUSABLE,
        start=st.sampled_from([10, 100]),
        length=st.sampled_from([30, 300]),
        then=SPELLS,
    )
    def plan_a_pause(self, name, start, length, then):
        start = self.clock.now() + seconds(start)
        self.scheduler.pause(name, start=start, until=start + seconds(length))
        self.pauses.plan(name, start, start + seconds(length))
        self.work(then)

    @rule(name=PAUSABLE | NAMES, length=st.sampled_from([None, 100]), then=st.none() | SPELLS)
    def pause_or_resume(self, name, length, then):
        name, now = self.existing(name), self.clock.now()
        if self.scheduler.task(name).progress.pauses:
            self.scheduler.resume(name)
            self.pauses.resume(name, now)
        else:
            until = length and now + seconds(length)
            self.scheduler.pause(name, until=until)
            self.pauses.pause(name, now, until)
        if then is not None:
            self.work(then)

    def existing(self, name):
        return "a" if name == "b" and name not in self.ledgers else name

    @rule(then=SPELLS)
    def backfill(self, then):
        now = self.clock.now()
        with suppress(InputError):
            self.scheduler.backfill("a", now - seconds(200), now)
        self.work(then)

    @rule(
        trigger=st.sampled_from(RECURRING[1:3] + RECURRING[-1:]),
        lasts=st.sampled_from([20, 60, 200]),
        policies=POLICIES,
        takes=st.sampled_from([0, 5, 45]),
        undo=st.sampled_from([SUCCESS, FAILURE]),
    )
    def define_advert(self, trigger, lasts, policies, takes, undo):
        """A change for a while. Its database is in a secret, since no job really runs."""
        action = Sql("${secret:ads}", "DELETE FROM ads WHERE id = 1", undo_after=seconds(lasts))
        sim = self.sim
        sim.takes["advert"], sim.outcomes["advert"] = takes, CHANGED
        sim.undo_outcomes["advert"] = undo
        task = Task("advert", trigger, action, locks=["disk"], except_=["breaks"], **policies)
        if "advert" in (r.name for r in self.scheduler.tasks()):
            self.scheduler.replace(task)
        else:
            self.scheduler.add(task)

    @rule(how=st.sampled_from(["undo", "run_now", "stop_run"]), then=SPELLS)
    def manage_the_advert(self, how, then):
        self.work(0)
        with suppress(RunbellError):
            getattr(self.scheduler, how)("advert")
        self.work(then)

    @rule(name=NAMES, how=st.sampled_from(["stop", "remove and restore", "edit all", "revert"]))
    def manage(self, name, how):
        name = self.existing(name)
        if how == "stop":
            self.scheduler.stop_run(name)
        elif how == "remove and restore":
            self.scheduler.restore(*self.scheduler.remove(name, *CHAIN))
        else:
            self.scheduler.edit(lambda task: replace(task, retries=task.retries ^ 1), AllTasks())
            if how == "revert":
                self.scheduler.revert(name)

    @rule(name=st.sampled_from(["a", *CHAIN]), then=SPELLS)
    def run_again(self, name, then):
        self.work(0)
        with suppress(InputError):
            self.scheduler.run_again(name)
        self.work(then)

    @rule(length=st.sampled_from([None, 10, 100, 1000]), then=SPELLS)
    def answer_the_reminder(self, length, then):
        """With Done or a snooze, and on a shared store from the other machine."""
        self.work(0)
        reminders = self.machines[-1].scheduler.reminders
        if not reminders.unanswered():
            self.scheduler.run_now("tea")
            self.work(40)
        now = self.clock.now()
        if length and reminders.unanswered():
            reminders.snooze("tea", until=seconds(length))
            self.snooze = now, now + seconds(length), self.times_shown()
        elif reminders.unanswered():
            reminders.done("tea")
            self.snooze, self.shown_until_done = None, self.times_shown()
        self.work(then)

    def times_shown(self):
        return sum(run.state == "succeeded" for run in self.scheduler.runs("tea"))

    @rule(count=st.sampled_from([1, 3]), then=SPELLS)
    def drop_files(self, count, then):
        inbox = Path(self.folder.name, "inbox")
        if not self.files:
            inbox.mkdir()
            policies = {"locks": ["disk"], "except_": ["breaks"], "needs": [MainsPower()]}
            self.sim.add("inbox", Watch(inbox, each_file=True), takes=5, **policies)
        for _ in range(count):
            self.files.add(name := f"{len(self.files)}.pdf")
            (inbox / name).write_text(name)
        self.work(then)

    @rule(event=st.sampled_from(["wake", "mount"]), then=SPELLS)
    def wake_or_plug_in_a_drive(self, event, then):
        name = f"on {event}"
        if name not in (record.name for record in self.scheduler.tasks()):
            trigger = On("wake") if event == "wake" else OnMount(Path(self.folder.name, "drive"))
            self.sim.add(name, trigger, takes=5, locks=["disk"], except_=["breaks"])
        if not self.sim.loop:
            self.sim.start()
        self.drive = ""
        self.work(6)
        before = sum(run.count for run in self.scheduler.runs(name) if run.attempt == 1)
        if event == "wake":
            self.be_away(1, "sleep", then=None)
        else:
            self.mounts += 1
            self.drive = f"mounting {self.mounts}"
        self.work(6 + then)
        assert sum(run.count for run in self.scheduler.runs(name) if run.attempt == 1) == before + 1

    @rule(length=SPELLS, run_now=st.booleans())
    def work(self, length, run_now=False):
        if not any(machine.loop for machine in self.machines):
            self.sim.start()
        if run_now:
            self.scheduler.run_now("a")
        self.pass_time(length)
        # With the pool full, a due time goes on record a moment late.
        overdue = self.clock.now() - seconds(0.25)
        assert all(
            (r.progress.next_due or self.clock.now()) > overdue for r in self.scheduler.tasks()
        )
        for record in map(self.scheduler.task, self.ledgers):
            to_come = record.progress.overrides_to_come
            assert record.state == "paused" or all(each.time > overdue for each in to_come)
        advert = self.scheduler.task("advert")
        assert advert.open_runs or all(each.due > overdue for each in advert.undos_to_come)
        tea = self.scheduler.task("tea")
        if (reminder := tea.progress.reminder) and reminder.snoozed_until:
            assert reminder.snoozed_until > overdue or tea.open_runs or tea.state == "paused"
        if self.files and self.sim.loop and length > 10:
            on_record = {run.file_name for run in self.scheduler.runs("inbox")}
            in_folder = self.scheduler.task("inbox").progress.files.in_folder
            assert len(self.files - on_record) <= in_folder

    def pass_time(self, length):
        """Two schedulers take turns to be the one that notices things first."""
        machines = [machine for machine in self.machines if machine.loop]
        while len(machines) > 1 and length > 0:
            machines.reverse()
            machines[0].run_for(seconds=min(length, 3))
            machines[1].run_for()
            length -= 3
        machines[0].run_for(seconds=max(length, 0))
        for machine in machines[::-1] * 2 * (len(machines) - 1):
            machine.run_for()

    @rule(
        minutes=st.sampled_from([9, 1, 0.1, 75]),
        how=st.sampled_from(["sleep", "jump"]),
        then=st.none() | SPELLS,
    )
    def be_away(self, minutes, how, then):
        getattr(self.clock, how)(minutes=minutes)
        self.may_be_ahead |= how == "jump" or not all(machine.loop for machine in self.machines)
        if how == "sleep":
            self.sleeps += 1
            if set(self.going()) & set(LOCKED):
                self.met.add("a lock held across sleep")
        if then is not None:
            self.work(then)

    @rule(then=SPELLS)
    def plug_in_or_out(self, then):
        self.unmet ^= {MainsPower()}
        self.work(then)

    @rule(minutes=st.sampled_from([3, 0.2, 40]))
    def set_the_clock_back(self, minutes):
        self.clock.jump(minutes=-minutes)
        self.forget_what_was_timed_by_the_clock()
        for ledger in self.ledgers.values():
            ledger.exact &= ledger.reached - self.clock.now() <= timedelta(hours=3)
            ledger.exact &= (ledger.defined_after_jump or self.clock.now()) <= self.clock.now()

    def forget_what_was_timed_by_the_clock(self):
        self.pauses.spans.clear()
        self.snooze = None

    @rule(zone=st.sampled_from(["Asia/Kathmandu", "Europe/Berlin"]), then=SPELLS)
    def travel(self, zone, then):
        self.clock.zone_name = zone
        if not self.store:
            # Their times and their skips now stand elsewhere.
            for ledger in self.ledgers.values():
                ledger.exact = False
                ledger.overrides.clear()
        self.work(5 + then)

    # On a shared store, a scheduler whose clock is hours out starts nothing.
    @precondition(lambda self: len(self.started) > 5 and not self.store)
    @rule(then=SPELLS)
    def set_the_clock_far_back_and_live_through_the_last_minute_again(self, then):
        self.set_the_clock_back(300)
        self.work(1)
        self.be_away(299, "sleep", then)

    @precondition(lambda self: self.sim.loop)
    @rule(how=st.sampled_from(["crash", "quit", "drain"]))
    def end(self, how):
        if how == "crash":
            self.sim.crash()
        else:
            self.sim.quit(wait=how == "drain")

    @precondition(lambda self: self.store)
    @rule(which=st.sampled_from([1, 0]), then=SPELLS)
    def have_a_scheduler_come_or_crash(self, which, then):
        machine = self.machines[which]
        (machine.crash if machine.loop else machine.start)()
        self.work(then)

    @rule(how=st.sampled_from(["stopped", "paused", "imported"]))
    def have_a_one_off_be_over_without_running(self, how):
        self.one_offs += 1
        name, now = f"one-off {self.one_offs}", self.clock.now()
        if how == "imported":
            self.scheduler.save([Saving(Task(name, At(now - seconds(1)), JOB), restored=True)])
        else:
            self.sim.add(name, At(now + seconds(1)), needs=[NEVER_MET])
            if how == "paused":
                self.scheduler.pause(name)
            self.unmet.add(NEVER_MET)
            self.work(2)
            self.scheduler.resume(name)
            self.scheduler.stop_run(name)
            self.scheduler.replace(Task(name, At(now + seconds(1)), JOB))
        self.over.add(name)

    @precondition(lambda self: not self.store)
    @rule(hours=st.sampled_from([-4, -24 * 365, 24, 24 * 3653]), restarting=st.booleans())
    def have_the_clock_be_wrong_for_seconds(self, hours, restarting):
        self.work(0)
        before = self.scheduler.tasks()
        self.forget_what_was_timed_by_the_clock()
        for sign in (1, -1):
            if restarting:
                self.sim.quit()
            self.clock.jump(hours=sign * hours)
            self.work(7)
        for record in before:
            if (until := record.progress.paused_until) and until > self.clock.now():
                assert until in [p.until for p in self.scheduler.task(record.name).progress.pauses]
        assert all(r.state != "skipped" or r.at_fault for r in self.runs_of(before, "follower"))
        for ledger in self.ledgers.values():
            ledger.exact &= hours > 0 and ledger.reached <= self.clock.now()

    def runs_of(self, records, name):
        return [
            self.scheduler.refresh(r) for each in records if each.name == name for r in each.waiting
        ]

    @precondition(lambda self: self.sim.loop)
    @rule(then=SPELLS, boots=st.booleans())
    def restart(self, then, boots=False):
        self.sim.quit()
        self.clock.boots += boots
        self.scheduler.sync(*self.declared.values())
        self.sim.start()
        self.work(then)

    @precondition(lambda self: not self.store)
    @rule(length=SPELLS, then=SPELLS)
    def restore_a_backup(self, length, then):
        home, stores = self.scheduler.home, [self.sim.deployment.store, self.scheduler._store]
        for backup in home.daily_backups():
            backup.unlink()
        self.work(0)
        self.sim.deployment.store.back_up(self.clock.now())
        self.work(length)
        self.sim.crash()
        for store in stores:
            store.close()
        for file in home.folder.glob("store.sqlite*"):
            file.unlink()
        shutil.copy(*home.daily_backups(), home.store)
        self.open_machines()
        self.work(then)

    @invariant()
    def nothing_starts_twice_or_early(self):
        runs = [r for r in self.started if r.origin == "schedule" or r.task.startswith("join")]
        starts = Counter((run.task, run.due, run.attempt) for run in runs)
        # A step that the user runs again is followed again.
        again = Counter(run.due for run in self.started if run.is_again)
        # So is a Run now, which on a virtual clock can be at the very instant of another run.
        roots = {
            (run.due, run.origin == "request" and run.number)
            for run in self.started
            if run.task == "a" and not run.first_origin and run.attempt == 1
        }
        again += Counter(due for due, _ in roots) - Counter({due for due, _ in roots})
        for (name, due, _), count in starts.items():
            assert count <= 1 + again[due] * name.startswith("join"), (name, due)
        assert all(run.started >= run.time for run in runs if run.origin == "schedule")

    def going(self):
        return [each.task.name for machine in self.machines for each in machine._jobs]

    def check_start(self, job):
        """Nothing starts in excluded time or a pause, beside a lock's holder, or against a skip."""
        run, now = job.run, self.clock.now()
        if job.task.except_ and not (run.is_first_request or run.undoes):
            assert not self.is_break(now)
        if run.origin not in ("request", "undo", "backfill"):
            assert not self.pauses.holds(run.task, now)
        if run.task in LOCKED:
            assert not set(self.going()) & set(LOCKED)
        if run.undoes and self.pauses.holds(run.task, now):
            self.met.add("an undo in a pause")
        overrides = self.ledgers[run.task].overrides if run.task in self.ledgers else {}
        if run.origin == "schedule" and run.due in overrides:
            assert overrides[run.due] == run.moved_to is not None

    @invariant()
    def a_reminder_stays_until_it_is_done_and_a_snooze_ends_once_and_in_time(self):
        reminder, shown = self.scheduler.task("tea").progress.reminder, self.times_shown()
        assert (reminder.count if reminder else 0) == shown - self.shown_until_done
        if self.snooze and self.snooze[2] == shown:
            start, end, _ = self.snooze
            back = [n.at for n in self.scheduler.notices() if n.is_reminder and n.at > start]
            assert reminder.snoozed_until in (end, None)
            assert len([at for at in back if at >= end]) >= (reminder.snoozed_until is None)
            assert reminder.snoozed_until or reminder.changed_at >= end
            if not reminder.snoozed_until:
                self.met.add("a snooze that ends")

    @invariant()
    def an_event_or_a_declared_one_off_runs_at_most_once(self):
        starts = Counter(run.task for run in self.started if run.attempt == 1)
        assert starts["on wake"] <= self.sleeps
        assert starts["on mount"] <= self.mounts
        assert starts["declared once"] <= 1

    @invariant()
    def count_the_step_and_what_it_has_met(self):
        self.totals["steps"] += 1
        backfilled = {run.due for run in self.started if run.origin == "backfill"}
        for run in self.started:
            if run.task == "join of all" and run.due in backfilled:
                self.met.add("a backfill through a join")
            elif run.task in ("on wake", "on mount"):
                self.met.add("a run on waking" if run.task == "on wake" else "a run on a mount")
        for record in map(self.scheduler.task, self.ledgers):
            if any(run.moved_to and run.is_in_blackout for run in record.waiting):
                self.met.add("a moved run in a blackout")

    @invariant()
    def each_file_runs_at_most_once(self):
        starts = Counter((run.file, run.attempt) for run in self.started if run.task == "inbox")
        assert max(starts.values(), default=1) == 1

    @invariant()
    def no_backfill_repeats_a_success(self):
        runs = self.scheduler.runs("a")
        successes = [r.due for r in runs if r.state == "succeeded" and r.origin != "request"]
        assert len(successes) == len(set(successes))

    @invariant()
    def what_is_over_stays_over(self):
        assert not self.over & {run.task for run in self.started}

    @invariant()
    def each_success_is_followed_exactly_once(self):
        successes = [run.id for run in self.scheduler.runs("a") if run.state == "succeeded"]
        firsts = (
            r for r in self.scheduler.runs("follower") if (r.origin, r.attempt) == ("after", 1)
        )
        followed = [run.parent for run in firsts if not run.at_fault]
        assert sorted(followed) == sorted(successes)

    @invariant()
    def a_join_of_all_follows_a_success_of_each_parent(self):
        runs = {run.id: run for run in self.scheduler.runs()}
        joins = (run for run in runs.values() if run.task == "join of all")
        for join in (run for run in joins if run.started and run.origin != "request"):
            parents = sorted(
                (runs[id_].task, runs[id_].due, runs[id_].state) for id_ in join.parents
            )
            assert parents == [(name, join.due, "succeeded") for name in MIDDLE]

    @invariant()
    def each_change_for_a_while_is_undone_once_or_is_known_to_be_in_force(self):
        record, runs = self.scheduler.task("advert"), self.scheduler.runs("advert")
        successes = [run for run in runs if run.state == "succeeded"]
        undone = [run.undoes for run in successes if run.undoes]
        failed = {run.undoes for run in runs if run.state in FAILURE_STATES}
        assert len(undone) == len(set(undone))
        for change in (run for run in successes if not run.undoes):
            is_pending = bool(record.pending_undo(change.number))
            assert (change.number in undone) != is_pending or change.number in failed
            assert (change.number in undone) == bool(change.undone_by)
        assert sum(each.is_sure for each in record.undos_to_come) <= 1
        assert len(record.running) <= 1
        assert all(
            run.started or run.is_open or run.state == "stopped" for run in runs if run.undoes
        )
        followed = [r.parent for r in self.scheduler.runs("after the advert") if not r.at_fault]
        assert set(followed) <= {run.id for run in successes if not run.undoes}

    @invariant()
    def each_due_time_is_on_record_exactly_once(self):
        for record in map(self.scheduler.task, self.ledgers):
            ledger, runs = self.ledgers[record.name], self.scheduler.runs(record.name)
            ledger.walk(record, self.clock.now(), self.clock.zone(), self.is_break)
            assert all(run.reason for run in runs if not run.started and not run.is_open)
            if not ledger.exact:
                continue
            recorded, to_come = [], {each.due for each in record.progress.overrides_to_come}
            for due, to in ledger.overrides.items():
                own = [r for r in runs if r.is_first_scheduled and r.count and r.due == due]
                # A skip is forgotten if a calendar leaves its time out.
                wanted = due not in to_come and (to is not None or due in ledger.due)
                assert len(own) == wanted or (len(own) == 1 and due > ledger.reached)
            position, rewind = record.progress.position, record.progress.rewind
            for run in (run for run in runs if run.due not in ledger.overrides):
                # What is over by a clock that was ahead is left out, until its time comes.
                is_over = rewind and run.due in rewind.started
                is_early = run.due > position and (is_over or run.due > ledger.reached)
                if (run.origin, run.attempt) == ("schedule", 1) and run.count and not is_early:
                    span = [
                        due for due in ledger.due if run.due <= due <= (run.last_due or run.due)
                    ]
                    assert len(span) == run.count
                    recorded += span
            usual = ledger.due - ledger.overrides.keys()
            assert sorted(recorded) == sorted(due for due in usual if due <= position)


@pytest.mark.timeout(0 if MINUTES else None)
@pytest.mark.parametrize(("store", "lives"), [("sqlite", 15), ("redis", 6)])
def test_the_promise_holds_with_everything_on(request, store, lives):
    url = request.getfixturevalue("redis_url") if store == "redis" else None
    # A life is too slow to be tried hundreds of times, so one that fails is not made shorter.
    short = settings(max_examples=lives, stateful_step_count=15, phases=[Phase.generate])
    if not MINUTES:
        run_state_machine_as_test(lambda: Life(url), settings=short)
        return
    # pytest would take so long a test for a deadlock.
    faulthandler.cancel_dump_traceback_later()
    long = settings(short, max_examples=5, stateful_step_count=40)
    end, totals = time.monotonic() + 60 * MINUTES, Counter()
    while time.monotonic() < end:
        fresh = seed(secrets.randbits(32))(lambda: Life(url, totals))
        run_state_machine_as_test(fresh, settings=long)
    for name in ("lives", "steps", "starts", *sorted(COMBINATIONS)):
        print(f"{store}, {name}: {totals[name]}")


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_the_promise_holds_in_a_life_that_meets_each_feature(request, store):
    """A few short lives by chance can leave some of them out."""
    life = Life(request.getfixturevalue("redis_url") if store == "redis" else None)
    steps = [
        lambda: life.begin(BEGINNINGS[0], [Every(seconds(13))], {"retries": 1}, has_breaks=True),
        lambda: life.answer_the_reminder(length=10, then=17),
        lambda: life.change_one_time("a", 0, "move", to=5, then=17),
        lambda: life.drop_files(count=3, then=130),
        lambda: life.plan_a_pause("a", start=10, length=30, then=40),
        lambda: life.change_one_time("a", 0, "skip", to=5, then=17),
        lambda: life.backfill(then=17),
        lambda: life.define("b", [2], {}, takes=45, outcome=FAILURE, has_breaks=False),
        lambda: life.work(3),
        lambda: life.end("crash"),
        lambda: life.be_away(minutes=1, how="sleep", then=40),
        lambda: life.run_again("follower", then=17),
        lambda: life.sync_as_a_program_does_at_each_start(then=17),
        lambda: life.sync_as_a_program_does_at_each_start(then=17),
        lambda: life.wake_or_plug_in_a_drive("mount", then=0),
        lambda: life.wake_or_plug_in_a_drive("wake", then=0),
        lambda: life.move_a_time_and_then_exclude_it("a", then=0),
        lambda: life.manage_the_advert("run_now", then=3),
        lambda: life.be_away(minutes=0.1, how="sleep", then=17),
        lambda: life.pause_or_resume("advert", length=100, then=0),
        lambda: life.be_away(minutes=1, how="sleep", then=17),
    ]
    try:
        for step in steps:
            step()
            for each in life.invariants:
                each.function(life)
        assert life.met == COMBINATIONS
    finally:
        life.teardown()


def test_a_restore_repeats_nothing_while_the_clock_is_behind_the_adding_of_a_task():
    life = Life()
    life.begin(BEGINNINGS[3], [Every(seconds(13))], {})
    try:
        life.set_the_clock_back(minutes=40)
        life.have_the_clock_be_wrong_for_seconds(hours=24, restarting=True)
        life.restore_a_backup(length=130, then=130)
        life.nothing_starts_twice_or_early()
    finally:
        life.teardown()
