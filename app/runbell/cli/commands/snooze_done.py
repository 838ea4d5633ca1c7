"""The commands that list unanswered reminders, and answer them."""

from typing import Annotated

import typer

from runbell.cli.context import All, Json, Names, Tags, read_time, required, scheduler_of, selectors
from runbell.cli.terminal import print_json, print_table, say
from runbell.cli.views import View, view_of
from runbell.model.durations import parse_duration
from runbell.model.errors import InputError
from runbell.model.record import TaskRecord
from runbell.model.reminder import USUAL_SNOOZE, Reminder
from runbell.model.times import describe_time
from runbell.planning.reminders import waits_for_resume
from runbell.service.reminders import with_reminders

commands = typer.Typer()

_NONE = "No reminder waits for an answer."


@commands.command()
def reminders(context: typer.Context, as_json: Json = False) -> None:
    """List the reminders that you have not marked as done."""
    scheduler = scheduler_of(context)
    found, view = with_reminders(scheduler.tasks()), view_of(scheduler)
    if as_json:
        print_json([_as_json(*each, view) for each in found])
        return
    rows = [["NAME", "SINCE", "TIMES", "SNOOZED UNTIL", "TEXT"]]
    for record, reminder in found:
        end = reminder.snoozed_until
        until = describe_time(end, view.zone, view.now) if end else "-"
        until = "it is resumed" if waits_for_resume(record) else until
        since = describe_time(reminder.since, view.zone, view.now)
        text = " / ".join(reminder.full_text.splitlines())
        rows.append([record.name, since, f"{reminder.count:,}", until, text])
    if found:
        print_table(rows)
    else:
        say(_NONE)


@commands.command()
def snooze(
    context: typer.Context,
    names: Names = None,
    tags: Tags = None,
    everything: All = False,
    length: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="DURATION",
            help="Show them again after this long. Default: 10 minutes.",
        ),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Show them again at this time.")
    ] = None,
) -> None:
    """Hide reminders, and show them again later."""
    chosen, scheduler = required(selectors(names, tags, everything)), scheduler_of(context)
    if length is not None and until is not None:
        raise InputError("Give --for or --until, but not both.")
    wait = USUAL_SNOOZE if length is None else parse_duration(length)
    end = wait if until is None else read_time(scheduler, until)
    records, view = scheduler.reminders.snooze(*chosen, until=end), view_of(scheduler)
    for record, reminder in with_reminders(records):
        back, due = reminder.snoozed_until or view.now, record.progress.next_due
        told = f'Snoozed "{record.name}" until {view.upcoming(back)}.'
        if due and due < back:
            told += f" It is due again before that, {view.upcoming(due)}, and is shown then."
        say(told)
    if not records:
        say(_NONE)
    elif scheduler.pid() is None:
        say("Nothing is scheduling. A reminder comes back only while Runbell is running.")


@commands.command()
def done(
    context: typer.Context, names: Names = None, tags: Tags = None, everything: All = False
) -> None:
    """Mark reminders as done.

    A reminder that repeats is shown again when it is next due.
    """
    chosen, scheduler = required(selectors(names, tags, everything)), scheduler_of(context)
    records = scheduler.reminders.done(*chosen)
    for record in records:
        say(f'Marked the reminder of "{record.name}" as done.')
    if not records:
        say(_NONE)


def _as_json(record: TaskRecord, reminder: Reminder, view: View) -> dict[str, object]:
    return {
        "name": record.name,
        "text": reminder.text,
        "earlier_texts": reminder.earlier_texts,
        "run": f"{record.id}-{reminder.run_number}",
        "since": view.iso(reminder.since),
        "count": reminder.count,
        "snoozed_until": view.iso(reminder.snoozed_until),
    }
