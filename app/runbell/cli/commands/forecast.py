"""The command that lists the times to come, with those that are left out."""

from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from runbell.cli.context import Json, read_end, read_time, scheduler_of, task_argument
from runbell.cli.terminal import complain, print_json, print_table, say
from runbell.cli.views import view_of
from runbell.model.times import describe_time
from runbell.model.wording import listed_briefly
from runbell.planning.occurrences import MOST_LISTED, Occurrence

commands = typer.Typer()


@commands.command()
def forecast(
    context: typer.Context,
    names: Annotated[list[str] | None, task_argument("[NAME...]", "List only these tasks.")] = None,
    since: Annotated[
        str | None,
        typer.Option("--from", metavar="TIME", help="Begin the list at this time. Default: now."),
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="End the list at this time. Default: one week later."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the coming runs, also those that will be skipped."""
    scheduler = scheduler_of(context)
    start = None if since is None else read_time(scheduler, since)
    end = None if to is None else read_end(scheduler, to)
    found = scheduler.forecast(*names or (), start=start, end=end, limit=MOST_LISTED + 1)
    listed, view = found[:MOST_LISTED], view_of(scheduler)
    if as_json:
        print_json(
            [
                {
                    "task": each.task,
                    "due": view.iso(each.due),
                    "starts": view.iso(each.starts),
                    "reason": each.reason,
                    "after": each.after,
                }
                for each in listed
            ]
        )
    elif listed:
        rows = [("TASK", "DUE", "STARTS", "REASON")]
        for each in listed:
            starts = _starts(each, view.zone)
            rows.append((each.task, describe_time(each.due, view.zone), starts, each.reason or ""))
        print_table(rows)
    else:
        say("Nothing is due in that range.")
    if len(found) > MOST_LISTED:
        rest = describe_time(found[-1].due, view.zone)
        complain(f'These are the first {MOST_LISTED:,}. For the rest, use --from "{rest}".')


def _starts(each: Occurrence, zone: ZoneInfo) -> str:
    """Nobody knows how long the steps before it will take."""
    if each.starts is None:
        return "-"
    time = describe_time(each.starts, zone)
    if not each.after:
        return time
    parents = listed_briefly([f'"{name}"' for name in each.after], most=3)
    return f"after {parents}" if each.starts == each.due else f"after {parents}, from {time}"
