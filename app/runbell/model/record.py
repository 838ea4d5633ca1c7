"""What the store keeps about a task besides its definition, and one atomic change to it."""

from bisect import bisect, bisect_left
from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct

from runbell.model.files import FileNotes, FileProgress
from runbell.model.log import LogEntry
from runbell.model.message import Say, Text
from runbell.model.notice import Notice
from runbell.model.pings import Ping
from runbell.model.policies import Join
from runbell.model.ran_with import Setup
from runbell.model.reminder import Reminder
from runbell.model.run import FAILURE_STATES, Origin, Run, RunState, run_number
from runbell.model.task import Task
from runbell.model.usual import Usual
from runbell.model.values import Values
from runbell.model.zones import EPOCH

RESULTS_KEPT = 10
_IN_CODE = "code group "
FAILING = "failing"
"""Among a task's `troubles`."""


class _NoEntries(dict[str, Any]):
    """For a default of `{}`, msgspec makes a new dict for each task. This one is shared."""


_NO_ENTRIES = _NoEntries()


def code_source(group: str) -> str:
    """The `source` of the tasks that a program syncs in this group."""
    return _IN_CODE + group


class TaskState(StrEnum):
    ACTIVE = "active"
    PAUSED = "paused"
    DONE = "done"
    BROKEN = "broken"


Span = tuple[datetime, datetime]
"""From one instant to another, both included."""


class Rewind(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What had been done by the time the clock was set far back."""

    started: frozenset[datetime]
    """The due times that have started, or are over in another way."""
    settled: datetime | None
    """Up to here the due times went on record the first time round."""
    unknown: tuple[Span, ...] = ()
    """The due times in these may have started, by records that a restore has lost."""
    stamps: dict[str, datetime] = {}
    """The task's own moments, as they were before they were brought back with the clock."""


class PendingUndo(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A change for a while that is in force, or may be."""

    number: int
    """That of the run which made it."""
    due: datetime
    counts_from: datetime
    """The moment to which the task's `undo_after` is added."""
    database: str | None
    is_sure: bool = False
    """Whether the change is known to have been committed."""
    is_begun: bool = False
    """Whether the undo has been given a run. If none is open, it has failed."""
    started: datetime | None = None
    """When the change was made."""


class Override(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One due time that the user has skipped or moved."""

    due: datetime
    to: datetime | None = None
    """None if it is skipped."""
    is_recorded: bool = False
    """It is kept after that, so that the due time does not come in its usual way as well."""
    was_due: datetime | None = None
    """Set if it has followed its run to another due time. An older export still has this one."""

    @property
    def time(self) -> datetime:
        """When it goes on record."""
        return self.to or self.due


class PlannedPause(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    start: datetime
    until: datetime | None = None
    begun: datetime | None = None
    """When it took effect. It is kept after that, in case the clock was wrong."""
    earlier: Span | None = None
    """The task's `last_pause` at that moment."""

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment and not (self.until and self.until <= moment)


class Plans(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The skips, moves and pauses that are still to come."""

    overrides: tuple[Override, ...] = ()
    pauses: tuple[PlannedPause, ...] = ()


class Backfill(Struct, frozen=True, forbid_unknown_fields=True):
    """The past due times that have yet to be given their runs, which are made one at a time."""

    spans: tuple[Span, ...]
    """In order. Each begins and ends with a due time."""
    count: int
    asked: datetime


class DataEnd(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The task is not over, but its calendars can give no time from `since` on."""

    since: datetime
    why: Text
    is_reached: bool = False
    """Whether no due time is left before it."""
    is_told: bool = False


class Fault(Struct, frozen=True, forbid_unknown_fields=True):
    """The run because of which later steps do not run."""

    run: str
    why: Text
    is_overlap: bool = False
    """It was skipped while another run of its task was open."""


class Arrival(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How one parent has ended."""

    parent: str
    run: str
    is_met: bool = False
    """Whether that is as the follower asks."""
    values: Values | None = None
    fault: Fault | None = None


class PendingJoin(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A due time that has reached a follower from some of its parents."""

    due: datetime
    arrivals: tuple[Arrival, ...] = ()
    awaited: tuple[str, ...] = ()
    """The parents to which it is on its way. With none, it waits for those on other schedules."""
    is_recorded: bool = False
    """Set once the follower has run for it, or is known not to."""
    count: int = 1
    """This and the rest are as in the parents' runs."""
    last_due: datetime | None = None
    set_for: datetime | None = None
    file: str | None = None


class Acknowledged(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What the user has said that they know of."""

    at: datetime
    run_count: int
    """The task's, at that time."""
    troubles: tuple[str, ...] = ()

    def covers(self, notice: Notice) -> bool:
        is_earlier = notice.at <= self.at and (notice.run_number or 0) <= self.run_count
        return notice.trouble and is_earlier


class Progress(Struct, frozen=True, omit_defaults=True, gc=False, forbid_unknown_fields=True):
    """Where a task stands in time."""

    added: datetime
    """When its triggers were set. Every counts from here."""
    position: datetime
    """Each due time up to here is on record. This, and not history, prevents repeats."""
    next_due: datetime | None = None
    """When it is next to start, given its skips, moves and planned pauses."""
    zone: str | None = None
    """The `zone_identity` of the machine when `next_due` was worked out."""
    boot: str | None = None
    """The last boot that On start has dealt with."""
    changed_at: datetime | None = None
    """The latest time by which it has been changed. Far ahead of now, it shows a wrong date."""
    rewind: Rewind | None = None
    paused_since: datetime | None = None
    paused_until: datetime | None = None
    last_pause: Span | None = None
    """A pause whose end has come by a clock that may be wrong. It lasts while that is doubted."""
    date_confirmed: datetime | None = None
    healthy_at: datetime | None = None
    """The last success or resume, from which "no success for…" counts."""
    failing_since: datetime | None = None
    told_failing: datetime | None = None
    told_cause: int | None = None
    """A checksum of the cause of failure that was last announced."""
    last_cause: int | None = None
    """That of the latest failure, announced or not."""
    told_new_cause: datetime | None = None
    told_stale: datetime | None = None
    told_blocked: datetime | None = None
    in_line: tuple[int, int] | None = None
    """The numbers of the first and last of a row of runs that only wait for the one before."""
    results: tuple[RunState, ...] = ()
    """How its last ten records ended, oldest first."""
    created: datetime = EPOCH
    """With its id, this tells the task from any other, in any home."""
    sights: dict[str, str] = _NO_ENTRIES
    """How each watched path was when it was last dealt with."""
    resighted: dict[str, datetime] = _NO_ENTRIES
    """When each was first looked at after the store was last restored."""
    files: FileProgress | None = None
    """Set once it has run for each file of a folder, or is to."""
    failed_files: dict[str, datetime] = _NO_ENTRIES
    """The files whose runs have lately failed, with when. Another file's success mends none."""
    version: int = 1
    """Counts the task's definitions."""
    upgraded: bool = False
    """Set from when a store of the first format is migrated until the task is next changed."""
    pending_undos: tuple[PendingUndo, ...] = ()
    checked_until: datetime | None = None
    """The latest of the moments for checking a one-off change beforehand that is dealt with."""
    reached: datetime | None = None
    """The position that it had when the clock jumped ahead, if the clock had been behind that."""
    overrides: tuple[Override, ...] = ()
    """In the order of their due times."""
    planned_pauses: tuple[PlannedPause, ...] = ()
    """In the order of their starts."""
    backfill: Backfill | None = None
    data_end: DataEnd | None = None
    excused_until: datetime | None = None
    """Until then it was not meant to run, so "no success for…" counts from there."""
    joins: tuple[PendingJoin, ...] = ()
    """Oldest first."""
    last_overlap: Run | None = None
    """Its latest record of times that an earlier step skipped, which is not its `last`."""
    usual: Usual | None = None
    """What its successes have been like. A short job that must write nothing has none."""
    worked_with: Setup | None = None
    """What its last success ran with."""
    acknowledged: Acknowledged | None = None
    source: str | None = None
    """The TOML file or the code that it came from, which may remove it. No export has this."""
    reminder: Reminder | None = None
    """Set from a reminder's run until the user says that it is done."""
    due_after_pause: datetime | None = None
    """When it is next to start. It counts only during a pause that has an end."""

    @property
    def declared_in(self) -> str | None:
        """Its group, if a program's `sync` made it."""
        source = self.source or ""
        return source.removeprefix(_IN_CODE) if source.startswith(_IN_CODE) else None

    @property
    def overrides_to_come(self) -> list[Override]:
        return [override for override in self.overrides if not override.is_recorded]

    @property
    def pauses_to_come(self) -> list[PlannedPause]:
        return [pause for pause in self.planned_pauses if not pause.begun]

    @property
    def pauses(self) -> list[PlannedPause]:
        """The one in force, and those to come."""
        since, to_come = self.paused_since, self.pauses_to_come
        # It holds for all that is not on record, even if the clock has been set back.
        return [PlannedPause(EPOCH, self.paused_until), *to_come] if since else to_come

    def is_paused_at(self, moment: datetime) -> bool:
        """For a moment that is not on record yet."""
        return any(pause.holds(moment) for pause in self.pauses)

    @property
    def plans(self) -> Plans:
        """To take to another store. A time that has been run early is skipped there."""
        overrides = (
            Override(each.due, None if each.is_recorded else each.to)
            for each in self.overrides
            if not each.is_recorded or each.due > self.position
        )
        return Plans(tuple(overrides), tuple(self.pauses_to_come))


class TaskRecord(Struct, frozen=True, gc=False):
    """A stored task. If it cannot be read, `task` is None and `problem` says why."""

    id: int
    name: str
    revision: int
    task: Task | None
    progress: Progress
    run_count: int = 0
    open_runs: tuple[Run, ...] = ()
    """Its waiting and running runs, oldest first."""
    last: Run | None = None
    """The run that last started, ended or was passed over."""
    problem: str | None = None
    needs_newer: bool = False
    """It holds what only a newer Runbell knows, so this one neither runs nor writes it."""

    @property
    def state(self) -> TaskState:
        if self.task is None:
            return TaskState.BROKEN
        progress = self.progress
        if progress.paused_since:
            return TaskState.PAUSED
        if progress.next_due or self.open_runs or self.task.awaits_events:
            return TaskState.ACTIVE
        if progress.overrides_to_come or progress.pauses or progress.backfill or progress.data_end:
            return TaskState.ACTIVE
        return TaskState.ACTIVE if progress.pending_undos else TaskState.DONE

    @property
    def next_due(self) -> datetime | None:
        """When it is next to start, by its triggers, calendars, pauses, skips and moves.

        That is before any jitter, and in the past if no scheduler has been there to deal with it.
        """
        progress = self.progress
        if self.task is None:
            return None
        is_paused_for_a_while = progress.paused_since and progress.paused_until
        return progress.due_after_pause if is_paused_for_a_while else progress.next_due

    @property
    def awaited_parents(self) -> list[str]:
        """The tasks that its join still waits for, once another has ended as it asks."""
        joins = [join for join in self.progress.joins if not (join.is_recorded and join.awaited)]
        if not (joins and self.task and self.task.join is Join.ALL):
            return []
        oldest = [join for join in joins if join.awaited][:1]
        counted = oldest + [join for join in joins if not join.awaited]
        met = {each.parent for join in counted for each in join.arrivals if each.is_met}
        met.difference_update(*(join.awaited for join in oldest))
        return [parent for parent in self.task.parents if parent not in met]

    @property
    def files_to_go(self) -> int:
        """Those that wait in its folder, and those whose first runs have yet to start."""
        if not (files := self.progress.files):
            return 0
        return files.in_folder + sum(run.number in files.under_way for run in self.waiting)

    @property
    def undos_to_come(self) -> list[PendingUndo]:
        return [p for p in self.progress.pending_undos if not p.is_begun or self.undo_of(p.number)]

    @property
    def failed_undos(self) -> list[PendingUndo]:
        """Their changes are still in force, and only the user can end that."""
        return [p for p in self.progress.pending_undos if p.is_begun and not self.undo_of(p.number)]

    @property
    def needed_for_undo(self) -> set[int]:
        """The numbers of the runs whose rows and records must stay."""
        open_runs = (
            run.undoes or run.number for run in self.open_runs if run.started or run.undoes
        )
        return {*open_runs, *(pending.number for pending in self.progress.pending_undos)}

    def pending_undo(self, number: int) -> PendingUndo | None:
        return next((p for p in self.progress.pending_undos if p.number == number), None)

    def undo_of(self, number: int) -> Run | None:
        """The open run that is to take back the run with this number."""
        return next((run for run in self.open_runs if run.undoes == number), None)

    @property
    def version(self) -> int:
        return self.progress.version

    @property
    def foremost_runs(self) -> tuple[Run, ...]:
        """Its open runs, less those behind the first that is in line.

        They bear on nothing that comes next, and to go through 1,000 for each start is slow.
        """
        runs, in_line = self.open_runs, self.progress.in_line
        if in_line is None:
            return runs
        first = bisect_left(runs, in_line[0], key=run_number)
        return runs[: first + 1] + runs[max(bisect(runs, in_line[1], key=run_number), first + 1) :]

    @property
    def running(self) -> list[Run]:
        return [] if self.needs_newer else [run for run in self.foremost_runs if run.started]

    @property
    def waiting(self) -> list[Run]:
        return [run for run in self.open_runs if not run.started]

    @property
    def is_under_way(self) -> bool:
        """Whether a run is running, or in the workers' hands."""
        return any(run.started or run.queue for run in self.foremost_runs)

    @property
    def was_skipped_on_request(self) -> bool:
        """Whether its last record is of a time that the user did not want to run."""
        return self.last is not None and self.last.why == Say.SKIPPED_ON_REQUEST()

    @property
    def was_never_made(self) -> bool:
        """Whether its last run is a timed undo which found that a crash had stopped the change."""
        last = self.last
        return last is not None and last.origin is Origin.UNDO and last.why == Say.NOTHING_TO_UNDO()

    @property
    def last_result(self) -> RunState | None:
        """How `last` ended, except that a skipped time does not hide a failure that stands."""
        if self.was_never_made:
            return RunState.INTERRUPTED
        state, progress = self.last.state if self.last else None, self.progress
        if state is RunState.SKIPPED and progress.failing_since:
            failures = (each for each in reversed(progress.results) if each in FAILURE_STATES)
            return next(failures, RunState.FAILED)
        return state

    @property
    def backfill_run(self) -> Run | None:
        return next((run for run in self.open_runs if run.origin is Origin.BACKFILL), None)

    @property
    def troubles(self) -> set[str]:
        """A stored name for each thing that is wrong, whether or not it has been acknowledged."""
        progress, last = self.progress, self.last
        found = {f"undo {pending.number}" for pending in self.failed_undos}
        if (end := progress.data_end) and end.is_told:
            found.add(f"calendars {'ended' if end.is_reached else 'end'} {end.since:%F}")
        if self.state is TaskState.DONE and not self.was_skipped_on_request:
            is_well = self.last_result is RunState.SUCCEEDED
            return found if is_well else {*found, f"run {last.number if last else 0}"}
        if progress.files and (away := progress.files.out_of_reach) and away.is_told:
            found.add(f"no folder since {away.since}")
        if self.problem:
            found.add(f"broken {progress.version}")
        if progress.failing_since:
            found.add(FAILING)
        elif progress.told_stale:
            found.add(f"no success since {progress.healthy_at}")
        if last and (last.state is RunState.INTERRUPTED or self.was_never_made):
            found.add(f"run {last.number}")
        return found

    @property
    def needs_attention(self) -> bool:
        known = self.progress.acknowledged
        return bool(self.troubles.difference(known.troubles if known else ()))

    @property
    def is_acknowledged(self) -> bool:
        """Whether something is wrong, but the user knows of all of it."""
        return bool(self.progress.acknowledged and self.troubles) and not self.needs_attention


class Change(Struct, frozen=True, gc=False):
    """Applied whole if the stored revision is the one before `record`'s, or not at all."""

    record: TaskRecord
    redefined: bool
    runs: tuple[Run, ...]
    notices: tuple[Notice, ...]
    is_tied: bool = False
    """The tied changes of a commit are applied together, or not at all."""
    files: FileNotes = {}
    log: tuple[LogEntry, ...] = ()
    pings: tuple[Ping, ...] = ()
    """Whoever commits it sends them. They are not stored."""


class Saving(Struct, frozen=True, gc=False):
    """A task to save, and how it is to stand."""

    task: Task
    paused: bool = False
    paused_until: datetime | None = None
    restored: bool = False
    """It has been stored before, so a time that has passed since is no mistake."""
    added: datetime | None = None
    """The moment from which Every and Recur count, if that is not now."""
    version: int | None = None
    """That of the stored task which it is meant to replace, if it matters."""
    done_until: datetime | None = None
    """A moment to come, up to which its times have been run early."""
    plans: Plans | None = None
    """None leaves those of a stored task as they are."""
    files_to_go: int = 0
    """What it had left in the store that it comes from."""
    file: str | None = None
    """The one that it is imported from, for the log."""
    source: str | None = None
    """What that file is known by, if the task is to belong to it."""
