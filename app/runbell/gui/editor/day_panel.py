"""Under the editor's calendar: the times of the picked day, and buttons to skip or move them."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.editor.outlook import DayTimes, Entry
from runbell.gui.formatting import weekday_and_date, write_time
from runbell.gui.tasks.time_dialogs import MoveDialog
from runbell.gui.widgets.controls import Button, ComboBox
from runbell.gui.widgets.labels import Heading, Hint, PlainLabel, let_shrink
from runbell.gui.widgets.layouts import across, column, gap
from runbell.model.record import Override
from runbell.scheduler import Scheduler

Check = Callable[[Override], Callable[[Scheduler], object]]
"""It gives the work that raises InputError if that move would be refused."""


class DayPanel(QWidget):
    wanted = Signal(object)
    """Carries `Overrides`."""

    def __init__(self, backend: Backend, check: Check | None) -> None:
        """With no `check`, nothing can be skipped or moved."""
        super().__init__()
        self._backend, self._check = backend, check
        self._entries: list[Entry] = []
        self._is_whole = False
        self.title, self.time, self.times = Heading(), PlainLabel(wrap=False), ComboBox()
        self.words = Hint()
        self.skip, self.skip_day = Button(self.tr("Skip")), Button(self.tr("Skip the day"))
        self.move_button, self.take_back = Button(self.tr("Move…")), Button(self.tr("Take back"))
        self.times.setAccessibleName(self.tr("Time of the picked day"))
        self.times.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToContents)
        let_shrink(self.words)
        buttons = (self.skip, self.take_back, self.move_button, self.skip_day)
        heading = across(self.title, None, self.time, self.times)
        column(self, heading, self.words, across(*buttons, None, spacing=gap(self)))
        self.times.currentIndexChanged.connect(self._arrange)
        self.skip.clicked.connect(lambda: self._skip([self._chosen()]))
        self.skip_day.clicked.connect(lambda: self._skip(self._entries))
        self.move_button.clicked.connect(self._on_move)
        self.take_back.clicked.connect(self._on_take_back)
        self.hide()

    def show_day(self, picked: DayTimes) -> None:
        day, entries, self._is_whole = picked
        zone, chosen = self._backend.clock.zone(), self._chosen()
        self._entries, times = entries, [entry.time for entry in entries]
        seconds = any(time.second for time in times)
        self.title.setText(weekday_and_date(day))
        texts = [write_time(time.astimezone(zone).time(), seconds=seconds) for time in times]
        with QSignalBlocker(self.times):
            self.times.clear()
            self.times.addItems(texts)
            self.times.setCurrentIndex(
                times.index(chosen.time) if chosen and chosen.time in times else 0
            )
        self.show()
        self._arrange()

    def _chosen(self) -> Entry | None:
        return self._entries[self.times.currentIndex()] if self._entries else None

    def _arrange(self) -> None:
        entry, count, focused = self._chosen(), len(self._entries), self.window().focusWidget()
        self.time.setText(self.times.currentText() if count == 1 else "")
        self.times.setVisible(count > 1)
        self.words.setText(entry.words or self.tr("Due") if entry else self.tr("Nothing is due."))
        can_change = bool(self._check and entry and entry.due)
        is_overridden = bool(entry and entry.override)
        any_starts = any(each.starts for each in self._entries)
        shown = {
            self.skip: can_change and not is_overridden,
            self.take_back: can_change and is_overridden,
            self.move_button: can_change,
            self.skip_day: bool(self._check) and count > 1 and self._is_whole and any_starts,
        }
        for button, is_shown in shown.items():
            button.setVisible(is_shown)
        if focused in shown and focused.isHidden():
            next((button for button in shown if shown[button]), self.times).setFocus()

    def _skip(self, entries: Iterable[Entry | None]) -> None:
        self.wanted.emit({e.due: Override(e.due) for e in entries if e and e.due and e.starts})

    def _on_take_back(self) -> None:
        if entry := self._chosen():
            self.wanted.emit({entry.due: None})

    def _on_move(self) -> None:
        if (entry := self._chosen()) and entry.due and self._check:
            time = entry.override.time if entry.override else entry.due
            dialog = MoveDialog(self._backend.clock, self.tr("this task"), time, self)
            dialog.chosen.connect(partial(self._try_move, dialog, self._check, entry.due))
            dialog.open()

    def _try_move(self, dialog: MoveDialog, check: Check, due: datetime, to: datetime) -> None:
        def on_allowed(_: object) -> None:
            if dialog.isVisible():
                self.wanted.emit({due: None if to == due else Override(due, to)})
                dialog.accept()

        self._backend.call_apart(dialog, check(Override(due, to)), on_allowed, dialog.refuse)
