"""What our own tests add to the driver of `runbell.testing`: real stores, and things to count."""

from datetime import timedelta

from msgspec.structs import replace

from runbell import Command, RunState, Scheduler, Task
from runbell.engine.advance_checks import AdvanceChecks
from runbell.engine.polling import LOOK_EVERY, EventPolling
from runbell.model.changed_rows import ChangedRows
from runbell.model.downtime import Cause
from runbell.model.run import Kept, Outcome
from runbell.service.deployment import open_deployment
from runbell.service.editing import TaskWriter
from runbell.testing.driver import Driver
from tests.support import VirtualClock, seconds, utc

SUCCESS = Outcome(RunState.SUCCEEDED)
FAILURE = Outcome(RunState.FAILED, "It exited with code 1.", 1)
ROWS = ChangedRows("sqlite:///ads.db").to_bytes()
CHANGED = Outcome(RunState.SUCCEEDED, kept=Kept(1, len(ROWS)))
JOB = Command(["job"])
FOR_EVER = 10**9


class Simulation(Driver):
    """It has a home or a Redis, watches real folders, and gives each job the outcome it is told."""

    most_turns_at_once = 5000

    def __init__(self, home, clock=None, **settings):
        clock = clock or VirtualClock()
        self.scheduler = Scheduler(home, clock=clock, **settings)
        # Its own, so that the scheduler's writes reach it as another process's would.
        deployment = open_deployment(home, clock, settings)
        super().__init__(deployment, TaskWriter(deployment), clock)
        self.takes = {}
        """Seconds that each task's jobs take. By default, none."""
        self.outcomes = {}
        self.undo_outcomes = {}
        self.deaf = set()
        """The tasks whose jobs go on when they are told to stop."""
        self.unstored = []
        self.commits = self.probes = 0
        self.expected = []
        self.for_workers = {}

    def add(self, name, when, action=None, *, takes=0, outcome=SUCCESS, **policies):
        self.takes[name], self.outcomes[name] = takes, outcome
        self.scheduler.add(Task(name, when, action or JOB, **policies))

    def start(self):
        self._watcher = EventPolling(self.writer, self.deployment.home)
        self.checks = AdvanceChecks(self.deployment, self.writer, lambda task: not task.queue)
        super().start()

    def run_until(self, time):
        self.run_to(utc(time))

    def run_for(self, **length):
        self.run_to(self.clock.now() + timedelta(**length))

    def history(self, name):
        """Oldest first, as "02:00:00 missed x3"."""
        return [
            f"{run.due:%H:%M:%S} {run.state}" + (f" x{run.count}" if run.count > 1 else "")
            for run in reversed(self.scheduler.runs(name))
        ]

    def starts(self, name=None):
        return [f"{run.started:%H:%M:%S}" for run in self.started if name in (None, run.task)]

    def told(self):
        return [notice.title for notice in reversed(self.scheduler.notices())]

    def seconds_for(self, job):
        return self.takes.get(job.task.name, 0)

    def outcome_of(self, job):
        outcomes = self.undo_outcomes if job.run.undoes else self.outcomes
        outcome = outcomes.get(job.task.name, SUCCESS)
        if outcome.kept and not self.is_stopped(job):
            self.deployment.kept_rows.write(job.key, ROWS)
        return outcome

    def is_stopped(self, job):
        return super().is_stopped(job) and job.task.name not in self.deaf

    def before_turn(self):
        self._watcher.look()

    def after_turn(self):
        return LOOK_EVERY if self._watcher.watches else super().after_turn()

    def execute(self, job):
        if job.task.latest and not job.run.is_exempt and job.run.origin != "backfill":
            assert job.run.started < job.run.time + job.task.latest
        super().execute(job)

    def expect(self, action):
        self.expected.append(action)

    def note_pending(self, record):
        self.checks.note(record)

    def probe(self, needs):
        self.probes += 1
        super().probe(needs)

    def watch(self, watches):
        self._watcher.watches = watches

    def queued(self, task_id, runs, *, by_us):
        self.for_workers[task_id] = runs

    def committed(self, changes, notices):
        self.commits += 1

    def tell_unstored(self, notice):
        self.unstored.append(notice)


def restore_from_backup(sim, made):
    store = sim.deployment.store
    store.commit([], presence=replace(store.presence(), seen=made, absence=Cause.RESTORED))


class Team:
    """Several simulations on one real Redis."""

    def __init__(self, folder, url):
        self.members = []
        self._folder, self._url = folder, url

    def join(self, host, zone="UTC", **settings):
        clock = VirtualClock(zone=zone)
        if self.members:
            clock.wall = self.members[0].clock.wall
        home = self._folder / f"home-{len(self.members)}"
        self.members.append(Simulation(home, clock, store=self._url, host=host, **settings))
        return self.members[-1]

    def run_for(self, length):
        """Each looks twice a second, and each in turn looks first."""
        for half_second in range(2 * length):
            for sim in self.members:
                sim.clock.tick(seconds(0.5))
            for sim in self.members[:: 1 if half_second % 4 < 2 else -1] * 2:
                if sim.loop:
                    sim.run_for()
