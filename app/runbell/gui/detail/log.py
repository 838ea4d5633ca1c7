"""Who did what to a task, beside any of its versions and the way back to that."""

from collections.abc import Iterator
from functools import partial
from zoneinfo import ZoneInfo

import msgspec
from PySide6.QtCore import QCoreApplication, QObject, QSignalBlocker, Qt, Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QHeaderView, QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend, reread
from runbell.gui.lookup import Lookup
from runbell.gui.theme import DATABASE_UNDO_ICON, Tone
from runbell.gui.widgets.controls import Button, ComboBox
from runbell.gui.widgets.labels import ProseLabel
from runbell.gui.widgets.layouts import Splitter, across, down, em, panel, rule
from runbell.gui.widgets.sections import Sections
from runbell.gui.widgets.table import PADDING, Cell, RowModel, RowTable
from runbell.gui.widgets.text_fields import code_font
from runbell.model.actions import Action
from runbell.model.errors import RunbellError
from runbell.model.log import LogEntry, Logged, Via
from runbell.model.message import worded
from runbell.model.record import TaskRecord
from runbell.model.task import Task
from runbell.model.task_changes import changes_between
from runbell.model.wording import capitalised
from runbell.scheduler import Scheduler
from runbell.store.versions import VERSIONS_KEPT
from runbell.system.clock import Clock

translate = QCoreApplication.translate

_FIRST_PAGE = 200
_GROWTH = 4


def author_of(entry: LogEntry) -> str:
    """Say "ann on laptop, in the window"."""
    places: dict[str, str] = {
        Via.WINDOW: translate("Log", "in the window"),
        Via.COMMAND_LINE: translate("Log", "on the command line"),
        Via.LIBRARY: translate("Log", "from Python"),
    }
    told = translate("Log", "{0} on {1}, {2}")
    told = told.format(entry.user, entry.host, places.get(entry.via, entry.via))
    return translate("Log", "{0}, importing {1}").format(told, entry.file) if entry.file else told


class LogModel(RowModel[LogEntry]):
    def __init__(self, clock: Clock, parent: QObject) -> None:
        super().__init__([self.tr("When"), self.tr("What"), self.tr("Who")], parent)
        self._clock = clock
        self._deeds: dict[str, tuple[str, str]] = {
            Logged.ADDED: (self.tr("Added"), "plus"),
            Logged.CHANGED: (self.tr("Changed"), "pencil-outline"),
            Logged.REVERTED: (self.tr("Reverted"), "history"),
            Logged.REMOVED: (self.tr("Removed"), "trash-can-outline"),
            Logged.RESTORED: (self.tr("Restored"), "delete-restore"),
            Logged.PAUSED: (self.tr("Paused"), "pause"),
            Logged.RESUMED: (self.tr("Resumed"), "play-pause"),
            Logged.SKIPPED: (self.tr("Skipped"), "skip-next"),
            Logged.MOVED: (self.tr("Moved"), "clock-edit-outline"),
            Logged.UNSKIPPED: (self.tr("Took back a skip or move"), "undo"),
            Logged.RAN: (self.tr("Ran"), "play"),
            Logged.STOPPED: (self.tr("Stopped"), "stop"),
            Logged.BACKFILLED: (self.tr("Backfilled"), "calendar-arrow-left"),
            Logged.UNDID: (self.tr("Undid in the database"), DATABASE_UNDO_ICON),
            Logged.CANCELLED_UNDO: (self.tr("Left a change in place"), "database-outline"),
            Logged.CONFIRMED_DATE: (self.tr("Confirmed the date"), "calendar-check"),
            Logged.ACKNOWLEDGED: (self.tr("Acknowledged"), "bell-off-outline"),
            Logged.UNACKNOWLEDGED: (self.tr("Unacknowledged"), "bell-outline"),
            Logged.SNOOZED: (self.tr("Snoozed"), "sleep"),
            Logged.MARKED_DONE: (self.tr("Marked as done"), "check"),
        }

    def key(self, row: LogEntry) -> tuple[object, ...]:
        return row.task_id, row.at, row.change, row.version

    def cell(self, row: LogEntry, column: int) -> Cell:
        zone = self._clock.zone()
        if column == 0:
            return Cell(formatting.date_time(row.at.replace(second=0), zone, self._clock.now()))
        if column == 1:
            words, icon = self._deeds.get(row.change, (row.change, "circle-small"))
            return Cell(words, icon, Tone.MUTED, worded(row.details, zone))
        return Cell(row.user, aside=row.via)

    def tip(self, row: LogEntry, column: int = 0) -> str:
        details = worded(row.details, self._clock.zone())
        return self.tr("By {0}. {1}").format(author_of(row), details).rstrip()


class VersionView(Sections):
    def __init__(self) -> None:
        super().__init__(self.tr("The chosen version"))
        self.document().setDocumentMargin(PADDING)

    def describe(self, task: Task, current: Task | None, zone: ZoneInfo) -> None:
        self.clear()
        changes = changes_between(task, current, zone) if current else []
        since = (f"{capitalised(worded(change.text, zone))}." for change in changes)
        self._section(self.tr("Since this version"), since)
        self._section(self.tr("What"), [task.action.summary()], code_font(self))
        self._section(self.tr("When"), [task.describe_schedule(zone)])
        self._section(self.tr("Options"), [task.describe_policies()])
        self._section(self.tr("Details"), _details(task.action), code_font(self))
        self._section(self.tr("Tags"), [", ".join(task.tags)])
        self._section(self.tr("Note"), [task.note])
        self.moveCursor(QTextCursor.MoveOperation.Start)


def _details(action: Action) -> Iterator[str]:
    """What its summary leaves out, by the names that TOML has."""
    summary = action.summary()
    for name, value in msgspec.to_builtins(action).items():
        if isinstance(value, dict):
            yield from (f"{name}.{key} = {each}" for key, each in value.items())
        elif name not in ("type", "argv") and value != summary:
            yield f"{name} = {value}"


class LogBrowser(QWidget):
    """Keeps to the latest entry, until the user chooses another."""

    older_wanted = Signal()
    """`entries_wanted` has grown."""
    revert_asked = Signal(object, int)
    """With the task's record, and the version."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self.model = LogModel(backend.clock, self)
        self.table = RowTable(self.model, self.tr("Log"))
        self.story = ProseLabel(most_lines=3)
        self.versions = ComboBox()
        self.revert = Button(self.tr("Revert to this version"), "history")
        self.version = VersionView()
        self._clock = backend.clock
        self._record: TaskRecord | None = None
        self._most = _FIRST_PAGE
        self._reading = Lookup(backend, self, delay_ms=0)
        self._lay_out()
        self.versions.setAccessibleName(self.tr("Version"))
        self.versions.view().setAccessibleName(self.tr("Versions"))
        self.table.set_empty_text(self.tr("Nothing has been logged yet."))
        self.table.selectionModel().selectionChanged.connect(self._on_entry_chosen)
        self.table.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        self.versions.currentIndexChanged.connect(self._read_version)
        self._reading.answered.connect(self._on_version_read)
        self._reading.refused.connect(self._on_version_refused)
        self.revert.clicked.connect(
            lambda: self.revert_asked.emit(self._record, self.versions.currentData())
        )

    def entries_wanted(self, task_id: int) -> int:
        return self._most if self._record and self._record.id == task_id else _FIRST_PAGE

    def show_log(self, record: TaskRecord, entries: list[LogEntry]) -> None:
        self._most, shown, self._record = self.entries_wanted(record.id), self._record, record
        is_redefined = not shown or (shown.id, shown.version) != (record.id, record.version)
        if is_redefined:
            self._list_versions(record.version)
        if entries != self.model.rows:
            is_at_top = self.table.currentIndex().row() <= 0 and not self.versions.currentIndex()
            self.model.set_rows(entries)
            self._fit_columns()
            if is_redefined or is_at_top:
                self.table.selectRow(0)
        if is_redefined:
            self._on_entry_chosen()

    def _lay_out(self) -> None:
        header = self.table.horizontalHeader()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        choice = across(self.versions, None, self.revert)
        words = down(self.story, choice, spacing=6, margins=(PADDING, 6))
        beside = panel(down(words, rule(), (self.version, 1)))
        panes = Splitter(Qt.Orientation.Horizontal, self.table, beside)
        panes.setSizes([1200, 800])
        self.versions.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        self.setLayout(down(panes))

    def _fit_columns(self) -> None:
        for column in (0, 2):
            texts = {str(self.model.cell(row, column)) for row in self.model.rows[:_FIRST_PAGE]}
            widest = max(map(self.fontMetrics().horizontalAdvance, texts), default=0)
            self.table.setColumnWidth(column, min(widest + 2 * PADDING, em(self) * 12))

    def _list_versions(self, latest: int) -> None:
        with QSignalBlocker(self.versions):
            self.versions.clear()
            self.versions.addItem(self.tr("Version {0} (now)").format(latest), latest)
            for number in range(latest - 1, max(latest - 1 - VERSIONS_KEPT, 0), -1):
                self.versions.addItem(self.tr("Version {0}").format(number), number)

    def _on_scrolled(self, position: int) -> None:
        is_at_end = position == self.table.verticalScrollBar().maximum()
        if is_at_end and len(self.model.rows) >= self._most:
            self._most *= _GROWTH
            self.older_wanted.emit()

    def _on_entry_chosen(self) -> None:
        rows = self.table.selectionModel().selectedRows()
        entry = self.model.rows[rows[0].row()] if rows else None
        self.story.setText(self.model.tip(entry) if entry else "")
        with QSignalBlocker(self.versions):
            place = self.versions.findData(entry.version) if entry else 0
            self.versions.setCurrentIndex(max(place, 0))
        self._read_version()

    def _read_version(self) -> None:
        if self._record:
            self.revert.setEnabled(False)
            self._reading.ask(partial(_version_of, self._record, self.versions.currentData()))

    def _on_version_read(self, task: Task) -> None:
        current = self._record.task if self._record else None
        self.version.describe(task, current, self._clock.zone())
        self.revert.setEnabled(task != current)

    def _on_version_refused(self, error: RunbellError) -> None:
        self.version.setPlainText(str(error))


def _version_of(record: TaskRecord, number: int, scheduler: Scheduler) -> Task:
    return scheduler.version(reread(scheduler, record).name, number)
