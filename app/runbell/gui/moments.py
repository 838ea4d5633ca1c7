"""Times and lengths of time, in the user's language and locale."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from PySide6.QtCore import QCoreApplication, QDate, QLocale

from runbell.gui.clock_times import write_time

_SHORT = QLocale.FormatType.ShortFormat


def length(span: timedelta) -> str:
    """One unit, for a glance: "40 s", "12 min", "3 h", "40 days"."""
    seconds = abs(span.total_seconds())
    if seconds < 59.5:
        return QCoreApplication.translate("Moments", "{0} s").format(round(seconds))
    if seconds < 90 * 60:
        return QCoreApplication.translate("Moments", "{0} min").format(round(seconds / 60))
    if seconds < 48 * 3600:
        return QCoreApplication.translate("Moments", "{0} h").format(round(seconds / 3600))
    return QCoreApplication.translate("Moments", "{0} days").format(round(seconds / 86_400))


def duration(span: timedelta) -> str:
    """As `length`, but fine enough to tell runs apart."""
    seconds = max(span.total_seconds(), 0)
    if seconds < 0.9995:
        return QCoreApplication.translate("Moments", "{0} ms").format(round(seconds * 1000))
    if seconds < 9.95:
        tenths = f"{seconds:.1f}".replace(".", QLocale().decimalPoint())
        return QCoreApplication.translate("Moments", "{0} s").format(tenths)
    minutes, rest = divmod(round(seconds), 60)
    if 1 <= minutes < 60:
        return QCoreApplication.translate("Moments", "{0} min {1} s").format(minutes, rest)
    if 60 <= minutes < 48 * 60:
        return QCoreApplication.translate("Moments", "{0} h {1} min").format(*divmod(minutes, 60))
    return length(span)


def ahead(instant: datetime, now: datetime) -> str:
    if instant - now < timedelta(seconds=0.5):
        return QCoreApplication.translate("Moments", "now")
    return QCoreApplication.translate("Moments", "in {0}").format(length(instant - now))


def ago(instant: datetime, now: datetime) -> str:
    if now - instant < timedelta(seconds=5):
        return QCoreApplication.translate("Moments", "just now")
    return QCoreApplication.translate("Moments", "{0} ago").format(length(now - instant))


def moment(instant: datetime, zone: ZoneInfo, now: datetime) -> str:
    """Say "Today 02:00", or give the date if it is further off than a day."""
    local = instant.astimezone(zone)
    return f"{_day(local.date(), now.astimezone(zone).date())} {write_time(local.time())}"


def weekday(day: date) -> str:
    return QLocale().dayName(day.isoweekday(), _SHORT)


def short_date(day: date) -> str:
    return QLocale().toString(QDate(day.year, day.month, day.day), _SHORT)


def _day(day: date, today: date) -> str:
    match (day - today).days:
        case 0:
            return QCoreApplication.translate("Moments", "Today")
        case 1:
            return QCoreApplication.translate("Moments", "Tomorrow")
        case -1:
            return QCoreApplication.translate("Moments", "Yesterday")
        case _:
            return f"{weekday(day)} {short_date(day)}"
