"""Each due time starts at most once, and each that did not start is on record with its reason."""

import tempfile
from collections import Counter
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from runbell import Cron, Every, Missed, Overlap, Recur, Remind, Task
from runbell.model.triggers import At, Frame
from tests.simulation import FAILURE, SUCCESS, Simulation
from tests.support import VirtualClock, seconds

NAMES = st.sampled_from(["a", "b"])
# Each begins a little before its zone's clocks change.
BEGINNINGS = [
    ("2027-03-28T00:50", "Europe/Berlin"),
    ("2027-10-31T00:50", "Europe/Berlin"),
    ("2027-04-03T14:50", "Australia/Lord_Howe"),
    ("2027-09-05T03:50", "America/Santiago"),
]
RECURRING = [
    Cron("* * * * *"),
    Cron("*/20 * * * * *"),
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
    },
)


class Ledger:
    """What one task has been due at, found by stepping through its triggers one time at a time."""

    def __init__(self, now):
        self.due = set()
        self.reached = now
        self.exact = True
        """Cleared once it has been counted afresh from an earlier time."""

    def walk(self, record, now, zone):
        frame = Frame(zone, record.progress.added)
        for trigger in record.task.triggers:
            time = self.reached
            while (time := trigger.following(time, frame)) and time <= now:
                self.due.add(time)
        self.reached = max(self.reached, now)


class Life(RuleBasedStateMachine):
    @initialize(beginning=st.sampled_from(BEGINNINGS), triggers=TRIGGERS, policies=POLICIES)
    def begin(self, beginning, triggers, policies):
        self.folder = tempfile.TemporaryDirectory()
        self.clock = VirtualClock(*beginning)
        self.sim = Simulation(self.folder.name, self.clock, workers=2)
        self.scheduler = self.sim.scheduler
        self.ledgers = {}
        self.define("a", triggers, policies, takes=0, outcome=SUCCESS)
        self.sim.start()

    def teardown(self):
        if hasattr(self, "sim"):
            self.sim.crash()
            self.folder.cleanup()

    @rule(
        name=NAMES,
        triggers=TRIGGERS,
        policies=POLICIES,
        takes=st.sampled_from([0, 5, 45]),
        outcome=st.sampled_from([SUCCESS, FAILURE]),
    )
    def define(self, name, triggers, policies, takes, outcome):
        now = self.clock.now()
        when = [At(now + seconds(t)) if isinstance(t, int) else t for t in triggers]
        task = Task(name, when, Remind("hello"), **policies)
        self.sim.takes[name], self.sim.outcomes[name] = takes, outcome
        if name in self.ledgers:
            self.ledgers[name].exact &= self.ledgers[name].reached <= now
            self.scheduler.replace(task)
        else:
            self.ledgers[name] = Ledger(now)
            self.scheduler.add(task)

    @rule(name=NAMES, how=st.sampled_from(["pause", "pause a while", "resume", "stop", "undo"]))
    def manage(self, name, how):
        if name not in self.ledgers:
            return
        if how == "resume":
            self.scheduler.resume(name)
        elif how == "stop":
            self.scheduler.stop_run(name)
        elif how == "undo":
            self.scheduler.restore(*self.scheduler.remove(name))
        else:
            until = self.clock.now() + seconds(100) if how == "pause a while" else None
            self.scheduler.pause(name, until=until)

    @precondition(lambda self: self.sim.coordinator)
    @rule(length=st.integers(0, 150), run_now=st.booleans())
    def work(self, length, run_now):
        if run_now:
            self.scheduler.run_now("a")
        self.sim.run_for(seconds=length)
        for record in self.scheduler.tasks():
            assert (record.progress.next_due or self.clock.now() + seconds(1)) > self.clock.now()

    @rule(minutes=st.sampled_from([0.1, 1, 9, 75]), how=st.sampled_from(["sleep", "jump"]))
    def be_away(self, minutes, how):
        getattr(self.clock, how)(minutes=minutes)

    @rule(minutes=st.sampled_from([0.2, 3, 40, 300]))
    def set_the_clock_back(self, minutes):
        self.clock.jump(minutes=-minutes)
        for ledger in self.ledgers.values():
            ledger.exact &= ledger.reached - self.clock.now() <= timedelta(hours=3)

    @rule(cleanly=st.booleans())
    def end_or_start(self, cleanly):
        if not self.sim.coordinator:
            self.sim.start()
        elif cleanly:
            self.sim.quit()
        else:
            self.sim.crash()

    @invariant()
    def nothing_starts_twice_or_early(self):
        scheduled = [run for run in self.sim.started if run.origin == "schedule"]
        starts = Counter((run.task_id, run.due, run.attempt) for run in scheduled)
        assert max(starts.values(), default=1) == 1
        assert all(run.started >= run.due for run in scheduled)

    @invariant()
    def each_due_time_is_on_record_exactly_once(self):
        for record in self.scheduler.tasks():
            ledger, runs = self.ledgers[record.name], self.scheduler.runs(record.name)
            ledger.walk(record, self.clock.now(), self.clock.zone())
            assert all(run.reason for run in runs if not run.started and not run.is_open)
            if not ledger.exact:
                continue
            recorded = []
            for run in runs:
                if (run.origin, run.attempt) == ("schedule", 1):
                    span = [
                        due for due in ledger.due if run.due <= due <= (run.last_due or run.due)
                    ]
                    assert len(span) == run.count
                    recorded += span
            position = record.progress.position
            assert sorted(recorded) == sorted(due for due in ledger.due if due <= position)


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=40, stateful_step_count=25)
