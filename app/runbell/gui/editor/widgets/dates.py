"""Fields for days and times, in the user's locale."""

import re
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

from PySide6.QtCore import QDate, QLocale, QSignalBlocker, QTime, QTimeZone
from PySide6.QtWidgets import QDateEdit, QDateTimeEdit, QTimeEdit

from runbell.gui.editor.widgets.controls import ComboBox, guard_wheel
from runbell.gui.editor.widgets.layouts import em
from runbell.gui.editor.widgets.page import Field
from runbell.model.zones import only_instant, readings, wall_time


def time_format(locale: QLocale, *, seconds: bool) -> str:
    short = re.sub(r".ss", "", locale.timeFormat(QLocale.FormatType.ShortFormat))
    return re.sub(r"(.)mm", r"\1mm\1ss", short) if seconds else short


def date_format(locale: QLocale) -> str:
    """The short format, with the year in full."""
    return re.sub("y+", "yyyy", locale.dateFormat(QLocale.FormatType.ShortFormat))


def to_qdate(day: date) -> QDate:
    return QDate(day.year, day.month, day.day)


def to_qtime(at: time) -> QTime:
    return QTime(at.hour, at.minute, at.second)


def _day_in(edit: QDateEdit) -> date:
    return date(edit.date().year(), edit.date().month(), edit.date().day())


def _time_in(edit: QTimeEdit) -> time:
    return time(edit.time().hour(), edit.time().minute(), edit.time().second())


def _prepare(edit: QDateTimeEdit, display_format: str) -> None:
    # In the machine's zone, Qt would quietly move a time that daylight saving skips.
    edit.setTimeZone(QTimeZone.utc())
    edit.setDisplayFormat(display_format)
    edit.setMinimumWidth(round(em(edit) * 7.5))
    guard_wheel(edit)


def _date_edit() -> QDateEdit:
    edit = QDateEdit()
    _prepare(edit, date_format(edit.locale()))
    edit.setDateRange(QDate(1901, 1, 1), QDate(8999, 12, 31))
    edit.setCalendarPopup(True)
    return edit


def _time_edit(*, seconds: bool) -> QTimeEdit:
    edit = QTimeEdit()
    _prepare(edit, time_format(edit.locale(), seconds=seconds))
    edit.setWrapping(True)
    return edit


class TimeField(Field[time]):
    def __init__(self) -> None:
        self.edit = _time_edit(seconds=False)
        super().__init__(self.edit, fill=False)
        self.edit.timeChanged.connect(self.changed)

    def _show(self, value: time) -> None:
        self.edit.setTime(to_qtime(value))

    def _shown(self) -> time:
        return _time_in(self.edit)

    def _read(self) -> time:
        return self._shown()


class DateField(Field[date]):
    def __init__(self) -> None:
        self.edit = _date_edit()
        super().__init__(self.edit, fill=False)
        self.edit.dateChanged.connect(self.changed)

    def _show(self, value: date) -> None:
        self.edit.setDate(to_qdate(value))

    def _shown(self) -> date:
        return _day_in(self.edit)

    def _read(self) -> date:
        return self._shown()


class MomentField(Field[datetime]):
    """An instant, typed as a wall time. For one that happens twice, it asks which is meant."""

    def __init__(self, zone: ZoneInfo) -> None:
        self.day, self.time = _date_edit(), _time_edit(seconds=True)
        self.offset = ComboBox()
        super().__init__(self.day, self.time, self.offset, fill=False)
        self._zone = zone
        self.time.setAccessibleName(self.tr("Time"))
        self.offset.setAccessibleName(self.tr("Offset from UTC"))
        self.offset.setPlaceholderText(self.tr("Offset"))
        self.offset.setMinimumWidth(em(self) * 8)
        self.day.dateChanged.connect(self._on_edited)
        self.time.timeChanged.connect(self._on_edited)
        self.offset.currentIndexChanged.connect(self.changed)

    def set_zone(self, zone: ZoneInfo) -> None:
        """Read the same wall time in another zone."""
        if zone != self._zone:
            self._zone = zone
            self._offer_offsets()

    def _wall(self) -> datetime:
        return datetime.combine(_day_in(self.day), _time_in(self.time))

    def _show(self, value: datetime) -> None:
        wall = wall_time(value, self._zone)
        self.day.setDate(to_qdate(wall))
        self.time.setTime(to_qtime(wall.time()))
        self._offer_offsets()
        self.offset.setCurrentIndex(value.astimezone(self._zone).fold)

    def _shown(self) -> object:
        return self._wall(), self._zone, self.offset.currentIndex()

    def _read(self) -> datetime:
        if self.offset.currentIndex() < 0:
            return only_instant(self._wall(), self._zone)
        return readings(self._wall(), self._zone)[self.offset.currentIndex()]

    def _offer_offsets(self) -> None:
        first, second = (at.astimezone(self._zone) for at in readings(self._wall(), self._zone))
        repeated = second.fold == 1
        with QSignalBlocker(self.offset):
            self.offset.clear()
            if repeated:
                self.offset.addItem(self.tr("First, {}").format(_offset(first)))
                self.offset.addItem(self.tr("Second, {}").format(_offset(second)))
            self.offset.setCurrentIndex(-1)
        self.offset.setVisible(repeated)

    def _on_edited(self) -> None:
        self._offer_offsets()
        self.changed.emit()


def _offset(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")[19:]
