"""Commands about named calendars."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from runbell.cli.context import Json, scheduler_of
from runbell.cli.terminal import complain, print_fields, print_json, print_table, say
from runbell.cli.views import moved_credentials
from runbell.model.calendars.calendar import Calendar, Ics
from runbell.model.calendars.record import CalendarRecord
from runbell.model.times import describe_time
from runbell.model.wording import counted, listed_briefly, uncapitalised
from runbell.scheduler import Scheduler

commands = typer.Typer()
calendar = typer.Typer(help="Keep calendars of holidays or hours, for --except and --only.")
commands.add_typer(calendar, name="calendar")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The calendar's name.")]
Texts = list[str] | None


def _flag(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


@calendar.command("set")
def set_calendar(
    context: typer.Context,
    name: Name,
    holidays: Annotated[
        Texts,
        _flag(
            "--holidays",
            "CODE",
            "Include the holidays of a country, a region or a stock exchange, such as US, "
            "DE-BY or XNYS.",
        ),
    ] = None,
    workdays: Annotated[
        Texts,
        _flag(
            "--workdays",
            "CODE",
            "Include the working days of a country, a region or a stock exchange.",
        ),
    ] = None,
    dates: Annotated[
        Texts, _flag("--dates", "DAYS", "Include these days, such as 2027-08-02..2027-08-20.")
    ] = None,
    hours: Annotated[
        Texts, _flag("--hours", "HOURS", 'Include these hours, such as "mon-fri 09:00-17:00".')
    ] = None,
    ics: Annotated[
        Texts,
        _flag(
            "--ics",
            "FILE|URL",
            "Include the events of this .ics calendar. It is read again every day.",
        ),
    ] = None,
    tz: Annotated[
        str | None,
        _flag(
            "--tz",
            "ZONE",
            "The time zone of the calendar. Default: that of each task that uses it.",
        ),
    ] = None,
) -> None:
    """Make a calendar, or replace one.

    The calendar contains all the times that the flags name.
    """
    scheduler = scheduler_of(context)
    old = next((record for record in scheduler.calendars.list() if record.name == name), None)
    users = scheduler.calendars.users(name)
    empty_before = scheduler.calendars.users_without_times(name)
    parts = holidays or (), workdays or (), dates or (), hours or (), list(map(Ics, ics or ()))
    typed = Calendar(name, *parts, tz=None if tz in ("local", "none") else tz)
    scheduler.calendars.set(typed)
    stored = scheduler.calendars.get(name)
    say(f'{"Replaced" if old else "Added"} "{name}": {uncapitalised(stored.describe())}.')
    for each in stored.ics:
        say(f"Read {counted(len(each.events or ()), 'event')} from {each.source}.")
    for told in moved_credentials(scheduler, typed, stored):
        say(told)
    if users:
        say(f"It is in force for {counted(len(users), 'task')}.")
    if emptied := [
        f'"{task}"' for task in sorted(scheduler.calendars.users_without_times(name) - empty_before)
    ]:
        complain(f"Warning: It leaves no time to come for {listed_briefly(emptied, most=10)}.")


@calendar.command("list")
def list_calendars(context: typer.Context, as_json: Json = False) -> None:
    """List the calendars, and the tasks that use them."""
    scheduler = scheduler_of(context)
    records = scheduler.calendars.list()
    if as_json:
        print_json([_json(scheduler, record) for record in records])
    elif records:
        rows = [(r.name, _used_by(scheduler, r, most=3), _summary(r)) for r in records]
        print_table([("NAME", "USED BY", "HOLDS"), *rows])
    else:
        say('There are no calendars. Make one with "runbell calendar set NAME".')


@calendar.command("show")
def show_calendar(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Show what a calendar contains, and when it was last read."""
    scheduler = scheduler_of(context)
    record = scheduler.calendars.record(name)
    if as_json:
        print_json(_json(scheduler, record))
    else:
        print_fields([(label, value) for label, value in _fields(scheduler, record) if value])


@calendar.command("remove")
def remove_calendar(context: typer.Context, name: Name) -> None:
    """Remove a calendar that no task uses."""
    scheduler_of(context).calendars.remove(name)
    say(f'Removed the calendar "{name}".')


def _used_by(scheduler: Scheduler, record: CalendarRecord, most: int) -> str:
    return listed_briefly(scheduler.calendars.users(record.name) or ["-"], most)


def _summary(record: CalendarRecord) -> str:
    if record.calendar is None:
        return str(record.problem)
    is_failing = any(read.problem for read in record.reads.values())
    return record.calendar.describe() + "; the last reading failed" * is_failing


def _fields(scheduler: Scheduler, record: CalendarRecord) -> Iterator[tuple[str, str | None]]:
    shown = record.calendar or Calendar(record.name)
    yield "Name", record.name
    yield "Problem", record.problem
    yield "Holidays", ", ".join(shown.holidays)
    yield "Working days", ", ".join(shown.workdays)
    yield "Dates", "\n".join(shown.dates)
    yield "Hours", "\n".join(shown.hours)
    for ics in shown.ics:
        read = record.read_of(ics.source)
        when = f"read {describe_time(read.at, scheduler.clock.zone())}" if read.at else "imported"
        place = f" on {read.host}" if read.host and scheduler.is_shared else ""
        yield "Events", f"{ics.source}{place}\n{counted(len(ics.events or ()), 'event')}, {when}"
        yield "Problem", read.problem and f"{read.problem} That copy holds."
    yield "Zone", shown.tz or "That of each trigger"
    yield "Used by", _used_by(scheduler, record, most=50)


def _json(scheduler: Scheduler, record: CalendarRecord) -> dict[str, object]:
    shown, zone = record.calendar or Calendar(record.name), scheduler.clock.zone()
    reads = [(ics, record.read_of(ics.source)) for ics in shown.ics]
    return {
        "name": record.name,
        "description": _summary(record),
        **{part: getattr(shown, part) for part in ("holidays", "workdays", "dates", "hours", "tz")},
        "ics": [
            {
                "source": ics.source,
                "events": len(ics.events or ()),
                "read": read.at and read.at.astimezone(zone).isoformat(),
                "host": read.host,
                "problem": read.problem,
            }
            for ics, read in reads
        ],
        "tasks": scheduler.calendars.users(record.name),
        "problem": record.problem,
    }
