"""Skip or move one due time, and take that back.

That only leaves a note in the task's progress. `due_times` puts it on record when its time comes.
"""

from calendar import monthrange
from collections.abc import Iterable
from datetime import datetime, timedelta

from runbell.model.calendars.exclusions import Calendars
from runbell.model.calendars.timetable import PlannedTime
from runbell.model.errors import InputError
from runbell.model.message import Say
from runbell.model.record import Override, Progress
from runbell.model.run import RunState
from runbell.model.task import Task
from runbell.model.times import describe_time, end_of_day, start_of_day
from runbell.model.triggers import At, Frame
from runbell.model.zones import MICROSECOND
from runbell.planning.draft import Draft
from runbell.planning.schedule import Schedule, starts, usual_schedule

MOST_TO_COME = 1000
# A clock that is set back could bring their due times round again.
_RECORDED_KEPT = 20


def typed_span(moment: datetime) -> tuple[datetime, datetime]:
    """A time typed to the minute means that minute. The span leaves out its start."""
    after = moment - MICROSECOND
    return after, after + timedelta(seconds=1 if moment.second or moment.microsecond else 60)


def skip(draft: Draft, at: datetime | None) -> Override:
    """By default it is the next time that would run."""
    override = Override(_due_meant(draft, at))
    _put(draft, override)
    # It may have been moved from a time that has passed.
    draft.record_skips(min(draft.at.now, draft.progress.position))
    return override


def move(draft: Draft, at: datetime | None, to: datetime) -> Override:
    due, when = _due_meant(draft, at), describe_time(to, draft.at.zone)
    if to <= draft.at.now:
        raise InputError(f"{when} is in the past. Move it to a later time.").at("to")
    if blackout := draft.schedule.blackout_at(to):
        raise InputError(
            f'"{draft.record.name}" cannot start {when}: {blackout.reason}. Choose another time.'
        ).at("to")
    if draft.progress.is_paused_at(to):
        raise InputError(
            f'"{draft.record.name}" is paused on {when}. Resume it, or choose another time.'
        ).at("to")
    if (undo_time := draft.task.action.undo_time(to)) and undo_time <= to:
        raise InputError(
            f"Its change is to be undone {describe_time(undo_time, draft.at.zone)}. "
            "Move it to before then, or give it a later undo first."
        ).at("to")
    _put(draft, override := Override(due, to))
    if to == due:
        take_back(draft, due)
    return override


def take_back(draft: Draft, at: datetime | None) -> Override:
    """Have a skipped or moved time run as usual. By default it is the first that still can."""
    name, zone, to_come = draft.record.name, draft.at.zone, draft.progress.overrides_to_come
    over_until = max(draft.at.now, draft.progress.position)
    by_default = min(to_come, key=lambda each: each.due <= over_until, default=None)
    override = _override_at(draft, at) if at else by_default
    if override is None:
        when = describe_time(at, zone) if at else "to come"
        raise InputError(f'"{name}" has no skipped or moved time {when}.').at("at")
    if override.due <= over_until:
        remedy = " Move it again, or skip it." if override.to else ""
        raise InputError(f"Its own time, {describe_time(override.due, zone)}, has passed.{remedy}")
    _drop(draft, override)
    draft.move_to(draft.progress.position)
    return override


def follow_edit(draft: Draft, old: Task | None) -> None:
    """Each follows its run, but a one-off that is given a new time runs only then.

    If the run is gone, a skip goes too, and a move stays.
    """
    if old and not (old.is_one_off and old.triggers != draft.task.triggers):
        follow_runs(draft, old, draft.at.calendars)
    one_offs = {t.when for t in old.triggers if isinstance(t, At)} if old else set()
    for override in draft.progress.overrides_to_come:
        is_one_off = override.due in one_offs or (old and old.is_one_off)
        if draft.usual_schedule.gives(override.due) or (override.to and not is_one_off):
            continue
        _drop(draft, override)
        if override.due <= draft.at.now:
            draft.add(override.due, RunState.SKIPPED, why=Say.RETIMED_FIRST())


def follow_runs(draft: Draft, old: Task, old_calendars: Calendars) -> None:
    """Take each skip and move along, if its run now has another due time.

    Otherwise a skipped run would start after all, and a moved one would start twice.
    """
    at = draft.at
    for override in draft.progress.overrides:
        if override.due <= at.now or draft.usual_schedule.gives(override.due):
            continue
        before = usual_schedule(old, draft.original.progress, at.zone, old_calendars)
        due = _shifted_anew(before, draft.usual_schedule, override.due)
        due = due or _only_time_instead(draft, old, before, override.due)
        if due is None or due <= at.now or before.gives(due):
            continue
        if not override.is_recorded:
            _drop(draft, override)
        if all(each.due != due for each in draft.progress.overrides):
            # One that was moved earlier, and has run, must not run again.
            to = None if override.is_recorded else override.to
            draft.put_override(Override(due, to, was_due=override.due))


def _shifted_anew(before: Schedule, after: Schedule, due: datetime) -> datetime | None:
    """Where the trigger's time that gave `due` is now due."""

    def planned(schedule: Schedule, time: datetime) -> PlannedTime | None:
        return next(schedule.planned_times(time - MICROSECOND, time), None)

    was = planned(before, due)
    now = planned(after, was.shifted_from[0] if was and was.shifted_from else due)
    return now and (now.shifted_to if now.reason else now.time)


def _only_time_instead(draft: Draft, old: Task, before: Schedule, due: datetime) -> datetime | None:
    """If it was the only time of its day, that day's only time. With `nth`, that month's."""
    frame = Frame(draft.at.zone, draft.at.now)
    first = last = due.astimezone(old.zone_of_days(frame)).date()
    if old.nth and draft.task.nth:
        first, last = first.replace(day=1), last.replace(day=monthrange(last.year, last.month)[1])

    def only_time(task: Task, schedule: Schedule) -> datetime | None:
        zone = task.zone_of_days(frame)
        found = schedule.latest(2, start_of_day(first, zone) - MICROSECOND, end_of_day(last, zone))
        return found[0] if len(found) == 1 else None

    return only_time(draft.task, draft.usual_schedule) if only_time(old, before) == due else None


def at_present_times(
    written: Iterable[Override], progress: Progress, usual: Schedule
) -> tuple[Override, ...]:
    """A file may name the due times that they had before they followed their runs."""
    followed = {
        each.was_due: each.due
        for each in progress.overrides
        if each.was_due and not usual.gives(each.was_due)
    }
    return tuple(Override(followed.get(each.due, each.due), each.to) for each in written)


def adopt(draft: Draft, wanted: tuple[Override, ...]) -> None:
    """Have just these to come, as a file says. What is on record here does not come again."""
    progress, now = draft.progress, max(draft.at.now, draft.progress.position)
    kept = {each.due: each for each in progress.overrides if each.is_recorded or each.due <= now}
    is_new = draft.record.id == 0
    stored, was_due = progress.plans.overrides, {e.due: e.was_due for e in progress.overrides}
    for each in at_present_times(wanted[:MOST_TO_COME], progress, draft.usual_schedule):
        # One whose new time has passed may have run where the file came from.
        is_over = each.time <= now and each not in stored
        if each.due > now and each.due not in kept:
            to = None if is_over else each.to
            kept[each.due] = Override(each.due, to, was_due=was_due.get(each.due))
        elif not is_over and (is_new or (each.due in kept and not kept[each.due].is_recorded)):
            kept[each.due] = Override(each.due, each.to)
    draft.note(overrides=tuple(kept[due] for due in sorted(kept)))


def _due_meant(draft: Draft, at: datetime | None) -> datetime:
    """A moved run goes by either of its times."""
    name, now, progress = draft.record.name, draft.at.now, draft.progress
    over_until, schedule = max(now, progress.position), draft.schedule
    if at is None:
        at = next((time for time in starts(schedule, progress, over_until) if time > now), None)
        if at is None:
            cause = "is paused" if progress.paused_since else "has no due time to come"
            raise InputError(f'"{name}" {cause}, so there is no next time to skip or move.')
    after, until = typed_span(at)
    due = schedule.following(max(after, over_until))
    if due != at and (override := _override_at(draft, at)):
        return override.due
    if due and due <= until:
        return due
    when = describe_time(at, draft.at.zone)
    if at <= over_until:
        raise InputError(f"{when} has passed. Name a due time that is still to come.").at("at")
    planned = next(schedule.planned_times(after, until), None)
    cause = f": {planned.reason}" if planned and planned.reason else ""
    hint = f" The due time after that is {describe_time(due, draft.at.zone)}." if due else ""
    if planned and planned.shifted_to:
        hint = f" That run is due {describe_time(planned.shifted_to, draft.at.zone)} instead."
    raise InputError(f'"{name}" is not due {when}{cause}.{hint}').at("at")


def _override_at(draft: Draft, at: datetime) -> Override | None:
    (after, until), to_come = typed_span(at), draft.progress.overrides_to_come
    exact = [each for each in to_come if each.due == at] or [e for e in to_come if e.to == at]
    near = (each for each in to_come if after < each.due <= until or after < each.time <= until)
    return exact[0] if exact else next(near, None)


def _put(draft: Draft, override: Override) -> None:
    progress = draft.progress
    over = [
        each for each in progress.overrides if each.is_recorded and each.due <= progress.position
    ]
    for each in over[:-_RECORDED_KEPT]:
        _drop(draft, each)
    draft.put_override(override)
    if len(draft.progress.overrides_to_come) > MOST_TO_COME:
        raise InputError(
            f"A task can have {MOST_TO_COME:,} skipped or moved times to come. "
            "Leave days out, or plan a pause."
        )
    draft.move_to(progress.position)


def _drop(draft: Draft, override: Override) -> None:
    draft.note(overrides=tuple(each for each in draft.progress.overrides if each != override))
