"""What would become of a task's times if it were saved as it stands in the editor."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from itertools import islice
from math import ceil
from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QCoreApplication

from runbell.gui.editor.month_view import DayMark, MarkedDay
from runbell.gui.formatting import weekday_and_date, write_time
from runbell.model.calendars.reasons import ReasonKind
from runbell.model.calendars.timetable import PlannedTime
from runbell.model.errors import InputError
from runbell.model.record import Override, Progress, TaskRecord
from runbell.model.task import Task
from runbell.model.times import start_of_day
from runbell.model.zones import MICROSECOND
from runbell.planning import overrides
from runbell.planning.draft import Circumstances, Draft
from runbell.planning.occurrences import Occurrence, occurrences
from runbell.planning.schedule import Schedule, starts, usual_schedule

translate = QCoreApplication.translate

Overrides = Mapping[datetime, Override | None]
"""By due time, the skips and moves that are not saved yet. None takes back one that is."""

_DAY = timedelta(days=1)
# However often a task is due, a day costs no more than this many of its times.
_TIMES_TRIED = 8
_TIMES_SHOWN = 300
# Each time costs a question to each trigger, so with more triggers than this fewer are taken.
_FEW_TRIGGERS = 10
_DAYS_TRIED = 100
# What `only` and `nth` leave out as a matter of course would crowd the list of next times.
_EXPECTED = {
    ReasonKind.WEEKEND,
    ReasonKind.OTHER_DAY,
    ReasonKind.OTHER_DATES,
    ReasonKind.OUTSIDE_CALENDAR,
    ReasonKind.NO_HOLIDAY,
}


class Entry(NamedTuple):
    """What happens at one time."""

    time: datetime
    mark: DayMark
    words: str = ""
    """Why it is not simply due."""
    due: datetime | None = None
    """The due time by which it is skipped or moved, if it can be."""
    override: Override | None = None
    is_expected: bool = False

    @property
    def starts(self) -> bool:
        return self.mark in (DayMark.DUE, DayMark.DUE_INSTEAD)


class DayTimes(NamedTuple):
    day: date
    entries: list[Entry]
    """Its first times that are still to come."""
    is_whole: bool


class Outlook:
    def __init__(
        self, task: Task, stored: TaskRecord | None, wanted: Overrides, at: Circumstances
    ) -> None:
        self._at = at
        self._shifts = task.shift is not None
        self._keeps_one_day = task.nth is not None
        share = min(1, _FEW_TRIGGERS / len(task.triggers))
        self._tried, self._shown = ceil(_TIMES_TRIED * share), ceil(_TIMES_SHOWN * share)
        draft = Draft(_as_edited(task, stored, at.now), at)
        overrides.follow_edit(draft, stored.task if stored else None)
        self.applied: dict[datetime, Override | None] = {}
        self.refusals: dict[datetime, InputError] = {}
        for due, override in still_relevant(wanted, draft.record, at).items():
            try:
                _apply(draft, due, override)
                self.applied[due] = override
            except InputError as error:
                self.refusals[due] = error
        # A task that is paused until further notice shows the times that it would have.
        since = draft.progress.paused_until and draft.progress.paused_since
        progress = replace(draft.progress, paused_since=since)
        self._record = replace(draft.record, progress=progress)
        self._schedule = Schedule(task, progress, at.zone, at.calendars)

    def next_starts(self, count: int) -> list[Entry]:
        times = islice(self._starts(self._at.now), count)
        return [next(e for e in self._entries(time, time) if e.starts) for time in times]

    def left_out_before(self, end: datetime) -> Iterator[Entry]:
        """The first of each run of times that are left out for one reason."""
        cursor, words = self._at.now + MICROSECOND, ""
        for _ in range(_DAYS_TRIED):
            entries = sorted(islice(self._entries(cursor, end), self._tried), key=_by_time)
            if not entries:
                return
            cursor = self._start_of(self._date_of(entries[0].time) + _DAY)
            for entry in (each for each in entries if each.time < cursor and not each.is_expected):
                if not entry.starts and (entry.words != words or entry.override):
                    yield entry
                words = entry.words

    def day(self, day: date) -> DayTimes:
        entries = self._first_of(day, self._shown + 1)
        return DayTimes(day, entries[: self._shown], is_whole=len(entries) <= self._shown)

    def month(self, month: date) -> dict[date, MarkedDay]:
        days = (month + _DAY * offset for offset in range(31))
        marked = ((day, self._marked(day)) for day in days if day.month == month.month)
        return {day: mark for day, mark in marked if mark}

    def _first_of(self, day: date, most: int) -> list[Entry]:
        first = max(self._start_of(day), self._at.now + MICROSECOND)
        entries = self._entries(first, self._start_of(day + _DAY) - MICROSECOND)
        return sorted(islice(entries, most), key=_by_time)

    def _marked(self, day: date) -> MarkedDay | None:
        if not (entries := self._first_of(day, self._tried)):
            return None
        marks = {entry.mark for entry in entries}
        if len(entries) >= self._tried and DayMark.DUE not in marks:
            later = next(self._starts(entries[-1].time), None)
            marks |= {DayMark.DUE} if later and self._date_of(later) == day else set()
        order = (DayMark.DUE_INSTEAD, DayMark.DUE, DayMark.SKIPPED, DayMark.LEFT_OUT)
        told = {e.words: e.time.astimezone(self._at.zone).time() for e in reversed(entries)}
        lines = (f"{write_time(at)}  {words}" for words, at in reversed(told.items()) if words)
        return MarkedDay(next(mark for mark in order if mark in marks), "\n".join(lines))

    def _starts(self, after: datetime) -> Iterator[datetime]:
        progress = self._record.progress
        times = starts(self._schedule, progress, max(after, progress.position))
        return (time for time in times if time > after)

    def _entries(self, first: datetime, last: datetime) -> Iterator[Entry]:
        for each in occurrences(self._record, first, last, self._at.zone, self._at.calendars):
            entries = (
                self._overridden(each, each.override) if each.override else [self._usual(each)]
            )
            yield from (entry for entry in entries if first <= entry.time <= last)

    def _usual(self, occurrence: Occurrence) -> Entry:
        due = occurrence.due
        outcome = PlannedTime(due) if occurrence.starts and not self._shifts else self._outcome(due)
        if occurrence.starts is None:
            is_expected = outcome.reason is not None and (
                self._keeps_one_day or outcome.reason.cause in _EXPECTED
            )
            words = str(outcome.reason or occurrence.reason)
            if outcome.shifted_to:
                shifted = translate("Outlook", "{0}. Shifted to {1}")
                words = shifted.format(words, self._written(outcome.shifted_to))
            is_told_there = outcome.shifted_to is not None
            return Entry(due, DayMark.LEFT_OUT, words, is_expected=is_expected or is_told_there)
        if not outcome.shifted_from:
            return Entry(due, DayMark.DUE, due=due)
        origin = outcome.shifted_from[0]
        words = translate("Outlook", "Shifted from {0}: {1}").format(
            self._written(origin), self._outcome(origin).reason
        )
        return Entry(due, DayMark.DUE_INSTEAD, words, due)

    def _overridden(self, occurrence: Occurrence, override: Override) -> Iterator[Entry]:
        due, to = override.due, override.to
        if override.is_recorded:
            yield Entry(due, DayMark.SKIPPED, translate("Outlook", "Already on record"))
        elif to is None:
            yield Entry(due, DayMark.SKIPPED, translate("Outlook", "Skipped"), due, override)
        else:
            away = translate("Outlook", "Moved to {}").format(self._written(to))
            yield Entry(due, DayMark.SKIPPED, away, due, override)
            here = translate("Outlook", "Moved from {}").format(self._written(due))
            words = here if occurrence.starts == to else occurrence.reason or here
            is_paused = self._record.progress.is_paused_at(to)
            mark = DayMark.LEFT_OUT if is_paused else DayMark.DUE_INSTEAD
            yield Entry(to, mark, words, due, override)

    def _outcome(self, time: datetime) -> PlannedTime:
        return next(self._schedule.planned_times(time - MICROSECOND, time), PlannedTime(time))

    def _written(self, time: datetime) -> str:
        local = time.astimezone(self._at.zone)
        return f"{weekday_and_date(local)} {write_time(local.time())}"

    def _date_of(self, moment: datetime) -> date:
        return moment.astimezone(self._at.zone).date()

    def _start_of(self, day: date) -> datetime:
        return start_of_day(day, self._at.zone)


def still_relevant(wanted: Overrides, record: TaskRecord, at: Circumstances) -> Overrides:
    """Without those for times that an edit has taken away, or that are as wanted already."""
    if not (wanted and record.task):
        return {}
    schedule = usual_schedule(record.task, record.progress, at.zone, at.calendars)
    stored = {override.due: override for override in record.progress.overrides}
    return {
        due: override
        for due, override in wanted.items()
        if override != stored.get(due) and (due in stored or schedule.gives(due))
    }


def _as_edited(task: Task, stored: TaskRecord | None, now: datetime) -> TaskRecord:
    if not (stored and stored.task):
        return TaskRecord(0, task.name, 1, task, Progress(now, now))
    progress = stored.progress
    if stored.task.triggers != task.triggers:
        # Changed triggers count from the moment they are saved.
        progress = replace(progress, added=now, position=now)
    return replace(stored, task=task, progress=progress)


def _apply(draft: Draft, due: datetime, override: Override | None) -> None:
    if override is None:
        overrides.take_back(draft, due)
    elif override.to:
        overrides.move(draft, due, override.to)
    else:
        overrides.skip(draft, due)


def _by_time(entry: Entry) -> datetime:
    return entry.time
