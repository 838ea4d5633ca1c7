"""Cron and Recur: an expression, or in its place a form that says the same.

The expression is the value. The form rewrites it only when the user changes the form, so an
expression keeps its spelling.
"""

from contextlib import suppress
from datetime import time, timedelta
from enum import Enum, auto
from typing import Any, TypeVar, cast

from msgspec.structs import replace
from PySide6.QtCore import QLocale
from PySide6.QtWidgets import QLabel

from runbell.gui.backend import Backend
from runbell.gui.editor.calendar_plans import (
    MOST_WEEKS,
    NTHS,
    Daily,
    MonthEnd,
    Monthly,
    NthWeekday,
    Plan,
    Weekly,
    cron_for,
    plan_of,
    rule_for,
    trigger_for,
)
from runbell.gui.editor.cron_field import CronField
from runbell.gui.editor.trigger_pages import Period, RepeatingPage
from runbell.gui.widgets.choice_fields import CheckField, ChoiceField, NumberField
from runbell.gui.widgets.containers import Deck
from runbell.gui.widgets.controls import CheckBox
from runbell.gui.widgets.date_fields import DateField, TimeField
from runbell.gui.widgets.form import Field, FieldError, FormPage
from runbell.gui.widgets.notations import TRIMMED
from runbell.gui.widgets.text_fields import TextField
from runbell.model.errors import InputError
from runbell.model.time_format import WEEKDAYS
from runbell.model.triggers import Cron, Recur
from runbell.model.wording import ordinal
from runbell.system.clock import Clock

P = TypeVar("P", bound=Plan)

USUAL_TIME = time(9)


def weekdays_in_order() -> list[int]:
    """From the day on which the user's week starts."""
    first = QLocale().firstDayOfWeek().value - 1
    return [(first + offset) % 7 for offset in range(7)]


class WeekdaysField(Field[frozenset[int]]):
    def __init__(self) -> None:
        self.boxes = {day: CheckBox(WEEKDAYS[day][:3]) for day in weekdays_in_order()}
        super().__init__(*self.boxes.values(), fill=False)
        for day, box in self.boxes.items():
            box.setAccessibleName(WEEKDAYS[day])
            box.toggled.connect(self.changed)

    def chosen(self) -> frozenset[int]:
        return frozenset(day for day, box in self.boxes.items() if box.isChecked())

    def set_name(self, name: str) -> None:
        self.setAccessibleName(name)

    def _show(self, value: frozenset[int]) -> None:
        for day, box in self.boxes.items():
            box.setChecked(day in value)

    def _shown(self) -> frozenset[int]:
        return self.chosen()

    def _read(self) -> frozenset[int]:
        if not self.chosen():
            raise InputError(self.tr("Choose at least one day."))
        return self.chosen()


class PlanForm(FormPage[P]):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self.at = TimeField()
        self._today = clock.today()
        self._form.add(self.tr("At"), self.at)
        self.at.load(USUAL_TIME)


class DailyForm(PlanForm[Daily]):
    def load(self, value: Daily) -> None:
        self.at.load(value.at)

    def value(self) -> Daily:
        return Daily(self.at.value())


class WeeklyForm(PlanForm[Weekly]):
    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.days = WeekdaysField()
        named = {1: self.tr("Every week"), 2: self.tr("Every other week")}
        counted = {n: self.tr("Every {} weeks").format(n) for n in range(3, MOST_WEEKS + 1)}
        self.weeks = ChoiceField(named | counted)
        self.has_start = CheckField(self.tr("from"))
        self.start = DateField(clock)
        self.start.set_name(self.tr("First day"))
        self.weeks.put_beside(self.has_start, self.start)
        # Before the form's own connections, so that the first day is set when the change is told.
        self.days.changed.connect(self._suggest_start)
        self.weeks.changed.connect(self._suggest_start)
        self.start.changed.connect(self._on_start_chosen)
        self.has_start.changed.connect(self._on_start_chosen)
        self._form.add(self.tr("On"), self.days)
        self._form.add(self.tr("Repeat"), self.weeks)
        self.follow(self.has_start, self.start)
        self.load(Weekly(USUAL_TIME, frozenset({0})))

    def load(self, value: Weekly) -> None:
        self.at.load(value.at)
        self.days.load(value.days)
        self.weeks.load(value.weeks)
        self.has_start.load(value.weeks == 1 or value.start is not None)
        self.start.load(value.start or self._today)
        self._start_is_chosen = value.weeks > 1
        self._arrange()

    def value(self) -> Weekly:
        weeks = self.weeks.value()
        start = self.start.value() if weeks > 1 and self.has_start.value() else None
        return Weekly(self.at.value(), self.days.value(), weeks, start)

    def _suggest_start(self) -> None:
        """Start on the next of the chosen days, so that the first run is not weeks away."""
        if not self._start_is_chosen:
            wait = min(
                ((day - self._today.weekday() - 1) % 7 + 1 for day in self.days.chosen()), default=0
            )
            self.start.load(self._today + timedelta(days=wait))
        self._arrange()

    def _on_start_chosen(self) -> None:
        self._start_is_chosen = True
        self._arrange()

    def _arrange(self) -> None:
        for field in (self.has_start, self.start):
            field.setVisible(self.weeks.value() > 1)
        self.start.setEnabled(self.has_start.value())


class MonthlyForm(PlanForm[Monthly]):
    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.way = ChoiceField[type | MonthEnd](
            {
                int: self.tr("A day of the month"),
                NthWeekday: self.tr("A day of the week"),
                MonthEnd.LAST_DAY: self.tr("The last day"),
                MonthEnd.LAST_WORKDAY: self.tr("The last weekday"),
            }
        )
        self.day = NumberField(1, 31, range(1, 32))
        self.nth = ChoiceField({nth: f"the {ordinal(nth)}" for nth in NTHS})
        self.weekday = ChoiceField({day: WEEKDAYS[day] for day in weekdays_in_order()})
        self._workdays = QLabel(self.tr("Monday to Friday"))
        self.day.set_name(self.tr("Day of the month"))
        self.nth.set_name(self.tr("Which one in the month"))
        self.weekday.set_name(self.tr("Day of the week"))
        self.weekday.load(0)
        self.way.put_beside(self.day, self.nth, self.weekday, self._workdays)
        self._form.add(self.tr("On"), self.way)
        self.follow(self.day, self.nth, self.weekday)
        self.way.changed.connect(self._arrange)
        self._arrange()

    def load(self, value: Monthly) -> None:
        self.at.load(value.at)
        self.way.load(value.day if isinstance(value.day, MonthEnd) else type(value.day))
        match value.day:
            case int(day):
                self.day.load(day)
            case NthWeekday(nth, weekday):
                self.nth.load(nth)
                self.weekday.load(weekday)
        self._arrange()

    def value(self) -> Monthly:
        at, way = self.at.value(), self.way.value()
        if isinstance(way, MonthEnd):
            return Monthly(at, way)
        if way is NthWeekday:
            return Monthly(at, NthWeekday(self.nth.value(), self.weekday.value()))
        return Monthly(at, self.day.value())

    def _arrange(self) -> None:
        way = self.way.value()
        self.day.setVisible(way is int)
        self.nth.setVisible(way is NthWeekday)
        self.weekday.setVisible(way is NthWeekday)
        self._workdays.setVisible(way is MonthEnd.LAST_WORKDAY)


class View(Enum):
    DAILY = auto()
    WEEKLY = auto()
    MONTHLY = auto()
    CRON = auto()
    RULE = auto()


_FORMS: dict[View, type[PlanForm[Any]]] = {
    View.DAILY: DailyForm,
    View.WEEKLY: WeeklyForm,
    View.MONTHLY: MonthlyForm,
}
_VIEWS = {
    Daily: View.DAILY,
    Weekly: View.WEEKLY,
    Monthly: View.MONTHLY,
    Cron: View.CRON,
    Recur: View.RULE,
}


class ExpressionForm(FormPage[Cron | Recur]):
    def __init__(self, view: View) -> None:
        super().__init__()
        self._is_cron = view is View.CRON
        example = "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU;BYHOUR=9;BYMINUTE=0"
        self.text = CronField() if self._is_cron else TextField(TRIMMED, example)
        self._form.add(self.tr("Cron") if self._is_cron else self.tr("Rule"), self.text)

    def load(self, value: Cron | Recur) -> None:
        self.text.load(value.expr if isinstance(value, Cron) else value.rule)

    def value(self) -> Cron | Recur:
        return Cron(self.text.value()) if self._is_cron else Recur(self.text.value())


class CalendarPage(RepeatingPage[Cron | Recur]):
    """It shows nothing until it is loaded, or turned to a view."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, has_zone=True)
        self._forms = Deck[View, FormPage[Any]](self._make_form)
        self._expression = trigger_for(Daily(USUAL_TIME))
        """With no zone, start or end."""
        self._left_behind: dict[View, Cron | Recur] = {}
        self.view = View.DAILY
        self._form.hide()
        self._layout.insertWidget(0, self._forms)
        self._forms.changed.connect(self._on_form_changed)
        self.period.changed.connect(lambda: self.main().note.clear())
        self.period.load(Period(None, None))

    @property
    def form(self) -> FormPage[Any]:
        return self._forms.page(self.view)

    def load(self, value: Cron | Recur) -> None:
        self._left_behind.clear()
        self.period.load_tz(value.tz)
        self._load_period(value)
        self._expression = Cron(value.expr) if isinstance(value, Cron) else Recur(value.rule)
        shown = plan_of(self._expression) or self._expression
        self.view = _VIEWS[type(shown)]
        self._forms.turn_to(self.view).load(shown)

    def value(self) -> Cron | Recur:
        self.form.value()
        with self.main().at_fault():
            trigger = replace(self._expression, tz=self.period.tz())
            trigger.check()
        return self._within_period(trigger)

    def main(self) -> Field[Any]:
        form = self.form
        return form.at if isinstance(form, PlanForm) else cast(ExpressionForm, form).text

    def take_focus(self) -> None:
        super().take_focus()
        if isinstance(self.form, ExpressionForm):
            self.form.text.edit.selectAll()

    def turn_to(self, view: View) -> None:
        """Show another view, with as much of the schedule as it can say.

        Until something is edited, turning back to a view brings back just what it showed.
        """
        current = self._left_behind[self.view] = self._expression
        self.view, form, plan = view, self._forms.turn_to(view), plan_of(current)
        if view in self._left_behind:
            self._expression = self._left_behind[view]
        elif isinstance(form, PlanForm):
            self._fill(form, plan)
        elif view is not _VIEWS[type(current)]:
            translate = cron_for if view is View.CRON else rule_for
            self._expression = translate(plan or Daily(USUAL_TIME))
        if isinstance(form, ExpressionForm):
            form.load(self._expression)

    def _make_form(self, view: View) -> FormPage[Any]:
        return _FORMS[view](self._clock) if view in _FORMS else ExpressionForm(view)

    def _fill(self, form: PlanForm[Any], plan: Plan | None) -> None:
        if plan and _VIEWS[type(plan)] is self.view:
            form.load(plan)
            return
        if plan:
            form.at.load(plan.at)
        self._write_form()

    def _write_form(self) -> None:
        # A form with no day chosen has no expression, and `value` says so.
        with suppress(FieldError):
            shown = self.form.value()
            self._expression = shown if isinstance(shown, Cron | Recur) else trigger_for(shown)

    def _on_form_changed(self) -> None:
        self._left_behind.clear()
        self.main().note.clear()
        self._write_form()
        self.changed.emit()
