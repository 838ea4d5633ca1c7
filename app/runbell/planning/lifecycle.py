"""A run's start and end, its handing over to the workers, and whether it is tried again."""

from collections.abc import Callable, Container
from datetime import datetime, timedelta

from msgspec.structs import replace

from runbell.model.message import Say, Text, joined
from runbell.model.record import TaskRecord, TaskState
from runbell.model.run import Hold, Origin, Outcome, Run, RunKey, RunState
from runbell.model.task import Task
from runbell.model.triggers import At
from runbell.planning import joins, notices, since_success, undo, unusual
from runbell.planning.admission import is_overtaken
from runbell.planning.database_order import to_hold
from runbell.planning.draft import Draft, ending_of
from runbell.planning.since_success import Versions

LONGEST_RETRY_DELAY = timedelta(minutes=15)
MOST_REPEATS = 10
"""A job that brings the scheduler down each time must not do so for ever."""

LookUp = Callable[[RunKey], Run | None]

_INTERRUPTED = Outcome(RunState.INTERRUPTED, why=Say.INTERRUPTED())
_RESULT_LOST = Outcome(RunState.INTERRUPTED, why=Say.RESULT_LOST())


def start(draft: Draft, run: Run, owner: str) -> Run:
    """Claim the run. It may start once this is committed, and not before."""
    if is_for_a_while := draft.task.action.is_for_a_while and not run.undoes:
        undo.on_started(draft, run)
    if draft.progress.joins:
        joins.count_from(draft, run)
    return draft.update(
        run,
        state=RunState.RUNNING,
        started=draft.at.now,
        owner=owner,
        host=draft.at.host,
        why=None,
        holds=run.holds or to_hold(draft.record, run),
        version=draft.progress.version,
        is_for_a_while=is_for_a_while,
    )


def unclaim(draft: Draft, run: Run) -> None:
    """Its owner never learnt that the claim had been committed, and so did not start it."""
    run = draft.update(run, state=RunState.WAITING, started=None, owner=None, host=None, holds=())
    draft.record = replace(draft.record, last=None)
    undo.forget(draft, run.number)
    if run.why_stop:
        draft.pass_over(run, RunState.STOPPED, run.why_stop)


def finish(
    draft: Draft,
    number: int,
    outcome: Outcome,
    ended: datetime,
    look_up: LookUp,
    versions: Versions,
) -> None:
    """`look_up` gives a run that is no longer open. It and `versions` are seldom needed."""
    for run in draft.record.running:
        if run.number == number:
            since = since_success.on_ended(draft, run, outcome, versions)
            _finish(draft, replace(run, since_success=since), outcome, ended, look_up)
            return
    given_up = look_up((draft.record.id, number))
    if given_up and given_up.state is RunState.INTERRUPTED and draft.record.task:
        since = since_success.on_ended(draft, given_up, outcome, versions)
        _finish_late(draft, replace(given_up, since_success=since), outcome, ended, look_up)


def interrupt(
    draft: Draft,
    dead_owners: Container[str | None],
    versions: Versions,
    output_size: Callable[[RunKey], int],
) -> None:
    """Close the runs whose owner has died. When they ended is not known."""
    for run in draft.record.running:
        if run.owner in dead_owners:
            since = since_success.on_interrupted(draft, run, _INTERRUPTED, versions)
            outcome = replace(_INTERRUPTED, output_size=output_size(run.key))
            _finish(draft, replace(run, since_success=since), outcome, ended=None)


def give_up(draft: Draft, run: Run) -> None:
    """Its owner has seen it through, but the store has gone back to saying that it runs."""
    _finish(draft, run, _RESULT_LOST, ended=None)


def note_overrun(draft: Draft, number: int) -> None:
    """Its timeout has passed, and its job goes on although it was told to stop."""
    for run in draft.record.running:
        if run.number == number and draft.record.task and (timeout := draft.task.timeout):
            reason = Say.OUTLASTING(timeout=timeout)
            draft.update(run, why=reason)
            draft.tell(Say.TASK_STILL_RUNNING, reason)


def only_pending_time(record: TaskRecord) -> datetime | None:
    """The time of a one-off that is still to run, if there is exactly one."""
    if record.task is None or not record.task.is_one_off:
        return None
    progress = record.progress
    spent = progress.rewind.started if progress.rewind else frozenset()
    times = {t.when for t in record.task.triggers if isinstance(t, At)} - spent
    pending = {time for time in times if time > progress.position}
    pending -= {override.due for override in progress.overrides}
    pending |= {override.due for override in progress.overrides_to_come if override.to}
    pending |= {run.due for run in record.waiting if run.origin is Origin.SCHEDULE}
    return pending.pop() if len(pending) == 1 else None


def retry_delay(task: Task, failed_attempt: int) -> timedelta:
    ceiling = max(task.retry_delay, LONGEST_RETRY_DELAY)
    doublings = min(failed_attempt - 1, 30)
    return timedelta(
        seconds=min(task.retry_delay.total_seconds() * 2**doublings, ceiling.total_seconds())
    )


def _try_again(draft: Draft, run: Run, outcome: Outcome) -> datetime | None:
    """Store the next attempt, if there is to be one, and return its time."""
    if run.state is RunState.SUCCEEDED:
        return None
    # The clock may have been set back to before it was due.
    task, now = draft.task, run.time if run.is_early(draft.at.now) else draft.at.now
    is_unfinished = run.state is RunState.INTERRUPTED or outcome.is_cut_short
    is_backfill = run.origin is Origin.BACKFILL
    paused = draft.record.state is TaskState.PAUSED and not (run.is_exempt or is_backfill)
    if paused or run.why_stop:
        return None
    is_idempotent = task.action.is_idempotent or run.undoes is not None
    if is_unfinished:
        # What a restored store calls unfinished has very likely ended since.
        if draft.may_have_started(run.time, run.origin) and not is_idempotent:
            return None
        repeats = is_idempotent or task.safe_to_repeat
        if not repeats or run.attempt > task.retries + MOST_REPEATS:
            return None
        when = max(now, draft.at.catch_up_at or now)
    elif run.state in (RunState.FAILED, RunState.TIMED_OUT) and run.attempt <= task.retries:
        # Whoever asks for an undo sees it fail, and a forced one must not come back later.
        if run.origin is Origin.REQUEST if run.undoes else is_overtaken(draft.record, run):
            return None
        when = now + retry_delay(task, run.attempt)
    else:
        return None
    recovers = (is_unfinished and is_idempotent) or bool(run.undoes and run.recovers)
    attempt = draft.add(
        run.due,
        origin=run.origin,
        attempt=run.attempt + 1,
        ready_at=when,
        parent=run.parent,
        other_parents=run.other_parents,
        first_origin=run.first_origin,
        first_parent=run.first_parent,
        file=run.file,
        is_alone=run.is_alone,
        received=run.received,
        recovers=recovers,
        replaces=run.replaces,
        why_late=run.why_late,
        undoes=run.undoes,
        is_forced=run.is_forced,
        database=run.database,
        set_for=run.set_for,
    )
    draft.hold(attempt, Hold.RETRY, when)
    return when


def _finish(
    draft: Draft,
    run: Run,
    outcome: Outcome,
    ended: datetime | None,
    look_up: LookUp = lambda _: None,
) -> None:
    """Only a success needs `look_up`."""
    run, retry_at = _close(draft, run, outcome, ended), None
    if draft.record.task is not None:
        retry_at = None if outcome.is_final else _try_again(draft, run, outcome)
    if run.undoes:
        undo.on_undo_ended(draft, run, outcome, retry_at, look_up)
    elif draft.record.task is not None:
        notices.on_ended(draft, run, outcome, retry_at)
    if retry_at is None:
        draft.endings.append(ending_of(run, draft.record.name))


def _finish_late(
    draft: Draft, run: Run, outcome: Outcome, ended: datetime, look_up: LookUp
) -> None:
    """Its owner was taken for dead, but was only cut off."""
    for repeat in draft.record.waiting:
        if (repeat.due, repeat.attempt, repeat.undoes) == (run.due, run.attempt + 1, run.undoes):
            reason = Say.REPEAT_NEEDLESS()
            draft.update(repeat, state=RunState.SKIPPED, why=reason, not_before=None)
            _finish(draft, run, outcome, ended, look_up)
            return
    run = _close(draft, run, outcome, ended)
    if run.undoes:
        undo.on_undo_ended(draft, run, outcome, None, look_up)
        return
    undo.on_late_result(draft, run)
    notices.on_ended(draft, run, outcome, None)
    if run.state is RunState.SUCCEEDED:
        draft.tell(Say.TASK_SUCCEEDED_LATE, Say.RESULT_LATE(), trouble=False)
        if not draft.task.repeats_if_interrupted:
            draft.endings.append(ending_of(run, draft.record.name)._replace(is_late=True))


def _take_the_place_of(draft: Draft, pending: datetime, run: Run) -> None:
    """A one-off change has been made on request, and must not be made again at its time."""
    if only_pending_time(draft.record) != pending:
        return
    way = Say.RUN_EARLY if run.due < pending else Say.RUN_INSTEAD
    reason = way(started=run.started or run.due)
    waiting = [other for other in draft.record.waiting if other.origin is Origin.SCHEDULE]
    _skip_as_made(draft, waiting or [draft.add(pending)], reason)
    for move in draft.progress.overrides_to_come:
        if move.due == pending:
            draft.put_override(replace(move, is_recorded=True))
    draft.move_to(max(pending, draft.progress.position))


def _skip_as_made(draft: Draft, runs: list[Run], reason: Text) -> None:
    """The followers lose nothing by this, since they go on from the run that made the change."""
    endings = draft.endings.copy()
    for run in runs:
        draft.update(run, state=RunState.SKIPPED, why=reason, not_before=None)
    draft.endings = endings


def _close(draft: Draft, run: Run, outcome: Outcome, ended: datetime | None) -> Run:
    may_be_unusual = outcome.seconds_awake >= 1 or outcome.sizes or draft.record.progress.usual
    remark = unusual.on_ended(draft, run, outcome) if may_be_unusual else None
    why: Text | None = joined(outcome.why, outcome.reason) if outcome.why else outcome.reason
    if outcome.seconds_asleep:
        why = joined(why, Say.SLEPT_MEANWHILE(length=timedelta(seconds=outcome.seconds_asleep)))
    is_made = outcome.state is RunState.SUCCEEDED or (outcome.failed_a_check and outcome.kept)
    # Before the update, so that this run is the task's last word.
    if run.replaces and is_made:
        _take_the_place_of(draft, run.replaces, run)
    elif is_made and run.origin is Origin.SCHEDULE and len(draft.record.open_runs) > 1:
        requests = [other for other in draft.record.waiting if other.replaces == run.due]
        _skip_as_made(draft, requests, Say.MADE_MEANWHILE())
    run = draft.update(
        run,
        state=outcome.state,
        why=joined(why, remark) if remark else why,
        is_unusual=run.is_unusual or bool(remark),
        ran_with=outcome.setup.brief if outcome.setup else None,
        exit_code=outcome.exit_code,
        output_size=outcome.output_size,
        ended=ended,
        kept=outcome.kept,
        gave=outcome.values,
    )
    if not run.undoes:
        undo.on_change_ended(draft, run)
    return run


def queue_for_workers(draft: Draft, run: Run) -> None:
    """It stays `waiting`, but holds back what a running one would."""
    queue = draft.task.queue
    reason = Say.WAITING_ON_QUEUE(queue=str(queue))
    holds = to_hold(draft.record, run)
    draft.update(
        run, queue=queue, queued_at=draft.at.now, hold=Hold.WORKER, why=reason, holds=holds
    )


def take_back(draft: Draft) -> None:
    """After an edit, have the runs on a queue that is no longer the task's handed over afresh."""
    for run in draft.record.waiting:
        if run.queue not in (None, draft.task.queue):
            take_off_queue(draft, run)


def take_off_queue(draft: Draft, run: Run) -> None:
    """It lets go of what it holds. A scheduler hands it over afresh, when its turn comes."""
    draft.update(run, queue=None, queued_at=None, hold=None, why=None, holds=())
