"""The dialog that makes or changes one named calendar, and saves it."""

from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtWidgets import QWidget

from runbell.gui.backend import Backend
from runbell.gui.calendars.fields import DaysField, PlaceField
from runbell.gui.theme import Tone
from runbell.gui.widgets.choice_fields import ZoneField
from runbell.gui.widgets.containers import Scroller
from runbell.gui.widgets.controls import ConfirmOrCancel
from runbell.gui.widgets.form import Field, FieldError, Form, Page, label_width
from runbell.gui.widgets.labels import Hint, Note, quoted
from runbell.gui.widgets.layouts import across, column, em, gap
from runbell.gui.widgets.messages import complain, confirm, inform
from runbell.gui.widgets.notations import TRIMMED, Notation
from runbell.gui.widgets.part_list import Part, PartList, PartRow, values_in
from runbell.gui.widgets.text_fields import BrowseButton, LineField, from_home
from runbell.gui.widgets.top_level import FormDialog, resize_to_fit
from runbell.model.calendars.calendar import Calendar, Ics
from runbell.model.errors import InputError, RunbellError
from runbell.model.wording import listed, listed_briefly
from runbell.scheduler import Scheduler

_PARTS = ("holidays", "workdays", "hours", "ics", "dates")
_MOST_TASKS_NAMED = 10


class _Saved(NamedTuple):
    calendar: Calendar
    emptied: list[str]
    """The tasks that had a due time ahead, and now have none."""


class _ChangedElsewhereError(RunbellError):
    def __init__(self, stored: Calendar) -> None:
        told = QCoreApplication.translate(
            "Calendars",
            "This calendar was changed elsewhere. Save again to overwrite it. It now has: {}.",
        )
        super().__init__(told.format(stored.describe()))
        self.stored = stored


class _CalendarZoneField(ZoneField):
    """With no zone, a calendar has that of the task, and not the machine's."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._machine = self.tr("That of each task")
        self.combo.setItemText(0, self._machine)
        self.edit.setPlaceholderText(self._machine)


class CalendarForm(Page[Calendar]):
    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self._today = str(backend.clock.today())
        self.name = LineField(TRIMMED, self.tr("Such as vacation, or office hours"))
        self.parts = PartList(self.tr("&Add days, holidays, hours or events"), "plus", self._row)
        self.zone = _CalendarZoneField(backend)
        self.parts.offer(self.tr("Some &days"), Part("dates", self._today))
        self.parts.offer(self.tr("The &holidays of a place"), Part("holidays", ""))
        self.parts.offer(self.tr("The &working days of a place"), Part("workdays", ""))
        self.parts.offer(self.tr("H&ours of each week"), Part("hours", "mon-fri 09:00-17:00"))
        self.parts.offer(self.tr("The &events of an .ics file or address"), Part("ics", Ics("")))
        naming, zoning = Form(self), Form(self)
        naming.add(self.tr("&Name"), self.name)
        zoning.add(self.tr("Time &zone"), self.zone)
        adding = across(self.parts.add_button, None)
        adding.setContentsMargins(label_width(self) + gap(self), 0, 0, 0)
        column(self, naming, self.parts, adding, zoning, None)
        self.follow(self.parts)

    def start(self, name: str) -> None:
        """Most calendars are a vacation, so a new one has a row of days."""
        self.load(Calendar(name, dates=[self._today]))

    def load(self, value: Calendar) -> None:
        self._loaded = value
        self.name.load(value.name)
        self.parts.load(tuple(Part(name, each) for name in _PARTS for each in getattr(value, name)))
        self.zone.load(value.tz)

    def value(self) -> Calendar:
        parts = self.parts.value()
        lists = {name: values_in(parts, name) for name in _PARTS}
        return replace(self._loaded, name=self.name.value(), tz=self.zone.value(), **lists)

    def trace(self, error: InputError) -> FieldError | None:
        named: dict[object, Field[Any]] = {("name",): self.name, ("tz",): self.zone}
        field = named.get(error.field_path) or self.parts.field_at(error.field_path)
        return FieldError(field, error) if field else None

    def _row(self, part: Part) -> PartRow:
        field: Field[Any]
        match part.field:
            case "dates":
                return PartRow(self.tr("Days"), DaysField(self._backend.clock))
            case "holidays":
                title, field = self.tr("Holidays"), PlaceField(self._backend)
            case "workdays":
                title, field = self.tr("Working days"), PlaceField(self._backend)
            case "hours":
                title, field = self.tr("Hours"), LineField(TRIMMED, "mon-fri 09:00-17:00")
            case _:
                title, field = self.tr("Events"), self._ics_field()
        field.set_name(title)
        return PartRow(title, field)

    def _ics_field(self) -> LineField[Ics]:
        notation = Notation(lambda ics: ics.source, _read_source)
        field = LineField(
            notation, self.tr("An .ics file, or an address that starts with https://")
        )
        BrowseButton(field, self.tr("Choose a file"), lambda path: field.enter(Ics(path)))
        return field


def _read_source(typed: str) -> Ics:
    source = typed.strip()
    return Ics(from_home(source) if source and Ics(source).is_file else source)


class CalendarDialog(FormDialog):
    """It edits the stored calendar `editing`, or else makes one, which may have a `name` yet."""

    saved = Signal(object)
    """Carries the `Calendar`."""

    def __init__(
        self, backend: Backend, parent: QWidget, editing: Calendar | None = None, name: str = ""
    ) -> None:
        super().__init__(parent, self.tr("Edit calendar") if editing else self.tr("New calendar"))
        self._backend = backend
        self._owner = parent
        self._editing = editing
        self._is_edited = False
        self.form = CalendarForm(backend)
        self.status = Note()
        self.buttons = ConfirmOrCancel(self, self.tr("Save"), self._on_save)
        self._scroller = Scroller(self.form)
        advice = Hint(self.tr("A calendar is all the times that any of its rows holds."))
        layout = column(self, advice, (self._scroller, 1), self.status, self.buttons)
        layout.setContentsMargins(*[em(self)] * 4)
        layout.setSpacing(em(self) * 2 // 3)
        resize_to_fit(self, 38, 25)
        if editing:
            self.form.load(editing)
            self.form.name.edit.setReadOnly(True)
            self.form.name.edit.setToolTip(self.tr("Tasks know it by this name, so it stays."))
        else:
            self.form.start(name)
        is_named = editing or name
        (self.form.parts.fields()[0] if is_named else self.form.name).setFocus(
            Qt.FocusReason.TabFocusReason
        )
        self.form.changed.connect(self._on_changed)

    def reject(self) -> None:
        if not self.buttons.isEnabled():
            return
        if self._is_edited:
            question = self.tr("Discard your changes to this calendar?")
            confirm(self, question, self.tr("&Discard"), self.tr("&Keep editing"), super().reject)
        else:
            super().reject()

    def _on_changed(self) -> None:
        self._is_edited = True
        self.status.clear()

    def _on_save(self) -> None:
        try:
            calendar = self.form.value()
        except FieldError as error:
            self._scroller.point_at(error)
            return
        self._set_saving(True)
        self.status.say(self.tr("Reading its events…") if calendar.ics else "", Tone.ACCENT)
        work = partial(_save, calendar, self._editing)
        self._backend.call_apart(self, work, partial(self._on_saved, calendar), self._on_refused)

    def _set_saving(self, is_saving: bool) -> None:
        for widget in (self.form, self.buttons):
            widget.setDisabled(is_saving)

    def _on_saved(self, typed: Calendar, saved: _Saved) -> None:
        stored = saved.calendar
        self.saved.emit(stored)
        self.accept()
        if moved := [name for name in stored.secret_names if name not in typed.secret_names]:
            told = self.tr("A key has moved out of the address, into the secret {}.")
            inform(self._owner, told.format(listed(list(map(quoted, moved)))))
        if saved.emptied:
            told = self.tr("{0} is saved, but it leaves no time to come for {1}.")
            tasks = listed_briefly(list(map(quoted, saved.emptied)), _MOST_TASKS_NAMED)
            complain(self._owner, told.format(quoted(stored.name), tasks))

    def _on_refused(self, error: RunbellError) -> None:
        self._set_saving(False)
        self.status.clear()
        if isinstance(error, _ChangedElsewhereError):
            self._editing = error.stored
        if isinstance(error, InputError) and (traced := self.form.trace(error)):
            self._scroller.point_at(traced)
        else:
            self.buttons.confirm.setFocus()
            self.status.complain(str(error))


def _save(calendar: Calendar, editing: Calendar | None, scheduler: Scheduler) -> _Saved:
    """A calendar that the user has not seen is never replaced."""
    stored = next((r for r in scheduler.calendars.list() if r.name == calendar.name), None)
    if stored and stored.calendar and not editing:
        taken = QCoreApplication.translate(
            "Calendars", 'A calendar is already called "{}". Choose another name.'
        )
        raise InputError(taken.format(calendar.name)).at("name")
    if stored and stored.calendar and editing and stored.calendar.definition != editing.definition:
        raise _ChangedElsewhereError(stored.calendar)
    ended = scheduler.calendars.users_without_times(calendar.name)
    scheduler.calendars.set(calendar)
    emptied = scheduler.calendars.users_without_times(calendar.name) - ended
    return _Saved(scheduler.calendars.get(calendar.name), sorted(emptied))
