"""A task's runs and a chart of their durations, beside the result of the chosen one."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice

from PySide6.QtCore import QItemSelectionModel, QObject, QRect, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from runbell.gui import formatting, theme
from runbell.gui.backend import Backend
from runbell.gui.comparing.pairs import comparable_runs, pair_to_compare
from runbell.gui.detail.failed_line import FailedLine
from runbell.gui.detail.output_window import OutputWindows
from runbell.gui.detail.result import RunResult
from runbell.gui.tasks.catalog import happened
from runbell.gui.theme import Tone, result_style
from runbell.gui.widgets.actions import action
from runbell.gui.widgets.labels import ProseLabel
from runbell.gui.widgets.layouts import Splitter, down, flat_button, panel, rule
from runbell.gui.widgets.painting import draw_icon, draw_text, faded
from runbell.gui.widgets.table import PADDING, Cell, RowModel, RowTable
from runbell.gui.wording import for_window, reason_of
from runbell.model.message import Text
from runbell.model.record import TaskRecord
from runbell.model.run import Run, RunKey, RunState
from runbell.model.wording import shortened, uncapitalised
from runbell.planning.explain import Explainer, cautions_of
from runbell.system.clock import Clock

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
            if row.undoes:
                words = self.tr("Undo: {0}").format(uncapitalised(words))
        elif reason := reason_of(row, self._clock.zone()):
            remarks.append(reason)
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
