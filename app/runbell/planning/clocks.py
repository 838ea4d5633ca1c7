"""Sleep, and changes of the clock and the zone."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.model.downtime import Cause, Gap, Reading
from runbell.model.message import Say
from runbell.model.record import Progress, Rewind, Span, TaskRecord
from runbell.model.run import Hold, Origin, Run, RunState
from runbell.model.triggers import At
from runbell.model.zones import MICROSECOND, zone_identity
from runbell.planning import backfill
from runbell.planning.draft import NO_END, Draft

FAR_BACK = timedelta(hours=3)
"""Set back by less, the clock is waited for. Set back by more, it is believed."""
A_YEAR = timedelta(days=366)
"""A date that moves on by more, with no sleep to explain it, is not taken on trust."""

_MINUTES = timedelta(minutes=5)
_JUMPS = (Cause.ASLEEP_OR_CLOCK, Cause.OVER_A_YEAR)
_ABSENCES = (Cause.NOT_RUNNING, Cause.CRASHED, Cause.OVER_A_YEAR)
_JUMP_SECONDS = 2
_FREEZE_SECONDS = 4
_STAMPS = (
    "changed_at",
    "paused_since",
    "healthy_at",
    "failing_since",
    "told_failing",
    "told_new_cause",
    "told_stale",
    "told_blocked",
    "excused_until",
)


class Correction(NamedTuple):
    """The clock has been set back, and had probably been ahead `since` then."""

    since: datetime
    lost: timedelta
    """By how much it has been set back."""
    is_certain: bool
    cause: Cause = Cause.WRONG_CLOCK
    """Why nothing started in the part of that time which has really passed."""
    ahead_from: datetime | None = None
    """The wrong clock never read less than this."""


class Jump(NamedTuple):
    """The clock has moved ahead, in a way that a task which is further than `start` must know."""

    start: datetime
    end: datetime
    furthest: datetime | None
    """Where it stood before it was set back."""
    puts_right: bool = False
    """Whether it undoes a setting back."""


def gap_between(before: Reading, after: Reading, expected_seconds: float) -> Gap | None:
    """Explain more time having passed between two readings than the loop expected."""
    awake = after.awake - before.awake
    if after.wall <= before.wall:
        return None
    if after.asleep - before.asleep > _JUMP_SECONDS:
        return Gap(Cause.ASLEEP, before.wall, after.wall)
    if (after.wall - before.wall).total_seconds() - awake > _JUMP_SECONDS:
        return Gap(Cause.ASLEEP_OR_CLOCK, before.wall, after.wall)
    # Some systems count sleep as time awake.
    if awake - expected_seconds > _FREEZE_SECONDS:
        return Gap(Cause.ASLEEP_OR_FROZEN, before.wall, after.wall)
    return None


def may_be_a_jump(gap: Gap, furthest: datetime | None) -> bool:
    """An absence counts only while the clock is behind, so that a usual start costs nothing."""
    is_behind = gap.start and furthest and gap.start < furthest
    return gap.cause in _JUMPS or (gap.cause in _ABSENCES and bool(is_behind))


def set_back_by(before: Reading, after: Reading) -> timedelta | None:
    lost = timedelta(seconds=after.awake - before.awake) - (after.wall - before.wall)
    return lost if lost > timedelta(seconds=_JUMP_SECONDS) else None


def cancel_out(ahead: timedelta, back: timedelta) -> bool:
    """Whether the two steps leave the clock within minutes of where it would have been."""
    return abs(ahead - back) <= min(_MINUTES, back / 2)


def steps_left(steps_back: Sequence[timedelta], ahead: timedelta) -> tuple[timedelta, ...] | None:
    """If a step ahead undoes the latest few of the steps back, those that it leaves."""
    behind = [sum(steps_back[place:], timedelta()) for place in range(len(steps_back))]
    nearest = min(behind, key=lambda length: abs(length - ahead), default=None)
    if nearest is None or not cancel_out(ahead, nearest):
        return None
    return tuple(steps_back[: behind.index(nearest)])


def correction(
    gaps: Sequence[Gap], lost: timedelta, now: datetime, beginning: datetime
) -> Correction | None:
    """What a step back to `now` says of the gaps before it. A first gap began at `beginning`."""
    jumped, likely = timedelta(), None
    for gap in reversed(gaps):
        if gap.cause in (Cause.WRONG_CLOCK, Cause.RESTORED):
            break
        start = gap.start or min(beginning, gap.end)
        # Time does pass while Runbell is away, unless the clock now says that it has not.
        if gap.cause in _JUMPS or (gap.cause in _ABSENCES and now < gap.end):
            jumped += gap.end - start
            ahead_from = min(gap.end, start + lost / 2)
            if cancel_out(gap.end - start, lost) or cancel_out(jumped, lost):
                return Correction(start, lost, is_certain=True, ahead_from=ahead_from)
            # A clock is often wrong at boot, and is put right once the network is up.
            is_absence = gap.cause in _ABSENCES
            if lost > (_MINUTES if is_absence else FAR_BACK) and start <= gap.end - lost:
                cause = Cause.NOT_RUNNING if is_absence else gap.cause
                likely = Correction(start, lost, False, cause, ahead_from)
    return likely


def is_far_ahead(record: TaskRecord, now: datetime) -> bool:
    return record.task is not None and (record.progress.changed_at or now) - now > FAR_BACK


def is_in_a_new_zone(record: TaskRecord, zone: ZoneInfo) -> bool:
    """Schedulers in different zones may share a task that names its own."""
    moved = record.progress.zone != zone_identity(zone)
    return moved and record.task is not None and record.task.follows_local_zone


def rewind(draft: Draft, history: Sequence[Run]) -> None:
    """Count from now, although the task has been further. What is over stays over."""
    _plan_pauses_again(draft)
    now, pause = draft.at.now, draft.progress.last_pause
    # From further back than this, a wrong date would have the pause silence the task.
    if pause and pause[0] - FAR_BACK <= now < pause[1]:
        _pause_again(draft, pause)
    progress = draft.progress
    over = _one_off_times_passed(draft) - {run.due for run in draft.record.waiting}
    settled = progress.rewind.settled if progress.rewind else None
    _spend(draft, history, over, settled=max(settled or now, progress.position))
    draft.note(reached=None)
    draft.move_to(min(progress.position, now))


def correct(draft: Draft, history: Sequence[Run], correction: Correction) -> bool:
    """Undo what a clock that was ahead did to the task. Say whether a run of it started early."""
    now, progress = draft.at.now, draft.progress
    if draft.record.task is None or (progress.changed_at or now) <= now:
        return False
    # It got ahead before the clock did, by an earlier setting back, and is waited for as usual.
    if (progress.changed_at or now) < (correction.ahead_from or now):
        return False
    _plan_pauses_again(draft)
    pause = draft.progress.last_pause
    if pause and (draft.progress.paused_since or pause[1] > max(now, correction.since)):
        _pause_again(draft, pause)
    _make_due_again(draft, history, correction)
    for run in draft.record.waiting if draft.progress.paused_since else ():
        if not run.is_exempt:
            draft.pass_over(run, RunState.SKIPPED, Say.PAUSED())
    reached = max(now, draft.progress.position)
    ran_early = any(run.started and run.is_early(reached) for run in history)
    first = draft.progress.next_due and draft.schedule.following(draft.progress.position)
    # A task that went on running by the wrong clock has nothing to make up for.
    if ran_early and not draft.task.is_one_off and first and first <= now:
        cause = Gap(correction.cause, min(correction.since, now), now).text
        draft.add_unstarted(first, now, RunState.MISSED, cause)
        draft.move_to(now)
    return ran_early


def is_ahead_of(record: TaskRecord, jump: Jump) -> bool:
    """Whether the task had got further than the clock before the jump."""
    position, rewind = record.progress.position, record.progress.rewind
    if record.task is None or jump.puts_right:
        return bool(record.task and rewind and rewind.settled)
    # A command may have moved it while Runbell was off, by the clock before or after the jump.
    is_near_start = position - jump.start < min(jump.end - position, FAR_BACK)
    return jump.start < position and (is_near_start or position <= (jump.furthest or jump.start))


def follow_jump(draft: Draft, jump: Jump) -> None:
    """What was on record stays so, whether the clock has been put right or proves to be ahead."""
    if not is_ahead_of(draft.record, jump):
        return
    now, position, rewind = draft.at.now, draft.progress.position, draft.progress.rewind
    if not (jump.puts_right and rewind and (settled := rewind.settled)):
        draft.note(reached=position)
    # The clock may still be a little behind, as it was before, and is then waited for.
    elif settled <= now or settled - now <= FAR_BACK < settled - jump.start:
        _restore_stamps(draft, rewind, until=now + FAR_BACK)
        draft.note(rewind=replace(rewind, settled=None))
        draft.move_to(max(position, settled))
    elif jump.end - jump.start > FAR_BACK:
        draft.move_to(max(position, now))


def give_way_to(draft: Draft, due: datetime) -> None:
    """Close the runs from before a rewind, now that the calendar has given a time afresh."""
    for run in draft.record.waiting if draft.progress.rewind else ():
        if run.origin is Origin.SCHEDULE and run.due >= due and run.can_give_way:
            draft.pass_over(run, RunState.SKIPPED, Say.SET_BACK_FIRST())


def doubts_date(draft: Draft, time: datetime) -> bool:
    """Whether the time has passed only by a date that the user has yet to confirm."""
    gap, confirmed = draft.at.gap_after(time), draft.progress.date_confirmed
    if gap is None or gap.cause is not Cause.OVER_A_YEAR:
        return False
    return confirmed is None or abs(gap.end - confirmed) > A_YEAR


def awaiting_date(record: TaskRecord) -> list[Run]:
    return [run for run in record.waiting if run.hold is Hold.DATE and run.not_before]


def awaits_date(record: TaskRecord) -> bool:
    """Whether a run of it, or the end of its pause, waits for the date to be confirmed."""
    return bool(
        awaiting_date(record) or (record.progress.paused_since and record.progress.last_pause)
    )


def confirm_date(draft: Draft) -> int:
    """Let the task catch up. Return how many of its runs were waiting for that."""
    now, progress, held = draft.at.now, draft.progress, awaiting_date(draft.record)
    if progress.paused_since and progress.last_pause:
        draft.note(paused_until=progress.last_pause[1], last_pause=None)
    # The loop may not have got to it yet.
    if draft.record.waiting or (progress.next_due or draft.progress.paused_until or now) < now:
        draft.note(date_confirmed=now)
    for run in held:
        draft.hold(run, Hold.CATCH_UP, now)
    return len(held)


def follow_clock(draft: Draft) -> None:
    """Bring `next_due` in line with a clock that has come back, or a zone that has changed."""
    now, progress = draft.at.now, draft.progress
    if progress.rewind:
        _leave_rewind(draft, progress.rewind)
    if is_in_a_new_zone(draft.record, draft.at.zone) and not progress.paused_since:
        position = draft.progress.position
        overdue = progress.next_due is not None and progress.next_due <= now
        # Times that have already gone by in the new zone were never due.
        draft.move_to(position if overdue else max(position, now))


def _pause_again(draft: Draft, pause: Span) -> None:
    draft.note(paused_since=pause[0], paused_until=pause[1], last_pause=None)


def _plan_pauses_again(draft: Draft) -> None:
    """Those that a wrong clock has begun are still to come."""
    pauses, now = list(draft.progress.planned_pauses), draft.at.now
    # One that lies within another begins only when that ends.
    early = (p.start for p in pauses if p.start > now or (p.earlier and p.earlier[1] > now))
    first = min(early, default=NO_END)
    for place, pause in reversed(list(enumerate(pauses))):
        if pause.begun and pause.start >= first:
            progress, pauses[place] = draft.progress, replace(pause, begun=None, earlier=None)
            if pause.begun == (progress.paused_since or (progress.last_pause or (None,))[0]):
                draft.note(paused_since=None, paused_until=None, last_pause=pause.earlier)
            draft.note(planned_pauses=tuple(pauses))


def _leave_rewind(draft: Draft, rewind: Rewind) -> None:
    at, position = draft.at, draft.progress.position
    ends = [rewind.settled or position, *rewind.started, *(last for _, last in rewind.unknown)]
    if position >= max([*ends, *rewind.stamps.values()]):
        draft.note(rewind=None)
        return
    _restore_stamps(draft, rewind, until=at.now)
    if rewind.settled and at.now >= rewind.settled:
        # Time may really have passed, but not years of it.
        if rewind.settled - position > A_YEAR:
            draft.move_to(max(position, rewind.settled))
        draft.note(rewind=replace(rewind, settled=None))


def _restore_stamps(draft: Draft, rewind: Rewind, until: datetime) -> None:
    for name, stamp in rewind.stamps.items():
        if (getattr(draft.progress, name) or stamp) < stamp <= until:
            draft.note(**{name: stamp})


def _make_due_again(draft: Draft, history: Sequence[Run], correction: Correction) -> None:
    """Withdraw the records of due times that had not really come, and count from before them."""
    since = max(correction.since, draft.progress.reached or correction.since)
    now, is_one_off = draft.at.now, draft.task.is_one_off
    # The clock may have been set back a little before it jumped, and had got this far rightly.
    passed = max(now, since) if since - now <= FAR_BACK else now
    # If it was set back after the jump as well, that step is still waited for.
    passed = max(passed, draft.progress.position - correction.lost)
    position = min(draft.progress.position, passed)
    overridden = {override.due for override in draft.progress.overrides}
    passed_over = [run for run in history if _can_come_again(run) and run.due not in overridden]
    if is_one_off:
        # One that was skipped stays over, unless the pause that skipped it is still to do so.
        passed_over = [
            run
            for run in passed_over
            if _was_too_late(run)
            or (correction.is_certain and draft.progress.is_paused_at(run.due))
        ]
    waiting = [run for run in draft.record.waiting if run.due not in overridden]
    # Times that had really passed may have given way to a catch-up whose own time had not.
    misses_were_wrong = is_one_off or any(run.is_early(now) for run in waiting)
    overtaken = None if is_one_off else _overtaken_catch_up(history, since, now)
    for run in passed_over:
        is_after = run.due > since or run is overtaken
        is_a_wrong_miss = misses_were_wrong and _was_too_late(run) and is_after
        if (run.last_due or run.due) > passed or is_a_wrong_miss:
            position = min(position, run.due - MICROSECOND)
    withdrawn = [run for run in (*passed_over, *waiting) if run.due > position]
    withdrawn += _override_again(draft, history, passed, since)
    times = _one_off_times_passed(draft)
    over = {due for due in times if not any(run.spans(due) for run in withdrawn)}
    for run in withdrawn:
        if not run.is_open:
            reason = Say.WITHDRAWN(count=run.count, was=run.state.words)
            draft.amend(run, state=RunState.SKIPPED, count=0, last_due=None, why=reason)
        elif run.is_first_scheduled:
            reason = Say.SEEMED_DUE()
            draft.update(run, state=RunState.SKIPPED, count=0, why=reason, not_before=None)
    earlier = draft.progress.rewind
    _spend(draft, history, over, settled=earlier.settled if earlier else None, after=position)
    draft.move_to(position)


def _overtaken_catch_up(history: Sequence[Run], since: datetime, now: datetime) -> Run | None:
    """The latest due time before the jump, if it was then waiting to catch up."""
    before = (run for run in history if run.is_first_scheduled and run.count and run.due <= since)
    last = max(before, key=attrgetter("due"), default=None)
    return last if last and last.why_late and last.due <= now else None


def _override_again(
    draft: Draft, history: Sequence[Run], passed: datetime, since: datetime
) -> list[Run]:
    """Have the skips and moves whose time had not really come be to come. Return their records."""
    withdrawn = []
    for override in draft.progress.overrides:
        if not override.is_recorded or override.time <= since:
            continue
        runs = [
            r for r in history if r.due == override.due and r.origin is Origin.SCHEDULE and r.count
        ]
        is_over = any(run.replaces == override.due for run in history) or not all(
            _can_come_again(run) or run.state is RunState.WAITING for run in runs
        )
        if runs and not is_over and (override.time > passed or any(map(_was_too_late, runs))):
            draft.put_override(replace(override, is_recorded=False))
            withdrawn += runs
    return withdrawn


def _spend(
    draft: Draft,
    history: Sequence[Run],
    over: set[datetime],
    settled: datetime | None,
    after: datetime | None = None,
) -> None:
    """Keep the due times that are `over`, or that history shows to be, from coming again."""
    now, earlier = draft.at.now, draft.progress.rewind or Rewind(frozenset(), None)
    after, spent, unknown = after or now, over | earlier.started, set[Span](earlier.unknown)
    spent -= {override.due for override in draft.progress.overrides_to_come}
    left, begun = draft.progress.backfill, draft.record.backfill_run
    if (left and left.spans[-1][1] > after) or (begun and begun.due > after):
        backfill.cancel(draft, RunState.SKIPPED, Say.SET_BACK_FIRST())
    for run in history:
        last = run.last_due or run.due
        is_stopped = run.origin is Origin.SCHEDULE and run.state is RunState.STOPPED
        if is_stopped or (run.started and run.origin in (Origin.SCHEDULE, Origin.BACKFILL)):
            spent.add(run.due)
        elif run.replaces and run.state is RunState.SUCCEEDED:
            spent.add(run.replaces)
        # A longer span was a wrong date, and would silence the task.
        elif run.may_have_started and run.is_first_scheduled and last - run.due <= A_YEAR:
            unknown.add((run.due, last))
    for run in draft.record.waiting:
        if run.not_before and run.not_before > now:
            draft.update(run, not_before=now, ready_at=None)
    ahead = frozenset(due for due in spent if due > after)
    spans = tuple(sorted(span for span in unknown if span[1] > after))
    # The moments that reminders and pauses count from must not lie in the future.
    stamps = _stamps_after(draft.progress, now)
    rewind = Rewind(ahead, settled, spans, stamps | earlier.stamps if settled else {})
    draft.note(rewind=rewind, **dict.fromkeys(stamps, now))
    if reminder := draft.progress.reminder:
        draft.note(reminder=reminder.brought_back_to(now))


def _one_off_times_passed(draft: Draft) -> set[datetime]:
    """They need no record to be over: history is pruned, and an import brings none."""
    task, position = draft.original.task, draft.progress.position
    times = (t.when for t in (task.triggers if task else ()) if isinstance(t, At))
    return {time for time in times if time <= position}


def _can_come_again(run: Run) -> bool:
    is_passed_over = run.state in (RunState.MISSED, RunState.SKIPPED) and run.count > 0
    return is_passed_over and run.is_first_scheduled and not run.may_have_started


def _was_too_late(run: Run) -> bool:
    return run.state is RunState.MISSED and _can_come_again(run)


def _stamps_after(progress: Progress, now: datetime) -> dict[str, datetime]:
    stamps = {name: getattr(progress, name) for name in _STAMPS}
    return {name: stamp for name, stamp in stamps.items() if stamp and stamp > now}
