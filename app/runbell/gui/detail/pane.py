"""The selected task: a summary and any pipeline, above its runs or its log."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.detail.history import RunBrowser
from runbell.gui.detail.log import LogBrowser
from runbell.gui.detail.summary import Summary
from runbell.gui.pipeline.panel import PipelinePanel
from runbell.gui.rereading import Reading, Rereading
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Entry, Revision
from runbell.gui.theme import DATABASE_UNDO_ICON, Tone
from runbell.gui.timers import single_shot
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.labels import LineLabel, embolden, let_shrink
from runbell.gui.widgets.layouts import across, down, panel, rule
from runbell.gui.widgets.painting import tint
from runbell.gui.wording import describe_undo, for_window, undo_of
from runbell.model.actions import Action
from runbell.model.errors import RunbellError
from runbell.model.log import LogEntry
from runbell.model.record import TaskRecord
from runbell.model.run import FAILURE_STATES, Run, RunKey
from runbell.planning.pipelines import Pipeline
from runbell.planning.schedule import forecast
from runbell.scheduler import Scheduler
from runbell.system.clock import Clock
from runbell.system.instance_lock import Place

_RUNS, _LOG = range(2)
_NEXT_TIMES = 3
_SLOW_MS = 400


class _Details(NamedTuple):
    entry: Entry
    picked: int | None
    """The task and the run for which they were read."""
    why: str
    next_times: list[str]
    runs: list[Run]
    ran: dict[RunKey, str]
    """The commands of the runs that had another than the task has now."""
    scheduling: bool
    pipeline: Pipeline | None
    log: list[LogEntry] | None
    """Read only while its tab is chosen."""


class DetailPane(QStackedWidget):
    undo_asked = Signal(object)
    """With the `Place` of the change."""
    leave_asked = Signal()
    shown = Signal()
    """What it shows of a task or its chosen run has changed."""

    def __init__(self, backend: Backend, scheduling: Scheduling) -> None:
        super().__init__()
        self.summary = Summary()
        self.in_force = InForceBar(backend.clock)
        self.pipeline = PipelinePanel(backend)
        self.runs = RunBrowser(backend, names_hosts=scheduling.has_many_hosts)
        self.log = LogBrowser(backend)
        self.hint = LineLabel(tone=Tone.MUTED)
        self.hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._backend = backend
        self._entry: Entry | None = None
        self._last_read: int | None = None
        self._last_asked: int | None = None
        self._rereading = Rereading(backend, self, self._prepare, is_quick=True)
        self._overdue = single_shot(self, _SLOW_MS, self._on_overdue)
        self._of_runs = panel(down(self.pipeline, (self.runs, 1)))
        tabs = ((self._of_runs, 1), (self.log, 1))
        self._page = panel(down(self.summary, rule(), self.in_force, *tabs))
        self.log.hide()
        self.addWidget(self.hint)
        self.addWidget(self._page)
        self._rereading.answered.connect(self._on_read)
        self._rereading.failed.connect(self._on_failed)
        self.runs.older_wanted.connect(self.refresh)
        self.log.older_wanted.connect(self.refresh)
        self.summary.tabs.currentChanged.connect(self._on_tab_changed)
        self.runs.choice_changed.connect(self._on_choice_changed)
        self.runs.result.undo_asked.connect(lambda run: self.undo_asked.emit(Place(*run.key)))
        self.in_force.undo.clicked.connect(lambda: self.undo_asked.emit(self.in_force.place))
        self.in_force.leave.clicked.connect(self.leave_asked)
        scheduling.changed.connect(self._on_scheduling_changed)
        self.show_tasks([])

    def show_tasks(self, entries: Sequence[Entry]) -> None:
        shown, self._entry = self._entry, entries[0] if len(entries) == 1 else None
        if self._entry is None:
            several = self.tr("{0} tasks are selected.").format(len(entries))
            self.hint.setText(several if entries else "")
            self.setCurrentWidget(self.hint)
            self.runs.show_runs(None, [])
            self._overdue.stop()
            self._rereading.stop()
        elif self._entry is not shown:
            if shown is None or shown.id != self._entry.id:
                self._overdue.start()
            self.refresh()

    def show_runs(self) -> None:
        self.summary.tabs.setCurrentIndex(_RUNS)

    def turn_tab(self) -> None:
        self.summary.tabs.setCurrentIndex(_RUNS if self._wants_log() else _LOG)

    def find_in_output(self) -> None:
        self.show_runs()
        self.runs.result.find_in_output()

    def note_revisions(self, revisions: Sequence[Revision]) -> None:
        """The graph shows other tasks' runs too."""
        own = self._entry.standing if self._entry else None
        standings = (new.standing for _, new in revisions if new)
        if own and any(each and each.first_id == own.first_id for each in standings):
            self.refresh()

    def refresh(self) -> None:
        if self._entry:
            self._rereading.soon()

    def _prepare(self) -> Reading:
        entry = self._entry
        assert entry is not None
        self._last_asked = entry.id
        most_runs, picked = self.runs.runs_wanted(entry.record), self.runs.picked(entry.id)
        most_entries = self.log.entries_wanted(entry.id) if self._wants_log() else 0
        return lambda scheduler, _: _read_details(entry, most_runs, picked, most_entries, scheduler)

    def _wants_log(self) -> bool:
        return self.summary.tabs.currentIndex() == _LOG

    def _on_tab_changed(self) -> None:
        """The log appears once it is read, so that another task's never passes for it."""
        if self._wants_log():
            self.refresh()
        else:
            self._show_log(False)

    def _show_log(self, is_shown: bool) -> None:
        (self._of_runs if is_shown else self.log).hide()
        (self.log if is_shown else self._of_runs).show()

    def _on_scheduling_changed(self) -> None:
        """A reading that is still under way was asked for after the change."""
        if not self._rereading.is_reading:
            self.refresh()

    def _on_choice_changed(self) -> None:
        if self._entry and self._entry.standing:
            self.refresh()
        self.shown.emit()

    def _on_read(self, details: _Details) -> None:
        entry = details.entry
        if self._entry and self._entry.id == entry.id:
            self._overdue.stop()
            is_new, self._last_read = self._last_read != entry.id, entry.id
            self.summary.show_task(entry, details.why, details.next_times, self._backend.clock)
            if details.log is not None:
                self.log.show_log(entry.record, details.log)
            self._show_log(details.log is not None and self._wants_log())
            self.in_force.show_task(entry.record)
            self.runs.earlier_commands = details.ran
            self.runs.show_runs(
                entry.record, details.runs, details.why, scheduling=details.scheduling
            )
            failed = _last_failed_file(entry.record, details.runs) if is_new else None
            if failed and self.runs.picked(entry.id) is None:
                self.runs.choose_run(failed)
            # A graph that is for another run than the one picked gives way at the next reading.
            if entry.standing and details.picked != self.runs.picked(entry.id):
                self.refresh()
            self.pipeline.show_pipeline(entry.id, details.pipeline)
            self.setCurrentWidget(self._page)
            self.shown.emit()

    def _on_failed(self, error: RunbellError) -> None:
        """What was read of the task before the store failed stays on show."""
        is_on_show = self._last_read == self._last_asked and self.currentWidget() is self._page
        if self._entry and self._entry.id == self._last_asked and not is_on_show:
            self._overdue.stop()
            self.hint.setText(str(error))
            self.setCurrentWidget(self.hint)

    def _on_overdue(self) -> None:
        """While the store is busy, one task's details must not pass for another's."""
        self.hint.setText(self.tr("Reading…"))
        self.setCurrentWidget(self.hint)


def _read_details(
    entry: Entry, most_runs: int, picked: int | None, most_entries: int, scheduler: Scheduler
) -> _Details:
    now, zone = scheduler.clock.now(), scheduler.clock.zone()
    upcoming = forecast(entry.record, now, zone, _NEXT_TIMES, scheduler.calendars.current())
    task = entry.record.task
    undo = describe_undo(undo_of(task.action), zone) if task and upcoming else ""
    runs = scheduler.runs(entry.name, most_runs)
    chosen = next((run for run in runs if run.number == picked), None)
    return _Details(
        entry,
        picked,
        f"{for_window(scheduler.why(entry.name, cautions=False))} {undo}".rstrip(),
        [formatting.date_time(due, zone, now) for due in upcoming],
        runs,
        _earlier_commands(entry.record, runs, scheduler),
        scheduling=scheduler.pid() is not None,
        pipeline=scheduler.pipeline(entry.name, chosen) if entry.standing else None,
        log=scheduler.log(entry.name, most_entries) if most_entries else None,
    )


def _earlier_commands(
    record: TaskRecord, runs: Sequence[Run], scheduler: Scheduler
) -> dict[RunKey, str]:
    older = [run for run in runs if run.started and run.version and run.version != record.version]
    now = record.task.action if record.task else None
    tasks = scheduler.definitions(older) if older else {}
    actions = ((key, task.action) for key, task in tasks.items())
    return {key: told for key, action in actions if (told := _what_differed(action, now))}


def _what_differed(old: Action, new: Action | None) -> str:
    """Two scripts may well have one headline, so then it is the first line that has gone."""
    if new is None or old.headline() != new.headline():
        return old.headline()
    pairs = enumerate(zip(old.summary().split("\n"), new.summary().split("\n"), strict=False), 1)
    told = QCoreApplication.translate("Detail", "{0} (line {1})")
    return next((told.format(was.strip(), n) for n, (was, now) in pairs if was != now), "")


def _last_failed_file(record: TaskRecord, runs: Sequence[Run]) -> Run | None:
    failed = record.progress.failed_files
    return next((r for r in runs if r.file in failed and r.state in FAILURE_STATES), None)


class InForceBar(QWidget):
    """A change for a while that has yet to be undone, and the two ways to end that."""

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self.words = LineLabel()
        self.undo = Button(self.tr("Undo now…"), DATABASE_UNDO_ICON)
        self.leave = Button(self.tr("Leave it in place…"))
        self.place: Place | None = None
        self._clock = clock
        self._tone = Tone.ACCENT
        embolden(self.words)
        let_shrink(self.words)
        row = across((self.words, 1), self.undo, self.leave, margins=(12, 4))
        self.setLayout(down(row, rule()))
        self.hide()

    def show_task(self, record: TaskRecord) -> None:
        self.setVisible(bool(record.progress.pending_undos))
        if not record.progress.pending_undos:
            return
        # Changes that lie on top of each other come off newest first.
        pending = record.progress.pending_undos[-1]
        if pending in record.failed_undos:
            told = self.tr("Its change is still in force: the undo due {0} failed")
        elif record.undo_of(pending.number):
            told = self.tr("Its change is being undone")
        elif pending.is_sure:
            told = self.tr("Its change is in force until {0}")
        else:
            told = self.tr("Its change may be in force, until {0}")
        due = formatting.in_sentence(pending.due, self._clock.zone(), self._clock.now())
        self.words.setText(told.format(due))
        self.place = Place(record.id, pending.number)
        self._tone = Tone.BAD if record.failed_undos else Tone.ACCENT
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        tint(self, self._tone)
