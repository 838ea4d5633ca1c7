"""What a due run waits for: delays, the task's earlier runs and conditions, until too late."""

from datetime import datetime, timedelta
from random import Random

from msgspec.structs import replace

from runbell.model.conditions import (
    CannotJudge,
    DriveMounted,
    FunctionFound,
    KeyringReady,
    NetworkBack,
    Requirement,
)
from runbell.model.downtime import Gap
from runbell.model.message import Say, Text, joined
from runbell.model.policies import Missed, Overlap
from runbell.model.record import RESULTS_KEPT, TaskRecord
from runbell.model.run import Hold, Origin, Run, RunState
from runbell.model.task import Task
from runbell.model.triggers import At
from runbell.model.triggers.events import DRIVE_KEY, drive_paths
from runbell.model.values import Received, Values, checked_values, passed_on
from runbell.model.zones import to_stamp
from runbell.planning import blackouts, clocks, notices, undo
from runbell.planning.draft import NO_END, Draft

GRACE = timedelta(seconds=60)
"""How late a run may be, and still start under the `skip` policy."""

MOST_WAITING = 1000

_CATCHING_UP = (Hold.CATCH_UP, Hold.NETWORK)
_ASKED_FOR = (Origin.REQUEST, Origin.BACKFILL)


def admit(draft: Draft, run: Run) -> None:
    """Let a new run in, now or after the delays that apply to it."""
    run = _with_own_drive(draft, run)
    if run.why_late and clocks.doubts_date(draft, run.time):
        draft.hold(run, Hold.DATE, NO_END)
        return
    until, hold = draft.at.now, Hold.CATCH_UP
    if draft.at.catch_up_at and (run.why_late or follows_backlog(draft.record, run)):
        until = draft.at.catch_up_at
    if draft.task.jitter and run.origin not in _ASKED_FOR and not is_stuck(draft.record):
        # Seeded, so that planning stays a function of its inputs.
        chance = Random(f"{run.task_id} {to_stamp(draft.progress.added)} {to_stamp(run.due)}")
        # A follower's run has its parent's due time, which may be long past.
        base = draft.at.now if run.parent else run.time
        ready_at = base + draft.task.jitter * chance.random()
        run = draft.update(run, ready_at=ready_at)
        until, hold = max((until, hold), (ready_at, Hold.JITTER))
    if until > draft.at.now:
        draft.hold(run, hold, until)
    else:
        let_in(draft, run)


def values_of_drive(path: str) -> Values:
    return replace(checked_values({DRIVE_KEY: path}) or Values(), drive=path)


def _with_own_drive(draft: Draft, run: Run) -> Run:
    """A task for one drive gets its path however it is started, unless it is given another."""
    paths = drive_paths(draft.task.triggers)
    if len(paths) != 1 or run.origin is Origin.MOUNT or DRIVE_KEY in Received(run.received):
        return run
    return draft.update(run, received=passed_on(values_of_drive(paths[0]), run.received))


def follows_chosen_time(run: Run) -> bool:
    """Whether it is a later step of a time that the user has backfilled, moved or run again.

    That very time is wanted, so no run for another takes its place.
    """
    return run.origin is Origin.AFTER and run.set_for is not None


def drop_retry(draft: Draft, replaced_by: datetime) -> None:
    for run in draft.record.waiting:
        is_kept_back = run.attempt > 1 and (run.awaits_condition or run.is_in_blackout)
        pending = run.hold is Hold.RETRY or is_kept_back
        must_stay = run.recovers or run.undoes or run.file or run.origin is Origin.BACKFILL
        # A backfill gives a follower due times that are older than those which it has.
        is_newer = run.origin is Origin.AFTER and run.due > replaced_by
        if pending and not (must_stay or is_newer or follows_chosen_time(run)):
            reason = Say.RETRY_OVERTAKEN(due=replaced_by)
            draft.pass_over(run, RunState.SKIPPED, reason)


def is_overtaken(record: TaskRecord, failed: Run) -> bool:
    """Whether a run for a newer time is waiting, which takes the place of its retry."""
    if failed.file or failed.origin is Origin.BACKFILL or follows_chosen_time(failed):
        return False
    return any(
        (other.due if follows_chosen_time(other) else other.time) > failed.time
        for other in record.waiting
        if not (other.undoes or other.origin is Origin.BACKFILL)
    )


def release(draft: Draft) -> None:
    """Let in the runs whose delay is over, and close those that are too late to start."""
    now = draft.at.now
    for listed in draft.record.waiting:
        # Letting one in can close another.
        run = draft.runs.get(listed.number, listed)
        if run.state is not RunState.WAITING:
            continue
        if reason := too_late(draft, run):
            draft.pass_over(run, RunState.MISSED, reason)
        elif run.queue:
            continue
        # A peer whose clock is ahead would take this hold off again at once.
        elif run.is_early(run.not_before or now) and not draft.at.has_peers:
            draft.hold(run, Hold.CLOCK, run.time)
        elif run.not_before and (run.not_before <= now or _delay_is_over(draft, run)):
            let_in(draft, run)


def _delay_is_over(draft: Draft, run: Run) -> bool:
    """The catch-up delay does not grow when the clock is set back."""
    at = draft.at
    is_ready = (run.ready_at or at.now) <= at.now
    return run.hold is Hold.CATCH_UP and is_ready and not (at.catch_up_at or at.has_peers)


def cause_of_delay(run: Run) -> Text:
    if run.why_late and run.hold and (run.is_stranded or run.awaits_lock):
        return joined(run.why_late, Say.THEN_WAITING(what=run.waits_for))
    return run.why_late or (Say.WAS_WAITING(what=run.waits_for) if run.hold else Say.HELD_UP())


def cause_of_backlog(draft: Draft, gap: Gap) -> Text:
    """The words for a gap that has covered some of the schedule's times."""
    return gap.text_for(draft.schedule.following(gap.end.replace(second=0, microsecond=0)))


def too_late(draft: Draft, run: Run) -> Text | None:
    task, at = draft.task, draft.at
    if run.undoes:
        return None
    if at.gaps and draft.may_have_started(run.time, run.origin) and not run.recovers:
        return Say.MAY_HAVE_STARTED()
    if (undo_time := undo.time_for(task, run, at.now)) and undo_time <= at.now:
        return joined(cause_of_delay(run), Say.UNDO_TIME_PASSED())
    if run.origin in _ASKED_FOR:
        return None
    if task.latest and at.now >= run.time + task.latest:
        return joined(cause_of_delay(run), Say.PAST_LATEST(latest=task.latest))
    if task.missed is not Missed.SKIP or run.attempt > 1 or run.queue:
        return None
    gap, ready = at.gaps[-1] if at.gaps else None, run.ready_at or run.time
    if gap and gap.end - max(gap.start or ready, ready) >= GRACE:
        return joined(run.why_late or gap.text_for(ready), Say.SKIPS_MISSED())
    if run.hold in (Hold.SCHEDULER, Hold.FUNCTION) and at.now - ready >= GRACE:
        return joined(cause_of_delay(run), Say.SKIPS_MISSED())
    return None


def let_in(draft: Draft, run: Run) -> None:
    """Apply excluded time and the overlap policy to a waiting run whose time has come."""
    if blackouts.holds_back(draft, run):
        return
    if run.not_before:
        run = draft.update(run, not_before=None)
    if len(draft.record.open_runs) == 1 or run.undoes:
        return
    # A backfill takes turns with the task's other runs, and costs none of them its place.
    if draft.record.backfill_run and not may_start(draft.record, run):
        run = draft.hold(run, Hold.PREVIOUS_RUN)
    if run.origin is not Origin.BACKFILL:
        _apply_overlap(draft, run)


def _apply_overlap(draft: Draft, run: Run) -> None:
    task = draft.task
    if _in_backlog(task, run) or follows_backlog(draft.record, run):
        if draft.record.open_runs[0].number != run.number:
            draft.line_up(run)
        return
    ahead = [other for other in draft.record.open_runs if _is_ahead(other, run)]
    if not ahead or (task.overlap is Overlap.ALLOW and len(ahead) < MOST_WAITING):
        return
    if task.overlap is Overlap.REPLACE and _may_replace(run, ahead):
        for other in ahead:
            run = _replace(draft, other, run)
        if draft.record.running:
            draft.hold(run, Hold.PREVIOUS_RUN)
    elif _queues(task, run, ahead):
        draft.hold(run, Hold.PREVIOUS_RUN)
    else:
        _skip(draft, run, ahead)


def startable(record: TaskRecord) -> Run | None:
    """The task's run to start next, if its other runs allow one."""
    if len(record.open_runs) == 1:
        (only,) = record.open_runs
        return None if only.started or only.not_before or only.queue or not record.task else only
    runs = record.foremost_runs
    ready = [run for run in runs if not (run.started or run.not_before or run.queue)]
    if undos := [run for run in ready if run.undoes]:
        asked_for = [run for run in ready if run.origin is Origin.REQUEST]
        # Of two changes that end together, the later is taken back first.
        ready = sorted(asked_for or undos, key=lambda run: -(run.undoes or 0))
    if len(ready) > 1 and record.task and (record.task.needs or ready[0].awaits_condition):
        # Run now waits for no condition, and so not behind a run that does.
        ready = [run for run in ready if run.origin is Origin.REQUEST] or ready
    if len(ready) > 1:
        # Run now on a one-off change goes before the time whose place it is to take.
        ready.sort(key=lambda run: (not run.replaces, run.time))
    run = ready[0] if ready else None
    return run if run and may_start(record, run) else None


def may_start(record: TaskRecord, run: Run) -> bool:
    task = record.task
    if task is None:
        return False
    # One that has been handed to the workers was let through then.
    if len(record.open_runs) == 1 or run.queue:
        return True
    undos = [other for other in record.foremost_runs if other.undoes]
    if undos or record.undos_to_come:
        # A change waits for the undo before it, and neither runs beside the other.
        return not record.is_under_way and (run.is_exempt or not undos)
    return not record.is_under_way or (task.overlap is Overlap.ALLOW and not _in_backlog(task, run))


def follows_backlog(record: TaskRecord, run: Run) -> bool:
    """Under `all`, times that fall due while overdue ones wait line up behind them."""
    if record.task is None or record.task.missed is not Missed.ALL:
        return False
    has_room = len(record.open_runs) <= 2 * MOST_WAITING
    backlog = (r.is_overdue or (r.is_stranded and not r.undoes) for r in record.waiting)
    return run.origin is Origin.SCHEDULE and has_room and any(backlog)


def is_stuck(record: TaskRecord) -> bool:
    """Whether one run has cost so many due times that the next need not wait to be skipped."""
    return record.is_under_way and record.progress.results.count(RunState.SKIPPED) == RESULTS_KEPT


def _is_ahead(other: Run, run: Run) -> bool:
    if other.number == run.number or other.not_before or other.undoes:
        return False
    if other.origin is Origin.BACKFILL:
        return False
    # With no scheduler running, scheduled runs can wait for ever. They must not block Run now.
    is_under_way = bool(other.started or other.queue)
    return run.origin is not Origin.REQUEST or is_under_way or other.origin is Origin.REQUEST


def _in_backlog(task: Task, run: Run) -> bool:
    return task.missed is Missed.ALL and run.is_overdue


def _may_replace(run: Run, ahead: list[Run]) -> bool:
    """No run makes up for one that stands for a file, or for a time that the user has chosen."""
    is_each_wanted = any(each.file or follows_chosen_time(each) for each in (run, *ahead))
    return run.attempt == 1 and not (ahead[0].recovers or is_each_wanted)


def _queues(task: Task, run: Run, ahead: list[Run]) -> bool:
    if run.file:
        return True
    if len(ahead) == 1 and (task.overlap is Overlap.QUEUE or ahead[0].recovers):
        return True
    return len(ahead) <= MOST_WAITING and _will_not_come_again(task, run)


def _will_not_come_again(task: Task, run: Run) -> bool:
    if run.attempt > 1 or run.set_for or run.origin not in (Origin.SCHEDULE, Origin.REQUEST):
        return True
    return any(isinstance(trigger, At) and trigger.when == run.due for trigger in task.triggers)


def _replace(draft: Draft, old: Run, new: Run) -> Run:
    """Return the run that goes on."""
    if old.started:
        if old.why_stop is None:
            draft.update(old, why_stop=Say.REPLACED(due=new.due))
        return new
    reason = Say.REPLACED_FIRST()
    # Behind a run that will not stop, one waiting record moves on from time to time.
    can_move_on = draft.is_new(new) and (old.number + 1, old.origin) == (new.number, new.origin)
    if can_move_on and not old.queue and draft.join_last(old, RunState.SKIPPED, reason):
        draft.take_back(new)
        return draft.update(new, number=old.number)
    draft.pass_over(old, RunState.SKIPPED, reason)
    return new


def _skip(draft: Draft, run: Run, ahead: list[Run]) -> None:
    blocker = ahead[0]
    queued = Say.ANOTHER_QUEUED() if draft.task.overlap is Overlap.QUEUE else ""
    reason = Say.PREVIOUS_RUNNING(due=blocker.due, queued=queued)
    if not blocker.started:
        what = blocker.waits_for or Hold.THREAD.text
        reason = Say.PREVIOUS_WAITING(due=blocker.due, what=what, queued=queued)
    draft.pass_over(run, RunState.SKIPPED, reason)
    if blocker.started and run.origin is Origin.SCHEDULE:
        notices.on_blocked(draft, blocker.started)


def needs_of(task: Task, run: Run) -> tuple[Requirement, ...]:
    """Whoever says "Run now" means it, but even that run cannot do without its secrets."""
    needs: tuple[Requirement, ...] = ()
    if run.origin is not Origin.REQUEST:
        needs = (*task.needs, NetworkBack()) if run.hold in _CATCHING_UP else task.needs
    # Or it would fill the empty folder.
    if drive := drive_of(run):
        needs += (DriveMounted(drive),)
    # A worker has a keyring of its own. It comes last, so that nobody is asked to unlock it early.
    secrets = () if task.queue else task.action.secret_names
    return (*needs, KeyringReady(tuple(secrets))) if secrets else needs


def drive_of(run: Run) -> str | None:
    """The path whose mounting has asked for it."""
    if run.received and Origin.MOUNT in (run.origin, run.first_origin):
        return run.received.texts.get(DRIVE_KEY)
    return None


def wait_for(draft: Draft, run: Run, unmet: Requirement) -> None:
    merged, what = run.merged > 1, unmet.describe()
    reason = Say.WAITING_MERGED(count=run.merged, what=what) if merged else Say.WAITING(what=what)
    if (run.hold, run.why) == (unmet.hold, reason):
        return
    condition = what if unmet.hold is Hold.CONDITION else None
    run = draft.update(run, hold=unmet.hold, condition=condition, why=reason)
    is_long = merged or draft.task.is_one_off or run.undoes
    # On a shared store, another scheduler may be about to start it.
    has_nobody = isinstance(unmet, FunctionFound) and not draft.at.has_peers
    needs_user = has_nobody or isinstance(unmet, CannotJudge | KeyringReady)
    if needs_user or (is_long and unmet.hold is not Hold.NETWORK):
        notices.on_kept_waiting(draft, run, unmet)
