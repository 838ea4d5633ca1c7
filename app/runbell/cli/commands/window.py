"""What happens when no command is given: the window opens."""

from functools import partial
from pathlib import Path

import typer

from runbell.cli.context import command_line
from runbell.cli.restarts import keep_window, tell_of_crash
from runbell.engine.qt_import import import_without_hook
from runbell.model.errors import RunbellError, StoreError
from runbell.system.display import has_display
from runbell.system.home import Home
from runbell.system.instance_lock import WindowLock
from runbell.system.logs import log_to_file, never_block_on_printing


def open_window(context: typer.Context, *, hidden: bool) -> None:
    if not has_display():
        raise RunbellError(
            'There is no display to open the window on. Use "runbell serve" to schedule without '
            'one, and "runbell --help" for the commands.'
        )
    folder = command_line(context).folder
    raise typer.Exit(keep_window(folder, partial(_run, folder, hidden=hidden), hidden=hidden))


def _run(folder: Path, follows_crash: bool, *, hidden: bool) -> int:
    import_without_hook()
    from runbell.gui.app.start import open_scheduler, prepare_qt, run_window

    never_block_on_printing()
    try:
        scheduler = open_scheduler(folder)
    except StoreError:
        # An older Runbell's window may be in the way. The user must see it, to quit it.
        if not hidden:
            WindowLock(Home.create(folder)).ask_to_show()
        raise
    log_to_file(scheduler.home)
    if follows_crash:
        # If a logout has taken the display, this ends the process, and nothing is told.
        prepare_qt()
        tell_of_crash(scheduler)
    return run_window(scheduler, hidden=hidden)
