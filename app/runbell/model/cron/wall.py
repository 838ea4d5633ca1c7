"""Step a pattern through naive wall time, where no clock ever changes."""

from bisect import bisect_left, bisect_right
from calendar import SATURDAY, SUNDAY, monthrange
from collections.abc import Iterator
from copy import copy
from datetime import date, datetime, time
from functools import lru_cache
from typing import TYPE_CHECKING

from runbell.model.cron.syntax import (
    DAY,
    HOUR,
    LAST,
    MINUTE,
    MONTH,
    SECOND,
    WEEKDAY,
    Field,
    Pattern,
)

if TYPE_CHECKING:
    from croniter import croniter

# The rarest date, a 29 February on a given weekday, can be 40 years from the last.
HORIZON_YEARS = 50


def next_wall(pattern: Pattern, after: datetime) -> datetime | None:
    """The first wall time after `after` that the pattern names."""
    from croniter import CroniterBadDateError

    # A croniter keeps its place, so each search takes a copy of its own.
    stepper = copy(_stepper(pattern))
    wall = after.replace(microsecond=0)
    while wall.year <= after.year + HORIZON_YEARS:
        try:
            wall = stepper.get_next(datetime, wall)
        except CroniterBadDateError:
            return None
        if _is_due_day(pattern, wall.date()):
            return wall
        wall = datetime.combine(wall, time(23, 59, 59))
    return None


def times_up_to(pattern: Pattern, limit: time) -> int:
    """How many of a due day's times are at or before `limit`."""
    per_minute = len(pattern.seconds)
    count = bisect_left(pattern.hours, limit.hour) * len(pattern.minutes) * per_minute
    if limit.hour in pattern.hours:
        count += bisect_left(pattern.minutes, limit.minute) * per_minute
        if limit.minute in pattern.minutes:
            count += bisect_right(pattern.seconds, limit.second)
    return count


def seconds_of_day(pattern: Pattern) -> Iterator[int]:
    """A due day's times in order, as seconds from midnight."""
    return (
        hour * 3600 + minute * 60 + second
        for hour in pattern.hours
        for minute in pattern.minutes
        for second in pattern.seconds
    )


@lru_cache(maxsize=4096)
def _stepper(pattern: Pattern) -> "croniter":
    """A croniter for the pattern, which may also stop on days that `_is_due_day` refuses.

    It is given plain lists only. It reads `9-9` as every value, turns weekday 7 into 0 before
    stepping, lacks `LW`, and ignores the OR rule beside `#` and `W`.
    """
    from croniter import croniter

    days, weekdays = _spelled(pattern.days, DAY), _spelled(pattern.weekdays, WEEKDAY)
    every_day = pattern.either_day and "*" in (days, weekdays)
    if every_day or pattern.nearest_workdays or pattern.nth_weekdays or LAST in pattern.days:
        days = weekdays = "*"
    fields = (
        _spelled(pattern.seconds, SECOND),
        _spelled(pattern.minutes, MINUTE),
        _spelled(pattern.hours, HOUR),
        days,
        _spelled(pattern.months, MONTH),
        weekdays,
    )
    return croniter(
        " ".join(fields),
        day_or=pattern.either_day,
        second_at_beginning=True,
        max_years_between_matches=HORIZON_YEARS,
    )


def _spelled(values: tuple[int, ...], field: Field) -> str:
    return "*" if len(values) == field.cycle else ",".join(map(str, values))


def _is_due_day(pattern: Pattern, day: date) -> bool:
    length = monthrange(day.year, day.month)[1]
    by_date = (
        day.day in pattern.days
        or (day.day == length and LAST in pattern.days)
        or any(day.day == _workday_near(day, near, length) for near in pattern.nearest_workdays)
    )
    weekday = day.isoweekday() % 7
    by_weekday = (
        weekday in pattern.weekdays
        or (weekday, (day.day + 6) // 7) in pattern.nth_weekdays
        or (day.day + 7 > length and (weekday, LAST) in pattern.nth_weekdays)
    )
    return by_date or by_weekday if pattern.either_day else by_date and by_weekday


def _workday_near(month: date, near: int, length: int) -> int | None:
    """The Monday to Friday nearest to day `near`, without leaving the month."""
    day = length if near == LAST else near
    if day > length:
        return None
    weekday = month.replace(day=day).weekday()
    if weekday == SATURDAY:
        return day - 1 if day > 1 else day + 2
    if weekday == SUNDAY:
        return day + 1 if day < length else day - 2
    return day
