"""The layout of --help: commands and flags in groups, with the most used ones first.

Typer's own layout calls a switch `<bool>`, and leaves a flag's text only a quarter of the line.
"""

import inspect
from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from runbell.cli.conversion import converting_only_if_needed
from runbell.model.wording import listed

COMMAND_GROUPS = {
    "Start here": ("add", "list", "run", "why", "serve"),
    "Change tasks": ("edit", "pause", "resume", "remove", "restore", "revert", "tag", "templates"),
    "See what happened": ("show", "history", "output", "diff", "log", "ack"),
    "Plan times": ("next", "forecast", "skip", "move", "unskip", "backfill", "calendar"),
    "Database changes": ("preview", "changes", "undo"),
    "Reminders": ("reminders", "snooze", "done"),
    "Import and export": ("import", "export", "cron"),
    "Secrets and monitoring": ("secret", "alert", "ping", "metrics"),
    "Control the scheduler": ("status", "stop", "doctor", "autostart", "worker", "confirm-date"),
}
_FLAG_GROUPS = {
    None: "Flags",
    "Table": "Import a table",
    "When": "When it runs",
    "What": "What it does",
    "Template": "Start from a template",
    "Events": "Run on an event",
    "Days": "Limit the dates",
    "Running": "How it runs",
    "Timing": "Late and overlapping runs",
    "Waiting": "Wait before starting",
    "Checking": "Check the result",
    "Telling": "Notifications, tags and notes",
    "SQL": "With --sql",
    "HTTP": "With --http",
}
"""The heading for each `rich_help_panel`, in the order shown."""


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return converting_only_if_needed(super().get_params(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_introduction(self, ctx, formatter)
        _write_parameters(self, formatter)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return converting_only_if_needed(super().get_params(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_introduction(self, ctx, formatter)
        groups = {"Commands": tuple(self.commands)} if ctx.parent else COMMAND_GROUPS
        for heading, names in groups.items():
            _write_section(formatter, heading, [(n, _summary(self.commands[n])) for n in names])
        _write_parameters(self, formatter)
        formatter.write_paragraph()
        formatter.write_text(f'For more about a command, use "{ctx.command_path} COMMAND --help".')


def use_layout(app: typer.Typer) -> None:
    """Give it to the app and to all the commands in it."""
    app.info.cls = Group
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        if group.typer_instance:
            use_layout(group.typer_instance)


def _paragraphs(command: Any) -> list[str]:
    return inspect.cleandoc(command.help).split("\n\n")


def _summary(command: Any) -> str:
    return _paragraphs(command)[0]


def _write_introduction(command: Any, context: Any, formatter: Any) -> None:
    arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
    if isinstance(command, Group):
        arguments.append("COMMAND")
    # Flags go last, but before "--".
    pieces = sorted([*arguments, "[FLAGS]"], key=lambda piece: piece.startswith("[--"))
    formatter.write_usage(context.command_path, " ".join(pieces))
    for paragraph in _paragraphs(command):
        formatter.write_paragraph()
        if paragraph.startswith("Example"):
            formatter.write(f"{paragraph}\n")
        else:
            formatter.write_text(paragraph)


def _write_parameters(command: Any, formatter: Any) -> None:
    arguments, flags = [], defaultdict(list)
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            arguments.append((parameter.metavar, parameter.help))
        else:
            flags[parameter.rich_help_panel].append(_flag_row(parameter))
    _write_section(formatter, "Arguments", arguments)
    for group in sorted(flags, key=list(_FLAG_GROUPS).index):
        _write_section(formatter, _FLAG_GROUPS[group], flags[group])


def _flag_row(flag: Any) -> tuple[str, str]:
    names = ", ".join([*flag.opts, *flag.secondary_opts])
    if flag.is_flag:
        return names, flag.help
    text, choices = flag.help, [str(choice) for choice in flag.type_descriptor.choices or ()]
    if choices and flag.metavar:
        text += f" One of {listed(choices, 'or')}."
    if flag.default not in (None, ""):
        text += f" Default: {flag.default}."
    return f"{names} {flag.metavar or '|'.join(choices)}", text


def _write_section(formatter: Any, heading: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(heading):
            formatter.write_dl(rows, col_max=24)
