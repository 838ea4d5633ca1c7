"""A run: the record of one due time, or of several that did not start."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, field

from runbell.model.files import name_in
from runbell.model.message import Say, Text, joined, worded
from runbell.model.ran_with import RanWith, Setup, SinceSuccess
from runbell.model.values import Values

RunKey = tuple[int, int]
"""A task's id and a run's number."""
run_number = attrgetter("number")


class RunState(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    SKIPPED = "skipped"
    MISSED = "missed"

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    @property
    def predicate(self) -> str:
        """What is said of a run that started: it "was stopped"."""
        return _PREDICATES[self]


_PREDICATES = {
    RunState.RUNNING: "is still running",
    RunState.SUCCEEDED: "succeeded",
    RunState.FAILED: "failed",
    RunState.TIMED_OUT: "timed out",
    RunState.STOPPED: "was stopped",
    RunState.INTERRUPTED: "was interrupted",
}
OPEN_STATES = frozenset({RunState.WAITING, RunState.RUNNING})
FAILURE_STATES = frozenset({RunState.FAILED, RunState.TIMED_OUT, RunState.INTERRUPTED})


class Origin(StrEnum):
    """What asked for the run."""

    SCHEDULE = "schedule"
    BOOT = "boot"
    REQUEST = "request"
    AFTER = "after"
    WATCH = "watch"
    UNDO = "undo"
    """The time at which a change for a while is taken back."""
    BACKFILL = "backfill"
    WAKE = "wake"
    UNLOCK = "unlock"
    ONLINE = "online"
    MOUNT = "mount"

    @property
    def remark(self) -> str | None:
        """Beside the run, in the history."""
        return _REMARKS.get(self)


_REMARKS = {
    Origin.REQUEST: "on request",
    Origin.AFTER: "after another task",
    Origin.WATCH: "on a change",
    Origin.UNDO: "undo",
    Origin.BACKFILL: "backfill",
    Origin.WAKE: "on waking",
    Origin.UNLOCK: "on unlocking",
    Origin.ONLINE: "on coming online",
    Origin.MOUNT: "on mounting a drive",
}


class Hold(StrEnum):
    """What a run waits for."""

    CATCH_UP = "catch_up"
    CLOCK = "clock"
    DATE = "date"
    DELAY = "delay"
    JITTER = "jitter"
    RETRY = "retry"
    BLACKOUT = "blackout"
    PREVIOUS_RUN = "previous_run"
    EARLIER_CHANGE = "earlier_change"
    LOCK = "lock"
    THREAD = "thread"
    SHARE = "share"
    WORKER = "worker"
    SCHEDULER = "scheduler"
    POWER = "power"
    HOST = "host"
    PATH = "path"
    KEYRING = "keyring"
    FUNCTION = "function"
    NETWORK = "network"
    """Only a catch-up has this one, and not for long."""
    CONDITION = "condition"
    """Any other. The run's reason says which."""

    @property
    def text(self) -> Text:
        return Say[f"FOR_{self.name}"]()

    @property
    def words(self) -> str:
        return worded(self.text)


CONDITION_HOLDS = frozenset(
    {Hold.POWER, Hold.HOST, Hold.PATH, Hold.KEYRING, Hold.FUNCTION, Hold.NETWORK, Hold.CONDITION}
)
THREAD_HOLDS = frozenset({Hold.THREAD, Hold.SHARE})


class Held(NamedTuple):
    """Something that only so many open runs may hold at once. The lowest `most` counts."""

    name: str
    most: int = 1


class Kept(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    """What a run kept of the rows that it changed. It holds none of their values."""

    count: int = 0
    size: int = 0
    """In bytes."""
    why_no_undo: str | None = None
    """A sentence, if the change cannot be undone."""

    @property
    def can_undo(self) -> bool:
        return self.count > 0 and self.why_no_undo is None


class Run(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    task_id: int
    number: int
    """Counts the task's records from 1."""
    task: str
    origin: Origin
    due: datetime
    state: RunState
    attempt: int = 1
    count: int = 1
    """How many due times it stands for. They run from `due` to `last_due`.

    It is 0 once they are due again, because a wrong clock put them on record.
    """
    last_due: datetime | None = None
    why: Text | None = field(default=None, name="reason")
    started: datetime | None = None
    ended: datetime | None = None
    exit_code: int | None = None
    output_size: int = 0
    why_late: Text | None = field(default=None, name="late_because")
    """Set on a run that catches up: why its due time passed."""
    hold: Hold | None = None
    """What it waits for, or last waited for."""
    lock: str | None = None
    """The name of the lock, if that is its `hold`."""
    condition: str | None = None
    """What follows "waiting", if its `hold` is a condition that has no hold of its own."""
    not_before: datetime | None = None
    """Set while it waits for a time."""
    ready_at: datetime | None = None
    """When it is meant to start, if a delay or excluded time makes that later than `due`."""
    owner: str | None = None
    """Names the process that runs it."""
    why_stop: Text | None = field(default=None, name="stop_reason")
    """Set to ask its owner to stop it."""
    parent: str | None = None
    """The id of the run that it follows in a pipeline."""
    other_parents: tuple[str, ...] = ()
    """Those of the other runs that a join has waited for."""
    at_fault: str | None = None
    """Set if it was skipped because of an earlier step: the id of that step's run."""
    first_origin: Origin | None = None
    """Set if the user has had it run again: what asked for its due time at first."""
    first_parent: str | None = None
    """The run that it followed when its due time first started, if that is not `parent`."""
    is_alone: bool = False
    """Set if its ending is to start no follower."""
    received: Values | None = None
    """The values that it runs with."""
    gave: Values | None = None
    file: str | None = None
    """The printable path of the watched file that it is for. No other run can take its place."""
    merged: int = 1
    """How many due times it makes up for, its own included. The others are on record as missed."""
    recovers: bool = False
    """Set on an attempt that is to find out what an interrupted one did.

    On an undo, it means that the rows may be as they were before the change already.
    """
    host: str | None = None
    """The machine that started it."""
    queue: str | None = None
    """Set once it has been handed to the workers."""
    queued_at: datetime | None = None
    """When it began to wait for a worker, a thread or a lock."""
    holds: tuple[Held, ...] = ()
    """Its locks and its database, while it is under way. The store sees to their limits."""
    version: int | None = None
    """That of the definition which it ran."""
    replaces: datetime | None = None
    """The pending time of a one-off change, whose place this run takes if it succeeds."""
    may_have_started: bool = False
    """Set if it was missed only as far as a restored store knows."""
    kept: Kept | None = None
    """Set on a run that has changed a database, or may have."""
    undoes: int | None = None
    """The number of the run that it takes back."""
    is_forced: bool = False
    """Set on an undo that is to overwrite what others have changed since."""
    database: str | None = None
    """That which an undo changes. The task may have been given another since."""
    undone_by: int | None = None
    """The number of the run that has taken it back."""
    is_for_a_while: bool = False
    """Set on a change that was to be undone at a set time."""
    set_for: datetime | None = None
    """Stands in for `due` in timing a moved, backfilled or repeated run, and its followers."""
    is_unusual: bool = False
    """Set if it is far longer than the task's successes, or its file far smaller. `why` says."""
    ran_with: RanWith | None = None
    since_success: SinceSuccess | None = None
    """Set on a failure, if the last success before it had noted what it ran with."""

    @property
    def time(self) -> datetime:
        """When it should start, and from when it is late."""
        return self.set_for or self.due

    @property
    def moved_to(self) -> datetime | None:
        return self.set_for if self.origin is Origin.SCHEDULE else None

    @property
    def id(self) -> str:
        return f"{self.task_id}-{self.number}"

    @property
    def key(self) -> RunKey:
        return self.task_id, self.number

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.parent, *self.other_parents) if self.parent else ()

    @property
    def values(self) -> Mapping[str, str]:
        """Those that it gave."""
        return self.gave.texts if self.gave else {}

    @property
    def file_name(self) -> str | None:
        return self.file and name_in(self.file)

    @property
    def reason(self) -> str | None:
        return worded(self.why) if self.why else None

    @property
    def what_changed(self) -> str | None:
        return worded(self.since_success.text) if self.since_success else None

    @property
    def why_and_what_changed(self) -> Text:
        """With the more telling of the two first."""
        since = self.since_success
        if since is None:
            return self.why or ""
        return joined(since.text, self.why) if since.comes_first else joined(self.why, since.text)

    @property
    def late_because(self) -> str | None:
        return worded(self.why_late) if self.why_late else None

    def spans(self, due: datetime) -> bool:
        """Whether that is its due time, or lies among the many that it stands for."""
        return self.due <= due <= (self.last_due or self.due)

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def is_first_scheduled(self) -> bool:
        """Whether it is the record of due times that the calendar gave, and no later attempt."""
        return self.attempt == 1 and self.origin is Origin.SCHEDULE

    @property
    def is_first_request(self) -> bool:
        return self.origin is Origin.REQUEST and (self.attempt == 1 or self.is_again)

    @property
    def is_again(self) -> bool:
        """Whether it is the very attempt that "Run again" asked for, and no retry of that."""
        return self.first_origin is not None and self.ready_at is None

    @property
    def is_awaited(self) -> bool:
        """Whether somebody has asked for it just so, and it starts even with no scheduler."""
        if self.origin is Origin.BACKFILL:
            return not self.not_before
        return self.is_first_request or (
            self.origin is Origin.REQUEST and self.undoes is not None and not self.not_before
        )

    @property
    def is_exempt(self) -> bool:
        """Whether it is a request or an undo, which no pause, edit or lateness does away with."""
        return self.origin in (Origin.REQUEST, Origin.UNDO)

    @property
    def is_overdue(self) -> bool:
        """Whether it is one that the task's policy for missed runs applies to."""
        return self.why_late is not None and self.is_first_scheduled

    @property
    def awaits_condition(self) -> bool:
        return self.state is RunState.WAITING and self.hold in CONDITION_HOLDS

    @property
    def awaits_lock(self) -> bool:
        return self.state is RunState.WAITING and self.hold is Hold.LOCK

    @property
    def waits_for(self) -> Text:
        """Its `hold` as a phrase, which names the lock or condition. Empty if it has not waited."""
        if self.hold is Hold.CONDITION and self.condition:
            return self.condition
        if self.hold is Hold.LOCK and self.lock:
            return Say.FOR_NAMED_LOCK(lock=self.lock)
        return self.hold.text if self.hold else ""

    @property
    def is_in_blackout(self) -> bool:
        """Whether it waits for the end of its task's excluded time."""
        return self.hold is Hold.BLACKOUT and self.not_before is not None

    @property
    def can_give_way(self) -> bool:
        """Whether a newer run may take its place. Not if the user has asked for this very time."""
        return not (self.recovers or self.moved_to or self.file or self.origin is Origin.BACKFILL)

    @property
    def is_stranded(self) -> bool:
        """Whether it waits for what may be long in coming, so that later due times join it."""
        return (
            self.awaits_condition
            or self.is_in_blackout
            or (self.state, self.hold)
            == (
                RunState.WAITING,
                Hold.SCHEDULER,
            )
        )

    @property
    def duration(self) -> timedelta | None:
        return self.ended - self.started if self.started and self.ended else None

    def is_early(self, now: datetime) -> bool:
        """Whether the clock has yet to reach a due time that the calendar gave."""
        return (self.set_for or self.due) > now and self.origin is Origin.SCHEDULE


class Outcome(Struct, frozen=True):
    """How a started run ended."""

    state: RunState
    reason: str | None = None
    """What the job or its runner says of it."""
    exit_code: int | None = None
    output_size: int = 0
    last_line: str | None = None
    """The end of its output, which often says why it failed."""
    reminder: str | None = None
    """Text that the run wants shown to the user."""
    why: Text | None = None
    """What Runbell did to it, which is said first."""
    is_final: bool = False
    """Set if a retry would repeat a part that has had its effect."""
    is_cut_short: bool = False
    """Set if it was stopped only because Runbell quit."""
    kept: Kept | None = None
    """Set if it has changed a database, or may have. Not after a rollback, and not by an undo."""
    setup: Setup | None = None
    failed_a_check: bool = False
    """Set if its action succeeded, and so has had its whole effect, but the run has failed."""
    sizes: dict[str, int] = {}
    """The bytes that a success wrote, for each path in `must_write`."""
    seconds_awake: float = 0
    """How long it took, less the time for which the computer was asleep."""
    seconds_asleep: float = 0
    values: Values | None = None
