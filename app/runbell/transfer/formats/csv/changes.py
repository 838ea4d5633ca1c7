"""Read a table of database changes: a one-off task for each row, all with one statement."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import islice
from pathlib import PurePath
from typing import NamedTuple, Protocol
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from runbell.model.actions import Sql
from runbell.model.errors import InputError, suggestion
from runbell.model.references import escaped
from runbell.model.task import Task
from runbell.model.time_format import STANDARD
from runbell.model.times import DateOrder, given_in
from runbell.model.triggers import At
from runbell.model.wording import counted, listed_briefly, shortened
from runbell.transfer.formats.csv.cell_values import (
    NUMBERS,
    ROUNDED_NUMBER,
    Customs,
    Kind,
    Use,
    ValueColumn,
    agreed,
)
from runbell.transfer.formats.csv.row_times import (
    SPREADSHEET_ERROR,
    RowTime,
    RowTimes,
    TimeCells,
    is_clock,
    is_zone,
)
from runbell.transfer.formats.csv.table import Number, Row, Table, Unusable, folded, too_many_rows
from runbell.transfer.formats.entries import MOST_TASKS, Contents, Entry, digest_of

MARK = re.compile(r"(?<![:\w]):([^\W\d]\w*)")

_ZONE_HEADINGS = ("timezone", "tz", "zone")
_UNDO = "undoat"
_LOOKS = {
    ROUNDED_NUMBER: "a long number that a spreadsheet has rounded",
    re.compile(r"#(N/A|\S+[!?])"): "an error of the spreadsheet's",
}


class Database(Protocol):
    """What is known of the statement's database, and what it can be asked."""

    place: str
    """Tells it from others, and holds no password."""
    parameters: set[str]
    quoted: set[str]
    """The names that look like parameters but stand inside quotes."""

    def imported(self) -> Iterable[Task]: ...

    def uses(self) -> Mapping[str, Use]: ...

    def spellings(self, instants: Collection[datetime]) -> Mapping[datetime, str]: ...


class RowKey(NamedTuple):
    """The parts of the `import_key` of a row's task."""

    batch: str
    """Stands for the statement and the database."""
    row: str
    origin: str
    """Stands for the file and the database. A stored task may lack it."""

    @classmethod
    def of(cls, task: Task) -> "RowKey | None":
        found = re.fullmatch(r"csv:(\w+):([\w:]+)@?(\w*)", task.import_key or "")
        return cls(*found.groups()) if found else None


def identity_of(task: Task) -> str | None:
    """What is the same for an entry each time that it is imported, from whichever file."""
    key = RowKey.of(task)
    return f"csv:{key.batch}:{key.row}" if key else task.import_key


@dataclass
class Changes(Contents):
    batch: str = ""
    origin: str = ""
    named: set[int] = field(default_factory=set)
    """The lines whose name is the user's own, and not made up."""
    unfit: dict[int, str] = field(default_factory=dict)
    """Why an entry must not become a task, by line. One that already is one may stay."""


def read_changes(
    table: Table,
    file: str,
    statement: Sql,
    *,
    settings: Mapping[str, object],
    path: str,
    database: Database,
    now: datetime,
    zone: ZoneInfo,
    dates: DateOrder | None = None,
) -> Changes:
    """`path` tells the file from others, whatever the current folder.

    `settings` are the further fields of each task: its tags and policies.
    """
    header, *rows = islice(table.rows, MOST_TASKS + 2)
    if len(rows) > MOST_TASKS:
        raise too_many_rows(file)
    batch = digest_of((statement.text.rstrip("; \t\r\n").split(), database.place))
    origin = digest_of((path if table.sheet is None else (path, table.sheet), database.place))
    changes = Changes(file, batch=batch, origin=origin[:12])
    for remark in table.remarks:
        changes.remark(*remark)
    columns = _Columns(header, file, statement, database)
    rows = [row for row in rows if not _is_beside_the_table(row, columns, changes)]
    columns.find_parts_of_time(rows)
    cells = ((r.line, c) for r in rows for c in (columns.time_cells(r), columns.undo_cells(r)) if c)
    times = RowTimes(cells, now, zone, dates)
    typed = _typed_rows(rows, columns, times, changes)
    customs = Customs(table.separator, dates or times.dates.order, now, zone)
    _Tasks(changes, statement, database, customs, settings).make(typed)
    if conclusion := times.dates.conclusion():
        changes.remark(*conclusion)
    if _UNDO in columns.headings and not columns.has_undo:
        changes.remark(
            header.line, 'The SQL uses the column "undo at", so it is a value and undoes nothing.'
        )
    if unused := [f'"{shortened(heading, 40)}"' for heading in columns.unused()]:
        noun = "column" if len(unused) == 1 else "columns"
        changes.remark(header.line, f"Nothing uses the {noun} {listed_briefly(unused, 10)}.")
    return changes


class _Columns:
    """Which cells of a row are its time, its name, and each of its parameters."""

    def __init__(self, header: Row, file: str, statement: Sql, database: Database) -> None:
        self._header = header
        self.headings = [folded(cell) for cell in header.cells]
        while not self.headings[-1]:
            self.headings.pop()
        self._places = {heading: place for place, heading in enumerate(self.headings) if heading}
        self._at = "at" if "at" in self._places else "date"
        self._date: str | None = None
        self._time: str | None = None
        self._zone: str | None = None
        marks = defaultdict(list)
        for mark in MARK.findall(statement.text):
            marks[folded(mark)].append(mark)
        self._marked = {mark: place for key, place in self._places.items() for mark in marks[key]}
        wanted = database.parameters | database.quoted
        self._bound = {folded(name) for name in wanted & self._marked.keys()}
        self.has_undo = _UNDO in self._places.keys() - self._bound
        used = {"name", _UNDO, self._at, *self._bound}
        self._unused = {place for heading, place in self._places.items() if heading not in used}
        self._check(f"{file}, line {header.line}", statement, database)

    def find_parts_of_time(self, rows: list[Row]) -> None:
        """Beside an "at" column, one that the statement uses is a value and nothing more."""
        free = self._places.keys() - (self._bound if self._at == "at" else self._bound - {"time"})
        parts = self._places.keys() & {"at", "date", "time", "zone"}
        filled = {h: [cell for row in rows if (cell := self.cell(row, h))] for h in parts}
        if self._at == "at" and "date" in self._places and any(map(is_clock, filled["at"])):
            self._date = "date"
        elif "time" in free and filled["time"]:
            lacks_clock = not all(given_in(cell).clock for cell in filled[self._at])
            self._time = "time" if lacks_clock or any(map(is_clock, filled["time"])) else None
        # Adverts and parcels have zones too.
        if not any(map(is_zone, filled.get("zone", ()))):
            free -= {"zone"}
        self._zone = next((heading for heading in _ZONE_HEADINGS if heading in free), None)
        self._unused -= {self._places[h] for h in (self._date, self._time, self._zone) if h}

    def unused(self) -> list[str]:
        return [self._header.cells[place] for place in sorted(self._unused)]

    def cell(self, row: Row, heading: str) -> str:
        place = self._places.get(heading, len(row.cells))
        return " ".join(row.cells[place].split()) if place < len(row.cells) else ""

    def at(self, row: Row) -> str:
        return self.cell(row, self._at)

    def time_cells(self, row: Row) -> TimeCells:
        others = (self._date, self._time, self._zone)
        return TimeCells(self.at(row), *(heading and self.cell(row, heading) for heading in others))

    def undo_cells(self, row: Row) -> TimeCells | None:
        typed = self.has_undo and self.cell(row, _UNDO)
        return TimeCells(typed, zone=self._zone and self.cell(row, self._zone)) if typed else None

    def refuse_unusable(self, row: Row) -> None:
        for place, cell in enumerate(row.cells[: len(self.headings)]):
            if isinstance(cell, Unusable) and self.headings[place] and place not in self._unused:
                heading = shortened(self._header.cells[place], 40)
                raise InputError(f'The cell under "{heading}" {cell.complaint}')

    def stray_clock(self, row: Row) -> str | None:
        """Why the row must not be due at midnight, if a column that nothing uses has its hour."""
        for place, cell in enumerate(row.cells):
            if place in self._unused and ":" in cell and is_clock(cell):
                return (
                    f'The row has a date alone, and "{cell}" in a column that nothing uses. '
                    'Head that column "time" or, for midnight, write 00:00 after the date.'
                )
        return None

    def values(self, row: Row) -> dict[str, str]:
        """A row may stop short of the columns that the statement has no use for."""
        cells, width = row.cells, len(self.headings)
        mismatch = f"The row has {counted(len(cells), 'cell')}, but the header has {width}."
        if any(cells[width:]):
            raise InputError(f"{mismatch} Put quotes around a value that holds the separator.")
        if any(place >= len(cells) for place in self._marked.values()):
            raise InputError(f"{mismatch} Fill in the rest.")
        return {name: cells[place] for name, place in self._marked.items()}

    def _check(self, where: str, statement: Sql, database: Database) -> None:
        for place, heading in enumerate(self.headings):
            if heading and self._places[heading] != place:
                typed = shortened(self._header.cells[place], 60)
                raise InputError(f'{where}: Two columns are headed "{typed}". Rename one of them.')
        for name in statement.params:
            if name in self._marked:
                raise InputError(f"{where}: Both a column and a parameter give :{name}. Keep one.")
        for name in sorted(database.parameters - {*self._marked, *statement.params}):
            if folded(name) != "at":
                hint = (
                    suggestion(name, self.unused()) or " Add a column or a parameter of that name."
                )
                raise InputError(f"{where}: The SQL uses :{name}, which has no value.{hint}")


def _is_beside_the_table(row: Row, columns: _Columns, changes: Changes) -> bool:
    """A header that comes again, as when files are joined, Markdown's fence, or a comment."""
    if row.cells == ["```"]:
        return True
    if [folded(cell) for cell in row.cells[: len(columns.headings)]] == columns.headings:
        return True
    at, alone = columns.at(row), row.cells[0] if row.cells and not any(row.cells[1:]) else ""
    if any(cell.startswith("#") and not SPREADSHEET_ERROR.fullmatch(cell) for cell in (at, alone)):
        changes.remark(row.line, "It starts with #, so it is left out as a comment.")
        return True
    return False


class _TypedRow(NamedTuple):
    line: int
    name: str
    time: RowTime
    undo: RowTime | None
    values: dict[str, str]


def _typed_rows(
    rows: list[Row], columns: _Columns, times: RowTimes, changes: Changes
) -> list[_TypedRow]:
    typed = []
    for row in rows:
        try:
            if row.mistake:
                raise InputError(row.mistake)
            columns.refuse_unusable(row)
            values, time = columns.values(row), times.read(columns.time_cells(row))
            undo = _undo_time(columns.undo_cells(row), times, time)
        except InputError as error:
            changes.refuse(row.line, str(error))
            continue
        if doubt := time.doubt or (time.is_whole_day and columns.stray_clock(row)):
            changes.unfit[row.line] = doubt
        typed.append(_TypedRow(row.line, columns.cell(row, "name"), time, undo, values))
    return typed


def _undo_time(cells: TimeCells | None, times: RowTimes, change: RowTime) -> RowTime | None:
    if cells is None:
        return None
    try:
        undo = times.read(cells)
    except InputError as error:
        raise InputError(f'Under "undo at": {error}') from None
    if undo.doubt:
        raise InputError(f'Under "undo at": {undo.doubt}')
    if undo.due <= change.due:
        raise InputError(
            f'The row is to be undone at "{undo.typed}", which is not after its time, '
            f'"{change.typed}". Correct one of them.'
        )
    return undo


class _Tasks:
    """Makes each row's task, with its values as the database wants them."""

    def __init__(
        self,
        changes: Changes,
        statement: Sql,
        database: Database,
        customs: Customs,
        settings: Mapping[str, object],
    ) -> None:
        self._settings = settings
        self._changes = changes
        self._statement = statement
        self._database = database
        self._customs = customs
        own = database.parameters - statement.params.keys()
        self._for_instant = sorted(name for name in own if folded(name) == "at")
        self._for_cells = own.difference(self._for_instant)
        self._lines_by_key = defaultdict[str, list[int]](list)
        self._doubted = set[str]()
        self._rounded = set[str]()

    def make(self, rows: list[_TypedRow]) -> None:
        columns = (
            self._value_columns(rows) if rows and (self._for_cells or self._for_instant) else {}
        )
        dues = {row.time.due for row in rows} if self._for_instant else ()
        instants = self._database.spellings(dues) if dues else {}
        values = [self._values(row, columns, instants.get(row.time.due, "")) for row in rows]
        self._replace_offsets(values, columns)
        for row, params in zip(rows, values, strict=True):
            try:
                self._changes.entries.append(Entry(row.line, self._task(row, params)))
            except InputError as error:
                self._changes.refuse(row.line, str(error))
        self._recognise_respelt_rows(columns)

    def _value_columns(self, rows: list[_TypedRow]) -> dict[str, ValueColumn]:
        uses, columns = self._database.uses(), {}
        for name in self._for_cells:
            cells = {row.line: row.values[name] for row in rows}
            columns[name] = ValueColumn(name, cells, uses[name], self._customs)
        for name in self._for_instant:
            if (kind := agreed(uses[name].kinds)) in (*NUMBERS, Kind.BOOLEAN):
                raise InputError(
                    f":{name} is a date and a time, but the database wants {kind.value} there. "
                    "Convert it in the SQL."
                )
            columns[name] = ValueColumn(name, {}, uses[name], self._customs)
        return columns

    def _values(
        self, row: _TypedRow, columns: dict[str, ValueColumn], instant: str
    ) -> dict[str, str]:
        """A name in quotes keeps its value, so that the task is refused for not using it."""
        names = self._for_cells | self._database.quoted
        values = {name: cell for name, cell in row.values.items() if name in names}
        values |= dict.fromkeys(self._for_instant, instant)
        for name in [name for name in values if name in columns]:
            try:
                if name in self._for_instant:
                    values[name] = columns[name].value_of_at(row.time, instant)
                else:
                    values[name] = columns[name].value(values[name])
                self._remark_on_looks(row.line, name, values[name])
                self._remark_on_rounding(row.line, name, row.values.get(name))
            except InputError as error:
                self._changes.unfit.setdefault(row.line, str(error))
        return {name: str(value) for name, value in values.items()}

    def _replace_offsets(self, rows: list[dict[str, str]], columns: dict[str, ValueColumn]) -> None:
        for name, column in columns.items():
            found = [(row, at) for row in rows if (at := column.unreadable_instant(row[name]))]
            spellings = self._database.spellings({at for _, at in found}) if found else {}
            for row, at in found:
                row[name] = spellings[at]

    def _recognise_respelt_rows(self, columns: dict[str, ValueColumn]) -> None:
        """A key is made of cells as typed, but a spreadsheet saves 1.10 as 1.1 the next time."""

        def own_undo_time(task: Task) -> datetime | None:
            undo_at = task.action.undo_at if isinstance(task.action, Sql) else None
            return None if undo_at == self._statement.undo_at else undo_at

        def meaning(task: Task) -> Hashable:
            params = task.action.params if isinstance(task.action, Sql) else {}
            return (
                task.triggers,
                own_undo_time(task),
                frozenset(
                    (name, columns[name].meaning(str(value)) if name in columns else value)
                    for name, value in params.items()
                    if name not in self._for_instant
                ),
            )

        entries = self._changes.entries
        stored = {identity_of(task): task for task in self._database.imported()}
        new = [
            n for n, entry in enumerate(entries) if not stored.pop(identity_of(entry.task), None)
        ]
        earlier = defaultdict[Hashable, list[Task]](list)
        for task in stored.values():
            if (key := RowKey.of(task)) and key.batch == self._changes.batch:
                earlier[meaning(task)].append(task)
        for place in new if earlier else ():
            line, task = entries[place].line, entries[place].task
            if same := earlier[meaning(task)]:
                entries[place] = Entry(line, replace(task, import_key=same.pop().import_key))

    def _task(self, row: _TypedRow, params: dict[str, str]) -> Task:
        statement, times = self._statement, row.time.lasting
        if row.undo:
            statement = replace(statement, undo_at=row.undo.due, undo_after=None)
            times += f" until {row.undo.lasting}"
        if row.name:
            self._changes.named.add(row.line)
        cells = {name: escaped(cell) for name, cell in params.items()}
        task = Task(
            row.name
            or self._made_up_name(
                row.time.due, (params[n] for n in params if n not in self._for_instant)
            ),
            At(row.time.due),
            replace(statement, params={**cells, **statement.params}),
            import_key=self._key(row.line, times, {**row.values, **statement.params}),
        )
        return replace(task, **self._settings).checked()

    def _made_up_name(self, due: datetime, values: Iterable[str]) -> str:
        local = due.astimezone(self._customs.zone)
        words = " ".join([stem_of(self._changes.file), *values])
        printable = "".join(filter(str.isprintable, shortened(words, 60)))
        return f"{printable} {local:%Y-%m-%d} {STANDARD.clock(local.time())}".strip()

    def _key(self, line: int, time: str, values: dict[str, object]) -> str:
        """The same for the same change, whatever its place and name. A twin gets another."""
        changes, key = self._changes, digest_of((time, sorted(values.items())))
        twins = self._lines_by_key[key]
        if twins:
            changes.remark(line, f"Line {twins[0]} makes the same change at the same time.")
        twins.append(line)
        return f"csv:{changes.batch}:{key}:{len(twins)}@{changes.origin}"

    def _remark_on_looks(self, line: int, name: str, value: str) -> None:
        for pattern, looks in _LOOKS.items():
            if len(value) < 40 and name not in self._doubted and pattern.fullmatch(value):
                self._doubted.add(name)
                self._changes.remark(
                    line, f'"{value}" for :{name} is used as typed, but looks like {looks}.'
                )

    def _remark_on_rounding(self, line: int, name: str, cell: str | None) -> None:
        if not isinstance(cell, Number) or name in self._rounded:
            return
        if Decimal(cell.plain) != Decimal(cell.exact):
            self._rounded.add(name)
            self._changes.remark(
                line,
                f"The cells for :{name} are used as the sheet shows them, so {cell.exact} is "
                f"{cell.plain}. To use more digits, show more.",
            )


def stem_of(file: str) -> str:
    """What the made-up names of a file's tasks begin with."""
    return PurePath(file).stem.strip("-")
