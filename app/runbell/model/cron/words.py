"""Say a pattern in English.

The words come from the values that it names and never from how they were typed, which keeps
them true: `*/45` names minutes 0 and 45, and is not "every 45 minutes".
"""

from collections.abc import Callable
from itertools import groupby, pairwise, product

from runbell.model.cron.syntax import LAST, WEEKDAY_NAMES, Pattern
from runbell.model.times import MONTHS
from runbell.model.wording import capitalised, listed

_MOST_TIMES_LISTED = 6
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}


def describe(pattern: Pattern) -> str:
    times, days = _times(pattern), _days(pattern)
    if not days and times.startswith("at") and len(pattern.hours) < 24:
        days = "every day"
    words = capitalised(f"{times} {days}".strip())
    if len(pattern.months) == 12:
        return words
    months = _spans(pattern.months, lambda month: MONTHS[month - 1])
    if pattern.any_weekday and words.endswith(" of the month"):
        return words.removesuffix("the month") + months
    return f"{words}, in {months} only"


def _times(pattern: Pattern) -> str:
    seconds, minutes, hours = pattern.seconds, pattern.minutes, pattern.hours
    if len(hours) * len(minutes) * len(seconds) <= _MOST_TIMES_LISTED:
        return "at " + listed(_clock(*time) for time in product(hours, minutes, seconds))
    if len(minutes) == len(seconds) == 1:
        return _hourly(hours, minutes[0], seconds[0])
    within_hour = _within_hour(minutes, seconds)
    if len(hours) == 24:
        names_minutes = within_hour[-1].isdigit()
        return f"{within_hour} of every hour" if names_minutes else within_hour
    if len(_runs(hours)) > 3:
        return f"{within_hour} in hours {_spans(hours)}"
    periods = (f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in _runs(hours))
    return f"{within_hour} {listed(periods)}"


def _hourly(hours: tuple[int, ...], minute: int, second: int) -> str:
    times = [_clock(hour, minute, second) for hour in hours]
    if len(hours) == 24:
        past = f"minute {minute}, second {second}" if second else f"minute {minute}"
        return f"every hour at {past}" if minute or second else "every hour"
    if step := _step(hours):
        return f"{_every(step, 'hour')} from {times[0]} to {times[-1]}"
    return "at " + listed(times)


def _within_hour(minutes: tuple[int, ...], seconds: tuple[int, ...]) -> str:
    if seconds == (0,):
        return _within_sixty(minutes, "minute")
    by_second = _within_sixty(seconds, "second")
    if len(minutes) < 60:
        return f"{by_second} during {_named(minutes, 'minute')}"
    return by_second if by_second.startswith("every") else f"{by_second} of every minute"


def _within_sixty(values: tuple[int, ...], unit: str) -> str:
    step = _step(values)
    if step and values[0] == 0 and step * len(values) == 60:
        return _every(step, unit)
    return f"at {_named(values, unit)}"


def _days(pattern: Pattern) -> str:
    if pattern.either_day and (pattern.any_day or pattern.any_weekday):
        return ""
    if pattern.any_day:
        return "" if pattern.any_weekday else _weekdays(pattern, "on")
    dates = f"on {listed(_dates(pattern))} of the month"
    if pattern.any_weekday:
        return dates
    if pattern.either_day:
        return f"{dates}, and also {_weekdays(pattern, 'every')}"
    return f"{dates}, if that is {_weekdays(pattern, 'a', 'or').replace('on the ', 'the ')}"


def _dates(pattern: Pattern) -> list[str]:
    numbered = tuple(day for day in pattern.days if day != LAST)
    dates = [_named(numbered, "day")] if numbered else []
    if LAST in pattern.days:
        dates.append("the last day")
    dates += [
        "the last weekday" if day == LAST else f"the weekday nearest day {day}"
        for day in pattern.nearest_workdays
    ]
    return dates


def _weekdays(pattern: Pattern, lead: str, conjunction: str = "and") -> str:
    phrases = []
    if pattern.weekdays:
        from_monday = tuple(sorted(weekday or 7 for weekday in pattern.weekdays))
        names = _spans(from_monday, lambda weekday: WEEKDAY_NAMES[weekday % 7], conjunction)
        phrases.append(f"{lead} {names}")
    if pattern.nth_weekdays:
        nth = (f"the {_ORDINALS[n]} {WEEKDAY_NAMES[day]}" for day, n in pattern.nth_weekdays)
        phrases.append(f"on {listed(nth, conjunction)} of the month")
    return listed(phrases, conjunction)


def _clock(hour: int, minute: int, second: int) -> str:
    return f"{hour:02}:{minute:02}:{second:02}" if second else f"{hour:02}:{minute:02}"


def _every(step: int, unit: str) -> str:
    return f"every {unit}" if step == 1 else f"every {step} {unit}s"


def _named(values: tuple[int, ...], unit: str) -> str:
    return f"{unit} {values[0]}" if len(values) == 1 else f"{unit}s {_spans(values)}"


def _step(values: tuple[int, ...]) -> int | None:
    """The distance between the values, if it is always the same."""
    distances = {later - earlier for earlier, later in pairwise(values)}
    return distances.pop() if len(distances) == 1 else None


def _runs(values: tuple[int, ...]) -> list[list[int]]:
    """Group neighbours: 1, 2, 3, 7 gives [1, 2, 3] and [7]."""
    groups = groupby(enumerate(values), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _spans(
    values: tuple[int, ...], name: Callable[[int], str] = str, conjunction: str = "and"
) -> str:
    phrases: list[str] = []
    for run in _runs(values):
        phrases += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return listed(phrases, conjunction)
