"""Moments as people type and read them."""

import re
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo

from runbell.model.durations import parse_duration
from runbell.model.errors import InputError
from runbell.model.zones import as_instant, only_instant, wall_time

# Spelled out, because strftime follows the locale and sentences are English.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
)

_LONGEST_TEXT = 100
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "tomorrow": 1}
_DAY_OR_MONTH_FIRST = re.compile(
    r"(?<![\d./:-])(\d{1,2})[./-](\d{1,2})(?:[./-](\d{2,4}))?(?![\d:])"
)


def parse_time(text: str, now: datetime, zone: ZoneInfo, *, past: bool = False) -> datetime:
    """Read a typed time as an instant.

    What the text leaves out, such as the day in "18:00", is filled in to give the nearest
    time after `now`, or the nearest before it if `past`.
    """
    typed = " ".join(text.lower().split())
    if typed == "now":
        return now
    if typed.startswith("in "):
        return now + parse_duration(typed.removeprefix("in "))
    if typed.endswith(" ago"):
        return now - parse_duration(typed.removesuffix(" ago"))
    try:
        moment = _read(typed, wall_time(now, zone), past)
    except InputError:
        raise
    except (ValueError, OverflowError):
        raise InputError(
            f'"{text}" is not a time. Write one such as "2027-04-07 18:00", "18:00", '
            '"tomorrow 9:00" or "in 20m".'
        ) from None
    as_instant(moment.replace(tzinfo=moment.tzinfo or zone))
    return as_instant(moment) if moment.tzinfo else only_instant(moment, zone)


def _read(typed: str, now: datetime, past: bool) -> datetime:
    if len(typed) > _LONGEST_TEXT or typed.isdigit():
        raise ValueError(typed)
    _refuse_ambiguous_date(typed)
    word, _, rest = typed.partition(" ")
    if word in _DAYS_AHEAD:
        day = now.date() + timedelta(days=_DAYS_AHEAD[word])
        moment = _parse(rest or "0:00", day)
        if moment.date() != day:
            raise ValueError(typed)
        return moment
    # Two days that differ in year, month, day and weekday show which of those the text gives.
    one, other = _parse(typed, date(2000, 1, 1)), _parse(typed, date(2004, 3, 10))
    if one == other:
        return one
    if (one.month, one.day) == (other.month, other.day):
        choices = [one.replace(year=now.year + years) for years in (-1, 0, 1)]
    elif one.month == other.month or one.year != 2000 or one.day == other.day or one.tzinfo:
        raise ValueError(typed)
    else:
        choices = [_parse(typed, now.date() + timedelta(days=days)) for days in range(-7, 8)]
    return max(c for c in choices if c <= now) if past else min(c for c in choices if c > now)


def _parse(typed: str, day: date) -> datetime:
    from dateutil import parser, tz

    def offset_only(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is None and name:
            raise InputError(f'"{name}" can mean several zones. Give an offset such as +02:00.')
        if offset and re.search(r"(utc|gmt|z) ?[+-]", typed):
            raise InputError('Write an offset without "UTC" or "GMT", as in "18:00+02:00".')
        return None if offset is None else tz.tzoffset(None, offset)

    return parser.parse(typed.upper(), default=datetime.combine(day, time()), tzinfos=offset_only)


def _refuse_ambiguous_date(typed: str) -> None:
    found = _DAY_OR_MONTH_FIRST.search(typed)
    if not found:
        return
    first, second, year = int(found[1]), int(found[2]), found[3] or ""
    if first != second and 1 <= first <= 12 and 1 <= second <= 12:
        raise InputError(
            f'"{found[0]}" can be read two ways: {first} {MONTHS[second - 1]} or '
            f"{second} {MONTHS[first - 1]}. Write the year first, as in 2027-04-07."
        )
    if len(year) == 2:
        raise InputError(
            f'"{found[0]}" can be read two ways, with the year first or last. '
            "Write the year first and in full, as in 2027-04-07."
        )


def clock_time(moment: datetime) -> str:
    """The time of day, with seconds only if it has some."""
    return f"{moment:%H:%M:%S}" if moment.second else f"{moment:%H:%M}"


def describe_time(instant: datetime, zone: ZoneInfo, now: datetime | None = None) -> str:
    """Say "Tue 5 Jan 2027 02:00", or "Tue 02:00" if that is within three days of `now`."""
    local = instant.astimezone(zone)
    if now is not None and abs(instant - now) < timedelta(days=3):
        return f"{WEEKDAYS[local.weekday()][:3]} {clock_time(local)}"
    return describe_wall_time(local)


def describe_wall_time(wall: datetime) -> str:
    weekday, month = WEEKDAYS[wall.weekday()][:3], MONTHS[wall.month - 1][:3]
    return f"{weekday} {wall.day} {month} {wall.year} {clock_time(wall)}"
