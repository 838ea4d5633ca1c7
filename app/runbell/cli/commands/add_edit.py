"""Commands that define tasks: add and edit."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import typer

from runbell.cli.commands.autostart import offer_autostart
from runbell.cli.context import (
    All,
    Tags,
    command_line,
    required,
    scheduler_of,
    selectors,
    task_argument,
)
from runbell.cli.interactive_add import ask_for_task
from runbell.cli.task_flags import ACTION_FLAGS, Flags, build_task, read_when, with_flags
from runbell.cli.terminal import complain, say
from runbell.cli.views import moved_credentials, not_running, view_of
from runbell.model.errors import EditConflictError, InputError
from runbell.model.record import TaskRecord, TaskState
from runbell.model.selection import Selector
from runbell.model.task import Task
from runbell.model.when import Notation, When
from runbell.model.wording import counted, listed, uncapitalised
from runbell.scheduler import Scheduler

commands = typer.Typer()

_SAY_WHAT = 'Say what to change. "runbell edit --help" lists the flags.'
_MOST_WARNED_OF = 20

Program = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[-- PROGRAM ARG...]", help='The command to run, after "--". No shell reads it.'
    ),
]


@commands.command()
@with_flags
def add(
    context: typer.Context,
    flags: Flags,
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A name for the new task.")
    ] = None,
    program: Program = None,
    template: Annotated[
        str | None,
        typer.Option(
            "--template",
            rich_help_panel="Template",
            metavar="TEMPLATE",
            help='Make the task from this template. "runbell templates" lists them.',
        ),
    ] = None,
    answers: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            rich_help_panel="Template",
            metavar="KEY=VALUE",
            help="Answer one of the template's questions.",
        ),
    ] = None,
) -> None:
    """Add a task.

    Give it a name, say when it runs, and say what it does: a command after "--", or one flag
    such as --shell. All other flags are optional. With no arguments,
    Runbell asks you questions instead.

    Examples:
      runbell add notes --when "every day at 21:00" -- cp notes.txt notes.bak
      runbell add space --every 1h --shell "df -h >> space.log"
      runbell add tea --at "in 5m" --remind "The tea is ready"
    """
    scheduler, start = scheduler_of(context), None
    if template is not None:
        from runbell.cli.commands.templates import from_template

        if program or any(getattr(flags, flag) is not None for flag in ACTION_FLAGS):
            raise InputError("The template says what the task does. Leave out the other action.")
        start = from_template(template, name, answers or [], flags, scheduler)
        name = start.name
    elif answers:
        raise InputError("--set goes with --template. Give both.")
    if name is None and flags == Flags() and sys.stdin.isatty():
        name, flags = ask_for_task(scheduler)
    if name is None:
        raise InputError('Give the task a name, as in: runbell add backup --cron "0 2 * * *" -- ls')
    said = read_when(name, flags, start, scheduler)
    task = _build(context, name, flags, program, start)
    is_new = scheduler.add(task, paused=flags.paused)
    record = scheduler.task(task.name)
    _report(scheduler, task, said, record, "Added" if is_new else "There is already such a task,")
    if is_new:
        offer_autostart(scheduler.home, record)


@commands.command()
@with_flags
def edit(
    context: typer.Context,
    flags: Flags,
    name: Annotated[str | None, task_argument("[NAME]", "The name of the task.")] = None,
    program: Program = None,
    tags: Tags = None,
    everything: All = False,
    rename: Annotated[
        str | None, typer.Option(metavar="NAME", help="Give the task this new name.")
    ] = None,
) -> None:
    """Change one task, or many.

    Only what you name is changed. A new schedule replaces all of the old one. To remove a limit,
    a condition or a check, give "none" as its value.

    Examples:
      runbell edit notes --when "every day at 22:00"
      runbell edit notes --timeout none
      runbell edit --tagged nightly --retries 2
    """
    if name is None or tags or everything:
        # With no name, the first word of a command has been taken for one.
        words, argv = [name, *(program or ())] if name else [], command_line(context).after_dashes
        chosen = required(selectors(words[: len(words) - len(argv)], tags, everything))
        if rename is not None:
            raise InputError("--rename is for one task, since no two can share a name.")
        _edit_many(scheduler_of(context), chosen, flags, argv)
        return
    scheduler = scheduler_of(context)
    says_nothing = flags == Flags() and not program and rename is None
    new_name = name if rename is None else rename
    while True:
        record = scheduler.task(name)
        # Saving a task as it is moves a password that was stored in it.
        if says_nothing and (not record.task or scheduler.dry_run()(record.task) == record.task):
            raise InputError(_SAY_WHAT)
        said = read_when(new_name, flags, record.task, scheduler)
        task = _build(context, new_name, flags, program, record.task)
        # If somebody else changed it meanwhile, the flags are applied to what they made of it.
        with suppress(EditConflictError):
            scheduler.replace(task, name, version=record.version)
            break
    if flags.paused:
        scheduler.pause(task.name)
    _report(scheduler, task, said, changed := scheduler.task(task.name), "Changed")
    if said and (kept := flags.days.left_alone(said[0].day_rules, task.day_rules)):
        say(f"It keeps its {listed(kept)}. To change that, add: {' none '.join(kept)} none")
    if record.progress.pending_undos and not changed.progress.pending_undos:
        say('Its change stays in force. "runbell undo" takes it back.')


def report_saved(scheduler: Scheduler, record: TaskRecord, verb: str) -> None:
    """Say of a task that was not typed what `add` and `edit` say."""
    if record.task:
        _report(scheduler, record.task, (), record, verb)


def _edit_many(scheduler: Scheduler, chosen: list[Selector], flags: Flags, argv: list[str]) -> None:
    if flags == Flags() and not argv:
        raise InputError(_SAY_WHAT)
    typed: dict[str, Task] = {}

    def change(task: Task) -> Task:
        typed[task.name] = build_task(task.name, flags, argv, task, scheduler)
        return typed[task.name]

    changed = scheduler.edit(change, *chosen, pause=flags.paused)
    tasks = [record.task for record in changed if record.task]
    for task in tasks:
        say(f'Changed "{task.name}".')
    if unchanged := len(typed) - len(tasks):
        say(f"{counted(unchanged, 'task')} needed no change.")
    elif not typed:
        say("There are no tasks.")
    for told in dict.fromkeys(
        t for task in tasks for t in moved_credentials(scheduler, typed[task.name], task)
    ):
        say(told)
    for task in tasks[:_MOST_WARNED_OF]:
        for warning in _warnings(scheduler, task, (), connect=False):
            complain(f'Warning about "{task.name}": {warning}')


def _build(
    context: typer.Context, name: str, flags: Flags, program: list[str] | None, old: Task | None
) -> Task:
    argv, after_dashes = program or [], command_line(context).after_dashes
    if len(argv) > len(after_dashes):
        raise InputError(
            f'"{argv[0]}" was not expected. Put quotes around a value that has spaces, '
            'and "--" before a command.'
        )
    if len(argv) < len(after_dashes):
        raise InputError('Put the task\'s name before "--", and its command after.')
    return build_task(name, flags, argv, old, scheduler_of(context))


def _report(
    scheduler: Scheduler, typed: Task, said: Sequence[When], record: TaskRecord, verb: str
) -> None:
    name, view = record.name, view_of(scheduler)
    if record.task is None:
        return
    say(f'{verb} "{name}": {uncapitalised(record.task.describe_schedule(view.zone))}.')
    for notation in dict.fromkeys(w.notation for w in said if w.notation is not Notation.WORDS):
        say(f"It was read as {notation.words}.")
    if record.state is TaskState.PAUSED:
        say('It is paused until you use "runbell resume".')
    elif due := record.progress.next_due:
        say(f"Next: {view.upcoming(due)}." if due > view.now else "It is due now.")
    for told in view.undo_notes(record):
        say(told)
    if not record.undos_to_come and (undone := view.undo_timing(record.task.action)):
        say(f"It is undone {undone}.")
    if record.state is TaskState.ACTIVE and not scheduler.pid():
        say(not_running(scheduler))
    for told in moved_credentials(scheduler, typed, record.task):
        say(told)
    for warning in _warnings(scheduler, record.task, said):
        complain(f"Warning: {warning}")


def _warnings(
    scheduler: Scheduler, task: Task, said: Sequence[When], *, connect: bool = True
) -> list[str]:
    try:
        found = scheduler.warnings(task, connect=connect)
    except InputError as error:
        # It is stored already, and stays, though it would be refused as a new task.
        found = [str(error)]
    # Advice on how a trigger is spelled is no use to somebody who said it in another way.
    now, zone = scheduler.clock.now(), scheduler.clock.zone()
    of_triggers = {text for when in said for t in when.triggers for text in t.warnings(now, zone)}
    of_words = scheduler.calendars.relevant(task, [text for when in said for text in when.warnings])
    return list(dict.fromkeys([*of_words, *(text for text in found if text not in of_triggers)]))
