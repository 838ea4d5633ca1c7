"""Fields for days and times, in the user's locale."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from PySide6.QtCore import QDate, QLocale, QSignalBlocker, Qt, QTimeZone
from PySide6.QtGui import QShowEvent, QTextCharFormat
from PySide6.QtWidgets import QCalendarWidget, QDateEdit, QToolButton

from runbell.gui.clock_times import read_time, write_time
from runbell.gui.editor.widgets.controls import ComboBox, guard_wheel
from runbell.gui.editor.widgets.layouts import em
from runbell.gui.editor.widgets.notations import Notation
from runbell.gui.editor.widgets.page import Field
from runbell.gui.editor.widgets.text import SuggestingField
from runbell.gui.widgets.labels import embolden
from runbell.model.errors import InputError
from runbell.model.zones import only_instant, readings, wall_time

_HALF_HOURS = [time(hour, minute) for hour in range(24) for minute in (0, 30)]


def _qdate(day: date) -> QDate:
    return QDate(day.year, day.month, day.day)


class _DateEdit(QDateEdit):
    def __init__(self) -> None:
        super().__init__()
        # In the machine's zone, Qt would trip over a midnight that daylight saving skips.
        self.setTimeZone(QTimeZone.utc())
        short = QLocale().dateFormat(QLocale.FormatType.ShortFormat)
        self.setDisplayFormat(re.sub("y+", "yyyy", short))
        self.setDateRange(QDate(1901, 1, 1), QDate(8999, 12, 31))
        self.setCalendarPopup(True)
        self.setMinimumWidth(em(self) * 8)
        guard_wheel(self)

    def showEvent(self, event: QShowEvent) -> None:
        # Not sooner, because a calendar is slow to make and most are never needed.
        _match_theme(self.calendarWidget())
        super().showEvent(event)

    def day(self) -> date:
        return date(self.date().year(), self.date().month(), self.date().day())


def _match_theme(calendar: QCalendarWidget) -> None:
    """Qt's own has green arrows, and red weekends that cannot be read in a dark scheme."""
    for weekday in Qt.DayOfWeek:
        calendar.setWeekdayTextFormat(weekday, QTextCharFormat())
    arrows = {"qt_calendar_prevmonth": "‹", "qt_calendar_nextmonth": "›"}
    buttons: list[QToolButton] = list(calendar.findChildren(QToolButton))
    for button in buttons:
        if arrow := arrows.get(button.objectName()):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
            button.setText(arrow)
            embolden(button)
    calendar.setMinimumSize(em(calendar) * 19, em(calendar) * 14)


class TimeField(SuggestingField[time]):
    """A time of day, to the minute."""

    def __init__(self) -> None:
        super().__init__(Notation(write_time, read_time), _HALF_HOURS)
        self.combo.setFixedWidth(em(self) * 8)

    def _read(self) -> time:
        at = super()._read()
        if at.second:
            raise InputError(self.tr("For seconds, use a cron expression of six fields."))
        return at


class DateField(Field[date]):
    def __init__(self) -> None:
        self.edit = _DateEdit()
        super().__init__(self.edit, fill=False)
        self.edit.dateChanged.connect(self.changed)

    def _show(self, value: date) -> None:
        self.edit.setDate(_qdate(value))

    def _shown(self) -> date:
        return self.edit.day()

    def _read(self) -> date:
        return self._shown()


class MomentField(Field[datetime]):
    """An instant, typed as a wall time. For one that happens twice, it asks which is meant."""

    def __init__(self, zone: ZoneInfo) -> None:
        self.day, self.time, self.offset = _DateEdit(), TimeField(), ComboBox()
        super().__init__(self.day, fill=False)
        self.put_beside(self.time, self.offset)
        self._zone = zone
        self.time.set_name(self.tr("Time"))
        self.offset.setAccessibleName(self.tr("Offset from UTC"))
        self.offset.setPlaceholderText(self.tr("Offset"))
        self.offset.setMinimumWidth(em(self) * 8)
        self.day.dateChanged.connect(self._on_edited)
        self.time.changed.connect(self._on_edited)
        self.offset.currentIndexChanged.connect(self.changed)

    def set_zone(self, zone: ZoneInfo) -> None:
        """Read the same wall time in another zone."""
        if zone != self._zone:
            self._zone = zone
            self._offer_offsets()

    def _wall(self) -> datetime:
        # Read here, because a moment may have seconds.
        return datetime.combine(self.day.day(), read_time(self.time.combo.currentText()))

    def _show(self, value: datetime) -> None:
        wall = wall_time(value, self._zone)
        self.time.load(wall.time())
        self.day.setDate(_qdate(wall))
        self._offer_offsets()
        self.offset.setCurrentIndex(value.astimezone(self._zone).fold)

    def _shown(self) -> object:
        return self.day.day(), self.time.combo.currentText(), self._zone, self.offset.currentIndex()

    def _read(self) -> datetime:
        if self.offset.currentIndex() < 0:
            return only_instant(self._wall(), self._zone)
        return readings(self._wall(), self._zone)[self.offset.currentIndex()]

    def _offer_offsets(self) -> None:
        with QSignalBlocker(self.offset), suppress(InputError):
            self.offset.clear()
            first, second = (at.astimezone(self._zone) for at in readings(self._wall(), self._zone))
            if second.fold:
                self.offset.addItem(self.tr("First, {}").format(_offset(first)))
                self.offset.addItem(self.tr("Second, {}").format(_offset(second)))
        self.offset.setVisible(self.offset.count() > 0)

    def _on_edited(self) -> None:
        self._offer_offsets()
        self.changed.emit()


def _offset(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")[19:]
