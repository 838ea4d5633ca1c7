"""The reminders that wait for an answer, and the answers, wherever the window offers them."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu, QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend
from runbell.gui.tasks.catalog import Catalog, Revision
from runbell.gui.tasks.commands import Commands, named
from runbell.gui.widgets.actions import action, fill
from runbell.model.record import TaskRecord
from runbell.model.reminder import USUAL_SNOOZE, Reminder
from runbell.planning.reminders import waits_for_resume
from runbell.service.reminders import with_reminders

Unanswered = tuple[TaskRecord, Reminder]

_MORNING = time(9)


class ReminderActions(QObject):
    changed = Signal()
    window_needed = Signal()
    """A dialog is about to open, perhaps from the tray."""

    def __init__(
        self, backend: Backend, catalog: Catalog, commands: Commands, window: QWidget
    ) -> None:
        super().__init__(window)
        self._backend = backend
        self._clock = backend.clock
        self._catalog = catalog
        self._commands = commands
        self._window = window
        self._by_task: dict[int, Unanswered] = {}
        catalog.loaded.connect(self._on_loaded)
        catalog.revised.connect(self._on_revised)

    @property
    def count(self) -> int:
        """Of those that need the user now."""
        return sum(not reminder.snoozed_until for _, reminder in self._by_task.values())

    def showing(self) -> list[Unanswered]:
        """Those that need the user now. The longest to wait is first."""
        showing = (each for each in self._by_task.values() if not each[1].snoozed_until)
        return sorted(showing, key=lambda each: each[1].since)

    def snoozed(self) -> list[Unanswered]:
        """The first to come back is first."""
        snoozed = (each for each in self._by_task.values() if each[1].snoozed_until)
        return sorted(snoozed, key=lambda each: each[1].snoozed_until or each[1].since)

    def describe_wait(self, record: TaskRecord, reminder: Reminder) -> str:
        """Since when it has waited or, if it is snoozed, when it comes back."""
        if waits_for_resume(record):
            return self.tr("Snoozed while paused")
        if reminder.snoozed_until:
            return self.tr("Snoozed until {0}").format(self._when(reminder.snoozed_until))
        if reminder.count > 1:
            return self.tr("{0} times since {1}").format(reminder.count, self._when(reminder.since))
        since = reminder.since.replace(second=0)
        return formatting.date_time(since, self._clock.zone(), self._clock.now())

    def done(self, records: Sequence[TaskRecord]) -> None:
        self._backend.call(
            self,
            lambda scheduler: scheduler.reminders.done(*records),
            partial(self._tell, self.tr("Marked {0} as done.")),
        )

    def snooze(
        self, records: Sequence[TaskRecord], until: datetime | timedelta = USUAL_SNOOZE
    ) -> None:
        end = self._clock.now() + until if isinstance(until, timedelta) else until
        self._backend.call(
            self,
            lambda scheduler: scheduler.reminders.snooze(*records, until=until),
            partial(self._tell, self.tr("Snoozed {0} until {1}.").format("{0}", self._when(end))),
        )

    def offer_snoozes(self, menu: QMenu, records: Sequence[TaskRecord]) -> None:
        tomorrow = self._clock.today() + timedelta(days=1)
        morning = datetime.combine(tomorrow, _MORNING, self._clock.zone())
        choices: dict[str, datetime | timedelta] = {
            self.tr("Snooze for 10 &minutes"): USUAL_SNOOZE,
            self.tr("Snooze for 1 &hour"): timedelta(hours=1),
            self.tr("Snooze for &4 hours"): timedelta(hours=4),
            self.tr("Snooze un&til {0}").format(self._when(morning)): morning,
        }
        for text, until in choices.items():
            fill(menu, action(menu, text, partial(self.snooze, records, until)))
        fill(menu, action(menu, self.tr("Snooze &until…"), partial(self._ask_until, records)))

    def _ask_until(self, records: Sequence[TaskRecord]) -> None:
        from runbell.gui.tasks.time_dialogs import SnoozeDialog

        self.window_needed.emit()
        dialog = SnoozeDialog(self._clock, self._window)
        dialog.chosen.connect(partial(self.snooze, records))
        dialog.open()

    def _tell(self, told: str, answered: list[TaskRecord]) -> None:
        too_late = self.tr("That reminder has been answered, or has come again, meanwhile.")
        self._commands.told.emit(told.format(named(answered)) if answered else too_late, False)

    def _when(self, instant: datetime) -> str:
        minute = instant.replace(second=0)
        return formatting.in_sentence(minute, self._clock.zone(), self._clock.now())

    def _on_loaded(self) -> None:
        records = (entry.record for entry in self._catalog.reminding())
        self._by_task = {each[0].id: each for each in with_reminders(records)}
        self.changed.emit()

    def _on_revised(self, revisions: list[Revision]) -> None:
        gone = [self._by_task.pop(old.id, None) for old, _ in revisions if old]
        come = with_reminders(new.record for _, new in revisions if new)
        self._by_task |= {each[0].id: each for each in come}
        if come or any(gone):
            self.changed.emit()
