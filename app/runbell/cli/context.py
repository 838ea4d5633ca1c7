"""What the commands share: common arguments, and the scheduler of the home that was named."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, cast
from zoneinfo import ZoneInfo

import typer

from runbell.model.errors import InputError
from runbell.model.log import Via
from runbell.model.selection import AllTasks, Selector, Tagged
from runbell.model.time_format import take_time_format_from
from runbell.model.times import end_of_day, given_in, parse_end, parse_time, start_of_day
from runbell.model.triggers import Frame
from runbell.model.wording import shortened
from runbell.scheduler import Scheduler
from runbell.system.files import absolute
from runbell.system.home import Home

_TAB_SECONDS = 1.5


def offer_names(context: typer.Context) -> list[str]:
    from runbell.store.names import task_names

    return _offered(task_names, context)


def offer_tags(context: typer.Context) -> list[str]:
    from runbell.store.names import tags

    return _offered(tags, context)


def _offered(read: Callable[[Home], list[str]], context: typer.Context) -> list[str]:
    """At a Tab, a store that is missing, slow or unsound just has nothing to offer."""
    found: list[str] = []

    def look() -> None:
        with suppress(Exception):
            found.extend(read(Home(absolute(command_line(context).folder))))

    reader = threading.Thread(target=look, daemon=True)
    reader.start()
    reader.join(_TAB_SECONDS)
    return found.copy()


def task_argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text, autocompletion=offer_names)


Name = Annotated[str, task_argument("NAME", "The name of the task.")]
Names = Annotated[list[str] | None, task_argument("[NAME...]", "The names of the tasks.")]
Tags = Annotated[
    list[str] | None,
    typer.Option(
        "--tagged",
        metavar="TAG",
        help="Choose the tasks that have this tag, instead of naming them. Repeat it to add "
        "the tasks of another tag.",
        autocompletion=offer_tags,
    ),
]
All = Annotated[bool, typer.Option("--all", help="Choose every task, instead of naming them.")]


def _write_for_programs(as_json: bool) -> bool:
    """The sentences in JSON are the same in every locale."""
    if as_json:
        take_time_format_from(None)
    return as_json


Json = Annotated[
    bool, typer.Option("--json", callback=_write_for_programs, help="Print the result as JSON.")
]


@dataclass
class CommandLine:
    after_dashes: list[str]
    """The words that came after "--"."""
    folder: Path = field(default_factory=Home.default_folder)

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler(self.folder, via=Via.COMMAND_LINE)


def command_line(context: typer.Context) -> CommandLine:
    return cast("CommandLine", context.obj)


def scheduler_of(context: typer.Context) -> Scheduler:
    return command_line(context).scheduler


def take_home(options: list[str]) -> tuple[list[str], list[str]]:
    """--home belongs before the command's name, but is welcome after it."""
    for place, word in enumerate(options):
        end = place + 2 if word == "--home" else place + 1
        if word.partition("=")[0] == "--home" and end <= len(options):
            return options[place:end], options[:place] + options[end:]
    return [], options


def selectors(names: list[str] | None, tags: list[str] | None, everything: bool) -> list[Selector]:
    if sum(map(bool, (names, tags, everything))) > 1:
        raise InputError("Names, --tagged and --all each say which tasks are meant. Give only one.")
    return [AllTasks()] if everything else [*(names or ()), *map(Tagged, tags or ())]


def required(chosen: list[Selector]) -> list[Selector]:
    if not chosen:
        raise InputError("Say which tasks are meant: by name, with --tagged TAG, or with --all.")
    return chosen


def read_time(scheduler: Scheduler, text: str, *, past: bool = False) -> datetime:
    return parse_time(text, scheduler.clock.now(), scheduler.clock.zone(), past=past)


def read_end(scheduler: Scheduler, text: str, *, past: bool = False) -> datetime:
    """The end of a range, in which a day with no time is included."""
    if not past:
        return parse_end(text, scheduler.clock.now(), scheduler.clock.zone())
    return _with_its_day(read_time(scheduler, text, past=True), text, scheduler.clock.zone())


def read_range(
    scheduler: Scheduler, name: str, first: str, last: str, *, past: bool = False
) -> tuple[datetime, datetime]:
    """A day with no time is the task's own day, as it is in its `${due}` and its calendars."""
    task, now, here = scheduler.task(name).task, scheduler.clock.now(), scheduler.clock.zone()
    zone = task.zone_of_days(Frame(here, now)) if task else here
    start, end = (
        parse_time(text, now, here if given_in(text).clock else zone, past=past)
        for text in (first, last)
    )
    return start, _with_its_day(end, last, zone)


def _with_its_day(time: datetime, text: str, zone: ZoneInfo) -> datetime:
    day = time.astimezone(zone).date()
    is_a_day = time == start_of_day(day, zone) and not given_in(text).clock
    return end_of_day(day, zone) if is_a_day else time


def read_due_times(
    scheduler: Scheduler, name: str, text: str, *, past: bool = False
) -> list[datetime]:
    """The typed time or, for a day alone, the task's times on that day. There is at least one."""
    start, end = read_range(scheduler, name, text, text, past=past)
    if given_in(text).clock:
        return [start]
    listed = [each for each in scheduler.forecast(name, start=start, end=end) if not each.after]
    times = [each.due for each in listed if each.starts or each.override]
    return times or [listed[0].due if listed else start]


def read_values(typed: list[str]) -> dict[str, str]:
    """What was given to --value."""
    values: dict[str, str] = {}
    for each in typed:
        key, equals, text = each.partition("=")
        if not equals:
            raise InputError(f'--value "{shortened(each, 60)}" has no "=". Write KEY=VALUE.')
        if values.setdefault(key, text) != text:
            raise InputError(f'--value gives "{shortened(key, 60)}" twice. Leave one out.')
    return values
