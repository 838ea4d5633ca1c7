"""The entries for single due times: skip, move, take back and backfill.

The Task menu, the timeline and the tray all offer them from here.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import islice

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.main_window.browser import Browser
from runbell.gui.tasks.catalog import Catalog, Entry
from runbell.gui.tasks.commands import Commands
from runbell.gui.timeline.lanes import Mark
from runbell.gui.widgets.actions import action, fill
from runbell.gui.widgets.labels import menu_text, quoted
from runbell.model.record import TaskRecord
from runbell.model.wording import capitalised, counted

_MOST_LISTED = 20


class TimeActions(QObject):
    window_needed = Signal()
    """A dialog is about to open, perhaps from the tray."""

    def __init__(
        self, backend: Backend, catalog: Catalog, commands: Commands, browser: Browser
    ) -> None:
        super().__init__(browser)
        self._backend = backend
        self._catalog = catalog
        self._commands = commands
        self._browser = browser
        make = partial(action, self)
        self.skip = make(self.tr("Skip the &next run"), self._skip, "skip-next", "Ctrl+Shift+S")
        self.move = make(self.tr("M&ove the next run…"), self._move, "ray-start-arrow", "Ctrl+M")
        self.backfill = make(self.tr("Back&fill…"), self._backfill, "history")
        self.plans = QMenu(self.tr("Ta&ke back"), browser)
        self.take_back = self.plans.menuAction()
        self.plans.aboutToShow.connect(self._list_plans)
        browser.timeline.table.mark_dragged.connect(commands.move)
        browser.selection.changed.connect(self._enable)
        catalog.changed.connect(self._enable)
        self._enable()

    def for_mark(self, menu: QMenu, record: TaskRecord, mark: Mark) -> list[QAction]:
        """For the one due time that a mark of the timeline stands for, if it does."""
        if mark.due is None:
            return []
        skip = partial(self._commands.skip, [(record, mark.due)])
        move = partial(self._ask_where, record, mark.start)
        is_skipped = mark.override and not mark.override.to
        told = self.tr("Skip the run of {0}").format(self._when(mark.start))
        offered = [] if is_skipped else [action(menu, told, skip, "skip-next")]
        offered.append(action(menu, self.tr("Move it…"), move, "ray-start-arrow"))
        if mark.override:
            told = self.tr("Take back the skip") if is_skipped else self.tr("Take back the move")
            offered.append(action(menu, told, partial(self._commands.unskip, record, mark.due)))
        return offered

    def add_to_tray(self, menu: QMenu, upcoming: Iterable[Entry]) -> None:
        if times := _next_times(upcoming):
            skip, move = menu.addMenu(self.tr("&Skip")), menu.addMenu(self.tr("&Move"))
            for record, time in times:
                words = menu_text(f"{capitalised(self._when(time))} – {quoted(record.name)}")
                fill(skip, action(skip, words, partial(self._commands.skip, [(record, time)])))
                fill(move, action(move, f"{words}…", partial(self._ask_where, record, time)))
        if planned := [entry for entry in self._catalog.by_name if entry.has_plans]:
            self._offer_plans(menu.addMenu(self.tr("Take &back")), planned, named=True)

    def _enable(self) -> None:
        entries = self._browser.selection.entries()
        has_next = any(entry.next_due for entry in entries)
        task = entries[0].record.task if len(entries) == 1 else None
        self.skip.setEnabled(has_next)
        self.move.setEnabled(has_next and task is not None)
        self.backfill.setEnabled(bool(task and not all(each.is_event for each in task.triggers)))
        self.take_back.setVisible(any(entry.has_plans for entry in entries))

    def _skip(self) -> None:
        self._commands.skip(_next_times(self._browser.selection.entries()))

    def _move(self) -> None:
        self._ask_where(*_next_times(self._browser.selection.entries())[0])

    def _ask_where(self, record: TaskRecord, time: datetime) -> None:
        from runbell.gui.tasks.time_dialogs import MoveDialog

        self.window_needed.emit()
        dialog = MoveDialog(self._backend.clock, quoted(record.name), time, self._browser)
        dialog.chosen.connect(partial(self._commands.move, record, time, asker=dialog))
        dialog.open()

    def _backfill(self) -> None:
        from runbell.gui.tasks.time_dialogs import BackfillDialog

        [entry] = self._browser.selection.entries()
        told = self.tr("Backfilling {0}. Stop ends it.")
        dialog = BackfillDialog(self._backend, entry.record, self._browser)
        dialog.requested.connect(
            lambda count: self._commands.told.emit(told.format(counted(count, "due time")), False)
        )
        dialog.open()

    def _list_plans(self) -> None:
        entries = self._browser.selection.entries()
        self.plans.clear()
        self._offer_plans(self.plans, entries, named=len(entries) > 1)

    def _offer_plans(self, menu: QMenu, entries: Iterable[Entry], *, named: bool) -> None:
        plans = ((entry, *plan) for entry in entries for plan in self._plans_of(entry.record))
        for entry, words, take_back in islice(plans, _MOST_LISTED):
            text = f"{words} – {quoted(entry.name)}" if named else words
            fill(menu, action(menu, menu_text(text), take_back))

    def _plans_of(self, record: TaskRecord) -> Iterator[tuple[str, Callable[[], None]]]:
        for each in record.progress.overrides_to_come:
            told = self.tr("The move of {0} to {1}") if each.to else self.tr("The skip of {0}")
            words = told.format(self._when(each.due), self._when(each.time))
            yield words, partial(self._commands.unskip, record, each.due)
        for pause in record.progress.pauses_to_come:
            words = self.tr("The pause from {0}").format(self._when(pause.start))
            yield words, partial(self._commands.drop_pause, record, pause)

    def _when(self, time: datetime) -> str:
        return formatting.in_sentence(time, self._backend.clock.zone(), self._backend.clock.now())


def _next_times(entries: Iterable[Entry]) -> list[tuple[TaskRecord, datetime]]:
    return [(entry.record, entry.next_due) for entry in entries if entry.next_due]
