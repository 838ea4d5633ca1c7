"""Small dialogs that ask for times: of a pause, a snooze, a moved run and a backfill."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import ClassVar, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLayout, QWidget

from runbell.gui import formatting
from runbell.gui.backend import Backend, reread
from runbell.gui.lookup import Lookup
from runbell.gui.theme import Tone
from runbell.gui.widgets.controls import CheckBox, ConfirmOrCancel, EditableComboBox
from runbell.gui.widgets.date_fields import DateAlone, DateTimeField
from runbell.gui.widgets.labels import Note, PlainLabel, ProseLabel, quoted
from runbell.gui.widgets.layouts import down, em
from runbell.gui.widgets.top_level import Dialog
from runbell.model.errors import InputError, RunbellError
from runbell.model.record import TaskRecord
from runbell.model.times import describe_time, end_of_day, start_of_day
from runbell.model.triggers import Frame
from runbell.model.wording import counted
from runbell.scheduler import Scheduler
from runbell.system.clock import Clock

# Not translated: these are what `read_date_time` reads.
_NOW = "now"
_STARTS = (_NOW, "tomorrow 0:00", "friday 18:00", "in 1 week")
_ENDS = ("tomorrow 9:00", "in 1 hour", "in 4 hours", "monday 9:00", "in 1 week")
_SNOOZES = ("in 30 minutes", "in 2 hours", "tomorrow 9:00", "monday 9:00")

_PAUSE_IN_TYPING_MS = 250


class _TimeDialog(Dialog):
    def __init__(self, title: str, verb: str, parent: QWidget) -> None:
        super().__init__(parent, title)
        self._buttons = ConfirmOrCancel(self, verb, self._on_confirmed)
        self.confirm = self._buttons.confirm

    def _lay_out(self, advice: str, fields: dict[str, QWidget], *below: QWidget) -> None:
        words, form = PlainLabel(advice), QFormLayout()
        words.setFixedWidth(em(self) * 28)
        for title, field in fields.items():
            # A mnemonic ignores a buddy that takes the focus only by proxy.
            control, label = field.focusProxy() or field, PlainLabel(title, wrap=False)
            control.setAccessibleName(title.replace("&", ""))
            label.setBuddy(control)
            # Qt's own width is short if the letters around the mnemonic are kerned, as in "To".
            label.setMinimumWidth(label.fontMetrics().horizontalAdvance(title))
            form.addRow(label, field)
        layout = down(words, form, *below, self._buttons, spacing=10, margins=(16, 14))
        layout.setSizeConstraint(QLayout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)

    def _on_confirmed(self) -> None:
        raise NotImplementedError


class _TypedTimeDialog(_TimeDialog):
    """Its times are typed in words, and it shows how it has read them."""

    chosen: ClassVar[Signal]

    def __init__(self, title: str, verb: str, clock: Clock, parent: QWidget) -> None:
        super().__init__(title, verb, parent)
        self._clock = clock
        self.reading = ProseLabel(most_lines=3)
        self.reading.setFixedSize(em(self) * 28, em(self) * 3)

    def _times(self) -> dict[str, datetime | None]:
        """What `chosen` carries, each under a sentence for it. Raise InputError for a wrong one."""
        raise NotImplementedError

    def _field(self, suggestions: Sequence[str]) -> EditableComboBox:
        field = EditableComboBox()
        field.addItems(list(map(formatting.in_own_clock, suggestions)))
        field.editTextChanged.connect(self._read)
        return field

    def _ask_for(self, fields: dict[str, QWidget]) -> None:
        advice = self.tr("Write times such as 18:00, 2027-04-07 9:00 or in 3 days.")
        self._lay_out(formatting.in_own_clock(advice), fields, self.reading)
        self._read()

    def _time_to_come(self, typed: str) -> datetime:
        now = self._clock.now()
        if (time := formatting.read_date_time(typed, self._clock.zone(), now)) <= now:
            raise InputError(self.tr("{0} is in the past.").format(self._written(time)))
        return time

    def _written(self, time: datetime) -> str:
        """With the month by name, which shows how its numbers were read."""
        return describe_time(time, self._clock.zone())

    def _read(self) -> list[datetime | None]:
        try:
            times = self._times()
            in_order = sorted((time, told) for told, time in times.items() if time)
            words = "\n".join(told.format(self._written(time)) for time, told in in_order)
        except InputError as error:
            times, words = {}, str(error)
        self.reading.setText(words)
        self.confirm.setEnabled(bool(times))
        return list(times.values())

    def _on_confirmed(self) -> None:
        if times := self._read():
            self.chosen.emit(*times)
            self.accept()


class PauseUntilDialog(_TypedTimeDialog):
    chosen = Signal(object, object)
    """With its end, and its start unless that is now."""

    def __init__(self, clock: Clock, parent: QWidget) -> None:
        super().__init__(self.tr("Pause until"), self.tr("Pause"), clock, parent)
        self.start, self.time = self._field(_STARTS), self._field(_ENDS)
        self._ask_for({self.tr("&From"): self.start, self.tr("&Until"): self.time})
        self.time.setFocus()

    def _times(self) -> dict[str, datetime | None]:
        typed = self.start.currentText().strip()
        start = None if typed.casefold() in ("", _NOW) else self._time_to_come(typed)
        until = self._time_to_come(self.time.currentText())
        if start and until <= start:
            told = self.tr("It would end on {1}, but begins on {0}. Choose a later end.")
            raise InputError(told.format(self._written(start), self._written(until)))
        return {self.tr("The pause ends: {0}"): until, self.tr("The pause begins: {0}"): start}


class SnoozeDialog(_TypedTimeDialog):
    chosen = Signal(object)

    def __init__(self, clock: Clock, parent: QWidget) -> None:
        super().__init__(self.tr("Snooze until"), self.tr("Snooze"), clock, parent)
        self.time = self._field(_SNOOZES)
        self._ask_for({self.tr("&Until"): self.time})
        self.time.setFocus()

    def _times(self) -> dict[str, datetime | None]:
        return {self.tr("It comes back: {0}"): self._time_to_come(self.time.currentText())}


class MoveDialog(_TimeDialog):
    """It stays open until its owner accepts it, so that a refusal can be mended."""

    chosen = Signal(object)

    def __init__(self, clock: Clock, task: str, time: datetime, parent: QWidget) -> None:
        """`task` is its quoted name, or other words for it."""
        super().__init__(self.tr("Move one run"), self.tr("Move"), parent)
        self.to, self.problem = DateTimeField(clock), Note()
        self.to.load(time)
        self.to.changed.connect(self.problem.clear)
        advice = self.tr("Move the run of {0} on {1}. Its other times stay as they are.")
        advice = advice.format(task, describe_time(time, clock.zone()))
        self._lay_out(advice, {self.tr("&To"): self.to}, self.problem)
        self.to.setFocus()

    def refuse(self, error: RunbellError) -> None:
        self.problem.complain(str(error))
        self.confirm.setEnabled(True)

    def _on_confirmed(self) -> None:
        try:
            to = self.to.value()
        except InputError as error:
            self.refuse(error)
        else:
            self.confirm.setEnabled(False)
            self.chosen.emit(to)


class _Count(NamedTuple):
    times: int
    needs_force: bool


class BackfillDialog(_TimeDialog):
    requested = Signal(int)
    """With the number of due times that will run."""

    def __init__(self, backend: Backend, record: TaskRecord, parent: QWidget) -> None:
        super().__init__(self.tr("Backfill"), self.tr("Run them"), parent)
        self._backend = backend
        self._record = record
        now, here = backend.clock.now(), backend.clock.zone()
        zone = record.task.zone_of_days(Frame(here, now)) if record.task else here
        today = now.astimezone(zone).date()
        self.start = DateTimeField(
            backend.clock, DateAlone(self.tr("Start of day"), start_of_day), past=True
        )
        self.end = DateTimeField(
            backend.clock, DateAlone(self.tr("End of day"), end_of_day), past=True
        )
        self.start.set_zone(zone)
        self.end.set_zone(zone)
        self.start.load(start_of_day(today - timedelta(days=1), zone))
        self.end.load(end_of_day(today, zone))
        self.status = Note()
        self.force = CheckBox(self.tr("Run them &all the same"))
        self._counting = Lookup(backend, self, delay_ms=_PAUSE_IN_TYPING_MS)
        advice = self.tr(
            "Run the past due times of {0}, in order. Those that succeeded, were interrupted or "
            "are under way are left out."
        ).format(quoted(record.name))
        if zone != here:
            advice += " " + self.tr("Days and times are in {0}.").format(zone)
        fields: dict[str, QWidget] = {self.tr("&From"): self.start, self.tr("&To"): self.end}
        self._lay_out(advice, fields, self.status, self.force)
        self.start.changed.connect(self._count)
        self.end.changed.connect(self._count)
        self.force.toggled.connect(self.confirm.setEnabled)
        self._counting.answered.connect(self._on_counted)
        self._counting.refused.connect(self._on_refused)
        self.start.setFocus()
        self._count()

    def _count(self) -> None:
        self.force.setChecked(False)
        self.force.hide()
        self.confirm.setEnabled(False)
        try:
            self._counting.ask(partial(_count, self._record, self.start.value(), self.end.value()))
            self.status.say(self.tr("Counting…"), Tone.ACCENT)
        except InputError as error:
            self._counting.cancel()
            self._on_refused(error)

    def _on_counted(self, count: _Count) -> None:
        told = self.tr("{0} will run.").format(counted(count.times, "due time"))
        if count.needs_force:
            doubt = self.tr("The history no longer reaches that far, so some may have succeeded.")
            self.status.warn(f"{told} {doubt}")
        elif count.times:
            self.status.say(told, Tone.GOOD)
        else:
            self.status.warn(self.tr("No due time of that range is left to run."))
        self.force.setVisible(count.needs_force)
        self.confirm.setEnabled(count.times > 0 and not count.needs_force)

    def _on_refused(self, error: RunbellError) -> None:
        self.status.complain(str(error))

    def _on_confirmed(self) -> None:
        record, start, end = self._record, self.start.value(), self.end.value()
        force = self.force.isChecked()
        self.confirm.setEnabled(False)
        self._backend.call(
            self,
            lambda s: len(s.backfill(reread(s, record).name, start, end, force=force)),
            self._on_requested,
            self._on_refused,
        )

    def _on_requested(self, count: int) -> None:
        self.requested.emit(count)
        self.accept()


def _count(record: TaskRecord, start: datetime, end: datetime, scheduler: Scheduler) -> _Count:
    times = partial(scheduler.backfill, reread(scheduler, record).name, start, end, dry_run=True)
    try:
        return _Count(len(times()), needs_force=False)
    except InputError:
        # Any refusal but that of a pruned history is raised again.
        return _Count(len(times(force=True)), needs_force=True)
