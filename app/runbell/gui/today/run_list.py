"""The runs of all the tasks in view, with filters and a search of their output."""

import threading
from collections.abc import Collection, Hashable
from datetime import datetime, timedelta
from functools import partial
from itertools import islice

from PySide6.QtCore import QLocale, QObject, Signal
from PySide6.QtGui import QHideEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.rereading import Reading, Rereading
from runbell.gui.tasks.catalog import Catalog, happened
from runbell.gui.tasks.table import TaskModel
from runbell.gui.theme import Tone, result_style, run_style
from runbell.gui.timers import repeating, single_shot
from runbell.gui.today.happenings import Result
from runbell.gui.today.lines import RunsSince, title_of
from runbell.gui.widgets.actions import on_key
from runbell.gui.widgets.controls import Button, ComboBox
from runbell.gui.widgets.labels import LineLabel
from runbell.gui.widgets.layouts import across, down, em, gap, rule
from runbell.gui.widgets.search import SearchEdit
from runbell.gui.widgets.table import PADDING, Cell, RowModel, RowTable
from runbell.gui.wording import reason_of
from runbell.model.errors import RunbellError
from runbell.model.run import RunState
from runbell.model.times import start_of_day
from runbell.model.wording import counted
from runbell.scheduler import Scheduler
from runbell.service.history import FoundRun
from runbell.system.clock import Clock

FIRST_PAGE = 500

_GROWTH = 4
_TYPING_MS = 250
_PROGRESS_MS = 200
_WHEN, _TASK, _RESULT, _DETAILS = range(4)


class RunList(QWidget):
    """It follows new runs until the user searches, selects or scrolls, and then holds still."""

    run_chosen = Signal(object)

    def __init__(self, backend: Backend, catalog: Catalog, tasks: TaskModel) -> None:
        super().__init__()
        self._catalog = catalog
        self._clock = backend.clock
        self._tasks = tasks
        self._states: list[Collection[RunState]] = [()]
        self._start: datetime | None = None
        """That of the period which a line of the summary has asked for."""
        self._most = FIRST_PAGE
        self._found: list[FoundRun] = []
        """Another thread adds to it, so that a long search shows what it has so far."""
        self._scope = ""
        self._is_cut = self._has_news = self._is_arranging = False
        self.model = RunModel(backend.clock, self)
        self.table = RowTable(self.model, self.tr("Runs of all tasks"))
        self.state, self.period = self._make_state(), self._make_period()
        self.search = self._make_search()
        self.status = LineLabel(tone=Tone.MUTED)
        self.more = Button(self.tr("Show more"))
        self.stop = Button(self.tr("Stop searching"))
        self.refresh = Button(self.tr("Refresh"), "refresh")
        self._rereading = Rereading(backend, self, self._prepare)
        self._typing = single_shot(self, _TYPING_MS, self.start_afresh)
        self._progress = repeating(self, _PROGRESS_MS, self._show_progress)
        self._lay_out()
        self._connect()

    @property
    def tab_stops(self) -> tuple[QWidget, ...]:
        return self.state, self.period, self.search, self.table, self.stop, self.refresh, self.more

    def show_since(self, wanted: RunsSince) -> None:
        self._start = wanted.start
        when = formatting.in_sentence(wanted.start, self._clock.zone(), self._clock.now())
        self.period.removeItem(len(self._days))
        self.period.addItem(self.tr("Since {0}").format(when))
        self.period.setCurrentIndex(len(self._days))
        self.state.setCurrentIndex(self._states.index(wanted.result.value if wanted.result else ()))
        self.search.clear()
        self.start_afresh()

    def start_afresh(self) -> None:
        self._typing.stop()
        self._most, self._is_cut = FIRST_PAGE, False
        self._show_rows([])
        self._rereading.now()

    def hideEvent(self, event: QHideEvent) -> None:
        self._progress.stop()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.table.setColumnWidth(_TASK, self.width() // 4)

    def _make_state(self) -> ComboBox:
        box = _combo_box(self.tr("State"))
        box.addItem(self.tr("Any state"))
        for result in Result:
            box.addItem(title_of(result))
            self._states.append(result.value)
        for state in (RunState.RUNNING, RunState.WAITING):
            box.addItem(run_style(state).words)
            self._states.append({state})
        return box

    def _make_period(self) -> ComboBox:
        titles = {
            None: self.tr("Any time"),
            0: self.tr("Today"),
            1: self.tr("Since yesterday"),
            6: self.tr("Last 7 days"),
            29: self.tr("Last 30 days"),
        }
        self._days = list(titles)
        box = _combo_box(self.tr("Period"))
        box.addItems(list(titles.values()))
        return box

    def _make_search(self) -> SearchEdit:
        search = SearchEdit(self.tr("Search their output"))
        on_key(search, "Down", self._enter_results)
        on_key(search, "Esc", search.clear)
        return search

    def _lay_out(self) -> None:
        margins = (PADDING, gap(self) // 2)
        filters = across(self.state, self.period, (self.search, 1), margins=margins)
        self.status.setMinimumHeight(self.more.sizeHint().height())
        foot = across((self.status, 1), self.stop, self.refresh, self.more, margins=(PADDING, 1))
        self.setLayout(down(filters, rule(), (self.table, 1), rule(), foot))
        now, zone = self._clock.now(), self._clock.zone()
        date = formatting.date_time(now.replace(hour=22, second=58) - timedelta(days=9), zone, now)
        self.table.setColumnWidth(_WHEN, self.fontMetrics().horizontalAdvance(date) + 3 * PADDING)
        self.table.setColumnWidth(_RESULT, em(self) * 13)

    def _connect(self) -> None:
        self.state.currentIndexChanged.connect(self.start_afresh)
        self.period.currentIndexChanged.connect(self.start_afresh)
        self.search.textChanged.connect(lambda: self._typing.start())
        self.search.returnPressed.connect(self.start_afresh)
        self.more.clicked.connect(self._show_more)
        self.stop.clicked.connect(self._stop)
        self.refresh.clicked.connect(self.start_afresh)
        self.table.typed.connect(self.search.begin_with)
        self.table.selectionModel().selectionChanged.connect(self._on_selection_changed)
        self.table.clicked.connect(self._on_selection_changed)
        self._rereading.answered.connect(self._on_read)
        self._rereading.failed.connect(self._on_failed)
        self._catalog.changed.connect(self._on_news)

    def _period_start(self) -> datetime | None:
        if self.period.currentIndex() == len(self._days):
            return self._start
        days, zone = self._days[self.period.currentIndex()], self._clock.zone()
        return (
            None if days is None else start_of_day(self._clock.today() - timedelta(days=days), zone)
        )

    def _prepare(self) -> Reading:
        is_narrowed = len(self._tasks.rows) < len(self._catalog.entries)
        names = [entry.name for entry in self._tasks.rows] if is_narrowed else None
        self._scope = "" if names is None else counted(len(names), "task")
        self._found, self._has_news = [], False
        if self.search.text() or not self.model.rows:
            self._progress.start()
            self._tell(self.tr("Searching…") if self.search.text() else self.tr("Reading…"))
        states = self._states[self.state.currentIndex()]
        # One more than is shown tells whether there are more.
        question = (names, self.search.text(), states, self._period_start(), self._most + 1)
        return partial(_find, self._found, *question)

    def _is_held(self) -> bool:
        is_scrolled = self.table.verticalScrollBar().value() > 0
        return bool(self.search.text()) or is_scrolled or self.table.selectionModel().hasSelection()

    def _on_news(self) -> None:
        if not self._is_held():
            self._rereading.soon()
        elif not self._has_news:
            self._has_news = True
            self.refresh.setVisible(not self._progress.isActive())

    def _show_progress(self) -> None:
        if len(self._found) > len(self.model.rows):
            self._show_rows(self._found[: self._most])

    def _on_read(self) -> None:
        was_asked_for = self._progress.isActive()
        self._progress.stop()
        if was_asked_for or not self._is_held():
            self._is_cut = len(self._found) > self._most
            self._show_rows(self._found[: self._most])
        else:
            self._has_news = True
        count = len(self.model.rows)
        told = counted(count, "run")
        if self._is_cut:
            told = self.tr("Only the newest {0} runs").format(QLocale().toString(count))
        if self._scope:
            told = self.tr("{0} of the {1} in this view").format(told, self._scope)
        self._tell(told, empty=self.tr("No such runs are on record."))

    def _on_failed(self, error: RunbellError) -> None:
        self._end_early(str(error))

    def _stop(self) -> None:
        self._rereading.stop()
        self._end_early(self.tr("The search was stopped, so older runs may match too."))
        self.search.setFocus()

    def _end_early(self, why: str) -> None:
        self._progress.stop()
        self._show_progress()
        self._is_cut, self._has_news = False, True
        self._tell(why)

    def _tell(self, text: str, empty: str = "") -> None:
        is_busy = self._progress.isActive()
        self.status.setText(text)
        self.table.set_empty_text(empty)
        self.stop.setVisible(is_busy and bool(self.search.text()))
        self.more.setVisible(self._is_cut and not is_busy)
        self.refresh.setVisible(self._has_news and not is_busy)

    def _show_more(self) -> None:
        self._most *= _GROWTH
        self.table.setFocus()
        self._progress.start()
        self._rereading.now()

    def _show_rows(self, rows: list[FoundRun]) -> None:
        self._is_arranging = True
        self.model.set_rows(rows)
        self._is_arranging = False

    def _enter_results(self) -> None:
        self.table.setFocus()
        if not self.table.selectionModel().hasSelection():
            self.table.selectRow(0)

    def _on_selection_changed(self) -> None:
        if not self._is_arranging:
            for index in self.table.selectionModel().selectedRows():
                self.run_chosen.emit(self.model.rows[index.row()].run)


def _combo_box(name: str) -> ComboBox:
    box = ComboBox()
    box.setAccessibleName(name)
    box.view().setAccessibleName(name)
    box.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
    return box


def _find(
    found: list[FoundRun],
    names: list[str] | None,
    text: str,
    states: Collection[RunState],
    start: datetime | None,
    most: int,
    scheduler: Scheduler,
    cancel: threading.Event,
) -> None:
    """With None for `names`, any task will do."""
    if names != []:
        runs = scheduler.find_runs(
            *(names or ()), text=text, states=states, start=start, cancel=cancel
        )
        found.extend(islice(runs, most))


class RunModel(RowModel[FoundRun]):
    def __init__(self, clock: Clock, parent: QObject) -> None:
        titles = [self.tr("When"), self.tr("Task"), self.tr("Result"), self.tr("Details")]
        super().__init__(titles, parent)
        self._clock = clock

    def key(self, row: FoundRun) -> Hashable:
        return row.run.key

    def cell(self, row: FoundRun, column: int) -> Cell:
        run, zone = row.run, self._clock.zone()
        if column == _WHEN:
            return Cell(formatting.date_time(run.started or happened(run), zone, self._clock.now()))
        if column == _TASK:
            return Cell(run.task)
        if column == _DETAILS:
            return Cell(row.line) if row.line else Cell("", aside=reason_of(run, zone))
        style, remark = result_style(run), ""
        if run.duration is not None:
            remark = formatting.duration(run.duration)
        elif run.count > 1:
            remark = counted(run.count, "time")
        return Cell(style.words, style.icon, style.tone, remark)
