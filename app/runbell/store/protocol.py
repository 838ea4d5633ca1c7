"""What Runbell needs of a store. Each method is one atomic operation, safe from any thread.

A store holds no policy. Planning works a change out from a record, and the store sees to it that

- a change is applied only if nobody has changed its record since, and is durable once it returns;
- no two tasks have one name, and no due time starts twice;
- no more open runs hold one name than the strictest of them allows;
- a task that needs a newer Runbell is never written or pruned, though it can be removed;
- a task that uses a named calendar is written only if the calendars are still at the revision
  that it was `planned_by`, and a calendar's times change only together with all of its tasks;
- a log entry is written with the change that it tells of, or not at all;
- each change to a task or a calendar, and each notice, can be read from the feed.

Failures are raised as StoreError. tests/store/test_contract.py holds every store to this.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from runbell.model.calendars.record import CalendarChange, StoredCalendars
from runbell.model.context import Sink
from runbell.model.downtime import Gap, Presence
from runbell.model.files import FileState
from runbell.model.log import LogEntry, Removal
from runbell.model.member import Member, Role
from runbell.model.notice import Notice
from runbell.model.record import Change, TaskRecord
from runbell.model.run import Run, RunKey
from runbell.model.task import Task

WRITE_TIMEOUT = 30.0
"""Seconds that a write waits for another writer."""
LOG_KEPT = 1000
"""Of each kind of entry in a task's log, so that no kind pushes out another."""
RESERVED_SECONDS = 10.0
"""The longest that a reservation lasts, in case its maker dies."""
PAUSE_IF_RESERVED = 0.02
"""Seconds that a refused commit waits, since its writer will try again at once."""


class Feed(Struct, frozen=True):
    """How things stand, for all that has changed since a position in the change feed."""

    position: int
    lost: bool = False
    """The feed no longer reaches back that far, so everything must be read afresh.

    If that is because the store has lost writes, `notices` has one that says so.
    """
    records: Sequence[TaskRecord] = ()
    removed: Sequence[int] = ()
    runs: Sequence[Run] = ()
    notices: Sequence[Notice] = ()
    calendar_revision: str = ""
    """As it is now, if there is any news."""

    def has_calendars_newer_than(self, revision: str) -> bool:
        return self.calendar_revision not in ("", revision)


class BriefHistory(Struct, frozen=True):
    """A task's history, with a count in the place of its successes, which are most of it."""

    oldest: Run
    others: Sequence[Run]
    """All that are not successes, newest first."""
    successes: int
    """Of those that ended at a given moment or later."""
    last_success: Run | None
    """The last of those to end."""


class Store(Protocol):
    # Writing tasks and runs

    def save(
        self,
        added: Sequence[TaskRecord],
        changes: Sequence[Change] = (),
        calendars: Sequence[CalendarChange] = (),
        *,
        first_entries: Sequence[LogEntry] = (),
        removals: Sequence[Removal] = (),
        notices: Sequence[Notice] = (),
        planned_by: str | None = None,
    ) -> list[TaskRecord]:
        """Do all or nothing, and return the added with their ids. No id is given out twice.

        `first_entries` begin the logs of the added, in their order. A removal frees a task's name,
        and hides the task and its runs until it is restored or purged. A second one does nothing.

        Raise DuplicateNameError, StaleError or, for a task that needs a newer Runbell, InputError.
        """

    def reserve(self, ids: Collection[int]) -> None:
        """Have `commit` refuse these tasks, and no others, so that a `save` can get in."""

    def removed(self, ids: Collection[int] | None = None) -> list[TaskRecord]:
        """Those of these tasks, or of all, that can be restored."""

    def restore(self, changes: Sequence[Change], *, planned_by: str | None = None) -> None:
        """Bring removed tasks back, changed thus, or raise DuplicateNameError or StaleError."""

    def purge(self, now: datetime) -> list[int]:
        """Delete for good the removed tasks whose time is over, and return their ids."""

    def commit(
        self,
        changes: Sequence[Change],
        *,
        notices: Sequence[Notice] = (),
        presence: Presence | None = None,
        gaps: Sequence[Gap] = (),
        author: str | None = None,
        planned_by: str | None = None,
        timeout: float = WRITE_TIMEOUT,
    ) -> set[int]:
        """Apply the changes durably. Return the ids of those that are refused.

        One is refused if its revision is stale, if its task is reserved, or if a run of it would
        hold what is fully held.
        One to a task that needs a newer Runbell is left out, since to try again would not help.
        """

    # Reading them

    def records(self, ids: Collection[int] | None = None) -> list[TaskRecord]:
        """These tasks, or all, in the order they were added."""

    def reuse_records(self, held: Callable[[int], TaskRecord | None]) -> None:
        """A reading of all tasks may share what is unchanged with `held(id)`, from any thread."""

    def ids_by_name(self, names: Collection[str] | None = None) -> dict[str, int]:
        """The ids of the tasks that have these names, or of all."""

    def followers(self, names: Collection[str]) -> list[TaskRecord]:
        """The tasks that run after any of these."""

    def versions(self, task_id: int) -> dict[int, Task]:
        """The latest 1,000 of the definitions that have been replaced, oldest first."""

    def log(self, task_id: int | None = None, limit: int | None = None) -> list[LogEntry]:
        """Of one task, or of all, newest first. It and the versions stay until a purge."""

    def last_entries(self, ids: Collection[int]) -> list[LogEntry]:
        """The newest entry in the log of each of these tasks that has any."""

    def runs(self, task_id: int | None = None, limit: int | None = None) -> list[Run]:
        """The runs of one task, or of all, newest first."""

    def history(self, task_id: int | None = None) -> Iterator[Run]:
        """The same, read a page at a time as they are asked for. Only each page is atomic."""

    def brief_histories(self, ids: Collection[int], since: datetime) -> dict[int, BriefHistory]:
        """For those of these tasks that have runs. No success is decoded just to be counted."""

    def run(self, key: RunKey) -> Run | None:
        """None if it has been pruned, or its task removed."""

    def handled_files(self, task_id: int) -> dict[str, FileState]:
        """By path, as the `files` of the task's changes have left them."""

    def last_results(self, ids: Collection[int]) -> list[Run]:
        """Each task's last success, and then its last failure if that came later."""

    def owners(self) -> dict[str, set[int]]:
        """For each owner of running runs, the ids of their tasks."""

    # Named calendars

    def calendars(self) -> StoredCalendars: ...

    def calendar_revision(self) -> str:
        """Far quicker to read than the calendars."""

    def calendar_users(self, names: Collection[str]) -> set[int]:
        """The ids of the tasks that use any of these."""

    # The change feed, and the schedulers' presence

    def feed_position(self) -> int:
        """That of the latest write."""

    def feed(self, after: int, *, ignoring: str | None = None) -> Feed:
        """What has changed since the position `after`, leaving out the author `ignoring`."""

    def presence(self) -> Presence:
        """As it was last committed, unless the store has been restored since."""

    def gaps(self, limit: int | None = None) -> list[Gap]:
        """The latest times when nothing could start, oldest first."""

    # Notices

    def notices(self) -> list[Notice]:
        """Those that the user has not dismissed, newest first."""

    def dismiss_notices(self, up_to: int) -> None:
        """Those with this id or a lower one, for this home."""

    def take_unsent_notices(self) -> list[Notice]:
        """Those that have not been sent to the desktop, oldest first. Each is given once."""

    def undelivered_notices(self, service: str, sender: str | None = None) -> list[Notice]:
        """Those after the last that is marked as delivered to a service, oldest first.

        For a minute after one `sender` has been given some, any other is given none.
        """

    def mark_delivered(self, service: str, up_to: int | None = None) -> None:
        """By default, all that there are."""

    # Upkeep

    def prune_history(self, ids: Collection[int] | None, keep: int) -> list[RunKey]:
        """Drop each task's oldest records beyond `keep`. Return those that may have output.

        One that is `needed_for_undo` stays.
        """

    def prune_output(self, keep_bytes: int) -> list[RunKey]:
        """Forget the oldest output beyond `keep_bytes`. Return the runs that it belonged to."""

    def back_up(self, now: datetime) -> None:
        """Make today's backup, if there is none yet."""

    def check(self) -> None:
        """Examine everything stored, and raise StoreError if it is damaged."""

    def close(self) -> None:
        """Let go of connections. The store opens them again if it is used again."""


class Outputs(Protocol):
    """Each run's output, which any process can follow as it grows."""

    def create(self, key: RunKey) -> Sink:
        """Begin it, empty."""

    def read(self, key: RunKey, start: int = 0, most: int | None = None) -> bytes:
        """From byte `start` on, and at `most` so many bytes. It is empty if there is none."""

    def overwrite(self, key: RunKey, data: bytes) -> None:
        """Put as many other bytes in the place of those that a run has written."""

    def remove(self, keys: Iterable[RunKey]) -> None: ...

    def remove_task(self, task_id: int) -> None: ...


class Registration(Protocol):
    """A scheduler's or worker's sign of life."""

    name: str

    def release(self) -> None: ...


class Membership(Protocol):
    """Who is working on the schedule."""

    def register(self, role: Role, queues: Sequence[str] = ()) -> Registration:
        """Be known as alive, under a new name that can own runs, until released."""

    def members(self) -> list[Member]:
        """The living, and on a shared store those that fell silent in the last day."""

    def dead_among(self, owners: Collection[str]) -> set[str]:
        """Those that are known to have died. In doubt, none is."""
