"""The command that runs the due times of a past range."""

import threading
from collections.abc import Callable
from typing import Annotated

import typer

from runbell.cli.context import Json, Name, read_range, scheduler_of
from runbell.cli.terminal import complain, print_json, say
from runbell.cli.views import not_running, view_of
from runbell.model.run import RunState
from runbell.model.times import describe_time
from runbell.model.wording import counted
from runbell.scheduler import Scheduler
from runbell.system.native import ending_signals
from runbell.system.signals import handling

commands = typer.Typer()


@commands.command()
def backfill(
    context: typer.Context,
    name: Name,
    since: Annotated[str, typer.Option("--from", metavar="TIME", help="The start of the period.")],
    to: Annotated[
        str, typer.Option(metavar="TIME", help="The end of the period, which is included.")
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the times, but do not run them.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Run even if the history of that period has been deleted, so that a time may run "
            "twice.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Run a task for each of its due times in a past period.

    The oldest time runs first. Times that have already succeeded are not run again. A day with no
    time is a day in the task's time zone.
    """
    scheduler = scheduler_of(context)
    start, end = read_range(scheduler, name, since, to, past=True)
    times = scheduler.backfill(name, start, end, dry_run=dry_run, force=force)
    view, told = view_of(scheduler), f'{counted(len(times), "due time")} of "{name}"'
    if as_json:
        print_json({"count": len(times), "times": list(map(view.iso, times))})
    elif dry_run:
        say(f"Would backfill {told}.")
        for time in times:
            say(describe_time(time, view.zone))
    else:
        say(f"Backfilling {told}.")
    # Nothing else may be printed beside the JSON.
    if not (dry_run or scheduler.pid() or _run_here(scheduler, name, complain if as_json else say)):
        raise typer.Exit(1)


def _run_here(scheduler: Scheduler, name: str, tell: Callable[[str], None]) -> bool:
    """Say whether each time that ran has succeeded. A signal stops the rest."""
    interrupted, states = threading.Event(), {}
    with handling(ending_signals(), interrupted.set):
        try:
            for run in scheduler.run_backfill(name, cancel=interrupted):
                states[run.due] = run.state
                due = describe_time(run.due, scheduler.clock.zone())
                tell(f"{due}: {run.state.words}. {run.reason or ''}".rstrip())
            if interrupted.is_set():
                complain(f"Stopped, with {counted(scheduler.cancel_backfill(name), 'run')} to go.")
        finally:
            scheduler.stop()
    if waiting := scheduler.task(name).backfill_run:
        complain(waiting.reason or "The rest waits for a scheduler.")
    followers = (f for f in map(scheduler.task, scheduler.followers(name)) if f.waiting)
    for follower in followers if states else ():
        complain(f'"{follower.name}" follows it, and will run once a scheduler is running.')
    if waiting and not scheduler.pid():
        complain(not_running(scheduler))
    return not interrupted.is_set() and set(states.values()) <= {RunState.SUCCEEDED}
