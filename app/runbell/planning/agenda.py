"""When each task is next planned, what planning it does, and which run starts next."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum, auto
from operator import attrgetter

from msgspec.structs import replace

from runbell.model.record import Progress, TaskRecord
from runbell.model.run import Origin, Run
from runbell.model.zones import EPOCH
from runbell.planning import admission, clocks, due_times, edits, notices, reminders, undo, waking
from runbell.planning.admission import startable
from runbell.planning.database_order import DatabaseOrder, undo_tie_break
from runbell.planning.deadlines import DeadlineQueue, earliest
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.locks import LockOrder

_due = attrgetter("due")
_holds = attrgetter("holds")


def plan(draft: Draft) -> None:
    """Bring the task up to now. Afterwards its next deadline lies in the future."""
    if draft.record.task is None:
        return
    if draft.at.catch_up_at and draft.task.wake and waking.was_woken_for(draft.record, draft.at):
        draft.at = replace(draft.at, catch_up_at=None)
    clocks.follow_clock(draft)
    edits.follow_pauses(draft)
    if _lacks_due_after_pause(draft.progress):
        draft.look_past_pause(draft.progress.position)
    undo.admit_due(draft)
    due_times.admit_due(draft)
    due_times.admit_boot(draft)
    admission.release(draft)
    if draft.record.progress.backfill:
        due_times.admit_backfill(draft)
    if draft.record.progress.data_end:
        notices.on_data_end(draft)
    notices.on_passed_over(draft)
    notices.remind(draft)
    reminders.follow_snooze(draft)


def needs_planning(record: TaskRecord, at: Circumstances) -> bool:
    """Whether a task that we have not planned in these circumstances cannot await its deadline."""
    if record.task is None:
        return False
    progress = record.progress
    return bool(
        record.open_runs
        or (progress.rewind and progress.rewind.settled)
        or (progress.next_due and clocks.is_in_a_new_zone(record, at.zone))
        or (progress.data_end and progress.data_end.is_told)
        or _lacks_due_after_pause(progress)
        or due_times.is_new_boot(record, at)
        or clocks.is_far_ahead(record, at.now)
    )


def _lacks_due_after_pause(progress: Progress) -> bool:
    """The first format did not store it."""
    return bool(progress.paused_until and progress.upgraded and not progress.due_after_pause)


def next_deadline(record: TaskRecord) -> datetime | None:
    if record.task is None:
        return None
    progress, latest = record.progress, record.task.latest
    deadlines = [progress.next_due, progress.paused_until, notices.next_reminder(record)]
    if progress.reminder:
        deadlines.append(reminders.end_of_snooze(record))
    if progress.pending_undos:
        deadlines.append(undo.next_deadline(record))
    if (progress.overrides or progress.planned_pauses) and not progress.paused_since:
        deadlines += [override.time for override in progress.overrides_to_come]
        deadlines += [pause.start for pause in progress.pauses_to_come]
    if progress.backfill and not record.backfill_run:
        deadlines.append(EPOCH)
    if progress.data_end:
        deadlines.append(notices.data_end_deadline(record))
    for run in record.foremost_runs:
        deadlines.append(run.not_before)
        can_expire = not run.started and (latest or record.task.action.is_for_a_while)
        if can_expire and not (run.is_exempt or run.origin is Origin.BACKFILL):
            deadlines.append(run.time + latest if latest else None)
            deadlines.append(None if run.parent else record.task.action.undo_time(run.time))
    return earliest(deadlines)


class Need(StrEnum):
    """What a run must have in order to start."""

    THREAD = auto()
    WORKER = auto()
    NOTHING = auto()


class Agenda:
    def __init__(self, host: str, threads: int) -> None:
        self.database_order = DatabaseOrder()
        self.lock_order = LockOrder()
        self._host = host
        self._share = max(threads // 2, 1)
        self._deadlines = DeadlineQueue()
        self._ready = {need: DeadlineQueue() for need in Need}
        self._to_start: dict[int, tuple[DeadlineQueue, datetime]] = {}
        self._wanted_by: dict[int, datetime] = {}

    def update(self, record: TaskRecord, by: datetime | None = None) -> None:
        """Take note of how a task now stands. It comes up at its deadline, or `by` if sooner."""
        task_id = record.id
        if by:
            self._wanted_by[task_id] = by
        deadline = next_deadline(record)
        if task_id in self._wanted_by:
            deadline = earliest((deadline, self._wanted_by[task_id]))
        runs = record.open_runs and record.foremost_runs
        if deadline:
            # Of many that are due together, the first may start before the last is planned.
            tie_break = undo_tie_break(record, deadline) if record.progress.pending_undos else None
            if runs and tie_break is None:
                tie_break = min(map(_due, runs)).timestamp()
            self._deadlines.set(task_id, deadline, tie_break)
        else:
            self._deadlines.discard(task_id)
        self._withdraw(task_id)
        if released := self.database_order.update(record):
            self._release(released)
        concerns_locks = task_id in self.lock_order.tasks or (record.task and record.task.locks)
        # A run keeps a lock that has been taken off its task.
        if concerns_locks or any(map(_holds, runs)):
            self._release(self.lock_order.update(record))
        if record.open_runs and (run := startable(record)) and (need := self._need_of(record)):
            self._to_start[task_id] = self._ready[need], run.due
            self._ready[need].set(task_id, run.due)

    def set_aside(self, task_id: int) -> None:
        """Neither plan nor start it. Its running runs keep their locks."""
        self._deadlines.discard(task_id)
        self._wanted_by.pop(task_id, None)
        self._withdraw(task_id)
        self._release(self.database_order.forget(task_id))
        self._release(self.lock_order.leave_lines(task_id))

    def forget(self, task_id: int) -> None:
        self.set_aside(task_id)
        self._release(self.lock_order.forget(task_id))

    def let_go(self, run: Run) -> None:
        """Free the locks that `lock_order` has kept for it."""
        self._release(self.lock_order.let_go(run))

    def next_deadline(self) -> datetime | None:
        first = self._deadlines.first()
        return first and first[0]

    def next_due(self) -> Iterator[int]:
        """The tasks that come up at the next deadline."""
        return self._deadlines.all_first()

    def pop_due(self, now: datetime) -> int | None:
        first = self._deadlines.first()
        if first is None or first[0] > now:
            return None
        self._deadlines.discard(first[1])
        self._wanted_by.pop(first[1], None)
        return first[1]

    def pop_ready(self, now: datetime, need: Need) -> int | None:
        """The task whose run is next to start. The caller asks the two orders whether it may."""
        ready = self._ready[need]
        first = ready.first()
        if first is None:
            return None
        due, task_id = first
        own, soonest = self._deadlines.get(task_id), self._deadlines.first()
        # Planning comes first if it may yet close this run, or bring up an earlier one.
        if (own and own <= now) or (soonest and soonest[0] <= now and soonest[0] < due):
            return None
        ready.discard(task_id)
        return task_id

    def put_off(self, task_id: int, until: datetime) -> None:
        """Have a task that `pop_ready` gave too soon come up again."""
        self._deadlines.set(task_id, min(until, self._deadlines.get(task_id) or until))

    def has_its_share(self, record: TaskRecord) -> bool:
        """No task takes more than half of the threads, so that none can starve the others."""
        if len(record.open_runs) <= self._share:
            return False
        return sum(run.host == self._host for run in record.running) >= self._share

    def _need_of(self, record: TaskRecord) -> Need | None:
        """None if this scheduler cannot start another run of it for now."""
        task = record.task
        # Runs of one task that may overlap still go one at a time when their order matters.
        if task is None or (self.database_order.has_a_place(record.id) and record.is_under_way):
            return None
        if task.queue:
            return Need.WORKER
        if not task.belongs_on(self._host):
            return None
        if not task.action.needs_thread:
            return Need.NOTHING
        return None if self.has_its_share(record) else Need.THREAD

    def _withdraw(self, task_id: int) -> None:
        if to_start := self._to_start.pop(task_id, None):
            to_start[0].discard(task_id)

    def _release(self, ids: list[int]) -> None:
        for task_id in ids:
            if to_start := self._to_start.get(task_id):
                ready, due = to_start
                ready.set(task_id, due)
