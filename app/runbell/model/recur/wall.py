"""Step a rule through naive wall time.

dateutil's rrule picks the days. The times within a day are arithmetic, so a rule that is due
every second costs no more than one that is due daily.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import groupby
from zoneinfo import ZoneInfo

from runbell.model.instants import HORIZON_YEARS, second_of_day, seconds_of_day
from runbell.model.recur.rule import Frequency, Rule
from runbell.model.zones import SECOND, wall_time

Day = tuple[date, Sequence[int]]
"""A date, and its times as seconds from midnight."""

_LONG_AGO = datetime.fromisoformat("1900-01-01")
_DAY_SECONDS = 86_400
_UNIT_SECONDS = {Frequency.HOURLY: 3600, Frequency.MINUTELY: 60, Frequency.SECONDLY: 1}


class RuleTimes:
    def __init__(self, rule: Rule, zone: ZoneInfo, added: datetime) -> None:
        self.fixed_time = rule.frequency <= Frequency.DAILY
        now = wall_time(added, zone).replace(microsecond=0)
        self._start = rule.start or now.replace(second=0)
        self._rule = with_defaults(rule, self._start)
        # With no DTSTART it also reaches back, in case it was added under a wrong date.
        self._first = rule.start or (now + SECOND if rule.count else _LONG_AGO)
        self._last = wall_time(rule.until, zone) if rule.until and rule.until.tzinfo else rule.until
        if rule.count:
            self._last = self._counted_end(rule.count)

    def following(self, after: datetime) -> datetime | None:
        earliest = max(after.replace(microsecond=0) + SECOND, self._first)
        if self._last and earliest > self._last:
            return None
        day = earliest.date()
        while found := _first_day(self._rule, self._start, day):
            day, seconds = found
            place = bisect_left(seconds, second_of_day(earliest)) if day == earliest.date() else 0
            if place < len(seconds):
                wall = _at(day, seconds[place])
                return None if self._last and wall > self._last else wall
            day += timedelta(days=1)
        return None

    def seconds_on(self, day: date) -> Sequence[int]:
        found = _first_day(self._rule, self._start, day)
        return self._bounded(found) if found and found[0] == day else ()

    def _bounded(self, found: Day) -> Sequence[int]:
        day, seconds = found
        midnight = _at(day, 0)
        end = bisect_right(seconds, (self._last - midnight) // SECOND) if self._last else None
        return seconds[bisect_left(seconds, (self._first - midnight) // SECOND) : end]

    def _counted_end(self, count: int) -> datetime | None:
        for found in _days(self._rule, self._start, self._first.date(), years=300):
            seconds = self._bounded(found)
            if count <= len(seconds):
                return _at(found[0], seconds[count - 1])
            count -= len(seconds)
        return None


rule_times = lru_cache(maxsize=4096)(RuleTimes)


def with_defaults(rule: Rule, start: datetime) -> Rule:
    """Fill in what the RFC takes from DTSTART, so that the start can then be moved."""
    frequency = rule.frequency
    if not (rule.weekdays or rule.month_days or rule.year_days):
        if frequency is Frequency.WEEKLY or rule.weeks:
            rule = replace(rule, weekdays=((start.weekday(), 0),))
        elif frequency <= Frequency.MONTHLY:
            months = rule.months or ((start.month,) if frequency is Frequency.YEARLY else ())
            rule = replace(rule, month_days=(start.day,), months=months)
    return replace(
        rule,
        hours=rule.hours or ((start.hour,) if frequency < Frequency.HOURLY else ()),
        minutes=rule.minutes or ((start.minute,) if frequency < Frequency.MINUTELY else ()),
        seconds=rule.seconds or ((start.second,) if frequency < Frequency.SECONDLY else ()),
    )


@lru_cache(maxsize=4096)
def _first_day(rule: Rule, start: datetime, earliest: date) -> Day | None:
    return next(_days(rule, start, earliest, HORIZON_YEARS), None)


def _days(rule: Rule, start: datetime, earliest: date, years: int) -> Iterator[Day]:
    """The days from `earliest` on that have times."""
    for day, moments in groupby(_walk(rule, start, earliest, years), key=datetime.date):
        if day.year > earliest.year + years:
            return
        if day < earliest:
            continue
        if unit := _UNIT_SECONDS.get(rule.frequency):
            periods_from = (start - _at(day, 0)) // SECOND // unit * unit
            seconds = _finer_than_daily(rule, periods_from % (unit * rule.interval))
        elif rule.positions:
            seconds = tuple(map(second_of_day, moments))
        else:
            seconds = seconds_of_day(rule.hours, rule.minutes, rule.seconds)
        if seconds:
            yield day, seconds


def _walk(rule: Rule, start: datetime, earliest: date, years: int) -> Iterator[datetime]:
    """rrule's answer from the period that holds `earliest`. It has times only with BYSETPOS."""
    from dateutil.rrule import rrule, weekday

    finer = rule.frequency in _UNIT_SECONDS
    begin = earliest if finer else _period_start(rule, start.date(), earliest)
    # A rule that matches nothing makes rrule search up to the year 9999. The calendar repeats
    # every 400 years, so the search is moved close to there.
    shift = max(9999 - years - 1 - earliest.year, 0) // 400 * 400
    picks_times = bool(rule.positions) and not finer
    for moment in rrule(
        min(rule.frequency, Frequency.DAILY).value,
        dtstart=_at(begin.replace(year=begin.year + shift), 0),
        interval=1 if finer else rule.interval,
        wkst=rule.week_start,
        bymonth=rule.months or None,
        byweekno=rule.weeks or None,
        byyearday=rule.year_days or None,
        bymonthday=rule.month_days or None,
        byweekday=[weekday(day, nth or None) for day, nth in rule.weekdays] or None,
        bysetpos=rule.positions if picks_times else None,
        byhour=rule.hours if picks_times else None,
        byminute=rule.minutes if picks_times else None,
        bysecond=rule.seconds if picks_times else None,
    ):
        yield moment.replace(year=moment.year - shift)


def _period_start(rule: Rule, start: date, day: date) -> date:
    """The first day of the rule's latest period that begins by `day`: whole intervals on."""
    if rule.frequency <= Frequency.MONTHLY:
        size = 12 if rule.frequency is Frequency.YEARLY else 1
        first = (start.year * 12 + start.month - 1) // size * size
        month = day.year * 12 + day.month - 1
        year, month = divmod(month - (month - first) % (size * rule.interval), 12)
        return date(year, month + 1, 1)
    size = 7 if rule.frequency is Frequency.WEEKLY else 1
    first = start.toordinal() - (start.weekday() - rule.week_start) % size
    return day - timedelta(days=(day.toordinal() - first) % (size * rule.interval))


@lru_cache(maxsize=256)
def _finer_than_daily(rule: Rule, first_period: int) -> tuple[int, ...]:
    """The times of a day whose first period begins at second `first_period`."""
    unit = _UNIT_SECONDS[rule.frequency]
    minutes = rule.minutes if unit > 60 else (0,)
    within = seconds_of_day((0,), minutes, rule.seconds if unit > 1 else (0,))
    if rule.positions:
        fitting = (at for at in rule.positions if abs(at) <= len(within))
        within = tuple(sorted({within[at - (at > 0)] for at in fitting}))
    return tuple(
        second
        for period in range(first_period, _DAY_SECONDS, unit * rule.interval)
        if not rule.hours or period // 3600 in rule.hours
        for second in (period + offset for offset in within)
        if not rule.minutes or second // 60 % 60 in rule.minutes
        if not rule.seconds or second % 60 in rule.seconds
    )


def _at(day: date, second: int) -> datetime:
    return datetime.combine(day, time()) + SECOND * second
