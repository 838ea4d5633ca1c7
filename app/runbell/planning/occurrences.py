"""What becomes of each time in a range: when it starts, or why it does not."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from heapq import heappop, heappush, merge
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from runbell.model.calendars.exclusions import Calendars
from runbell.model.calendars.timetable import PlannedTime
from runbell.model.message import Say, Text, joined, text_of, worded
from runbell.model.record import Override, Progress, Span, TaskRecord
from runbell.model.triggers import Ending
from runbell.model.zones import MICROSECOND
from runbell.planning.draft import Circumstances
from runbell.planning.pipelines import Step, in_order, leading_to
from runbell.planning.schedule import Schedule, in_zone

MOST_LISTED = 20_000
_MOST_LOOKED_THROUGH = 5000
"""Before a range. Parents that are due so often keep no join waiting for long."""

by_due = attrgetter("due")


class Occurrence(NamedTuple):
    task: str
    due: datetime
    starts: datetime | None
    """Before jitter. None if it is left out, skipped or paused."""
    why: Text | None = None
    """Why it does not start, or not at the time that its trigger gives."""
    override: Override | None = None
    """Set if the user has skipped or moved it."""
    after: tuple[str, ...] = ()
    """The steps that must end as it asks first. With any, `starts` is only the earliest time."""

    @property
    def reason(self) -> str | None:
        return worded(self.why) if self.why else None


def occurrences(
    record: TaskRecord, first: datetime, last: datetime, zone: ZoneInfo, calendars: Calendars
) -> Iterator[Occurrence]:
    """By due time, found as they are needed. A moved one counts if either time is in the range."""
    if record.task is None:
        return iter(())
    progress = in_zone(record.task, record.progress, zone, calendars)
    schedule = Schedule(record.task, progress, zone, calendars)
    overridden = {each.due for each in progress.overrides}
    outcomes = schedule.planned_times(first - MICROSECOND, last)
    return merge(
        (_usual(record, each) for each in outcomes if each.time not in overridden),
        (
            _overridden(record, schedule, each)
            for each in progress.overrides
            if first <= each.due <= last or first <= each.time <= last
        ),
        key=by_due,
    )


def listing(
    records: Sequence[TaskRecord],
    names: Sequence[str],
    span: Span,
    at: Circumstances,
) -> Iterator[Occurrence]:
    """The times of the named tasks, or of all, by due time. `records` includes their parents."""
    first, last = span
    wanted = set(names) or {record.name for record in records}
    followers = {r.name for r in records if r.name in wanted and r.task and r.task.parents}
    steps = leading_to(in_order(records), followers) if followers else []

    def own(record: TaskRecord, since: datetime) -> Iterator[Occurrence]:
        found = occurrences(record, since, last, at.zone, at.calendars)
        if record.task and record.task.is_one_off:
            return (_unless_run_early(record.progress, each, at.now) for each in found)
        return found

    followed = Following(steps, at.zone, at.calendars).from_time(first, at.now, own)
    return merge(
        *(own(record, first) for record in records if record.name in wanted),
        (each for each in followed if each.task in wanted),
        key=by_due,
    )


class Following:
    """The times that steps get from their parents, supposing that each run succeeds."""

    def __init__(self, steps: Sequence[Step], zone: ZoneInfo, calendars: Calendars) -> None:
        self._steps = steps
        self._zone = zone
        self._calendars = calendars
        self._followers = defaultdict[str, list[int]](list)
        for place, step in enumerate(steps):
            for parent, ending in step.after.items():
                if ending is not Ending.FAILURE:
                    self._followers[parent].append(place)

    def from_time(
        self,
        first: datetime,
        now: datetime,
        own: Callable[[TaskRecord, datetime], Iterable[Occurrence]],
    ) -> Iterator[Occurrence]:
        """`own` gives a task's own times from a moment on."""

        def times(since: datetime) -> Iterator[Occurrence]:
            return merge(*(own(step.record, since) for step in self._steps), key=by_due)

        # When a join is next complete depends on all that it gathers from now on.
        if first >= now and any(step.is_join for step in self._steps):
            beyond = (
                next(islice(times(now), _MOST_LOOKED_THROUGH, None), None) if first > now else None
            )
            if beyond is None or beyond.due >= first:
                found = self.after(times(now), self.gathered())
                return (each for each in found if max(each.due, each.starts or each.due) >= first)
        return self.after(times(first), {})

    def gathered(self) -> dict[str, set[str]]:
        """The parents that each join has, or is about to have, towards its next run."""
        return {step.name: had for step, _, had in self._as_they_stand() if had}

    def awaited(self) -> dict[str, tuple[str, ...]]:
        """For each step that runs have set out for, the parents that it has yet to hear from."""
        return {step.name: names for step, names, _ in self._as_they_stand() if names}

    def _as_they_stand(self) -> Iterator[tuple[Step, tuple[str, ...], set[str]]]:
        busy: set[str] = set()
        for step in self._steps:
            coming = {n for n, on in step.after.items() if n in busy and on is not Ending.FAILURE}
            lacking = step.record.awaited_parents
            had = coming | (step.after.keys() - lacking if lacking else set())
            is_short = step.is_join and bool(had) and len(had) < len(step.after)
            awaited = tuple(name for name in step.after if name in (coming or lacking))
            yield step, awaited, had if is_short else set()
            if (coming and not is_short) or any(not r.is_alone for r in step.record.foremost_runs):
                busy.add(step.name)

    def after(
        self, times: Iterable[Occurrence], gathered: dict[str, set[str]]
    ) -> Iterator[Occurrence]:
        """What follows from the steps' own times, which come by due time."""
        for due, together in groupby(times, by_due):
            starts = {each.task: each.starts for each in together if each.starts}
            reached = sorted({place for name in starts for place in self._followers[name]})
            seen = set(reached)
            while reached:
                step = self._steps[heappop(reached)]
                found = None if step.name in starts else self._of(step, due, starts, gathered)
                if found:
                    yield found
                if found and found.starts:
                    starts[step.name] = found.starts
                    for place in set(self._followers[step.name]) - seen:
                        seen.add(place)
                        heappush(reached, place)

    def _of(
        self, step: Step, due: datetime, starts: dict[str, datetime], gathered: dict[str, set[str]]
    ) -> Occurrence | None:
        record = step.record
        fewer = step.after.keys() if len(step.after) < len(starts) else starts.keys()
        parents = [
            name
            for name in fewer
            if name in starts and step.after.get(name, Ending.FAILURE) is not Ending.FAILURE
        ]
        start = (max if step.is_join else min)(starts[name] for name in parents)
        if step.is_join:
            gathered.setdefault(step.name, set()).update(parents)
            if len(gathered[step.name]) < len(step.after):
                return None
            del gathered[step.name]
        after = tuple(step.after if step.is_join else parents)
        if record.progress.is_paused_at(start):
            return Occurrence(step.name, due, None, Say.PAUSED_THEN(), after=after)
        if record.task and record.task.day_rules:
            schedule = Schedule(record.task, record.progress, self._zone, self._calendars)
            if blackout := schedule.blackout_at(start):
                why = text_of(blackout.reason)
                return Occurrence(step.name, due, blackout.until, why, after=after)
        return Occurrence(step.name, due, start, after=after)


def why_left_out(outcome: PlannedTime) -> Text:
    instead = Say.SHIFTED_TO(to=outcome.shifted_to) if outcome.shifted_to else None
    return joined(outcome.reason and text_of(outcome.reason), instead)


def _usual(record: TaskRecord, outcome: PlannedTime) -> Occurrence:
    due = outcome.time
    if outcome.reason:
        return Occurrence(record.name, due, None, why_left_out(outcome))
    if _is_paused(record.progress, due):
        return Occurrence(record.name, due, None, Say.PAUSED_THEN())
    return Occurrence(record.name, due, due)


def _overridden(record: TaskRecord, schedule: Schedule, override: Override) -> Occurrence:
    name, due, to = record.name, override.due, override.to
    if to is None:
        return Occurrence(name, due, None, Say.SKIPPED_ON_REQUEST(), override)
    moved = Say.MOVED(to=to)
    if not override.is_recorded and _is_paused(record.progress, to):
        return Occurrence(name, due, None, joined(moved, Say.PAUSED_THEN()), override)
    # A calendar may have changed since it was moved.
    if blackout := schedule.blackout_at(to):
        return Occurrence(
            name, due, blackout.until, joined(moved, text_of(blackout.reason)), override
        )
    return Occurrence(name, due, to, moved, override)


def _unless_run_early(progress: Progress, found: Occurrence, now: datetime) -> Occurrence:
    override = found.override
    is_on_record = override.is_recorded if override else found.due <= progress.position
    if found.starts and is_on_record and (override.time if override else found.due) > now:
        return Occurrence(found.task, found.due, None, Say.RUN_EARLY_ELSEWHERE())
    return found


def _is_paused(progress: Progress, time: datetime) -> bool:
    return time > progress.position and progress.is_paused_at(time)
