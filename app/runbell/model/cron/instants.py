"""Turn a pattern's wall times into instants, by Debian cron's rules for daylight saving.

A pattern with a fixed hour and minute runs once: at the end of a skipped hour, and in the first
pass of a repeated one. Any other follows real time: it runs in both passes, and not in the gap.
"""

from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from zoneinfo import ZoneInfo

from runbell.model.cron.syntax import Pattern
from runbell.model.cron.wall import HORIZON_YEARS, next_wall, seconds_of_day, times_up_to
from runbell.model.zones import SECOND, clock_change, readings, to_stamp, wall_time


def next_instant(pattern: Pattern, zone: ZoneInfo, after: datetime) -> datetime | None:
    """The first due instant after the instant `after`."""
    wall = wall_time(after, zone)
    found = _first_from(pattern, zone, wall, after)
    first_pass, second_pass = readings(wall, zone)
    if pattern.fixed_time or second_pass <= after:
        return found
    # The clocks are about to go back, so earlier wall times will come again.
    change = clock_change(first_pass, second_pass, zone)
    if found is not None and found < change:
        return found
    return _first_from(pattern, zone, wall_time(change, zone) - SECOND, change - SECOND)


def count_between(pattern: Pattern, zone: ZoneInfo, after: datetime, until: datetime) -> int:
    """How many instants are due after `after` and up to `until`, at the cost of a step a day."""
    return sum(1 + len(later) for _, later in _stretches(pattern, zone, after, until))


def stamps_between(
    pattern: Pattern, zone: ZoneInfo, after: datetime, until: datetime
) -> Iterator[int]:
    for first, later in _stretches(pattern, zone, after, until):
        wall = wall_time(first, zone)
        midnight = to_stamp(first - (wall - datetime.combine(wall, time())))
        yield to_stamp(first)
        for second in islice(seconds_of_day(pattern), later.start, later.stop):
            yield midnight + second * 1_000_000


def _first_from(
    pattern: Pattern, zone: ZoneInfo, start: datetime, after: datetime
) -> datetime | None:
    """The first due instant after `after`, among the wall times after `start`."""
    wall = next_wall(pattern, start)
    while wall is not None and wall.year <= start.year + HORIZON_YEARS:
        first, second = readings(wall, zone)
        if first > second:
            end_of_gap = clock_change(second, first, zone)
            if pattern.fixed_time:
                return end_of_gap
            wall = wall_time(end_of_gap, zone) - SECOND
        elif first > after:
            return first
        elif not pattern.fixed_time:
            return second
        else:
            wall = wall_time(clock_change(first, second, zone) - SECOND, zone)
        wall = next_wall(pattern, wall)
    return None


def _stretches(
    pattern: Pattern, zone: ZoneInfo, after: datetime, until: datetime
) -> Iterator[tuple[datetime, range]]:
    """Cut the due times into stretches that cross neither midnight nor a change of the clocks.

    Each is its first instant, and the places of the others among the pattern's times of day.
    """
    while (first := next_instant(pattern, zone, after)) is not None and first <= until:
        wall = wall_time(first, zone)
        after = min(until, first + (datetime.combine(wall, time(23, 59, 59)) - wall))
        if wall_time(after, zone) - wall != after - first:
            after = clock_change(first, after, zone) - SECOND
        if _ends_a_gap_on_another_day(pattern, wall):
            after = first
        last = wall + (after - first)
        yield first, range(times_up_to(pattern, wall.time()), times_up_to(pattern, last.time()))


def _ends_a_gap_on_another_day(pattern: Pattern, wall: datetime) -> bool:
    """A gap that ends at midnight moves a due time to a day that may have none of its own."""
    return wall.time() == time() and next_wall(pattern, wall - SECOND) != wall
