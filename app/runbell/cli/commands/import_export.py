"""The commands that bring schedules in from files, and write them out."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from runbell.cli.context import All, Json, Names, Tags, read_time, scheduler_of, selectors
from runbell.cli.task_flags import Flags, build_task, name_of, with_flags
from runbell.cli.terminal import complain, write_bytes
from runbell.model.actions import Remind, Sql
from runbell.model.conditions import CONDITIONS
from runbell.model.errors import InputError
from runbell.model.policies import POLICIES
from runbell.model.task import Task
from runbell.model.times import DateOrder
from runbell.model.triggers import Cron
from runbell.scheduler import Scheduler
from runbell.transfer.formats.detection import ExportFormat, Format

commands = typer.Typer()

_ROW_FLAGS = {
    *("sql", "db", "param", "max_rows", "min_rows", "all_rows", "exactly_once"),
    *("keep_rows", "undo_at", "undo_after", "tz", "tag"),
    *(policy.field for policy in POLICIES),
    *map(name_of, CONDITIONS),
}
"""Those of the flags of `add` that can hold for every row of a table."""


def _for_table(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Table")


@commands.command("import")
@partial(with_flags, only=_ROW_FLAGS)
def import_files(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="The files to read. - means standard input."),
    ],
    flags: Flags,
    file_format: Annotated[
        Format | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            help="The format of the files, if Runbell does not recognise it.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be imported, but save nothing.")
    ] = False,
    moment: Annotated[
        str | None,
        typer.Option(
            "--after",
            metavar="TIME",
            help="With --dry-run: show the times after this one, instead of after now.",
        ),
    ] = None,
    activate: Annotated[
        bool, typer.Option("--activate", help="Do not pause the imported tasks.")
    ] = False,
    catch_up: Annotated[
        bool,
        typer.Option(
            "--catch-up", help="Let the tasks run once after missed times. Cron skips such times."
        ),
    ] = False,
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The encoding of the files if they are not Unicode, such as cp1250.",
        ),
    ] = None,
    sheet: Annotated[str | None, _for_table("NAME", "Read this sheet of the spreadsheet.")] = None,
    dates: Annotated[
        DateOrder | None,
        _for_table(None, "The order of day and month in a date such as 04/07/2027."),
    ] = None,
    prune: Annotated[
        bool,
        typer.Option("--prune", help="Remove the tasks that a TOML file or table no longer has."),
    ] = False,
    keep_earlier: Annotated[
        bool,
        _for_table(
            None,
            "Keep the tasks of an earlier import that the table no longer has.",
            "--keep-earlier",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Import tasks from files.

    A file can come from cron, systemd, Windows or launchd, or be a table or Runbell's own TOML.

    A table is a .csv, .xlsx or .ods file. Each row becomes a task that runs --sql, where :NAME
    stands for the row's value in that column. The flags shared with "add" apply to these tasks.

    Imported tasks are paused, because their old scheduler may still run them. Tasks from TOML
    keep the state that the file gives them.
    """
    from runbell.cli.import_report import ImportReport
    from runbell.transfer.importing import STANDARD_INPUT, Earlier, policies_of, read_import

    if moment is not None and not dry_run:
        raise InputError("--after is for looking ahead, so it needs --dry-run.")
    if prune and keep_earlier:
        raise InputError("--prune removes the tasks that --keep-earlier keeps. Give one of them.")
    earlier = Earlier.PRUNE if prune else Earlier.KEEP if keep_earlier else None
    scheduler = scheduler_of(context)
    now = scheduler.clock.now() if moment is None else read_time(scheduler, moment)
    row = _what_rows_share(flags, scheduler)
    with _progress(quiet=STANDARD_INPUT in files and sys.stdin.isatty()) as progress:
        found = read_import(
            scheduler,
            files,
            file_format,
            statement=cast("Sql", row.action) if row else None,
            tz=None if flags.tz == "local" else flags.tz,
            dates=dates,
            encoding=encoding,
            sheet=sheet,
            tags=row.tags if row else (),
            policies=policies_of(row) if row else None,
            earlier=earlier,
            now=now,
            progress=progress,
        )
        has_others = not all(item.is_row for item in found.items)
        if has_others and (row or flags.tz not in (None, "local") or dates or keep_earlier):
            raise InputError(
                "--sql, --tz, --dates and --keep-earlier are for CSV files and workbooks. "
                "Import the others apart."
            )
        if prune and not all(item.is_row or item.format is Format.TOML for item in found.items):
            raise InputError(
                "--prune is for Runbell's TOML, CSV files and workbooks. Import the others apart."
            )
        if not (dry_run or found.why_blocked):
            found.save(scheduler, activate, catch_up=catch_up)
    report = ImportReport(scheduler, found, now, dry_run=dry_run, activate=activate)
    if as_json:
        report.print_json()
    else:
        report.print_words()
    raise typer.Exit(any(problem.fatal for problem in found.problems))


@commands.command("export")
def export_tasks(
    context: typer.Context,
    names: Names = None,
    tags: Tags = None,
    everything: All = False,
    file_format: Annotated[
        ExportFormat,
        typer.Option(
            "--format", help="The format to print. A crontab holds only what cron can do."
        ),
    ] = ExportFormat.TOML,
) -> None:
    """Print tasks as TOML or as a crontab.

    With no names, it prints all tasks. The values of secrets are never printed.
    """
    from runbell.transfer.exporting import export

    text, caveats = export(scheduler_of(context), selectors(names, tags, everything), file_format)
    write_bytes(text.encode())
    for caveat in caveats:
        complain(str(caveat))
    # A crontab is expected to fall short, but TOML is relied on to be whole.
    raise typer.Exit(file_format is ExportFormat.TOML and any(c.left_out for c in caveats))


def _what_rows_share(flags: Flags, scheduler: Scheduler) -> Task | None:
    """The task that `add` would make of the flags."""
    if replace(flags, tz=None) == Flags():
        return None
    if flags.sql is None:
        raise InputError(
            "Those flags are for a table, which needs both --sql and --db. Give the statement "
            "with --sql."
        )
    # --tz needs a trigger that has a zone.
    blank = Task("row", Cron("@daily"), Remind("row"))
    return build_task(blank.name, flags, (), blank, scheduler)


@contextmanager
def _progress(*, quiet: bool) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, which is gone when the work is done."""
    from rich.console import Console
    from rich.progress import Progress

    is_shown = sys.stderr.isatty() and not quiet
    with Progress(console=Console(stderr=True), transient=True, disable=not is_shown) as bar:
        step = bar.add_task("Reading", total=None)

        def advance(done: int, total: int) -> None:
            if done < total:
                bar.update(step, description="Checking", completed=done, total=total)
            else:
                bar.remove_task(step)
                bar.add_task("Finishing", total=None)

        yield advance
