"""The command that compares two runs of a task."""

from typing import Annotated

import msgspec
import typer

from runbell.cli.commands.run_stop_output import find_run
from runbell.cli.context import Json, Name, scheduler_of
from runbell.cli.side_by_side import SideBySide
from runbell.cli.terminal import print_fields, print_json, say
from runbell.cli.views import View, view_of
from runbell.model.durations import rough_duration
from runbell.model.times import describe_time
from runbell.model.wording import counted
from runbell.service.comparing import Comparison, Side

commands = typer.Typer()


@commands.command()
def diff(
    context: typer.Context,
    name: Name,
    run_id: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="ID", help="The run to look at. Default: the last one that finished."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="The run to compare it with. Default: the last success before it."
        ),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Show all lines, also those that are the same.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Compare the output of a run with that of the last success.

    Times, and numbers that always differ, are marked ~. What really differs is marked | < or >.
    """
    scheduler = scheduler_of(context)
    new, old = (find_run(scheduler, name, each) if each else None for each in (run_id, against))
    comparison, view = scheduler.compare(name, new, old, fold=not full), view_of(scheduler)
    sides = {"old": comparison.old, "new": comparison.new}
    if as_json:
        runs = {key: view.ran_json(side.run, side.task) for key, side in sides.items()}
        print_json(runs | msgspec.to_builtins(comparison.output))
        return
    print_fields([field for side in sides.values() for field in _fields(side, view)])
    say()
    if rows := comparison.output.rows:
        SideBySide(rows).print(*(f"{s.run.id}, {s.run.state.words}" for s in sides.values()))
        say()
    say(_verdict(comparison))


def _fields(side: Side, view: View) -> list[tuple[str, str]]:
    run = side.run
    took = "" if run.duration is None else f" after {rough_duration(run.duration)}"
    started = describe_time(run.started or run.due, view.zone)
    story = f"Started {started}, and {run.state.predicate}{took}. {run.reason or ''}".rstrip()
    ran = side.task.action.summary() if side.task else "(not on record)"
    return [(f"Run {run.id}", story), ("  ran", ran)]


def _verdict(comparison: Comparison) -> str:
    output = comparison.output
    if not output.rows:
        return "Neither run has any output on record."
    if output.differing:
        verb = "differs" if output.differing == 1 else "differ"
        told = f"{counted(output.differing, 'line')} {verb}."
    else:
        told = "Nothing differs, apart from what always does."
    for side in (comparison.old, comparison.new):
        if side.run.ended and not side.run.output_size:
            told += f" Run {side.run.id} printed nothing, or its output is no longer kept."
    return told + " The output is very long, so only its end was compared." * output.is_partial
