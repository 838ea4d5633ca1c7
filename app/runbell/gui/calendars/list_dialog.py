"""The list of named calendars, with the tasks that use each, and what is to come in it."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple, cast
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QBoxLayout, QWidget

from runbell.gui.backend import Backend
from runbell.gui.calendars.calendar_dialog import CalendarDialog
from runbell.gui.formatting import date_time, weekday_and_date, write_time
from runbell.gui.lookup import Lookup
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.labels import quoted
from runbell.gui.widgets.layouts import em
from runbell.gui.widgets.list_dialog import ListDialog
from runbell.gui.widgets.messages import confirm
from runbell.gui.widgets.table import Cell, RowModel
from runbell.gui.widgets.text_fields import read_only_text
from runbell.gui.widgets.top_level import resize_to_fit
from runbell.model.calendars.calendar import Calendar
from runbell.model.calendars.layout import CalendarSpan, Layout
from runbell.model.calendars.reasons import ReasonKind, SomeDays
from runbell.model.calendars.record import CalendarRecord, LastRead
from runbell.model.wording import listed_briefly, shortened
from runbell.model.zones import MICROSECOND, from_stamp, to_stamp, zone_named
from runbell.scheduler import Scheduler

translate = QCoreApplication.translate

_LONGEST_CELL = 200
_MOST_USERS = 20
_MOST_COMING = 20
_LOOKING_AHEAD = timedelta(days=731)


class _Row(NamedTuple):
    record: CalendarRecord
    users: list[str]


class _Model(RowModel[_Row]):
    def __init__(self) -> None:
        super().__init__([self.tr("Name"), self.tr("Holds"), self.tr("Used by")])

    def key(self, row: _Row) -> str:
        return row.record.name

    def cell(self, row: _Row, column: int) -> Cell:
        record = row.record
        if column == 0:
            return Cell(record.name)
        if column == 2:
            users = listed_briefly(row.users, _MOST_USERS) if row.users else ""
            return Cell(users, aside="" if users else self.tr("Nothing"))
        if record.calendar is None:
            return Cell(self.tr("It cannot be read"), "alert", Tone.BAD)
        holds = shortened(record.calendar.describe(), _LONGEST_CELL)
        if any(read.problem for read in record.reads.values()):
            return Cell(holds, "alert", Tone.WARNING, state=self.tr("Could not be read again"))
        return Cell(holds)


class CalendarsDialog(ListDialog[_Row]):
    def __init__(self, backend: Backend, parent: QWidget) -> None:
        super().__init__(backend, parent, self.tr("Calendars"), _Model(), _rows)
        new = Button(self.tr("&New…"), "plus")
        self._edit = Button(self.tr("&Edit…"), "pencil-outline")
        self._reread = Button(self.tr("Read &again"), "refresh")
        self._remove = Button(self.tr("&Remove"), "trash-can-outline")
        self.details = read_only_text(self.tr("About the chosen calendar"))
        self.details.setPlaceholderText(self.tr("Choose a calendar to see its coming days."))
        self._lookup = Lookup(backend, self, delay_ms=0)
        self._lookup.answered.connect(self.details.setPlainText)
        self._lookup.refused.connect(self._on_refused)
        advice = self.tr(
            "A calendar names days or hours, such as a vacation, that tasks leave out or keep to. "
            "A change to it holds for all of its tasks at once."
        )
        self._lay_out(advice, [new, self._edit, self._reread, self._remove])
        cast(QBoxLayout, self.layout()).insertWidget(2, self.details, 1)
        resize_to_fit(self, 50, 32)
        self.table.set_empty_text(self.tr("No calendars yet."))
        self.table.setColumnWidth(0, em(self) * 11)
        self.table.setColumnWidth(1, em(self) * 23)
        new.clicked.connect(lambda: self._open(None))
        self._edit.clicked.connect(self._on_edit)
        self._reread.clicked.connect(self._on_reread)
        self._remove.clicked.connect(self._on_remove)
        self.table.activated.connect(self._on_edit)

    def _enable(self) -> None:
        chosen = self._chosen()
        calendar = chosen and chosen.record.calendar
        for button in (self._edit, self._remove):
            button.setEnabled(chosen is not None)
        self._reread.setEnabled(bool(calendar and calendar.ics))
        self.details.clear()
        if chosen:
            self._lookup.ask(partial(_details, chosen))
        else:
            self._lookup.cancel()

    def _on_read(self, choose: str | None, rows: list[_Row]) -> None:
        first = rows[0].record.name if rows and not self._chosen() else None
        super()._on_read(choose or first, rows)

    def _on_edit(self) -> None:
        if (chosen := self._chosen()) and not self.findChild(CalendarDialog):
            self._open(chosen.record.calendar, chosen.record.name)

    def _open(self, calendar: Calendar | None, name: str = "") -> None:
        dialog = CalendarDialog(self._backend, self, calendar, name)
        dialog.saved.connect(self._on_saved)
        dialog.open()

    def _on_saved(self, calendar: Calendar) -> None:
        self._on_done(calendar.name, self.tr("Saved {}.").format(quoted(calendar.name)))

    def _on_reread(self) -> None:
        if chosen := self._chosen():
            told = self.tr("The events of {} have been read.").format(quoted(chosen.record.name))
            self._do(self.tr("Reading its events…"), partial(_reread, chosen.record.name), told)

    def _on_remove(self) -> None:
        if chosen := self._chosen():
            name = chosen.record.name
            remove = partial(
                self._do,
                self.tr("Removing…"),
                lambda scheduler: scheduler.calendars.remove(name),
                self.tr("Removed {}.").format(quoted(name)),
            )
            if chosen.users:
                told = self.tr("{0} is used by {1}. Take it off each task first.")
                users = listed_briefly(list(map(quoted, chosen.users)), _MOST_USERS)
                self.status.complain(told.format(quoted(name), users))
                self._read()
                return
            question = self.tr("Remove the calendar {}? That cannot be undone.")
            confirm(
                self, question.format(quoted(name)), self.tr("&Remove"), self.tr("Cancel"), remove
            )


def _rows(scheduler: Scheduler) -> list[_Row]:
    calendars = scheduler.calendars
    return [_Row(record, calendars.users(record.name)) for record in calendars.list()]


def _reread(name: str, scheduler: Scheduler) -> None:
    scheduler.calendars.set(scheduler.calendars.get(name).definition)


def _details(row: _Row, scheduler: Scheduler) -> str:
    calendar, now, zone = row.record.calendar, scheduler.clock.now(), scheduler.clock.zone()
    if calendar is None:
        return row.record.problem or ""
    sources = [
        f"{ics.source}\n{_describe_read(row.record.read_of(ics.source), now, zone)}"
        for ics in calendar.ics
    ]
    return "\n\n".join([*sources, _coming(calendar, now, zone)])


def _describe_read(read: LastRead, now: datetime, zone: ZoneInfo) -> str:
    if read.at:
        told = translate("Calendars", "Last read: {}.").format(date_time(read.at, zone, now))
    else:
        told = translate("Calendars", "Its events came with the calendar.")
    if read.problem:
        failed = translate("Calendars", "That copy holds, since it could not be read again: {}")
        told += " " + failed.format(read.problem)
    return told


def _coming(calendar: Calendar, now: datetime, zone: ZoneInfo) -> str:
    own_zone = zone_named(calendar.tz) if calendar.tz else zone
    held = islice(_held_periods(Layout(calendar, zone), now), _MOST_COMING)
    lines = ["   ".join([_describe_span(p, own_zone), *_name_of(p, calendar)]) for p in held]
    if not lines:
        return translate("Calendars", "It holds nothing in the next two years.")
    return "\n".join([translate("Calendars", "Coming:"), *lines])


def _held_periods(layout: Layout, now: datetime) -> Iterator[CalendarSpan]:
    """Those that follow on for the same reason are joined, as across a new year."""
    stamp = max([to_stamp(now), *(limit.stamp for limit in layout.beginnings)])
    end = min([to_stamp(now + _LOOKING_AHEAD), *(limit.stamp for limit in layout.ends)])
    last: CalendarSpan | None = None
    while stamp < end:
        period = layout.period_at(stamp)
        if last and (period.is_held, period.reason) == (True, last.reason):
            last = last._replace(end=period.end)
        else:
            if last:
                yield last
            last = period if period.is_held else None
        stamp = period.end
    if last:
        yield last


def _describe_span(period: CalendarSpan, zone: ZoneInfo) -> str:
    start, end = (from_stamp(stamp).astimezone(zone) for stamp in (period.start, period.end))
    first, last = (weekday_and_date(day) for day in (start, end - MICROSECOND))
    if start.time() == end.time() == time():
        return first if first == last else f"{first} – {last}"
    last_day = "" if first == last else f"{weekday_and_date(end)} "
    return f"{first} {write_time(start.time())} – {last_day}{write_time(end.time())}"


def _name_of(period: CalendarSpan, calendar: Calendar) -> list[str]:
    """That of its holiday or its event. Days and hours would only be said twice."""
    reason = period.reason
    if reason.cause is not ReasonKind.IN_CALENDAR:
        return [str(reason)]
    detail = reason.detail
    return [] if isinstance(detail, SomeDays) or detail in calendar.hours else [detail]
