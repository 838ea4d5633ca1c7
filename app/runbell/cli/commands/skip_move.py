"""The commands that skip or move one due time, and take that back."""

from datetime import datetime
from typing import Annotated

import typer

from runbell.cli.context import Name, read_due_times, read_time, scheduler_of
from runbell.cli.terminal import say
from runbell.cli.views import view_of
from runbell.model.errors import InputError
from runbell.model.times import describe_time
from runbell.scheduler import Scheduler

commands = typer.Typer()

Due = Annotated[
    str | None,
    typer.Option(
        "--at",
        metavar="TIME",
        help="Choose the run that is due at this time, instead of the next one.",
    ),
]


@commands.command()
def skip(context: typer.Context, name: Name, at: Due = None) -> None:
    """Skip the next run of a task.

    The history records it as skipped.
    """
    scheduler = scheduler_of(context)
    skipped, view = scheduler.skip(name, _read_due(scheduler, name, at)), view_of(scheduler)
    told = f'"{name}" will skip {describe_time(skipped.due, view.zone)}.'
    for due in view.next_times(scheduler.task(name), 1):
        told += f" It is next due {view.upcoming(due)}."
    say(told)


@commands.command()
def move(
    context: typer.Context,
    name: Name,
    to: Annotated[str, typer.Option(metavar="TIME", help="Start the run at this time.")],
    at: Due = None,
) -> None:
    """Move the next run of a task to another time.

    The history still lists it under the time when it was due.
    """
    scheduler = scheduler_of(context)
    moved = scheduler.move(name, read_time(scheduler, to), _read_due(scheduler, name, at))
    view = view_of(scheduler)
    due = describe_time(moved.due, view.zone)
    say(f'The run of "{name}" that is due {due} will start {view.upcoming(moved.time)}.')


@commands.command()
def unskip(context: typer.Context, name: Name, at: Due = None) -> None:
    """Cancel a skip or a move."""
    scheduler = scheduler_of(context)
    restored = scheduler.unskip(name, _read_due(scheduler, name, at))
    say(f'"{name}" is due {view_of(scheduler).upcoming(restored.due)} as usual.')


def _read_due(scheduler: Scheduler, name: str, text: str | None) -> datetime | None:
    """A day alone means the task's one time on that day."""
    if text is None:
        return None
    times = read_due_times(scheduler, name, text)
    if len(times) > 1:
        first = describe_time(times[0], scheduler.clock.zone())
        raise InputError(f'"{name}" is due more than once that day. Add the time, as in "{first}".')
    return times[0]
