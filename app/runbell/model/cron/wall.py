"""Step a pattern through naive wall time, where no clock ever changes."""

from calendar import SATURDAY, SUNDAY, monthrange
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
from runbell.model.instants import HORIZON_YEARS, seconds_of_day

if TYPE_CHECKING:
    from croniter import croniter


class CronTimes:
    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self.fixed_time = pattern.fixed_time

    def following(self, after: datetime) -> datetime | None:
        from croniter import CroniterBadDateError

        # A croniter keeps its place, so each search takes a copy of its own.
        stepper = copy(_stepper(self._pattern))
        wall = after.replace(microsecond=0)
        while wall.year <= after.year + HORIZON_YEARS:
            try:
                wall = stepper.get_next(datetime, wall)
            except CroniterBadDateError:
                return None
            if _is_due_day(self._pattern, wall.date()):
                return wall
            wall = datetime.combine(wall, time(23, 59, 59))
        return None

    def seconds_on(self, day: date) -> tuple[int, ...]:
        pattern = self._pattern
        if day.month not in pattern.months or not _is_due_day(pattern, day):
            return ()
        return seconds_of_day(pattern.hours, pattern.minutes, pattern.seconds)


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
