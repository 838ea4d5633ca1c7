"""A job is a run that has been claimed. It carries the request to stop to the runner."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.model.actions import BaseAction, Sql
from runbell.model.context import KeptRows
from runbell.model.message import Text
from runbell.model.references import Filling
from runbell.model.run import Origin, Outcome, Run, RunState
from runbell.model.secrets import Keep
from runbell.model.task import Task
from runbell.model.triggers import Frame
from runbell.model.values import Received, Values, gathered
from runbell.model.zones import EPOCH, local_zone, to_stamp, zone_named
from runbell.runners.capture import Capture
from runbell.secrets.vault import Vault

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

SECONDS_BEFORE_KILL = 10

_STOPPED = Outcome(RunState.STOPPED)

ActionT = TypeVar("ActionT", bound=BaseAction)

current_job: ContextVar["Job | None"] = ContextVar("current_job", default=None)


class Job:
    def __init__(self, run: Run, task: Task, created: datetime = EPOCH) -> None:
        """`created` is when the task was."""
        self.run = run
        # An undo goes by its kept rows, even if the task has been given another kind of action.
        is_changed = run.undoes and not isinstance(task.action, Sql)
        self.task = replace(task, action=Sql("", "")) if is_changed else task
        self.key = run.key
        self.is_stopping = False
        self.has_noticed_stop = False
        """Set once a call has seen that it is to stop, and so may have left its work undone."""
        self.awaits_others = False
        """Set while it waits in `Scheduler.stop`, so that no other job there waits for it."""
        self.is_followed = False
        """Whether any task follows it. Only then does an answer, a row or a dict give values."""
        self.is_echoed = True
        """Whether what a call prints goes to the program's own output too."""
        self.output: Capture | None = None
        self.machine_zone: Callable[[], ZoneInfo] = local_zone
        self._created = created
        self._verdict = _STOPPED
        self._cancel: threading.Event | None = None
        self._on_stop: Callable[[], object] | None = None
        self._lock = threading.RLock()

    @property
    def cancel(self) -> threading.Event:
        """`is_stopping`, to be waited for. Most jobs never ask, and are spared making it."""
        with self._lock:
            if self._cancel is None:
                self._cancel = threading.Event()
                if self.is_stopping:
                    self._cancel.set()
            return self._cancel

    @property
    def task_identity(self) -> str:
        """The same through renames and edits, and different for any other task, in any home."""
        return f"{to_stamp(self._created):x}-{self.run.task_id}"

    @property
    def identity(self) -> str:
        """The same for each attempt at one due time, and different for any other, in any home."""
        run = self.run
        origin, parent = run.first_origin or run.origin, run.first_parent or run.parent
        # A backfill makes up for the scheduled run, which a ledger may know of.
        origin = Origin.SCHEDULE if origin is Origin.BACKFILL else origin
        return "/".join(filter(None, (self.task_identity, origin, run.due.isoformat(), parent)))

    @property
    def has_checks(self) -> bool:
        """Of its output or its files. They say nothing of an undo."""
        task = self.task
        asks = task.must_print or task.must_not_print or task.must_write
        return bool(asks) and self.run.undoes is None

    @cached_property
    def filling(self) -> Filling:
        """The due time is in the task's zone, or else in that of the task which it follows."""
        received = self.run.received
        name = own_zone(self.task) or (received.zone if received else None)
        zone = zone_named(name) if name else self.machine_zone()
        return Filling(Received(received), self.run.due.astimezone(zone))

    def giving(self, pairs: Iterable[tuple[object, object]], output: Capture) -> Values | None:
        """Its values, within their limit and with its secrets masked."""
        return gathered(pairs, self.run.received, output.secrets.mask)

    def stop(self, state: RunState, reason: Text) -> None:
        """Ask it to end, without waiting. The first request is the one that is recorded."""
        with self._lock:
            if not self.is_stopping:
                self._verdict = Outcome(state, why=reason)
                self.is_stopping = True
                if self._cancel:
                    self._cancel.set()
                if self._on_stop:
                    self._on_stop()

    def stopped(self, exit_code: int | None = None) -> Outcome:
        """The outcome of having been stopped."""
        return Outcome(self._verdict.state, exit_code=exit_code, why=self._verdict.why)

    @contextmanager
    def on_stop(self, callback: Callable[[], object]) -> Iterator[None]:
        """Within the block, a stop calls `callback`, which must return at once."""
        with self._lock:
            self._on_stop = callback
            if self.is_stopping:
                callback()
        try:
            yield
        finally:
            with self._lock:
                self._on_stop = None

    def cancelling_this_task(self) -> AbstractContextManager[None]:
        """Within the block, a stop cancels the asyncio task that is calling."""
        import asyncio

        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        return self.on_stop(lambda: loop.call_soon_threadsafe(task.cancel))


def own_zone(task: Task) -> str | None:
    """The first zone that the task names, if it names any."""
    for trigger in task.triggers:
        if trigger.has_zone and not trigger.follows_local_zone:
            return str(trigger.zone(Frame(local_zone(), EPOCH)))
    return task.days_tz


@dataclass
class Environment:
    """What runners know of the program that they run in."""

    in_memory: bool
    vault: Vault
    is_shared: bool = False
    hidden: tuple[str, ...] = ()
    """Masked in the output of every job, since it may be in the environment that they inherit."""
    event_loop: "AbstractEventLoop | None" = None
    """Where coroutines run, while the scheduler runs inside an asyncio program."""
    kept_rows: KeptRows | None = None
    """None where actions are only looked at, and never run."""


class Runner(Generic[ActionT]):
    seconds_to_finish: ClassVar[float] = 0
    """How long a job may go on, when the scheduler quits, before it is stopped."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def storable(self, action: ActionT) -> ActionT:
        """The action with plain values only, ready to be checked."""
        return action

    def resolved(self, action: ActionT) -> ActionT:
        """The checked action, with nothing left that depends on the current folder."""
        return action

    def without_passwords(self, action: ActionT, keep: Keep) -> ActionT:
        """The checked action, with a reference in the place of each password typed into it."""
        return action

    def check_new(self, actions: Sequence[ActionT]) -> None:
        """Raise InputError if one of these newly typed actions is a mistake.

        What is stored is never refused. On a shared store, this machine is not to be looked at.
        """

    def check_on_server(self, typed: Sequence[ActionT]) -> None:
        """Like `check_new`, for what takes a connection. They still hold their typed passwords."""

    def warnings(self, action: ActionT) -> list[str]:
        """What would make it fail on this machine now."""
        return []

    def server_warnings(self, action: ActionT) -> list[str]:
        """What would make it fail, as only its server can tell. Nothing there is changed."""
        return []

    def remarks(self, action: ActionT) -> list[str]:
        """What its author should know on saving it, though it would not fail."""
        return []

    def server_remarks(self, action: ActionT) -> list[str]:
        """What its author should know on saving it, as only its server can tell."""
        return []

    def make_ready(self) -> None:
        """Do ahead of time what the first run would have to."""

    def run(self, action: ActionT, job: Job, output: Capture) -> Outcome:
        """Secrets come from `output.secrets`, which then masks them in all that the run says."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of what running needed. It may be asked to run again afterwards."""
