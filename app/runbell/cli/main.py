"""The program's entry point: the commands, and how their errors end."""

import gc
import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from runbell.cli.context import CommandLine, command_line, take_home
from runbell.cli.help import use_layout
from runbell.cli.terminal import complain, say
from runbell.model.errors import InputError, RunbellError
from runbell.model.time_format import take_time_format_from
from runbell.model.zones import trust_tz_variable
from runbell.system.streams import provide_streams
from runbell.system.user_locale import environment_time_format

_ABOUT = """Run commands, database changes, web requests and reminders at set times.

With no command, Runbell opens its window. Tasks start only while the window, its tray icon or
"runbell serve" is running.

Example:
  runbell add hello --when "every day at 9" -- echo "Good morning"
"""
_ALLOCATIONS_PER_COLLECTION = 20_000
_BRIEF_COMMANDS = {"list", "show", "status", "history", "why", "metrics"}
"""They end too soon for a search for cycles to free anything worth its time."""
_MODULES = {
    **dict.fromkeys(("serve", "worker"), "serve_worker"),
    **dict.fromkeys(("status", "doctor"), "status_doctor"),
    **dict.fromkeys(("add", "edit"), "add_edit"),
    "templates": "templates",
    **dict.fromkeys(("pause", "resume", "remove"), "pause_resume_remove"),
    **dict.fromkeys(("skip", "move", "unskip"), "skip_move"),
    **dict.fromkeys(("reminders", "snooze", "done"), "snooze_done"),
    "confirm-date": "confirm_date",
    **dict.fromkeys(("list", "show"), "list_show"),
    **dict.fromkeys(("history", "why", "ack"), "history_why"),
    **dict.fromkeys(("log", "revert", "restore"), "log_revert_restore"),
    "tag": "tag",
    "diff": "diff",
    "metrics": "metrics",
    "next": "next",
    "forecast": "forecast",
    "calendar": "calendar",
    "preview": "preview",
    **dict.fromkeys(("run", "stop", "output"), "run_stop_output"),
    "backfill": "backfill",
    **dict.fromkeys(("changes", "undo"), "changes_undo"),
    **dict.fromkeys(("import", "export"), "import_export"),
    "cron": "cron",
    **dict.fromkeys(("secret", "alert", "ping"), "secret_alert"),
    "autostart": "autostart",
}
"""Each command's module. Building them all takes longer than most take to run."""


def _tell_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        say(f"Runbell {version('runbell')}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option(
        "--version", callback=_tell_version, is_eager=True, help="Print the version of Runbell."
    ),
]


def program(modules: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        help=_ABOUT,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(start)
    for module in modules:
        app.add_typer(import_module(f"runbell.cli.commands.{module}").commands)
    use_layout(app)
    return app


def start(
    context: typer.Context,
    home: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Keep tasks and history in this folder, instead of the usual one."
        ),
    ] = None,
    hidden: Annotated[
        bool, typer.Option("--hidden", help="Start with only the tray icon, and no window.")
    ] = False,
    version: Version = False,
) -> None:
    if home is not None:
        command_line(context).folder = Path(home)
    if context.invoked_subcommand is None:
        from runbell.cli.commands.window import open_window

        open_window(context, hidden=hidden)


def run(arguments: list[str]) -> int:
    """Carry out a command line, and return the exit status."""
    trust_tz_variable()
    take_time_format_from(environment_time_format)
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    after_dashes = arguments[len(options) :]
    home, options = take_home(options)
    if options[:1] == ["help"]:
        options = [*options[1:], "--help"]
    try:
        if request := os.environ.get("_RUNBELL_COMPLETE"):
            from runbell.cli.completion import answer

            answer(request, arguments, lambda words: program(_modules_for(words)))
            return 0
        opens_window = options in ([], ["--hidden"])
        status = program([] if opens_window else _modules_for(options))(
            home + options + after_dashes,
            prog_name="runbell",
            standalone_mode=False,
            obj=CommandLine(after_dashes[1:]),
        )
    except RunbellError as error:
        complain(str(error))
        return 2 if isinstance(error, InputError) else 1
    except ImportError as error:
        from runbell.system.libraries import why_not_imported

        if (explanation := why_not_imported(error)) is None:
            raise
        complain(explanation)
        return 1
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "runbell"
        cause = error.format_message()
        cause += "" if cause.endswith((".", "?")) else "."
        complain(f'{cause} For help, use "{command} --help".')
        return 2
    except UnicodeEncodeError:
        complain("An argument is not valid text in this terminal's encoding.")
        return 2
    except typer.Abort:
        complain("Cancelled. Nothing was changed.")
        return 1
    return int(status or 0)


def main() -> None:
    provide_streams()
    # By default a busy thread keeps the others waiting 5 ms at each step, which delays starts.
    sys.setswitchinterval(0.0005)
    # Commands say what happened in their own words, so the log stays off the terminal.
    logging.getLogger().addHandler(logging.NullHandler())
    # Libraries and tasks are loaded to stay. Searching them for cycles costs a fifth of a command.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    if _BRIEF_COMMANDS.intersection(take_home(sys.argv[1:])[1][:1]):
        gc.disable()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _modules_for(options: list[str]) -> Iterable[str]:
    """Help, Tab and the hint for a misspelt command need them all."""
    if options and options[0] in _MODULES:
        return [_MODULES[options[0]]]
    return dict.fromkeys(_MODULES.values())
