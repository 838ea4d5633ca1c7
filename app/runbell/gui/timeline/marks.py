"""What one task's lane shows. Times too close to tell apart become a band."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from runbell.model.record import TaskRecord
from runbell.model.run import FAILURE_STATES, Run, RunState
from runbell.planning.schedule import Schedule, forecast

SLOTS = 120
"""A span is told apart no finer than this, which bounds the work for any schedule."""


class Mark(Struct):
    start: datetime
    end: datetime
    runs: list[Run]
    """All in one state. A forecast has none."""

    @property
    def state(self) -> RunState | None:
        return self.runs[0].state if self.runs else None

    def nearest_run(self, instant: datetime) -> Run | None:
        return min(self.runs, key=lambda run: abs((run.started or run.due) - instant), default=None)


def past_marks(runs: Iterable[Run], start: datetime, end: datetime, now: datetime) -> list[Mark]:
    """In the order to paint them, so that no success hides a failure."""
    by_state = defaultdict[RunState, list[Mark]](list)
    for run in runs:
        mark = _mark_of(run, now)
        if mark.end >= start and mark.start <= end:
            by_state[run.state].append(mark)
    states = sorted(by_state, key=lambda s: (s in FAILURE_STATES, s is not RunState.SUCCEEDED))
    slot = (end - start) / SLOTS
    return [mark for state in states for mark in _joined(by_state[state], slot)]


def future_marks(
    record: TaskRecord, start: datetime, end: datetime, now: datetime, zone: ZoneInfo
) -> list[Mark]:
    upcoming = forecast(record, max(start, now), zone, 1)
    if record.task is None or not upcoming:
        return []
    schedule, slot = Schedule(record.task, record.progress, zone), (end - start) / SLOTS
    marks = []
    due: datetime | None = upcoming[0]
    while due is not None and due <= end:
        later = schedule.following(due)
        is_crowded = later is not None and later - due < slot
        marks.append(Mark(due, due + slot if is_crowded else due, []))
        due = schedule.following(due + slot) if is_crowded else later
    bands = list(_joined(marks, slot))
    for band in bands:
        if band.start < band.end < end:
            [band.end] = schedule.latest(1, band.start, band.end)
    return bands


def _mark_of(run: Run, now: datetime) -> Mark:
    if run.started is None:
        return Mark(run.due, run.last_due or run.due, [run])
    return Mark(run.started, run.ended or (now if run.is_open else run.started), [run])


def _joined(marks: list[Mark], slot: timedelta) -> Iterator[Mark]:
    band = None
    for mark in sorted(marks, key=lambda mark: mark.start):
        if band and mark.start - band.end < slot:
            band.end = max(band.end, mark.end)
            band.runs += mark.runs
            continue
        if band:
            yield band
        band = mark
    if band:
        yield band
