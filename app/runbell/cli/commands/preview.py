"""The command that shows the rows which a SQL task would change."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from runbell.cli.context import Json, Name, read_values, scheduler_of
from runbell.cli.terminal import print_json, print_table, say
from runbell.model.errors import RunbellError
from runbell.model.wording import counted, shortened
from runbell.model.zones import local_zone, zone_named

if TYPE_CHECKING:
    from runbell.model.changed_rows import ShownRow
    from runbell.preview import Matched, Preview

commands = typer.Typer()


@commands.command("preview")
def show_preview(
    context: typer.Context,
    name: Name,
    limit: Annotated[
        int, typer.Option(min=0, max=100_000, metavar="N", help="Show up to N rows.")
    ] = 100,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Use this value for ${value:KEY} in a parameter."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a SQL task would change, without changing it."""
    from runbell.preview import preview
    from runbell.runners.job import own_zone

    scheduler = scheduler_of(context)
    record = scheduler.task(name)
    if record.task is None:
        raise RunbellError(f"{record.name}: {record.problem}")
    task, zone = record.task, own_zone(record.task)
    due = record.progress.next_due or datetime.now(UTC)
    found = preview(
        scheduler,
        task.action,
        is_one_off=task.is_one_off,
        values=read_values(value or []),
        due=due.astimezone(zone_named(zone) if zone else local_zone()),
        rows=limit,
    )
    if as_json:
        print_json(_preview_json(found))
        return
    for matched in found.matches:
        _print_rows(matched)
    # A row that is deleted has no more to show than that it matches.
    listed = {tuple(map(_cell, row)) for matched in found.matches for row in matched.rows}
    if further := [
        row
        for row in found.changes
        if row.after or tuple(map(_cell, (row.before or {}).values())) not in listed
    ]:
        print_table([["Table", "Row", "Change"], *map(_change_cells, further)])
    for note in found.notes:
        say(note)


def _preview_json(found: "Preview") -> dict[str, object]:
    rows = [
        [dict(zip(matched.columns, row, strict=True)) for row in matched.rows]
        for matched in found.matches
    ]
    statements = [
        {"statement": matched.statement, "count": matched.total, "rows": its_rows}
        for matched, its_rows in zip(found.matches, rows, strict=True)
    ]
    all_rows = [row for its_rows in rows for row in its_rows]
    return {
        "count": found.total,
        "rows": all_rows,
        "changes": [row.as_json() for row in found.changes],
        "statements": statements,
        "notes": found.notes,
    }


def _change_cells(row: "ShownRow") -> list[str]:
    before, after = row.before or {}, row.after or {}
    values = before or after
    key = ", ".join(f"{name} = {_cell(values[name])}" for name in row.key or values)
    if before and after:
        told = ", ".join(f"{n}: {_cell(before[n])} → {_cell(after[n])}" for n in row.changed)
    elif after:
        told = "insert " + ", ".join(f"{n} = {_cell(v)}" for n, v in after.items())
    else:
        told = "delete"
    return [row.table, key, told or "none"]


def _cell(value: object) -> str:
    return "NULL" if value is None else shortened(str(value), 200)


def _print_rows(matched: "Matched") -> None:
    say(f"{shortened(matched.statement, 70)} matches {counted(matched.total, 'row')} now.")
    if matched.rows:
        cells = [list(map(_cell, row)) for row in matched.rows]
        print_table([matched.columns, *cells])
        if more := matched.total - len(matched.rows):
            say(f"… and {more:,} more.")
