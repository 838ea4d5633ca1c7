"""What the user's commands do to a task. Each counts from now, and none causes a catch-up."""

from collections.abc import Callable, Sequence
from datetime import datetime

from msgspec.structs import replace

from runbell.model.calendars.exclusions import Calendars
from runbell.model.errors import InputError
from runbell.model.log import Logged
from runbell.model.message import Say, Text, joined
from runbell.model.policies import Missed
from runbell.model.record import Override, PlannedPause, Plans, Progress, Saving, TaskRecord
from runbell.model.run import Origin, Run, RunState
from runbell.model.task import Task
from runbell.model.times import describe_time
from runbell.model.triggers import Frame
from runbell.model.values import Values
from runbell.model.zones import MICROSECOND
from runbell.planning import (
    admission,
    backfill,
    blackouts,
    clocks,
    due_times,
    files,
    joins,
    lifecycle,
    notices,
    overrides,
    reminders,
    undo,
)
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.log import Deed

MOST_PLANNED_PAUSES = 100


def new_record(task: Task, at: Circumstances, *, paused: bool = False) -> TaskRecord:
    return new_draft(Saving(task, paused), at).record


def new_draft(saving: Saving, at: Circumstances) -> Draft:
    task, now, until = saving.task, at.now, saving.paused_until
    paused = saving.paused and not (until and until <= now)
    progress = Progress(
        saving.added or _to_millisecond(now),
        now,
        boot=at.boot,
        changed_at=now,
        paused_since=now if paused else None,
        paused_until=until if paused else None,
        healthy_at=now if saving.added else None,
        created=now,
        source=saving.source,
    )
    draft = Draft(TaskRecord(0, task.name, 1, task, progress), at)
    draft.move_to(max(now, saving.done_until or now))
    if task.file_watches:
        files.note_waiting(draft, saving.files_to_go)
    if saving.plans:
        _adopt(draft, saving.plans)
    if not saving.restored:
        task.check_new_triggers((), now, at.zone, at.calendars)
        undo.check_new(task, None, at)
    return draft


def redefine(
    draft: Draft, task: Task, history: Callable[[], Sequence[Run]], *, restored: bool
) -> None:
    at, old = draft.at, draft.record.task
    retimed = old is None or old.triggers != task.triggers
    if not restored:
        task.check_new_triggers(old.triggers if old else (), at.now, at.zone, at.calendars)
        undo.check_new(task, old, at)
    has_new_days = old is not None and (old.day_rules, old.days_tz) != (
        task.day_rules,
        task.days_tz,
    )
    if has_new_days and not restored:
        task.check_new_day_rules(
            Frame(at.zone, at.now if retimed else draft.progress.added), at.now, at.calendars
        )
    if old and (retimed or has_new_days):
        # A one-off that is given a new time must not run at both.
        _settle(draft, Say.RETIMED_FIRST(), sparing=not (retimed and old.is_one_off))
    draft.record = replace(draft.record, name=task.name, task=task, problem=None)
    if old is None or (old.triggers, old.action) != (task.triggers, task.action):
        draft.note(upgraded=False)
    if draft.progress.usual and old and old.action.summary() != task.action.summary():
        draft.note(usual=None)
    undo.follow_edit(draft, old, history)
    if draft.progress.joins:
        joins.follow_edit(draft, old)
    if retimed:
        _count_afresh(draft, old, history)
    if retimed or has_new_days:
        overrides.follow_edit(draft, old)
        blackouts.review(draft)
        draft.move_to(max(at.now, draft.progress.position))
    reminders.follow_edit(draft, old)


def refuse_repeating(draft: Draft, version: int, task: Task, history: Sequence[Run]) -> None:
    """Going back to `version` must not give a one-off, which has run since, a time once more."""
    old = draft.record.task
    if not task.is_one_off or (old and old.triggers == task.triggers):
        return
    for run in history:
        took_its_time = run.origin is Origin.SCHEDULE or run.replaces
        if run.started and took_its_time and (run.version or version) >= version:
            raise InputError(
                f'"{draft.record.name}" has run already, on '
                f"{describe_time(run.started, draft.at.zone)}, and version {version} could make it "
                "run again. If that is what you want, edit it and give it a new time."
            ).at("when")


def _count_afresh(draft: Draft, old: Task | None, history: Callable[[], Sequence[Run]]) -> None:
    at = draft.at
    if not (old and old.runs_on_start):
        draft.note(boot=at.boot)
    draft.note(added=_to_millisecond(at.now), checked_until=None)
    if draft.progress.position > at.now:
        clocks.rewind(draft, history())
    if rewind := draft.progress.rewind:
        # That was true of the old triggers only.
        draft.note(rewind=replace(rewind, settled=None))
    draft.move_to(at.now)


def follow_calendars(draft: Draft, calendars: Calendars) -> None:
    """Count by these from now on. What is due already goes on record by those in `draft.at`."""
    if draft.record.task is None:
        return
    now = draft.at.now
    follow_pauses(draft)
    clocks.follow_clock(draft)
    if draft.progress.paused_since:
        _write_off_pause(draft, now)
    else:
        due_times.admit_due(draft)
    old_calendars, draft.at = draft.at.calendars, replace(draft.at, calendars=calendars)
    overrides.follow_runs(draft, draft.task, old_calendars)
    blackouts.review(draft)
    draft.move_to(max(now, draft.progress.position))


def apply_saving(draft: Draft, saving: Saving) -> None:
    """Have a stored task stand as `saving` says: paused or not, and counting from when."""
    now, until = draft.at.now, saving.paused_until
    if saving.added and saving.added != draft.progress.added:
        _settle(draft, Say.RETIMED_FIRST(), sparing=True)
        draft.note(added=saving.added, healthy_at=draft.progress.healthy_at or now)
        draft.move_to(draft.progress.position)
    if saving.done_until and saving.done_until > draft.progress.position:
        _settle(draft, Say.RETIMED_FIRST(), sparing=True)
        due_times.write_off(draft, saving.done_until, RunState.SKIPPED, Say.RUN_EARLY_ELSEWHERE())
    if saving.paused and not (until and until <= now):
        pause(draft, until)
    else:
        _resume_now(draft)
    # A file that only names a task which was made by hand has no claim to it.
    if saving.source and (draft.progress.source or draft.record.task != draft.original.task):
        draft.note(source=saving.source)
    if saving.plans is not None and saving.plans != draft.progress.plans:
        _adopt(draft, saving.plans)


def _adopt(draft: Draft, plans: Plans) -> None:
    overrides.adopt(draft, plans.overrides)
    draft.note(planned_pauses=())
    for each in plans.pauses:
        if not (each.until and each.until <= draft.at.now):
            pause(draft, each.until, each.start)
    draft.move_to(draft.progress.position)


def skip(draft: Draft, at: datetime | None) -> Override:
    _bring_up_to_date(draft)
    return overrides.skip(draft, at)


def move(draft: Draft, at: datetime | None, to: datetime) -> Override:
    _bring_up_to_date(draft)
    return overrides.move(draft, at, to)


def unskip(draft: Draft, at: datetime | None) -> Override:
    _bring_up_to_date(draft)
    return overrides.take_back(draft, at)


def _bring_up_to_date(draft: Draft) -> None:
    """No scheduler may have been there to follow its pauses and the clock."""
    refuse_if_broken(draft.record)
    follow_pauses(draft)
    clocks.follow_clock(draft)


def request_backfill(
    draft: Draft, first: datetime, last: datetime, history: Sequence[Run], *, force: bool
) -> list[datetime]:
    """Return the due times that will run. Those not on record yet must not catch up as well."""
    _bring_up_to_date(draft)
    backfill.check(draft, first, last)
    last, overdue = min(last, draft.at.now), draft.progress.next_due or draft.at.now
    if draft.progress.paused_since:
        _write_off_pause(draft, last)
    elif draft.task.missed is Missed.ALL and overdue < first:
        due_times.admit_due(draft)
    else:
        _write_off_overdue(draft, last, Say.LEFT_TO_BACKFILL())
    times = backfill.request(draft, first, last, history, force=force)
    due_times.admit_backfill(draft)
    return times


def pause(draft: Draft, until: datetime | None, start: datetime | None = None) -> None:
    """With a `start` to come it is planned, in the place of any planned pause that it overlaps."""
    at = draft.at
    refuse_if_broken(draft.record)
    if until and until <= at.now:
        raise InputError(
            f"{describe_time(until, at.zone)} is in the past. Pause until a later time."
        )
    follow_pauses(draft)
    if start and start > at.now:
        _plan_pause(draft, PlannedPause(start, until))
        return
    if not draft.progress.paused_since:
        _settle(draft, Say.PAUSED_FIRST())
        draft.note(paused_since=at.now, next_due=None)
    draft.note(paused_until=until, last_pause=None)
    draft.look_past_pause(draft.progress.position)


def _plan_pause(draft: Draft, new: PlannedPause) -> None:
    if new.until and new.until <= new.start:
        raise InputError("The pause must end after it begins. Pause until a later time.")
    to_come = draft.progress.pauses_to_come
    others = [each for each in to_come if not (each.holds(new.start) or new.holds(each.start))]
    if len(others) >= MOST_PLANNED_PAUSES:
        raise InputError(f"A task can have {MOST_PLANNED_PAUSES} planned pauses. Use a calendar.")
    begun = [each for each in draft.progress.planned_pauses if each.begun][-1:]
    draft.note(planned_pauses=tuple(sorted([*begun, *others, new], key=lambda each: each.start)))
    clocks.follow_clock(draft)
    draft.move_to(draft.progress.position)


def resume(draft: Draft) -> None:
    """End the pause that is in force or, if none is, take off those that are planned."""
    if not _resume_now(draft) and draft.progress.planned_pauses:
        draft.note(planned_pauses=())
        draft.move_to(draft.progress.position)


def _resume_now(draft: Draft) -> bool:
    """Say whether it was paused."""
    refuse_if_broken(draft.record)
    follow_pauses(draft)
    if not draft.progress.paused_since:
        return False
    now = draft.at.now
    draft.note(planned_pauses=tuple(p for p in draft.progress.pauses_to_come if p.start > now))
    _end_pause(draft, now)
    notices.on_passed_over(draft)
    return True


def follow_pauses(draft: Draft) -> None:
    """End a pause that is over, and begin the planned ones whose time has come."""
    progress = draft.progress
    if progress.paused_until:
        _end_pause_if_over(draft)
    for planned in progress.pauses_to_come if progress.planned_pauses else ():
        if planned.start <= draft.at.now and not draft.progress.paused_since:
            _begin_pause(draft, planned)
            _end_pause_if_over(draft)


def _begin_pause(draft: Draft, planned: PlannedPause) -> None:
    clocks.follow_clock(draft)
    begun = replace(planned, begun=planned.start, earlier=draft.progress.last_pause)
    pauses = (begun if each == planned else each for each in draft.progress.planned_pauses)
    draft.note(planned_pauses=tuple(pauses))
    before, until = planned.start - MICROSECOND, planned.until
    if until and until <= draft.at.now and not clocks.doubts_date(draft, until):
        # It is over already, so nothing keeps what was due before it from catching up.
        due_times.admit_due(draft, before)
    else:
        _pass_over_all(draft, before, Say.PAUSED_FIRST())
    draft.note(paused_since=planned.start, paused_until=until, last_pause=None, next_due=None)
    draft.look_past_pause(draft.progress.position)


def _end_pause_if_over(draft: Draft) -> None:
    since, until = draft.progress.paused_since, draft.progress.paused_until
    if since and until and until <= draft.at.now and clocks.doubts_date(draft, until):
        draft.note(paused_until=None, last_pause=(since, until))
    elif since and until and until <= draft.at.now:
        # A time that is due at the very end of the pause runs.
        _end_pause(draft, until - MICROSECOND)
        draft.note(last_pause=(since, until))


def request(
    draft: Draft, *, values: Values | None = None, alone: bool = False, is_change: bool = False
) -> Run:
    """Run now, obeying the overlap policy. `is_change` says that it changes a database."""
    refuse_if_broken(draft.record)
    undo.check_request(draft)
    admission.drop_retry(draft, replaced_by=draft.at.now)
    replaces = lifecycle.only_pending_time(draft.record) if is_change else None
    run = draft.add(
        draft.at.now, origin=Origin.REQUEST, replaces=replaces, received=values, is_alone=alone
    )
    admission.admit(draft, run)
    return draft.runs[run.number]


def stop(draft: Draft, number: int | None = None) -> list[Run]:
    """Stop the task's open runs, or just one, and return them."""
    stopped = []
    for run in draft.record.open_runs:
        if number not in (None, run.number):
            continue
        if run.state is RunState.WAITING:
            stopped.append(draft.pass_over(run, RunState.STOPPED, Say.STOPPED_FIRST()))
        else:
            stopped.append(draft.update(run, why_stop=run.why_stop or Say.STOPPED()))
    if number is None:
        backfill.cancel(draft, RunState.STOPPED, Say.STOPPED_FIRST())
    return stopped


def restore(draft: Draft) -> None:
    """Bring back a removed task. What fell due while it was gone is not caught up."""
    draft.deed = Deed(Logged.RESTORED)
    for run in draft.record.running:
        draft.update(run, state=RunState.STOPPED, why=Say.STOPPED_BY_REMOVAL())
    if draft.record.task is not None:
        _settle(draft, Say.WAS_REMOVED())
        # Others may have taken its locks meanwhile.
        for run in draft.record.waiting:
            if run.queue:
                lifecycle.take_off_queue(draft, run)
        joins.give_up(draft, Say.WAS_REMOVED())
        draft.note(sights={})


def _settle(draft: Draft, reason: Text, *, sparing: bool = False) -> None:
    """Put all that is due by now on record, so that the task can count from here."""
    follow_pauses(draft)
    clocks.follow_clock(draft)
    _pass_over_all(draft, draft.at.now, reason, sparing=sparing)


def _pass_over_all(draft: Draft, until: datetime, reason: Text, *, sparing: bool = False) -> None:
    """With `sparing`, moved runs stay, and so do those that wait for excluded time to end."""
    backfill.cancel(draft, RunState.SKIPPED, reason)
    for run in draft.record.waiting:
        if not (run.is_exempt or (sparing and (run.moved_to or run.is_in_blackout))):
            draft.pass_over(run, RunState.SKIPPED, reason)
    if draft.progress.paused_since:
        _write_off_pause(draft, until)
        return
    if not sparing:
        _pass_over_moves(draft, until, RunState.MISSED, reason)
    _write_off_overdue(draft, until, reason)


def _write_off_overdue(draft: Draft, until: datetime, reason: Text) -> None:
    gap = draft.at.gap_after(draft.progress.next_due or until)
    cause = admission.cause_of_backlog(draft, gap) if gap else None
    due_times.write_off(draft, until, RunState.MISSED, joined(cause, reason))


def _pass_over_moves(draft: Draft, until: datetime, state: RunState, reason: Text) -> None:
    for moved in due_times.moves_until(draft, until):
        draft.pass_over(due_times.add_moved(draft, moved), state, reason)


def _end_pause(draft: Draft, end: datetime) -> None:
    clocks.follow_clock(draft)
    _write_off_pause(draft, end)
    # A pause that a wrong clock brought back ends again, after later successes.
    healthy_at = max(end, draft.progress.healthy_at or end)
    draft.note(paused_since=None, paused_until=None, last_pause=None)
    draft.note(healthy_at=healthy_at, told_stale=None)
    draft.move_to(draft.progress.position)


def _write_off_pause(draft: Draft, end: datetime) -> None:
    reason = Say.PAUSED_BETWEEN(start=draft.progress.paused_since or end, end=end + MICROSECOND)
    _pass_over_moves(draft, end, RunState.SKIPPED, reason)
    due_times.write_off(draft, end, RunState.SKIPPED, reason)


def refuse_if_broken(record: TaskRecord) -> None:
    if record.task is None:
        raise InputError(f'"{record.name}" is broken. {record.problem} Edit or remove it.')


def _to_millisecond(instant: datetime) -> datetime:
    return instant.replace(microsecond=instant.microsecond // 1000 * 1000)
