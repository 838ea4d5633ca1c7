"""Moments as people type and read them."""

import re
from calendar import isleap
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from runbell.model.durations import parse_duration
from runbell.model.errors import InputError
from runbell.model.time_format import MONTHS, WEEKDAYS, time_format
from runbell.model.time_spellings import (
    OFFSETS,
    PLAIN_TIME,
    Spelling,
    offset_of,
    respelled,
    tidied,
    unclear_zone,
)
from runbell.model.wording import shortened
from runbell.model.zones import MICROSECOND, as_instant

NUMERIC_DATE = re.compile(r"(?<![\d./:+-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?![\d:])\.?")
"""A date such as 04/07/2027, whose order has to be told."""

_LONGEST_TEXT = 100
_NEAR_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}
_DAYS_KNOWN_BY_WEEKDAY = 3
_BRIEF = timedelta(minutes=2)
_DURATION = re.compile(r"([\d.]+ ?(s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?) ?)+")
_FROM_NOW = re.compile(r"(?:in |now ?\+ ?)(?P<ahead>[^:]+)|(?P<later>.+) from now|(?P<ago>.+) ago")
_DAYS_AHEAD = {"yesterday": -1, "today": 0, "day after tomorrow": 2, "tomorrow": 1}
_DAY_FROM_TODAY = re.compile(
    rf"\b(?:(?P<word>{'|'.join(_DAYS_AHEAD)})|in (?P<count>\d+) ?(?P<unit>day|week)s?"
    rf"|(?P<which>next|this|last) (?P<weekday>{'|'.join(f'{d}|{d[:3]}' for d in WEEKDAYS)}))\b",
    re.IGNORECASE,
)
_PART_OF_DAY = re.compile(r"\b(?:in |at )?(morning|afternoon|evening|night)\b")
_HOURS_OF = {
    "morning": range(12),
    "afternoon": range(12, 20),
    "evening": range(16, 24),
    "night": range(17, 24),
}
_HOUR = re.compile(
    r"(?P<at>\bat )?(?<![\w:./+-])(?P<hour>\d\d?)(?P<minutes>(:\d\d)*)"
    r"( ?(?P<half>[ap]m))?(?![\w./-])"
)
_TWO_CLOCKS = re.compile(r"\d(:\d\d| ?[ap]m)([ /,]+\d\d?(:\d\d| ?[ap]m)|-[\d:]+ ?[ap]m)")
# Programs put a T before such a time, or give its seconds.
_PERIOD_OR_OFFSET = re.compile(r"((?<![\dt:])(\d\d?:\d\d|\d{4})|[ap]m)-\d\d?(:?\d\d)?$")
_END_OF_DAY = re.compile(r"(?<![\d:+-])24:00(?::00)?(?![\d:.])")
_DAY_AND_MONTH = re.compile(r"(?<![\d./:+-])(\d{1,2})[./-](\d{1,2})(?![\d:])")
_DOTTED_DAY = re.compile(r"(?<!\S)(\d\d?)\.(\d\d?)\.(?=$|[ ,])(?! (?:\d{4}|\d\d)(?![\d:]))")


class DateOrder(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    YEAR_FIRST = "year-first"

    @property
    def words(self) -> str:
        return "the " + self.replace("-", " ")


class Given(NamedTuple):
    """Which parts of a time its text gives."""

    date: bool = False
    """The year, the month and the day, so that it is the same whenever it is read."""
    day_from_today: bool = False
    """A day by its distance from today, as "tomorrow", "friday" and "in 2h" do."""
    part_of_date: bool = False
    clock: bool = False


def parse_time(text: str, now: datetime, zone: ZoneInfo, *, past: bool = False) -> datetime:
    """Read a typed time as an instant.

    What the text leaves out, such as the day in "18:00", is filled in to give the nearest
    time after `now`, or the nearest before it if `past`.
    """
    if (length := _from_now(text)) is not None:
        return now + length
    moment, own_zone = _wall_time(text, now, zone, past=past)
    if moment.time() == time() and not given_in(text).clock:
        return start_of_day(moment.date(), own_zone)
    if isinstance(own_zone, ZoneInfo):
        return as_instant(moment, own_zone)
    return as_instant(moment.replace(tzinfo=moment.tzinfo or own_zone))


def parse_end(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    """Read the end of a period, in which a day with no time is included."""
    if given_in(text).clock or _from_now(text) is not None:
        return parse_time(text, now, zone)
    moment, own_zone = _wall_time(text, now, zone, whole_day=True)
    return end_of_day(moment.date(), own_zone)


def parse_wall_time(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    """Read a typed time as it stands: naive, unless it names a zone or an offset."""
    moment, own_zone = _wall_time(text, now, zone)
    return parse_time(text, now, zone) if moment.tzinfo or own_zone is not zone else moment


def start_of_day(day: date, zone: tzinfo) -> datetime:
    """Its first instant, also where the clocks skip or repeat midnight."""
    return as_instant(datetime.combine(day, time(), zone))


def end_of_day(day: date, zone: tzinfo) -> datetime:
    """Its last instant, which is what is stored for an end that is a date alone."""
    next_day = start_of_day(day, zone).astimezone(zone).date() + timedelta(days=1)
    return start_of_day(next_day, zone) - MICROSECOND


def is_dated(text: str) -> bool:
    """Whether a time that `parse_time` reads gives its whole date, and so never changes."""
    return given_in(text).date


@lru_cache(maxsize=64)
def given_in(text: str) -> Given:
    """Nothing, for a text that is no time."""
    try:
        if _from_now(text) is not None:
            return Given(day_from_today=True, clock=True)
        words = NUMERIC_DATE.sub("2000-01-01", _words_of(text).words)
        rest, named_days = _DAY_FROM_TODAY.subn(" ", words)
        rest = _END_OF_DAY.sub("0:00", _with_hour(rest))
        one, other = _on_unlike_days(rest if rest.strip(" ,.") else "sun")
    except (InputError, ValueError, OverflowError):
        return Given()
    same = [getattr(one, part) == getattr(other, part) for part in ("year", "month", "day")]
    is_relative = bool(named_days) or (not any(same) and one.weekday() == other.weekday())
    return Given(all(same), is_relative, any(same), one.hour == other.hour)


def date_readings(found: re.Match[str], today: date | None) -> dict[DateOrder, date]:
    """What a `NUMERIC_DATE` means in each order. Given `today`, far-fetched ones are left out."""
    first, second, last = int(found[1]), int(found[3]), int(found[4])
    year = last if len(found[4]) == 4 else 2000 + last
    parts = {
        DateOrder.DAY_FIRST: (year, second, first),
        DateOrder.MONTH_FIRST: (year, first, second),
    }
    if len(found[4]) == 2:
        parts[DateOrder.YEAR_FIRST] = (2000 + first, second, last)
    readings = {}
    for order, numbers in parts.items():
        with suppress(ValueError):
            readings[order] = date(*numbers)
    if today and (rare := readings.get(DateOrder.YEAR_FIRST)):
        # Nobody schedules for years gone by, so 17/04/27 is not a day in 2017. And few put a short
        # year first, so against a day that is to come it counts only if it would come sooner.
        usual = readings.get(DateOrder.DAY_FIRST, date.min)
        if rare.year < today.year - 1 or (today <= usual and not today <= rare <= usual):
            del readings[DateOrder.YEAR_FIRST]
    return readings


def _from_now(text: str) -> timedelta | None:
    typed = tidied(text)
    if typed == "now":
        return timedelta()
    if _DURATION.fullmatch(typed[:_LONGEST_TEXT]):
        raise InputError(f'"{text}" is a length of time. For a moment, write "in {typed}".')
    found = _FROM_NOW.fullmatch(typed)
    if not found or " at " in typed:
        return None
    length = re.sub(r"^half an hour$", "30m", found["ahead"] or found["later"] or found["ago"])
    length = re.sub(r"^an? ", "1 ", length)
    return -parse_duration(length) if found["ago"] else parse_duration(length)


def _words_of(text: str) -> Spelling:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(text)
    return respelled(text)


def _wall_time(
    text: str, now: datetime, zone: ZoneInfo, *, past: bool = False, whole_day: bool = False
) -> tuple[datetime, tzinfo]:
    """The time, and the zone in which to read it if it has no offset of its own."""
    try:
        words, named_zone, abbreviation = _words_of(text)
        local = now.astimezone(named_zone or zone)
        words = _with_hour(_with_plain_date(words, local.date()))
        words, is_end_of_day = _END_OF_DAY.subn("0:00", words)
        # A day that has begun is not over, so "friday" on a Friday is that one.
        is_about_days = whole_day or is_end_of_day
        since = local - timedelta(days=1) if is_about_days else local
        moment = _read(words, local.date(), since, past)
        _refuse_wrong_weekday(words, moment)
        _refuse_period(text, words, moment, named_zone or zone)
        moment += timedelta(days=is_end_of_day)
        if abbreviation and not moment.tzinfo:
            return moment, offset_of(abbreviation, moment, zone)
    except InputError:
        raise
    except (ValueError, OverflowError):
        evening, morning = (time_format().clock(time(hour)) for hour in (18, 9))
        raise InputError(
            f'"{shortened(text, _LONGEST_TEXT)}" is not a time. Write one such as '
            f'"2027-04-07 {evening}", "{evening}", "tomorrow {morning}" or "in 20m".'
        ) from None
    return moment, named_zone or zone


def _with_plain_date(words: str, today: date) -> str:
    """With a date such as 13/04/2027 in ISO 8601. A weekday beside it may settle its order."""
    if found := NUMERIC_DATE.search(words):
        readings = date_readings(found, today)
        days = set(readings.values())
        days = {day for day in days if _names_weekday(words, day.weekday())} or days
        is_in_own_order = found[2] == "." and _reads_day_first()
        if is_in_own_order and (own := readings.get(DateOrder.DAY_FIRST)):
            days = {own}
        if len(days) == 1:
            return f"{words[: found.start()]}{days.pop()}{words[found.end() :]}"
        if not days:
            raise ValueError(words)
    if short := _DAY_AND_MONTH.search(words):
        first, second, typed = int(short[1]), int(short[2]), (found or short)[0]
        if first != second and 1 <= first <= 12 and 1 <= second <= 12:
            raise InputError(
                f'"{typed}" can be read two ways: {first} {MONTHS[second - 1]} or '
                f"{second} {MONTHS[first - 1]}. Write the year first, as in 2027-04-07."
            )
    if found:
        raise InputError(
            f'"{found[0]}" can be read two ways, with the year first or last. '
            "Write the year first and in full, as in 2027-04-07."
        )
    return words


def _reads_day_first() -> bool:
    """To a reader who puts the day first, 3.2.2027 is plain: those who do not, use no dots."""
    reader = time_format()
    return reader.is_personal and reader.order == "dMy"


def with_months_named(words: str) -> str:
    """Say "3 february" for "3.2.", a day without its year."""
    return _DOTTED_DAY.sub(_with_month_named, words)


def _with_month_named(found: re.Match[str]) -> str:
    day, month, before = int(found[1]), int(found[2]), found.string[: found.start()]
    # As in "at 9.10.", where the last dot is a full stop.
    may_be_clock = len(found[2]) == 2 and not re.search(r"(^|\bon )$", before)
    if not (1 <= day <= 31 and 1 <= month <= 12) or (may_be_clock and found.endpos == found.end()):
        return found[0]
    if day <= 12 and day != month and not _reads_day_first():
        raise InputError(
            f'"{found[0]}" can be read two ways. Write "{day} {MONTHS[month - 1]}" or '
            f'"{month} {MONTHS[day - 1]}".'
        )
    return f"{day} {MONTHS[month - 1].lower()}"


def _with_hour(words: str) -> str:
    """Say "0:00" for "midnight", and "21:00" for "9 in the evening"."""
    part = _PART_OF_DAY.search(words)
    if not part:
        return words.replace("midnight", "0:00")
    words = _PART_OF_DAY.sub(" ", words, count=1)
    if part[1] == "night" and "midnight" in words:
        return words.replace("midnight", "24:00")
    numbers = list(_HOUR.finditer(words))
    (clock,) = [n for n in numbers if n["at"] or n["minutes"] or n["half"]] or numbers
    hour = int(clock["hour"])
    hour += 12 * (part[1] != "morning" and hour < 12 and clock["half"] != "am")
    if hour not in _HOURS_OF[part[1]] or (hour < 12 and clock["half"] == "pm"):
        raise ValueError(words)
    return f"{words[: clock.start()]}{hour}{clock['minutes'] or ':00'}{words[clock.end() :]}"


def _read(words: str, today: date, since: datetime, past: bool) -> datetime:
    if not re.search(r"[^\d.]", words):
        raise ValueError(words)
    if found := _DAY_FROM_TODAY.search(words):
        day = today + timedelta(days=_days_ahead(found, today))
        rest = (words[: found.start()] + words[found.end() :]).strip(" ,.")
        moment = _parse(rest or "0:00", day)
        one, other = _on_unlike_days(rest or "0:00")
        if moment.date() != day or one.hour != other.hour:
            raise ValueError(words)
        return moment
    meanings = {m.replace(tzinfo=m.tzinfo or since.tzinfo): m for m in _meanings(words, today)}
    earlier, later = [m for m in meanings if m <= since], [m for m in meanings if m > since]
    return meanings[max(earlier) if earlier and (past or not later) else min(later)]


def _days_ahead(found: re.Match[str], today: date) -> int:
    """Next Friday is the first after today, and this Friday may be today."""
    if found["word"]:
        return _DAYS_AHEAD[found["word"]]
    if found["count"]:
        return int(found["count"]) * (7 if found["unit"] == "week" else 1)
    weekday = next(n for n in range(7) if _names_weekday(found["weekday"], n))
    ahead = (weekday - today.weekday()) % 7
    return {"this": ahead, "next": ahead or 7, "last": ahead - 7}[found["which"]]


def _meanings(words: str, today: date) -> list[datetime]:
    """The times near today that the text could mean."""
    one, other = _on_unlike_days(words)
    if one.date() == other.date():
        return [one]
    if (one.month, one.day) == (other.month, other.day):
        years = range(today.year - 4, today.year + 5)
        return [one.replace(year=y) for y in years if isleap(y) or (one.month, one.day) != (2, 29)]
    if one.year == other.year or one.month == other.month or one.day == other.day:
        raise ValueError(words)
    if one.hour != other.hour and one.weekday() != other.weekday():
        raise ValueError(words)
    return [_parse(words, today + timedelta(days=days)) for days in range(-7, 8)]


@lru_cache(maxsize=64)
def _on_unlike_days(words: str) -> tuple[datetime, datetime]:
    """Two times that differ in year, month, day, weekday and hour show which the text gives."""
    return _parse(words, date(2000, 1, 1)), _parse(words, date(2004, 3, 10), hour=1)


def _parse(words: str, day: date, hour: int = 0) -> datetime:
    if PLAIN_TIME.fullmatch(words):
        return datetime.fromisoformat(words)
    from dateutil import parser, tz

    def offset_only(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is None and name:
            raise unclear_zone(name)
        # A span such as 18:00-19:00 looks like an offset, and dateutil turns that of CET+1 round.
        if offset and (offset not in OFFSETS or re.search(rf"(?i)(utc|gmt|z|{name}) ?[+-]", words)):
            raise ValueError(words)
        return None if offset is None else tz.tzoffset(None, offset)

    default = datetime.combine(day, time(hour))
    return parser.parse(words.upper(), default=default, tzinfos=offset_only)


def _names_weekday(words: str, weekday: int) -> bool:
    return bool(re.search(rf"\b{WEEKDAYS[weekday][:3].lower()}", words))


def _refuse_wrong_weekday(words: str, moment: datetime) -> None:
    actual = WEEKDAYS[moment.weekday()]
    for weekday, name in enumerate(WEEKDAYS):
        if name != actual and _names_weekday(words, weekday):
            raise InputError(f"{moment:%Y-%m-%d} is a {actual}, not a {name}. Correct one of them.")


def _refuse_period(text: str, words: str, moment: datetime, zone: tzinfo) -> None:
    """09:00-11:00 is let through only where its start and the time at that offset are the same."""
    is_shifted = moment.utcoffset() not in (None, moment.replace(tzinfo=zone).utcoffset())
    if _TWO_CLOCKS.search(words) or (is_shifted and _PERIOD_OR_OFFSET.search(words)):
        raise InputError(
            f'"{text}" looks like two times of day. Keep one, or write an offset as in '
            '"18:00 UTC-05:00".'
        )


def clock_time(moment: datetime) -> str:
    """The time of day, with seconds only if it has some."""
    return time_format().clock(moment.time())


def describe_time(instant: datetime, zone: ZoneInfo, now: datetime | None = None) -> str:
    """Say "Tue 5 Jan 2027 02:00", or "Tue 02:00" if that is within three days of `now`.

    This is for a table or a field. A time that the clocks repeat is given with its offset, so
    that it can be typed back.
    """
    local = instant.astimezone(zone)
    if now is not None and abs(instant - now) < timedelta(days=3):
        return f"{WEEKDAYS[local.weekday()][:3]} {_unmistakable_clock(local)}"
    return f"{describe_day(local)} {_unmistakable_clock(local)}"


def describe_end(end: datetime, zone: ZoneInfo) -> str:
    """Say "Thu 7 Jan 2027" for the end of that day, as `parse_end` reads it."""
    day = end.astimezone(zone).date()
    is_whole = (end + MICROSECOND).astimezone(zone).date() != day
    return describe_day(day) if is_whole else describe_time(end, zone)


def describe_wall_time(wall: datetime) -> str:
    return f"{describe_day(wall)} {clock_time(wall)}"


def describe_day(day: date) -> str:
    return f"{WEEKDAYS[day.weekday()][:3]} {time_format().date(day)}"


def _unmistakable_clock(local: datetime) -> str:
    is_repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    offset = f" {local.isoformat(timespec='seconds')[19:]}" if is_repeated else ""
    return clock_time(local) + offset


class TimeWords(NamedTuple):
    """Times as a sentence says them: "today at 02:00", "on Thursday at 05:05".

    Without `now` each has its date, as text needs that is read later, such as a mail. Where no
    person's format is set, each is as `describe_time` gives it.
    """

    zone: ZoneInfo
    now: datetime | None = None

    def time(self, instant: datetime) -> str:
        """To follow "since", "until" or "to"."""
        if not time_format().is_personal:
            return describe_time(instant, self.zone, self.now)
        local = instant.astimezone(self.zone)
        return f"{self._day(local.date())} at {_unmistakable_clock(local)}"

    def when(self, instant: datetime, *, after: datetime | None = None) -> str:
        """To follow "was due" or "ran". It leaves out a day just named for the time `after`."""
        if not time_format().is_personal:
            return self.time(instant)
        if after and self._is_one_day(after, instant):
            return f"at {_unmistakable_clock(instant.astimezone(self.zone))}"
        return self.on(instant)

    def on(self, instant: datetime) -> str:
        """As `when`, for a sentence that needs its "on" in every format."""
        told = self.time(instant)
        return told if told.partition(" ")[0] in _NEAR_DAYS.values() else f"on {told}"

    def span(self, start: datetime, end: datetime, *, exact: bool = False) -> str:
        """Say "from 02:00 to 07:15 today". Unless `exact`, only a brief one has seconds."""
        if not exact and abs(end - start) >= _BRIEF:
            start, end = self.rounded(start), self.rounded(end)
        if not (time_format().is_personal and self._is_one_day(start, end)):
            return f"from {self.time(start)} to {self.time(end)}"
        first, last = (instant.astimezone(self.zone) for instant in (start, end))
        day = self._day(first.date())
        on_day = day if day in _NEAR_DAYS.values() else f"on {day}"
        return f"from {_unmistakable_clock(first)} to {_unmistakable_clock(last)} {on_day}"

    def rounded(self, instant: datetime) -> datetime:
        """For when something chanced to happen. The seconds of a due time were chosen, and stay."""
        return instant.replace(second=0) if time_format().is_personal else instant

    def _is_one_day(self, one: datetime, other: datetime) -> bool:
        return one.astimezone(self.zone).date() == other.astimezone(self.zone).date()

    def _day(self, day: date) -> str:
        if self.now is None:
            return describe_day(day)
        today, weekday = self.now.astimezone(self.zone).date(), WEEKDAYS[day.weekday()]
        if abs(days := (day - today).days) <= _DAYS_KNOWN_BY_WEEKDAY:
            return _NEAR_DAYS.get(days, weekday)
        return f"{weekday[:3]} {time_format().date(day, year=day.year != today.year)}"
