"""The table of tasks: those that are in view, in order, and those that are selected."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable
from datetime import datetime, timedelta
from itertools import accumulate, groupby, pairwise
from operator import attrgetter
from typing import Any

from PySide6.QtCore import (
    QByteArray,
    QItemSelection,
    QItemSelectionModel,
    QObject,
    QPoint,
    QRect,
    Qt,
    Signal,
)
from PySide6.QtGui import QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QApplication, QTableView

from runbell.gui import formatting
from runbell.gui.tasks.catalog import (
    SORT_KEYS,
    Catalog,
    Column,
    Entry,
    Group,
    Revision,
    View,
    happened,
)
from runbell.gui.tasks.columns import USUAL_COLUMNS, further_columns
from runbell.gui.tasks.dragging import drag_tasks
from runbell.gui.tasks.kinds import kind_of
from runbell.gui.tasks.standings import Standing
from runbell.gui.theme import Tone, result_style, run_style, task_style
from runbell.gui.widgets.painting import draw_icon
from runbell.gui.widgets.table import PADDING, Cell, CellDelegate, RowModel, RowTable
from runbell.gui.wording import reason_of
from runbell.model.message import worded
from runbell.model.record import RESULTS_KEPT, TaskState
from runbell.model.run import Hold, Run, RunState
from runbell.model.task import Task
from runbell.model.triggers import EventTrigger
from runbell.model.wording import counted, listed_briefly
from runbell.system.clock import Clock

# Up to this many rows are sought one by one. For more, one pass over them all is quicker.
_FEW = 200

_Flag = QItemSelectionModel.SelectionFlag
_SHARING = frozenset({Column.NAME, Column.SCHEDULE, Column.ACTION})
# Widths for each of those, in heights of a line.
_ROOMY_LINES = 16.5
_FEWEST_LINES = 6
_FEWEST_LINES_OF_NAME = 11
_FEWEST_LINES_IF_SCROLLING = 12


class TaskModel(RowModel[Entry]):
    """It filters and sorts by itself: QSortFilterProxyModel takes over a second for 10,000 rows."""

    completed = Signal()
    """The rows that had to wait for the catalog's words are in place."""

    def __init__(self, catalog: Catalog, clock: Clock, parent: QObject | None = None) -> None:
        further = further_columns()
        titles = [
            self.tr("Name"),
            self.tr("Schedule"),
            self.tr("Next run"),
            self.tr("Last result"),
            self.tr("Last ten"),
            self.tr("Timeline"),
            *(column.title for column in further.values()),
        ]
        super().__init__(titles, parent)
        self._further = further
        self._sort_keys = SORT_KEYS | {column: each.sort_key for column, each in further.items()}
        self._catalog = catalog
        self._clock = clock
        self._view: View = Group.ALL
        self._words: list[str] = []
        self._column: int = Column.NAME
        self._is_grouping = True
        self._sort_key: Callable[[Entry], Any] = _first_name
        self._descending = False
        self.awaits_words = False
        """Until the catalog has its words, a search goes by names alone, as does the schedule."""
        catalog.loaded.connect(self._arrange)
        catalog.revised.connect(self._on_revised)
        catalog.worded.connect(self._on_worded)

    def narrow(self, view: View, search: str) -> None:
        """Keep the tasks of `view` that hold every word of `search`."""
        self._view, self._words = view, formatting.folded(search).split()
        self._arrange()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        if column in self._sort_keys:
            self._column, self._descending = column, order is Qt.SortOrder.DescendingOrder
            self._arrange()

    def group(self, is_grouping: bool) -> None:
        """Keep each pipeline's steps in order: together if it sorts by name, and else in a tie."""
        self._is_grouping = is_grouping
        self._arrange()

    def key(self, row: Entry) -> int:
        return row.id

    def place(self, key: Hashable) -> int | None:
        entry = self._catalog.entries.get(key) if isinstance(key, int) else None
        return self._seek(entry) if entry and self._in_view([entry]) else None

    def places(self, ids: Collection[int]) -> list[int]:
        """Of those that are in view, from the top."""
        if len(ids) <= _FEW:
            return sorted(place for place in map(self.place, ids) if place is not None)
        return [place for place, entry in enumerate(self.rows) if entry.id in ids]

    def cell(self, row: Entry, column: int) -> Cell:
        match column:
            case Column.NAME:
                style = task_style(row.record)
                aside = self.tr("acknowledged") if row.record.is_acknowledged else ""
                depth, kind = self._depth(row), kind_of(row.record.task)
                return Cell(row.name, style.icon, style.tone, aside, style.words, depth, kind)
            case Column.SCHEDULE:
                return Cell(row.schedule, aside=row.record.problem or "")
            case Column.NEXT:
                return self._next(row, self._clock.now())
            case Column.LAST:
                return self._last(row, self._clock.now())
            case _ if column in self._further:
                return self._further[column].cell(row)
            case _:
                results = (run_style(state).words for state in row.record.progress.results)
                return Cell("", state=", ".join(results))

    def tip(self, row: Entry, column: int) -> str:
        now, zone, last = self._clock.now(), self._clock.zone(), row.record.last
        if column == Column.NAME:
            kind = kind_of(row.record.task).words
            return f"{self.cell(row, column)}\n{kind}\n{row.action}".strip()
        if column == Column.LAST and (run := next(iter(row.record.running), last)):
            when = formatting.date_time(happened(run), zone, now)
            return f"{when}\n{reason_of(run, zone)}".strip()
        return (column == Column.NEXT and self._tip_of_next(row)) or super().tip(row, column)

    def copied(self, row: Entry, column: int) -> str:
        return row.name if column == Column.NAME else super().copied(row, column)

    def _tip_of_next(self, row: Entry) -> str:
        now, zone = self._clock.now(), self._clock.zone()
        if (files := row.record.progress.files) and files.out_of_reach:
            return worded(files.out_of_reach.why, zone)
        if row.waiting_reason:
            return row.waiting_reason
        if row.undo_due and row.is_undo_next:
            until = formatting.in_sentence(row.undo_due, zone, now)
            return self.tr("Its change is in force until {0}").format(until)
        if row.standing and row.standing.waits_for:
            return self.tr("It waits for {0}").format(_awaited(row.standing, most=10))
        if row.expected:
            told = self.tr("When the steps before it have ended, from {0}")
            return told.format(formatting.in_sentence(row.expected, zone, now))
        return formatting.date_time(row.next_due, zone, now) if row.next_due else ""

    def _depth(self, entry: Entry) -> int:
        """A step is indented only under its own pipeline, and never under a stranger."""
        if not (entry.standing and self._sort_key is _first_name):
            return 0
        first = self._catalog.entries.get(entry.standing.first_id)
        return entry.standing.depth if first and self._in_view([first]) else 0

    def _next(self, entry: Entry, now: datetime) -> Cell:
        record = entry.record
        if record.failed_undos:
            return Cell(self.tr("Not undone"), "alert", Tone.BAD)
        if entry.undo_due and entry.is_undo_next and not record.waiting:
            rest = formatting.length(max(entry.undo_due - now, timedelta()))
            return Cell(self.tr("In force"), aside=self.tr("for {0}").format(rest))
        if record.state is TaskState.PAUSED:
            until = record.progress.paused_until
            rest = self.tr("for {0}").format(formatting.length(until - now)) if until else ""
            return Cell(self.tr("Paused"), aside=rest)
        if (files := record.progress.files) and (away := files.out_of_reach):
            words = self.tr("No folder") if away.is_absent else self.tr("Cannot read folder")
            return Cell(words, "folder-alert-outline", Tone.WARNING)
        wait = self._wait(record.waiting[0], record.task, now) if record.waiting else ""
        if count := record.files_to_go:
            return Cell(self.tr("{0} to go").format(counted(count, "file")), aside=wait)
        return Cell(self.tr("Waiting"), aside=wait) if record.waiting else self._coming(entry, now)

    def _coming(self, entry: Entry, now: datetime) -> Cell:
        record = entry.record
        if back := entry.snooze_end:
            return Cell(formatting.ahead(back, now), aside=self.tr("snoozed"))
        if record.progress.reminder and record.state is TaskState.DONE:
            return Cell(self.tr("Unanswered"))
        if entry.standing and entry.standing.waits_for:
            return Cell(self.tr("After {0}").format(_awaited(entry.standing, most=1)))
        if entry.expected:
            return Cell(formatting.ahead(entry.expected, now), aside=self.tr("or later"))
        if entry.next_due:
            return Cell(formatting.ahead(entry.next_due, now), aside=self._why_then(entry))
        if entry.standing and entry.standing.only_on_failure:
            return Cell(self.tr("On a failure"))
        triggers = record.task.triggers if record.task else ()
        if events := [trigger for trigger in triggers if isinstance(trigger, EventTrigger)]:
            # On request is true of any task, so it is said only if nothing else is.
            return Cell(max(events, key=lambda event: event.queues_runs).labels.brief)
        return Cell("", aside=self.tr("Done") if record.state is TaskState.DONE else "–")

    def _why_then(self, entry: Entry) -> str:
        """Where the next run is not the one that its schedule would give."""
        progress, due = entry.record.progress, entry.next_due
        if due is None or not entry.has_plans:
            return ""
        if any(each.to == due for each in progress.overrides_to_come):
            return self.tr("moved")
        if any(each.start < due for each in progress.pauses_to_come):
            return self.tr("after a pause")
        skips = (each for each in progress.overrides_to_come if each.due < due and not each.to)
        return self.tr("after a skip") if any(skips) else ""

    def _wait(self, run: Run, task: Task | None, now: datetime) -> str:
        if run.is_in_blackout:
            return self.tr("excluded time")
        if run.not_before and run.hold is Hold.DATE:
            return self.tr("for you")
        if run.not_before and run.hold is not Hold.WORKER:
            return formatting.length(run.not_before - now)
        if run.hold is Hold.WORKER:
            return self.tr("for a worker")
        if run.awaits_lock:
            return self.tr("lock: {0}").format(run.lock)
        if run.hold is Hold.SCHEDULER:
            return self.tr("for its host")
        if run.hold is Hold.KEYRING:
            return self.tr("for the keyring")
        if run.hold is Hold.FUNCTION:
            return self.tr("for its application")
        briefs = {need.labels.brief for need in task.needs if need.hold is run.hold} if task else ()
        return " or ".join(sorted(briefs))

    def _last(self, entry: Entry, now: datetime) -> Cell:
        running = entry.record.running
        run = running[0] if running else entry.record.last
        if run is None:
            return Cell("", aside=self.tr("Not run yet"))
        style, when = result_style(run), happened(run)
        remark = self.tr("unusual") if run.is_unusual else ""
        if running:
            since = self.tr("for {0}").format(formatting.length(now - when))
            return Cell(style.words, style.icon, style.tone, since, remark)
        # One file's success says nothing of another's.
        if (failed := entry.record.progress.failed_files) and run.state is RunState.SUCCEEDED:
            style, when = run_style(RunState.FAILED), max(failed.values())
            words = self.tr("1 file failed") if len(failed) == 1 else self.tr("{0} files failed")
            return Cell(
                words.format(len(failed)), style.icon, style.tone, formatting.ago(when, now)
            )
        if (result := entry.record.last_result) and result is not run.state:
            style = run_style(result)
            return Cell(style.words, style.icon, style.tone, self.tr("then skipped"))
        is_remarked = remark and run.state is RunState.SUCCEEDED
        aside = remark if is_remarked else formatting.ago(when, now)
        return Cell(style.words, style.icon, style.tone, aside)

    def _on_worded(self) -> None:
        if self.awaits_words:
            self._arrange()
            self.completed.emit()

    def _on_revised(self, revisions: list[Revision]) -> None:
        if len(revisions) > _FEW:
            self._arrange()
        elif any(self._position(old) != self._position(new) for old, new in revisions):
            self._move(revisions)
        else:
            for entry in self._in_view(new for _, new in revisions if new):
                self.update_row(self._seek(entry), entry)

    def _move(self, revisions: list[Revision]) -> None:
        with self._rearrangement():
            for entry in self._in_view(old for old, _ in revisions if old):
                del self.rows[self._seek(entry)]
            for entry in self._in_view(new for _, new in revisions if new):
                self.rows.insert(self._seek(entry), entry)

    def _position(self, entry: Entry | None) -> tuple[object, object] | None:
        """All that decides where it stands, or None if it is out of view."""
        if entry is None or not self._in_view([entry]):
            return None
        return self._sort_key(entry), self._tie_key(entry)

    def _tie_key(self, entry: Entry) -> tuple[str, int, int]:
        return entry.grouped_key if self._is_grouping else (entry.name_key, entry.id, 0)

    def _seek(self, entry: Entry) -> int:
        """Where it stands, or would stand."""
        return bisect_left(self.rows, True, key=lambda row: not self._precedes(row, entry))

    def _precedes(self, one: Entry, other: Entry) -> bool:
        first, second = self._sort_key(one), self._sort_key(other)
        if first == second:
            return self._tie_key(one) < self._tie_key(other)
        return bool(first > second if self._descending else first < second)

    def _in_view(self, entries: Iterable[Entry]) -> list[Entry]:
        view = self._view
        kept = [entry for entry in entries if view in entry.views]
        for word in self._words:
            if self.awaits_words:
                kept = [entry for entry in kept if word in formatting.folded(entry.name)]
            else:
                kept = [entry for entry in kept if word in entry.searchable]
        return kept

    def _arrange(self) -> None:
        needs_words = bool(self._words) or self._column == Column.SCHEDULE
        self.awaits_words = needs_words and not self._catalog.ask_for_words()
        column = self._column
        if self.awaits_words and column == Column.SCHEDULE:
            column = Column.NAME
        is_by_first_name = self._is_grouping and column == Column.NAME
        self._sort_key = _first_name if is_by_first_name else self._sort_keys[column]
        rows = self._in_view(self._catalog.by_name)
        if self._is_grouping and self._catalog.has_pipelines:
            rows.sort(key=attrgetter("grouped_key"))
        if self._descending or column != Column.NAME:
            # Ties stay in order of name, whichever way it sorts.
            rows.sort(key=self._sort_key, reverse=self._descending)
        self.set_rows(rows)


def _first_name(entry: Entry) -> str:
    return entry.standing.first_key if entry.standing else entry.name_key


def _awaited(standing: Standing, most: int) -> str:
    return listed_briefly(standing.waits_for, most)


class Selection(QItemSelectionModel):
    """Follows tasks by id when rows move. Qt would follow each cell, which takes seconds."""

    changed = Signal()

    def __init__(self, model: TaskModel) -> None:
        super().__init__(model, model)
        self._model = model
        self._held: set[int] | None = None
        self.selectionChanged.connect(self._on_selection_changed)
        model.rearranging.connect(self._on_rearranging)
        model.rearranged.connect(self._on_rearranged)

    def entries(self) -> list[Entry]:
        rows, selection = self._model.rows, self.selection()
        spans = (selection.at(number) for number in range(selection.count()))
        return [entry for span in spans for entry in rows[span.top() : span.bottom() + 1]]

    def pick(self, task_id: int) -> bool:
        """Select just this task, and say whether it is in view."""
        place = self._model.place(task_id)
        if place is not None:
            self.setCurrentIndex(self._model.index(place, 0), _Flag.ClearAndSelect | _Flag.Rows)
        return place is not None

    def step_aside(self) -> None:
        """Put the cursor above the selected tasks, so that it keeps its place when they go."""
        selection = self.selection()
        top = min((selection.at(number).top() for number in range(selection.count())), default=0)
        self.setCurrentIndex(self._model.index(top - 1, 0), _Flag.NoUpdate)

    def _on_selection_changed(self) -> None:
        if self._held is None:
            self.changed.emit()

    def _on_rearranging(self) -> None:
        self._held = {entry.id for entry in self.entries()}
        self._set(QItemSelection())

    def _on_rearranged(self) -> None:
        held = self._held or set()
        places = self._model.places(held)
        self._set(self._spans(places))
        self._held = None
        if len(places) < len(held):
            self.changed.emit()

    def _set(self, selection: QItemSelection) -> None:
        # The views repaint whole after a change of layout, and need not work out what differs.
        self.blockSignals(True)
        self.select(selection, _Flag.ClearAndSelect)
        self.blockSignals(False)

    def _spans(self, places: Iterable[int]) -> QItemSelection:
        selection, index, last = QItemSelection(), self._model.index, self._model.columnCount() - 1
        for _, neighbours in groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
            rows = [place for _, place in neighbours]
            selection.select(index(rows[0], 0), index(rows[-1], last))
        return selection


class TaskTable(RowTable):
    columns_chosen = Signal()

    def __init__(self, model: TaskModel, selection: Selection) -> None:
        super().__init__(model, self.tr("Tasks"))
        self.chosen = USUAL_COLUMNS
        self._selection = selection
        self._pressed: QPoint | None = None
        """Where a drag may begin."""
        self.setSelectionModel(selection)
        self.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.setItemDelegateForColumn(Column.RECENT, _ResultStrip(model, self))
        self.horizontalHeader().setStretchLastSection(False)
        self.horizontalHeader().setSectionsMovable(True)
        self.horizontalHeader().setSectionsClickable(True)
        self.sortByColumn(Column.NAME, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self._size_columns()
        self._share_width()

    def choose(self, columns: Iterable[Column]) -> None:
        """Show these beside the name. It never stays sorted by one that has been taken away."""
        self.chosen = frozenset({Column.NAME, *columns}) - {Column.LANE}
        if self.horizontalHeader().sortIndicatorSection() not in self.chosen:
            self.sortByColumn(Column.NAME, Qt.SortOrder.AscendingOrder)
        self._share_width()
        self.columns_chosen.emit()

    def save_choice(self) -> QByteArray:
        """The header's own state cannot tell a column that is unwanted from one that gave way."""
        return QByteArray(" ".join(column.name for column in sorted(self.chosen)).encode())

    def restore_choice(self, saved: QByteArray) -> bool:
        names = bytes(saved.data()).split()
        self.choose(column for column in Column if column.name.encode() in names)
        return True

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_width()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        point = event.position().toPoint()
        is_plain = event.button() is Qt.MouseButton.LeftButton and not event.modifiers()
        self._pressed = point if is_plain and self.indexAt(point).isValid() else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Qt's own dragging asks about each selected cell at each move, which takes seconds."""
        if self._pressed is None or Qt.MouseButton.LeftButton not in event.buttons():
            super().mouseMoveEvent(event)
            return
        distance = (event.position().toPoint() - self._pressed).manhattanLength()
        if distance >= QApplication.startDragDistance():
            self._pressed = None
            if records := [entry.record for entry in self._selection.entries()]:
                drag_tasks(self, records)

    def _share_width(self) -> None:
        """The columns of words share what the others leave, in the proportion that they have.

        Where that would cut most of their words, the last results give way.
        """
        line, sharing = self.fontMetrics().height(), sorted(self.chosen & _SHARING)
        for column in set(Column) - {Column.RECENT}:
            self.setColumnHidden(column, column not in self.chosen)
        fixed = self.chosen - _SHARING - {Column.RECENT}
        room = self.viewport().width() - sum(map(self.columnWidth, fixed))
        strip = RESULTS_KEPT * _mark_size(self) + 2 * PADDING
        has_room = room - strip >= line * _ROOMY_LINES * len(sharing)
        self.setColumnHidden(Column.RECENT, not (has_room and Column.RECENT in self.chosen))
        room -= self.columnWidth(Column.RECENT)
        if self.chosen <= USUAL_COLUMNS:
            self._divide(max(room, line * _FEWEST_LINES * len(sharing)), sharing)
            return
        # Further columns take their room from the others first. Names are worth scrolling for.
        name, others = line * _FEWEST_LINES_OF_NAME, [c for c in sharing if c != Column.NAME]
        if room < name + line * _FEWEST_LINES * len(others):
            room = line * _FEWEST_LINES_IF_SCROLLING * len(sharing)
        self._divide(room, sharing)
        if self.columnWidth(Column.NAME) < name:
            self.setColumnWidth(Column.NAME, name)
            self._divide(room - name, others)

    def _divide(self, room: int, sharing: Collection[Column]) -> None:
        widths = list(map(self.columnWidth, sharing))
        edges = [round(room * edge / sum(widths)) for edge in accumulate(widths, initial=0)]
        for column, (left, right) in zip(sharing, pairwise(edges), strict=True):
            self.setColumnWidth(column, right - left)

    def _size_columns(self) -> None:
        metrics = self.fontMetrics()
        widths = {
            Column.NAME: 290,
            Column.SCHEDULE: 330,
            Column.NEXT: metrics.horizontalAdvance("Waiting  for a worker"),
            Column.LAST: metrics.horizontalAdvance("Succeeded 48 min ago") + metrics.height() + 9,
            Column.RECENT: RESULTS_KEPT * _mark_size(self),
            **{column: each.width * metrics.height() for column, each in further_columns().items()},
        }
        for column, width in widths.items():
            self.setColumnWidth(column, width + 2 * PADDING)


class _ResultStrip(CellDelegate):
    """The last results, with the newest on the right."""

    def paint_content(self, painter: QPainter, area: QRect, row: Entry, column: int) -> None:
        size = _mark_size(self._table)
        room = min((area.width() - PADDING) // size, RESULTS_KEPT)
        results = row.record.progress.results[-room:]
        x, y = area.x() + PADDING + size // 2, area.center().y() + 1
        for slot, state in enumerate(results, room - len(results)):
            style = run_style(state)
            draw_icon(painter, x + slot * size, y, size, style.icon, style.tone)


def _mark_size(table: QTableView) -> int:
    return table.fontMetrics().height() - 2
