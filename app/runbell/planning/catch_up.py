"""Overdue times: which of them still run, and the record of those that do not."""

from datetime import datetime

from runbell.model.run import Hold, Origin, Run, RunState
from runbell.model.task import Missed
from runbell.model.zones import MICROSECOND
from runbell.planning import waiting
from runbell.planning.draft import Draft
from runbell.planning.overlap import MOST_WAITING


def postpone_waiting(draft: Draft) -> bool:
    """Have runs that a gap kept from starting catch up. Say whether any is newly late."""
    joined = False
    for run in draft.record.waiting:
        gap = draft.at.gap_after(run.ready_at or run.due)
        if gap is None or run.origin is Origin.REQUEST:
            continue
        if run.origin is Origin.SCHEDULE and run.attempt == 1 and run.late_because is None:
            run = draft.update(run, late_because=gap.describe(draft.at.zone))
            joined = True
        until = draft.at.catch_up_at
        if until and (run.not_before is None or run.not_before < until):
            draft.hold(run, Hold.RETRY if run.hold is Hold.RETRY else Hold.CATCH_UP, until)
    return joined


def absorbs_new_times(draft: Draft) -> bool:
    """While the one catch-up waits out the delay, a newer due time takes its place."""
    delayed = (run.hold is Hold.CATCH_UP and run.not_before for run in _late(draft))
    return draft.task.missed is not Missed.ALL and any(delayed)


def account(draft: Draft, first: datetime | None) -> None:
    """Keep the latest overdue times that the policy allows. `first` is the first not on record."""
    at, after = draft.at, draft.progress.position
    keep = MOST_WAITING if draft.task.missed is Missed.ALL else 1
    cutoff, rule = _cutoff(draft)
    kept = draft.schedule.latest(keep, max(after, cutoff or after), at.now) if first else []
    earlier = _late(draft)
    surplus = earlier[: max(len(earlier) + len(kept) - keep, 0)]
    lost = _lost(draft, first, kept[0] - MICROSECOND if kept else at.now)
    gap = at.gap_after(first) if first else None
    if not gap and len(kept) == len(surplus) == keep and _merge(draft, surplus[0], kept[0], lost):
        return
    overtaken = f"Only the latest {'due time is' if keep == 1 else '1,000 times are'} caught up."
    for run in surplus:
        draft.pass_over(run, RunState.MISSED, f"{run.late_because} {overtaken}")
    cause = (
        gap.describe(at.zone) if gap else earlier[-1].late_because if earlier else waiting.HELD_UP
    )
    if first and lost:
        count, last = lost
        reason = f"{cause} {rule if cutoff and last <= cutoff else overtaken}".strip()
        draft.add(first, RunState.MISSED, count=count, last_due=last, reason=reason)
    for due in kept:
        own_gap = at.gap_after(due)
        because = own_gap.describe(at.zone) if own_gap and own_gap is not gap else cause
        waiting.admit(draft, draft.add(due, late_because=because))


def _late(draft: Draft) -> list[Run]:
    return [run for run in draft.record.waiting if run.late_because]


def _lost(draft: Draft, first: datetime | None, until: datetime) -> tuple[int, datetime] | None:
    """How many new due times there are up to `until`, and the last of them."""
    if first is None or first > until:
        return None
    after, schedule = draft.progress.position, draft.schedule
    return schedule.count(after, until), schedule.latest(1, after, until)[0]


def _merge(draft: Draft, run: Run, due: datetime, lost: tuple[int, datetime] | None) -> bool:
    """Move the waiting run on to `due`, and stretch the `missed` record before it, if there is one.

    A task that is due every second would otherwise leave a record for each second of the delay.
    """
    missed = draft.record.last
    adjoining = (run.number - 1, RunState.MISSED, Origin.SCHEDULE, 1)
    if missed is None or (missed.number, missed.state, missed.origin, missed.attempt) != adjoining:
        return False
    count, last = lost or (0, run.due)
    draft.update(missed, count=missed.count + 1 + count, last_due=last)
    waiting.admit(draft, draft.update(run, due=due))
    return True


def _cutoff(draft: Draft) -> tuple[datetime | None, str]:
    """The moment up to which overdue times may not start, and the rule that says so."""
    now, task = draft.at.now, draft.task
    limits: list[tuple[datetime, str]] = []
    if task.missed is Missed.SKIP:
        limits.append((now - waiting.GRACE, waiting.SKIPS_MISSED))
    if task.latest:
        limits.append((now - task.latest, waiting.past_latest(task.latest)))
    if restored := draft.at.restored_at(draft.progress.added):
        limits.append((restored, ""))
    return max(limits) if limits else (None, "")
