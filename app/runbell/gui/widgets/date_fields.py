"""Fields for days and times, in the user's locale."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from PySide6.QtCore import QDate, QSignalBlocker, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QTextCharFormat
from PySide6.QtWidgets import QCalendarWidget, QFrame, QLineEdit, QMenu, QToolButton, QWidgetAction

from runbell.gui import theme
from runbell.gui.formatting import YEARS, day_named, read_date, read_time, write_date, write_time
from runbell.gui.widgets.controls import ComboBox
from runbell.gui.widgets.form import Field
from runbell.gui.widgets.labels import embolden
from runbell.gui.widgets.layouts import column, em
from runbell.gui.widgets.notations import Notation
from runbell.gui.widgets.text_fields import SuggestingField
from runbell.model.errors import InputError
from runbell.model.zones import only_instant, readings, wall_time
from runbell.system.clock import Clock

_HALF_HOURS = [time(hour, minute) for hour in range(24) for minute in (0, 30)]
_STEPS: dict[int, int] = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}


class _DateEdit(QLineEdit):
    """Plain text, because QDateEdit drops the keys that it dislikes and keeps some other date."""

    def __init__(self, clock: Clock, *, past: bool = False) -> None:
        super().__init__()
        self._clock, self._is_past = clock, past
        self.setFixedWidth(em(self) * 9)
        choose = self.addAction(
            theme.icon("calendar-month-outline"), QLineEdit.ActionPosition.TrailingPosition
        )
        choose.setText(self.tr("Choose from a calendar"))
        choose.triggered.connect(self._open_calendar)

    def day(self) -> date:
        text = self.text()
        return day_named(text, self._clock.today(), past=self._is_past) or read_date(text)

    def set_day(self, day: date) -> None:
        self.setText(write_date(day))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, has_alt = event.key(), event.modifiers() & Qt.KeyboardModifier.AltModifier
        if key == Qt.Key.Key_F4 or (key == Qt.Key.Key_Down and has_alt):
            self._open_calendar()
        elif key in _STEPS:
            with suppress(InputError):
                self.set_day(self.day() + timedelta(days=_STEPS[key]))
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Show how the text was read. Its date is the same, so this is no change."""
        if event.reason() not in (
            Qt.FocusReason.ActiveWindowFocusReason,
            Qt.FocusReason.PopupFocusReason,
        ):
            with QSignalBlocker(self), suppress(InputError):
                self.set_day(self.day())
        super().focusOutEvent(event)

    def _open_calendar(self) -> None:
        menu, calendar = QMenu(self), _calendar()
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        frame = QFrame()
        frame.setFrameShape(QFrame.Shape.StyledPanel)
        column(frame, calendar)
        holder = QWidgetAction(menu)
        holder.setDefaultWidget(frame)
        menu.addAction(holder)
        with suppress(InputError):
            day = self.day()
            calendar.setSelectedDate(QDate(day.year, day.month, day.day))
        for chosen in (calendar.clicked, calendar.activated):
            chosen.connect(self._on_chosen)
            chosen.connect(menu.close)
        menu.popup(self.mapToGlobal(self.rect().bottomLeft()))
        calendar.setFocus()

    def _on_chosen(self, day: QDate) -> None:
        self.set_day(date(day.year(), day.month(), day.day()))


def _calendar() -> QCalendarWidget:
    """Qt's own has green arrows, and red weekends that cannot be read in a dark scheme."""
    calendar = QCalendarWidget()
    calendar.setDateRange(QDate(YEARS[0], 1, 1), QDate(YEARS[-1], 12, 31))
    calendar.setVerticalHeaderFormat(QCalendarWidget.VerticalHeaderFormat.NoVerticalHeader)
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
    return calendar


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
    def __init__(self, clock: Clock) -> None:
        self.edit = _DateEdit(clock)
        super().__init__(self.edit, fill=False)
        self.edit.textChanged.connect(self.changed)

    def _show(self, value: date) -> None:
        self.edit.set_day(value)

    def _shown(self) -> str:
        return self.edit.text()

    def _read(self) -> date:
        return self.edit.day()


class DateAlone(NamedTuple):
    """What a date with no time stands for."""

    words: str
    instant: Callable[[date, ZoneInfo], datetime]


class DateTimeField(Field[datetime]):
    """An instant, typed as a wall time. For one that happens twice, it asks which is meant."""

    def __init__(
        self, clock: Clock, date_alone: DateAlone | None = None, *, past: bool = False
    ) -> None:
        self.day, self.time, self.offset = _DateEdit(clock, past=past), TimeField(), ComboBox()
        super().__init__(self.day, fill=False)
        self.put_beside(self.time, self.offset)
        self._zone = clock.zone()
        self._date_alone = date_alone
        self.time.set_name(self.tr("Time"))
        self.time.edit.setPlaceholderText(date_alone.words if date_alone else "")
        self.offset.setAccessibleName(self.tr("Offset from UTC"))
        self.offset.setPlaceholderText(self.tr("Offset"))
        self.offset.setMinimumWidth(em(self) * 8)
        self.day.textChanged.connect(self._on_edited)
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
        if self._date_alone and value == self._date_alone.instant(wall.date(), self._zone):
            self.time.combo.clearEditText()
        self.day.set_day(wall.date())
        self._offer_offsets()
        self.offset.setCurrentIndex(value.astimezone(self._zone).fold)

    def _shown(self) -> object:
        at = self.time.combo.currentText()
        return self.day.text(), at, self._zone, self.offset.currentIndex()

    def _read(self) -> datetime:
        if self._date_alone and not self.time.combo.currentText().strip():
            return self._date_alone.instant(self.day.day(), self._zone)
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
