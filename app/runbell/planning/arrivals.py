"""Put each due time on record as it arrives: as a run that waits, or as missed."""

from datetime import datetime, timedelta
from random import Random

from runbell.model.durations import describe_duration
from runbell.model.run import Hold, Origin, Run, RunState
from runbell.model.task import Missed
from runbell.model.zones import MICROSECOND, to_stamp
from runbell.planning.draft import Draft
from runbell.planning.overlap import MOST_WAITING, let_in

GRACE = timedelta(seconds=60)
"""How late a run may be, and still start under the `skip` policy."""

_HELD_UP = "Runbell was held up, and did not get to it in time."


def admit_boot(draft: Draft) -> None:
    if not draft.task.runs_on_start or draft.progress.boot == draft.at.boot:
        return
    draft.note(boot=draft.at.boot)
    if draft.progress.paused_since:
        draft.add(draft.at.now, RunState.SKIPPED, Origin.BOOT, reason="The task was paused.")
    else:
        admit(draft, draft.add(draft.at.now, origin=Origin.BOOT))


def admit_due(draft: Draft) -> None:
    """Account for every due time up to now."""
    now = draft.at.now
    newly_late = _postpone_waiting(draft)
    first = draft.progress.next_due
    if first is None or first > now:
        if newly_late:
            _catch_up(draft, None)
        return
    following = draft.schedule.following(first)
    on_time = (following is None or following > now) and now - first < GRACE
    if on_time and not draft.at.gap_after(first) and not _catching_up(draft):
        draft.note(position=now, next_due=following)
        admit(draft, draft.add(first))
    else:
        _catch_up(draft, first)
        draft.move_to(now)


def admit(draft: Draft, run: Run) -> None:
    """Let a new run in, now or after the delays that apply to it."""
    for other in draft.record.waiting:
        if other.hold is Hold.RETRY:
            reason = f"The retry was replaced by the run due {draft.at.say(run.due)}."
            draft.pass_over(other, RunState.SKIPPED, reason)
    until, hold = draft.at.now, Hold.CATCH_UP
    if run.late_because and draft.at.catch_up_at:
        until = draft.at.catch_up_at
    if draft.task.jitter and run.origin is not Origin.REQUEST:
        # Seeded, so that planning stays a function of its inputs.
        share = Random(
            f"{run.task_id} {to_stamp(draft.progress.added)} {to_stamp(run.due)}"
        ).random()
        until, hold = max((until, hold), (run.due + draft.task.jitter * share, Hold.JITTER))
    if until > draft.at.now:
        draft.hold(run, hold, until)
    else:
        let_in(draft, run)


def release_waiting(draft: Draft) -> None:
    """Let in the runs whose delay is over, and close those that are too late to start."""
    for number in [run.number for run in draft.record.waiting]:
        # Letting one in can close another, so each is looked at afresh.
        run = draft.runs.get(number) or next(
            r for r in draft.record.open_runs if r.number == number
        )
        if run.state is not RunState.WAITING:
            continue
        if reason := _too_late(draft, run):
            draft.pass_over(run, RunState.MISSED, reason)
        elif run.origin is Origin.SCHEDULE and run.due > (run.not_before or draft.at.now):
            draft.hold(run, Hold.CLOCK, run.due)
        elif run.not_before and run.not_before <= draft.at.now:
            let_in(draft, run)


def write_off(draft: Draft, until: datetime, state: RunState, reason: str) -> None:
    """Put the due times up to `until` on one record, as never started."""
    after, schedule = draft.progress.position, draft.schedule
    first = schedule.following(after)
    if first is not None and first <= until:
        (last,) = schedule.latest(1, after, until)
        draft.add(first, state, count=schedule.count(after, until), last_due=last, reason=reason)
    draft.move_to(max(after, until))


def _catching_up(draft: Draft) -> list[Run]:
    return [run for run in draft.record.waiting if run.late_because]


def _postpone_waiting(draft: Draft) -> bool:
    """Make runs that waited through a gap part of the catch-up. Say whether any has joined it."""
    joined = False
    for run in draft.record.waiting:
        gap = draft.at.gap_after(run.due)
        if gap is None or run.origin is Origin.REQUEST:
            continue
        if run.origin is Origin.SCHEDULE and run.attempt == 1 and run.late_because is None:
            run = draft.update(run, late_because=gap.describe(draft.at.zone))
            joined = True
        until = draft.at.catch_up_at
        if until and (run.not_before is None or run.not_before < until):
            draft.hold(run, Hold.RETRY if run.hold is Hold.RETRY else Hold.CATCH_UP, until)
    return joined


def _catch_up(draft: Draft, first: datetime | None) -> None:
    """Keep the latest overdue times, as many as the policy allows. The others are missed."""
    at, schedule, after = draft.at, draft.schedule, draft.progress.position
    keep = MOST_WAITING if draft.task.missed is Missed.ALL else 1
    cutoff, rule = _cutoff(draft)
    pending = _catching_up(draft)
    kept = schedule.latest(keep, max(after, cutoff or after), at.now) if first else []
    surplus = pending[: max(len(pending) + len(kept) - keep, 0)]
    gap = at.gap_after(first) if first else None
    cause = gap.describe(at.zone) if gap else pending[-1].late_because if pending else _HELD_UP
    overtaken = (
        f"Only the latest {'due time is' if keep == 1 else '1,000 due times are'} caught up."
    )

    end = kept[0] - MICROSECOND if kept else at.now
    count = schedule.count(after, end) if first and first <= end else 0
    last = schedule.latest(1, after, end)[0] if count else None
    if surplus and kept and not gap and (missed := _missed_just_before(draft, surplus)):
        # A task due every second would otherwise leave a record for each second of the delay.
        draft.update(missed, count=missed.count + 1 + count, last_due=last or surplus[0].due)
        admit(draft, draft.update(surplus[0], due=kept[0]))
        return
    for run in surplus:
        draft.pass_over(run, RunState.MISSED, f"{run.late_because} {overtaken}")
    if first and last:
        why = rule if cutoff and last <= cutoff else overtaken
        draft.add(
            first, RunState.MISSED, count=count, last_due=last, reason=f"{cause} {why}".strip()
        )
    for due in kept:
        gap = at.gap_after(due)
        admit(draft, draft.add(due, late_because=gap.describe(at.zone) if gap else cause))


def _missed_just_before(draft: Draft, surplus: list[Run]) -> Run | None:
    """The `missed` record that the one waiting catch-up follows on from, if there is one."""
    last = draft.record.last
    if draft.task.missed is Missed.ALL or len(surplus) != 1 or last is None:
        return None
    adjoins = last.number == surplus[0].number - 1 and last.origin is Origin.SCHEDULE
    return last if adjoins and last.state is RunState.MISSED and last.attempt == 1 else None


def _cutoff(draft: Draft) -> tuple[datetime | None, str]:
    """The moment up to which overdue times may not start, and the rule that says so."""
    now, task = draft.at.now, draft.task
    limits: list[tuple[datetime, str]] = []
    if task.missed is Missed.SKIP:
        limits.append((now - GRACE, "This task skips missed runs."))
    if task.latest:
        limits.append((now - task.latest, _past_latest(task.latest)))
    if restored := draft.at.restored_at():
        limits.append((restored, ""))
    return max(limits) if limits else (None, "")


def _too_late(draft: Draft, run: Run) -> str | None:
    task, at = draft.task, draft.at
    if (restored := at.restored_at()) and run.due <= restored:
        return "The store was restored from a backup, so whether it had started is not known."
    if run.origin is Origin.REQUEST:
        return None
    cause = run.late_because or (f"It was waiting {run.hold.words}." if run.hold else _HELD_UP)
    if task.latest and at.now >= run.due + task.latest:
        return f"{cause} {_past_latest(task.latest)}"
    if task.missed is Missed.SKIP and at.gaps and run.due <= at.gaps[-1].end - GRACE:
        return f"{at.gaps[-1].describe(at.zone)} This task skips missed runs."
    return None


def _past_latest(latest: timedelta) -> str:
    return f"This task starts at most {describe_duration(latest)} late."
