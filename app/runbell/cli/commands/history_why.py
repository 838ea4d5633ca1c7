"""The commands that say what ran, what did not and why, and that acknowledge a failure."""

from itertools import islice
from typing import Annotated

import typer

from runbell.cli.context import (
    All,
    Json,
    Name,
    Names,
    Tags,
    read_due_times,
    read_end,
    read_time,
    required,
    scheduler_of,
    selectors,
)
from runbell.cli.terminal import complain, print_json, print_table, say
from runbell.cli.views import view_of
from runbell.model.run import RunState
from runbell.model.times import describe_time

commands = typer.Typer()


@commands.command()
def history(
    context: typer.Context,
    names: Names = None,
    tags: Tags = None,
    everything: All = False,
    states: Annotated[
        list[RunState] | None,
        typer.Option("--state", metavar="STATE", help="List only runs in this state."),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="List only runs from this time on.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="List only runs up to this time.")
    ] = None,
    search: Annotated[
        str,
        typer.Option(
            metavar="TEXT",
            help="List only runs whose output contains this text. Capitals do not matter.",
        ),
    ] = "",
    limit: Annotated[
        int | None,
        typer.Option(min=0, max=10**12, metavar="N", help="List only the newest N runs."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List past runs, newest first.

    Runs that did not start are listed too, each with its reason.
    """
    scheduler = scheduler_of(context)
    matching = scheduler.find_runs(
        *selectors(names, tags, everything),
        text=search,
        states=states or (),
        start=None if start is None else read_time(scheduler, start, past=True),
        end=None if end is None else read_end(scheduler, end, past=True),
    )
    found = list(islice(matching, limit))
    runs, view = [each.run for each in found], view_of(scheduler)
    if as_json:
        ran = scheduler.definitions(runs)
        print_json(
            [
                view.ran_json(run, ran.get(run.key)) | ({"line": line} if search else {})
                for run, line in found
            ]
        )
    elif found and search:
        rows = (
            (run.id, run.task, describe_time(run.due, view.zone), run.state.words, line or "")
            for run, line in found
        )
        print_table([("ID", "TASK", "DUE", "STATE", "LINE"), *rows])
    elif found:
        view.print_runs(runs)
    elif limit != 0:
        is_narrowed = states or search or start or end
        say("There are no such runs on record." if is_narrowed else "There are no runs on record.")
    if not as_json and next(matching, None):
        complain(f"There are more than these {len(found):,}. Raise --limit to see them.")


@commands.command()
def why(
    context: typer.Context,
    name: Name,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Explain what happened at this time. A day alone means its first due time.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Explain why a task ran, failed or did not run."""
    scheduler = scheduler_of(context)
    moment = None if at is None else read_due_times(scheduler, name, at, past=True)[0]
    explanation = scheduler.why(name, moment)
    if as_json:
        print_json({"explanation": explanation})
    else:
        say(explanation)


@commands.command()
def ack(
    context: typer.Context,
    names: Names = None,
    tags: Tags = None,
    everything: All = False,
    undo: Annotated[bool, typer.Option("--undo", help="Mark the failure as not seen.")] = False,
) -> None:
    """Mark a failure as seen (acknowledge it).

    The task does not ask for your attention again until something new goes wrong.
    """
    chosen, scheduler = required(selectors(names, tags, everything)), scheduler_of(context)
    changed = scheduler.unacknowledge(*chosen) if undo else scheduler.acknowledge(*chosen)
    for record in changed:
        if undo:
            say(f'"{record.name}" needs attention again.')
        else:
            say(f'Acknowledged "{record.name}". It is quiet until something new goes wrong.')
    changed_names = {record.name for record in changed}
    for name in (name for name in names or () if name not in changed_names):
        say(f'"{name}" {"is not acknowledged" if undo else "has nothing new to acknowledge"}.')
    if not (changed or names):
        say("None of them is acknowledged." if undo else "None of them needs attention.")
