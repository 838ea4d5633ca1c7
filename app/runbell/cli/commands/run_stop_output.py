"""The commands that run a task now, stop it, and print a run's output."""

import re
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer
from msgspec.structs import replace

from runbell.cli.context import Name, read_values, scheduler_of
from runbell.cli.terminal import OutputPrinter, complain, say
from runbell.cli.views import not_running, view_of
from runbell.engine.jobs import StopTimeout
from runbell.model.actions import Process
from runbell.model.errors import InputError
from runbell.model.message import worded
from runbell.model.run import Run, RunState
from runbell.model.times import describe_time
from runbell.model.wording import listed
from runbell.scheduler import Scheduler
from runbell.system.native import ending_signals
from runbell.system.signals import handling

commands = typer.Typer()

RunId = Annotated[
    str | None,
    typer.Option(
        "--run", metavar="ID", help='Choose an earlier run, by its ID in "runbell history".'
    ),
]

_POLL_SECONDS = 0.05


@commands.command("run")
def run_now(
    context: typer.Context,
    name: Name,
    typed_values: Annotated[
        list[str] | None,
        typer.Option(
            "--value", metavar="KEY=VALUE", help="Give the run this value. You can repeat the flag."
        ),
    ] = None,
    again: Annotated[
        bool,
        typer.Option("--again", help="Repeat the last run, with the same due time and values."),
    ] = False,
    run_id: RunId = None,
    alone: Annotated[
        bool, typer.Option("--alone", help="Do not start the tasks that run after this one.")
    ] = False,
    followers: Annotated[
        bool, typer.Option("--followers", help="Also wait for the tasks that run after this one.")
    ] = False,
) -> None:
    """Run a task now, and show its output.

    This works also when no scheduler is running. The exit status is 0 if the run succeeds.
    """
    if run_id and not again:
        raise InputError("--run chooses the run to repeat. Add --again.")
    if alone and followers:
        raise InputError("--alone starts no follower to wait for. Leave out one of the two.")
    scheduler, values = scheduler_of(context), read_values(typed_values or [])
    ask = partial(scheduler.run_now, name, values=values, alone=alone)
    if again:
        earlier = find_run(scheduler, name, run_id) if run_id else None
        ask = partial(scheduler.run_again, name, earlier, values=values, alone=alone)
    printer = _printer_for(scheduler, name)
    run = see_through(scheduler, name, ask, printer)
    _tell_of_end(scheduler, name, _without_reason_in(printer.text_above_errors(), run))
    is_well = run.state is RunState.SUCCEEDED
    if run.state is RunState.STOPPED or not (followers or (again and not scheduler.pid())):
        _tell_of_waiting_followers(scheduler, name, run)
    elif not _see_followers_through(scheduler, run) and followers:
        is_well = False
    if not is_well:
        raise typer.Exit(1)


def _without_reason_in(output: str, run: Run) -> Run:
    """The output of SQL and of the templates' jobs ends with why they failed."""
    reason = (run.reason or "").removeprefix("The database said")
    said, shown = (" ".join(re.findall(r"\w+", text)) for text in (reason, output))
    return replace(run, why=None) if said and said in shown else run


def _tell_of_end(scheduler: Scheduler, name: str, run: Run) -> None:
    for told in view_of(scheduler).undo_notes(scheduler.task(name)):
        complain(told)
        if not scheduler.pid():
            complain(not_running(scheduler))
    if run.is_again:
        due = describe_time(run.due, scheduler.clock.zone())
        complain(f"That was attempt {run.attempt} at the run due {due}.")
    if run.replaces:
        time = describe_time(run.replaces, scheduler.clock.zone())
        is_done = run.state is RunState.SUCCEEDED
        complain(
            f"It will not run again at its time, {time}." if is_done else f"It is still due {time}."
        )
    if run.state is not RunState.SUCCEEDED:
        complain(_with_the_cause_first(run))
        for retry in scheduler.task(name).waiting:
            if retry.due == run.due:
                complain(f"Attempt {retry.attempt}: {retry.reason}")
    elif sys.stderr.isatty():
        # A script has the exit status, but a person cannot tell success from silence.
        complain(f'"{name}": {run.state.words}.')


def _with_the_cause_first(run: Run) -> str:
    if run.since_success is None:
        return _how_it_stands(run)
    verdict = f'"{run.task}": {run.state.words}.'
    if run.since_success.comes_first:
        return f"{run.what_changed}\n{verdict} {run.reason or ''}".rstrip()
    return f"{worded(run.why_and_what_changed)}\n{verdict}"


def _how_it_stands(run: Run) -> str:
    why = run.why_and_what_changed or run.why_stop or ""
    if why and run.state is RunState.WAITING:
        # The reason for a wait says itself that the run is waiting.
        return f'"{run.task}": {worded(why)}'
    return f'"{run.task}": {run.state.words}. {worded(why)}'.rstrip()


def _tell_of_waiting_followers(scheduler: Scheduler, name: str, run: Run) -> None:
    followers = () if scheduler.pid() else map(scheduler.task, scheduler.followers(name))
    waiting = [f for f in followers if any(run.id in each.parents for each in f.waiting)]
    for follower in waiting:
        complain(f'"{follower.name}" follows it, and will run once a scheduler is running.')
    if waiting:
        complain("To run a whole pipeline with no scheduler, add --followers.")


def _see_followers_through(scheduler: Scheduler, first: Run) -> bool:
    """Say how each later step ends, and return whether all succeeded. A signal stops them."""
    interrupted, last_of_task = threading.Event(), {}
    with handling(ending_signals(), interrupted.set):
        try:
            for step in scheduler.run_followers(first, cancel=interrupted):
                if step.is_open and interrupted.is_set():
                    scheduler.stop_run(step.task, step)
                    last_of_task[step.task] = _await_end(scheduler, step)
                else:
                    last_of_task[step.task] = step
                complain(_how_it_stands(last_of_task[step.task]))
        finally:
            scheduler.stop()
    if any(step.is_open for step in last_of_task.values()) and not scheduler.pid():
        complain(not_running(scheduler))
    names = {name for task in (first.task, *last_of_task) for name in scheduler.followers(task)}
    joins = [scheduler.task(name) for name in sorted(names - last_of_task.keys())]
    for join in (join for join in joins if join.awaited_parents):
        awaited = listed(f'"{parent}"' for parent in join.awaited_parents)
        complain(f'"{join.name}" is waiting for {awaited}.')
    return all(step.state is RunState.SUCCEEDED for step in last_of_task.values())


def see_through(
    scheduler: Scheduler, name: str, ask: Callable[[], Run], printer: OutputPrinter | None = None
) -> Run:
    """Ask for a run and wait for its end. A signal stops it."""
    interrupted = threading.Event()
    with handling(ending_signals(), interrupted.set):
        run = ask()
        try:
            run = _follow_output(scheduler, run, printer, interrupted)
        finally:
            if run.is_open:
                scheduler.stop_run(name, run)
                run = _await_end(scheduler, run)
            scheduler.stop()
    return run


def find_run(scheduler: Scheduler, name: str, run_id: str) -> Run:
    for run in scheduler.runs(name):
        if run.id == run_id:
            return run
    raise InputError(f'"{name}" has no run {run_id} on record. "runbell history" lists them.')


@commands.command()
def stop(context: typer.Context, name: Name) -> None:
    """Stop a running task, and every process that it started."""
    scheduler = scheduler_of(context)
    runs = [_await_end(scheduler, run) for run in scheduler.stop_run(name)]
    if not runs:
        say(f'"{name}" is not running.')
    elif any(run.is_open for run in runs):
        say(f'"{name}" has been asked to stop, but has not ended yet.')
    elif all(run.state in (RunState.SUCCEEDED, RunState.FAILED) for run in runs):
        say(f'"{name}" ran to its end before it could be stopped.')
    else:
        say(f'Stopped "{name}".')


def _await_end(scheduler: Scheduler, run: Run) -> Run:
    timeout = StopTimeout()
    timeout.begin()
    while (run := scheduler.refresh(run)).is_open and timeout.seconds_left():
        threading.Event().wait(_POLL_SECONDS)
    return run


@commands.command()
def output(
    context: typer.Context,
    name: Name,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing new output until the run ends.")
    ] = False,
    run_id: RunId = None,
) -> None:
    """Print the output of a task's last run."""
    scheduler = scheduler_of(context)
    if run_id:
        run: Run | None = find_run(scheduler, name, run_id)
    else:
        run = next((run for run in scheduler.runs(name) if run.started), None)
    if run is None:
        complain(f'"{name}" has not run yet.')
        return
    ran, now = scheduler.definitions([run]).get(run.key), scheduler.task(name).task
    if ran and not (now and now.action.summary() == ran.action.summary()):
        complain(f"The task has been changed since. This run ran: {ran.action.summary()}")
    if follow:
        _follow_output(scheduler, run, _printer_for(scheduler, name), threading.Event())
    else:
        _printer_for(scheduler, name).write(scheduler.output(run), last=True)


def _follow_output(
    scheduler: Scheduler, run: Run, printer: OutputPrinter | None, interrupted: threading.Event
) -> Run:
    """Show the output as it comes, until the run ends or we are interrupted."""
    shown, told = 0, None
    while True:
        if printer:
            data = scheduler.output(run, shown)
            shown += len(data)
            printer.write(data, last=not run.is_open)
        if run.state is RunState.WAITING and run.reason not in (None, told):
            complain(told := str(run.reason))
        if not run.is_open or interrupted.wait(_POLL_SECONDS):
            return run
        run = scheduler.refresh(run)


def _printer_for(scheduler: Scheduler, name: str) -> OutputPrinter:
    """A program may colour its own output. What Runbell printed for a task is only text."""
    task = scheduler.task(name).task
    return OutputPrinter(styled=task is not None and isinstance(task.action, Process))
