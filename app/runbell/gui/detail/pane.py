"""The selected task: a summary and any pipeline, above its history and a chart of durations."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import QCoreApplication, QItemSelectionModel, QObject, QRect, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from runbell.gui import formatting, theme
from runbell.gui.backend import Backend
from runbell.gui.comparing.pairs import comparable_runs, pair_to_compare
from runbell.gui.detail.failed_line import FailedLine
from runbell.gui.detail.log import LogBrowser
from runbell.gui.detail.output_window import OutputWindows
from runbell.gui.detail.result import RunResult
from runbell.gui.detail.summary import Summary
from runbell.gui.pipeline.panel import PipelinePanel
from runbell.gui.rereading import Reading, Rereading
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Entry, Revision, happened
from runbell.gui.theme import DATABASE_UNDO_ICON, Tone, result_style
from runbell.gui.timers import single_shot
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.labels import LineLabel, ProseLabel, embolden
from runbell.gui.widgets.layouts import Splitter, across, down, flat_button, panel, rule
from runbell.gui.widgets.painting import draw_icon, draw_text, faded, tint
from runbell.gui.widgets.table import PADDING, Cell, RowModel, RowTable
from runbell.gui.wording import describe_undo, for_window, reason_of, undo_of
from runbell.model.actions import Action
from runbell.model.errors import RunbellError
from runbell.model.log import LogEntry
from runbell.model.message import Text
from runbell.model.record import TaskRecord
from runbell.model.run import FAILURE_STATES, Run, RunKey, RunState
from runbell.model.wording import shortened, uncapitalised
from runbell.planning.explain import Explainer, cautions_of
from runbell.planning.pipelines import Pipeline
from runbell.planning.schedule import forecast
from runbell.scheduler import Scheduler
from runbell.system.clock import Clock
from runbell.system.instance_lock import Place

_RUNS, _LOG = range(2)
_NEXT_TIMES = 3
_SLOW_MS = 400
_FIRST_PAGE = 100
_GROWTH = 4
_NOTICEABLY_LATE = timedelta(seconds=2)
_MOST_BARS = 40
_PITCH = 10
_LOWEST_IN_CHARTS = 3
_LONGEST_COMMAND = 1000
_ONLY_THIS_ROW = (
    QItemSelectionModel.SelectionFlag.ClearAndSelect | QItemSelectionModel.SelectionFlag.Rows
)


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
        self.words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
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


class _HistoryTable(RowTable):
    def resizeEvent(self, event: QResizeEvent) -> None:
        """A run is chosen before the summary and the chart have taken their share of the height."""
        super().resizeEvent(event)
        if event.size().height() < event.oldSize().height():
            self.show_current()


class RunBrowser(QWidget):
    """Keeps to the latest run, until the user chooses another."""

    older_wanted = Signal()
    """`runs_wanted` has grown past the runs that it has."""
    choice_changed = Signal()

    def __init__(self, backend: Backend, *, names_hosts: bool) -> None:
        super().__init__()
        self.chosen: Run | None = None
        self.model = HistoryModel(backend.clock, self, names_hosts=names_hosts)
        self.table = _HistoryTable(self.model, self.tr("History"))
        self.chart = DurationChart()
        self.explanation = ProseLabel(most_lines=4)
        self.command = ProseLabel(most_lines=2)
        self.earlier_commands: dict[RunKey, str] = {}
        self.compare = action(
            self, self.tr("&Compare runs…"), self._compare, "compare-horizontal", "Ctrl+Shift+C"
        )
        self.result = RunResult(backend)
        self.output = self.result.output
        self.failed_line = FailedLine(backend, self.output.text)
        self.windows = OutputWindows(backend, self.output)
        self.in_window = action(
            self,
            self.tr("Output in its own w&indow"),
            self._open_window,
            "open-in-new",
            "Ctrl+Shift+O",
        )
        self.in_window.setEnabled(False)
        self._backend = backend
        self._record: TaskRecord | None = None
        self._pinned: tuple[int, int] | None = None
        self._picked: RunKey | None = None
        """Unlike the pinned run, it may be the latest, and lasts only until there is a later."""
        self._scrolled_for: dict[int, int] = {}
        """How many runs the user has scrolled for, by the id of the task last scrolled."""
        self._arranging = False
        self._why = ""
        self.table.set_empty_text(self.tr("No runs yet."))
        self.table.selectionModel().selectionChanged.connect(self._on_selection_changed)
        self.table.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        self.table.clicked.connect(self._on_selection_changed)
        self.chart.run_clicked.connect(self.choose_run)
        self.table.setSelectionMode(RowTable.SelectionMode.ExtendedSelection)
        self.compare.setIconText(self.tr("Compare"))
        self.compare.setToolTip(self.tr("With the last success before it, or two selected runs"))
        self.compare.setEnabled(False)
        self.output.menu.addAction(self.in_window)
        self.addAction(self.in_window)
        self.output.tools.addWidget(flat_button(self.compare))
        words = down(self.explanation, self.command, spacing=4, margins=(PADDING, 6))
        self._explanation_pane = panel(down(words, rule()))
        self._run_pane = panel(down(self._explanation_pane, self.failed_line, (self.result, 1)))
        self._chart_pane = panel(down(self.chart))
        history = panel(down((self.table, 1), self._chart_pane))
        self.splitter = Splitter(Qt.Orientation.Horizontal, history, self._run_pane)
        self.splitter.setSizes([1000, 1000])
        self.setLayout(down(self.splitter))

    def resizeEvent(self, event: QResizeEvent) -> None:
        """In a low pane, the chart would leave the history a row or two."""
        self._chart_pane.setVisible(self.height() >= self.chart.height() * _LOWEST_IN_CHARTS)

    def runs_wanted(self, record: TaskRecord) -> int:
        """How many of its latest runs to read: a page, and any that are open or asked for."""
        numbers = [run.number for run in record.open_runs]
        if self._pinned and self._pinned[0] == record.id:
            numbers.append(self._pinned[1])
        behind = record.run_count - min(numbers, default=record.run_count)
        return max(behind + _FIRST_PAGE, self._scrolled_for.get(record.id, 0))

    def show_runs(
        self, record: TaskRecord | None, runs: list[Run], why: str = "", *, scheduling: bool = True
    ) -> None:
        """`why` is on show already, so an explanation that it holds is not given again."""
        self._record, self._why = record, why
        self._arranging = True
        self.model.record, self.model.scheduling = record, scheduling
        self.model.show_runs(runs)
        self._arranging = False
        self._run_pane.setVisible(bool(runs))
        self._fit_dates()
        self._choose()

    def picked(self, task_id: int) -> int | None:
        """The number of the task's run that the user has asked to see, if any."""
        return self._picked[1] if self._picked and self._picked[0] == task_id else None

    def open_run(self, task_id: int, number: int | None) -> None:
        """Choose that run, now or once its task is shown. With no number, keep to the latest."""
        self._open(None if number is None else (task_id, number), is_pinned=number is not None)

    def _open(self, key: RunKey | None, *, is_pinned: bool) -> None:
        self._picked, self._pinned = key, key if is_pinned else None
        self._choose()
        self.choice_changed.emit()
        if self._pinned and self.model.place(self._pinned) is None:
            self.older_wanted.emit()

    def _on_scrolled(self, position: int) -> None:
        runs = self.model.rows
        if len(runs) >= _FIRST_PAGE and position == self.table.verticalScrollBar().maximum():
            self._scrolled_for = {runs[0].task_id: len(runs) * _GROWTH}
            self.older_wanted.emit()

    def choose_run(self, run: Run) -> None:
        self.open_run(run.task_id, run.number)

    def _on_selection_changed(self) -> None:
        rows = self.table.selectionModel().selectedRows()
        if rows and not self._arranging:
            run = self.model.rows[rows[0].row()]
            # A new run must not take away a selection that is being made.
            self._open(run.key, is_pinned=len(rows) > 1 or run is not self._latest())

    def _selected(self) -> list[Run]:
        places = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        return [self.model.rows[place] for place in places]

    def _open_window(self) -> None:
        if self.chosen:
            self.windows.open(self.chosen)

    def _compare(self) -> None:
        from runbell.gui.comparing.dialog import CompareDialog

        record, selected = self._record, self._selected()
        if record is None:
            return

        def show(runs: list[Run]) -> None:
            if pair := pair_to_compare(selected, runs):
                CompareDialog(self._backend, record, runs, pair, self).open()

        # The last success may lie further back than the history has been read.
        self._backend.call(self, partial(comparable_runs, record), show)

    def _choose(self) -> None:
        place = self.model.place(self._pinned)
        before = self.chosen
        run = self.chosen = self._latest() if place is None else self.model.rows[place]
        if not self._pinned and run and run.key != self._picked:
            self._picked = None
        cautions = cautions_of(self._record) if self._record else ()
        self.explanation.setText(self.model.explain(run, without=cautions) if run else "")
        is_news = self.explanation.text() not in self._why
        ran = self.earlier_commands.get(run.key, "") if run else ""
        told = self.tr("Before an edit, it ran: {0}").format(shortened(ran, _LONGEST_COMMAND))
        self.command.setText(told if ran else "")
        self.command.setVisible(bool(ran))
        self.explanation.setVisible(is_news)
        self._explanation_pane.setVisible(is_news or bool(ran))
        self.chart.show_runs(self.model.rows, run)
        self.result.show_run(self._record, run)
        self.failed_line.show_run(self._record, run)
        self.in_window.setEnabled(bool(run and run.started))
        if run and not (before and before.id == run.id):
            self._arranging = True
            index = self.model.index(self.model.rows.index(run), 0)
            if not (selection := self.table.selectionModel()).isSelected(index):
                selection.setCurrentIndex(index, _ONLY_THIS_ROW)
            self.table.scrollTo(index)
            self._arranging = False
        self.compare.setEnabled(pair_to_compare(self._selected(), self.model.rows) is not None)

    def _latest(self) -> Run | None:
        """A run says more than the due times that it has blocked, also once it has ended."""
        runs = self.model.rows
        if running := next((run for run in runs if run.state is RunState.RUNNING), None):
            return running
        started = next((run for run in runs if run.started), None)
        if started and started.replaces == runs[0].due:
            return started
        if started and runs[0].state is RunState.SKIPPED and happened(started) >= happened(runs[0]):
            return started
        return runs[0] if runs else None

    def _fit_dates(self) -> None:
        runs = self.model.rows
        samples = [self.model.cell(run, 0).text for run in (*runs[:3], *runs[-3:])]
        widest = max(map(self.fontMetrics().horizontalAdvance, samples), default=100)
        self.table.setColumnWidth(0, widest + 3 * PADDING)


class HistoryModel(RowModel[Run]):
    def __init__(self, clock: Clock, parent: QObject, *, names_hosts: bool) -> None:
        super().__init__([self.tr("Due"), self.tr("Result")], parent)
        self.record: TaskRecord | None = None
        self.scheduling = True
        self._names_hosts = names_hosts
        self._clock = clock

    def show_runs(self, runs: list[Run]) -> None:
        if list(map(self.key, runs)) != list(map(self.key, self.rows)):
            self.set_rows(runs)
        for place, run in enumerate(runs):
            if run != self.rows[place]:
                self.update_row(place, run)

    def key(self, row: Run) -> RunKey:
        return row.key

    def cell(self, row: Run, column: int) -> Cell:
        if column == 0:
            return Cell(formatting.date_time(row.due, self._clock.zone(), self._clock.now()))
        style = result_style(row)
        words, remarks = style.words, self._remarks(row)
        # The reason for a wait says itself that the run is waiting.
        if row.reason and row.state is RunState.WAITING:
            words = row.reason
        elif reason := reason_of(row, self._clock.zone()):
            remarks.append(reason)
        if row.undoes:
            words = self.tr("Undo: {0}").format(uncapitalised(words))
        return Cell(words, style.icon, style.tone, " · ".join(remarks))

    def tip(self, row: Run, column: int = 0) -> str:
        return self.explain(row)

    def explain(self, row: Run, without: Collection[Text] = ()) -> str:
        now, zone = self._clock.now(), self._clock.zone()
        explainer = Explainer(now, zone, scheduling=self.scheduling, without=without)
        return for_window(explainer.run(row, self.record))

    def _remarks(self, run: Run) -> list[str]:
        remarks = [run.file_name] if run.file_name else []
        if run.duration is not None:
            remarks.append(formatting.duration(run.duration))
        if run.host and self._names_hosts:
            remarks.append(self.tr("on {0}").format(run.host))
        if run.count > 1:
            remarks.append(self.tr("{0} times").format(f"{run.count:,}"))
        if run.attempt > 1:
            remarks.append(self.tr("attempt {0}").format(run.attempt))
        elif (delay := _delay(run)) > _NOTICEABLY_LATE:
            remarks.append(self.tr("{0} late").format(formatting.length(delay)))
        if run.moved_to:
            remarks.append(self.tr("moved"))
        if run.undone_by:
            remarks.append(self.tr("undone"))
        is_passed_over = run.parent and run.state is RunState.SKIPPED
        if run.origin.remark and not (run.undoes or run.file or is_passed_over):
            remarks.append(run.origin.remark)
        return remarks


def _delay(run: Run) -> timedelta:
    """A follower's run has its parent's due time, but cannot start before its parent has ended."""
    ready = run.ready_at if run.parent and run.ready_at else run.time
    return run.started - ready if run.started else timedelta()


class DurationChart(QWidget):
    run_clicked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._timed: list[tuple[Run, timedelta]] = []
        """Newest first."""
        self._chosen: Run | None = None
        self.setAccessibleName(self.tr("Durations"))
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFixedHeight(self.fontMetrics().height() * 2 + 16)

    def show_runs(self, runs: Sequence[Run], chosen: Run | None) -> None:
        timed = ((run, run.duration) for run in runs if run.duration is not None)
        self._timed, self._chosen = list(islice(timed, _MOST_BARS)), chosen
        self.setAccessibleDescription(", ".join(self._captions()))
        self.setVisible(len(self._timed) > 1)
        self.update()

    def bars(self) -> list[tuple[Run, QRect]]:
        """Those that fit, with the newest on the right."""
        left = max(map(self.fontMetrics().horizontalAdvance, self._captions()), default=0)
        shown = self._timed[: max((self.width() - left - 3 * PADDING) // _PITCH, 0)]
        longest = max((took for _, took in self._timed), default=None) or timedelta(seconds=1)
        floor, room = self.height() - 6, self.height() - 18
        bars = []
        for place, (run, took) in enumerate(shown, 1):
            height = max(round(room * (took / longest)), 2)
            x = self.width() - PADDING - place * _PITCH
            bars.append((run, QRect(x, floor - height, _PITCH - 3, height)))
        return bars

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for run, bar in self.bars():
            if 0 <= event.position().x() - bar.x() < _PITCH:
                self.run_clicked.emit(run)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            painter.fillRect(0, 0, self.width(), 1, self.palette().mid())
            line = self.fontMetrics().height()
            for number, caption in enumerate(self._captions()):
                area = QRect(PADDING, 8 + number * line, self.width(), line)
                draw_text(painter, area, caption, theme.color(Tone.MUTED))
            for run, bar in self.bars():
                style = result_style(run)
                opacity = 1 if run == self._chosen else 0.5
                painter.fillRect(bar, faded(theme.color(style.tone), opacity))
                if style.tone is not Tone.GOOD:
                    draw_icon(painter, bar.center().x(), bar.y() - 6, 11, style.icon, style.tone)

    def _captions(self) -> list[str]:
        durations = sorted(took for _, took in self._timed)
        if not durations:
            return []
        return [
            self.tr("Usually {0}").format(formatting.duration(durations[len(durations) // 2])),
            self.tr("Longest {0}").format(formatting.duration(durations[-1])),
        ]
