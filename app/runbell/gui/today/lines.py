"""The summary in words: each line, and where it leads."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication, QLocale

from runbell.gui import formatting
from runbell.gui.tasks.catalog import Catalog, Entry, Group, happened
from runbell.gui.theme import Tone, result_style, run_style, task_style
from runbell.gui.today.happenings import Happenings, Result, Tally
from runbell.gui.widgets.labels import short_name
from runbell.gui.widgets.table import Cell
from runbell.gui.wording import for_window, reason_of
from runbell.model.downtime import Cause, Gap
from runbell.model.message import worded
from runbell.model.run import FAILURE_STATES, RunState
from runbell.model.wording import counted
from runbell.planning.reminders import waits_for_resume
from runbell.system.instance_lock import Place

translate = QCoreApplication.translate

_MOST_OF_A_KIND = 3
_MOST_TO_COME = 5


class RunsSince(NamedTuple):
    result: Result | None
    start: datetime


Target = Place | Group | RunsSince
"""A task or a run, a view in the sidebar, or a part of the list of runs."""


class Line(NamedTuple):
    key: Hashable
    cell: Cell
    target: Target | None = None
    is_heading: bool = False


class Wording:
    def __init__(self, catalog: Catalog, now: datetime, zone: ZoneInfo) -> None:
        self._catalog = catalog
        self._now = now
        self._zone = zone
        self._with_reminders = [
            (entry, reminder)
            for entry in catalog.reminding()
            # That of a broken task cannot be answered.
            if (reminder := entry.record.progress.reminder) and entry.record.task
        ]

    def needs_you(self) -> Iterator[Line]:
        reminders = list(self._reminders())
        if reminders or self._catalog.counts[Group.ATTENTION]:
            yield _heading(translate("Today", "Needs you"))
            yield from self._first_of(Group.ATTENTION, self._trouble)
            yield from reminders
        else:
            calm = translate("Today", "Nothing needs you")
            yield Line(calm, Cell(calm, "check-circle", Tone.GOOD), is_heading=True)

    def running(self) -> Iterator[Line]:
        if self._catalog.counts[Group.RUNNING]:
            yield _heading(translate("Today", "Running"))
            yield from self._first_of(Group.RUNNING, self._running)
        if held_back := self._catalog.held_back():
            yield _heading(translate("Today", "Waiting"))
            yield from _few(held_back, Group.WAITING, self._waiting)

    def to_come(self) -> Iterator[Line]:
        yield _heading(translate("Today", "Next"))
        coming = [
            (entry.next_start, entry, translate("Today", "undo") if entry.is_undo_next else "")
            for entry in self._catalog.upcoming(_MOST_TO_COME)
            if entry.next_start
        ]
        coming += (
            (reminder.snoozed_until, entry, translate("Today", "snoozed"))
            for entry, reminder in self._with_reminders
            if reminder.snoozed_until and not waits_for_resume(entry.record)
        )
        if not coming:
            yield _remark(translate("Today", "No task has a time to come."))
        for time, entry, remark in sorted(coming, key=itemgetter(0))[:_MOST_TO_COME]:
            told = " · ".join(
                filter(None, (formatting.date_time(time, self._zone, self._now), remark))
            )
            cell = Cell(short_name(entry.name), "clock-outline", Tone.MUTED, told)
            yield Line(("next", entry.id, remark), cell, Place(entry.id, None))

    def since(self, start: datetime, found: Happenings | str) -> Iterator[Line]:
        """A text stands in for what has not been read."""
        title = translate("Today", "Since {0}").format(self._time(start))
        yield Line("since", Cell(title), is_heading=True)
        if isinstance(found, str):
            yield _remark(found)
            return
        if not (found.gaps or any(found.tallies.values())):
            yield _remark(translate("Today", "Nothing has run."))
        for result, tallies in found.tallies.items():
            named = 1 if result is Result.SUCCEEDED else _MOST_OF_A_KIND
            if len(tallies) > named:
                yield self._total(result, tallies, start)
            else:
                yield from (self._tally(result, tally) for tally in tallies)
        for gap in found.gaps[:_MOST_OF_A_KIND]:
            yield self._gap(gap, gap.start or start)
        if earlier := found.gaps[_MOST_OF_A_KIND:]:
            told = translate("Today", "Before that, nothing could start on {0}.")
            cell = Cell(told.format(counted(len(earlier), "occasion")), "power-sleep", Tone.MUTED)
            yield Line("gaps", cell, RunsSince(None, start))

    def _first_of(self, group: Group, line: Callable[[Entry], Line]) -> Iterator[Line]:
        return _few(self._catalog.in_group(group), group, line)

    def _reminders(self) -> Iterator[Line]:
        unanswered = [pair for pair in self._with_reminders if not pair[1].snoozed_until]
        for entry, reminder in unanswered[:_MOST_OF_A_KIND]:
            text = reminder.text if reminder.text_beside(entry.name) else ""
            cell = Cell(short_name(entry.name), "bell-ring-outline", Tone.ACCENT, text)
            yield Line(("reminder", entry.id), cell, Place(entry.id, reminder.run_number))
        if rest := unanswered[_MOST_OF_A_KIND:]:
            told = counted(len(rest), "more reminder")
            first = Place(rest[0][0].id, None)
            yield Line("reminders", Cell(told, "dots-horizontal", Tone.MUTED), first)

    def _trouble(self, entry: Entry) -> Line:
        record, style = entry.record, task_style(entry.record)
        progress, last, number = record.progress, record.last, None
        if record.problem:
            why = record.problem
        elif record.failed_undos:
            why = translate("Today", "Its change could not be undone.")
        elif progress.files and (away := progress.files.out_of_reach):
            why = worded(away.why, self._zone)
        elif last and last.state in (*FAILURE_STATES, RunState.MISSED):
            why, number = reason_of(last, self._zone) or run_style(last.state).words, last.number
        elif progress.failing_since:
            why = translate("Today", "Failing since {0}").format(self._time(progress.failing_since))
        elif progress.data_end and progress.data_end.is_told:
            why = worded(progress.data_end.why, self._zone)
        elif progress.told_stale and progress.healthy_at:
            why = translate("Today", "No success since {0}").format(self._time(progress.healthy_at))
        else:
            why = (last and reason_of(last, self._zone)) or style.words
        cell = Cell(short_name(entry.name), "alert", Tone.BAD, for_window(why))
        return Line(("trouble", entry.id), cell, Place(entry.id, number))

    def _running(self, entry: Entry) -> Line:
        run = next(run for run in entry.record.open_runs if run.started)
        style = result_style(run)
        told = translate("Today", "for {0}").format(formatting.length(self._now - happened(run)))
        cell = Cell(short_name(entry.name), style.icon, style.tone, told)
        return Line(("running", entry.id), cell, Place(*run.key))

    def _waiting(self, entry: Entry) -> Line:
        style, why = run_style(RunState.WAITING), for_window(entry.waiting_reason or "")
        cell = Cell(short_name(entry.name), style.icon, style.tone, why)
        return Line(("waiting", entry.id), cell, Place(entry.id, None))

    def _tally(self, result: Result, tally: Tally) -> Line:
        run, style = tally.latest, result_style(tally.latest)
        when = self._time(happened(run))
        if tally.times == 1 and tally.is_exact:
            told = f"{style.words} {when}"
        else:
            times = _at_least(counted(tally.times, "time"), is_exact=tally.is_exact)
            told = translate("Today", "{0} {1}, last {2}").format(title_of(result), times, when)
        if not run.started and (reason := reason_of(run, self._zone)):
            told += f" · {reason}"
        cell = Cell(short_name(run.task), style.icon, style.tone, told)
        return Line((result, run.task_id), cell, Place(*run.key))

    def _total(self, result: Result, tallies: Sequence[Tally], start: datetime) -> Line:
        style = run_style(RunState[result.name])
        times = counted(sum(tally.times for tally in tallies), "time")
        told = _at_least(times, is_exact=all(tally.is_exact for tally in tallies))
        tasks = counted(len(tallies), "task")
        cell = Cell(tasks, style.icon, style.tone, f"{title_of(result)} {told}")
        return Line(result, cell, RunsSince(result, min(start, *(t.earliest for t in tallies))))

    def _gap(self, gap: Gap, start: datetime) -> Line:
        usual = {
            Cause.ASLEEP: translate("Today", "Asleep"),
            Cause.NOT_RUNNING: translate("Today", "Runbell was not running"),
        }
        if gap.cause in usual:
            span = translate("Today", "from {0} to {1}").format(*map(self._time, (start, gap.end)))
            cell = Cell(usual[gap.cause], "power-sleep", Tone.MUTED, span)
        else:
            cell = Cell(for_window(gap.describe(self._zone)), "power-sleep", Tone.MUTED)
        return Line((gap.cause, start), cell, RunsSince(None, start))

    def _time(self, instant: datetime) -> str:
        return formatting.in_sentence(instant.replace(second=0), self._zone, self._now)


def title_of(result: Result) -> str:
    return run_style(RunState[result.name]).words


def _few(entries: Sequence[Entry], group: Group, line: Callable[[Entry], Line]) -> Iterator[Line]:
    """A line that says "1 more" would take the room of the one that it stands for."""
    is_cut = len(entries) > _MOST_OF_A_KIND + 1
    yield from map(line, entries[:_MOST_OF_A_KIND] if is_cut else entries)
    if is_cut:
        more = QLocale().toString(len(entries) - _MOST_OF_A_KIND)
        told = translate("Today", "{0} more").format(more)
        yield Line(group, Cell(told, "dots-horizontal", Tone.MUTED), group)


def _at_least(times: str, *, is_exact: bool) -> str:
    return times if is_exact else translate("Today", "at least {0}").format(times)


def _heading(title: str) -> Line:
    return Line(title, Cell(title), is_heading=True)


def _remark(text: str) -> Line:
    return Line(text, Cell("", aside=text))
