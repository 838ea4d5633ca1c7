"""A task's triggers as the time fields of crontab lines."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import combinations

from runbell.model.cron.syntax import LAST, Part, Pattern, parse, split, split_zone
from runbell.model.recur.rule import Frequency, parse_rule
from runbell.model.recur.times import with_defaults
from runbell.model.triggers import (
    At,
    Cron,
    Every,
    Frame,
    OnRequest,
    OnStart,
    Recur,
    Repeating,
    Trigger,
)
from runbell.model.wording import consecutive
from runbell.model.zones import wall_time
from runbell.transfer.formats.crontab.dialect import (
    DAYS_AND_WEEKDAYS,
    InexpressibleError,
    changes_its_clocks,
    is_due_on,
    is_plain,
    zones_agree,
)

AT_BOOT = "@reboot"
_MINUTE = timedelta(minutes=1)
_HOUR = timedelta(hours=1)
_DAY = timedelta(days=1)
_STARTS_OR_ENDS = "Cron has no start or end dates."


def time_fields(triggers: Iterable[Trigger], frame: Frame, now: datetime) -> list[str]:
    """One text for each line that is needed."""
    timed = [trigger for trigger in triggers if not isinstance(trigger, OnRequest)]
    if not timed:
        raise InexpressibleError("It runs only when you run it, and a crontab line needs a time.")
    lines = list(dict.fromkeys(_fields(trigger, frame, now) for trigger in timed))
    patterns = [parse(fields) for fields in lines if fields != AT_BOOT]
    if any(_coincide(*pair) for pair in combinations(patterns, 2)):
        raise InexpressibleError("Its triggers can coincide, and cron would then start it twice.")
    return lines


def _fields(trigger: Trigger, frame: Frame, now: datetime) -> str:
    if isinstance(trigger, Repeating) and (trigger.end or (trigger.start or now) > now):
        raise InexpressibleError(_STARTS_OR_ENDS)
    match trigger:
        case OnStart():
            return AT_BOOT
        case Every():
            return _of_interval(trigger, frame, now)
        case Cron():
            fields = _of_expression(trigger.expr)
        case Recur():
            fields = _of_expression(_rule_as_expression(trigger, frame, now))
        case At():
            raise InexpressibleError("Cron cannot run something only once.")
        case _:
            raise InexpressibleError("Cron cannot wait for another task, a file or other events.")
    if not zones_agree(parse(fields), trigger.zone(frame), frame.zone, now):
        raise InexpressibleError(
            f"Its times are in {trigger.zone(frame)}, and Debian's cron keeps to the machine's "
            f"zone, {frame.zone}."
        )
    return fields


def _of_expression(expression: str) -> str:
    pattern = parse(expression)
    if (times := split_zone(expression)[1].strip()).startswith("@"):
        return times.lower()
    if pattern.seconds != (0,):
        raise InexpressibleError("Cron has no seconds: it starts jobs on the minute.")
    if LAST in pattern.days or pattern.nearest_workdays or pattern.nth_weekdays:
        raise InexpressibleError("Cron has no last day, nearest workday or numbered weekday.")
    values = (pattern.minutes, pattern.hours, pattern.days, pattern.months, pattern.weekdays)
    return " ".join(map(_field, split(expression)[-5:], values))


def _field(part: Part, values: tuple[int, ...]) -> str:
    if is_plain(part):
        return part.text
    if not part.starred:
        return _ranges(values)
    # A leading star says how days combine and what daylight saving does, so it has to stay.
    return "*" if len(values) == part.field.cycle else f"{part.terms[0]},{_ranges(values)}"


def _ranges(values: Iterable[int]) -> str:
    """Sorted numbers as "1-3,7"."""
    spans = consecutive(tuple(values))
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def _of_interval(trigger: Every, frame: Frame, now: datetime) -> str:
    interval = trigger.interval
    in_hours = interval > _HOUR and not (interval % _HOUR or _DAY % interval)
    if not in_hours and (interval % _MINUTE or _HOUR % interval):
        raise InexpressibleError(
            "Cron can keep to an interval only if it is whole minutes and divides an hour, or "
            "whole hours and divides a day."
        )
    if in_hours and changes_its_clocks(frame.zone, now):
        raise InexpressibleError("Cron would not keep to its interval when the clocks change.")
    anchor = trigger.anchor or trigger.start or frame.added
    if trigger.anchor and anchor > now:
        raise InexpressibleError(_STARTS_OR_ENDS)
    wall = wall_time(anchor, frame.zone)
    if in_hours:
        return f"{wall.minute} {_stepping(wall.hour, interval // _HOUR, 24)} * * *"
    return f"{_stepping(wall.minute, interval // _MINUTE, 60)} * * * *"


def _stepping(through: int, step: int, cycle: int) -> str:
    first = through % step
    stepped = f"{first}-{cycle - 1}/{step}" if first else f"*/{step}"
    return {1: "*", cycle: str(first)}.get(step, stepped)


def _rule_as_expression(trigger: Recur, frame: Frame, now: datetime) -> str:
    rule, zone = parse_rule(trigger.rule), trigger.zone(frame)
    if rule.count or rule.until or (rule.start and rule.start > wall_time(now, zone)):
        raise InexpressibleError(_STARTS_OR_ENDS)
    if rule.extra or rule.left_out:
        raise InexpressibleError("Cron cannot add single dates, or leave them out.")
    start = rule.start or wall_time(trigger.start or frame.added, zone).replace(second=0)
    rule = with_defaults(rule, start)
    counts = rule.interval > 1 or rule.positions or rule.weeks or rule.year_days
    numbers_days = any(nth for _, nth in rule.weekdays) or min(rule.month_days, default=1) < 0
    # Cron would take a weekday or a date, where the rule wants both.
    if counts or numbers_days or (rule.weekdays and rule.month_days):
        raise InexpressibleError("Cron's five fields cannot say its recurrence rule.")
    if rule.frequency > Frequency.DAILY and rule.minutes and rule.hours:
        raise InexpressibleError("Cron would treat its rule differently when the clocks change.")
    weekdays = sorted((day + 1) % 7 for day, _ in rule.weekdays)
    fields = (rule.seconds, rule.minutes, rule.hours, rule.month_days, rule.months, weekdays)
    return " ".join(_ranges(values) or "*" for values in fields)


def _coincide(one: Pattern, other: Pattern) -> bool:
    pairs = ((one.minutes, other.minutes), (one.hours, other.hours), (one.months, other.months))
    return all(set(ours).intersection(theirs) for ours, theirs in pairs) and any(
        is_due_on(one, *day) and is_due_on(other, *day) for day in DAYS_AND_WEEKDAYS
    )
