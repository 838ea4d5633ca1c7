"""A task's except, only, shift and nth: a row for each that it uses, and a menu to add one."""

from typing import Any

from PySide6.QtWidgets import QCompleter, QLabel

from runbell.gui.backend import Backend
from runbell.gui.calendars.calendar_dialog import CalendarDialog
from runbell.gui.calendars.fields import DaysField, PlaceField
from runbell.gui.widgets.choice_fields import ChoiceField, SearchField, ZoneField
from runbell.gui.widgets.controls import Button
from runbell.gui.widgets.form import Field, FieldError, Page
from runbell.gui.widgets.layouts import column, em
from runbell.gui.widgets.notations import TRIMMED
from runbell.gui.widgets.part_list import Part, PartList, PartRow, values_in
from runbell.model.calendars.calendar import Calendar
from runbell.model.calendars.rules import DayRules
from runbell.model.calendars.shifts import Shift
from runbell.model.calendars.syntax import TimesKind, check_calendar_name, parse_times
from runbell.model.errors import InputError
from runbell.model.wording import ordinal

_BLANKS = {"holidays:": TimesKind.HOLIDAYS, "workdays:": TimesKind.WORKDAYS, "": TimesKind.CALENDAR}
_NTHS = (1, 2, 3, 4, 5, -1, -2, -3, *range(6, 32), *range(-4, -32, -1))


class CalendarField(SearchField[str]):
    """The name of a calendar, which can be made or changed from here."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(TRIMMED, self.tr("Choose one, or name a new one"), QCompleter())
        self._backend = backend
        self._calendars: dict[str, Calendar] = {}
        self.button = Button("")
        self.combo.setFixedWidth(em(self) * 16)
        self.put_beside(self.button)
        self.button.clicked.connect(self._on_clicked)
        self.combo.editTextChanged.connect(self._word_button)
        self._word_button()
        backend.call(
            self, lambda scheduler: list(scheduler.calendars.current()), self._on_calendars
        )

    def _read(self) -> str:
        name = super()._read()
        check_calendar_name(name)
        return name

    def _on_calendars(self, calendars: list[Calendar]) -> None:
        new = [calendar.name for calendar in calendars if calendar.name not in self._calendars]
        self._calendars |= {calendar.name: calendar for calendar in calendars}
        self.suggest(new)
        self._word_button()

    def _word_button(self) -> None:
        is_known = self._shown().strip() in self._calendars
        self.button.setText(self.tr("Edit…") if is_known else self.tr("Make it…"))

    def _on_clicked(self) -> None:
        name = self._shown().strip()
        dialog = CalendarDialog(self._backend, self, self._calendars.get(name), name)
        dialog.saved.connect(self._on_saved)
        dialog.open()

    def _on_saved(self, calendar: Calendar) -> None:
        self._on_calendars([calendar])
        self.enter(calendar.name)


class DayRulesPage(Page[DayRules]):
    """Its owner finds a place for `parts.add_button`."""

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._backend = backend
        self.offers_zone = False
        """Whether the days need a zone of their own, since a trigger can name none."""
        self.parts = PartList(self.tr("E&xcept or only on…"), "calendar-remove-outline", self._row)
        self.parts.menu.aboutToShow.connect(self._fill_menu)
        # One row can be at odds with another, and a change to either may mend that.
        self.parts.changed.connect(self.clear_complaints)
        self.follow(self.parts)
        column(self, self.parts)

    def load(self, value: DayRules, days_tz: str | None = None) -> None:
        times = [Part(name, text) for name in ("only", "except_") for text in getattr(value, name)]
        single = [Part(name, each) for name in ("shift", "nth") if (each := getattr(value, name))]
        self.parts.load((*times, *single, *([Part("days_tz", days_tz)] if days_tz else [])))

    def value(self) -> DayRules:
        for field in self._blank_fields():
            raise FieldError(field, InputError(self.tr("Choose one, or remove this row.")))
        parts = self.parts.value()
        shift, nth = (next(iter(values_in(parts, name)), None) for name in ("shift", "nth"))
        return DayRules(values_in(parts, "except_"), values_in(parts, "only"), shift, nth)

    def days_tz(self) -> str | None:
        return next(iter(values_in(self.parts.value(), "days_tz")), None)

    def is_blank(self) -> bool:
        """Whether a row has nothing in it yet, which is no mistake until it is saved."""
        return bool(self._blank_fields())

    def clear_complaints(self) -> None:
        for field in self.parts.fields():
            field.note.clear()

    def _blank_fields(self) -> list[Field[Any]]:
        searched = (
            field for field in self.parts.fields() if isinstance(field, PlaceField | CalendarField)
        )
        return [field for field in searched if not field.edit.text().strip()]

    def _fill_menu(self) -> None:
        parts, today = self.parts, str(self._backend.clock.today())
        parts.menu.clear()
        parts.offer(self.tr("Except on &holidays"), Part("except_", "holidays:"))
        parts.offer(self.tr("Except on some &days"), Part("except_", today))
        parts.offer(self.tr("Except during a &calendar"), Part("except_", ""))
        parts.offer(self.tr("Except on wor&king days"), Part("except_", "workdays:"))
        parts.menu.addSeparator()
        parts.offer(self.tr("Only on &working days"), Part("only", "workdays:"))
        parts.offer(self.tr("Only on s&ome days"), Part("only", today))
        parts.offer(self.tr("Only during a c&alendar"), Part("only", ""))
        parts.offer(self.tr("Only on ho&lidays"), Part("only", "holidays:"))
        parts.menu.addSeparator()
        shift = self.tr("&Shift what is left out to another day")
        parts.offer(shift, Part("shift", Shift.NEXT)).setDisabled(parts.has("shift"))
        nth = self.tr("Keep one day of each &month")
        parts.offer(nth, Part("nth", 1)).setDisabled(parts.has("nth"))
        if self.offers_zone and not parts.has("days_tz"):
            parts.offer(self.tr("Take these days in another time &zone"), Part("days_tz", None))

    def _row(self, part: Part) -> PartRow:
        field: Field[Any]
        if part.field == "shift":
            title = name = self.tr("Or else")
            field = ChoiceField(
                {
                    Shift.NEXT: self.tr("On the next day that is not left out"),
                    Shift.PREVIOUS: self.tr("On the previous day that is not left out"),
                }
            )
        elif part.field == "nth":
            title = name = self.tr("Keep")
            words = self.tr("The {} remaining day of each month")
            field = ChoiceField({nth: words.format(ordinal(nth)) for nth in _NTHS})
        elif part.field == "days_tz":
            title = name = self.tr("Days in")
            field = ZoneField(self._backend)
        else:
            title = self.tr("Only") if part.field == "only" else self.tr("Except")
            caption, field = self._times_field(part.value)
            field.row.insertWidget(0, QLabel(caption))
            name = f"{title} {caption}"
        if not isinstance(field, DaysField):
            field.set_name(name)
        return PartRow(title, field)

    def _times_field(self, text: str) -> tuple[str, Field[str]]:
        match _BLANKS.get(text) or parse_times(text).kind:
            case TimesKind.HOLIDAYS:
                return self.tr("on holidays in"), PlaceField(self._backend, "holidays:")
            case TimesKind.WORKDAYS:
                return self.tr("on working days in"), PlaceField(self._backend, "workdays:")
            case TimesKind.DATES:
                return self.tr("from"), DaysField(self._backend.clock)
        return self.tr("during"), CalendarField(self._backend)
