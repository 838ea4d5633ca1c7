"""Taking a change back: on request, or at its time if it is a change for a while.

An undo is a run of the task, but no due time, so the policies for due times leave it alone.

A change for a while is noted in the task's progress by the commit that claims its run, so no crash
can leave it in force unnoticed. The note stays until the undo has succeeded, or is cancelled.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.model.actions import Sql
from runbell.model.calendars.exclusions import Calendars
from runbell.model.errors import InputError, RunbellError, UndoError
from runbell.model.hints import Hint
from runbell.model.message import Say, Text, joined
from runbell.model.policies import Notify
from runbell.model.record import PendingUndo, Progress, TaskRecord
from runbell.model.run import Hold, Origin, Outcome, Run, RunKey, RunState
from runbell.model.shells import native
from runbell.model.task import Task
from runbell.model.times import describe_time
from runbell.model.triggers import At
from runbell.model.wording import listed_briefly
from runbell.model.zones import MICROSECOND
from runbell.planning import acknowledging
from runbell.planning.deadlines import earliest
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.schedule import Schedule, forecast

LONG_OVERDUE = timedelta(days=1)

# A task that repeats must not hold on to rows without end. The oldest have the original values.
_MOST_FAILED = 10
# A request that nobody has taken up by then was left by a process that has died.
_TIME_TO_TAKE_UP = timedelta(seconds=2)


# Saving a change for a while


def check(task: Task) -> None:
    """Raise InputError if the time of the undo does not fit the task's triggers."""
    if not isinstance(task.action, Sql) or (undo_at := task.action.undo_at) is None:
        return
    if task.repeats:
        raise InputError(
            "A task that repeats cannot be undone at one fixed time. "
            "Say how long after each run to undo it instead."
        ).at("action", "undo_at")
    if any(isinstance(trigger, At) and trigger.when >= undo_at for trigger in task.triggers):
        raise InputError("The undo must come after the change. Choose a later time for it.").at(
            "action", "undo_at"
        )


def check_new(task: Task, old: Task | None, at: Circumstances) -> None:
    """A time that an edit leaves as it was is kept, even if it has passed."""
    undo_at = _timing(task)[0]
    if undo_at and undo_at <= at.now and undo_at != _timing(old)[0]:
        raise InputError(
            f"{describe_time(undo_at, at.zone)} is in the past. Choose a later time for the undo."
        ).at("action", "undo_at")
    if undo_at and task.shift and (old is None or _plan_of(old) != _plan_of(task)):
        schedule = Schedule(task, Progress(at.now, at.now), at.zone, at.calendars)
        _refuse_start_after_undo(schedule.following(undo_at - MICROSECOND), "shifted", at)


def _plan_of(task: Task) -> tuple[object, ...]:
    return task.triggers, task.day_rules, _timing(task)


def _refuse_start_after_undo(start: datetime | None, how: str, at: Circumstances) -> None:
    if start:
        raise InputError(
            f"The undo must come after the change, which is {how} to "
            f"{describe_time(start, at.zone)}. Choose a later time for the undo."
        ).at("action", "undo_at")


def warnings(task: Task, now: datetime, zone: ZoneInfo, calendars: Calendars) -> list[str]:
    if not task.action.is_for_a_while:
        return []
    times = forecast(
        TaskRecord(0, task.name, 1, task, Progress(now, now)), now, zone, 20, calendars
    )
    for due, following in pairwise(times):
        if following < (task.action.undo_time(due) or due):
            return [
                f"It is due again on {describe_time(following, zone)}, before its change is "
                "undone. Such a time is skipped."
            ]
    return []


def follow_edit(draft: Draft, old: Task | None, history: Callable[[], Sequence[Run]]) -> None:
    """A new time for the undo applies to the change in force, unless it is for new triggers."""
    task, action = draft.task, draft.task.action
    if old is None or not isinstance(action, Sql) or _timing(task) == _timing(old):
        return
    if not action.is_for_a_while:
        cancel(draft)
        return
    if old.triggers != task.triggers:
        return
    if undo_at := action.undo_at:
        moves = (each.to for each in draft.progress.overrides_to_come)
        too_late = earliest(to for to in moves if to and to >= undo_at)
        _refuse_start_after_undo(too_late, "moved", draft.at)
    if pending_undos := draft.progress.pending_undos:
        # One that has failed is tried again at the new time, unless other changes lie on top of it.
        for pending in pending_undos if len(pending_undos) == 1 else draft.record.undos_to_come:
            if not draft.record.undo_of(pending.number):
                due = action.undo_time(pending.counts_from) or pending.due
                _put(draft, replace(pending, due=due, is_begun=False))
    elif task.is_one_off and not draft.progress.next_due:
        _take_on_the_last_change(draft, old, history())


def _take_on_the_last_change(draft: Draft, old: Task, history: Sequence[Run]) -> None:
    """The one-off has had its time, so the undo can only be meant for the change that it made."""
    run = next((run for run in history if run.started and not run.undoes), None)
    if run is None or run.undone_by or draft.record.undo_of(run.number):
        return
    if not (run.kept or (isinstance(old.action, Sql) and old.action.keep_rows)):
        return
    if run.kept and run.kept.why_no_undo:
        raise InputError(run.kept.why_no_undo).at("action")
    if (run.is_open or may_have_rows(run)) and (due := draft.task.action.undo_time(run.time)):
        (draft.update if run.is_open else draft.amend)(run, is_for_a_while=True)
        pending = PendingUndo(run.number, due, run.time, old.action.database, is_sure(run))
        _put(draft, replace(pending, started=run.started))


def cancel(draft: Draft) -> list[PendingUndo]:
    """Leave the changes that are in force as they are. Return the undos that will not come."""
    cancelled = list(draft.progress.pending_undos)
    for run in draft.record.waiting:
        if run.origin is Origin.UNDO:
            draft.pass_over(run, RunState.STOPPED, Say.UNDO_CANCELLED())
    draft.note(pending_undos=())
    return cancelled


def refuse_removing(records: Iterable[TaskRecord]) -> None:
    """The change would stay for ever, and nothing would say so."""
    # A broken task could not be undone, nor always be written in order to cancel its undo.
    if names := [f'"{r.name}"' for r in records if r.task and r.progress.pending_undos]:
        raise InputError(
            f"The change of {listed_briefly(names, most=10)} has yet to be undone, so nothing was "
            f"removed. Undo it first, or leave it in place {Hint.CANCEL_UNDO}."
        )


def _timing(task: Task | None) -> tuple[datetime | None, timedelta | None]:
    action = task and task.action
    return (action.undo_at, action.undo_after) if isinstance(action, Sql) else (None, None)


# The run that makes the change


def check_request(draft: Draft) -> None:
    """Raise RunbellError if Run now would make a change that is not taken back as it should be."""
    name, at, undo_at = draft.record.name, draft.at, _timing(draft.task)[0]
    if undo_at and undo_at <= at.now:
        raise RunbellError(
            f'The time to undo "{name}", {describe_time(undo_at, at.zone)}, has passed. '
            "Give it a later one, or take the undo off."
        )
    for pending in draft.record.undos_to_come:
        if pending.is_sure:
            raise RunbellError(
                f'The change of "{name}" is in force until {describe_time(pending.due, at.zone)}. '
                "Undo it before you run it again."
            )


def time_for(task: Task, run: Run, now: datetime) -> datetime | None:
    """When the run's change would be undone, if it started now."""
    if run.undoes or not task.action.is_for_a_while:
        return None
    return task.action.undo_time(_counts_from(run, now))


def over_until(task: Task, now: datetime) -> datetime | None:
    """The moment up to which a due time would have been undone by now."""
    undo_at, undo_after = _timing(task)
    if undo_after:
        return now - undo_after
    return now if undo_at and undo_at <= now else None


def why_not_now(draft: Draft, run: Run) -> Text | None:
    """A change on top of one in force would keep that one's values, and later put them back."""
    if run.undoes or not draft.record.progress.pending_undos:
        return None
    for pending in draft.record.undos_to_come:
        if run.attempt == 1 or pending.is_sure:
            return Say.STILL_IN_FORCE(until=pending.due)
    return None


def on_started(draft: Draft, run: Run) -> None:
    if due := time_for(draft.task, run, draft.at.now):
        counts_from, database = _counts_from(run, draft.at.now), draft.task.action.database
        _put(draft, PendingUndo(run.number, due, counts_from, database, started=draft.at.now))


def on_change_ended(draft: Draft, run: Run) -> None:
    """Keep the pending undo only if there may be something to undo."""
    if not (run.kept or draft.record.progress.pending_undos):
        return
    if run.recovers and run.kept:
        # It had to make the change, so the attempts before it had not.
        for earlier in draft.record.undos_to_come:
            if earlier.number < run.number and not earlier.is_sure:
                forget(draft, earlier.number)
    if pending := draft.record.pending_undo(run.number):
        if may_have_rows(run):
            _put(draft, replace(pending, is_sure=is_sure(run)))
        else:
            forget(draft, run.number)
    lateness = run.started - run.time if run.started and not run.parent else timedelta()
    if lateness > LONG_OVERDUE and run.kept and run.kept.count and draft.record.task:
        offer = run.kept.why_no_undo or Say.OFFER_UNDO(
            task=native.quote(draft.record.name), run=run.id
        )
        body = joined(Say.MAY_HAVE_OVERWRITTEN(due=run.due, count=run.kept.count), offer)
        draft.tell(Say.TASK_RAN_LATE, body, late=Say.ROUGHLY(length=lateness))


def on_late_result(draft: Draft, run: Run) -> None:
    """Its owner was taken for dead, so the change may have been committed after its undo looked."""
    if run.is_for_a_while and run.undone_by and may_have_rows(run):
        draft.amend(run, undone_by=None)
        _put(draft, PendingUndo(run.number, draft.at.now, run.time, draft.task.action.database))


def forget(draft: Draft, number: int) -> None:
    if pending_undos := draft.progress.pending_undos:
        draft.note(pending_undos=tuple(p for p in pending_undos if p.number != number))


def may_have_rows(run: Run) -> bool:
    """A run whose end was not seen has left no word of what it kept."""
    if run.kept:
        return run.kept.count > 0
    is_unseen = run.state is RunState.INTERRUPTED or run.why == Say.ABANDONED()
    return is_unseen and not run.undoes


def is_sure(run: Run) -> bool:
    """Whether its change is known to have been committed."""
    return run.state is RunState.SUCCEEDED


def _counts_from(run: Run, now: datetime) -> datetime:
    """A follower's run has its parent's due time, which may be long past."""
    return now if run.parent else run.time


def _put(draft: Draft, pending: PendingUndo) -> None:
    by_number = {each.number: each for each in (*draft.progress.pending_undos, pending)}
    draft.note(pending_undos=tuple(by_number.values()))


# The run that takes it back


def next_deadline(record: TaskRecord) -> datetime | None:
    return earliest(pending.due for pending in _ready_to_begin(record))


def admit_due(draft: Draft) -> None:
    """Give each undo whose time has come a run, however late it is."""
    if not draft.progress.pending_undos:
        return
    at = draft.at
    _follow_clock(draft)
    for pending in _ready_to_begin(draft.record):
        if pending.due > at.now:
            continue
        gap = at.gap_after(pending.due)
        run = draft.add(
            pending.due,
            origin=Origin.UNDO,
            undoes=pending.number,
            database=pending.database,
            why_late=gap.text_for(pending.due) if gap else None,
            recovers=not pending.is_sure or draft.may_have_started(pending.due),
        )
        _put(draft, replace(pending, is_begun=True))
        if gap and at.catch_up_at:
            draft.hold(run, Hold.CATCH_UP, at.catch_up_at)


def _follow_clock(draft: Draft) -> None:
    """A change that was made by a clock years ahead must not stay in force for those years.

    If it was the setting back that was wrong, the undo gets its first time again.
    """
    now, length = draft.at.now, _timing(draft.task)[1]
    for pending in draft.progress.pending_undos:
        if length is None or pending.is_begun:
            continue
        if now + length < min(pending.counts_from, pending.due):
            _put(draft, replace(pending, due=now + length))
        elif pending.due < pending.counts_from <= now:
            _put(draft, replace(pending, due=pending.counts_from + length))


def _ready_to_begin(record: TaskRecord) -> list[PendingUndo]:
    """One waits for the end of its change, and for that of an undo that was asked for."""
    return [
        pending
        for pending in record.progress.pending_undos
        if not pending.is_begun
        and not any(pending.number in (run.number, run.undoes) for run in record.open_runs)
    ]


def request(draft: Draft, change: Run, database: str | None, *, force: bool) -> Run:
    """Undo now. An undo of that change that waits, as after a crash, becomes this request."""
    name, now = f'The run {change.id} of "{draft.record.name}"', draft.at.now
    if change.undone_by:
        raise UndoError(f"{name} has been undone already, by {change.task_id}-{change.undone_by}.")
    if other := draft.record.undo_of(change.number):
        is_new = other.is_first_request and abs(now - other.due) < _TIME_TO_TAKE_UP
        if other.started or is_new:
            raise UndoError(f"{name} is being undone already, by {other.id}.")
        force = force or other.is_forced
        return draft.update(other, origin=Origin.REQUEST, not_before=None, is_forced=force)
    return draft.add(
        now,
        origin=Origin.REQUEST,
        undoes=change.number,
        database=database,
        is_forced=force,
        recovers=not is_sure(change),
    )


def on_undo_ended(
    draft: Draft,
    run: Run,
    outcome: Outcome,
    retry_at: datetime | None,
    look_up: Callable[[RunKey], Run | None],
) -> None:
    """It says nothing of the task's own health. Whoever asked for it sees how it went."""
    assert run.undoes
    if run.state is RunState.SUCCEEDED:
        forget(draft, run.undoes)
        if change := look_up((run.task_id, run.undoes)):
            draft.amend(change, undone_by=run.number)
        if draft.record.task and draft.task.notify is Notify.ALWAYS:
            draft.tell(Say.TASK_UNDONE, run.why or "", trouble=False)
    elif retry_at is None and (run.origin is Origin.UNDO or not outcome.is_final):
        acknowledging.lapse(draft, f"undo {run.undoes}")
        change_id = f"{run.task_id}-{run.undoes}"
        advice = Say.STILL_TO_UNDO(task=native.quote(draft.record.name), run=change_id)
        draft.tell(Say.TASK_NOT_UNDONE, joined(run.why, advice))
        for surplus in draft.record.failed_undos[_MOST_FAILED:]:
            forget(draft, surplus.number)


class ChangeSpan(NamedTuple):
    """The time for which a change for a while is in force."""

    start: datetime
    end: datetime | None
    """None if its undo has failed or was cancelled, so that it stays."""
    change: Run | None = None
    """None if it is yet to be made."""
    undo: Run | None = None
    """The run that has taken it back."""


def spans(
    record: TaskRecord, history: Sequence[Run], upcoming: Iterable[datetime]
) -> list[ChangeSpan]:
    """Those of the runs in `history` and of the `upcoming` due times, in order."""
    by_number, found = {run.number: run for run in history}, []
    to_come = {pending.number: pending.due for pending in record.undos_to_come}
    for run in history:
        if run.started and run.number in to_come:
            found.append(ChangeSpan(run.started, to_come[run.number], run))
        elif run.started and run.is_for_a_while and may_have_rows(run):
            undo = by_number.get(run.undone_by or 0)
            found.append(ChangeSpan(run.started, undo.ended if undo else None, run, undo))
    in_force_until = max(to_come.values(), default=None)
    for due in upcoming:
        end = record.task.action.undo_time(due) if record.task else None
        if end and (in_force_until or due) <= due < end:
            found.append(ChangeSpan(due, in_force_until := end))
    return sorted(found, key=lambda span: span.start)
