"""The body of the window: views on the left, their tasks, and below them details or Today."""

from enum import IntEnum
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QFocusEvent
from PySide6.QtWidgets import (
    QLineEdit,
    QSizePolicy,
    QStackedWidget,
    QWidget,
)

from runbell.gui import theme
from runbell.gui.backend import Backend
from runbell.gui.detail.pane import DetailPane
from runbell.gui.main_window.panes import Panes
from runbell.gui.main_window.sidebar import Sidebar
from runbell.gui.scheduling import Scheduling
from runbell.gui.tasks.catalog import Catalog, Group, View
from runbell.gui.tasks.table import Selection, TaskModel, TaskTable
from runbell.gui.theme import Tone
from runbell.gui.timeline.pane import Timeline
from runbell.gui.today.lines import RunsSince, Target
from runbell.gui.today.pane import TodayPane
from runbell.gui.today.run_list import RunList
from runbell.gui.today.visits import Visits
from runbell.gui.widgets.actions import action, on_key
from runbell.gui.widgets.layouts import Splitter, down, flat_button, panel, rule
from runbell.gui.widgets.search import SearchEdit
from runbell.gui.widgets.table import RowTable
from runbell.model.run import Run
from runbell.system.instance_lock import Place

_LINES_BESIDE_GRAPH = 19


class Page(IntEnum):
    LIST = 0
    TIMELINE = 1
    RUNS = 2


class Browser(QWidget):
    page_changed = Signal(int)

    def __init__(self, backend: Backend, catalog: Catalog, scheduling: Scheduling) -> None:
        super().__init__()
        self.model = TaskModel(catalog, backend.clock, self)
        self.selection = Selection(self.model)
        self.search = self._make_search()
        self.sidebar = Sidebar(catalog)
        self.table = TaskTable(self.model, self.selection)
        self.timeline = Timeline(backend, self.model, self.selection)
        self.detail = DetailPane(backend, scheduling)
        self.visits = Visits(backend.clock, self)
        self.today = TodayPane(backend, catalog, self.visits)
        self.run_list = RunList(backend, catalog, self.model)
        self.go_to_today = action(
            self, self.tr("T&oday"), self._go_to_today, "weather-sunny", "Ctrl+0"
        )
        self._catalog = catalog
        self._awaited_name: str | None = None
        self._awaited_place: Place | None = None
        self._tallest_graph = 0
        self._pages = QStackedWidget()
        for page in (self.table, self.timeline, self.run_list):
            self._pages.addWidget(page)
        self._below = QStackedWidget()
        self._below.addWidget(self.today)
        self._below.addWidget(self.detail)
        self._lay_out()
        self.sidebar.view_changed.connect(self._narrow)
        self.search.textChanged.connect(self._narrow)
        self.model.completed.connect(self._on_narrowed)
        self.selection.changed.connect(self._show_details)
        self.table.horizontalHeader().sortIndicatorChanged.connect(self.table.show_current)
        for table in self.tables:
            table.typed.connect(self.search.begin_with)
        for table in (*self.tables, self.run_list.table):
            on_key(table, "Esc", self._select_nothing, self.tr("Select nothing, and show Today"))
        self.today.followed.connect(self._follow)
        self.run_list.run_chosen.connect(self._show_run)
        self.visits.morning_came.connect(self.show_today)
        self.timeline.table.run_clicked.connect(self.detail.runs.choose_run)
        self.timeline.table.run_clicked.connect(self.detail.show_runs)
        self.detail.pipeline.place_asked.connect(self.reveal)
        self.detail.shown.connect(self._make_room_for_graph)
        catalog.revised.connect(self.detail.note_revisions)
        catalog.loaded.connect(self.timeline.lanes.forget)
        catalog.changed.connect(self._on_catalog_changed)

    @property
    def tables(self) -> tuple[RowTable, RowTable]:
        return self.table, self.timeline.table

    def show_page(self, page: Page) -> None:
        self._pages.setCurrentIndex(page)
        self.stacked.favour(self._pages if page == Page.RUNS else None)
        self._current_table().show_current()
        self.setFocus()
        self.page_changed.emit(page)

    def show_today(self) -> None:
        self._select_nothing()
        self._leave_runs()
        self.stacked.favour(self._below)

    def show_view(self, view: View) -> None:
        """All of it. A tag that has gone meanwhile is ignored."""
        if view in self.sidebar.views:
            self.search.clear()
            self.sidebar.choose(view)
            self._leave_runs()
            self.setFocus()

    def select_first(self) -> None:
        if self.model.rows and not self.selection.hasSelection():
            self.selection.pick(self.model.rows[0].id)

    def group_steps(self, is_grouping: bool) -> None:
        self.model.group(is_grouping)
        for table in self.tables:
            table.show_current()

    def reveal_named(self, name: str) -> None:
        """Select a task that has just been saved, as soon as news of it has come."""
        self._awaited_name = name
        self._reveal_awaited()

    def reveal(self, place: Place) -> None:
        self.visits.note_return()
        self._awaited_place = place
        self._reveal_awaited()

    def tick(self) -> None:
        self.visits.check()
        self.today.tick()
        if self.timeline.isVisible():
            self.timeline.tick()
        else:
            self.table.viewport().update()

    def focusInEvent(self, event: QFocusEvent) -> None:
        """As a focus proxy, the table would draw Tab to itself, past the search and the sidebar."""
        self._current_table().setFocus()

    def _make_search(self) -> SearchEdit:
        search = SearchEdit(self.tr("Search tasks"))
        search.setPlaceholderText(self.tr("Search"))
        glass = QAction(theme.icon("magnify", Tone.MUTED), self.tr("Search"), search)
        search.addAction(glass, QLineEdit.ActionPosition.LeadingPosition)
        search.returnPressed.connect(self._enter_results)
        on_key(search, "Down", self._enter_results, self.tr("Go to the results"))
        on_key(search, "Esc", partial(self._leave, search), self.tr("Clear the search"))
        return search

    def _lay_out(self) -> None:
        self.stacked = Panes(self._pages, self._below)
        self.stacked.setSizes([1100, 900])
        self.stacked.favour(self._below)
        today = flat_button(self.go_to_today)
        today.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        today.setMinimumHeight(self.fontMetrics().height() + 14)
        today.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        side = panel(down(down(today, margins=(9, 4)), rule(), self.sidebar))
        self.beside = Splitter(Qt.Orientation.Horizontal, side, self.stacked)
        self.beside.setStretchFactor(1, 1)
        self.beside.setSizes([self.fontMetrics().height() * 13, 1])
        self.setLayout(down(self.beside))

    def _make_room_for_graph(self) -> None:
        """Only for a taller one than before, so that the table does not jump at each click."""
        graph = self.detail.pipeline
        if graph.isHidden() or (height := graph.sizeHint().height()) <= self._tallest_graph:
            return
        self._tallest_graph = height
        above, below = self.stacked.sizes()
        wanted = height + self.fontMetrics().height() * _LINES_BESIDE_GRAPH
        if (more := min(wanted, (above + below) * 2 // 3) - below) > 0:
            self.stacked.setSizes([above - more, below + more])
            self._current_table().show_current()

    def _narrow(self) -> None:
        self.model.narrow(self.sidebar.view, self.search.text())
        self._on_narrowed()

    def _on_narrowed(self) -> None:
        unmatched = self.tr("No task here matches the search.")
        if self.model.awaits_words:
            unmatched = self.tr("Searching…")
        for table in self.tables:
            table.set_empty_text(unmatched if self.search.text() else self.tr("No tasks here."))
            table.show_current()
        self.run_list.start_afresh()

    def _enter_results(self) -> None:
        if not self.run_list.isVisible():
            self.select_first()
        self.setFocus()

    def _leave(self, search: QLineEdit) -> None:
        search.clear()
        self.setFocus()

    def _on_catalog_changed(self) -> None:
        self._reveal_awaited()
        self._show_details()

    def _reveal_awaited(self) -> None:
        if self._awaited_name and (entry := self._catalog.named(self._awaited_name)):
            self._awaited_name, self._awaited_place = None, Place(entry.id, None)
        if self._awaited_place and self._catalog.is_loaded:
            place, self._awaited_place = self._awaited_place, None
            if place.task_id in self._catalog.entries:
                self._pick(place)

    def _follow(self, target: Target) -> None:
        if isinstance(target, Place):
            self.reveal(target)
            return
        self.search.clear()
        if isinstance(target, RunsSince):
            self.sidebar.choose(Group.ALL)
            self.run_list.show_since(target)
            self.show_page(Page.RUNS)
        else:
            self.sidebar.choose(target)
            self.show_page(Page.LIST)

    def _show_run(self, run: Run) -> None:
        if not self.selection.pick(run.task_id):
            # The list holds still while it is in use, so the task may have left the view since.
            self.reveal(Place(*run.key))
            return
        self.detail.runs.choose_run(run)
        self.detail.show_runs()
        if text := self.run_list.search.text():
            self.detail.runs.output.search.setText(text)

    def _go_to_today(self) -> None:
        self.show_today()
        self.today.past.setFocus()

    def _select_nothing(self) -> None:
        """The cursor goes too, so that Down begins at the top."""
        self.run_list.table.selectionModel().clear()
        self.selection.clear()

    def _current_table(self) -> RowTable:
        return (*self.tables, self.run_list.table)[self._pages.currentIndex()]

    def _leave_runs(self) -> None:
        if self._pages.currentIndex() == Page.RUNS:
            self.show_page(Page.LIST)

    def _pick(self, place: Place) -> None:
        self._leave_runs()
        if not self.selection.pick(place.task_id):
            self.search.clear()
            self.sidebar.choose(Group.ALL)
            self.selection.pick(place.task_id)
        self.detail.runs.open_run(place.task_id, place.run_number)
        if place.run_number is not None:
            self.detail.show_runs()
        self.setFocus()

    def _show_details(self) -> None:
        entries = self.selection.entries()
        if entries and self.stacked.favoured is self._below:
            self.stacked.favour(None)
        self.detail.show_tasks(entries)
        self._below.setCurrentWidget(self.detail if entries else self.today)
